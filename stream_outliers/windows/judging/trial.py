"""One field of one window, beside what was expected of it."""

from math import asin, ceil, floor, log, log1p, pi, sin, sqrt

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.jit import kernel

COUNT, SHARE, MEAN, SUM, RATE = range(5)  # the kinds of field; the first two are tallies

# Of a share, the numbers are of its events that have the value.
TRIAL = np.dtype(
    [
        ("value", "f8"),
        ("low", "f8"),  # the expectation, which is a range where earlier weeks disagree
        ("high", "f8"),
        ("variance", "f8"),  # by chance alone; of a mean or a sum, only relative to other windows
        ("low_variance", "f8"),  # the same at each end of the expectation
        ("high_variance", "f8"),
        ("doubt", "f8"),  # an error in the expectation that further windows do not average out
        ("load", "f8"),  # the level that larger errors come with
        ("events", "f8"),
        ("range", "f8"),  # a departure that has a size of 1; of a tally, only whether it is known
        ("time", "f8"),
        ("seconds", "f8"),
        ("hour", "i8"),  # local, since the epoch
        ("kind", "i8"),
        ("learn", "?"),
        ("is_odd", "?"),  # far from the expectation, though that may be routine
    ],
    align=True,
)

_TAIL = 20.0  # degrees of freedom
BAND = 3.5  # standard deviations
_TINY = 1e-9


@kernel
def nearest(trial: Record) -> float:
    """The expectation that is kindest to the value."""
    return min(max(trial.value, trial.low), trial.high)


@kernel
def settle_variance(trial: Record) -> None:
    """To that at the nearest expectation."""
    width = trial.high - trial.low
    part = (nearest(trial) - trial.low) / width if width > 0 else 0.0
    trial.variance = trial.low_variance + part * (trial.high_variance - trial.low_variance)


@kernel
def poisson_deviance(count: float, expected: float) -> float:
    expected = max(expected, _TINY)
    return 2 * ((count * log(count / expected) if count > _TINY else 0.0) - count + expected)


@kernel
def deviance(trial: Record, expected: float, variance: float) -> float:
    """The square of the Gaussian deviation that is as unlikely as the value is."""
    value = trial.value
    if value == expected:
        return 0.0
    if trial.kind > SHARE:
        return _TAIL * log1p((value - expected) ** 2 / variance / _TAIL)
    expected = max(expected, _TINY)
    if trial.kind == SHARE:
        others = max(trial.events - expected, _TINY)
        both = poisson_deviance(value, expected) + poisson_deviance(trial.events - value, others)
        return max(both * min(expected * others / trial.events / variance, 1.0), 0.0)
    if variance < 1.001 * trial.variance:
        return max(poisson_deviance(value, expected) * expected / variance, 0.0)
    # Events that come in bursts: negative binomial, in units that chance alone would give.
    unit = trial.variance / expected
    count, expected = value / unit, expected / unit
    shape = expected / (variance / trial.variance - 1)
    return max(
        poisson_deviance(count, expected) - poisson_deviance(count + shape, expected + shape), 0.0
    )


@kernel
def band(trial: Record, variance: float) -> tuple[float, float]:
    """The values that would be no surprise in this one window."""
    reach = BAND * sqrt(variance)
    if trial.kind > SHARE:
        return trial.low - reach, trial.high + reach
    usual = max(nearest(trial), _TINY)
    if trial.kind == COUNT:
        reach /= 2 * sqrt(max(usual, trial.variance / 2))
        low, high = max(sqrt(trial.low) - reach, 0.0) ** 2, (sqrt(trial.high) + reach) ** 2
        return min(ceil(low), floor(trial.low)), max(floor(high), ceil(trial.high))
    events = trial.events
    reach /= 2 * sqrt(max(usual * (events - usual), events * trial.variance / 2))
    low = max(asin(sqrt(trial.low / events)) - reach, 0.0)
    high = min(asin(sqrt(trial.high / events)) + reach, pi / 2)
    return sin(low) ** 2, sin(high) ** 2
