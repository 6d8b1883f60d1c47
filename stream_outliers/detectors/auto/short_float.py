"""Numbers in 16 bits: a sign, six bits of exponent and nine of fraction, so to within 0.1%.

The standard half would overflow at 65,504, which a sensor's error code exceeds.
"""

import numpy as np

from stream_outliers.jit import inlined, inner, single

SHORT_FLOAT = "i2"
PRECISION = 2.0**-10  # of a number's size

_BIAS = single(2.0**96)  # between this exponent and that of single precision
_SMALLEST, _LARGEST = 2.0**-30, 2.0**32


@inlined
def shorten(number: float) -> np.integer:
    size = min(abs(number), _LARGEST) if abs(number) >= _SMALLEST else 0.0
    bits = np.float32(single(size) / _BIAS).view(np.int32)
    return (bits + 0x2000 >> 14) - 0x8000 * (number < 0)


@inlined
def lengthen(short: int) -> float:
    return single(np.int32(np.int32(short) << 14 & -0x60000001).view(np.float32)) * _BIAS


@inner
def rescale(shorts: np.ndarray, scale: float) -> None:
    for index in range(len(shorts)):
        shorts[index] = shorten(lengthen(shorts[index]) * scale)
