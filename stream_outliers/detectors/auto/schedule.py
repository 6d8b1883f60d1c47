"""Contextual anomalies: a value that is wrong for the time of day.

Each half-hour remembers its last 14 days. A value is compared with the nearest of them, so
weekends match weekends without a calendar.
"""

from math import floor, inf

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.calibration import CHANNEL, GATE, Rule, pass_gate, renew_gate
from stream_outliers.detectors.auto.evidence import NOTABLE, NOTHING, Evidence
from stream_outliers.detectors.auto.frame import from_frame, to_frame
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import inlined, kernel

SLOTS = 48
DAYS = 14
RULE = Rule(margin=1.15, floor=0.2, steps=3.0, youth=180.0, habit=0.4)
LASTING_RULE = Rule(margin=1.1, floor=0.035, steps=0.75, relief=0.75)

_SMOOTHING = 8  # events
_SLOT_SECONDS = 86_400 / SLOTS
_FAR = 0.25  # ranges
_LEEWAY = 1.3  # how much larger than on earlier days a scheduled peak may be

# The present half-hour, with a copy of its earlier days' means. All values are framed.
SCHEDULE = np.dtype(
    [
        ("gate", GATE),
        ("lasting_gate", GATE),
        ("half_hour", "i8"),  # since the epoch
        ("total", "f8"),
        ("count", "i4"),
        ("days", "i4"),
        ("low", "f4"),
        ("high", "f4"),
        ("jump", "f8"),  # the largest forecast error
        ("means", "f4", DAYS),  # yesterday's first
        ("excesses", "f4", DAYS),  # over each of those days, smoothed
    ]
)
DIARY = np.dtype(
    [
        ("channel", CHANNEL),
        ("lasting_channel", CHANNEL),
        ("rhythm", "f8"),  # positive where half-hours differ more from each other than days do
        ("stored", "i4", SLOTS),
        ("latest", "i8", SLOTS),  # the half-hour that was last stored
        ("days", "f4", SLOTS * 3 * DAYS),  # for each slot: means, lows, highs
        ("jumps", "f4", SLOTS * DAYS),
    ]
)


@inlined
def _page(half_hour: int) -> int:
    return half_hour % SLOTS * 3 * DAYS


@kernel
def _turn_to(schedule: Record, diary: Record, half_hour: int, middle: float) -> None:
    """Store the present half-hour, and fetch another."""
    slot = schedule.half_hour % SLOTS
    if schedule.count and diary.latest[slot] != schedule.half_hour:
        days, day = diary.days[_page(schedule.half_hour) :], diary.stored[slot] % DAYS
        days[day] = schedule.total / schedule.count
        days[DAYS + day], days[2 * DAYS + day] = schedule.low, schedule.high
        diary.jumps[slot * DAYS + day] = schedule.jump
        diary.stored[slot] += 1
        diary.latest[slot] = schedule.half_hour
    schedule.half_hour, schedule.total, schedule.count, schedule.jump = half_hour, 0.0, 0, 0.0
    schedule.days = min(diary.stored[half_hour % SLOTS], DAYS)
    days = diary.days[_page(half_hour) :]
    for day in range(DAYS):
        schedule.means[day] = days[(diary.stored[half_hour % SLOTS] - 1 - day) % DAYS]
    if schedule.days >= 2:
        between = abs(days[: schedule.days].mean() - middle)
        within = abs(days[0] - days[schedule.days - 1])
        diary.rhythm += ((between - within) / (between + within + 1e-30) - diary.rhythm) / SLOTS


@inlined
def _nearest_day(schedule: Record, framed: float) -> float:
    nearest = schedule.means[0]
    for day in range(1, schedule.days):
        mean = schedule.means[day]
        nearest = mean if abs(framed - mean) < abs(framed - nearest) else nearest
    return nearest


@kernel
def is_daily_peak(field: Record, value: float) -> bool:
    """Does the field go about this far from its middle, at this time, on most days?"""
    schedule, matches = field.schedule, 0
    framed, middle = to_frame(field.frame, value), to_frame(field.frame, field.profile.median)
    peaks = field.diary.days[_page(schedule.half_hour) + (2 if framed > middle else 1) * DAYS :]
    for day in range(schedule.days):
        matches += _LEEWAY * (peaks[day] - middle) / (framed - middle) >= 1
    return 2 * matches > schedule.days >= 2


