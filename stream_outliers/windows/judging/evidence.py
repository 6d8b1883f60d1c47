"""How surprising a field's last few windows are, taken together over several spans.

Real traffic strays further than chance allows, and for longer. Each span learns by how much.
"""

from math import log, sqrt

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.jit import kernel
from stream_outliers.windows.judging.trial import (
    COUNT,
    SHARE,
    TRIAL,
    deviance,
    nearest,
    settle_variance,
)

WARM_UP = 32  # windows
_DECAYS = np.array([0.0, 0.6, 0.85, 0.97])
_SPANS = 1 / (1 - np.append(_DECAYS, _DECAYS[1]))
LONGEST, STEP = len(_DECAYS) - 1, len(_DECAYS)  # the step sets the last few against those before

_LINE = 5.0  # standard deviations
_BLOCK, _PAST_PEAKS = 64, 1.7  # the line is at least this far above the usual peak of a block
_SUSPECT, _LOW_TRUST = 2.2, 0.1
_STEP_EVENTS = 200  # fewer tell no level
_QUARTER_HOUR, _WEEK = 900.0, 7 * 86_400.0

# Fading sums, of squared errors and of the two things that they may grow with.
_SPREAD = np.dtype([("errors", "f8"), ("variances", "f8"), ("loads", "f8"), ("latest", "f8")])
EVIDENCE = np.dtype(
    [
        ("seen", "i8"),  # windows learned from
        ("is_even", "i8"),  # a count that is much the same in every window
        ("pools", TRIAL, STEP + 1),
        ("spreads", _SPREAD, STEP + 1),
        ("level", "f8"),  # that the step was measured from, over the expectation
        ("peaks", "f8", 2),  # below and above, in this block
        ("usual_peaks", "f8", 2),
    ]
)


@kernel
def dispersion(evidence: Record, span: int) -> float:
    """How many times the variance of chance a tally has shown."""
    spread = evidence.spreads[span]
    return spread.errors / spread.variances if spread.variances > 0 else 1.0


@kernel
def is_regular(evidence: Record) -> bool:
    """Do its events come by the clock, rather than by chance?"""
    return evidence.is_even and evidence.spreads[0].variances > 8 and dispersion(evidence, 0) < 0.5


@kernel
def novelty(evidence: Record, span: int, pool: Record) -> float:
    """One over the number of windows like this one that have been learned from."""
    spread = evidence.spreads[span]
    if not spread.variances > 0 or (pool.load > 0 and not spread.loads > 0):
        return 1.0
    return max(pool.variance / spread.variances, pool.load**2 / spread.loads if pool.load else 0.0)


@kernel
def variance_of(evidence: Record, span: int, pool: Record) -> float:
    spread, load = evidence.spreads[span], pool.load**2
    by_load = load / spread.loads if spread.loads > 0 else 0.0
    if pool.kind > SHARE:
        if not spread.variances > 0:
            return 1e300
        share = novelty(evidence, span, pool)
        return spread.errors * share * (1 + ((13 + 3 * _SPANS[span]) * min(share, 1.0)) ** 2)
    times = dispersion(evidence, span)
    if times > 1:
        excess = max((times - 1) * pool.variance, (spread.errors - spread.variances) * by_load)
        return pool.variance + excess * (1 + 8 * _SPANS[span] / (evidence.seen + 1))
    is_steady = pool.kind == COUNT and is_regular(evidence)
    return pool.variance * (min(max(2 * times, 0.25), 1.0) if is_steady else 1.0)


@kernel
def forget(evidence: Record) -> None:
    """The last windows, but not what has been learned."""
    for pool in evidence.pools:
        pool.value = pool.low = pool.high = pool.doubt = pool.load = 0.0
        pool.events = pool.seconds = pool.low_variance = pool.high_variance = 0.0


@kernel
def _pool(pool: Record, trial: Record, decay: float) -> None:
    pool.low_variance = decay * decay * pool.low_variance + trial.low_variance
    pool.high_variance = decay * decay * pool.high_variance + trial.high_variance
    pool.value, pool.events = decay * pool.value + trial.value, decay * pool.events + trial.events
    pool.low, pool.high = decay * pool.low + trial.low, decay * pool.high + trial.high
    pool.doubt, pool.load = decay * pool.doubt + trial.doubt, decay * pool.load + trial.load
    pool.kind, pool.seconds = trial.kind, decay * pool.seconds + trial.seconds
    settle_variance(pool)


