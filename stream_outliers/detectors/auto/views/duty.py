"""A field as a machine that rests or runs: how long, how often, and at what level it runs."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.profile import clip
from stream_outliers.detectors.auto.views.table import View, report
from stream_outliers.detectors.neighbours.lanes import count_bits
from stream_outliers.jit import inlined

STARTS_ABOVE, STOPS_BELOW = 0.4, 0.25  # of the range; apart, so that noise switches nothing
_BOUNCE = 6  # events; a start this soon after another is part of it
_FEWEST_SPELLS, _SPELLS = 2, 16  # that the usual length is taken over
_SWITCH_BITS = (1 << 48) - 1

STATE = np.dtype(
    [
        ("spell", "i8"),  # events since it last switched
        ("switches", "i8"),  # a bit for each of the latest events
        ("ran", "i8"),
        ("since_start", "i8"),
        ("cycle", "f8"),  # the usual number of events from one start to the next
        ("spells", "f8", 2),  # the usual length of a rest, and of a run
        ("spent", "f8", 2),  # the events that each of those rests on
        ("range", "f8"),  # the field's, when those spells began
        ("share", "f8"),  # of about the last 128 events in which it ran
        ("usual_share", "f8"),
        ("level", "f8"),  # the mean of about its last 64 values while running
        ("usual_level", "f8"),
        ("running", "i4"),
    ]
)


@inlined
def _learn_spell(state: Record) -> None:
    """Each spell counts by its length, so the flickers at a switch count for little."""
    kind, usual = state.running, state.spells[state.running]
    settled = state.spent[kind] > _SPELLS / 2 * usual
    spell = min(state.spell, 3 * usual) if settled else state.spell
    state.spent[kind] = min(state.spent[kind], _SPELLS * usual) + spell
    state.spells[kind] += (spell - usual) * spell / state.spent[kind]


@inlined
def _report_spell(field: Record, view: int, kind: int) -> None:
    state = field.duty
    usual = state.spells[kind]
    known = state.spent[kind] > _FEWEST_SPELLS * usual
    spell = state.spell * (state.running == kind) if known else np.nan
    report(field, view, spell, usual, 100 / (usual + _BOUNCE))


@inlined
def learn(field: Record, value: float) -> None:
    state, profile = field.duty, field.profile
    if profile.range == 0:
        return
    # A brief dip below the level of rest, as after a beat, is no part of the range.
    rest = profile.lower if profile.lower - profile.low < profile.range / 3 else profile.low
    if profile.range > 3 * state.range:  # what passed for switching was the noise of one state
        state.spells[:], state.spent[:], state.range = 0, 0, profile.range
        state.share = state.usual_share = profile.middle > rest + STARTS_ABOVE * profile.range
    state.range = min(state.range, profile.range)
    share = STOPS_BELOW if state.running else STARTS_ABOVE
    running = value > rest + (profile.low + profile.range - rest) * share
    switched = running != state.running
    if switched and state.spell:
        _learn_spell(state)
    state.running, state.spell = running, 1 if switched else state.spell + 1
    state.switches = (state.switches << 1 | switched) & _SWITCH_BITS
    state.since_start += 1
    if switched and running and state.since_start > _BOUNCE:
        cycle, usual = state.since_start, state.cycle or state.since_start
        report(field, View.CYCLE.value, cycle, usual, 100 / max(cycle, usual))
        state.cycle, state.since_start = usual + (clip(cycle, usual, usual / 2) - usual) / 4, 0
    elif state.since_start > _BOUNCE:
        field.readings.deviation[View.CYCLE.value] *= 0
    rate = 1 / field.seen
    state.share += (running - state.share) * max(rate, 1 / 96)
    state.usual_share += (running - state.usual_share) * max(rate, 1 / 4096)
    report(field, View.SWITCHES.value, count_bits(state.switches), 0.0)
    _report_spell(field, View.HIGH_SPELL.value, 1)
    _report_spell(field, View.LOW_SPELL.value, 0)
    report(field, View.DUTY.value, 100 * state.share, 100 * state.usual_share)
    if running:
        if not state.usual_level > rest + STOPS_BELOW * profile.range:
            state.ran = 0  # what passed for running was the noise of a rest
        state.ran += 1
        rate, value = 1 / state.ran, min(value, profile.high + profile.range)
        state.level += (value - state.level) * max(rate, 1 / 48)
        state.usual_level += (value - state.usual_level) * max(rate, 1 / 4096)
    if state.ran > 48:
        report(field, View.RUNNING_LEVEL.value, state.level, state.usual_level, running)
