"""Bursts: several events of one key, closer together than its pace makes plausible."""

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.detectors.transaction.widening import WIDENING, learn_widening
from stream_outliers.jit import kernel

_RECENT = 8

# Gaps are averaged as logarithms. That mean is pulled down by a key's own habit of clumping, so
# a card that always pays three shops in a row is not suspected for it.
PACE = np.dtype(
    [
        ("time", "f8"),
        ("gaps", "i4"),
        ("older_mean", "f4"),
        ("recent", "f4", _RECENT),
        ("further_lines", "i8"),  # events that came at once with the latest purchase's first
    ],
    align=True,
)
PACE_POOL = np.dtype(
    [
        ("gaps", "f8"),
        ("average", "f8"),
        ("resolution", "f8"),
        ("widening", WIDENING),
        ("purchases", "f8"),  # fading counts: of all, and of those with lines enough for a burst
        ("long_purchases", "f8"),
    ]
)

_FEWEST_GAPS = 4
_KEY_MEMORY, _POOL_MEMORY, _POOL_READY = 64, 20_000, 8
_LEAST_GAP = 1.0  # seconds; events stamped on arrival come in clumps finer than this
_LOG_ODDS_AT_LINE = np.log(1e8)
_NEAR, _NEAR_SHARE = 0.4, 0.01
_ROUTINELY_LONG, _FEWEST_LONG = 0.01, 2  # of purchases, and so many more


@kernel
def _log_gaps(pace: Record, pool: Record) -> tuple[float, int]:
    """The sum and the number of the key's log gaps, with the pool's average as one of them."""
    recent = min(pace.gaps, _RECENT)
    older = min(pace.gaps - recent, _KEY_MEMORY)
    pooled = 1 if pool.gaps >= _POOL_READY else 0
    total, count = pace.older_mean * older + pool.average * pooled, older + pooled + recent
    for back in range(recent):
        total += np.log(pace.recent[back] + pool.resolution)
    return total, count


@kernel
def usual_gap(pace: Record, pool: Record) -> float:
    """In seconds; NaN while too little is known."""
    total, count = _log_gaps(pace, pool)
    return np.exp(total / count) if _is_pace(pool, count) else np.nan


@kernel
def _is_pace(pool: Record, gaps: int) -> bool:
    return pool.gaps >= _POOL_READY or gaps >= _RECENT


@kernel
def _strangest_run(pace: Record, pool: Record, gap: float, detail: Floats) -> float:
    """Over runs of the latest gaps: the log odds against events at random being so close."""
    total, count = _log_gaps(pace, pool)
    span, log_factorial, strangest = gap, 0.0, 0.0
    for back in range(min(pace.gaps, _RECENT)):
        gaps = back + 2
        span += pace.recent[back]
        log_factorial += np.log(gaps)
        total -= np.log(pace.recent[back] + pool.resolution)  # a burst does not set its own pace
        count -= 1
        if gaps >= _FEWEST_GAPS and _is_pace(pool, count):
            log_odds = gaps * (total / count - np.log(span + pool.resolution)) + log_factorial
            if log_odds > strangest:
                strangest = log_odds
                detail[0], detail[1], detail[2] = gaps + 1, span, np.exp(total / count)
    return strangest


@kernel
def _is_further_line(pace: Record, pool: Record, is_simultaneous: bool, learn: bool) -> bool:
    """Where purchases often come as many lines at once, the pace is that of purchases."""
    pace.further_lines = min(pace.further_lines + 1, _RECENT) if is_simultaneous else 0
    if learn and not is_simultaneous:
        pool.purchases += 1 - pool.purchases / _POOL_MEMORY
        pool.long_purchases -= pool.long_purchases / _POOL_MEMORY
    pool.long_purchases += learn and pace.further_lines == _FEWEST_GAPS
    is_routine = pool.long_purchases > _ROUTINELY_LONG * pool.purchases + _FEWEST_LONG
    return is_simultaneous and is_routine


@kernel
def burst_score(pace: Record, pool: Record, time: float, learn: bool, detail: Floats) -> float:
    """1.0 is the line. `detail` gets the burst's events, its seconds, and the key's usual gap."""
    if np.isnan(time):
        return 0.0
    # Zero marks a key's first event. Late events count by their distance from the last one.
    gap, first, pace.time = abs(time - pace.time), pace.time == 0, time
    if _is_further_line(pace, pool, gap < _LEAST_GAP, learn) or first:
        return 0.0
    if gap > 0:  # times that are mere dates must not make a day's events simultaneous
        finest = min(pool.resolution, gap) if pool.resolution else gap
        pool.resolution = max(finest, _LEAST_GAP)
    if pool.resolution == 0:
        return 0.0
    log_odds = _strangest_run(pace, pool, gap, detail) if pace.gaps >= _FEWEST_GAPS - 1 else 0.0
    nearness = log_odds / (_LOG_ODDS_AT_LINE * (1 + pool.widening.extra))
    if learn:
        if pace.gaps >= _FEWEST_GAPS - 1:
            learn_widening(pool.widening, nearness > _NEAR, _NEAR_SHARE)
        if pace.gaps >= _RECENT:
            leaving = np.log(pace.recent[_RECENT - 1] + pool.resolution)
            pace.older_mean += (leaving - pace.older_mean) / min(
                pace.gaps - _RECENT + 1, _KEY_MEMORY
            )
        for back in range(_RECENT - 1, 0, -1):
            pace.recent[back] = pace.recent[back - 1]
        pace.recent[0], pace.gaps = gap, min(pace.gaps + 1, _RECENT + _KEY_MEMORY)
        pool.gaps = min(pool.gaps + 1, _POOL_MEMORY)
        pool.average += (np.log(gap + pool.resolution) - pool.average) / pool.gaps
    # Random events have log odds of a few; the square keeps them below any sensitivity's line.
    return nearness**2
