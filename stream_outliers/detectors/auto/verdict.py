"""From a field's score to its part of an event's verdict."""

from math import inf, isnan, nan

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.batch import MAX_SENSITIVITY
from stream_outliers.detectors.auto.account import BAND, describe
from stream_outliers.detectors.auto.frame import from_frame
from stream_outliers.detectors.auto.lead_view import REGULAR
from stream_outliers.detectors.auto.references import PLAINLY_RAISED, SILENT, vectorised
from stream_outliers.detectors.auto.views.table import (
    SCALES,
    SHOWS,
    VIEWS,
    View,
)
from stream_outliers.detectors.contract import (
    AT_REST,
    BY_CALENDAR,
    BY_RELATION,
    LONG_MISSHAPEN,
    Verdicts,
)
from stream_outliers.jit import inlined, single

_TIGHT = 0.4  # a relation says something if its error is under this share of the next best


@inlined
def abstain(verdicts: Verdicts, row: int, column: int) -> None:
    verdicts.low[row, column] = verdicts.high[row, column] = nan
    verdicts.blame[row, column] = 0.0


@inlined
def _band(field: Record) -> tuple[float, float]:
    """Where the field's usual values, its forecast and its schedule all allow a value to be."""
    reaches, usual, logs = field.case.reaches, field.readings.usual, field.references.logs
    low, high = field.profile.lower - BAND * reaches[1], field.profile.upper + BAND * reaches[0]
    for place, view in ((2, View.JUMP.value), (3, View.OFF_SCHEDULE.value)):
        lower, upper = usual[view] - BAND * reaches[place], usual[view] + BAND * reaches[place]
        miss = abs(field.readings.measured[view] - usual[view])
        is_excused = field.readings.deviation[view] < BAND * reaches[place] < miss  # after a spike
        if logs[view] > SILENT and not is_excused and lower < high and upper > low:
            low, high = max(low, lower), min(high, upper)
    return (low, high) if high - low < inf else (nan, nan)


@inlined
def _note_steady(field: Record, steady: Floats) -> None:
    """What the calendar and the other fields suggest, where they say more than the middle does."""
    case, page, readings = field.case, field.calendar.page, field.readings
    scheduled = not isnan(readings.deviation[View.OFF_SCHEDULE.value]) and page.days >= 3
    if scheduled and case.schedule_error < REGULAR * case.stray:
        steady[BY_CALENDAR] = from_frame(field.frame, page.steady + field.calendar.lean)
    related = not isnan(readings.deviation[View.RELATION.value])
    if related and field.relation.error < _TIGHT * min(case.stray, case.schedule_error):
        steady[BY_RELATION] = readings.usual[View.RELATION.value]


@vectorised
def _condition(past: Record) -> int:
    bits = np.int32(0)
    for view in range(VIEWS):
        # A lasting fault soon raises the gate, but not the typical peak.
        height = past.logs[view] - past.typical[view]
        high = (past.logs[view] > past.gate[view]) | (
            (height > PLAINLY_RAISED) & (SCALES[view] == 0)
        )
        bits |= np.int32(SHOWS[view] if high & (height > single(0.15)) else 0)
    return int(bits)


@inlined
def _rests(field: Record) -> bool:
    """Not so a field that only has spikes, or that has stayed low for far longer than a weekend."""
    duty = field.duty
    works = duty.usual_share > 0.15 and duty.spells[1] > 8
    return works and not duty.running and 8 < duty.spell < 6 * duty.spells[0]


@inlined
def give(
    verdicts: Verdicts, row: int, column: int, field: Record, value: float, score: float, view: int
) -> None:
    verdicts.low[row, column], verdicts.high[row, column] = _band(field)
    verdicts.blame[row, column] = score * score
    _note_steady(field, verdicts.steady[row, column])
    # A strange cycle can have ordinary parts.
    condition = _condition(field.references) | LONG_MISSHAPEN * (field.coarse.strange > 0)
    verdicts.condition[row, column] = condition | AT_REST * _rests(field)
    if not score <= verdicts.score[row]:
        verdicts.score[row] = score
        if score * MAX_SENSITIVITY > 1:
            describe(verdicts, row, column, field, value, score, view)
    if min(field.sample.ordered[0], value) >= 0:
        verdicts.low[row, column] = max(verdicts.low[row, column], 0.0)
