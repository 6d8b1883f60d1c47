"""Grouping a key's flagged events into incidents that open, change and resolve."""

from enum import IntEnum
from math import isnan, sqrt

import numpy as np

from stream_outliers.arrays import Ints, Record
from stream_outliers.detectors.contract import Runs, Verdicts
from stream_outliers.detectors.reasons import COLLECTIVE, KIND_OF_REASON, POINT, Reason, by_reason
from stream_outliers.engine.incidents.course import COURSE, follow_course
from stream_outliers.jit import array_at, kernel

INCIDENT = np.dtype(
    [
        ("seen", "i8"),
        ("opened", "i8"),
        ("last_flagged", "i8"),
        ("opened_at", "f8"),  # epoch seconds
        ("score", "f8"),  # as last announced
        ("usual", "f8"),  # the lead field's value or spread, as it was expected
        ("faulty", "f8"),  # and as it was found
        ("excess", "f8"),  # the mean of its latest values since the last flag, less `usual`
        ("variance", "f8"),
        ("calm", "i4"),  # how many values that is
        ("flags", "i4"),
        ("lead", "i4"),
        ("kind", "i1"),
        ("reason", "i1"),  # as last announced
        ("cause", "i1"),  # the reason that `usual` and `faulty` belong to
        ("relapses", "i1"),  # incidents in a row that came soon after the one before
        ("settled", "?"),  # the last incident ended at a new baseline
        ("open", "?"),
        ("returned", "?"),  # one of those values was back
        ("course", COURSE),
    ],
    align=True,
)


class Change(IntEnum):
    """What an event does to its key's incident."""

    NONE = 0
    OPEN = 1
    UPDATE = 2
    RECOVERED = 3
    NEW_BASELINE = 4


_STAYS_CONTEXTUAL = by_reason(lambda meaning: meaning.stays_contextual)
_ABOUT_LEVEL = by_reason(lambda meaning: meaning.about_level)

_MUCH_WORSE = 4.0
_LASTING = 8
_NEARLY_A_DAY = 23 * 3600
_RECENT = 24
_FEWEST_CALM = 4
_ABSENT = 4096  # events after which a field that has not come again is not waited for
_RELAPSE_SECONDS = 4 * 3600
_SETTLING = 48  # calm events before values that have not come back are a new baseline


