"""A value beside the field's usual ones, and how long it has been repeated."""

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.profile import SAMPLES
from stream_outliers.detectors.auto.views.table import View, report
from stream_outliers.detectors.neighbours.lanes import LANES, count_bits, load
from stream_outliers.detectors.sorted_window import count_below, nearest_stretch
from stream_outliers.jit import inlined, pasted, unsigned

NEIGHBOURS = 3
COMMON = 48  # a value that is one in this many, or more, is where the field rests

STATE = np.dtype([("resting", "i2"), ("last", "f8"), ("run", "i4"), ("repeats", "f8")])


@pasted
def _around(ordered: Reals, count: int, value: float) -> Reals:
    """The few on each side of a value. Bisection would wait for one load after another."""
    start = 0
    for end in range(LANES, SAMPLES, LANES):
        start += LANES * ((end < count) & (ordered[end - 1] < value))
    below = (load(ordered, start) < value) & ((1 << min(count - start, LANES)) - 1)
    place = start + count_bits(below)
    return ordered[max(place - NEIGHBOURS, 0) : min(place + NEIGHBOURS, count)]


@inlined
def look(field: Record, value: float) -> None:
    profile = field.profile
    report(field, View.ABOVE.value, value, profile.upper)
    report(field, View.BELOW.value, value, profile.lower)
    if profile.taken >= NEIGHBOURS:
        ordered = _around(field.sample.ordered, min(profile.taken, SAMPLES), value)
        start = nearest_stretch(ordered, value, NEIGHBOURS)
        lower, upper = ordered[unsigned(start)], ordered[unsigned(start + NEIGHBOURS - 1)]
        report(field, View.ISOLATED.value, value, lower if value - lower > upper - value else upper)


@inlined
def count_repeats(field: Record, value: float) -> None:
    state = field.level
    state.run = min(state.run + 1, 1 << 30) if value == state.last and field.seen else 0
    state.last = value


@inlined
def learn(field: Record, value: float) -> None:
    state = field.level
    count_repeats(field, value)
    state.repeats += ((state.run > 0) - state.repeats) / min(field.seen + 1, 1024)
    if state.run == 1:
        ordered = field.sample.ordered[: min(field.profile.taken, SAMPLES)]
        last_like = count_below(ordered, value) + max(len(ordered) // COMMON, 2)
        state.resting = last_like < len(ordered) and ordered[unsigned(last_like)] == value
        state.resting |= field.seen <= 2
    report(field, View.STUCK.value, 1.0 if state.resting else state.run + 1.0, 1.0)
