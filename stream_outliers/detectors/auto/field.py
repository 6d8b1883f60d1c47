"""One field of one key: every channel's state, and the order in which they see a value.

Three channels judge each event, from a few cache lines at the head of the record. The rest of
the work waits until a stride of events has gathered.
"""

from math import inf, isnan, nan

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto import forecast, level, noise, schedule, shape, states, stuck
from stream_outliers.detectors.auto.calibration import STRIDE
from stream_outliers.detectors.auto.evidence import (
    HELD,
    NOTABLE,
    NOTHING,
    Evidence,
    as_reason,
    recall,
    stronger,
)
from stream_outliers.detectors.auto.frame import FRAME
from stream_outliers.detectors.auto.pace import PACE, follows_gap, is_unbroken
from stream_outliers.detectors.auto.profile import (
    PROFILE,
    SAMPLE,
    learn_move,
)
from stream_outliers.detectors.auto.stride import end_stride
from stream_outliers.detectors.auto.value import RECORDS, VALUE, judge_value
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import inlined, kernel

FIELD = np.dtype(
    [
        ("seen", "i8"),
        ("flagged", "i8"),  # events in a row
        ("burst_start", "i8"),  # the latest outliers that came close together
        ("burst_end", "i8"),
        ("earlier_burst_end", "i8"),
        ("daily_jump_end", "i8"),
        ("frame", FRAME),
        ("pace", PACE),
        ("profile", PROFILE),
        ("value", VALUE),
        ("held", HELD),
        ("forecast", forecast.FORECAST),
        ("schedule", schedule.SCHEDULE),
        ("recent", "f8", 2 * STRIDE),  # the last stride, then the one that is gathering
        ("records", RECORDS),
        ("fit", forecast.FIT),
        ("noise", noise.NOISE),
        ("stuck", stuck.STUCK),
        ("states", states.STATES),
        ("sample", SAMPLE),
        ("short_levels", level.LEVELS),
        ("core_levels", level.LEVELS),
        ("long_levels", level.LEVELS),
        ("fine_shapes", shape.SHAPES),
        ("coarse_shapes", shape.SHAPES),
        ("slow_shapes", shape.SHAPES),
        ("diary", schedule.DIARY),
    ]
)


@kernel
def _start(field: Record, value: float) -> None:
    field.frame.origin = field.profile.median = field.profile.low = field.forecast.slow = value
    field.value.lowest = field.value.highest = value
    field.value.leeway = field.value.gate.height = inf
    forecast.restart(field.forecast, value)


@inlined
def _without_idle_context(found: Evidence, profile: Record) -> Evidence:
    """A value that is far from the middle, where it was expected, is simply extreme."""
    expected, excess = (found.low + found.high) / 2, abs(found.measured - profile.median)
    idle = 3 * abs(expected - profile.median) < excess and 2 * excess > profile.range
    return as_reason(found, Reason.EXTREME.value) if idle and found.span == 1 else found


@inlined
def _excused(found: Evidence) -> Evidence:
    """The evidence, with a range wide enough to make its value no more than notable."""
    middle, widening = (found.low + found.high) / 2, found.score / NOTABLE
    reach = widening * (found.high - middle)
    return Evidence(NOTABLE, found.reason, 1, found.measured, middle - reach, middle + reach)


@inlined
def _is_echo(field: Record, since: int) -> bool:
    """Has there been a jump that comes every day, or one short burst that had its own alert?"""
    if field.daily_jump_end > since:
        return True
    short = field.burst_end - field.burst_start <= STRIDE
    return short and field.earlier_burst_end <= since < field.burst_end


@inlined
def _with_collective(field: Record, found: Evidence) -> Evidence:
    if found.reason == Reason.EXTREME.value and field.flagged >= STRIDE:
        mean = field.forecast.lags.mean()
        found = Evidence(found.score, Reason.LEVEL_SHIFT.value, 1, mean, found.low, found.high)
    held = recall(field.held, field.seen % STRIDE)
    if held.reason == Reason.STUCK.value:
        return stronger(held, found) if field.profile.run >= held.measured - 1 else found
    return found if _is_echo(field, field.seen - held.span) else stronger(found, held)


@inlined
def _note_outlier(field: Record, is_outlier: bool) -> None:
    field.flagged = field.flagged + 1 if is_outlier else 0
    if is_outlier:
        if field.seen - field.burst_end >= STRIDE:
            field.earlier_burst_end, field.burst_start = field.burst_end, field.seen
        field.burst_end = field.seen + 1


@inlined
def _judge_event(
    field: Record, value: float, expected: float, local_time: float, learn: bool
) -> tuple[Evidence, Evidence, float, float]:
    """Evidence from the value alone and from its time of day, and the range that all allow."""
    profile, sudden, daily, lasting = field.profile, NOTHING, NOTHING, NOTHING
    error, extreme = abs(value - expected), judge_value(field.value, profile, value, learn)
    if forecast.is_settled(field.seen) and is_unbroken(field.pace, field.seen, STRIDE):
        sudden = forecast.judge_error(field.forecast, profile, value, expected, learn)
    if not isnan(local_time) and field.seen >= STRIDE:
        daily, lasting = schedule.judge_moment(field, value, error, local_time, learn)
        if extreme.score > NOTABLE and schedule.is_daily_peak(field, value):
            extreme = _excused(extreme)
        large = error > max(profile.range / 4, 6 * field.forecast.far)
        if (large or sudden.score > NOTABLE) and schedule.is_daily_jump(field, error):
            field.daily_jump_end = field.seen + 1 if large else field.daily_jump_end
            sudden = _excused(sudden) if sudden.score > NOTABLE else sudden
    found = stronger(extreme, _without_idle_context(stronger(daily, sudden), profile))
    low, high = max(extreme.low, daily.low, sudden.low), min(extreme.high, daily.high, sudden.high)
    if found.score > 1 or low > high:
        low, high = found.low, found.high
        if field.flagged == 0 and sudden.high < inf:  # an incident measures recovery from here
            found = Evidence(found.score, found.reason, 1, value, sudden.low, sudden.high)
    elif lasting.score > 1 and lasting.reason == Reason.OFF_SCHEDULE.value:
        low, high = lasting.low, lasting.high
    return found, lasting, low, high


@kernel
def step(
    field: Record, value: float, time: float, local_time: float, learn: bool
) -> tuple[Evidence, float, float]:
    """Judge a value and then learn it. Returns the evidence, and the range that was expected."""
    if field.seen == 0:
        _start(field, value)
    if field.frame.unit == 0 and learn:
        field.frame.unit = abs(value - field.frame.origin)
    if follows_gap(field.pace, time, field.seen):
        forecast.restart(field.forecast, value)
    expected = forecast.predict(field.forecast)
    found, lasting, low, high = _judge_event(field, value, expected, local_time, learn)
    _note_outlier(field, found.score > 1)
    # An outlier may be a lone one, so the next forecast does not follow it.
    forecast.follow(field.forecast, expected if field.flagged == 1 else value)
    if learn:
        forecast.learn_error(field.forecast, abs(value - expected), field.profile.range, field.seen)
        learn_move(field.profile, field.sample, value, field.seen)
        field.recent[STRIDE + field.seen % STRIDE] = value
        field.seen += 1
        if field.seen % STRIDE == 0:
            end_stride(field)
        found = _with_collective(field, stronger(found, lasting))
    if not high - low < inf:
        return found, nan, nan
    return found, max(low, 0.0) if min(field.value.lowest, value) >= 0 else low, high
