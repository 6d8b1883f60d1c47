"""Units in which a field's histories fit single precision, whatever its offset and scale."""

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.jit import inlined, inner

# The unit is 0 until the field first moves.
FRAME = np.dtype([("origin", "f8"), ("unit", "f8"), ("changes", "i4")])

_FURTHEST = 1e9  # squares of this still fit
_SLACK = 256.0


@inlined
def to_frame(frame: Record, value: float) -> float:
    if frame.unit == 0:
        return 0.0
    return min(max((value - frame.origin) / frame.unit, -_FURTHEST), _FURTHEST)


@inlined
def from_frame(frame: Record, framed: float) -> float:
    return frame.origin + frame.unit * framed


@inlined
def is_outgrown(frame: Record, middle: float, size: float) -> bool:
    """Would values of this middle and size lose precision?"""
    fits = frame.unit / _SLACK < size < frame.unit * _SLACK
    return size > 0 and not (fits and abs(middle - frame.origin) < _SLACK * size)


@inlined
def reframed(framed: float, scale: float, shift: float) -> float:
    return min(max(framed * scale + shift, -_FURTHEST), _FURTHEST)


@inner
def reframe(history: Reals, scale: float, shift: float) -> None:
    for index in range(len(history)):
        if not np.isnan(history[index]):
            history[index] = reframed(history[index], scale, shift)
