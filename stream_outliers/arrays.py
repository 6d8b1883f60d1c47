"""Array types, by the names used in annotations."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Bits: TypeAlias = NDArray[np.uint16]
Bytes: TypeAlias = NDArray[np.uint8]
Reals: TypeAlias = NDArray[Any]  # single or double precision
Record: TypeAlias = Any  # one element of a structured array, whose fields are attributes in kernels
