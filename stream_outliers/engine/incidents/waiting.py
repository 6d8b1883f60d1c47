"""Failed fields for which a key has no place. Each waits, with the range that it should be in.

That range may have followed an earlier fault, so a field is off only if its level is unusual too.
"""

from math import isnan

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import OFF_LEVEL, Runs, Verdicts
from stream_outliers.engine.incidents import fault as faults
from stream_outliers.jit import inlined, inner

MOST_WAITING = 11
WAITING = np.dtype(
    [
        ("low", "f4"),
        ("high", "f4"),
        ("number", "i2"),  # the field's, from 1; 0 if the entry is free
        ("returned", "?"),  # it has been home since, so any fault in it now is a fresh one
    ]
)

_ROUNDING = 2.0**-22  # by which a range is widened, so that single precision cannot narrow it
_MOST_POSTPONED = 32


@inner
def wait(state: Record, field: int, low: float, high: float) -> None:
    margin = _ROUNDING * max(abs(low), abs(high))
    for entry in state.waiting:
        if not entry.number:
            entry.low, entry.high, entry.returned = low - margin, high + margin, False
            entry.number = field + 1 if np.isfinite(entry.high - entry.low) else 0
            return


@inlined
def _is_of(entry: Record, incident: Record) -> bool:
    return entry.number > 0 and incident.named & faults.bit_of(entry.number - 1) != 0


@inlined
def note_returns(state: Record, runs: Runs, verdicts: Verdicts, row: int) -> None:
    for entry in state.waiting:
        if 0 < entry.number <= runs.values.shape[1]:
            is_home = entry.low <= runs.values[row, entry.number - 1] <= entry.high
            entry.returned |= is_home and not verdicts.condition[row, entry.number - 1] & OFF_LEVEL


@inner
def is_awaited(state: Record, incident: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Is an event flagged only because a waiting field is still off, or has come home?"""
    field = verdicts.blame[row].argmax()
    for entry in state.waiting:
        if entry.number == field + 1 and _is_of(entry, incident):
            is_home = entry.low <= runs.values[row, field] <= entry.high
            stays_off = not entry.returned and verdicts.condition[row, field] & OFF_LEVEL != 0
            return (is_home or stays_off) and not faults.is_plain_fact(verdicts.reason[row])
    return False


@inlined
def goes_on(state: Record, incident: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Turn an incident that would recover to a waiting field that is still off, if there is one.

    It also goes on for a few events if they lack such a field.
    """
    lacks_one = False
    for entry in state.waiting:
        if not _is_of(entry, incident) or entry.number > runs.values.shape[1]:
            continue
        field, low, high = entry.number - 1, np.float64(entry.low), np.float64(entry.high)
        value = runs.values[row, field]
        lacks_one |= isnan(value)
        if (value < low or value > high) and verdicts.condition[row, field] & OFF_LEVEL:
            faults.note_stray(incident.fault, verdicts, row, field, value, low, high)
            incident.last_heard = incident.last_shown = state.seen
            entry.number = incident.postponed = 0
            return True
    incident.postponed += lacks_one
    return lacks_one and incident.postponed <= _MOST_POSTPONED


@inlined
def stop_waiting(state: Record, incident: Record) -> None:
    for entry in state.waiting:
        if _is_of(entry, incident):
            entry.number = 0
