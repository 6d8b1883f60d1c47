"""Contextual anomalies: a value that does not follow from the last few."""

from math import inf, sqrt

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.detectors.auto.algebra import invert
from stream_outliers.detectors.auto.calibration import (
    CHANNEL,
    GATE,
    STRIDE,
    Rule,
    pass_gate,
    renew_gate,
)
from stream_outliers.detectors.auto.evidence import NOTHING, Evidence
from stream_outliers.detectors.auto.profile import clip
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import inlined, kernel, kernel_with, stack_array

TERMS = 8  # seven earlier values and a slow mean, each less the latest value
RULE = Rule(margin=1.1, floor=0.007, steps=3.0, youth=260.0, habit=0.2)

_SETTLING = 24  # events before errors mean anything
_MEMORY = 0.999**STRIDE
_ERROR_CAP = 4.0
_CALMEST = 0.35  # or a long rest would make an ordinary start look huge
_LOCAL = 0.9  # how far the size of recent errors, against that of all, sets the scale
_CELLS = TERMS * TERMS

FORECAST = np.dtype(
    [
        ("gate", GATE),
        ("slow", "f8"),
        ("near", "f8"),  # the mean error, lately
        ("far", "f8"),  # and in the long run
        ("errors", "f8"),  # their capped sum over this stride
        ("lags", "f8", TERMS),  # newest first
        ("weights", "f4", TERMS),
    ]
)
FIT = np.dtype(
    [
        ("channel", CHANNEL),
        ("misses", "f8"),  # squared errors, in ranges
        ("strays", "f8"),  # and the same for the median as a forecast
        ("targets", "f8", TERMS),
        ("moments", "f8", (TERMS, TERMS)),
    ]
)


@inlined
def predict(forecast: Record) -> float:
    lags, weights = forecast.lags, forecast.weights
    change = weights[TERMS - 1] * (forecast.slow - lags[0])
    for term in range(TERMS - 1):
        change += weights[term] * (lags[term + 1] - lags[0])
    return lags[0] + change


@inlined
def judge_error(
    forecast: Record, profile: Record, value: float, expected: float, learn: bool
) -> Evidence:
    """Score the error, allowing for how much larger errors are now than they usually are."""
    turbulence = _LOCAL * forecast.near / forecast.far + 1 - _LOCAL if forecast.far > 0 else 1.0
    turbulence = max(turbulence, _CALMEST)
    error = abs(value - expected)
    pass_gate(forecast.gate, error / turbulence, learn)
    reach = max(forecast.gate.height * turbulence, RULE.steps * profile.step)
    if reach == inf:
        return NOTHING
    reason = Reason.UNEXPECTED.value
    return Evidence(error / reach, reason, 1, value, expected - reach, expected + reach)


@inlined
def restart(forecast: Record, value: float) -> None:
    for term in range(TERMS):
        forecast.lags[term] = value


@inlined
def is_settled(seen: int) -> bool:
    return seen >= _SETTLING


@inlined
def follow(forecast: Record, value: float) -> None:
    lags = forecast.lags
    for term in range(TERMS - 1, 0, -1):
        lags[term] = lags[term - 1]
    lags[0] = value


@inlined
def learn_error(forecast: Record, error: float, usual_range: float, seen: int) -> None:
    if seen < TERMS:
        return
    cap = _ERROR_CAP * max(forecast.near, forecast.far)
    error = min(error, usual_range) if seen < _SETTLING else min(error, cap) if cap else error
    forecast.errors += error
    forecast.near += (error - forecast.near) / min(seen - TERMS + 1, 64)
    forecast.far += (error - forecast.far) / min(seen - TERMS + 1, 1024)


@kernel_with(fastmath={"contract"})
def _learn_terms(forecast: Record, fit: Record, values: Floats, profile: Record) -> None:
    """Add the last stride of `values` to the least-squares sums. Glitches get little weight."""
    terms, cap = stack_array(TERMS, np.float64), _ERROR_CAP * max(forecast.near, forecast.far)
    moments, targets, usual_range = fit.moments, fit.targets, profile.range
    fit.misses, fit.strays = _MEMORY * fit.misses, _MEMORY * fit.strays
    for row in range(TERMS):
        targets[row] *= _MEMORY
        for column in range(TERMS):
            moments[row, column] *= _MEMORY
    for event in range(STRIDE):
        last = values[TERMS - 1 + event]
        for term in range(TERMS - 1):
            terms[term] = values[TERMS - 2 + event - term] - last
        terms[TERMS - 1] = forecast.slow - last
        error = change = values[TERMS + event] - last
        size = abs(change)
        for term in range(TERMS):
            error -= forecast.weights[term] * terms[term]
            size = max(size, abs(terms[term]))
        if usual_range > 0:
            fit.misses += min(abs(error) / usual_range, 3.0) ** 2
            fit.strays += min(abs(last + change - profile.median) / usual_range, 3.0) ** 2
        weight = (usual_range / size) ** 2 if size > usual_range else 1.0
        weight *= cap / abs(error) if abs(error) > cap > 0 else 1.0
        for row in range(TERMS):
            weighted = weight * terms[row]
            targets[row] += weighted * change
            for column in range(TERMS):
                moments[row, column] += weighted * terms[column]


@kernel
def _refit(forecast: Record, fit: Record, seen: int) -> None:
    """Solve for the weights, with a ridge that fades as evidence grows."""
    scale = 0.0
    for term in range(TERMS):
        scale += fit.moments[term, term] / TERMS
    if scale < 1e-280:
        return
    inverse = stack_array(_CELLS, np.float64)
    for row in range(TERMS):
        for column in range(TERMS):
            inverse[row * TERMS + column] = fit.moments[row, column] / scale
        inverse[row * TERMS + row] += 1e-5 + 50 / seen**2
    invert(inverse, TERMS)
    for row in range(TERMS):
        total = 0.0
        for column in range(TERMS):
            total += inverse[row * TERMS + column] * fit.targets[column]
        forecast.weights[row] = total / scale


@inlined
def learn_stride(field: Record) -> None:
    forecast, fit, profile, seen = field.forecast, field.fit, field.profile, field.seen
    if seen > STRIDE:
        _learn_terms(forecast, fit, field.recent, profile)
        if seen % (16 if seen < 256 else 64) == 0:
            _refit(forecast, fit, seen)
    for value in field.recent[STRIDE:]:
        forecast.slow = clip(profile, forecast.slow + (value - forecast.slow) / 32, 0.0)
    renew_gate(forecast.gate, fit.channel, RULE, profile)
    # A forecast that is no better than the median would only give each spike a second chance.
    futility = sqrt(fit.misses / fit.strays) if fit.strays > 0 else 1.0
    forecast.gate.height *= 1 + min(max(futility - 0.5, 0.0), 0.6)
