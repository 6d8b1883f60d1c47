"""Point anomalies: a value far from the field's middle, or well past all that it has ever been."""

from math import inf

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.alert_line import FIRST_BLOCK, is_ready
from stream_outliers.detectors.auto.calibration import (
    CHANNEL,
    GATE,
    Rule,
    doubt,
    pass_gate,
    renew_gate,
)
from stream_outliers.detectors.auto.evidence import Evidence
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import inlined, kernel

RULE = Rule(margin=1.38, floor=0.55, steps=3.0, youth=80.0, most_youth=2.4, drift=1.2, habit=0.4)
# Its margin is a share of the span of all values.
_RECORD_RULE = Rule(margin=0.13, youth=600.0, most_youth=14.0)

_EPOCH = 8192  # records are forgotten after one to two times this many events
_SLOW_SECONDS = 2400.0
_DAYS_PEAKS = 3.0

VALUE = np.dtype([("gate", GATE), ("lowest", "f8"), ("highest", "f8"), ("leeway", "f8")])
RECORDS = np.dtype([("channel", CHANNEL), ("lowest", "f8"), ("highest", "f8")])  # of this epoch


@inlined
def judge_value(state: Record, profile: Record, value: float, learn: bool) -> Evidence:
    score = pass_gate(state.gate, abs(value - profile.median), learn)
    score = max(score, max(value - state.highest, state.lowest - value) / state.leeway)
    low = max(profile.median - state.gate.height, state.lowest - state.leeway)
    high = min(profile.median + state.gate.height, state.highest + state.leeway)
    if learn:
        state.lowest, state.highest = min(state.lowest, value), max(state.highest, value)
    return Evidence(score, Reason.EXTREME.value, 1, value, low, high)


@inlined
def _slow_height(line: Record, profile: Record, interval: float) -> float:
    """A few times a typical day's peak.

    On an hourly field, even spikes that are common by the count of events are days apart, and
    each is worth an alert.
    """
    blocks_a_day = 86_400 / interval / (FIRST_BLOCK << line.doublings)
    peak = line.typical * max(blocks_a_day, 0.75) ** 0.3
    level = max(_DAYS_PEAKS * peak, 0.2 * line.record, 0.3 * profile.range)
    level *= (1 + 20 / line.seen) * (1 + RULE.drift * profile.drift) * profile.crowd
    return max(level, RULE.steps * profile.step)


@kernel
def renew_value(field: Record, stride: np.ndarray) -> None:
    state, records, profile, seen = field.value, field.records, field.profile, field.seen
    renew_gate(state.gate, records.channel, RULE, profile)
    if seen % _EPOCH == len(stride):
        if seen > _EPOCH:
            state.lowest, state.highest = records.lowest, records.highest
        records.lowest, records.highest = inf, -inf
    for value in stride:
        records.lowest, records.highest = min(records.lowest, value), max(records.highest, value)
        state.lowest, state.highest = min(state.lowest, value), max(state.highest, value)
    if not is_ready(records.channel.line):
        return
    leeway = _RECORD_RULE.margin * (state.highest - state.lowest)
    state.leeway = max(leeway * doubt(_RECORD_RULE, profile, seen), RULE.steps * profile.step)
    if field.pace.interval >= _SLOW_SECONDS:
        slow = _slow_height(records.channel.line, profile, field.pace.interval)
        state.gate.height = min(state.gate.height, slow)
