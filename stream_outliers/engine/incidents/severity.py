"""When an incident deserves to wake someone: it is sure and large, at once or by lasting.

A score says how sure the detector is. A size is in multiples of the field's usual range.
"""

from math import isnan

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import WILD, Verdicts
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import kernel

_SURE, _VERY_SURE = 2.0, 4.0
_LARGE, _HUGE, _PAST_ANY_TAIL = 3.0, 10.0, 100.0

# Lasting is size times time: a whole range for an hour, or half of one for two.
_LASTING_SECONDS = 3600.0
_LEAST_LASTING_SIZE = 0.25
_FEWEST_LASTING_EVENTS = 6
_LONGEST_STEP = 3600.0  # nobody saw what happened in a longer gap
_UNTIMED_STEP = 60.0

_LONG_SILENCE_SECONDS = 1800.0
_LONG_SILENCE_PATIENCES = 2.0

SEVERITY = np.dtype(
    [("size_seconds", "f4"), ("events", "i2"), ("sure", "?"), ("critical", "?")], align=True
)


@kernel
def is_critical_at_once(verdicts: Verdicts, row: int) -> bool:
    score, size = verdicts.score[row], verdicts.size[row]
    if verdicts.reason[row] == Reason.LIMIT.value:
        return True
    if verdicts.condition[row, verdicts.blame[row].argmax()] & WILD:
        return score >= _SURE and size >= _PAST_ANY_TAIL
    return (score >= _VERY_SURE and size >= _LARGE) or (score >= _SURE and size >= _HUGE)


@kernel
def note_flag(severity: Record, verdicts: Verdicts, row: int) -> None:
    """Critical stays critical."""
    severity.sure |= verdicts.score[row] >= _SURE
    severity.critical |= is_critical_at_once(verdicts, row)


@kernel
def weigh(severity: Record, size: float, step: float) -> None:
    """Take in a fault's present size, `step` seconds after the event before."""
    if size >= _LEAST_LASTING_SIZE:
        seconds = _UNTIMED_STEP if isnan(step) else min(max(step, 0.0), _LONGEST_STEP)
        severity.size_seconds += min(size, _LARGE) * seconds
        severity.events = min(severity.events + 1, _FEWEST_LASTING_EVENTS)
    lasts = severity.size_seconds >= _LASTING_SECONDS and severity.events == _FEWEST_LASTING_EVENTS
    severity.critical |= lasts and severity.sure


@kernel
def long_silence(patience: float) -> float:
    """The seconds after which a silence is critical, given those after which it is an incident."""
    return max(_LONG_SILENCE_SECONDS, _LONG_SILENCE_PATIENCES * patience)
