"""Further fields that fail during an incident. Each is a *part* of it, in a spare place."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import BRIEF, STRAYS, Runs, Verdicts
from stream_outliers.detectors.reasons import Reason
from stream_outliers.engine.incidents import fault as faults
from stream_outliers.engine.incidents.passing import pass_verdict, reason_for
from stream_outliers.engine.incidents.places import COLLECTIVE_FLAGS, make_room, take_place
from stream_outliers.engine.incidents.waiting import wait
from stream_outliers.jit import inlined, inner

SHARED_ECHO = 96  # the longest stretch in which one field's fault can show in another


@inlined
def is_part_of(part: Record, incident: Record) -> bool:
    return part.is_part and part.opened == incident.opened


@inner
def whole(state: Record, place: int) -> int:
    """The place of the incident that a place belongs to."""
    for other in range(place):
        if is_part_of(state.each[place], state.each[other]):
            return other
    return place


@inlined
def _has_failed_too(incident: Record, runs: Runs, verdicts: Verdicts, row: int) -> bool:
    """Has a further field failed? Once the first is back, it may only be following that home."""
    field, fault = verdicts.blame[row].argmax(), incident.fault
    if incident.settled or field == fault.field or incident.named & faults.bit_of(field):
        return False
    # A limit hides which fields went with it.
    went_along = fault.involved & faults.bit_of(field) != 0 or fault.cause == Reason.LIMIT.value
    is_fresh = verdicts.span[row] <= BRIEF and (incident.readings < SHARED_ECHO or not went_along)
    may_follow = faults.is_over(fault, runs, verdicts, row) and not is_fresh
    return faults.is_in_itself(verdicts, row) and not may_follow


@inner
def _join(state: Record, place: int, runs: Runs, verdicts: Verdicts, row: int) -> int:
    """Follow the most blamed field, and tell of it unless it was blamed from the start.

    Returns the place of its part or, if it must wait for lack of room, of the incident.
    """
    field = verdicts.blame[row].argmax()
    incident, bit = state.each[place], faults.bit_of(field)
    opened = incident.opened  # making room can move it
    at_onset = state.seen - opened < COLLECTIVE_FLAGS
    incident.untold |= not (at_onset and incident.fault.involved & bit)
    incident.named |= bit
    if not make_room(state, False):
        if not faults.is_plain_fact(verdicts.reason[row]):
            wait(state, field, verdicts.low[row, field], verdicts.high[row, field])
        return place
    take_place(state, runs, verdicts, row)
    part = state.each[state.count - 1]
    part.opened, part.settled, part.is_part = opened, True, True
    return state.count - 1


@inlined
def _is_known(
    state: Record, field: int, reason: int, runs: Runs, verdicts: Verdicts, row: int
) -> bool:
    """Is the field followed already, or does it only stray while a fault's end sinks in?"""
    for place in range(state.count):
        each = state.each[place]
        if each.fault.field != field:
            continue
        if each.is_part or not each.settled:
            return True
        if not faults.is_plain_fact(reason) and faults.is_left_over(
            each.fault, runs, verdicts, row
        ):
            return True
    return False


@inlined
def join_fields(
    state: Record, owner: int, runs: Runs, verdicts: Verdicts, displaced: np.ndarray, row: int
) -> int:
    """Join a flagged event's further fields to the incident of its owner.

    The verdict passes to any that a worse one, or a broken limit, had kept out of it. Returns the
    place that owns it then.
    """
    if _has_failed_too(state.each[owner], runs, verdicts, row):
        owner = _join(state, owner, runs, verdicts, row)
    incident = state.each[whole(state, owner)]
    if incident.settled or faults.is_over(incident.fault, runs, verdicts, row):
        return owner
    for field in range(runs.values.shape[1]):
        if not verdicts.condition[row, field] & STRAYS:
            continue
        place, reason = whole(state, owner), reason_for(verdicts, displaced, row, field)
        is_named = state.each[place].named & faults.bit_of(field)
        if not (is_named or _is_known(state, field, reason, runs, verdicts, row)):
            if field != verdicts.blame[row].argmax():
                pass_verdict(runs, verdicts, displaced, row, field)
            owner = _join(state, place, runs, verdicts, row)
    return owner
