"""The mean and spread of the last stretch, against the second nearest of the earlier ones."""

from math import sqrt

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.frame import from_frame
from stream_outliers.detectors.auto.history import latest
from stream_outliers.detectors.auto.views.table import View, report
from stream_outliers.detectors.neighbours.lanes import LANES
from stream_outliers.detectors.neighbours.search import (
    Search,
    coordinate,
    measure,
    put_point,
    select,
)
from stream_outliers.jit import as_int, inner, kernel_with, pasted, single, stack_array, unsigned

STRETCHES = 256
SHORT, LONG = 16, 64

STATE = np.dtype(
    [
        ("stored", "i8"),
        ("latest", "f8", 2),  # the last stretch's mean and spread, in the field's own units
        ("points", "f4", (STRETCHES // LANES, 2, LANES)),
    ]
)


@kernel_with(fastmath={"contract", "reassoc"})
def summarise(stretch: Reals, summary: Reals) -> None:
    total = squares = single(0)
    for index in range(len(stretch)):
        offset = stretch[unsigned(index)] - stretch[0]
        total, squares = total + offset, squares + offset * offset
    mean = total / len(stretch)
    summary[0], summary[1] = stretch[0] + mean, sqrt(max(squares / len(stretch) - mean * mean, 0))


@inner
def _compare(field: Record, state: Record, view: int, span: int, search: Search) -> None:
    points, summary = latest(field.fine, 2 * span), stack_array(2, np.float64)
    if len(points) < 2 * span:
        return
    if field.seen % (span if state.stored >= STRETCHES else span // 2) == 0:
        summarise(points[:span], summary)
        put_point(state.points, state.stored % STRETCHES, summary)
        state.stored += 1 - STRETCHES * (state.stored == 2 * STRETCHES - 1)
    if state.stored < 2:
        return
    weights, count = stack_array(2, np.float64), min(state.stored, STRETCHES)
    weights[0] = weights[1] = 1.0
    summarise(points[span:], summary)
    measure(state.points, count, summary, weights, search)
    select(search, count, as_int(2))
    state.latest[0], state.latest[1] = (
        from_frame(field.frame, summary[0]),
        field.frame.unit * summary[1],
    )
    report(field, view, field.frame.unit * search.gaps[1], 0.0)


@inner
def usual_beside(field: Record, state: Record, axis: int) -> float:
    """The usual mean or spread: that of the stretches on the side of the last where most are."""
    frame, count = field.frame, min(state.stored, STRETCHES)
    origin, total, total_below, below = 0.0 if axis else frame.origin, 0.0, 0.0, 0
    for slot in range(count):
        stored = origin + frame.unit * coordinate(state.points, slot, axis)
        total += stored
        if stored < state.latest[axis]:
            total_below, below = total_below + stored, below + 1
    return total_below / below if 2 * below > count else (total - total_below) / (count - below)


@pasted
def end_stride(field: Record, search: Search) -> None:
    _compare(field, field.short_stretches, View.STRETCH_16.value, as_int(SHORT), search)
    if field.seen % (LONG // 2) == 0:
        _compare(field, field.long_stretches, View.STRETCH_64.value, as_int(LONG), search)
