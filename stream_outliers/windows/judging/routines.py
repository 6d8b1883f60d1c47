"""A departure that has come at the same hour on the last two days, or weeks, is routine."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.jit import kernel
from stream_outliers.windows.judging.trial import SHARE, nearest, settle_variance

_DAY, _WEEK = 24, 7 * 24
_HOURS = 2 * _WEEK + 1
_MARGIN = 1.5
_NOISE = 10.0  # standard deviations, at the first departure

# For each hour, the greatest departure below and above, as a share of the load plus `least`.
ROUTINES = np.dtype([("hour", "i8"), ("least", "f8"), ("departures", "f4", (_HOURS, 2))])


@kernel
def _allowance(routines: Record, hour: int, side: int) -> float:
    past, most = routines.departures, 0.0
    for back in _DAY, _WEEK:
        most = max(
            most, min(past[(hour - back) % _HOURS, side], past[(hour - 2 * back) % _HOURS, side])
        )
    return _MARGIN * most


@kernel
def turn(routines: Record, hour: int) -> None:
    for skipped in range(max(routines.hour, hour - _HOURS), hour):
        routines.departures[(skipped + 1) % _HOURS] = 0.0
    routines.hour = max(routines.hour, hour)


@kernel
def note(routines: Record, trial: Record, deviation: float) -> None:
    departure, hour = abs(trial.value - nearest(trial)), routines.departures[trial.hour % _HOURS]
    if not routines.least:
        routines.least = max(_NOISE * deviation, departure / 100) if trial.kind > SHARE else 1.0
    side = int(trial.value > trial.high)
    hour[side] = max(hour[side], min(departure / (trial.load + routines.least), 1e30))


@kernel
def allow(routines: Record, trial: Record) -> None:
    """Widen the expectation by what is routine at this hour."""
    scale, low, high = trial.load + routines.least, trial.low, trial.high
    trial.low -= scale * _allowance(routines, trial.hour, 0)
    trial.high += scale * _allowance(routines, trial.hour, 1)
    if trial.kind <= SHARE:
        trial.low = max(trial.low, 0.0)
        if trial.kind == SHARE:
            trial.high = min(trial.high, trial.events)
            trial.low_variance *= (trial.events - trial.low) / (trial.events - low)
        trial.high_variance *= max(trial.high / high, 1.0)
        settle_variance(trial)
