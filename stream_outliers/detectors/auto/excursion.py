"""Keeping a spell of values that are out of all scale from being learned.

Among the usual values, it would make every ordinary fault look tiny for weeks. One that lasts, or
comes again, may be the field's way and is learned, unless it is an error code.
"""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.views.table import STRIDE
from stream_outliers.jit import inlined

_FAR = 10.0  # ranges from the middle
_YOUTH = 512  # events, before which a field may not have shown all that it does
_LONGEST_EVENTS, _LONGEST_SECONDS = 400, 3 * 86_400.0
_RARE_EVENTS, _RARE_SECONDS = 16_384, 15 * 86_400.0
_LOUD = 3 * STRIDE  # events; about as long as it takes to get used to a spell that is learned

STATE = np.dtype(
    [
        ("length", "i4"),  # far values in a row
        ("is_set_aside", "i4"),  # the latest value
        ("last", "i8"),  # `seen` when one last was; it stands still meanwhile
    ]
)


@inlined
def _is_code(field: Record, value: float) -> bool:
    """One value over and over, in a field that seldom repeats. Zero is how a machine rests."""
    level = field.level
    return level.run > 0 and level.repeats < 0.5 and value == level.last != 0


@inlined
def _is_rare(field: Record) -> bool:
    last, interval = field.excursion.last, field.profile.interval
    since = field.seen - last
    is_long_ago = since > _RARE_EVENTS and not 0 < since * interval < _RARE_SECONDS
    return last == 0 or since == 0 or is_long_ago


@inlined
def follow(field: Record, value: float) -> None:
    """A spell's first stride is learned, so that the views know how far the field has been."""
    state, profile = field.excursion, field.profile
    is_far = 0 < _FAR * profile.range < abs(value - profile.middle)
    state.length = min(state.length + 1, _LONGEST_EVENTS) if is_far else 0
    state.is_set_aside = False
    if state.length > STRIDE and field.seen >= _YOUTH and not field.shift.left:
        is_brief = state.length < _LONGEST_EVENTS
        is_brief &= state.length * profile.interval < _LONGEST_SECONDS
        if (is_brief and _is_rare(field)) or _is_code(field, value):
            state.is_set_aside, state.last = True, field.seen


@inlined
def learns(field: Record, learn: bool) -> bool:
    """Whether the field learns its value of an event that is, or is not, to be learned."""
    return learn and not field.excursion.is_set_aside


@inlined
def faded(field: Record, score: float) -> float:
    """Its incident stays open until it is back. Flags all that time would hide other fields'."""
    state = field.excursion
    return score * min(_LOUD / state.length, 1.0) ** 8 if state.is_set_aside else score
