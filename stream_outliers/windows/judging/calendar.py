"""What a tally should be at this time, from the same time on each day of the last four weeks.

Each earlier week speaks through all the days that were like it around this time, so a quiet key
pools many days and a weekend pools only weekends. Where the weeks disagree, all between is normal.
"""

from math import inf, log

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.jit import address_of, array_at, kernel, stack_array

_DAYS, _WEEKS = 28, 4
KEPT_DAYS = _DAYS + 1
_CLOSED = 20  # times less than another day
# A diary has these for each slot. The exposure is in windows or, for a share, in events. It is
# negative where a fault was under way.
HITS, EXPOSURE = range(2)
_NEAR_HITS, _NEAR_EXPOSURE, _IS_FAULTY = range(2, 5)  # in a page, which has a row for each day
_PAGE_CELLS, _WEEK_CELLS = 5 * _DAYS, 2 * _WEEKS

CALENDAR = np.dtype(
    [
        ("latest", "i8"),  # the slot that was last written
        ("hits", "f8"),  # fading sums, whatever the time of day
        ("exposure", "f8"),
        ("slot", "i8"),  # the rest is what it suggests for this one
        ("in_fault", "?"),
        ("days", "i4"),
        ("weeks", "i4"),
        ("low", "f8"),  # rates
        ("high", "f8"),
        ("basis", "f8"),  # the exposure that they rest on
    ],
    align=True,
)


