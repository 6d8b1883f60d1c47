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
    ENDS_BY_PATTERN,
    IS_HOMEWARD,
    KIND_OF_REASON,
    POINT,
    Reason,
    by_reason,
)
from stream_outliers.engine.incidents import fault as faults
from stream_outliers.engine.incidents.course import follow_course, pass_course, turn_course
from stream_outliers.engine.incidents.parts import SHARED_ECHO, is_part_of, join_fields, whole
from stream_outliers.engine.incidents.places import (
    COLLECTIVE_FLAGS,
    INCIDENTS,
    MOST_OPEN,
    make_room,
    take_place,
    vacate,
)
from stream_outliers.engine.incidents.waiting import goes_on, is_awaited, note_returns, stop_waiting
from stream_outliers.jit import array_at, inlined, inner, kernel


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
_PATIENCE_SECONDS, _LEAST_PATIENCE, _MOST_PATIENCE = 7200.0, 4, 24
_WAVERING_PATIENCE = 32
_MOST_RELAPSES = 2
_WHOLE_STEP = 48  # readings, by which the mean of a step is known
_STEADY_STEP = 192  # readings, by which a level that is only fading has gone
_KNOWN_BOUTS = 256  # readings, by which noise would have strayed to both sides
_ABSENT = 4096  # events after which a field that has not come again is not waited for
# A change has lasted after this many events, or ten days; if it is off a schedule, only those.
_LASTING_EVENTS, _LASTING_SECONDS, _FEWEST_LASTING = 1200, 10 * 86_400.0, 48


