"""From a field's score to a verdict: the rule for gross values, the reason and the ranges."""

from math import exp, inf, isnan, log, nan, sqrt

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.batch import MAX_SENSITIVITY
from stream_outliers.detectors.auto.frame import from_frame
from stream_outliers.detectors.auto.profile import SAMPLES
from stream_outliers.detectors.auto.references import SILENT, reach, vectorised
from stream_outliers.detectors.auto.views.table import (
    OWN_VIEWS,
    REASONS,
    SCALES,
    SPANS,
    VIEWS,
    View,
)
from stream_outliers.detectors.contract import (
    AT_REST,
    BRIEF,
    BY_CALENDAR,
    BY_RELATION,
    RANGE_EVENTS,
    UNSETTLED,
    Verdicts,
)
from stream_outliers.detectors.reasons import ENDS_BY, ENDS_BY_LEVEL, Reason
from stream_outliers.detectors.sorted_window import count_below
from stream_outliers.jit import inlined, kernel, single

HIGHEST_SCORE = 100.0
GROSS = 3.0  # times the greater of the range and the line, past the usual values

_CLEAR = 0.4  # a view this far past its line, as a logarithm, is clear enough to explain
_LASTING = 7  # events
_TELLING_RUN = 12  # repeats
_PLAINER = 0.008  # what each place in the table of views is worth
_REPEATED_SIZE = 0.3
_TIGHT, _REGULAR = 0.4, 0.75  # shares of the next best guess's error
_OF_CALENDAR = np.isin(REASONS, (Reason.OFF_SCHEDULE, Reason.OFF_WEEK))
# A step also rests on the values that it is compared with.
_ECHOES = SPANS.copy()
_ECHOES[[View.STEP_16, View.STEP_64]] += 80, 256
_UNSETTLING = np.zeros(VIEWS, np.int32)
_UNSETTLING[[View.STRETCH_16, View.ROUGH_16, View.CALM_64, View.SHAPE_16, View.LEVEL_16]] = (
    UNSETTLED
)
_UNSETTLING[[View.SWITCHES, View.HIGH_SPELL, View.LOW_SPELL, View.DUTY]] = UNSETTLED
_BAND = 1.4  # lines, on either side of what is expected


@inlined
def _past_line(past: Record, view: int) -> float:
    return past.logs[view] - max(past.line[view], past.gate[view])


@inlined
def _misleads(field: Record, view: int) -> bool:
    """Would this view's sentence be a poor account of this field, however far out it is?"""
    past, case = field.references, field.case
    if view == View.STUCK.value:
        return field.level.run < (_TELLING_RUN if field.level.repeats > 0.05 else 3)
    if view < View.LEVEL_16.value and case.lasting >= _LASTING:  # a level says more than one value
        far = max(_past_line(past, View.ABOVE.value), _past_line(past, View.BELOW.value))
        step = max(_past_line(past, View.RISE_4.value), _past_line(past, View.FALL_4.value))
        moved = max(step if case.lasting <= 16 else 0.0, _past_line(past, View.LEVEL_16.value))
        if far > 0 and moved > _CLEAR and _past_line(past, View.JUMP.value) < 2:
            return True
    on_or_off = 3 * case.stray > field.profile.range  # and so seldom at its mean
    if view == View.RUNNING_LEVEL.value:
        return not on_or_off
    if on_or_off and View.LEVEL_16.value <= view <= View.STRETCH_64.value:
        return True
    if view == View.RISE_4.value or view == View.FALL_4.value:
        return case.lasting > 16
    if view == View.CURVE.value:
        return field.readings.measured[view] != field.level.last  # it looks only now and then
    if view == View.ISOLATED.value:
        return field.level.repeats < 0.5
    return _OF_CALENDAR[view] and not case.schedule_error < _REGULAR * case.stray


@kernel
def plainest_view(field: Record) -> int:
    lead, best, past = View.ABOVE.value, -inf, field.references
    for view in range(OWN_VIEWS):
        if past.logs[view] > past.gate[view]:
            clarity = min(_past_line(past, view), _CLEAR) - _PLAINER * view
            clarity -= 2 * _CLEAR * _misleads(field, view)
            lead, best = (view, clarity) if clarity > best else (lead, best)
    return lead


