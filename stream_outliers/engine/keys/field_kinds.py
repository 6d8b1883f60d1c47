"""What a key's field is, by its settings or by how it behaves, and what is watched of it.

A gauge is watched as it is, a counter or running total by its rate, and an angle without the
jump at north. The level of a balance, or of a total's last result, is not watched.
"""

import numpy as np

from stream_outliers.arrays import Floats, Ints, Record
from stream_outliers.detectors.contract import YOUNG_EVENTS
from stream_outliers.engine.timing.order import LATE, ON_TIME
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
        ("kind", "u1"),
        ("rises", "u1"),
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
RISES_WHEN_YOUNG, _RISES = 8, 24  # without a fall, to be a total
_RISES_PER_RESTART = 6
_FALLS_APART = 32  # rows; two closer falls make a total a gauge


def new_fields(numbers: Ints) -> np.ndarray:
    fields = np.zeros(numbers.shape, KEY_FIELD)
    fields["number"], fields["kind"], fields["provisional"] = numbers, UNDECIDED, True
    for member in ("last_count", "last_time", "previous", "latest"):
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
def _follow_undecided(key: Record, field: Record, value: float, young: bool) -> None:
    if value > field.previous:
        field.rises = min(field.rises + 1, 255)
    elif value < field.previous:
        has_run = field.rises >= _RISES_PER_RESTART * field.falls
        field.falls += 1
        if not (has_run and _is_restart(field.previous, value)):
            field.kind = GAUGE
    if value < 0:
        field.kind = GAUGE
    elif field.kind == UNDECIDED and field.rises >= _RISES and not young:
        become(key, field, TOTAL)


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
    if incomparable or (count < before and (field.kind != TOTAL or _is_restart(before, count))):
        return np.nan, not incomparable
    if count < before:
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
    return rise / (1.0 if np.isnan(elapsed) else elapsed), False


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
    field.previous = value
    if is_rate:
        return _rate(key, field, value, time, False)
    return np.nan if field.kind == DERIVED else value, False
