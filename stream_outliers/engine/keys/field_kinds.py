"""What a key's field is, by its settings or by how it behaves, and what is watched of it.

A gauge is watched as it is, a counter or running total by its rate, and an angle without the
jump at north. The level of a balance, or of a total's last result, is not watched.
"""

import numpy as np

from stream_outliers.arrays import Floats, Ints, Record
from stream_outliers.detectors.contract import YOUNG_EVENTS
from stream_outliers.engine.timing.order import LATE, ON_TIME
from stream_outliers.engine.timing.outages import OUTAGES
from stream_outliers.jit import kernel

GAUGE, UNDECIDED, TOTAL, DERIVED = range(4)

_LONG_GAPS = np.dtype([("longest", "f4"), ("outage", "f4")])
PRESENCE = np.dtype(  # see timing/missing_fields.py
    [
        ("value", "f8"),  # the last one, and its time
        ("time", "f8"),
        ("missed", "i4"),  # the key's events since then, and the time to the last of them
        ("missed_seconds", "f4"),
        ("patience", "f4"),  # those seconds when it fell silent
        ("mean", "f4"),  # of its gaps, in events
        ("variance", "f4"),
        ("events", _LONG_GAPS),
        ("seconds", _LONG_GAPS),
        ("outages", OUTAGES),
        ("gaps", "u1"),
        ("silent", "?"),
        ("long_silent", "?"),
    ],
    align=True,
)
KEY_FIELD = np.dtype(
    [
        ("number", "i8"),
        ("last_count", "f8"),  # and `last_time`: what a rate is measured from
        ("last_time", "f8"),
        ("presence", PRESENCE),
        ("previous", "f8"),  # its last value; of an angle, where it has lately pointed
        ("latest", "f8"),  # the time of that value
        ("offered", "i8"),  # the key's count of events then
        ("restarted", "f8"),  # when a total last fell to nothing
        ("pace", "f4"),  # its usual rate while it rises
        ("rises", "u4"),
        ("still", "u4"),  # readings since it last changed
        ("climb", "u4"),  # its rises less its readings without one, never below 0
        ("refuted", "u4"),  # its rises when it last proved to be no total
        ("kind", "u1"),
        ("is_sequence", "?"),
        ("missteps", "u1"),  # of a sequence, weighted, and counted down
        ("falls", "u1"),  # restarts while undecided; as a total, rows since a fall, counted down
        ("explained", "u1"),  # changes that equal another field's value
        ("unexplained", "u1"),
        ("counted_late", "?"),
        ("provisional", "?"),  # sent only once so far
        ("changed", "?"),  # to another kind, so what the detectors learned of it is void
    ],
    align=True,
)

MOST_PROVISIONAL = 64  # with so many fields that it has sent only once, a key takes no more
EXPLAINED_PER_UNEXPLAINED = 3  # more, to be a balance
FEWEST_MATCHES = 2  # one may be chance
CHANGES_WHEN_YOUNG = 8  # the fewest that tell a kind
_CLIMB, _SPARSE_RISES = 64, 128  # either makes a total of a field that does not fall
_MUCH_LONGER = 4
_STANDSTILL = 8  # readings
_RESTART_RISES = 8  # a total that has just restarted holds no more than so many usual rises
_DAY, _DAY_SLACK = 86_400.0, 5400.0  # the slack covers summer time
_MISSTEP, _MOST_MISSTEPS = 4, 24
_RISES_PER_RESTART = 6
_FALLS_APART = 32  # rows; two closer falls make a total a gauge


def new_fields(numbers: Ints) -> np.ndarray:
    fields = np.zeros(numbers.shape, KEY_FIELD)
    fields["number"], fields["kind"], fields["provisional"] = numbers, UNDECIDED, True
    for member in ("last_count", "last_time", "previous", "latest", "restarted"):
        fields[member] = np.nan
    return fields


@kernel
def _is_restart(before: float, value: float) -> bool:
    return 0 <= value <= before / 2


@kernel
def become(key: Record, field: Record, kind: int) -> None:
    field.kind, field.falls, field.changed, key.needs_review = kind, 0, True, True


@kernel
def compare_fields(
    key: Record, fields: np.ndarray, index: int, row: Floats, of_field: Ints
) -> None:
    """Note whether a field's change is another's value, or the result of a total that restarts.

    A match proves nothing if the other stands still, as a flag of 1 does beside whole degrees, or
    if the change is from 0, when any copy of the field matches it.
    """
    field = fields[index]
    value = row[of_field[field.number]]
    change = abs(value - field.previous)
    is_new = key.offered <= YOUNG_EVENTS and field.unexplained <= YOUNG_EVENTS // 4
    was_constant = field.kind == UNDECIDED and field.rises == 0 and field.falls == 0
    if not (change > 0 and (is_new or was_constant)):
        return
    explained, by_chance = False, field.previous == 0
    for at in range(len(fields)):
        other, column = fields[at], of_field[fields[at].number]
        if at != index and column >= 0:
            if abs(change - abs(row[column])) <= 1e-6 * change + 1e-12 * abs(value):
                explained, by_chance = True, by_chance or row[column] == other.previous
            ended = other.kind != GAUGE and other.rises and _is_restart(other.previous, row[column])
            if was_constant and ended and abs(value - other.previous) <= 0.05 * value:
                become(key, field, DERIVED)
    field.explained += is_new and explained and not by_chance
    field.unexplained += is_new and not explained