@inlined
def _first_patience(state: Record) -> int:
    events = _PATIENCE_SECONDS / state.interval if state.interval > 0 else _MOST_PATIENCE
    return int(max(min(events, state.seen // 32, _MOST_PATIENCE), _LEAST_PATIENCE))


@inlined
def _patience(state: Record) -> int:
    """How many calm events end an incident: two hours' worth at most, but more if it flaps."""
    return _first_patience(state) << state.relapses


@inlined
def _relapses(state: Record, field: int) -> int:
    """A fault that has come back must stay away for longer than it did, if that can be awaited."""
    pause, longest = state.seen - state.last_shown, _first_patience(state) << _MOST_RELAPSES
    if not state.last_shown or state.interval * _LEAST_PATIENCE >= _PATIENCE_SECONDS:
        return 0
    if field == state.last_field and pause < longest:
        return min(max(state.relapses + 1, 3 * pause // longest + 1), _MOST_RELAPSES)
    hurried = state.interval * _MOST_PATIENCE < _PATIENCE_SECONDS
    soon = hurried and pause < 2 * _patience(state)
    return min(state.relapses + 1, _MOST_RELAPSES) if soon else 0


@inlined
def _awaits_bouts(state: Record, incident: Record) -> bool:
    """A field that keeps coming home has not settled, however many readings it takes."""
    is_old = state.time - incident.opened_at >= _LASTING_SECONDS
    return not is_old and faults.comes_in_bouts(incident.fault)


@inlined
def _has_lasted(state: Record, incident: Record) -> bool:
    if ENDS_BY[incident.fault.cause] == ENDS_BY_CONDITION:
        return incident.fault.adopted
    events, seconds = incident.readings, state.time - incident.opened_at
    if seconds >= _LASTING_SECONDS and events >= _FEWEST_LASTING:
        return True
    if _awaits_bouts(state, incident):
        return False
    if (incident.fault.modelled or _STAYS_CONTEXTUAL[incident.fault.cause]) and not isnan(seconds):
        return events >= max(_LASTING_EVENTS, incident.opened // 2)  # it is half of what is known
    return events >= _LASTING_EVENTS


@inlined
def _is_better_cause(state: Record, incident: Record, verdicts: Verdicts, row: int) -> bool:
    """Some reasons say more than others about when the fault will be over."""
    fault, span = incident.fault, verdicts.span[row]
    known, offered = ENDS_BY[fault.cause], ENDS_BY[verdicts.reason[row]]
    if known == ENDS_BY_MOVING or offered == ENDS_BY_MOVING:
        return known != ENDS_BY_MOVING
    if IS_HOMEWARD[fault.cause]:
        return offered != ENDS_BY_FLAGS
    if fault.cause == Reason.DRIFT.value and incident.flags < COLLECTIVE_FLAGS:
        return verdicts.reason[row] == Reason.LEVEL_SHIFT.value  # it was the start of a step
    if known == ENDS_BY_LEVEL:  # its values come back, yet it goes on: so it is no matter of level
        wavers = fault.wavers and not fault.modelled and fault.cause != Reason.DRIFT.value
        # Not so for bouts, whose pattern is soon learned, nor for a step whose mean stays off.
        wavers &= not _awaits_bouts(state, incident)
        wavers &= fault.cause != Reason.LEVEL_SHIFT.value or faults.is_mean_back(fault)
        return offered > known and wavers and incident.flags == COLLECTIVE_FLAGS
    may_be_step = fault.cause in (Reason.SHAPE_CHANGE.value, Reason.ERRATIC.value)
    # So may any other pattern, if a long stretch is off and the field's level is too.
    may_be_step |= known == ENDS_BY_PATTERN and span > BRIEF and faults.is_in_itself(verdicts, row)
    is_early = incident.flags < COLLECTIVE_FLAGS
    return offered == ENDS_BY_LEVEL and may_be_step and is_early and span > 1


@inlined
def _continue(state: Record, incident: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Take in a flagged event. Returns whether it is more than an echo of what is known."""
    began, fault = state.seen - verdicts.span[row] + 1, incident.fault
    if began <= incident.last_shown + 1 and verdicts.span[row] > 1 and fault.calm:
        faults.note_calm(fault, runs, verdicts, row)
        return False
    incident.flags = min(incident.flags + 1, COLLECTIVE_FLAGS)
    incident.last_flagged = incident.last_shown = state.seen
    # While a fault shows, its first expectation stands: by now the detector may expect the fault.
    elsewhere = fault.calm >= _LEAST_PATIENCE and verdicts.blame[row].argmax() != fault.field
    is_cause = elsewhere or _is_better_cause(state, incident, verdicts, row)
    if is_cause and not is_awaited(state, incident, runs, verdicts, row):
        faults.note_cause(fault, verdicts, row)
    faults.note_flag(fault, runs, verdicts, row)
    return True


@inlined
def _has_news(
    state: Record, incident: Record, verdicts: Verdicts, row: int, returning: bool
) -> bool:
    reason, score, kind = verdicts.reason[row], verdicts.score[row], incident.kind
    worse = score > _MUCH_WORSE * incident.score and not returning
    if KIND_OF_REASON[reason] == COLLECTIVE:
        lasting = state.seen - incident.opened >= COLLECTIVE_FLAGS or verdicts.span[row] == 1
    else:
        lasting = incident.flags == COLLECTIVE_FLAGS and not _STAYS_CONTEXTUAL[reason]
    if lasting and not (_STAYS_CONTEXTUAL[incident.reason] and KIND_OF_REASON[reason] != POINT):
        kind = kind if returning else COLLECTIVE
    plainer = faults.is_plain_fact(reason) and incident.reason not in (reason, Reason.STUCK.value)
    plainer &= not reason == incident.fault.cause == Reason.LIMIT.value  # its opening said so
    if not (plainer or worse or kind != incident.kind):
        return False
    incident.kind, incident.reason = COLLECTIVE if reason == Reason.STUCK.value else kind, reason
    incident.score = max(score, incident.score)
    return True


@inner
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
def _ending_of_all(state: Record, incident: Record, settle: bool) -> int:
    """An incident has not recovered until its parts have. One that never does gives its ending."""
    ending = _ending(state, incident, settle)
    for place in range(state.count):
        part = state.each[place]
        if ending == Change.RECOVERED.value and is_part_of(part, incident):
            ending = _ending(state, part, settle)
            if ending > Change.RECOVERED.value:
                incident.fault = part.fault
                pass_course(incident.course, part.course)
    return ending


@inlined
def _is_echo(state: Record, since: int, field: int, verdicts: Verdicts, row: int) -> bool:
    """Is a stretch strange only because it holds a fault in `field` that was last seen then?"""
    span = verdicts.span[row]
    reach = span if verdicts.blame[row].argmax() == field else min(span, SHARED_ECHO)
    return span > BRIEF and state.seen - reach - since < _patience(state)


@inlined
def _is_aftermath(state: Record, ended: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Is an event flagged only because the detector has yet to learn how a fault ended?"""
    if ENDS_BY[ended.fault.cause] == ENDS_BY_MOVING:
        is_soon = state.seen - ended.last_flagged <= _patience(state)
        return is_soon and faults.is_way_home(ended.fault, runs, verdicts, row)
    return faults.is_settling(ended.fault, runs, verdicts, row)


@inlined
def _claims(state: Record, incident: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    fault, patience = incident.fault, _patience(state)
    if incident.settled and not incident.is_part:
        return _is_aftermath(state, incident, runs, verdicts, row)
    if is_awaited(state, incident, runs, verdicts, row):
        return True
    known = faults.accounts_for(fault, runs, verdicts, row)
    if faults.overshoots(fault, verdicts, row):
        return False
    if state.seen - incident.last_flagged <= patience:  # unless it is over, and this is worse
        over = fault.calm >= max(_LEAST_PATIENCE, patience // 2) and not fault.wavers
        known |= verdicts.span[row] > max(state.seen - incident.last_flagged, BRIEF)  # an echo
        return known or not over or verdicts.score[row] < max(incident.score, _MUCH_WORSE)
    if faults.is_step(verdicts.reason[row]) and faults.is_returning(fault, runs, verdicts, row):
        return True
    still_on = fault.calm < (patience if ENDS_BY[fault.cause] <= ENDS_BY_LEVEL else 4 * patience)
    return (known and still_on) or _is_echo(
        state, incident.last_flagged, fault.field, verdicts, row
    )


@inlined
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
            owner = whole(state, place)
    return owner


@inlined
def _take_flag(
    state: Record, place: int, runs: Runs, verdicts: Verdicts, row: int
) -> tuple[bool, bool]:
    """Give a flagged event to its owner. Is it news, and does it count in the incident's course?"""
    owner, incident = state.each[place], state.each[whole(state, place)]
    homeward = faults.is_way_home(owner.fault, runs, verdicts, row)
    homeward |= owner.fault.calm < _LEAST_PATIENCE and faults.follows_home(
        owner.fault, verdicts, row
    )
    returning = faults.is_returning(owner.fault, runs, verdicts, row)
    if not _continue(state, owner, runs, verdicts, row):
        return False, False
    if owner.is_part:
        incident.flags = min(incident.flags + 1, COLLECTIVE_FLAGS)
        incident.last_flagged = state.seen
    return not homeward and _has_news(state, incident, verdicts, row, returning), not homeward


@inlined
def _advance(
    state: Record, incident: Record, runs: Runs, verdicts: Verdicts, row: int, is_owner: bool
) -> None:
    fault = incident.fault
    if not isnan(runs.values[row, fault.field]):
        incident.last_heard, incident.readings = state.seen, incident.readings + 1
    if not is_owner and faults.note_calm(fault, runs, verdicts, row):
        incident.last_shown = state.seen
    # Among known bouts, a value on the other side is another fault, and no sign of noise.
    fault.swings &= not incident.has_bouts
    incident.has_bouts = incident.readings >= _KNOWN_BOUTS and faults.comes_in_bouts(fault)
    if incident.readings == _WHOLE_STEP:
        faults.note_whole_step(fault)
    elif incident.readings == _STEADY_STEP:
        faults.note_small_step(fault, verdicts.condition[row, fault.field])
    if _awaits_bouts(state, incident) and faults.is_bout(fault, runs, verdicts, row):
        incident.last_shown, fault.calm = state.seen, 0
    if state.relapses and fault.calm >= _first_patience(state):  # bouts are no lasting change
        incident.readings, incident.opened_at = 0, state.time


@inlined
def _follow(
    state: Record, runs: Runs, verdicts: Verdicts, displaced: np.ndarray, row: int, settle: bool
) -> tuple[int, int]:
    """What an event changes, and in which place. One change at a time: the others can wait."""
    for place in range(state.count):  # a young key may lose a field
        fault = state.each[place].fault
        fault.field = min(fault.field, runs.values.shape[1] - 1)
    owner = _owner(state, runs, verdicts, row) if verdicts.score[row] > 1 else -1
    if owner == state.count:
        if state.last_shown and _is_echo(state, state.last_shown, state.last_field, verdicts, row):
            owner = -1
        elif make_room(state, False) or make_room(state, True):
            state.relapses = _relapses(state, verdicts.blame[row].argmax())
            take_place(state, runs, verdicts, row)
            return Change.OPEN.value, state.count - 1
        else:
            owner, state.each[MOST_OPEN - 1].score = MOST_OPEN - 1, 0.0  # told as an update
    elif owner >= 0:
        owner = join_fields(state, owner, runs, verdicts, displaced, row)
    flagged = -1
    if owner >= 0 and (state.each[owner].is_part or not state.each[owner].settled):
        news, counts = _take_flag(state, owner, runs, verdicts, row)
        state.each[whole(state, owner)].untold |= news
        flagged = whole(state, owner) if counts else -1
    else:
        owner = -1
    for place in range(state.count):
        incident = state.each[place]
        _advance(state, incident, runs, verdicts, row, place == owner)
        if incident.is_part or not incident.settled:
            own = place == flagged or (place == owner and flagged >= 0)
            _follow_course(state, incident, runs, verdicts, row, own)
    note_returns(state, runs, verdicts, row)
    change, place = _next_change(state, settle)
    if change == Change.RECOVERED.value and goes_on(state, state.each[place], runs, verdicts, row):
        return Change.NONE.value, place
    course, fault = state.each[place].course, state.each[place].fault
    if change == Change.NEW_BASELINE.value and course.field != fault.field:  # that one was worse
        turn_course(course, runs, verdicts, row, fault.field)
        faults.note_expected(fault, course.worst)
    return change, place


@inlined
def _follow_course(
    state: Record, incident: Record, runs: Runs, verdicts: Verdicts, row: int, flagged: bool
) -> None:
    fault = incident.fault
    size = faults.present_size(fault) if incident.last_shown == state.seen else 0.0
    incident.untold |= follow_course(incident.course, runs, verdicts, row, False, flagged, size)
    if size and not flagged and incident.course.field == fault.field:
        faults.note_expected(fault, incident.course.latest)


@inlined
def _next_change(state: Record, settle: bool) -> tuple[int, int]:
    for place in range(state.count):
        if state.each[place].untold and not state.each[place].settled:
            state.each[place].untold = False
            return Change.UPDATE.value, place
    for place in range(state.count):
        if not state.each[place].settled:
            ending = _ending_of_all(state, state.each[place], settle)
            if ending:
                return ending, place
    return Change.NONE.value, 0


@inlined
def _tidy(state: Record, change: int, place: int) -> None:
    """Drop what has ended. A change of level stays as long again, while its end sinks in."""
    if change > Change.UPDATE.value:
        ended = state.each[place]
        stop_waiting(state, ended)
        for other in range(state.count - 1, place - 1, -1):
            if other == place or is_part_of(state.each[other], ended):
                _end(state, other, change)
    for place in range(state.count - 1, -1, -1):
        incident = state.each[place]
        if incident.is_part:
            if _ending(state, incident, False) == Change.RECOVERED.value:
                state.each[whole(state, place)].named &= ~faults.bit_of(incident.fault.field)
                _end(state, place, Change.RECOVERED.value)
        elif incident.settled and state.seen > 2 * incident.last_flagged - incident.opened:
            vacate(state, place)


@inner
def _end(state: Record, place: int, change: int) -> None:
    ended = state.each[place]
    fault = ended.fault
    if ended.last_shown > state.last_shown:
        state.last_shown, state.last_field = ended.last_shown, fault.field
    fault.undone = change == Change.RECOVERED.value
    ended.settled, ended.is_part, ended.last_flagged = True, False, state.seen
    of_level = ENDS_BY[fault.cause] == ENDS_BY_LEVEL or faults.is_plain_fact(fault.cause)
    if change != Change.NEW_BASELINE.value and not (of_level and fault.undone):
        vacate(state, place)


@kernel
def follow_incidents(
    runs: Runs,
    incident_at: int,
    verdicts: Verdicts,
    displaced: np.ndarray,
    settle: bool,
    changes: Ints,
    courses: np.ndarray,
) -> int:
    """Advance each key's incidents, which lie `incident_at` bytes into its block.

    Scores already include the sensitivity, and NaN means no verdict. `displaced` has a DISPLACED
    for each row, or is empty. With `settle`, an incident may end at a new baseline. Fills `changes`
    with a row and its `Transition`, and `courses` with the incident's course at each, and returns
    how many.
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
            change, place = _follow(state, runs, verdicts, displaced, row, settle)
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
