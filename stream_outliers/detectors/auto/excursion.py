"""Keeping a spell of values that are out of all scale from being learned.

Among the usual values, it would make every ordinary fault look tiny for weeks. One that lasts, or
comes again, may be the field's way and is learned. An error code may do both.
"""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto import codes, jobs
from stream_outliers.detectors.auto.lead_view import TELLING_RUN
from stream_outliers.detectors.auto.views import calendar, level
from stream_outliers.detectors.auto.views.table import View, report
from stream_outliers.jit import inlined

_FAR = 10.0  # ranges from the middle
_MUCH_FURTHER = 4.0  # times as far as it began, which is news
_YOUTH = 512  # events, before which a field may not have shown all that it does
_LONGEST_EVENTS, _LONGEST_SECONDS = 400, 3 * 86_400.0
_RARE_EVENTS, _RARE_SECONDS = 16_384, 15 * 86_400.0
_LOUD = 24  # events; about as long as it takes to get used to a spell that is learned

STATE = np.dtype(
    [
        ("length", "i4"),  # far values in a row
        ("is_set_aside", "i1"),  # the latest value
        ("is_known_code", "i1"),
        ("is_job", "i1"),
        ("is_constant", "i1"),  # all of the far values
        ("last", "i8"),  # `seen` in the last spell; it stands still while one is set aside
    ]
)


@inlined
def _is_code(field: Record, value: float) -> bool:
    """One value over and over, in a field that seldom repeats. Zero is how a machine rests."""
    return field.excursion.is_constant and field.level.repeats < 0.5 and value != 0


@inlined
def _is_rare(field: Record) -> bool:
    last, interval = field.excursion.last, field.profile.interval
    since = field.seen - last
    is_long_ago = since > _RARE_EVENTS and not 0 < since * interval < _RARE_SECONDS
    return last == 0 or since == 0 or is_long_ago


@inlined
def follow(field: Record, value: float, time: float) -> None:
    """A spell's first value is learned, as any spike is, so the views know how far it went."""
    state, profile = field.excursion, field.profile
    is_far = 0 < _FAR * profile.range < abs(value - profile.middle)
    state.length = min(state.length + 1, _LONGEST_EVENTS) if is_far else 0
    state.is_known_code = codes.follow(field, value, time)
    state.is_job = jobs.is_due(field, value, time)
    state.is_set_aside = state.is_known_code or state.is_job
    if state.is_set_aside:
        state.length = 0
    if state.is_job:
        calendar.learn_aside(field, value, time)
        level.count_repeats(field, value)
    state.is_constant = state.length <= 1 or (state.is_constant and value == field.level.last)
    if state.length > 1 and _is_rare(field):
        is_brief = state.length < _LONGEST_EVENTS
        is_brief &= state.length * profile.interval < _LONGEST_SECONDS
        growth = (value - profile.middle) / (field.level.last - profile.middle)
        is_code, is_grown = _is_code(field, value), field.seen >= _YOUTH
        is_passing = is_brief or is_code if is_grown else is_brief and is_code
        if 0 < growth < _MUCH_FURTHER and is_passing:
            state.is_set_aside = True
            calendar.clear_half_hour(field)  # with days missing, one value would sway its median
    if state.length > 1:
        state.last = field.seen


@inlined
def learns(field: Record, learn: bool) -> bool:
    """Whether the field learns its value of an event that is, or is not, to be learned."""
    return learn and not field.excursion.is_set_aside


@inlined
def with_spell_rule(field: Record, score: float, lead: int) -> tuple[float, int]:
    """Its incident stays open until it is back. Flags all that time would hide other fields'."""
    state = field.excursion
    if not state.is_set_aside:
        return score, lead
    if state.is_job:
        return 0.0, lead
    length = field.codes.length if state.is_known_code else state.length
    news = length - (codes.routine_length(field.codes) if state.is_known_code else 0.0)
    if state.is_constant and length > TELLING_RUN:  # the view of repeats has seen only one
        lead = View.STUCK.value
        report(field, lead, length, 1.0)
    return score * min(_LOUD / news, 1.0) ** 8 if news > 0 else 0.0, lead
