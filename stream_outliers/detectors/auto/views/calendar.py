"""A value, and the last few, against this time on earlier days and in earlier weeks."""

from math import floor, inf, isnan, nan

import numpy as np

from stream_outliers.arrays import Ints, Reals, Record
from stream_outliers.detectors.auto import diary
from stream_outliers.detectors.auto.diary import DAYS, PAGE, SLOT_SECONDS, WEEKS
from stream_outliers.detectors.auto.frame import from_frame, reframed, to_frame
from stream_outliers.detectors.auto.profile import clip
from stream_outliers.detectors.auto.references import vectorised
from stream_outliers.detectors.auto.views.table import View, report
from stream_outliers.detectors.neighbours.lanes import (
    FEW_LANES,
    greater,
    least_unsigned,
    lesser,
    load_few,
    store,
)
from stream_outliers.jit import (
    address_of,
    array_at,
    as_bool,
    choose,
    inlined,
    inner,
    single,
    stack_array,
)

# Framed, like the diary.
STATE = np.dtype(
    [
        ("half_hour", "i8"),  # the one that is gathering
        ("count", "f8"),
        ("total", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("lean", "f8"),  # how far the page's slope has come at this moment
        ("misses", "f8", 2),  # the last two values, less what was expected
        ("quick_miss", "f8"),  # and their mean over about 8
        ("slow_miss", "f8"),
        ("nearest_week", "f8"),  # the distance to it, NaN if there is none
        ("nearest_day", "i4"),  # the one with the least excess
        ("excesses", "f4", DAYS + WEEKS),  # over each earlier day and week, smoothed
        ("page", PAGE),
    ]
)
_VIEWS = (
    View.OFF_SCHEDULE.value, View.OFF_SCHEDULE_8.value, View.SCHEDULE_STEP.value,
    View.UNLIKE_DAYS.value, View.UNLIKE_DAYS_8.value,
    View.UNLIKE_WEEKS.value, View.UNLIKE_WEEKS_4.value,
)  # fmt: skip
_RATES = np.array([1 / 8] * DAYS + [1 / 3] * WEEKS, np.float32)
_DAY_BITS, _LAST_RANK = 0x1F, 0x7FFFFFE0
_PLACES = np.arange(DAYS + WEEKS, dtype=np.int32)  # on a page
_DAYS_FIRST = np.where(_PLACES < DAYS, _PLACES, _PLACES | _LAST_RANK)
_WEEKS_FIRST = np.where(_PLACES < DAYS, _PLACES | _LAST_RANK, _PLACES)


@inlined
def _two_nearest(first: float, second: float, gap: float) -> tuple[float, float]:
    """The two smallest of three signed gaps, the first two of which are in order. NaN is large."""
    nearest, second = abs(gap) < abs(first), choose(abs(gap) < abs(second), gap, second)
    return choose(nearest, gap, first), choose(nearest, first, second)


@inlined
def _outside(page: Record, day: int, framed: float) -> float:
    nearest = choose(framed > page.lows[day], framed, page.lows[day])
    return framed - choose(nearest < page.highs[day], nearest, page.highs[day])


@inlined
def _nearest_days(page: Record, framed: float, start: int, days: Ints) -> tuple[float, float]:
    """How far a value lies outside the nearest two of the ranges that the half-hour has had."""
    below, above = load_few(page.lows, start) - framed, (load_few(page.highs, start) - framed) * -1
    distances = stack_array(FEW_LANES, np.float32)
    store(distances, 0, greater(lesser(greater(below, above), inf), 0.0))
    # Distances order as their bits do, and the lowest bits have room for the day.
    bits = load_few(array_at(address_of(distances), FEW_LANES, np.int32), 0)
    ranks = bits & ~_DAY_BITS | load_few(days, start)
    first = least_unsigned(ranks)
    second = least_unsigned(ranks - (first + 1)) + first + 1  # the first wraps round to the top
    return _outside(page, first & _DAY_BITS, framed), _outside(page, second & _DAY_BITS, framed)


@inlined
def clear_half_hour(field: Record) -> None:
    state = field.calendar
    state.count, state.total, state.low, state.high = 0, 0, inf, -inf


@inner
def _turn(field: Record, half_hour: int, learn: bool) -> None:
    state = field.calendar
    if learn and half_hour != state.half_hour:
        if state.count:
            mean = state.total / state.count
            if state.page.half_hour != state.half_hour:  # a row that was not learned turned it
                diary.turn_to(field.diary, state.page, state.half_hour, as_bool(False))
            diary.score_guesses(field.diary, state.page, mean)
            diary.write(field.diary, state.half_hour, mean, state.low, state.high)
        state.half_hour = half_hour
        clear_half_hour(field)
    diary.turn_to(field.diary, state.page, half_hour, field.profile.interval < SLOT_SECONDS / 2)


@inlined
def look(field: Record, value: float, local_time: float, learn: bool) -> None:
    state, frame, page = field.calendar, field.frame, field.calendar.page
    for view in _VIEWS:
        field.readings.deviation[view] = nan
    state.nearest_week = nan
    if isnan(local_time):
        return
    moment = local_time / SLOT_SECONDS
    half_hour = floor(moment)
    if half_hour != page.half_hour or (learn and half_hour != state.half_hour):
        _turn(field, half_hour, learn)
    if isnan(page.expected):
        return
    framed = to_frame(frame, value)
    state.lean = page.slope * (moment - half_hour + (field.profile.interval / SLOT_SECONDS - 1) / 2)
    report(field, View.OFF_SCHEDULE.value, value, from_frame(frame, page.expected + state.lean))
    if page.days:
        first, second = _nearest_days(page, framed, 0, _DAYS_FIRST)
        gap = second if page.days > 2 else first
        report(field, View.UNLIKE_DAYS.value, value, value - frame.unit * gap)
    if page.weeks:
        first, second = _nearest_days(page, framed, DAYS + WEEKS - FEW_LANES, _WEEKS_FIRST)
        state.nearest_week, gap = frame.unit * abs(first), second if page.weeks > 2 else first
        if page.weeks > 1:
            report(field, View.UNLIKE_WEEKS.value, value, value - frame.unit * gap)


@inlined
def _still(lasting: float, present: float) -> float:
    """A lasting miss, as far as the present one bears it out. Otherwise it would echo on."""
    return clip(lasting, 1.0 * present, abs(present))


@inlined
def _report_lasting(field: Record, view: int, value: float, lasting: float, present: float) -> None:
    report(field, view, value, value - field.frame.unit * present)
    field.readings.deviation[view] = field.frame.unit * abs(_still(lasting, present))


@vectorised
def _follow_excesses(state: Record, framed: float, otherwise: float, bound: float) -> None:
    for day in range(DAYS + WEEKS):
        excess = framed - state.page.means[day]
        excess = excess if excess == excess else otherwise
        excess = excess if excess > -bound else -bound
        excess = excess if excess < bound else bound
        state.excesses[day] += _RATES[day] * (excess - state.excesses[day])


@inlined
def _nearest_day(excesses: Reals) -> int:
    nearest, least = 0, abs(excesses[0])
    for day in range(1, DAYS):
        nearest, least = (
            (day, abs(excesses[day])) if abs(excesses[day]) < least else (nearest, least)
        )
    return nearest


@inlined
def _gather(state: Record, framed: float) -> None:
    state.low, state.high = min(state.low, framed), max(state.high, framed)
    state.count, state.total = state.count + 1, state.total + framed


@inlined
def learn_aside(field: Record, value: float, local_time: float) -> None:
    """Learn a value that no other view does."""
    half_hour = floor(local_time / SLOT_SECONDS)
    if half_hour != field.calendar.half_hour:
        _turn(field, half_hour, as_bool(True))
    _gather(field.calendar, to_frame(field.frame, value))


@inlined
def learn(field: Record, value: float) -> None:
    state, frame, page = field.calendar, field.frame, field.calendar.page
    framed = to_frame(frame, value)
    _gather(state, framed)
    if isnan(field.readings.deviation[View.OFF_SCHEDULE.value]):
        return
    framed -= state.lean
    miss, (last, earlier) = framed - page.expected, state.misses
    middle = max(min(miss, last), min(max(miss, last), earlier))
    state.misses[0], state.misses[1] = miss, last
    state.quick_miss += (middle - state.quick_miss) / 6
    _report_lasting(field, View.OFF_SCHEDULE_8.value, value, state.quick_miss, miss)
    _report_lasting(field, View.SCHEDULE_STEP.value, value, middle - state.slow_miss, miss)
    state.slow_miss += (earlier - state.slow_miss) / 12

    # One earlier day has to account for all of the last few values.
    excesses, bound = state.excesses, field.profile.range / frame.unit if frame.unit else 0.0
    _follow_excesses(state, single(framed), single(state.quick_miss), single(bound))
    if field.seen % 4 == 0 or field.profile.interval >= SLOT_SECONDS / 4:
        state.nearest_day = _nearest_day(excesses)
    nearest = state.nearest_day
    present = miss if isnan(page.means[nearest]) else framed - page.means[nearest]
    _report_lasting(field, View.UNLIKE_DAYS_8.value, value, excesses[nearest], present)
    if page.weeks > 1:
        first = second = inf
        for week in range(DAYS, DAYS + WEEKS):
            gap = nan if isnan(page.means[week]) else excesses[week]
            first, second = _two_nearest(first, second, gap)
        gap = second if page.weeks > 2 else first
        present = framed - page.guesses[diary.BY_WEEKS]
        _report_lasting(field, View.UNLIKE_WEEKS_4.value, value, gap, present)


@inner
def reframe_days(field: Record, scale: float, shift: float) -> None:
    state = field.calendar
    diary.reframe_diary(field.diary, scale, shift)
    state.excesses[:], state.misses[:], state.quick_miss, state.slow_miss = 0, 0, 0, 0
    state.page.half_hour = 0
    if state.count:
        state.total = state.count * reframed(state.total / state.count, scale, shift)
        state.low = reframed(state.low, scale, shift)
        state.high = reframed(state.high, scale, shift)
