"""A field's past at three grains, oldest first, framed and with glitches clipped."""

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.frame import reframe, to_frame
from stream_outliers.detectors.auto.short_float import SHORT_FLOAT, lengthen, rescale, shorten
from stream_outliers.detectors.auto.views.table import STRIDE
from stream_outliers.jit import (
    as_int,
    inlined,
    inner,
    kernel,
    move_items,
    pasted,
    stack_array,
    unsigned,
)

COARSE, SLOW = 4, 16  # events to a point
LENGTH = 1024
BLOCK = 64  # points; the oldest leave this many at a time
_NEWEST = 128  # always kept
_BLENDED = 7

HISTORY = np.dtype(
    [
        ("count", "i4"),
        ("strange", "i4"),  # the latest points, since they took a shape that the earlier ones lack
        ("firsts", "f4", LENGTH // BLOCK),  # each block's first point
        ("offsets", SHORT_FLOAT, LENGTH),  # from that, so a far level keeps its detail
    ]
)


@kernel
def unpack(history: Record, start: int, stop: int, points: Reals) -> None:
    """Write at least those from `start` to `stop` into their places among `LENGTH` points."""
    for block in range(start // BLOCK, (stop + BLOCK - 1) // BLOCK):
        first = history.firsts[unsigned(block)]
        for index in range(BLOCK):
            at = unsigned(block * BLOCK + index)
            points[at] = first + lengthen(history.offsets[at])


@pasted
def latest(history: Record, count: int) -> Reals:
    points, start = stack_array(LENGTH, np.float32), max(history.count - count, 0)
    unpack(history, start, as_int(history.count), points)
    return points[start : history.count]


@inner
def _make_room(history: Record) -> None:
    """A lasting fault makes room among its own points, or it would become all that is known."""
    first = LENGTH - _NEWEST - BLOCK if history.strange >= _NEWEST + BLOCK else 0
    history.count, history.strange = LENGTH - BLOCK, history.strange - BLOCK * (first > 0)
    moved = history.count - first
    move_items(history.offsets, first, first + BLOCK, moved)
    move_items(history.firsts, first // BLOCK, first // BLOCK + 1, moved // BLOCK)


@inlined
def add(history: Record, point: float) -> None:
    if history.count == LENGTH:
        _make_room(history)
    block, place = divmod(unsigned(history.count), unsigned(BLOCK))
    if place == 0:
        history.firsts[block] = point
    history.offsets[unsigned(history.count)] = shorten(point - history.firsts[block])
    history.count, history.strange = history.count + 1, history.strange + (history.strange > 0)


@inlined
def _add_mean(history: Record, finer: Record) -> None:
    """Of the last four points, blended with the three before, so that timing matters less."""
    total = 0.0
    for back in range(_BLENDED):
        at = unsigned(max(finer.count - 1 - back, 0))
        point = finer.firsts[at // unsigned(BLOCK)] + lengthen(finer.offsets[at])
        total += (4 - abs(back - 3)) * point
    add(history, total / 16)


@inlined
def remember_stride(field: Record) -> None:
    for event in range(STRIDE):
        add(field.fine, to_frame(field.frame, field.tamed[event]))
        if (event + 1) % COARSE == 0:
            _add_mean(field.coarse, field.fine)
    if field.seen % SLOW == 0:
        _add_mean(field.slow, field.coarse)


@inlined
def reframe_history(history: Record, scale: float, shift: float) -> None:
    reframe(history.firsts, scale, shift)
    rescale(history.offsets[:], scale)
