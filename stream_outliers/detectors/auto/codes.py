"""Error codes that come again: one exact number, far from the usual values, at no fixed time.

Learned as readings, they would set the scale of every view. So they have a past of their own, by
which a frequent one becomes routine.
"""

from math import exp, inf, isnan

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.lead_view import TELLING_RUN
from stream_outliers.jit import inlined, inner

_FAR = 5.0  # times the width of the middle 80%, which a few learned codes do not stretch
_STEPS = 32  # of the resolution, for each stranger; nearer numbers come again by chance
_STRANGERS, _STRANGER_EVENTS = 16, 4096  # that many make a tail of it; one is forgotten in these
_ALIKE = 4  # times as far as a code, or as near; such a stranger counts this many times
_DROPOUT = 3  # events; a longer spell may be how a machine rests
_DAY, _PUNCTUAL = 86_400.0, 900.0  # seconds
_MOST_VOTES = 4
_HABIT, _HABIT_EVENTS, _HABIT_SECONDS = 3.0, 2048, 7 * _DAY  # spells, in about the longer of these
_LATELY = 64  # events
_MEMORY = 64  # spells
_MOST_EVENTS = 1 << 30
_LONGER = 3.0  # times the usual spell, which is news

STATE = np.dtype(
    [
        ("known", "f8", 2),  # the latest code; another, or the last far value that may be one
        ("began", "f8"),  # the time of the last code's spell
        ("since", "i4"),  # events since it began
        ("length", "i4"),
        ("gap", "f4"),  # events between the last two
        ("usual_gap", "f4"),
        ("usual_length", "f4"),
        ("habit", "f4"),  # fading counts of spells
        ("lately", "f4"),
        ("spells", "i1"),
        ("votes", "i1"),  # spells that came on time, less those that did not
        ("strangers", "i2"),  # spells that began with some other far value
        ("is_far", "i1"),  # the latest value
        ("is_on", "i1"),  # it is the first of `known`, and counts in `length`
    ]
)


@inlined
def _is_on_time(state: Record, time: float) -> bool:
    waited = time - state.began + _PUNCTUAL
    is_daily = waited > _DAY and waited % _DAY < 2 * _PUNCTUAL
    return is_daily or 50 * abs(state.since - state.gap) < state.since


@inlined
def _is_work(state: Record, value: float) -> bool:
    """It comes on time, or takes a third of the time, or is how a machine rests."""
    lasts = state.usual_length > _DROPOUT
    is_common = lasts and state.spells > 3 and 3 * state.usual_length > state.usual_gap
    return state.votes > 0 or is_common or (value == 0 and (lasts or state.length > _DROPOUT))


@inlined
def _count_spell(state: Record, time: float) -> None:
    vote = 1 if _is_on_time(state, time) else -1 if state.spells > 1 else 0
    state.votes = min(max(state.votes + vote, -_MOST_VOTES), _MOST_VOTES)
    age = inf if isnan(time - state.began) else abs(time - state.began) / _HABIT_SECONDS
    state.habit = 1 + state.habit * exp(-min(state.since / _HABIT_EVENTS, age))
    state.lately = 1 + state.lately * exp(-state.since / _LATELY)
    state.usual_gap += (state.since - state.usual_gap) / state.spells
    # One stuck spell is not to make a brief dropout pass for work.
    longest = _LONGER * state.usual_length + TELLING_RUN if state.spells > _HABIT else inf
    state.usual_length += (min(state.length, longest) - state.usual_length) / state.spells
    state.gap, state.spells = state.since, min(state.spells + 1, _MEMORY)


@inner
def _begin(state: Record, value: float, middle: float, time: float, is_telling: bool) -> None:
    """Until some number has come twice, every spell's first value may be the code."""
    has_come = is_telling and (value == state.known[0] or value == state.known[1])
    state.is_on = has_come or (state.spells <= 1 and not state.is_far)
    if has_come:
        _count_spell(state, time)
    elif not state.is_far:
        is_alike = 1 / _ALIKE < (value - middle) / (state.known[0] - middle) < _ALIKE
        state.strangers = min(state.strangers + (_ALIKE if is_alike else 1), _MEMORY)
    if state.is_on:
        if value != state.known[0]:
            state.known[0], state.known[1] = value, state.known[0]
        state.began, state.since, state.length, state.spells = time, 0, 0, max(state.spells, 1)
    elif not state.is_far:
        state.known[1] = value


@inlined
def follow(field: Record, value: float, time: float) -> bool:
    """Note a value. Is it a code that has come before?"""
    state, profile = field.codes, field.profile
    state.since = min(state.since + 1, _MOST_EVENTS)
    distance, width = abs(value - profile.middle), profile.upper - profile.lower
    if not 0 < _FAR * width < distance:
        state.is_far = state.is_on = False
        state.strangers -= state.strangers > 0 and (field.seen + 1) % _STRANGER_EVENTS == 0
        return False
    if not (state.is_on and value == state.known[0]):
        is_telling = _STEPS * profile.resolution.step * state.strangers < _ALIKE * distance
        _begin(state, value, profile.middle, time, is_telling)
    state.is_far, state.length = True, min(state.length + state.is_on, _MOST_EVENTS)
    is_known = bool(state.is_on) and state.spells > 1 and state.strangers < _STRANGERS
    return is_known and field.level.repeats < 0.5 and not _is_work(state, value)


@inlined
def routine_length(state: Record) -> float:
    """For how many events the present spell is no news: none if the code is rare, or in a burst."""
    is_burst = state.lately > 5 + 3 * _LATELY / state.usual_gap
    is_routine = state.habit > _HABIT and not is_burst
    return max(_LONGER * state.usual_length, TELLING_RUN) if is_routine else 0.0
