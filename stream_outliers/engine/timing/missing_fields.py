"""A field that stops while its key reports on. It follows from the key's own events alone.

Gaps are counted in the key's events, so a field that has its turn in every tenth message is as
regular as one that is in each. One that comes at random, or in bursts, is never awaited.
"""

from enum import IntEnum
from math import isnan

import numpy as np

from stream_outliers.arrays import Ints, Record
from stream_outliers.detectors.contract import Runs
from stream_outliers.engine.incidents.severity import long_silence
from stream_outliers.engine.keys.field_kinds import KEY_FIELD
from stream_outliers.engine.timing.order import LATE
from stream_outliers.engine.timing.outages import shows_habit
from stream_outliers.jit import array_at, kernel

_GAPS_TO_KNOW, _GAPS_AVERAGED = 32, 250
_MOST_IRREGULAR = 0.25  # variance over squared mean; a random 1 in n gives 1 - 1/n
_FEWEST_MISSED, _LONGEST_GAPS = 12, 4.0
_MEMORY_SECONDS, _MEMORY_GAPS = 14 * 86_400.0, 2000.0  # long gaps fade over the longer of these
_UNTIMED_SECONDS = 60.0

FIELD_LIFETIME = 30 * 86_400.0  # a field that was taken away must not page for ever


class Step(IntEnum):
    STOPPED = 0
    LASTED = 1
    RETURNED = 2
    EXPIRED = 3


FIELD_CHANGE = np.dtype(
    [("row", "i8"), ("field", "i8"), ("step", "i8"), ("value", "f8"), ("missed", "i8")]
)


@kernel
def _learn_longest(gaps: Record, gap: float, is_outage: bool, fading: float) -> None:
    """As for keys, one outage teaches nothing, and a second soon after may show a habit."""
    gaps.longest = max(gaps.longest * fading, min(gap, gaps.outage) if is_outage else gap)
    gaps.outage = gap if is_outage else gaps.outage * fading


@kernel
def _arrive(field: Record, value: float, time: float) -> None:
    gap, step = field.missed + 1.0, time - field.time
    fading = 1 - (min(step / _MEMORY_SECONDS, 1 / _MEMORY_GAPS) if step >= 0 else 1 / _MEMORY_GAPS)
    known = field.gaps >= _GAPS_TO_KNOW
    paused = known and field.missed_seconds > _LONGEST_GAPS * field.seconds.longest > 0
    field.outages.recent *= fading
    if field.silent and not shows_habit(
        field.outages, field.missed_seconds, time, field.mean, field.events.longest
    ):
        field.events.outage = field.seconds.outage = 0.0  # so this one counts as a first
    _learn_longest(field.events, gap, field.silent, fading)
    _learn_longest(field.seconds, field.missed_seconds, field.silent or paused, fading)
    if not field.silent:
        field.gaps = min(field.gaps + 1, _GAPS_AVERAGED)
        rate, deviation = 1 / field.gaps, gap - field.mean
        field.mean += rate * deviation
        field.variance = (1 - rate) * (field.variance + rate * deviation * deviation)
    field.value, field.time, field.missed, field.missed_seconds = value, time, 0, 0.0
    field.silent = field.long_silent = False


@kernel
def _is_overdue(field: Record, min_silence: float) -> bool:
    regular = field.gaps >= _GAPS_TO_KNOW and field.variance <= _MOST_IRREGULAR * field.mean**2
    in_events = field.missed >= max(_FEWEST_MISSED, _LONGEST_GAPS * field.events.longest)
    in_time = field.missed_seconds > max(min_silence, _LONGEST_GAPS * field.seconds.longest)
    return regular and in_events and in_time


@kernel
def _miss(field: Record, time: float, min_silence: float, lifetime: float, is_muted: bool) -> int:
    """The step that this makes, or -1."""
    if is_muted and not field.silent:  # after a window, it has its usual time to come again
        field.time, field.missed, field.missed_seconds = time, 0, 0.0
        return -1
    field.missed = min(field.missed + 1, 1 << 30)
    since = time - field.time
    field.missed_seconds = field.missed * _UNTIMED_SECONDS if isnan(since) else max(since, 0.0)
    if not field.silent:
        field.silent, field.patience = _is_overdue(field, min_silence), field.missed_seconds
        return Step.STOPPED.value if field.silent else -1
    if field.missed_seconds > max(lifetime, 2 * long_silence(field.patience)):
        field.silent, field.gaps = False, 0
        return Step.EXPIRED.value
    if is_muted or field.long_silent or field.missed_seconds <= long_silence(field.patience):
        return -1
    field.long_silent = True
    return Step.LASTED.value


@kernel
def follow_fields(
    runs: Runs,
    timing: np.ndarray,
    held: Ints,
    min_silence: float,
    lifetime: float,
    changes: np.ndarray,
) -> int:
    """Fill `changes`, and return how many. `held` is by row and field, or empty without mutes."""
    count, width = 0, runs.values.shape[1]
    for run in range(len(runs.states)):
        fields = array_at(runs.states[run], width, KEY_FIELD)
        for row in range(runs.starts[run], runs.starts[run + 1]):
            for index in range(0 if timing[row] == LATE else width):
                field, value = fields[index].presence, runs.values[row, index]
                if isnan(value):
                    is_muted = len(held) > 0 and held[row, index] != 0
                    step = _miss(field, runs.times[row], min_silence, lifetime, is_muted)
                else:
                    step = Step.RETURNED.value if field.silent else -1
                    _arrive(field, value, runs.times[row])
                if step >= 0:
                    change = changes[count]
                    change.row, change.field, change.step = row, index, step
                    change.value, change.missed = field.value, field.missed
                    count += 1
    return count
