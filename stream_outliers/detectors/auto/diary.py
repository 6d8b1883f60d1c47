"""What a field did in each half-hour of the last four weeks, and what that suggests for one."""

from math import isnan, nan

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.frame import reframe
from stream_outliers.detectors.auto.short_float import (
    PRECISION,
    SHORT_FLOAT,
    lengthen,
    rescale,
    shorten,
)
from stream_outliers.jit import inlined, inner, stack_array, unsigned

SLOTS = 48
SLOT_SECONDS = 86_400 / SLOTS
DAYS, WEEKS = 14, 4
KEPT_MEANS, KEPT_EXTREMES = 7 * WEEKS + 1, DAYS + 1  # days, with the present one
LIKE_DAYS = (1, 2, 3, 4, 7, 14)  # ago; a daily, working-day or weekly routine is in two of them
BY_DAYS, BY_WEEKS, BY_LAST_DAYS = range(_GUESSES := 3)

_MISS_MEMORY = 240  # half-hours
_OUTWARDS = 1 + 2 * PRECISION  # so that a half-hour's range still holds all of its values
_LONG_AGO = SLOTS * KEPT_MEANS * KEPT_EXTREMES << 40  # a whole number of turns of every ring

# All values are framed, and NaN where there was none.
DIARY = np.dtype(
    [
        ("latest", "i8"),  # the half-hour that was last stored, counted from the epoch; 0 if none
        ("misses", "f4", _GUESSES),  # how far each guess has been from the half-hours' means
        ("tries", "f4", _GUESSES),
        ("means", "f4", (SLOTS, KEPT_MEANS)),
        ("extremes", SHORT_FLOAT, (SLOTS, KEPT_EXTREMES, 2)),  # the low and high, less the mean
    ]
)
# One half-hour as the earlier days had it: the last `DAYS`, yesterday first, then each week.
PAGE = np.dtype(
    [
        ("half_hour", "i8"),
        ("days", "i4"),
        ("weeks", "i4"),
        ("expected", "f4"),
        ("slope", "f4"),  # from its start to its end
        ("steady", "f4"),  # the better of the guesses that a fault takes days to move
        ("guesses", "f4", _GUESSES),
        *((name, "f4", DAYS + WEEKS) for name in ("means", "lows", "highs")),
    ]
)


@inlined
def _place(half_hour: int, kept: int) -> tuple[int, int]:
    """Its slot, and its day in a ring of `kept`. Unsigned division is the quicker."""
    since = unsigned(half_hour + _LONG_AGO)
    return since % unsigned(SLOTS), since // unsigned(SLOTS) % unsigned(kept)


@inner
def write(diary: Record, half_hour: int, mean: float, low: float, high: float) -> None:
    ahead = half_hour - diary.latest
    if abs(ahead) >= SLOTS * KEPT_MEANS or diary.latest == 0:
        diary.means[:], ahead = nan, 1
    for back in range(ahead):  # those that were skipped hold a month-old day
        diary.means[_place(half_hour - back, KEPT_MEANS)] = nan if back else mean
    if ahead > 0:
        extremes = diary.extremes[_place(half_hour, KEPT_EXTREMES)]
        extremes[0] = shorten(_OUTWARDS * (low - mean))
        extremes[1] = shorten(_OUTWARDS * (high - mean))
    diary.latest = diary.latest if -SLOTS < ahead <= 0 else half_hour  # a clock may be set back


@inner
def score_guesses(diary: Record, page: Record, mean: float) -> None:
    """Note how well a page foretold its half-hour. A new guess starts a little behind."""
    for guess in range(_GUESSES):
        if not isnan(page.guesses[guess]):
            if guess and diary.tries[guess] == 0:
                diary.misses[guess], diary.tries[guess] = 1.2 * diary.misses[BY_DAYS], SLOTS / 2
            diary.tries[guess] = min(diary.tries[guess] + 1, _MISS_MEMORY)
            miss = abs(mean - page.guesses[guess]) - diary.misses[guess]
            diary.misses[guess] += miss / diary.tries[guess]