@kernel
def _pool_step(evidence: Record) -> bool:
    """A busy key's days differ by more than a fault that comes within one of them does."""
    last, long, step = evidence.pools[1], evidence.pools[LONGEST], evidence.pools[STEP]
    before = long.value - last.value
    if last.kind != COUNT or before < _STEP_EVENTS:
        return False
    level = before / min(max(before, long.low - last.low), max(long.high - last.high, 1.0))
    step.kind, step.value, step.seconds, evidence.level = COUNT, last.value, last.seconds, level
    step.low, step.high, step.load = level * last.low, level * last.high, level * last.load
    step.variance, step.doubt = level * last.variance + step.load**2 / before, step.load / 100
    return (last.value - nearest(last)) * (step.value - nearest(step)) >= 0


@kernel
def _line(evidence: Record, side: int, seconds: float) -> float:
    """Shorter windows have more chances in a day, so each must be surer."""
    by_chance = sqrt(_LINE**2 + 2 * log(max(_QUARTER_HOUR / seconds, 1.0)))
    return max(by_chance, _PAST_PEAKS * evidence.usual_peaks[side])


@kernel
def weigh(evidence: Record, trial: Record) -> tuple[float, int]:
    """Take a window in. Returns the greatest surprise, in lines and with its sign, and its span."""
    best, lead, least = 0.0, 0, 0.0
    for span in range(STEP + 1):
        pool, spread = evidence.pools[span], evidence.spreads[span]
        if span < STEP:
            _pool(pool, trial, _DECAYS[span])
        elif not _pool_step(evidence):
            spread.latest = 0.0
            break
        variance = variance_of(evidence, span, pool)
        if span < STEP:  # more windows never make it surer than independent ones would
            variance = max(variance, least * pool.variance)
            least = variance / pool.variance
        spread.latest = variance + pool.doubt**2
        if span == STEP and spread.variances < WARM_UP / 2 * pool.variance:
            break
        expected = nearest(pool)
        surprise, side = sqrt(deviance(pool, expected, spread.latest)), int(pool.value > expected)
        line = _line(evidence, side, trial.seconds)
        if surprise / line > abs(best):
            best, lead = (2 * side - 1) * surprise / line, span
    return best, lead


@kernel
def trust(evidence: Record) -> float:
    """How much the latest window may teach. A fault that creeps in must not pass for noise."""
    for span in range(LONGEST - 1, STEP if evidence.seen > 8 * WARM_UP else 0):
        pool, variance = evidence.pools[span], evidence.spreads[span].latest
        if pool.kind > SHARE and (pool.value - nearest(pool)) ** 2 > _SUSPECT**2 * variance:
            return _LOW_TRUST
    return 1.0


@kernel
def learn(evidence: Record, surprise: float, seconds: float) -> None:
    """From the window that was just weighed, which showed no fault."""
    evidence.seen += 1
    # A tally's first errors are those of a calendar that was still empty, and so fade sooner.
    memory = 8 + evidence.seen / (2 if evidence.pools[0].kind <= SHARE else 1)
    weight = trust(evidence)
    kept = 1 - weight / min(memory, max(_WEEK / seconds, 1024), 16_384)
    for span in range(STEP + 1):
        pool, spread = evidence.pools[span], evidence.spreads[span]
        if spread.latest > 0:
            error = (pool.value - nearest(pool)) ** 2
            if evidence.seen > max(WARM_UP, 4 * _SPANS[span]):
                error = min(error, (6 if span == LONGEST or weight < 1 else 16) * spread.latest)
            spread.errors = kept * spread.errors + weight * error
            spread.variances = kept * spread.variances + weight * pool.variance
            spread.loads = kept * spread.loads + weight * pool.load**2
    side = int(surprise > 0)
    line = _line(evidence, side, seconds)
    if evidence.seen > WARM_UP and weight == 1:
        evidence.peaks[side] = max(evidence.peaks[side], min(abs(surprise), 1.0) * line)
    if evidence.seen % _BLOCK == 0:
        for side in range(2):
            rate = 1 / min(evidence.seen // _BLOCK + 1, 12)
            evidence.usual_peaks[side] += rate * (evidence.peaks[side] - evidence.usual_peaks[side])
            evidence.peaks[side] = 0.0
