"""What an open incident has come to: its peak, its worst moment, its severity and its present."""

from math import isnan

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import Runs, Verdicts
from stream_outliers.detectors.reasons import ENDS_BY, ENDS_BY_CONDITION
from stream_outliers.engine.incidents.severity import SEVERITY, note_flag, weigh
from stream_outliers.jit import inlined

_READING = np.dtype([("time", "f8"), ("value", "f8"), ("low", "f8"), ("high", "f8")])

COURSE = np.dtype(
    [
        ("peak", "f8"),  # 0 in an incident from a release that kept no course
        ("score", "f8"),  # the present one
        ("events_outside", "i8"),
        ("field", "i8"),  # the blamed one, which both readings are of
        ("worst", _READING),  # its range is the one expected when the field was first blamed
        ("latest", _READING),
        ("severity", SEVERITY),
    ],
    align=True,
)


@inlined
def _read(reading: Record, runs: Runs, verdicts: Verdicts, row: int, field: int) -> None:
    reading.time, reading.value = runs.times[row], runs.values[row, field]
    reading.low, reading.high = verdicts.low[row, field], verdicts.high[row, field]


@inlined
def _note_worst(course: Record, runs: Runs, verdicts: Verdicts, row: int) -> None:
    """Scores level off and expectations follow a fault, so within a field the values decide."""
    lead, worst = verdicts.blame[row].argmax(), course.worst
    value, usual = runs.values[row, course.field], (worst.low + worst.high) / 2
    takes_over = course.peak == 0 or (lead != course.field and verdicts.score[row] > course.peak)
    if takes_over and not isnan(runs.values[row, lead]):
        course.field = lead
        _read(worst, runs, verdicts, row, lead)
    elif ENDS_BY[verdicts.reason[row]] == ENDS_BY_CONDITION:  # its range never follows the fault
        now = (verdicts.low[row, course.field] + verdicts.high[row, course.field]) / 2
        if abs(value - now) > abs(worst.value - usual):
            _read(worst, runs, verdicts, row, course.field)
    elif abs(value - usual) > abs(worst.value - usual):
        worst.time, worst.value = runs.times[row], value
    value = runs.values[row, course.field]
    course.events_outside += value < worst.low or value > worst.high


@inlined
def follow_course(
    course: Record,
    runs: Runs,
    verdicts: Verdicts,
    row: int,
    opens: bool,
    flagged: bool,
    size: float,
) -> bool:
    """Take in any event of an incident, from its first to its last. Has it just become critical?

    `flagged` is for this incident, and `size` is that of its fault now, whether flagged or not.
    """
    score, severity = verdicts.score[row], course.severity
    if opens:
        course.peak, course.field, course.latest.time = 0.0, 0, runs.times[row]
        course.events_outside, severity.size_seconds, severity.events = 0, 0.0, 0
        severity.sure = severity.critical = False
    course.field = min(course.field, runs.values.shape[1] - 1)  # a young key may lose a field
    was_critical = severity.critical
    if flagged:
        note_flag(severity, verdicts, row)
        size = max(size, verdicts.size[row])
    weigh(severity, size, runs.times[row] - course.latest.time)
    if flagged:
        _note_worst(course, runs, verdicts, row)
        course.peak, course.score = max(course.peak, score), score
        course.latest.time = runs.times[row]
    if not isnan(runs.values[row, course.field]):
        _read(course.latest, runs, verdicts, row, course.field)
        course.score = score
    course.score = score if flagged else min(course.score, 1.0)
    return severity.critical and not was_critical


@inlined
def pass_course(course: Record, other: Record) -> None:
    """Have a course tell of another's field."""
    course.field, course.worst, course.latest = other.field, other.worst, other.latest


@inlined
def turn_course(course: Record, runs: Runs, verdicts: Verdicts, row: int, field: int) -> None:
    """Have a course tell of another field, from this event on."""
    course.field = field
    _read(course.worst, runs, verdicts, row, field)
    _read(course.latest, runs, verdicts, row, field)


def wind_back_course(course: Record, sent: float) -> None:
    """Put a copy's readings of an unwound angle on the scale of one that was sent."""
    lowest = -180.0 if sent < 0 else 0.0
    for reading in course["worst"], course["latest"]:
        turns = 360 * ((reading["value"] - lowest) // 360)
        for member in "value", "low", "high":
            reading[member] = round(reading[member] - turns, 9)