@inner
def _median(values: Reals) -> float:
    ordered, count = stack_array(DAYS, np.float32), 0
    for value in values:
        if not isnan(value):
            ordered[count] = value
            for place in range(count, 0, -1):
                lower, upper = ordered[place - 1], ordered[place]
                ordered[place - 1], ordered[place] = min(lower, upper), max(lower, upper)
            count += 1
    return (ordered[(count - 1) // 2] + ordered[count // 2]) / 2 if count else nan


@inlined
def mean_at(diary: Record, half_hour: int) -> float:
    if not 0 <= diary.latest - half_hour < SLOTS * KEPT_MEANS:
        return nan
    return diary.means[_place(half_hour, KEPT_MEANS)]


@inlined
def extreme_at(diary: Record, half_hour: int, side: int) -> float:
    """The highest value if `side` is 1, and the lowest if it is -1."""
    if diary.latest - half_hour >= SLOTS * KEPT_EXTREMES:
        return nan
    extremes = diary.extremes[_place(half_hour, KEPT_EXTREMES)]
    return mean_at(diary, half_hour) + lengthen(extremes[(side + 1) // 2])


@inner
def _slope(diary: Record, half_hour: int) -> float:
    """The gentler of the usual changes into and out of a half-hour, so that a step has none."""
    into = out = days = 0.0
    for back in range(1, 8):
        then = half_hour - back * SLOTS
        before, mean, after = (
            mean_at(diary, then - 1),
            mean_at(diary, then),
            mean_at(diary, then + 1),
        )
        if not isnan(before + mean + after):
            into, out, days = into + mean - before, out + after - mean, days + 1
    return (into if abs(into) < abs(out) else out) / days if into * out > 0 else 0.0


@inner
def turn_to(diary: Record, page: Record, half_hour: int, sloped: bool) -> None:
    page.half_hour, page.days, page.weeks = half_hour, 0, 0
    for place in range(DAYS + WEEKS):
        back = place + 1 if place < DAYS else 7 * (place - DAYS + 1)
        mean = low = high = mean_at(diary, half_hour - back * SLOTS)
        if not isnan(mean):
            page.days += place < DAYS
            page.weeks += place >= DAYS
            if diary.latest - half_hour + back * SLOTS < SLOTS * KEPT_EXTREMES:
                extremes = diary.extremes[_place(half_hour - back * SLOTS, KEPT_EXTREMES)]
                low, high = mean + lengthen(extremes[0]), mean + lengthen(extremes[1])
            elif place > DAYS and not isnan(page.means[place - 1]):  # as wide as the week after
                low += page.lows[place - 1] - page.means[place - 1]
                high += page.highs[place - 1] - page.means[place - 1]
        page.means[place], page.lows[place], page.highs[place] = mean, low, high
    guesses, misses = page.guesses, diary.misses
    guesses[BY_DAYS], guesses[BY_LAST_DAYS] = _median(page.means[:7]), _median(page.means[:3])
    guesses[BY_WEEKS] = _median(page.means[DAYS:])
    total = weights = 0.0
    for guess in range(_GUESSES):
        if not isnan(guesses[guess]) and (diary.tries[guess] or guess == BY_DAYS):
            weight = 1 / (np.float64(misses[guess]) ** 4 + 1e-100)
            total, weights = total + weight * guesses[guess], weights + weight
    page.expected, page.slope = total / weights, _slope(diary, half_hour) if sloped else 0.0
    weekly = page.weeks > 1 and misses[BY_WEEKS] < 1.5 * misses[BY_DAYS]
    if page.weeks > 1:  # a weekly job is too brief to show in the misses, but its weeks agree
        agreeing, apart = 0, abs(guesses[BY_WEEKS] - guesses[BY_DAYS])
        closer = 8 if isnan(page.means[DAYS]) else 4  # without the last, a trend would pass
        for week in range(DAYS, DAYS + WEEKS):
            agreeing += closer * abs(page.means[week] - guesses[BY_WEEKS]) < apart
        if agreeing > max(page.weeks // 2, 1) and apart > 3 * min(
            misses[BY_DAYS], misses[BY_WEEKS]
        ):
            page.expected, weekly = guesses[BY_WEEKS], True
    page.steady = guesses[BY_WEEKS] if weekly else _median(page.means[:DAYS])


@inlined
def reframe_diary(diary: Record, scale: float, shift: float) -> None:
    reframe(diary.misses, scale, 0.0)
    for slot in range(SLOTS):
        reframe(diary.means[slot], scale, shift)
        for day in range(KEPT_EXTREMES):
            rescale(diary.extremes[slot, day], scale)
