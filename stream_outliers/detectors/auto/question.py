"""What the judge is told: each view against its own past, and the circumstances of the field."""

from math import isnan, sqrt
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.references import (
    BLOCKS,
    SILENT,
    UNKNOWN,
    from_ticks,
    quick_log,
    vectorised,
)
from stream_outliers.detectors.auto.views.table import OWN_VIEWS, SCALES, VIEWS, View
from stream_outliers.jit import address_of, array_at, inlined, inner, single, stack_array

# Logarithms of a deviation's ratio to each of these, and lastly of the length of the view's past.
MEASURES = ("typical", "line", "runner_up", "record", "recent", "usual", "range", "experience")
CIRCUMSTANCES = 29
QUESTION = np.dtype(
    [("measures", "f4", (len(MEASURES), VIEWS)), ("circumstances", "f4", CIRCUMSTANCES)]
)

_LOWEST = np.array([-1.5, -1.5, -2, -2.5, -1.5, -1.5, -2.5, -2], np.float32).repeat(VIEWS)
_HIGHEST = single(3)
_CELLS = len(MEASURES) * VIEWS


class Others(NamedTuple):
    """What a field's judge is told of the event's other fields."""

    width: int  # with its own
    excess: float  # the greatest
    often: float  # the share of the time for which a field is in unrest
    badly: float  # how many of them are in severe unrest, on average
    record: float  # the highest that any field has lately scored as one of two


@inlined
def _over(level: float, reference: float, floor: float) -> float:
    return level - (reference if reference > floor else floor)


@vectorised
def _measure(field: Record, question: Record) -> None:
    past, size = field.references, field.profile.range + field.profile.least
    raw = stack_array(_CELLS, np.float32)  # it cannot overlap the field, so the loops vectorise
    for view in range(VIEWS):
        level, floor = past.logs[view], quick_log(past.floor[view])
        level = level if past.line[view] < UNKNOWN else SILENT
        scale = quick_log(SCALES[view] if SCALES[view] > 0 else size)
        experience = quick_log((past.strides[view] + 1.0) / 256) * single(0.5)
        raw[view] = _over(level, past.typical[view], floor)
        raw[VIEWS + view] = _over(level, past.line[view], floor)
        raw[2 * VIEWS + view] = _over(level, past.runner_up[view], floor)
        raw[3 * VIEWS + view] = _over(level, past.record[view], floor)
        raw[4 * VIEWS + view] = _over(level, past.recent[view], floor)
        raw[5 * VIEWS + view] = (_over(level, past.usual[view], floor) - single(1)) * single(0.6)
        raw[6 * VIEWS + view] = (level - scale + single(1)) * single(0.6)
        raw[7 * VIEWS + view] = experience if level > SILENT else SILENT
    measures = array_at(address_of(question.measures), _CELLS, np.float32)
    for cell in range(_CELLS):
        value = raw[cell] if raw[cell] > _LOWEST[cell] else _LOWEST[cell]
        measures[cell] = value if value < _HIGHEST else _HIGHEST


@vectorised
def _novelty(past: Record) -> tuple[float, float, float]:
    """How far the notable views pass the block most like now, and the third; how many match."""
    passed, unlike = stack_array(BLOCKS, np.float32), stack_array(BLOCKS, np.float32)
    first = second = third = single(64)
    alike, count = single(0), single(0.5)
    for block in range(BLOCKS):
        passed[block] = unlike[block] = 0
    for view in range(OWN_VIEWS):
        level = past.logs[view]
        if level > past.gate[view]:
            count += single(1)
            for block in range(BLOCKS):
                excess = level - from_ticks(past.peaks[block, view])
                passed[block] += min(excess, single(2)) if excess > 0 else single(0)
                unlike[block] += min(abs(excess), single(1))
    for block in range(past.blocks):
        alike += max(single(1) - single(3) / count * unlike[block], single(0))
        third = min(third, max(second, passed[block]))
        second, first = min(second, max(first, passed[block])), min(first, passed[block])
    return first, third, alike


@inlined
def _log_ratio(part: float, whole: float, least: float) -> float:
    return np.float64(quick_log(min(part / whole, 1e3) + least))


@inlined
def _soft(amount: float) -> float:
    return np.float64(quick_log(1.0 + amount))


@inlined
def _explained(distance: float, stray: float) -> float:
    """The share of a value's distance from the middle that its schedule accounts for."""
    return 0.0 if isnan(distance) else max(1 - distance / stray, -1.0)


@inlined
def weekly_share(field: Record, value: float) -> float:
    stray = abs(value - field.profile.middle) + field.profile.least
    return _explained(field.calendar.nearest_week, stray)


@inner
def ask(field: Record, value: float, others: Others, question: Record) -> None:
    _measure(field, question)
    profile, case, deviations = field.profile, field.case, field.readings.deviation
    size, least = profile.range + profile.least, profile.least
    stray, (nearest, third, alike) = abs(value - profile.middle) + least, _novelty(field.references)
    side = profile.high - profile.middle if value > profile.middle else profile.middle - profile.low
    related = not isnan(deviations[View.RELATION.value])
    # The more fields, the more it says that they move together, and the less that one does.
    logs, breadth = field.references.logs, 1.5 * _log_ratio(min(max(others.width, 6), 32), 6, 0.0)
    circumstances = (
        _log_ratio(min(field.seen, 16_384), 2048, 0.01) / 2,
        _log_ratio(field.forecast.far_error, size, 1e-3) / 2 + 1.5,
        _log_ratio(profile.resolution.step, size, 1e-3) / 4 + 1,
        2 * field.level.repeats,
        _log_ratio(case.stray, size, 1e-2) + 1.5,
        _log_ratio(case.schedule_error + least, case.stray + least, 0.05),
        _log_ratio(case.wander + least, case.shift + least, 0.2),
        _log_ratio(field.relation.error + least, case.stray + least, 0.05) if related else 0.0,
        _log_ratio(min(max(profile.interval, 60), 7200), 60, 0.0) / 3,
        2 * _explained(deviations[View.UNLIKE_DAYS.value], stray),
        2 * weekly_share(field, value),
        2 * side / size - 1,
        2 * field.duty.usual_share - 1,
        1.0 * (profile.range == 0),
        1.0 * (field.seen - profile.gap_at < 32),
        _soft(nearest),
        _soft(third),
        _soft(case.excess),
        1.0 * case.earlier_unrest,
        sqrt(8 * case.often),
        _soft(case.lasting) / 3,
        _log_ratio(others.width, 1, 0.0) / 2,
        _soft(others.excess),
        1.0 * case.on_schedule * min(case.unrest, 1.5),
        sqrt(8 * others.often),
        _soft(50 * others.badly),
        _soft(alike),
        breadth * (max(logs[View.TOGETHER.value], -1.0) - 1.0),
        breadth * max(logs[View.TOGETHER_LASTING.value], -1.0),
    )
    for place, circumstance in enumerate(circumstances):
        question.circumstances[place] = min(max(circumstance, -4.0), 4.0)
