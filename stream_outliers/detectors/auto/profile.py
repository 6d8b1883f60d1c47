"""What a field is usually like: its middle and range, its routine step, and its pace."""

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.detectors.resolution import RESOLUTION, ROUNDING
from stream_outliers.detectors.sorted_window import replace
from stream_outliers.jit import as_int, inlined, inner, unsigned

SAMPLES = 256
_THINNING = 8  # once the sample is full, one value in this many joins it
_COARSEST_STEP = 0.015  # of a value
_GAP = 8.0  # usual intervals
_RARE = 160  # events; a gap this soon after the last restart causes no other

PROFILE = np.dtype(
    [
        ("middle", "f8"),  # the mean of seven deciles: the median of an on-off field would jump
        ("low", "f8"),  # the 1st percentile
        ("high", "f8"),  # the 99th
        ("lower", "f8"),  # the 10th
        ("upper", "f8"),  # the 90th
        ("range", "f8"),  # from low to high; if they are equal, as far as it has ever moved
        ("least", "f8"),  # a positive difference too small to mean anything
        ("time", "f8"),
        ("zone_offset", "f8"),
        ("interval", "f8"),
        ("gap_at", "i8"),
        ("taken", "i8"),
        ("resolution", RESOLUTION),
    ]
)
# `places` is a ring in arrival order, of where each value lies in `ordered`.
SAMPLE = np.dtype([("places", "u1", SAMPLES), ("ordered", "f8", SAMPLES)])


@inlined
def clip(value: float, middle: float, reach: float) -> float:
    return min(max(value, middle - reach), middle + reach)


@inlined
def follows_gap(profile: Record, time: float, local_time: float, seen: int) -> bool:
    """Note an event's time. After a gap, the last values say nothing about the next."""
    interval, profile.time = time - profile.time, time
    clock_change, profile.zone_offset = local_time - time - profile.zone_offset, local_time - time
    if not (seen and interval > 0):
        return False
    if abs(clock_change) > 60:  # a day of 23 or 25 hours has a shape of its own
        profile.gap_at = seen
    usual = profile.interval or interval
    profile.interval += (min(interval, 2 * usual) - profile.interval) / min(seen, 32)
    if interval > _GAP * usual and (seen - profile.gap_at >= _RARE or profile.gap_at == 0):
        profile.gap_at = seen
        return True
    return False


@inner
def _likely_step(size: float) -> float:
    """A field that hardly ever moves has shown no resolution, but its last digit hints at it."""
    digit = 1.0
    while digit > ROUNDING * size and abs(size / digit - np.rint(size / digit)) > 1e-6:
        digit /= 10
    return min(digit, _COARSEST_STEP * size)


@inlined
def _take(sample: Record, taken: int, value: float) -> None:
    slot, places = taken % SAMPLES, sample.places
    free = np.uint8(taken if taken < SAMPLES else places[slot])
    place = np.uint8(replace(sample.ordered, min(taken, SAMPLES), as_int(free), value))
    for other in range(SAMPLES):
        closed_up = np.uint8(places[other] - (places[other] > free))
        places[other] = closed_up + (closed_up >= place)
    places[slot] = place


@inner
def learn_values(profile: Record, sample: Record, values: Floats, seen: int) -> None:
    """Take in the latest values, which bring the count to `seen`."""
    thinning = 1 if profile.taken < SAMPLES else _THINNING
    # A scrambled phase, so that no rhythm in the field can hide from the sample.
    for index in range((seen * 2654435761 >> 16) % thinning, len(values), thinning):
        _take(sample, profile.taken, values[index])
        profile.taken += 1
    count, ordered = min(profile.taken, SAMPLES), sample.ordered
    tail = 1 + count // 128
    median, offsets = ordered[unsigned(count // 2)], 0.0
    for decile in range(2, 9):
        offsets += ordered[unsigned((2 * decile * (count - 1) + 10) // 20)] - median
    profile.middle = median + offsets / 7
    profile.low, profile.high = ordered[unsigned(tail)], ordered[unsigned(count - 1 - tail)]
    tenth = max(count // 10, tail)
    profile.lower, profile.upper = ordered[unsigned(tenth)], ordered[unsigned(count - 1 - tenth)]
    if profile.high > profile.low:
        profile.range = profile.high - profile.low
    elif seen > len(values):
        for value in values:
            profile.range = max(profile.range, abs(value - profile.middle))
    step = 0.0 if profile.resolution.step else _likely_step(abs(median))
    profile.least = max(1e-3 * profile.range, ROUNDING * abs(profile.middle), step, 1e-150)
