"""Grouping a key's flagged events into incidents that open, change and resolve.

A lasting fault keeps its incident, so a key can have a few at once: a fresh fault is its own.
"""

from enum import IntEnum
from math import isnan
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Ints, Record
from stream_outliers.detectors.contract import BRIEF, Runs, Verdicts
from stream_outliers.detectors.reasons import (
    COLLECTIVE,
    ENDS_BY,
    ENDS_BY_CONDITION,
    ENDS_BY_FLAGS,
    ENDS_BY_LEVEL,
    ENDS_BY_MOVING,
    IS_HOMEWARD,
    KIND_OF_REASON,
    POINT,
    Reason,
    by_reason,
)
from stream_outliers.engine.incidents import fault as faults
from stream_outliers.engine.incidents.course import COURSE, follow_course
from stream_outliers.engine.incidents.fault import FAULT
from stream_outliers.jit import array_at, inlined, kernel, move_items

MOST_OPEN = 3

# Moments are counted in the key's events.
INCIDENT = np.dtype(
    [
        ("opened", "i8"),
        ("last_flagged", "i8"),
        ("last_shown", "i8"),  # when the fault was last seen, flagged or not
        ("last_heard", "i8"),  # when its field last had a value
        ("opened_at", "f8"),  # epoch seconds
        ("readings", "i4"),  # of its field, since it opened
        ("untold", "?"),  # it has news, which had to wait for that of another incident
        ("score", "f4"),  # as last announced
        ("flags", "i1"),
        ("kind", "i1"),
        ("reason", "i1"),  # as last announced
        ("settled", "?"),  # it has ended, at a level that is still sinking in
        ("fault", FAULT),
        ("course", COURSE),
    ],
    align=True,
)
INCIDENTS = np.dtype(
    [
        ("seen", "i8"),
        ("last_shown", "i8"),  # by the incidents that have ended
        ("last_field", "i8"),  # the one that they blamed
        ("time", "f8"),
        ("interval", "f4"),
        ("count", "i2"),
        ("relapses", "i2"),  # incidents in a row that came soon after the one before
        ("each", INCIDENT, MOST_OPEN),  # oldest first
    ],
    align=True,
)


class Change(IntEnum):
    """What an event does to one of its key's incidents."""

    NONE = 0
    OPEN = 1
    UPDATE = 2
    RECOVERED = 3
    NEW_BASELINE = 4
    EXPIRED = 5


class Transition(NamedTuple):
    change: int
    kind: int
    older: int  # how many of the key's open incidents with this detector are older


_STAYS_CONTEXTUAL = by_reason(lambda meaning: meaning.stays_contextual)

_MUCH_WORSE = 4.0
_COLLECTIVE_FLAGS = 8
_PATIENCE_SECONDS, _LEAST_PATIENCE, _MOST_PATIENCE = 7200.0, 4, 24
_WAVERING_PATIENCE = 32
_SHARED_ECHO = 96  # the longest stretch in which one field's fault can show in another
_SINKS_IN = 128  # readings of a fault, after which a detector may take the way back for one
_ABSENT = 4096  # events after which a field that has not come again is not waited for
# A change has lasted after this many events, or ten days; if it is off a schedule, only those.
_LASTING_EVENTS, _LASTING_SECONDS, _FEWEST_LASTING = 1200, 10 * 86_400.0, 48