@inlined
def with_gross_rule(
    field: Record, value: float, score: float, lead: int, width: int
) -> tuple[float, int]:
    """A gross value alerts whatever the judge says."""
    profile, reaches = field.profile, field.case.reaches
    below = value < profile.middle
    line = reaches[np.int64(below)] if field.seen >= RANGE_EVENTS and reaches[0] < inf else 0.0
    usual = max(profile.range, profile.least, line)
    gross = max(value - profile.upper, profile.lower - value) / (GROSS * usual)
    if gross > max(score, 1 / MAX_SENSITIVITY):
        view = View.BELOW.value if below else View.ABOVE.value
        routine = exp(np.float64(field.references.runner_up[view])) if reaches[0] < inf else 0.0
        gross *= usual / max(usual, routine) / (1 + log(width))  # each field has its own chance
        lead = view if gross > score and not (score > 1 and field.case.lasting > _LASTING) else lead
        score = max(score, gross)
    return min(score, HIGHEST_SCORE), lead


@inlined
def abstain(verdicts: Verdicts, row: int, column: int) -> None:
    verdicts.low[row, column] = verdicts.high[row, column] = nan
    verdicts.blame[row, column] = 0.0


@inlined
def _band(field: Record) -> tuple[float, float]:
    """Where the field's usual values, its forecast and its schedule all allow a value to be."""
    reaches, usual, logs = field.case.reaches, field.readings.usual, field.references.logs
    low, high = field.profile.lower - _BAND * reaches[1], field.profile.upper + _BAND * reaches[0]
    for place, view in ((2, View.JUMP.value), (3, View.OFF_SCHEDULE.value)):
        lower, upper = usual[view] - _BAND * reaches[place], usual[view] + _BAND * reaches[place]
        if logs[view] > SILENT and lower < high and upper > low:
            low, high = max(low, lower), min(high, upper)
    return (low, high) if high - low < inf else (nan, nan)


@inlined
def _note_steady(field: Record, steady: Floats) -> None:
    """What the calendar and the other fields suggest, where they say more than the middle does."""
    case, page, readings = field.case, field.calendar.page, field.readings
    scheduled = not isnan(readings.deviation[View.OFF_SCHEDULE.value]) and page.days >= 3
    if scheduled and case.schedule_error < _REGULAR * case.stray:
        steady[BY_CALENDAR] = from_frame(field.frame, page.steady + field.calendar.lean)
    related = not isnan(readings.deviation[View.RELATION.value])
    if related and field.relation.error < _TIGHT * min(case.stray, case.schedule_error):
        steady[BY_RELATION] = readings.usual[View.RELATION.value]


@vectorised
def _unsettled(past: Record) -> int:
    bits = np.int32(0)
    for view in range(VIEWS):
        raised = past.logs[view] > past.typical[view] + single(0.15)
        bits |= _UNSETTLING[view] if raised & (past.logs[view] > past.gate[view]) else np.int32(0)
    return int(bits)


@inlined
def _rests(field: Record) -> bool:
    return not field.duty.running and field.duty.spell > 8 and field.duty.usual_share > 0.15


@inlined
def _knows_range(field: Record) -> bool:
    """Not if it has never moved, or has only rested since before its first working day."""
    profile = field.profile
    first_day = profile.interval >= 30 and field.seen * profile.interval < 26 * 3600
    rests = max(abs(profile.low), abs(profile.high)) <= 2 * profile.range
    return field.seen >= RANGE_EVENTS and profile.range > 0 and not (first_day and rests)


@inlined
def _has_been_here(field: Record, value: float) -> bool:
    """Is the value outside the usual ones, but not much further than it has been before?"""
    past, profile = field.references, field.profile
    view = View.ABOVE.value if value > profile.middle else View.BELOW.value
    outside = field.readings.deviation[view] > profile.upper - profile.lower
    return outside and past.logs[view] < past.record[view] + 0.3