@kernel
def _reopen(key: Record, field: Record) -> None:
    """Watch a field's level again. To be a total, it must now rise for much longer than it has."""
    become(key, field, UNDECIDED)
    field.refuted, field.climb, field.is_sequence = field.rises, 0, False


@kernel
def follow_sequence(key: Record, field: Record, value: float) -> None:
    """A sequence number may skip, and now and then wrap. One that keeps straying is none."""
    if value > field.previous and value % 1 == 0:
        field.missteps -= field.missteps > 0
    else:
        field.missteps += _MISSTEP
    field.previous = value
    if field.missteps >= _MOST_MISSTEPS:
        _reopen(key, field)


@kernel
def _follow_undecided(key: Record, field: Record, value: float, young: bool) -> None:
    if value > field.previous:
        field.climb += 1
    elif value == field.previous:
        field.climb -= field.climb > 0
    elif value < field.previous:
        has_run = field.rises >= _RISES_PER_RESTART * field.falls and field.still < _STANDSTILL
        field.falls = min(field.falls + 1, 255)
        if not (has_run and _is_restart(field.previous, value)):
            field.kind = GAUGE
    if value < 0:
        field.kind = GAUGE
    elif field.kind == UNDECIDED and not young and field.rises >= _MUCH_LONGER * field.refuted:
        has_risen = field.climb >= _CLIMB or field.rises >= _SPARSE_RISES
        if has_risen and value > field.previous:
            become(key, field, TOTAL)


@kernel
def _restarts(field: Record, before: float, count: float, time: float, elapsed: float) -> bool:
    """Whether a total's fall is a fresh start, as a gauge that collapses or stops is not.

    It must be to next to nothing, and from a standstill only at the time of day of the last one.
    """
    if not _is_restart(before, count) or count > _RESTART_RISES * field.pace * elapsed > 0:
        return False
    since, field.restarted = time - field.restarted, time
    is_daily = since > _DAY_SLACK and (since + _DAY_SLACK) % _DAY <= 2 * _DAY_SLACK
    return field.still < _STANDSTILL or is_daily


@kernel
def _rate(key: Record, field: Record, count: float, time: float, late: bool) -> tuple[float, bool]:
    """A rise per second, or per event without times; and whether the count was reset.

    The rate is NaN where there is none to tell.
    """
    before, elapsed = field.last_count, time - field.last_time
    if elapsed == 0:
        return np.nan, False  # the next reading covers this one's rise
    incomparable = elapsed < 0 or np.isnan(time) != np.isnan(field.last_time)
    incomparable |= late != field.counted_late
    field.last_count, field.last_time, field.counted_late = count, time, late
    field.falls -= field.falls > 0
    if incomparable:
        return np.nan, False
    elapsed = 1.0 if np.isnan(elapsed) else elapsed
    if count > before:
        field.pace += ((count - before) / elapsed - field.pace) / (8 if field.pace else 1)
    elif count < before:
        if field.kind != TOTAL or _restarts(field, before, count, time, elapsed):
            return np.nan, True
        if field.falls:
            become(key, field, GAUGE)
            return np.nan, False
        field.falls = _FALLS_APART
    # In single precision, so that rounding in the counts does not tell equal rises apart.
    rise = (
        np.float64(np.float32(count - before))
        if field.kind == TOTAL and count < 1e30
        else count - before
    )
    return rise / elapsed, False


@kernel
def _unwound(field: Record, degrees: float, in_order: bool) -> float:
    """The same direction, as the number nearest to the last ones. A code such as 999 stays."""
    if abs(degrees) > 360:
        return degrees
    if np.isnan(field.previous):
        field.previous = degrees
    degrees -= 360 * np.rint((degrees - field.previous) / 360)
    field.previous += in_order * (degrees - field.previous) / 8
    return degrees


@kernel
def watched_value(
    key: Record, field: Record, rule: Record, value: float, time: float, timing: int, young: bool
) -> tuple[float, bool]:
    """What the detectors get of a value, NaN for nothing; and whether a count was reset."""
    if rule.angle:
        return _unwound(field, value, timing == ON_TIME), False
    if rule.declared and field.kind != GAUGE:
        if field.kind != UNDECIDED:
            become(key, field, GAUGE)
            return np.nan, False
        field.kind = GAUGE
    is_rate = rule.counter or field.kind == TOTAL
    if is_rate and timing == LATE and value > field.last_count:  # so only its clock went back
        return _rate(key, field, value, time, True)
    if timing != ON_TIME:
        return np.nan if is_rate else value, False
    if field.kind == UNDECIDED:
        _follow_undecided(key, field, value, young)
    watched, reset = np.nan if field.kind == DERIVED else value, False
    if is_rate:
        watched, reset = _rate(key, field, value, time, False)
    field.rises += value > field.previous
    field.still = field.still + 1 if value == field.previous else 0
    field.previous = value
    if field.kind == TOTAL and field.still > _MUCH_LONGER * field.rises:
        _reopen(key, field)
    return watched, reset
