"""The latest run of values against the nearest earlier run, offset aside, at three grains."""

from math import exp, sqrt

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.history import SLOW, latest
from stream_outliers.detectors.auto.references import UNKNOWN
from stream_outliers.detectors.auto.views.stretches import summarise
from stream_outliers.detectors.auto.views.table import View, report
from stream_outliers.detectors.neighbours.lanes import LANES, filled, lesser, load, splice, store
from stream_outliers.jit import inlined, kernel, stack_array

RUN = 16
_ORDINARY = 0.7  # of a typical block's peak; how much nearer than this is of no interest

STATE = np.dtype([("swings", "f8", 3), ("looks", "i8", 3)])  # the usual SD of a run, at each grain


@kernel
def nearest_run(points: Reals, count: int, enough: float) -> float:
    """The RMS distance from the last run of the first `count` points to the nearest earlier run.

    The search goes back in time, and stops at any run that is within `enough`.
    """
    starts, query, least = count - 2 * RUN + 1, points[count - RUN :], filled(points, np.inf)
    for end in range(starts, 0, -LANES):
        start = max(end - LANES, 0)
        offset = load(points, start) - query[0]
        total = squares = filled(points, 0.0)
        for point in range(1, RUN):
            gap = load(points, start + point) - query[point] - offset
            total, squares = total + gap, squares + gap * gap
        least = lesser(least, splice(squares - total * total * (1 / RUN), end - start, np.inf))
        if least <= RUN * enough * enough:
            break
    lanes = stack_array(LANES, np.float32)
    store(lanes, 0, least)
    nearest = lanes[0]
    for lane in range(1, LANES):
        nearest = min(nearest, lanes[lane])
    return sqrt(max(nearest, 0.0) / RUN)


@kernel
def _compare(field: Record, history: Record, view: int) -> None:
    if history.count < 3 * RUN:
        return
    state, grain, summary = field.shapes, view - View.SHAPE_16.value, stack_array(2, np.float64)
    summarise(latest(history, RUN), summary)
    unit, swing = field.frame.unit, field.frame.unit * summary[1]
    state.looks[grain] = min(state.looks[grain] + 1, 256)
    state.swings[grain] += (swing - state.swings[grain]) / state.looks[grain]
    # Lively runs never match as closely as calm ones.
    gain = 2 * state.swings[grain] / (swing + state.swings[grain]) if swing > 0 else 1.0
    typical = field.references.typical[view]
    ordinary = _ORDINARY * exp(np.float64(typical)) if typical < UNKNOWN else 0.0
    enough = ordinary / (unit * gain) if unit * gain > 0 else 0.0
    report(field, view, unit * nearest_run(history.points, history.count, enough), 0.0, gain)


@inlined
def end_stride(field: Record) -> None:
    _compare(field, field.fine, View.SHAPE_16.value)
    _compare(field, field.coarse, View.SHAPE_64.value)
    if field.seen % SLOW == 0:
        _compare(field, field.slow, View.SHAPE_256.value)