@kernel
def _describe(
    verdicts: Verdicts, row: int, column: int, field: Record, value: float, score: float, view: int
) -> None:
    readings, profile, reason = field.readings, field.profile, REASONS[view]
    measured, usual = readings.measured[view], readings.usual[view]
    # The range that would not have alerted lies between the view's line and what it measured.
    gap = abs(measured - usual)
    allowed = gap * min(
        _BAND * reach(field.references, view) / readings.deviation[view], 1 / sqrt(min(score, 1.5))
    )
    low, high = usual - allowed, usual + allowed
    if view == View.ABOVE.value or view == View.BELOW.value:
        other = field.case.reaches[np.int64(view == View.ABOVE.value)]
        other = _BAND * other if other < inf else allowed
        above = view == View.ABOVE.value
        low, high = (profile.lower - other, high) if above else (low, profile.upper + other)
        usual = profile.middle
    elif view == View.ISOLATED.value:
        ordered = field.sample.ordered[: min(profile.taken, SAMPLES)]
        place = count_below(ordered, value)
        if 2 < place < len(ordered) - 2:
            low, high = ordered[place - 3], ordered[place + 2]
        else:
            reason = Reason.EXTREME.value
            low, high = min(low, profile.low), max(high, profile.high)
    elif view == View.CALM_64.value:
        low, high, usual = max(usual / 4, (measured + usual / 2) / 2), usual, usual / 2
    elif (view == View.STRETCH_16.value and field.short_stretches.by_spread) or (
        view == View.STRETCH_64.value and field.long_stretches.by_spread
    ):
        reason, low = Reason.SPREAD_CHANGE.value, max(low, 0.0)
    if SCALES[view] or min(field.sample.ordered[0], measured) >= 0:
        low = max(low, 0.0)
    high = min(high, 100.0) if view == View.DUTY.value else high
    if measured == value and reason != Reason.NEW_STATE.value and score > 1:
        verdicts.low[row, column], verdicts.high[row, column] = low, high
    verdicts.reason[row], verdicts.span[row], detail = reason, _ECHOES[view], verdicts.detail[row]
    detail[0], detail[1], detail[2] = measured, low, high
    if view == View.CYCLE.value:
        verdicts.span[row] = max(measured, SPANS[view])
    elif field.case.sudden > 1:  # the latest values are odd in themselves, so this is no echo
        verdicts.span[row] = min(SPANS[view], BRIEF)
    verdicts.usual[row], verdicts.rest[row] = usual, 2.5 * profile.lower - 1.5 * profile.low
    by_level = ENDS_BY[reason] == ENDS_BY_LEVEL and _knows_range(field)
    size = abs(measured - usual) / profile.range if by_level else 0.0
    # What has come before may be a routine that is still being learned, unless it lasts for hours.
    repeated = _has_been_here(field, value)
    verdicts.size[row] = _REPEATED_SIZE * min(size, 1.0) if repeated else size


@inlined
def _spans_gap(field: Record, view: int) -> bool:
    """After a gap the slowest shapes are cut at other moments, and need a day to match again."""
    profile = field.profile
    if view != View.SHAPE_256.value or profile.gap_at == 0:
        return False
    return field.seen - profile.gap_at < SPANS[view] + min(86_400 / profile.interval, 2048)


@inlined
def give(
    verdicts: Verdicts, row: int, column: int, field: Record, value: float, score: float, view: int
) -> None:
    if score * MAX_SENSITIVITY > 1 and _spans_gap(field, view):
        score = 1 / MAX_SENSITIVITY
    verdicts.low[row, column], verdicts.high[row, column] = _band(field)
    verdicts.blame[row, column] = score * score
    _note_steady(field, verdicts.steady[row, column])
    verdicts.condition[row, column] = _unsettled(field.references) | AT_REST * _rests(field)
    if not score <= verdicts.score[row]:
        verdicts.score[row] = score
        if score * MAX_SENSITIVITY > 1:
            _describe(verdicts, row, column, field, value, score, view)
    if min(field.sample.ordered[0], value) >= 0:
        verdicts.low[row, column] = max(verdicts.low[row, column], 0.0)
