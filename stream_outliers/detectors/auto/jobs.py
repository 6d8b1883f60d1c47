"""A brief job that comes by the clock, in a field whose other memories are too short for a day.

To them it would be news every time, and then make the day's faults look tiny. So once the calendar
expects it, only the calendar learns it.
"""

from math import floor, inf, isnan

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.diary import LIKE_DAYS, SLOT_SECONDS, SLOTS, extreme_at, mean_at
from stream_outliers.detectors.auto.frame import to_frame
from stream_outliers.detectors.auto.shifts import FAST
from stream_outliers.detectors.auto.views.steps import LONG
from stream_outliers.jit import inlined, inner

_ASIDE = (2, 4)  # half-hours before and after, which may show the field without its job
_BUMP = 1.25  # times as far as those stray from their means; a smooth peak has about 1
_UNLIKE = 1.5  # times as high or as low as an earlier job, and no longer the same


@inlined
def _outdoes(diary: Record, then: int, apart: int, peak: float, value: float, side: int) -> bool:
    """Are an earlier peak, and a value, beyond what the field did both before and after?"""
    aside, stray = -inf, inf
    for half_hour in (then - apart, then + apart):
        extreme = side * extreme_at(diary, half_hour, side)
        if extreme > aside:
            aside, stray = extreme, extreme - side * mean_at(diary, half_hour)
    return peak - aside > _BUMP * stray and value > aside


@inlined
def _was_like(diary: Record, then: int, beside: int, base: float, move: float, side: int) -> bool:
    """Did the field make such a move about then, and come back? Levels are times `side`."""
    own, other = side * extreme_at(diary, then, side), side * extreme_at(diary, then + beside, side)
    peak, least = other if other > own else own, side * extreme_at(diary, then, -side)
    if not (least - base) / _UNLIKE < move < (peak - base) * _UNLIKE:
        return False
    is_brief = False
    for apart in _ASIDE:
        is_brief |= _outdoes(diary, then, apart, peak, base + move, side)
    return is_brief


@inner
def _has_come_twice(diary: Record, moment: float, base: float, move: float) -> bool:
    now, side, days = floor(moment), 1 if move > 0 else -1, 0
    beside = 1 if moment - now > 0.5 else -1
    for back in LIKE_DAYS:
        then = now - back * SLOTS
        drift = mean_at(diary, now - _ASIDE[-1]) - mean_at(diary, then - _ASIDE[-1])
        level = base if isnan(drift) else base - drift
        days += _was_like(diary, then, beside, side * level, abs(move), side)
    return days > 1


@inlined
def is_due(field: Record, value: float, local_time: float) -> bool:
    """The median of the latest values stands still during a job, so the move is from before it."""
    profile, before = field.profile, field.steps.long[1, LONG // 2]
    ordinary = max(5 * field.forecast.far_error, (profile.upper - profile.lower) / 8)
    if abs(value - before) <= ordinary or not 0 < profile.interval < FAST or isnan(local_time):
        return False
    base = to_frame(field.frame, before)
    move = to_frame(field.frame, value) - base
    return _has_come_twice(field.diary, local_time / SLOT_SECONDS, base, move)