@inlined
def _patience(state: Record) -> int:
    """How many calm events end an incident: two hours' worth at most, but more if it flaps."""
    events = _PATIENCE_SECONDS / state.interval if state.interval > 0 else _MOST_PATIENCE
    return (
        int(max(min(events, state.seen // 32, _MOST_PATIENCE), _LEAST_PATIENCE)) << state.relapses
    )


@inlined
def _has_lasted(state: Record, incident: Record) -> bool:
    if ENDS_BY[incident.fault.cause] == ENDS_BY_CONDITION:
        return incident.fault.adopted
    events, seconds = incident.readings, state.time - incident.opened_at
    if seconds >= _LASTING_SECONDS and events >= _FEWEST_LASTING:
        return True
    if incident.fault.modelled and not isnan(seconds):
        return events >= max(_LASTING_EVENTS, incident.opened // 2)  # it is half of what is known
    return events >= _LASTING_EVENTS


@kernel
def _open(state: Record, runs: Runs, verdicts: Verdicts, row: int) -> None:
    soon = state.last_shown > 0 and state.seen - state.last_shown < 2 * _patience(state)
    hurried = state.interval * _MOST_PATIENCE < _PATIENCE_SECONDS
    state.relapses = min(state.relapses + 1, 2) if soon and hurried else 0
    incident = state.each[state.count]
    state.count += 1
    incident.opened = incident.last_flagged = incident.last_shown = incident.last_heard = state.seen
    incident.opened_at, incident.flags, incident.settled = runs.times[row], 1, False
    incident.reason, incident.score = verdicts.reason[row], verdicts.score[row]
    incident.readings, incident.untold = 0, False
    incident.kind = KIND_OF_REASON[incident.reason]
    faults.note_cause(incident.fault, verdicts, row)
    faults.note_flag(incident.fault, runs, verdicts, row)
    follow_course(incident.course, runs, verdicts, row, True, True, 0.0)


@kernel
def _remove(state: Record, place: int) -> None:
    move_items(
        array_at(state.each.ctypes.data, MOST_OPEN, INCIDENT),
        place,
        place + 1,
        state.count - place - 1,
    )
    state.count -= 1


@kernel
def _is_better_cause(incident: Record, verdicts: Verdicts, row: int) -> bool:
    """Some reasons say more than others about when the fault will be over."""
    fault, span = incident.fault, verdicts.span[row]
    known, offered = ENDS_BY[fault.cause], ENDS_BY[verdicts.reason[row]]
    if known == ENDS_BY_MOVING or offered == ENDS_BY_MOVING:
        return known != ENDS_BY_MOVING
    if IS_HOMEWARD[fault.cause]:
        return offered != ENDS_BY_FLAGS
    if fault.cause == Reason.DRIFT.value and incident.flags < _COLLECTIVE_FLAGS:
        return verdicts.reason[row] == Reason.LEVEL_SHIFT.value  # it was the start of a step
    if known == ENDS_BY_LEVEL:  # its values come back, yet it goes on: so it is no matter of level
        wavers = fault.wavers and not fault.modelled and fault.cause != Reason.DRIFT.value
        return offered > known and wavers and incident.flags == _COLLECTIVE_FLAGS
    is_early = incident.flags < _COLLECTIVE_FLAGS and fault.cause == Reason.SHAPE_CHANGE.value
    return offered == ENDS_BY_LEVEL and is_early and span > 1


@kernel
def _continue(state: Record, incident: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Take in a flagged event. Returns whether there is news to announce."""
    reason, score, fault = verdicts.reason[row], verdicts.score[row], incident.fault
    began, kind = state.seen - verdicts.span[row] + 1, incident.kind
    returning = faults.is_returning(fault, runs, verdicts, row)
    if began <= incident.last_shown + 1 and verdicts.span[row] > 1 and fault.calm:
        faults.note_calm(fault, runs, verdicts, row)  # an echo of what is already known
        return False
    incident.flags = min(incident.flags + 1, _COLLECTIVE_FLAGS)
    incident.last_flagged = incident.last_shown = state.seen
    worse = score > _MUCH_WORSE * incident.score and not returning
    # While a fault shows, its first expectation stands: by now the detector may expect the fault.
    elsewhere = fault.calm >= _LEAST_PATIENCE and verdicts.blame[row].argmax() != fault.field
    if elsewhere or _is_better_cause(incident, verdicts, row):
        faults.note_cause(fault, verdicts, row)
    faults.note_flag(fault, runs, verdicts, row)
    if KIND_OF_REASON[reason] == COLLECTIVE:
        lasting = state.seen - incident.opened >= _COLLECTIVE_FLAGS or verdicts.span[row] == 1
    else:
        lasting = incident.flags == _COLLECTIVE_FLAGS and not _STAYS_CONTEXTUAL[reason]
    if lasting and not (_STAYS_CONTEXTUAL[incident.reason] and KIND_OF_REASON[reason] != POINT):
        kind = kind if returning else COLLECTIVE
    stuck = reason == Reason.STUCK.value and incident.reason != reason
    if not (stuck or worse or kind != incident.kind):
        return False
    incident.kind, incident.reason = COLLECTIVE if stuck else kind, reason
    incident.score = max(score, incident.score)
    return True


@kernel
def _ending(state: Record, incident: Record, settle: bool) -> int:
    fault, patience = incident.fault, _patience(state)
    if state.seen - incident.last_flagged <= patience:
        return Change.NONE.value
    if state.seen - incident.last_heard >= _ABSENT:
        return Change.EXPIRED.value
    simple = ENDS_BY[fault.cause] <= ENDS_BY_LEVEL and (fault.modelled or not fault.wavers)
    if fault.calm >= (patience if simple else max(patience, min(4 * patience, _WAVERING_PATIENCE))):
        return Change.RECOVERED.value
    can_settle = ENDS_BY[fault.cause] not in (ENDS_BY_MOVING, ENDS_BY_FLAGS)
    heard = state.seen == incident.last_heard
    if fault.calm == 0 and heard and can_settle and _has_lasted(state, incident):
        if settle:
            return Change.NEW_BASELINE.value
        fault.absorbed |= fault.modelled and abs(fault.mean) < 0.6 * abs(fault.offset)
    return Change.NONE.value


@inlined
def _is_echo(state: Record, since: int, field: int, verdicts: Verdicts, row: int) -> bool:
    """Is a stretch strange only because it holds a fault in `field` that was last seen then?"""
    span = verdicts.span[row]
    reach = span if verdicts.blame[row].argmax() == field else min(span, _SHARED_ECHO)
    return span > BRIEF and state.seen - reach - since < _patience(state)


@kernel
def _claims(state: Record, incident: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    fault, patience = incident.fault, _patience(state)
    if incident.settled:
        return faults.is_settling(fault, runs, verdicts, row)
    known = faults.accounts_for(fault, runs, verdicts, row)
    if state.seen - incident.last_flagged <= patience:  # unless it is over, and this is worse
        over = fault.calm >= max(_LEAST_PATIENCE, patience // 2) and not fault.wavers
        return known or not over or verdicts.score[row] < max(incident.score, _MUCH_WORSE)
    if faults.is_step(verdicts.reason[row]) and faults.is_returning(fault, runs, verdicts, row):
        return True
    still_on = fault.calm < (patience if ENDS_BY[fault.cause] <= ENDS_BY_LEVEL else 4 * patience)
    return (known and still_on) or _is_echo(
        state, incident.last_flagged, fault.field, verdicts, row
    )


@kernel
def _owner(state: Record, runs: Runs, verdicts: Verdicts, row: int) -> int:
    """The place of the incident that a flagged event belongs to; `count` if it is a fresh fault."""
    owner, field = state.count, verdicts.blame[row].argmax()
    for place in range(state.count):
        incident = state.each[place]
        if _claims(state, incident, runs, verdicts, row):
            is_limit = incident.fault.cause == Reason.LIMIT.value
            if incident.fault.field == field and is_limit == (
                verdicts.reason[row] == Reason.LIMIT.value
            ):
                return place
            owner = place
    return owner


@kernel
def _follow(
    state: Record, runs: Runs, verdicts: Verdicts, row: int, settle: bool
) -> tuple[int, int]:
    """What an event changes, and in which place. One change at a time: the others can wait."""
    owner, change, changed = -1, Change.NONE.value, 0
    if verdicts.score[row] > 1:
        owner = _owner(state, runs, verdicts, row)
        if owner == state.count:
            if state.last_shown and _is_echo(
                state, state.last_shown, state.last_field, verdicts, row
            ):
                owner = -1
            else:
                for place in range(state.count - 1, -1, -1):
                    if state.count == MOST_OPEN and state.each[place].settled:
                        _remove(state, place)
                if state.count < MOST_OPEN:
                    _open(state, runs, verdicts, row)
                    return Change.OPEN.value, state.count - 1
                owner, state.each[MOST_OPEN - 1].score = MOST_OPEN - 1, 0.0  # told as an update
    for place in range(state.count):
        incident, news = state.each[place], False
        fault = incident.fault
        fault.field = min(fault.field, runs.values.shape[1] - 1)  # a young key may lose a field
        if not isnan(runs.values[row, fault.field]):
            incident.last_heard, incident.readings = state.seen, incident.readings + 1
        if place == owner and not incident.settled:
            news = _continue(state, incident, runs, verdicts, row)
        elif faults.note_calm(fault, runs, verdicts, row):
            incident.last_shown = state.seen
        if incident.settled:
            continue
        size = faults.present_size(fault) if incident.last_shown == state.seen else 0.0
        own = incident.last_flagged == state.seen
        news |= follow_course(incident.course, runs, verdicts, row, False, own, size)
        if size and not own and incident.course.field == fault.field:
            faults.note_expected(fault, incident.course.latest)
        incident.untold |= news
        if change == Change.NONE.value or (incident.untold and change != Change.UPDATE.value):
            found = Change.UPDATE.value if incident.untold else _ending(state, incident, settle)
            change, changed = (found, place) if found else (change, changed)
            incident.untold = False
    return change, changed


@kernel
def _tidy(state: Record, change: int, place: int) -> None:
    """Drop an incident that has ended. One that lasted stays as long again, while that sinks in."""
    if change > Change.UPDATE.value:
        ended = state.each[place]
        if ended.last_shown > state.last_shown:
            state.last_shown, state.last_field = ended.last_shown, ended.fault.field
        ended.fault.undone = change == Change.RECOVERED.value
        ended.settled, ended.last_flagged = True, state.seen
        lasted = ended.readings >= _SINKS_IN and ENDS_BY[ended.fault.cause] == ENDS_BY_LEVEL
        if change != Change.NEW_BASELINE.value and not (lasted and ended.fault.undone):
            _remove(state, place)
    for place in range(state.count - 1, -1, -1):
        incident = state.each[place]
        if incident.settled and state.seen > 2 * incident.last_flagged - incident.opened:
            _remove(state, place)


@kernel
def follow_incidents(
    runs: Runs,
    incident_at: int,
    verdicts: Verdicts,
    settle: bool,
    changes: Ints,
    courses: np.ndarray,
) -> int:
    """Advance each key's incidents, which lie `incident_at` bytes into its block.

    Scores already include the sensitivity, and NaN means no verdict. With `settle`, an incident
    may end at a new baseline. Fills `changes` with a row and its `Transition`, and `courses` with
    the incident's course at each, and returns how many.
    """
    count = 0
    for run in range(len(runs.states)):
        state = array_at(runs.states[run] + incident_at, 1, INCIDENTS)[0]
        for row in range(runs.starts[run], runs.starts[run + 1]):
            if isnan(verdicts.score[row]):
                continue
            step = runs.times[row] - state.time
            state.time = runs.times[row] if runs.learn[row] else state.time
            if step > 0 and state.seen:
                usual = state.interval or step
                state.interval = usual + (min(step, 2 * usual) - usual) / 16
            state.seen += 1
            if state.count == 0 and not verdicts.score[row] > 1:
                continue
            change, place = _follow(state, runs, verdicts, row, settle)
            if change != Change.NONE.value:
                incident, older = state.each[place], 0
                for other in range(place):
                    older += not state.each[other].settled
                changes[count, 0], changes[count, 1] = row, change
                changes[count, 2], changes[count, 3] = incident.kind, older
                courses[count] = incident.course
                count += 1
            _tidy(state, change, place)
    return count
