"""A brief job that comes by the clock, in a field whose other memories are too short for a day.

To them it would be news every time, and then make the day's faults look tiny. So once the calendar
expects it, only the calendar learns it.
"""

from math import floor, inf, isnan, nan
from typing import NamedTuple

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.diary import LIKE_DAYS, SLOT_SECONDS, SLOTS, extreme_at, mean_at
from stream_outliers.detectors.auto.frame import to_frame
from stream_outliers.detectors.auto.lead_view import TELLING_RUN
from stream_outliers.detectors.auto.references import reach
from stream_outliers.detectors.auto.shifts import FAST
from stream_outliers.detectors.auto.views.steps import LONG
from stream_outliers.detectors.auto.views.table import View
from stream_outliers.jit import inlined, inner

_ASIDE = (2, 4)  # half-hours before and after, which may show the field without its job
_BUMP = 1.25  # times as far as those stray from their means; a smooth peak has about 1
_UNLIKE = 1.5  # times as high or as low as an earlier job, and no longer the same
_MORE_WORK, _SPARE = 3.0, 2  # times an earlier job's, and events besides
_SAME = 0.005  # of a move; about what the diary rounds off


class Move(NamedTuple):
    """Framed, like the diary."""

    side: int
    size: float
    work: float  # so far in this half-hour
    is_frozen: bool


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
def _was_like(diary: Record, then: int, beside: int, base: float, today: Move) -> bool:
    """Did the field make such a move about then, and come back? Levels are times its side."""
    side, size = today.side, today.size
    own, other = side * extreme_at(diary, then, side), side * extreme_at(diary, then + beside, side)
    peak, least = other if other > own else own, side * extreme_at(diary, then, -side)
    if not (least - base) / _UNLIKE < size < (peak - base) * _UNLIKE:
        return False
    if today.is_frozen and abs(peak - base - size) > _SAME * size:  # a job may be at its limit
        return False
    is_brief = False
    for apart in _ASIDE:
        is_brief |= _outdoes(diary, then, apart, peak, base + size, side)
    return is_brief and not today.work > _MORE_WORK * _work(diary, then, side)


@inlined
def _work(diary: Record, then: int, side: int) -> float:
    """How far the field was out, times for how many half-hours. A stray spike does next to none."""
    rest, work = (mean_at(diary, then - _ASIDE[-1]) + mean_at(diary, then + _ASIDE[-1])) / 2, 0.0
    for half_hour in range(then - 1, then + 2):
        gain = side * (mean_at(diary, half_hour) - rest)
        work += gain if gain > 0 else 0.0
    return nan if isnan(rest) else work


@inner
def _has_come_twice(field: Record, value: float, before: float, moment: float) -> bool:
    diary, calendar, level, now, days = field.diary, field.calendar, field.level, floor(moment), 0
    base, side = to_frame(field.frame, before), 1 if value > before else -1
    gathered = side * (calendar.total - calendar.count * base) if calendar.half_hour == now else 0.0
    size = abs(to_frame(field.frame, value) - base)
    work = (gathered - _SPARE * size) * field.profile.interval / SLOT_SECONDS
    is_frozen = value == level.last and level.run >= TELLING_RUN and level.repeats < 0.5
    today, beside = Move(side, size, work, is_frozen), 1 if moment - now > 0.5 else -1
    for back in LIKE_DAYS:
        then = now - back * SLOTS
        drift = mean_at(diary, now - _ASIDE[-1]) - mean_at(diary, then - _ASIDE[-1])
        days += _was_like(
            diary, then, beside, side * (base if isnan(drift) else base - drift), today
        )
    return days > 1


@inlined
def is_due(field: Record, value: float, local_time: float) -> bool:
    """The median of the latest values stands still during a job, so the move is from before it."""
    profile, before = field.profile, field.steps.long[1, LONG // 2]
    ordinary = max(5 * field.forecast.far_error, (profile.upper - profile.lower) / 8)
    if abs(value - before) <= ordinary or not 0 < profile.interval < FAST or isnan(local_time):
        return False
    if abs(value - before) <= reach(field.references, View.JUMP.value):
        return False
    return _has_come_twice(field, value, before, local_time / SLOT_SECONDS)