def slots_per_day(every: float) -> int:
    return max(int(86_400 // max(every, 900)), 1)


@kernel
def turn(calendar: Record, diary: Reals, slot: int, is_frozen: bool) -> None:
    """Make room for a slot. A diary that `is_frozen` repeats its four weeks instead."""
    weeks = _DAYS * (len(diary) // KEPT_DAYS)
    for new in range(max(calendar.latest, slot - len(diary)) + 1, slot + 1):
        for part in HITS, EXPOSURE:
            diary[new % len(diary), part] = diary[(new - weeks) % len(diary), part] * is_frozen
    calendar.latest = max(calendar.latest, slot)


@kernel
def write(diary: Reals, slot: int, hits: float, exposure: float, in_fault: bool) -> None:
    """Of a slot that has windows of both kinds, the healthy ones are kept."""
    entry = diary[slot % len(diary)]
    if entry[EXPOSURE] < 0 and not in_fault:
        entry[HITS] = entry[EXPOSURE] = 0.0
    if entry[EXPOSURE] <= 0 or not in_fault:
        entry[HITS] += hits
        entry[EXPOSURE] += -exposure if in_fault else exposure


@kernel
def adopt(calendar: Record, diary: Reals, slots: int) -> None:
    """Keep only the latest so many slots, and take them for normal."""
    for back in range(len(diary)):
        entry, is_kept = diary[(calendar.latest - back) % len(diary)], back < slots
        entry[HITS], entry[EXPOSURE] = is_kept * entry[HITS], is_kept * abs(entry[EXPOSURE])
    calendar.hits = calendar.exposure = 0.0
    calendar.slot = 0


@kernel
def _differ(
    hits: float,
    exposure: float,
    other: float,
    other_exposure: float,
    line: float,
    dispersion: float,
    is_share: bool,
) -> bool:
    """`line` is the square of a number of standard deviations."""
    if is_share and 2 * (hits + other) > exposure + other_exposure:  # the rarer side tells
        hits, other = exposure - hits, other_exposure - other
    rate, other_rate = hits / exposure, other / other_exposure
    variance = (hits + other) / (exposure + other_exposure) * (1 / exposure + 1 / other_exposure)
    if dispersion > 1 and _CLOSED * min(rate, other_rate) < max(rate, other_rate):
        dispersion = (dispersion - 1) / log(dispersion) / 2 + 0.5  # bursts hardly explain a nothing
    return (rate - other_rate) ** 2 > line * dispersion * variance


@kernel
def _read(diary: Reals, slot: int, in_fault: bool, page: Reals) -> None:
    per_day = len(diary) // KEPT_DAYS
    near = per_day // 8
    page[:] = 0.0
    for day in range(_DAYS):
        then = (slot - (day + 1) * per_day) % len(diary)
        exposure, row = diary[then, EXPOSURE], page[day]
        if exposure == 0 or (exposure < 0 and in_fault):
            continue
        row[HITS], row[EXPOSURE], row[_IS_FAULTY] = diary[then, HITS], abs(exposure), exposure < 0
        for at in range(then - near, then + near + 1):
            entry = diary[at - len(diary) if at >= len(diary) else at]
            if entry[EXPOSURE] > 0 or exposure < 0:
                row[_NEAR_HITS] += entry[HITS]
                row[_NEAR_EXPOSURE] += abs(entry[EXPOSURE])


@kernel
def _typical_day(page: Reals) -> int:
    """The median of the last seven healthy days, or failing those of any. -1 if there is none."""
    days, count = stack_array(7, np.int64), 0
    for is_faulty in range(2):
        for day in range(_DAYS if count == 0 else 0):
            if count < 7 and page[day, EXPOSURE] and page[day, _IS_FAULTY] == is_faulty:
                rate, place = page[day, _NEAR_HITS] / page[day, _NEAR_EXPOSURE], count
                while place and (
                    page[days[place - 1], _NEAR_HITS] > rate * page[days[place - 1], _NEAR_EXPOSURE]
                ):
                    days[place], place = days[place - 1], place - 1
                days[place], count = day, count + 1
    return days[count // 2] if count else -1


@kernel
def _like(
    calendar: Record, page: Reals, day: int, is_share: bool, dispersions: tuple[float, float]
) -> tuple[float, float]:
    """The hits and the exposure of the days that were like this one."""
    own, hits, exposure, (one, several) = page[day], 0.0, 0.0, dispersions
    for index in range(_DAYS):
        other = page[index]
        if index != day and other[EXPOSURE] and not other[_IS_FAULTY]:
            near_hits, near_exposure = other[_NEAR_HITS], other[_NEAR_EXPOSURE]
            if not _differ(
                own[_NEAR_HITS], own[_NEAR_EXPOSURE], near_hits, near_exposure, 6, several, is_share
            ):
                hits, exposure = hits + other[HITS], exposure + other[EXPOSURE]
    if exposure and _differ(own[HITS], own[EXPOSURE], hits, exposure, 12, one, is_share):
        hits = exposure = 0.0
    hits, exposure = hits + own[HITS], exposure + own[EXPOSURE]
    is_plain = is_share and calendar.exposure > exposure  # most shares have no daily pattern
    if is_plain and not _differ(
        hits, exposure, calendar.hits, calendar.exposure, 12, one, is_share
    ):
        return calendar.hits, calendar.exposure
    return hits, exposure


@kernel
def _widen(calendar: Record, hits: float, exposure: float, is_share: bool) -> None:
    """Half an event either way, so that what has never happened is still possible."""
    most = min(hits + 0.5, exposure * 0.9999) if is_share else hits + 0.5
    calendar.low = min(
        calendar.low, min(hits, exposure - 0.5) / exposure if is_share else hits / exposure
    )
    calendar.high, calendar.basis = (
        max(calendar.high, most / exposure),
        min(calendar.basis, exposure),
    )


@kernel
def suggest(
    calendar: Record,
    diary: Reals,
    slot: int,
    in_fault: bool,
    is_share: bool,
    dispersions: tuple[float, float],
) -> None:
    """`dispersions` are those of one window, and of a few hours. Needs one window learned."""
    if calendar.days and calendar.slot == slot and calendar.in_fault == in_fault:
        return
    calendar.slot, calendar.in_fault = slot, in_fault
    calendar.low, calendar.high, calendar.basis = inf, 0.0, inf
    page = array_at(address_of(stack_array(_PAGE_CELLS, np.float64)), (_DAYS, 5), np.float64)
    _read(diary, slot, in_fault, page)
    weeks = array_at(address_of(stack_array(_WEEK_CELLS, np.float64)), (_WEEKS, 2), np.float64)
    count = healthy = days = 0
    for day in range(_DAYS):
        days += page[day, EXPOSURE] > 0
        if day % 7 == 6 and page[day, EXPOSURE]:
            (hits, exposure), place = _like(calendar, page, day, is_share, dispersions), count
            while place and weeks[place - 1, HITS] * exposure > hits * weeks[place - 1, EXPOSURE]:
                weeks[place, HITS], weeks[place, EXPOSURE] = (
                    weeks[place - 1, HITS],
                    weeks[place - 1, EXPOSURE],
                )
                place -= 1
            weeks[place, HITS], weeks[place, EXPOSURE] = hits, exposure
            count, healthy = count + 1, healthy + (not page[day, _IS_FAULTY])
    calendar.days, calendar.weeks = days, count
    for place in range((count - 1) // 2, count // 2 + 1) if count else range(0, 0):
        _widen(calendar, weeks[place, HITS], weeks[place, EXPOSURE], is_share)
    if not days:
        _widen(calendar, calendar.hits, calendar.exposure, is_share)
    elif count < 2 or 2 * healthy < count:
        hits, exposure = _like(calendar, page, _typical_day(page), is_share, dispersions)
        _widen(calendar, hits, exposure, is_share)
