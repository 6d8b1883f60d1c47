"""How far a value is from a forecast from the last few, and how large such errors have been."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.algebra import invert
from stream_outliers.detectors.auto.views.table import STRIDE, View, report
from stream_outliers.detectors.neighbours.lanes import load_eight, splice, store
from stream_outliers.jit import inlined, inner, kernel_with, pasted, stack_array, unsigned

TERMS = 8  # seven earlier values, oldest first, and a slow mean, each less the latest value

_MEMORY = 0.99
_SETTLED = 1024  # values, after which one stride in three is enough to learn from
_ERROR_CAP = 4.0  # usual errors; one glitch is not roughness
_LONE = 8.0
_CELLS = TERMS * TERMS

STATE = np.dtype(
    [
        ("slow", "f8"),
        ("quick_error", "f8"),  # the mean error over about 16 values
        ("near_error", "f8"),  # 64
        ("far_error", "f8"),  # 1,024
        ("lags", "f8", TERMS),  # newest first
        ("weights", "f8", TERMS),
        ("doubted", "i4"),  # the last value was so far out that it may have been a glitch
    ]
)
FIT = np.dtype([("targets", "f8", TERMS), ("moments", "f8", (TERMS, TERMS))])


@inlined
def restart(field: Record, value: float) -> None:
    for term in range(TERMS):
        field.forecast.lags[term] = value


@inlined
def look(field: Record, value: float) -> None:
    state = field.forecast
    lags, weights = state.lags, state.weights
    expected = lags[0] + weights[TERMS - 1] * (state.slow - lags[0])
    for term in range(TERMS - 1):
        expected += weights[term] * (lags[TERMS - 1 - term] - lags[0])
    far = state.far_error + field.profile.least
    # A value that stays at the middle is no surprise, whatever a spike among the last ones implies.
    moved, miss = abs(value - lags[0]) + abs(value - field.profile.middle), abs(value - expected)
    gain = moved / miss if moved < miss else 1.0
    report(field, View.JUMP.value, value, expected, gain)
    report(
        field, View.LOCAL_JUMP.value, value, expected, gain * far / (state.quick_error + far / 4)
    )


@inlined
def learn(field: Record, value: float) -> None:
    state, seen, expected = field.forecast, field.seen, field.readings.usual[View.JUMP.value]
    error, usual = abs(value - expected), max(state.quick_error, state.far_error)
    usual += field.profile.least + field.profile.resolution.step / 4
    if state.doubted and error > max(_LONE * usual, 2 * field.profile.range):
        restart(field, value)  # it was a step, and the values before it would echo
    state.doubted = error > _LONE * usual and not state.doubted and seen > STRIDE
    for term in range(TERMS - 1, 0, -1):
        state.lags[term] = state.lags[term - 1]
    state.lags[0] = expected if state.doubted else value
    if seen < STRIDE:
        return
    error = min(error, field.profile.range if seen < 3 * STRIDE else _ERROR_CAP * usual)
    share = 1 / (seen - STRIDE + 1)
    state.quick_error += (error - state.quick_error) * max(share, 1 / 12)
    state.near_error += (error - state.near_error) * max(share, 1 / 40)
    state.far_error += (error - state.far_error) * max(share, 1 / 1024)
    report(field, View.ROUGH_16.value, state.quick_error, 0.0)
    calm = state.far_error / (state.near_error + state.far_error / 16 + field.profile.least)
    report(field, View.CALM_64.value, state.near_error, 2 * state.far_error, calm)


@kernel_with(fastmath={"contract"})
def _learn_terms(field: Record) -> None:
    """Add the last stride to the least-squares sums. Glitches get little weight."""
    state, values, usual_range = field.forecast, field.recent, field.profile.range
    cap, fit = _ERROR_CAP * max(state.near_error, state.far_error), field.fit
    terms, weighted = stack_array(_CELLS, np.float64), stack_array(_CELLS, np.float64)
    targets = load_eight(fit.targets, 0) * _MEMORY
    for event in range(STRIDE):
        last, at = values[TERMS - 1 + event], event * TERMS
        own = splice(load_eight(values, event) - last, TERMS - 1, state.slow - last)
        store(terms, at, own)
        error = change = values[TERMS + event] - last
        size = abs(change)
        for term in range(TERMS):
            error -= state.weights[term] * terms[unsigned(at + term)]
            size = max(size, abs(terms[unsigned(at + term)]))
        weight = (usual_range / size) ** 2 if size > usual_range else 1.0
        weight *= cap / abs(error) if abs(error) > cap > 0 else 1.0
        store(weighted, at, own * weight)
        targets = targets + own * weight * change
    store(fit.targets, 0, targets)
    for row in range(TERMS):
        moments = load_eight(fit.moments, row * TERMS) * _MEMORY
        for at in range(0, _CELLS, TERMS):
            moments = moments + load_eight(terms, at) * weighted[unsigned(at + row)]
        store(fit.moments, row * TERMS, moments)


@inner
def _refit(state: Record, fit: Record, seen: int) -> None:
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
        state.weights[row] = total / scale


@pasted
def end_stride(field: Record) -> None:
    state, profile, seen = field.forecast, field.profile, field.seen
    if seen > STRIDE:
        if seen < _SETTLED or seen // STRIDE % 3 == 0:
            _learn_terms(field)
        if seen % (16 if seen < 256 else 128) == 0:
            _refit(state, field.fit, seen)
    for value in field.tamed:
        state.slow = min(max(state.slow + (value - state.slow) / 32, profile.low), profile.high)
