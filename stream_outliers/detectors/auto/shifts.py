"""The calendar's word on a change of shift, in a field whose other memories are too short.

At a fast pace a shift or a weekend outlasts them. The next change would be news every time, and
one that fails to come would be none.
"""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto import grace
from stream_outliers.detectors.auto.diary import SLOT_SECONDS, SLOTS, WEEKS, mean_at
from stream_outliers.detectors.auto.frame import from_frame, to_frame
from stream_outliers.detectors.auto.references import reach
from stream_outliers.detectors.auto.short_float import PRECISION
from stream_outliers.detectors.auto.views.table import View
from stream_outliers.jit import inlined, inner

FAST = 130.0  # seconds between events; at a slower pace the usual values span a weekend
_FAR = 3.0  # times the width of the usual values
_NEARLY = 0.1  # of the change
_STRAYING = 0.35  # of the widest range that the half-hour has had
_CATCHING_UP, _AFTER_RETURN = 3072, 320  # events
_FROZEN = 12  # repeats
_LATEST = 1200.0  # seconds by which a change may be late
_AMISS = 10.0  # times the weekly view's line

STATE = np.dtype(
    [
        ("before", "f8"),  # the levels on either side of the change
        ("after", "f8"),
        ("left", "i4"),  # events that the other views may still need
        ("amiss", "f4"),  # seconds for which it has been far from every earlier week
        ("height", "f4"),  # how far, in multiples of what counts as that
    ]
)


@inner
def _due_level(field: Record, value: float, width: float) -> float:
    """A far level on the value's side at which it has twice spent the coming half-hour, or NaN."""
    page, middle, total, matches = field.calendar.page, field.profile.middle, 0.0, 0
    apart, count = (7, WEEKS) if page.weeks > 1 else (1, 7)
    for back in range(1, count + 1):
        then = page.half_hour + 1 - back * apart * SLOTS
        level = from_frame(field.frame, mean_at(field.diary, then))
        if abs(level - middle) > _FAR * width and (level - middle) / (value - middle) > 0.7:
            total, matches = total + level, matches + 1
    return total / matches if matches > 1 else np.nan


@inlined
def follow(field: Record, value: float) -> None:
    state, profile = field.shift, field.profile
    if not 0 < profile.interval < FAST:
        state.left = state.amiss = 0
        return
    width, level = profile.upper - profile.lower + profile.least, np.nan
    if field.case.excess > 0 and 2 * abs(value - profile.middle) > width:
        level = _due_level(field, value, width)
    if not np.isnan(level):
        state.before, state.after, state.left = profile.middle, level, _CATCHING_UP
    elif state.left:
        returned = abs(value - state.before) < _NEARLY * abs(state.after - state.before)
        state.left = (min(state.left, _AFTER_RETURN) if returned else state.left) - 1
    distance, height = field.calendar.nearest_week, 0.0
    if field.calendar.page.weeks > 1 and 2 * distance > width:
        height = distance / (_AMISS * reach(field.references, View.UNLIKE_WEEKS.value))
    state.height = height if state.amiss == 0 else state.height  # the line soon follows a fault
    state.amiss = state.amiss + profile.interval if height > 0 and state.height > 1 else 0


@inner
def _has_rested_at(field: Record, value: float) -> bool:
    """Was it the lowest or the highest value of this half-hour on some earlier day?"""
    page, framed = field.calendar.page, to_frame(field.frame, value)
    for day in range(len(page.lows)):
        gap = min(abs(page.lows[day] - framed), abs(page.highs[day] - framed))
        rounding = 4 * PRECISION * (page.highs[day] - page.lows[day])
        if (gap - rounding) * field.frame.unit <= field.profile.least:
            return True
    return False


@inner
def _is_in_order(field: Record, value: float, view: int) -> bool:
    """Is the value usual for its time, or only the change come a few minutes early?"""
    state, profile = field.shift, field.profile
    if field.level.run >= _FROZEN and not _has_rested_at(field, value):
        return False
    if state.left == _CATCHING_UP:
        moment = (profile.time + profile.zone_offset) / SLOT_SECONDS - field.calendar.half_hour
        if moment > 0.5 and 0 < (value - state.before) / (state.after - state.before) < 1.5:
            return True
    page, spread = field.calendar.page, 0.0
    for day in range(len(page.lows)):
        own = field.frame.unit * (page.highs[day] - page.lows[day])
        spread = own if own > spread else spread
    slack = min(_NEARLY * abs(state.after - state.before), _STRAYING * spread + profile.least)
    return field.readings.deviation[view] < slack


@inlined
def with_shift_rule(
    field: Record, value: float, score: float, lead: int, learn: bool
) -> tuple[float, int]:
    """Until the other views have caught up with a change, only the calendar's can object."""
    state = field.shift
    view = View.UNLIKE_WEEKS.value if field.calendar.page.weeks > 1 else View.UNLIKE_DAYS.value
    is_off = field.readings.deviation[view] > 0
    if state.amiss > _LATEST and is_off and state.height > score:
        return np.float64(state.height), view
    score, lead = grace.with_grace(field, value, score, lead, view, learn)
    if not state.left:
        return score, lead
    if _is_in_order(field, value, view):
        return 0.0, lead
    return score, view if is_off and lead != View.STUCK.value else lead
