"""How far all of an event's fields are from their latest levels, each in its own usual SDs."""

from math import isnan, sqrt

import numpy as np

from stream_outliers.arrays import Floats, Reals, Record
from stream_outliers.detectors.auto.references import SILENT, quick_log
from stream_outliers.detectors.auto.views.table import View
from stream_outliers.jit import inlined

FURTHEST = 16.0  # SDs; no one field counts for more
LEVEL, SMOOTHED, MEMORY = 128, 10, 4096  # events

# The first of each pair is about the latest value, and the second about the last few.
STATE = np.dtype(
    [("level", "f8"), ("smoothed", "f8"), ("variances", "f8", 2), ("squares", "f8", 2)]
)


@inlined
def learn(field: Record, value: float, tamed: float) -> None:
    """Leaves each distance in `squares`, as a multiple of its variance."""
    state, profile, seen = field.together, field.profile, field.seen + 1
    state.smoothed += (tamed - state.smoothed) * max(1 / seen, 1 / SMOOTHED)
    if profile.range > 0:
        floor = (profile.least + profile.resolution.step / 8) ** 2
        for scale, distance in enumerate((value - state.level, state.smoothed - state.level)):
            variance = state.variances[scale] + floor
            state.squares[scale] = min(distance * distance / variance, FURTHEST**2)
            most = max(FURTHEST**2 * variance, profile.range**2)
            excess = min(distance * distance, most) - state.variances[scale]
            state.variances[scale] += excess * max(1 / seen, 1 / MEMORY)
    state.level += (tamed - state.level) * max(1 / seen, 1 / LEVEL)


@inlined
def _joint_distance(fields: Reals, values: Floats, scale: int) -> float:
    """A root mean square. The furthest of several fields is left out: its own views see it."""
    total = furthest = count = 0.0
    for column in range(len(values)):
        if not (isnan(values[column]) or fields[column].excursion.is_set_aside):
            square = fields[column].together.squares[scale]
            total, furthest, count = total + square, max(furthest, square), count + 1
    return sqrt((total - furthest) / (count - 1) if count > 1 else total)


@inlined
def measure(fields: Reals, values: Floats, learn: bool) -> None:
    for scale, view in enumerate((View.TOGETHER.value, View.TOGETHER_LASTING.value)):
        level = quick_log(_joint_distance(fields, values, scale) + 0.25) if learn else SILENT
        for column in range(len(values)):
            fields[column].references.logs[view] = level


@inlined
def is_notable(past: Record) -> bool:
    sudden, lasting = View.TOGETHER.value, View.TOGETHER_LASTING.value
    return past.logs[sudden] > past.gate[sudden] or past.logs[lasting] > past.gate[lasting]
