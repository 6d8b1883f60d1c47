"""Collective anomalies: a field that has become harder to predict, reading after reading."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.calibration import CHANNEL, STRIDE, Rule, judge
from stream_outliers.detectors.auto.evidence import NOTHING, Evidence
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import kernel

RULE = Rule(margin=1.3, floor=0.003, steps=0.45, youth=400.0, relief=0.75)

_STRIDES = 4
_SPAN = _STRIDES * STRIDE

NOISE = np.dtype([("channel", CHANNEL), ("errors", "f8", _STRIDES)])


@kernel
def judge_noise(noise: Record, field: Record) -> Evidence:
    """Score the mean forecast error of the last few strides."""
    forecast = field.forecast
    noise.errors[field.seen // STRIDE % _STRIDES], forecast.errors = forecast.errors, 0.0
    if field.seen < 2 * _SPAN:
        return NOTHING
    error = 0.0
    for total in noise.errors:
        error += total / _SPAN
    reach = judge(noise.channel, RULE, field.profile, error, STRIDE)
    return Evidence(error / reach, Reason.ERRATIC.value, _SPAN + STRIDE, error, 0.0, reach)
