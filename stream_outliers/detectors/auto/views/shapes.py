"""The latest run of values against the nearest earlier run, offset aside, at three grains."""

from math import exp, sqrt

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.history import LENGTH, SLOW, latest, unpack
from stream_outliers.detectors.auto.references import PLAINLY_RAISED, UNKNOWN, quick_log
from stream_outliers.detectors.auto.views.stretches import summarise
from stream_outliers.detectors.auto.views.table import SPANS, STRIDE, View, report
from stream_outliers.detectors.neighbours.lanes import LANES, filled, lesser, load, splice, store
from stream_outliers.jit import as_int, inlined, inner, kernel, pasted, stack_array

RUN = 16
_ORDINARY = 0.9  # of a typical block's peak; how much nearer than this is of no interest
_CLEAR = 0.3  # past the view's line, as a logarithm
_PATIENCE = 64  # events of ordinary runs, after which a strange shape has passed
_LONGEST_STRANGE = 2048  # events, after which it is the field's own

GRAIN = np.dtype(
    [
        ("swing", "f8"),  # the usual SD of a run
        ("looks", "i4"),
        ("lane", "i4"),  # how far back the last search ended
        ("strange_since", "i8"),
        ("strange_at", "i8"),
    ]
)
STATE = np.dtype((GRAIN, 3))


@kernel
def nearest_run(history: Record, query: Reals, starts: int, enough: float, grain: Record) -> float:
    """The RMS distance from a run to the nearest of the history's first `starts`.

    It stops at any run within `enough`, and looks first as far back as the last one was found.
    """
    points, least = stack_array(LENGTH, np.float32), filled(query, np.inf)
    lanes_back = (starts + LANES - 1) // LANES
    lane = grain.lane if grain.lane < lanes_back else 0
    for tried in range(lanes_back):
        end = starts - lane * LANES
        start = max(end - LANES, 0)
        if tried == 0:  # it is often the last
            unpack(history, start, start + LANES + RUN, points)
        elif tried == 1:
            unpack(history, as_int(0), starts + RUN, points)
        offset = load(points, start) - query[0]
        total = squares = filled(points, 0.0)
        for point in range(1, RUN):
            gap = load(points, start + point) - query[point] - offset
            total, squares = total + gap, squares + gap * gap
        least = lesser(least, splice(squares - total * total * (1 / RUN), end - start, np.inf))
        if least <= RUN * enough * enough:
            break
        lane = lane + 1 if lane + 1 < lanes_back else 0
    grain.lane = lane
    lanes = stack_array(LANES, np.float32)
    store(lanes, 0, least)
    nearest = lanes[0]
    for lane in range(1, LANES):
        nearest = min(nearest, lanes[lane])
    return sqrt(max(nearest, 0.0) / RUN)


@inlined
def _follow_strangeness(field: Record, history: Record, grain: Record, view: int) -> None:
    """While a strange shape lasts, its own earlier runs are no match for it."""
    past, seen = field.references, field.seen
    level = quick_log(field.readings.deviation[view] + past.floor[view])
    line = max(past.line[view], past.gate[view])
    if level > line + _CLEAR and not history.strange:
        history.strange, grain.strange_since = 1, seen
    if level > min(line, past.typical[view] + PLAINLY_RAISED):
        grain.strange_at = seen
    passed = seen - grain.strange_at > _PATIENCE + SPANS[view]
    if passed or seen - grain.strange_since > min(_LONGEST_STRANGE, grain.strange_since // 2):
        history.strange = 0


@inner
def _compare(field: Record, history: Record, view: int) -> None:
    if history.count < 3 * RUN:
        return
    grain, summary = field.shapes[view - View.SHAPE_16.value], stack_array(2, np.float64)
    query = latest(history, RUN)
    summarise(query, summary)
    unit, swing = field.frame.unit, field.frame.unit * summary[1]
    grain.looks = min(grain.looks + 1, 256)
    grain.swing += (swing - grain.swing) / grain.looks
    # Lively runs never match as closely as calm ones.
    gain = 2 * grain.swing / (swing + grain.swing) if swing > 0 else 1.0
    typical = field.references.typical[view]
    ordinary = _ORDINARY * exp(np.float64(typical)) if typical < UNKNOWN else 0.0
    enough = ordinary / (unit * gain) if unit * gain > 0 else 0.0
    starts = max(history.count - 2 * RUN + 1 - history.strange, RUN)
    distance = nearest_run(history, query, starts, enough, grain)
    report(field, view, unit * distance, 0.0, gain)
    _follow_strangeness(field, history, grain, view)


@inlined
def _spans_gap(field: Record) -> bool:
    """After a gap the slowest points are cut at other moments, and need a day to match again."""
    profile = field.profile
    wait = SPANS[View.SHAPE_256.value] + min(86_400 / profile.interval, 2048)
    return profile.gap_at > 0 and field.seen - profile.gap_at < wait


@pasted
def end_stride(field: Record, sparing: bool) -> None:
    """If `sparing`, the runs that are looked at overlap less, but still cover every value."""
    if field.seen % (RUN if sparing else STRIDE) == 0:
        _compare(field, field.fine, View.SHAPE_16.value)
    if field.seen % (2 * RUN if sparing else STRIDE) == 0:
        _compare(field, field.coarse, View.SHAPE_64.value)
    if _spans_gap(field):
        field.readings.deviation[View.SHAPE_256.value], field.slow.strange = np.nan, 0
    elif field.seen % (4 * SLOW if sparing else SLOW) == 0:
        _compare(field, field.slow, View.SHAPE_256.value)
