"""Collective anomalies of a field that rests in states: an unknown state, and chatter."""

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.detectors.auto.calibration import CHANNEL, STRIDE, Rule, height, judge, teach
from stream_outliers.detectors.auto.evidence import NOTHING, Evidence, stronger
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import inlined, kernel

_NOVELTY_RULE = Rule(margin=1.2, floor=0.1, youth=400.0)
_CHATTER_RULE = Rule(margin=1.5)

_RESTING = 0.8  # the share of repeats above which a field rests in states
_HELD = 3  # repeats that make a value a state
_KNOWN = 16
_SPAN = 48
_FEWEST_SWITCHES = 6.0

STATES = np.dtype(
    [
        ("switches", "u8"),  # a bit for each of the latest events
        ("stored", "i8"),
        ("known", "f8", _KNOWN),
        ("novelty", CHANNEL),
        ("chatter", CHANNEL),
    ]
)


@inlined
def _judge_state(states: Record, profile: Record) -> Evidence:
    """A state between the known ones. Outside them, a field may just be drifting."""
    value, below, above = profile.last, -np.inf, np.inf
    for known in states.known[: min(states.stored, _KNOWN)]:
        below = max(below, known) if known <= value else below
        above = min(above, known) if known >= value else above
    gap = 0.0
    if profile.run >= _HELD and below < value:
        states.known[states.stored % _KNOWN] = value
        states.stored += 1
        gap = min(value - below, above - value) if above - below < np.inf else 0.0
    reach = judge(states.novelty, _NOVELTY_RULE, profile, gap, STRIDE)
    if gap == 0 or reach == 0:
        return NOTHING
    return Evidence(gap / reach, Reason.NEW_STATE.value, 2 * STRIDE, value, below, above)


@kernel
def judge_states(states: Record, profile: Record, recent: Floats) -> Evidence:
    """`recent` ends with the stride, and the value before it."""
    for event in range(len(recent) - STRIDE, len(recent)):
        switched = abs(recent[event] - recent[event - 1]) > profile.range / 4
        states.switches = states.switches << np.uint64(1) | np.uint64(switched)
    if profile.repeats < _RESTING:
        return NOTHING
    switches = 0.0
    for event in range(_SPAN):
        switches += states.switches >> np.uint64(event) & np.uint64(1)
    reach = height(states.chatter, _CHATTER_RULE, profile, _FEWEST_SWITCHES)
    teach(states.chatter, switches, reach, STRIDE)
    chatter = Evidence(switches / reach, Reason.CHATTER.value, _SPAN + STRIDE, switches, 0.0, reach)
    return stronger(_judge_state(states, profile), chatter)
