"""A change of shift that the calendar expects, in a field whose other memories are too short.

At a fast pace a shift or a weekend outlasts them, and the next one would be news every time.
"""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.diary import SLOTS, WEEKS, mean_at
from stream_outliers.detectors.auto.frame import from_frame, to_frame
from stream_outliers.detectors.auto.views.table import View
from stream_outliers.jit import inlined, kernel

_FAST = 130.0  # seconds between events; at a slower pace the usual values span a weekend
_FAR = 3.0  # times the width of the usual values
_NEARLY, _ROUGHLY = 0.1, 0.3  # of the change
_CATCHING_UP, _AFTER_RETURN = 3072, 320  # events
_FROZEN = 12  # repeats

# The levels before and after the change, and the events that the views may still need.
STATE = np.dtype([("before", "f8"), ("after", "f8"), ("left", "i8")])


@kernel
def _is_due(field: Record, value: float, change: float) -> bool:
    """Has it spent the coming half-hour near here twice before: on this weekday, if that tells?"""
    page, matches = field.calendar.page, 0
    apart, count = (7, WEEKS) if page.weeks > 1 else (1, 7)
    for back in range(1, count + 1):
        mean = mean_at(field.diary, page.half_hour + 1 - back * apart * SLOTS)
        matches += abs(from_frame(field.frame, mean) - value) < _ROUGHLY * change
    return matches > 1


@inlined
def follow(field: Record, value: float) -> None:
    state, profile = field.shift, field.profile
    change, width = abs(value - profile.middle), profile.upper - profile.lower + profile.least
    if change > _FAR * width and 0 < profile.interval < _FAST and _is_due(field, value, change):
        state.before, state.after, state.left = profile.middle, value, _CATCHING_UP
    elif state.left:
        returned = abs(value - state.before) < abs(value - state.after)
        state.left = (min(state.left, _AFTER_RETURN) if returned else state.left) - 1


@kernel
def _has_rested_at(field: Record, value: float) -> bool:
    """Was it the lowest or the highest value of this half-hour on some earlier day?"""
    page, framed = field.calendar.page, to_frame(field.frame, value)
    for day in range(len(page.lows)):
        gap = min(abs(page.lows[day] - framed), abs(page.highs[day] - framed))
        if gap * field.frame.unit <= field.profile.least:
            return True
    return False


@inlined
def excuses(field: Record, value: float) -> bool:
    """Until the views have caught up, a value that is usual for its time is in order."""
    state, page = field.shift, field.calendar.page
    if not state.left:
        return False
    if field.level.run >= _FROZEN and not _has_rested_at(field, value):
        return False
    view = View.UNLIKE_WEEKS.value if page.weeks > 1 else View.UNLIKE_DAYS.value
    return field.readings.deviation[view] < _NEARLY * abs(state.after - state.before)