@kernel
def _is_daily_value(field: Record, framed: float) -> bool:
    """Did the field pass through this value, in this half-hour, on most days?"""
    days, matches = field.diary.days[_page(field.schedule.half_hour) :], 0
    for day in range(field.schedule.days):
        low, high = days[DAYS + day], days[2 * DAYS + day]
        matches += low - (high - low) / 8 <= framed <= high + (high - low) / 8
    return 2 * matches > field.schedule.days


@kernel
def is_daily_rest(field: Record) -> bool:
    """Did the field rest at its present value, all through this half-hour, on most days?"""
    days, matches = field.diary.days[_page(field.schedule.half_hour) :], 0
    framed = np.float32(to_frame(field.frame, field.profile.last))
    for day in range(field.schedule.days):
        matches += days[DAYS + day] == framed == days[2 * DAYS + day]
    return 2 * matches > field.schedule.days


@kernel
def is_daily_jump(field: Record, error: float) -> bool:
    """Is the field about this hard to predict, at this time, on most days?"""
    schedule, matches = field.schedule, 0
    jumps = field.diary.jumps[schedule.half_hour % SLOTS * DAYS :]
    for day in range(schedule.days):
        matches += _LEEWAY * jumps[day] * field.frame.unit >= error
    return 2 * matches > schedule.days >= 2


@inlined
def _excess_over_closest_day(field: Record, value: float, rate: float) -> float:
    """One earlier day has to account for all of the last few values."""
    schedule, unit, closest = field.schedule, field.frame.unit, inf
    framed, bound = to_frame(field.frame, value), field.profile.range / unit if unit else 0.0
    excesses = schedule.excesses
    for day in range(schedule.days):
        excess = min(max(framed - schedule.means[day], -bound), bound)
        excesses[day] += rate * (excess - excesses[day])
        closest = excesses[day] if abs(excesses[day]) < abs(closest) else closest
    for day in range(schedule.days, DAYS):
        excesses[day] = closest
    return closest * unit


@inlined
def _judge(field: Record, value: float, expected: float, learn: bool) -> tuple[Evidence, Evidence]:
    schedule, excess = field.schedule, value - expected
    score, reach = pass_gate(schedule.gate, abs(excess), learn), schedule.gate.height
    reason = Reason.OFF_SCHEDULE.value
    sudden = Evidence(score, reason, 1, value, expected - reach, expected + reach)
    lone = score > 1 and field.flagged == 0  # such an outlier leaves no trace
    closest = _excess_over_closest_day(field, value, 0.0 if lone else 1 / _SMOOTHING)
    score = pass_gate(schedule.lasting_gate, abs(closest), learn)
    reach, measured = schedule.lasting_gate.height, expected + closest
    if not reach < inf:
        return sudden, NOTHING
    score = min(score, abs(excess) / reach)
    if score > NOTABLE and field.diary.rhythm < 0:
        reason = Reason.LEVEL_SHIFT.value
    span = 2 * _SMOOTHING
    return sudden, Evidence(score, reason, span, measured, expected - reach, expected + reach)


@inlined
def judge_moment(
    field: Record, value: float, error: float, local_time: float, learn: bool
) -> tuple[Evidence, Evidence]:
    """Evidence from the value alone, and from the last few. `error` is the forecast's."""
    schedule, profile, frame = field.schedule, field.profile, field.frame
    framed, half_hour = to_frame(frame, value), floor(local_time / _SLOT_SECONDS)
    if not 0 <= schedule.half_hour - half_hour <= 1:  # a late event is judged with the present
        _turn_to(schedule, field.diary, half_hour, to_frame(frame, profile.median))
    if learn:
        schedule.low = min(schedule.low, framed) if schedule.count else framed
        schedule.high = max(schedule.high, framed) if schedule.count else framed
        schedule.jump = max(schedule.jump, to_frame(frame, frame.origin + error))
        schedule.total += framed
        schedule.count += 1
    if schedule.days < 2:
        return NOTHING, NOTHING
    expected = from_frame(frame, _nearest_day(schedule, framed))
    sudden, lasting = _judge(field, value, expected, learn)
    # A half-hour with a peak in it has a mean that is far from all its values.
    if max(sudden.score, lasting.score) > NOTABLE and abs(value - expected) > _FAR * profile.range:
        outward = abs(value - profile.median) > abs(expected - profile.median)
        if is_daily_peak(field, value) if outward else _is_daily_value(field, framed):
            return NOTHING, NOTHING
    return sudden, lasting


@inlined
def renew_schedule(schedule: Record, diary: Record, profile: Record) -> None:
    renew_gate(schedule.gate, diary.channel, RULE, profile)
    renew_gate(schedule.lasting_gate, diary.lasting_channel, LASTING_RULE, profile)
