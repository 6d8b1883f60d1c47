"""What a view says of an odd value: the reason, what was expected, and the size of the miss."""

from math import inf, isnan, nan, sqrt

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.detectors.auto.profile import SAMPLES
from stream_outliers.detectors.auto.references import reach
from stream_outliers.detectors.auto.views.stretches import usual_beside
from stream_outliers.detectors.auto.views.table import (
    ECHOES,
    OWN_VIEWS,
    REASONS,
    SCALES,
    SPANS,
    STRIDE,
    View,
)
from stream_outliers.detectors.contract import (
    BRIEF,
    FROZEN_SIZE,
    RANGE_EVENTS,
    WILD,
    Verdicts,
)
from stream_outliers.detectors.reasons import ENDS_BY, ENDS_BY_LEVEL, ENDS_BY_PATTERN, Reason
from stream_outliers.detectors.sorted_window import count_below
from stream_outliers.jit import inlined, inner

BAND = 1.4  # lines, on either side of what is expected

_REPEATED_SIZE = 0.3
_HEAVY_TAIL = 0.9  # ranges; the line of Gaussian values is about half of one past the usual values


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


@inlined
def _is_wild(field: Record, value: float) -> bool:
    """Is it a lone far value, of a field whose far values have no bound?"""
    profile, before = field.profile, field.recent[STRIDE + field.seen % STRIDE - 1]
    lone = abs(before - profile.middle) < abs(value - profile.middle) / 4
    tail = max(field.case.reaches[0], field.case.reaches[1])
    return lone and _HEAVY_TAIL * profile.range < tail < inf


@inlined
def _is_far_from_most(field: Record, level: float) -> bool:
    """By the quartiles, which a young key's first few faults do not move."""
    count, ordered = min(field.profile.taken, SAMPLES), field.sample.ordered
    lower, upper = ordered[count // 4], ordered[3 * count // 4]
    return not lower - 4 * (upper - lower) <= level <= upper + 4 * (upper - lower)


@inlined
def _is_homeward(field: Record, steady: Floats, measured: float, before: float) -> bool:
    home = field.profile.middle if _is_far_from_most(field, before) else nan
    for expected in steady:
        home = home if isnan(expected) else expected
    return 2 * abs(measured - home) < abs(before - home)


@inlined
def _is_odd_now(field: Record) -> bool:
    """Are the latest values past a line in themselves? Then this is no echo of earlier ones."""
    past, odd = field.references, False
    for view in range(OWN_VIEWS):
        odd |= SPANS[view] <= BRIEF and past.logs[view] > max(past.line[view], past.gate[view])
    return odd and field.case.sudden > 1


@inlined
def _stretch_account(field: Record, view: int) -> tuple[int, float, float]:
    """Its mean or its spread, whichever is further from the usual one."""
    state = field.short_stretches if view == View.STRETCH_16.value else field.long_stretches
    mean, spread = state.latest
    usual_mean, usual_spread = usual_beside(field, state, 0), usual_beside(field, state, 1)
    if abs(mean - usual_mean) >= 0.6 * abs(spread - usual_spread):  # a step also widens it at first
        return Reason.LEVEL_SHIFT.value, mean, usual_mean
    rises = spread > usual_spread
    return Reason.SPREAD_CHANGE.value if rises else Reason.SPREAD_FALLS.value, spread, usual_spread


@inner
def describe(
    verdicts: Verdicts, row: int, column: int, field: Record, value: float, score: float, view: int
) -> None:
    readings, profile, reason = field.readings, field.profile, REASONS[view]
    measured, usual = readings.measured[view], readings.usual[view]
    by_stretch = view == View.STRETCH_16.value or view == View.STRETCH_64.value
    if by_stretch:
        reason, measured, usual = _stretch_account(field, view)
    # The range that would not have alerted lies between the view's line and what it measured.
    gap = abs(measured - usual)
    allowed = gap * min(
        BAND * reach(field.references, view) / readings.deviation[view], 1 / sqrt(min(score, 1.5))
    )
    low, high = usual - allowed, usual + allowed
    if view == View.ABOVE.value or view == View.BELOW.value:
        other = field.case.reaches[np.int64(view == View.ABOVE.value)]
        other = BAND * other if other < inf else allowed
        above = view == View.ABOVE.value
        low, high = (profile.lower - other, high) if above else (low, profile.upper + other)
        usual = profile.middle
        low, high = (low, high) if profile.range else (usual, usual)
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
    elif not by_stretch and _is_homeward(field, verdicts.steady[row, column], measured, usual):
        reason = Reason.STEP_HOME.value if reason == Reason.LEVEL_SHIFT.value else reason
        reason = Reason.JUMP_HOME.value if reason == Reason.UNEXPECTED.value else reason
    elif reason in (Reason.LEVEL_SHIFT.value, Reason.UNEXPECTED.value):
        usual = (
            profile.middle if _is_far_from_most(field, usual) else usual
        )  # where it will be over
    if (
        ENDS_BY[reason] == ENDS_BY_PATTERN
        or SCALES[view]
        or min(field.sample.ordered[0], measured) >= 0
    ):
        low = max(low, 0.0)
    high = min(high, 100.0) if view == View.DUTY.value else high
    if measured == value and reason != Reason.NEW_STATE.value and score > 1:
        verdicts.low[row, column], verdicts.high[row, column] = low, high
    verdicts.reason[row], verdicts.span[row], detail = reason, ECHOES[view], verdicts.detail[row]
    detail[0], detail[1], detail[2] = measured, low, high
    if view == View.CYCLE.value:
        verdicts.span[row] = max(measured, SPANS[view])
    elif _is_odd_now(field):
        verdicts.span[row] = min(SPANS[view], BRIEF)
    verdicts.usual[row], verdicts.rest[row] = usual, 2.5 * profile.lower - 1.5 * profile.low
    by_level = ENDS_BY[reason] == ENDS_BY_LEVEL and _knows_range(field)
    size = abs(measured - usual) / profile.range if by_level else 0.0
    verdicts.condition[row, column] |= WILD * _is_wild(field, value)
    # What has come before may be a routine that is still being learned, unless it lasts for hours.
    repeated = _has_been_here(field, value)
    verdicts.size[row] = _REPEATED_SIZE * min(size, 1.0) if repeated else size
    if reason == Reason.STUCK.value and profile.low < value < profile.high and _knows_range(field):
        verdicts.size[row] = FROZEN_SIZE  # at either end it may only be full, or at its limit
