"""A field's past at three grains, oldest first, framed and with glitches clipped."""

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.frame import to_frame
from stream_outliers.detectors.auto.views.table import STRIDE
from stream_outliers.jit import inlined, kernel_with, move_items

COARSE, SLOW = 4, 16  # events to a point
LENGTH = 1024
_DROPPED = 64  # the oldest points leave this many at a time
_NEWEST = 128  # always kept

# `strange` counts the latest points since they took a shape that the earlier ones lack.
HISTORY = np.dtype([("count", "i8"), ("strange", "i8"), ("points", "f4", LENGTH)])


@kernel_with(inline="always")  # no kernel can return a slice
def latest(history: Record, count: int) -> Reals:
    return history.points[max(history.count - count, 0) : history.count]


@inlined
def _add(history: Record, point: float) -> None:
    if history.count == LENGTH:
        # A lasting fault makes room among its own points, or it would become all that is known.
        first = LENGTH - _NEWEST - _DROPPED if history.strange >= _NEWEST + _DROPPED else 0
        history.count, history.strange = LENGTH - _DROPPED, history.strange - _DROPPED * (first > 0)
        move_items(history.points, first, first + _DROPPED, history.count - first)
    history.points[history.count] = point
    history.count, history.strange = history.count + 1, history.strange + (history.strange > 0)


@inlined
def _add_mean(history: Record, finer: Record) -> None:
    """Of the last four points, blended with the three before, so that timing matters less."""
    total = 0.0
    for back in range(7):
        total += (4 - abs(back - 3)) * finer.points[max(finer.count - 1 - back, 0)]
    _add(history, total / 16)


@inlined
def remember_stride(field: Record) -> None:
    for event in range(STRIDE):
        _add(field.fine, to_frame(field.frame, field.tamed[event]))
        if (event + 1) % COARSE == 0:
            _add_mean(field.coarse, field.fine)
    if field.seen % SLOW == 0:
        _add_mean(field.slow, field.coarse)
