"""A key's incidents as they are stored: a few places, in the order in which they were taken."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import Runs, Verdicts
from stream_outliers.detectors.reasons import ENDS_BY, ENDS_BY_LEVEL, KIND_OF_REASON
from stream_outliers.engine.incidents import fault as faults
from stream_outliers.engine.incidents.course import COURSE, follow_course
from stream_outliers.engine.incidents.fault import FAULT
from stream_outliers.engine.incidents.waiting import MOST_WAITING, WAITING, wait
from stream_outliers.jit import array_at, inner, move_items

MOST_OPEN = 3
COLLECTIVE_FLAGS = 8

# Moments are counted in the key's events.
INCIDENT = np.dtype(
    [
        ("opened", "i8"),
        ("last_flagged", "i8"),
        ("last_shown", "i8"),  # when the fault was last seen, flagged or not
        ("last_heard", "i8"),  # when its field last had a value
        ("named", "i8"),  # a bit for each further field that it is known to have struck
        ("opened_at", "f8"),  # epoch seconds; of the latest bout, if the fault comes in bouts
        ("readings", "i4"),  # of its field, since then
        ("score", "f4"),  # as last announced
        ("untold", "?"),  # it has news, which had to wait for that of another incident
        ("has_bouts", "?"),  # its fault is known by now to come in them
        ("postponed", "i1"),  # events for which it has not ended, as they lacked a waiting field
        ("flags", "i1"),
        ("kind", "i1"),
        ("reason", "i1"),  # as last announced
        ("settled", "?"),  # it has ended, at a level that is still sinking in
        ("is_part", "?"),  # of the one that has the same `opened`; it is `settled` too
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
        ("waiting", WAITING, MOST_WAITING),
    ],
    align=True,
)


@inner
def take_place(state: Record, runs: Runs, verdicts: Verdicts, row: int) -> None:
    incident = state.each[state.count]
    state.count += 1
    incident.opened = incident.last_flagged = incident.last_shown = incident.last_heard = state.seen
    incident.opened_at, incident.flags, incident.settled = runs.times[row], 1, False
    incident.reason, incident.score = verdicts.reason[row], verdicts.score[row]
    incident.readings, incident.named, incident.untold, incident.is_part = 0, 0, False, False
    incident.kind = KIND_OF_REASON[incident.reason]
    incident.has_bouts, incident.postponed = False, 0
    faults.note_cause(incident.fault, verdicts, row)
    faults.note_flag(incident.fault, runs, verdicts, row)
    follow_course(incident.course, runs, verdicts, row, True, True, 0.0)


@inner
def vacate(state: Record, place: int) -> None:
    move_items(
        array_at(state.each.ctypes.data, MOST_OPEN, INCIDENT),
        place,
        place + 1,
        state.count - place - 1,
    )
    state.count -= 1


@inner
def make_room(state: Record, of_parts: bool) -> bool:
    for place in range(MOST_OPEN):
        spare = state.each[place]
        if state.count == MOST_OPEN and spare.settled and spare.is_part == of_parts:
            fault = spare.fault
            if of_parts and ENDS_BY[fault.cause] == ENDS_BY_LEVEL and not fault.modelled:
                wait(state, fault.field, fault.usual - fault.allowed, fault.usual + fault.allowed)
            vacate(state, place)
    return state.count < MOST_OPEN
