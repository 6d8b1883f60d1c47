"""Carrying over from 0.1.0's `auto`: its last thousand values, its long past and its diary."""

import numpy as np

from stream_outliers.arrays import Floats, Ints, Reals, Record
from stream_outliers.detectors.auto import diary
from stream_outliers.detectors.auto.court import new_court
from stream_outliers.detectors.auto.detector import AutoDetector
from stream_outliers.detectors.auto.field import FIELD
from stream_outliers.detectors.auto.frame import to_frame
from stream_outliers.detectors.auto.history import LENGTH, add, latest
from stream_outliers.detectors.auto.judge import NET
from stream_outliers.detectors.auto.views.table import STRIDE
from stream_outliers.detectors.contract import Runs, blank_verdicts
from stream_outliers.engine.snapshots.members import Members
from stream_outliers.engine.timing.zones import local_times
from stream_outliers.jit import array_at, kernel

_OLD_DAYS, _OLD_STRIDE = 14, 8
_FIRST = 4 * STRIDE  # values, after which a field has its frame


def _unframed(old: Members, at: tuple[int, int], framed: Reals) -> Floats:
    return old["frame"]["origin"][at] + old["frame"]["unit"][at] * framed.astype(float)


def _points(old: Members, at: tuple[int, int], history: str) -> Floats:
    return _unframed(old, at, old[history]["points"][at][: old[history]["count"][at]])


def _last_values(old: Members, at: tuple[int, int]) -> Floats:
    """They were kept in single precision, so those that the field rests at are made exact again."""
    values, sample = _points(old, at, "fine_shapes"), old["sample"]
    exact = np.r_[sample["ordered"][at][: sample["taken"][at]], old["profile"]["last"][at]]
    exact = np.unique(exact)
    nearest = exact[np.searchsorted((exact[1:] + exact[:-1]) / 2, values)]
    rounding = 1e-6 * (np.abs(values - old["frame"]["origin"][at]) + old["frame"]["unit"][at])
    values = np.where(np.abs(nearest - values) <= rounding, nearest, values)
    return np.r_[values, old["recent"][at][_OLD_STRIDE:][: old["seen"][at] % _OLD_STRIDE]]


def _half_hours(old: Members, at: tuple[int, int]) -> tuple[Ints, Floats]:
    """Those in the diary, in order, and the mean, low and high of each."""
    stored, back = old["diary"]["stored"][at][:, None], np.arange(_OLD_DAYS)
    half_hours = old["diary"]["latest"][at][:, None] - diary.SLOTS * back
    slots, backs = np.nonzero(back < stored)
    days = old["diary"]["days"][at].reshape(diary.SLOTS, 3, _OLD_DAYS)
    entries = days[slots, :, (stored[slots, 0] - 1 - backs) % _OLD_DAYS]
    order = np.argsort(half_hours[slots, backs])
    return half_hours[slots, backs][order], _unframed(old, at, entries[order])


@kernel
def _rewrite_diary(address: int, half_hours: Ints, entries: Floats) -> None:
    field = array_at(address, 1, FIELD)[0]
    field.diary.latest = field.calendar.page.half_hour = 0
    for index, half_hour in enumerate(half_hours):
        mean = to_frame(field.frame, entries[index, 0])
        if half_hour % 4 == 0:  # a sample is enough to learn which guesses are good
            diary.turn_to(field.diary, field.calendar.page, half_hour, False)
            diary.score_guesses(field.diary, field.calendar.page, mean)
        low, high = (
            to_frame(field.frame, entries[index, 1]),
            to_frame(field.frame, entries[index, 2]),
        )
        diary.write(field.diary, half_hour, mean, low, high)


@kernel
def _put_before(history: Record, earlier: Floats) -> None:
    later, strange = latest(history, LENGTH), history.strange
    history.count = 0
    for point in earlier:
        add(history, point)
    for point in later:
        add(history, point)
    history.strange = strange


def _prepend(field: Record, history: str, earlier: Floats) -> None:
    """Put the points from before the replay in front of those that it gave."""
    count, frame = field[history]["count"], field["frame"]
    earlier = (earlier[: max(len(earlier) - count, 0)] - frame["origin"]) / (
        frame["unit"] or np.inf
    )
    _put_before(field[history], earlier[max(len(earlier) + count - LENGTH, 0) :])


def _carry_key(
    old: Members, key: int, state: np.ndarray, detector: AutoDetector, zone: str
) -> None:
    fields, places = state["fields"][0], [(key, column) for column in range(old["seen"].shape[1])]
    columns, diaries = (
        [_last_values(old, at) for at in places],
        [_half_hours(old, at) for at in places],
    )
    rows = max(map(len, columns))
    values = np.column_stack([np.r_[np.full(rows - len(own), np.nan), own] for own in columns])
    lead = key, int(np.argmax(old["seen"][key]))
    times = old["pace"]["time"][lead] - old["pace"]["interval"][lead] * np.arange(rows)[::-1]
    local = local_times(times, zone)
    for part in slice(_FIRST), slice(_FIRST, rows):
        count = len(times[part])
        address, learn = np.array([state.ctypes.data]), np.ones(count, np.bool_)
        runs = Runs(address, np.array([0, count]), values[part], times[part], local[part], learn)
        detector.score(runs, blank_verdicts(count, len(fields)))
        for column, (half_hours, entries) in enumerate(diaries):
            past = half_hours < fields["calendar"]["half_hour"][column]
            _rewrite_diary(fields[column:].ctypes.data, half_hours[past], entries[past])
    for field, at in zip(fields, places, strict=True):
        field["profile"]["time"] = old["pace"]["time"][at]
        _prepend(field, "coarse", _points(old, at, "coarse_shapes"))
        _prepend(field, "slow", _points(old, at, "slow_shapes"))


def carried_over(old: Members, zone: str) -> np.ndarray:
    """The states of some keys, as this release lays them out, from the members of their fields."""
    detector = AutoDetector(new_court(np.zeros(0, NET)))
    states = np.zeros(len(old["seen"]), detector.state_type(old["seen"].shape[1]))
    for key in range(len(states)):
        _carry_key(old, key, states[key : key + 1], detector, zone)
    return states
