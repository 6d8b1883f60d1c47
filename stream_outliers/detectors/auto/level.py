"""Collective anomalies: a stretch whose mean and spread are unlike those of any earlier one."""

from math import sqrt

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.calibration import CHANNEL, STRIDE, Rule, judge
from stream_outliers.detectors.auto.evidence import NOTHING, Evidence
from stream_outliers.detectors.auto.frame import from_frame
from stream_outliers.detectors.auto.search import least_of
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import kernel, stack_array, unsigned

STRETCHES = 512
SHORT, LONG = 16, 64
SHORT_RULE = Rule(margin=1.18, floor=0.035, steps=0.65, drift=0.8, habit=0.3, relief=0.75)
CORE_RULE = Rule(margin=1.25, floor=0.02, steps=0.7, drift=0.8, relief=0.75, habit=0.3)
LONG_RULE = Rule(margin=1.3, floor=0.004, steps=0.35, drift=0.8, habit=0.3, relief=0.75)

_OVERLAPPING = 2  # stretches are stored every half span, so the newest two overlap the present
_FEWEST = 4
_ONE_SPIKE = 0.6  # of the variance
# Two like stretches differ by chance, and by starting a little apart on a slope.
_CHANCE = 1.5  # standard errors
_SLIP = 0.6  # of the difference between a stretch's halves

LEVELS = np.dtype(
    [
        ("channel", CHANNEL),
        ("stored", "i8"),
        ("means", "f4", STRETCHES),
        ("spreads", "f4", STRETCHES),
    ]
)


@kernel
def _trend(stretch: Reals) -> float:
    half = len(stretch) // 2
    return stretch[half:].mean() - stretch[:half].mean()


@kernel
def _describe(
    frame: Record,
    stretch: Reals,
    found: tuple[float, float],
    usual: tuple[float, float],
    reach: float,
) -> tuple[int, float, float, float]:
    """Whether mean or spread has changed, its value, and the range that would not have alerted."""
    (mean, spread), (usual_mean, usual_spread), trend = found, usual, _trend(stretch)
    if abs(mean - usual_mean) < abs(spread - usual_spread):
        if spread < usual_spread or abs(trend) < spread:
            middle = frame.unit * usual_spread
            low, high = max(middle - reach, 0.0), middle + reach
            return Reason.SPREAD_CHANGE.value, frame.unit * spread, low, high
        mean, usual_mean = mean + trend / 2, mean - trend / 2  # the spread is that of a step
    middle = from_frame(frame, usual_mean)
    return Reason.LEVEL_SHIFT.value, from_frame(frame, mean), middle - reach, middle + reach


@kernel
def mean_and_spread(stretch: Reals) -> tuple[float, float]:
    total = squares = 0.0
    for value in stretch:
        offset = np.float64(value) - stretch[0]
        total += offset
        squares += offset * offset
    shift = total / len(stretch)
    return stretch[0] + shift, sqrt(max(squares / len(stretch) - shift * shift, 0.0))


@kernel
def core_of(stretch: Reals) -> tuple[float, float]:
    """The mean and spread of the middle half of a short stretch, which spikes cannot move."""
    ordered = stack_array(SHORT, np.float32)
    for index in range(SHORT):
        rank, value = 0, stretch[unsigned(index)]
        for other in range(SHORT):
            before = stretch[unsigned(other)]
            rank += (before < value) | ((before == value) & (other < index))
        ordered[unsigned(rank)] = value
    return mean_and_spread(ordered[SHORT // 4 : SHORT - SHORT // 4])


@kernel
def _is_one_spike(stretch: Reals) -> bool:
    """Does one value make most of the spread? Then the channels for single events judge it."""
    (mean, spread), furthest = mean_and_spread(stretch), 0.0
    for value in stretch:
        furthest = max(furthest, abs(value - mean))
    return furthest**2 > _ONE_SPIKE * len(stretch) * spread**2


@kernel
def _second_nearest(levels: Record, mean: float, spread: float) -> tuple[int, float]:
    """Where it is stored, and how far off. One earlier fault is thus no excuse for another."""
    means, spreads, point = levels.means, levels.spreads, (np.float32(mean), np.float32(spread))
    gaps = stack_array(STRETCHES, np.float32)[: min(levels.stored, STRETCHES)]
    for index in range(len(gaps)):
        at = unsigned(index)
        gaps[at] = (means[at] - point[0]) ** 2 + (spreads[at] - point[1]) ** 2
    for back in range(_OVERLAPPING):
        gaps[(levels.stored - 1 - back) % STRETCHES] = np.inf
    gaps[least_of(gaps)] = np.inf
    nearest = least_of(gaps)
    return nearest, sqrt(np.float64(gaps[nearest]))


@kernel
def judge_level(
    levels: Record, rule: Rule, field: Record, stretch: Reals, robust: bool
) -> Evidence:
    """Score the latest stretch by its second nearest; if `robust`, by its core's mean alone."""
    span = len(stretch)
    (mean, spread), least = mean_and_spread(stretch), _SLIP * abs(_trend(stretch))
    if robust:
        mean, core_spread = core_of(stretch)
        spread, least = 0.0, max(least, 2 * core_spread)
    means, spreads, evidence = levels.means, levels.spreads, NOTHING
    if levels.stored >= _FEWEST + _OVERLAPPING:
        nearest, gap = _second_nearest(levels, mean, spread)
        usual = means[nearest] + 0.0, spreads[nearest] + 0.0
        least = max(least, _CHANCE * min(spread, usual[1]) / sqrt(span))
        distance, events = gap * field.frame.unit, max(span // 4, STRIDE)
        reach = judge(levels.channel, rule, field.profile, distance, events)
        reach = max(reach, least * field.frame.unit)
        if robust or not (distance > reach / 2 and _is_one_spike(stretch)):
            reason, measured, low, high = _describe(
                field.frame, stretch, (mean, spread), usual, reach
            )
            evidence = Evidence(distance / reach, reason, span + events, measured, low, high)
    if field.seen % (span // 2) == 0:
        means[levels.stored % STRETCHES], spreads[levels.stored % STRETCHES] = mean, spread
        levels.stored += 1
    return evidence