@kernel
def _patience(incident: Record) -> int:
    """How many calm events end an incident. It grows with the key's history, and if it flaps."""
    return min(max(incident.seen // 48, 4), 96) << incident.relapses


@kernel
def _note_cause(incident: Record, verdicts: Verdicts, row: int) -> None:
    incident.lead, incident.cause = verdicts.blame[row].argmax(), verdicts.reason[row]
    faulty, low, high = verdicts.detail[row, 0], verdicts.detail[row, 1], verdicts.detail[row, 2]
    incident.faulty, incident.usual = faulty, (low + high) / 2


@kernel
def _flag(incident: Record, at: int) -> None:
    incident.last_flagged, incident.flags = at, min(incident.flags + 1, _LASTING)
    incident.calm, incident.excess, incident.variance, incident.returned = 0, 0.0, 0.0, False


@kernel
def _is_back(incident: Record, excess: float) -> bool:
    """Is something that exceeds the usual by this much nearer to it than to the fault?"""
    return not excess / (incident.faulty - incident.usual) > 0.45


@kernel
def _has_recovered(incident: Record) -> bool:
    """Scores also fall when a fault has become the baseline, so this looks at the values."""
    mean, spread, cause = incident.excess, sqrt(incident.variance), incident.cause
    if cause == Reason.SPREAD_CHANGE.value:
        return _is_back(incident, spread - incident.usual)
    if not _ABOUT_LEVEL[cause]:
        return True
    if cause == Reason.UNEXPECTED.value and incident.kind != COLLECTIVE:
        return incident.flags == 1 or incident.returned
    wild = cause == Reason.EXTREME.value and incident.kind == COLLECTIVE
    wild &= 3 * spread > abs(incident.faulty - incident.usual)
    return _is_back(incident, mean) and not wild


@kernel
def _is_returning(incident: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """The way back from a fault is as sudden as the way there, but makes nothing worse."""
    lead = verdicts.blame[row].argmax()
    nearer = abs(runs.values[row, lead] - incident.usual) < abs(incident.faulty - incident.usual)
    if _ABOUT_LEVEL[verdicts.reason[row]]:  # by now the fault itself may be what is expected
        measured, low, high = verdicts.detail[row]
        nearer |= abs(measured - incident.usual) < abs((low + high) / 2 - incident.usual)
    return _ABOUT_LEVEL[incident.cause] and lead == incident.lead and nearer


@kernel
def _continue(incident: Record, runs: Runs, verdicts: Verdicts, row: int) -> int:
    reason, score = verdicts.reason[row], verdicts.score[row]
    began, kind = incident.seen - verdicts.span[row] + 1, incident.kind
    if KIND_OF_REASON[incident.cause] == COLLECTIVE:
        _flag(incident, incident.seen)
    elif began > incident.last_flagged:  # otherwise it is the echo of what is already known
        _flag(incident, began)
    if KIND_OF_REASON[reason] == COLLECTIVE:
        lasting = began - incident.opened >= _LASTING or verdicts.span[row] == 1
    else:
        lasting = incident.flags == _LASTING and not _STAYS_CONTEXTUAL[reason]
    if lasting and not (_STAYS_CONTEXTUAL[incident.reason] and KIND_OF_REASON[reason] != POINT):
        kind = COLLECTIVE
    vague = incident.cause in (Reason.SHAPE_CHANGE.value, Reason.ERRATIC.value)
    if vague and reason == Reason.LEVEL_SHIFT.value:
        _note_cause(incident, verdicts, row)
    stuck = reason == Reason.STUCK.value and incident.reason != reason
    worse = score > _MUCH_WORSE * incident.score and not _is_returning(
        incident, runs, verdicts, row
    )
    if not (stuck or worse or kind != incident.kind):
        return Change.NONE.value
    if stuck or (kind != incident.kind and reason == Reason.SPREAD_CHANGE.value):
        _note_cause(incident, verdicts, row)
    incident.kind, incident.reason = COLLECTIVE if stuck else kind, reason
    incident.score = max(score, incident.score)
    return Change.UPDATE.value


@kernel
def _calm_down(incident: Record, runs: Runs, row: int, settle: bool) -> int:
    excess = runs.values[row, min(incident.lead, runs.values.shape[1] - 1)] - incident.usual
    if not isnan(excess):
        incident.calm += 1
        rate, deviation = 1 / min(incident.calm, _RECENT), excess - incident.excess
        incident.excess += rate * deviation
        incident.variance = (1 - rate) * (incident.variance + rate * deviation * deviation)
        incident.returned |= _is_back(incident, excess)
    # Where each event carries only some fields, the others' events say nothing about this one.
    waited = incident.seen - incident.last_flagged
    if waited <= _patience(incident) or (incident.calm < _FEWEST_CALM and waited < _ABSENT):
        return Change.NONE.value
    recovered = incident.calm == 0 or _has_recovered(incident)
    # After a day off schedule, yesterday's fault is the schedule.
    if incident.reason == Reason.OFF_SCHEDULE.value and settle:
        recovered &= not runs.times[row] - incident.opened_at > _NEARLY_A_DAY
    returning = _ABOUT_LEVEL[incident.cause] and _is_back(incident, excess)
    if not recovered and (incident.calm < _SETTLING or returning) and waited < _ABSENT:
        return Change.NONE.value
    if not (recovered or settle):
        _flag(incident, incident.seen)
        return Change.NONE.value
    incident.open, incident.settled = False, not recovered
    return Change.RECOVERED.value if recovered else Change.NEW_BASELINE.value


@kernel
def _looks_back(incident: Record, span: int) -> bool:
    """Is a stretch strange only for the last incident? A new baseline takes a few to sink in."""
    reach = 3 * span if incident.settled else span
    return span > 1 and incident.seen - reach - incident.last_flagged < _patience(incident)


@kernel
def _follow(incident: Record, runs: Runs, verdicts: Verdicts, row: int, settle: bool) -> int:
    incident.seen += 1
    if not verdicts.score[row] > 1:
        return _calm_down(incident, runs, row, settle) if incident.open else Change.NONE.value
    if incident.open:
        return _continue(incident, runs, verdicts, row)
    if incident.opened and _looks_back(incident, verdicts.span[row]):
        return Change.NONE.value
    soon = incident.opened > 0 and incident.seen - incident.last_flagged < 3 * _patience(incident)
    soon &= not runs.times[row] - incident.opened_at > _RELAPSE_SECONDS
    incident.relapses = min(incident.relapses + 1, 2) if soon else 0
    incident.opened_at = runs.times[row]
    incident.open, incident.opened, incident.flags = True, incident.seen, 0
    incident.reason, incident.score = verdicts.reason[row], verdicts.score[row]
    incident.kind = KIND_OF_REASON[incident.reason]
    _note_cause(incident, verdicts, row)
    _flag(incident, incident.seen)
    return Change.OPEN.value


@kernel
def follow_incidents(
    runs: Runs,
    incident_at: int,
    verdicts: Verdicts,
    settle: bool,
    changes: Ints,
    courses: np.ndarray,
) -> int:
    """Advance each key's incident, which lies `incident_at` bytes into its block.

    Scores already include the sensitivity, and NaN means no verdict. With `settle`, an incident
    may end at a new baseline. Fills `changes` with (row, Change, kind) and `courses` with the
    incident's course at each, and returns how many.
    """
    count = 0
    for run in range(len(runs.states)):
        incident = array_at(runs.states[run] + incident_at, 1, INCIDENT)[0]
        for row in range(runs.starts[run], runs.starts[run + 1]):
            if isnan(verdicts.score[row]):
                continue
            change = _follow(incident, runs, verdicts, row, settle)
            if incident.open or change != Change.NONE.value:
                opens = change == Change.OPEN.value
                if follow_course(incident.course, runs, verdicts, row, opens) and not opens:
                    change = Change.UPDATE.value if incident.open else change
            if change != Change.NONE.value:
                courses[count] = incident.course
                changes[count, 0], changes[count, 1], changes[count, 2] = row, change, incident.kind
                count += 1
    return count
