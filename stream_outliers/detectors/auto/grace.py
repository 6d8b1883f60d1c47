"""A quarter of an hour's grace for a change that the calendar expects, early or late."""

from math import inf

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.batch import MAX_SENSITIVITY
from stream_outliers.detectors.auto.diary import LIKE_DAYS, SLOT_SECONDS, SLOTS, extreme_at, mean_at
from stream_outliers.detectors.auto.frame import to_frame
from stream_outliers.jit import as_int, inlined, inner

_ON_TIME, _WITHIN_GRACE, _OVERDUE = range(3)
_FURTHER = 0.1  # of the miss, by which a value may pass all those of the half-hour beside
_STRAY = 0.1  # of a half-hour's readings, below which a change has not really come

STATE = np.dtype([("withheld", "f4")])  # the highest score that was put off in this half-hour


@inlined
def _is_late_half(field: Record) -> bool:
    local_time = field.profile.time + field.profile.zone_offset
    return local_time / SLOT_SECONDS - field.calendar.half_hour >= 0.5


@inner
def _is_usual_beside(field: Record, framed: float, miss: float, slack: float, beside: int) -> bool:
    """In the half-hour before or after this one, on more than one like day."""
    days = 0
    for back in LIKE_DAYS:
        then = field.calendar.page.half_hour - back * SLOTS
        own = mean_at(field.diary, then)
        side = 1 if framed > own else -1
        past = side * (framed - extreme_at(field.diary, then + beside, side))
        days += -miss / 2 < past < _FURTHER * miss + slack and miss < 2 * abs(own - framed)
    return days > 1


@inner
def _timing(field: Record, value: float, miss: float) -> int:
    """A value that is far off for this half-hour has grace if it is usual in the one beside."""
    calendar, profile, narrowest = field.calendar, field.profile, inf
    page, framed = calendar.page, to_frame(field.frame, value)
    for day in range(len(page.lows)):
        own = page.highs[day] - page.lows[day]
        narrowest = own if own < narrowest else narrowest
    if not (miss > 2 * narrowest and 0 < profile.interval < SLOT_SECONDS / 2):
        return _ON_TIME
    # Once the field has been where this half-hour has it, only the next change can be to blame.
    has_arrived = 2 * max(calendar.high - framed, framed - calendar.low) > miss
    is_behind = _is_usual_beside(field, framed, miss, narrowest, as_int(-1))
    if not _is_late_half(field):
        return _WITHIN_GRACE if is_behind and not has_arrived else _ON_TIME
    has_stayed = has_arrived and abs(calendar.total / calendar.count - framed) >= _STRAY * miss
    if has_stayed and _is_usual_beside(field, framed, miss, narrowest, as_int(1)):
        return _WITHIN_GRACE
    return _OVERDUE if is_behind else _ON_TIME


@inlined
def with_grace(
    field: Record, value: float, score: float, lead: int, view: int, learn: bool
) -> tuple[float, int]:
    """`view` is the calendar's. A score is only put off, as the views soon get used to a miss."""
    state, miss = field.grace, field.readings.deviation[view]
    if learn and field.calendar.count <= 1:  # a new half-hour
        state.withheld = 0
    withheld = np.float64(state.withheld)
    is_current = field.calendar.page.half_hour == field.calendar.half_hour
    is_current &= not field.excursion.is_set_aside  # the field's clock stands still for those
    if not (is_current and miss > 0 and max(score, withheld) * MAX_SENSITIVITY > 1):
        return score, lead
    timing = _timing(field, value, miss / field.frame.unit)
    if timing == _WITHIN_GRACE:
        state.withheld = max(withheld, score) if learn else withheld
        return 0.0, lead
    if timing == _OVERDUE and learn and withheld > score:
        state.withheld = 0
        return withheld, view
    return score, lead
