"""Where a reading falls among its key's earlier ones: next, late, repeated or oddly far ahead.

Only the key's own events decide, so a replay decides the same.
"""

import numpy as np

from stream_outliers.arrays import Floats, Ints, Record
from stream_outliers.detectors.contract import Verdicts
from stream_outliers.detectors.reasons import COLLECTIVE, KIND_OF_REASON, Reason
from stream_outliers.jit import kernel

ON_TIME, AHEAD, LATE, REPEAT = range(4)

_LATEST, _LANDMARKS, _OTHERS, _SPANS = 128, 64, 32, 8
_LANDMARK_EVERY = 64
# What a sensor's key remembers in order to know a repeat.
RECENT = np.dtype(
    [
        ("latest", "u4", (_LATEST,)),  # fingerprints of readings
        ("landmarks", "u4", (_LANDMARKS,)),  # and of a few older ones
        ("others", "u4", (_OTHERS,)),  # and of those that were out of order
        ("flagged", "f8", (_SPANS, 2)),  # the first and last times of runs of flagged readings
    ]
)

_STANDS_ALONE = (KIND_OF_REASON != COLLECTIVE) & np.array([r.label != "unexpected" for r in Reason])
_DISORDER = 16  # readings in order, after which a key that had none can be late again
_FAR_AHEAD = 32  # usual steps
_LONGEST_BACKLOG, _LONGEST_OLD_BACKLOG, _SHORTEST_BACKLOG = 2048, 256, 8


@kernel
def _mixed(bits: int | np.int64) -> np.uint64:
    spread = np.uint64(bits) * np.uint64(0x9E3779B97F4A7C15)
    return (spread ^ (spread >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)


@kernel
def summarise(values: Floats, bits: Ints, salts: Ints, summaries: np.ndarray) -> None:
    """For each row: how many values it has, a hash of their names, and one of names and values."""
    for row in range(len(values)):
        count, names, content = 0, 0, np.uint64(0)
        for column in range(values.shape[1]):
            if not np.isnan(values[row, column]):
                count, names = count + 1, names + salts[column]
                content += _mixed(bits[row, column] ^ salts[column]) >> np.uint64(16)
        summaries[0, row], summaries[1, row], summaries[2, row] = count, names, content


@kernel
def is_second_pass(key: Record, first: float, second: float, names: int) -> bool:
    """Where clocks go back: has the key been through this local time once already?"""
    back = key.latest - first
    again = back > 0 or (back == 0 and names == key.names_at_latest)
    return key.counted > 0 and again and back + key.usual_step > (second - first) / 4


@kernel
def fingerprint_of(time: float, content: int) -> np.uint32:
    return np.uint32(_mixed(np.int64(time * 1e6) + content) >> np.uint64(32)) | np.uint32(1)


@kernel
def _holds(fingerprints: np.ndarray, wanted: np.uint32) -> bool:
    found = False
    for index in range(len(fingerprints)):
        found |= fingerprints[index] == wanted
    return found


@kernel
def is_repeat(key: Record, recent: Record, time: float, fingerprint: np.uint32) -> bool:
    """A clock too coarse to tell readings apart makes equal ones no repeats."""
    if (time > key.latest and not key.leapt) or (time == key.latest and key.shares_times):
        return False
    if _holds(recent.latest, fingerprint) or _holds(recent.landmarks, fingerprint):
        key.lateness = 0  # so a long redelivery is not taken for a clock that was set back
        return True
    return _holds(recent.others, fingerprint)


@kernel
def remember(key: Record, recent: Record, fingerprint: np.uint32, timing: int) -> None:
    """Late readings are kept apart, or a long redelivery would push out what it is to repeat."""
    if timing != ON_TIME:
        recent.others[key.lateness % _OTHERS] = fingerprint
        return
    recent.latest[key.counted % _LATEST] = fingerprint
    if key.counted % _LANDMARK_EVERY == 0:
        recent.landmarks[key.counted // _LANDMARK_EVERY % _LANDMARKS] = fingerprint


@kernel
def _is_backlog(key: Record, back: float) -> bool:
    """Once a key has long been mostly late, its clock was set back, or its times are no order."""
    is_old = back > _LONGEST_BACKLOG * key.usual_step
    longest = _LONGEST_OLD_BACKLOG if is_old else _LONGEST_BACKLOG
    key.lateness += 1
    if key.lateness <= min(longest, key.counted + _SHORTEST_BACKLOG):
        return True
    key.lateness, key.disorder = 0, _DISORDER
    return False


@kernel
def place(key: Record, time: float, names: int) -> int:
    """Take note of a time. One far ahead is believed only when a later one follows it."""
    step = time - key.latest if key.counted else np.nan
    if step < 0 and not key.disorder and _is_backlog(key, -step):
        return LATE
    key.disorder = _DISORDER if step < 0 else key.disorder - (key.disorder > 0)
    confirms = key.leapt and (time > key.leapt_to or (time == key.leapt_to and key.shares_times))
    key.leapt = 0 < _FAR_AHEAD * key.usual_step < step and not confirms
    if key.leapt:
        key.leapt_to = time
        return AHEAD
    if step > 0:
        key.usual_step += (step - key.usual_step) / (16 if key.usual_step else 1)
    if step == 0:
        key.shares_times |= names == key.names_at_latest
    else:
        key.latest, key.names_at_latest = time, names
    key.counted += 1
    key.lateness -= key.lateness > 0
    return ON_TIME


@kernel
def weigh_late(
    records: np.ndarray,
    recent: np.ndarray,
    slots: Ints,
    starts: Ints,
    times: Floats,
    timing: np.ndarray,
    verdicts: Verdicts,
    note_flags: bool,
) -> None:
    """Withdraw the verdicts on late rows, but for those strange in themselves and not yet reported.

    A calm one does not show that a fault is over, and none can be set against the latest rows.
    """
    scores = verdicts.score
    for run in range(len(slots)):
        key, spans = records[slots[run]], recent[slots[run]].flagged
        for row in range(starts[run], starts[run + 1]):
            time, flagged = times[row], scores[row] > 1
            if timing[row] == LATE:
                flagged = flagged and _STANDS_ALONE[verdicts.reason[row]]
                for span in range(_SPANS if flagged else 0):
                    flagged &= not spans[span, 0] <= time <= spans[span, 1]
                scores[row] = scores[row] if flagged else np.nan
            elif note_flags and (flagged or key.was_flagged):
                if not key.was_flagged:
                    key.flagged_span = (key.flagged_span + 1) % _SPANS
                    spans[key.flagged_span, 0] = time
                if flagged:
                    spans[key.flagged_span, 1] = time
                key.was_flagged = flagged and timing[row] == ON_TIME
