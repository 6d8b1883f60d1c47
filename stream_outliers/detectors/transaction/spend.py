"""Spend: a spree of one key's amounts, larger and closer together than is its habit.

No amount or gap need be strange alone. Each adds the log odds that it comes from a spree and not
from the habit, and the spree is over once the sum is used up: Page's CUSUM test.
"""

from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.transaction.widening import WIDENING, learn_widening
from stream_outliers.jit import kernel


class Habit(NamedTuple):
    """A key's log amounts. All are NaN while nothing is known."""

    median: float
    ordinary: float  # from which an amount's largeness is measured
    spread: float


SPREE = np.dtype(
    [
        ("first", "f8"),  # epoch seconds
        ("last", "f8"),
        ("total", "f8"),
        ("events", "i4"),  # 0 if there is no spree
        ("log_odds", "f4"),
        # The habit and the usual gap as they were before it, since a spree soon moves them.
        ("median", "f4"),
        ("ordinary", "f4"),
        ("spread", "f4"),
        ("usual_gap", "f4"),
    ]
)
SPREE_POOL = np.dtype(
    [
        ("gaps", "f8"),
        ("in_sessions", "f8"),  # the share of gaps that are as short as a spree's, by habit
        ("widening", WIDENING),
        ("sprees", "f8"),
        ("itemised", "f8"),  # the share of sprees whose second event came with the first
    ]
)

_LARGER = 2.0  # a spree's amounts are taken to be larger by this many spreads,
_QUICKER = 18.0  # and to come this many times as fast
_FURTHEST = 3.5  # spreads; so no one amount, however wild, makes a spree of its neighbours
_LEAST_SPREAD = 0.3  # a fixed price that rises by a third is not yet much money
_MEAN_GAP = 1.781  # of random arrivals, in geometric means
_LONGEST_PAUSE = 0.5  # usual gaps
_MOST_EVENTS = 32  # by then they are half of the habit
_POOL_MEMORY, _FEWEST_IN_SESSIONS = 2000, 0.01
_ROUTINELY_ITEMISED = 0.01
_LOG_ODDS_WORSE = 2.0  # so the owner's next payment after a drain is not taken for more of it
_LOG_ODDS_AT_LINE = np.log(1e5)
_NEAR, _NEAR_SHARE = 0.4, 0.005


@kernel
def largeness(habit: Habit, value: float) -> float:
    """The log odds that an amount belongs to a spree; NaN if it is zero or missing."""
    if not (abs(value) > 0 and habit.spread > 0):
        return np.nan
    spreads = (np.log(abs(value)) - habit.ordinary) / max(habit.spread, _LEAST_SPREAD)
    return _LARGER * (min(spreads, _FURTHEST) - _LARGER / 2)


@kernel
def _quickness(pool: Record, gap: float, learn: bool) -> float:
    """The log odds that a gap, in usual gaps, is a spree's. Where all pay in sessions, it is 0."""
    share = max(pool.in_sessions, _FEWEST_IN_SESSIONS)
    odds = _QUICKER * np.exp((1 - _QUICKER) * gap / _MEAN_GAP)
    odds /= share * odds + 1 - share
    if learn:
        pool.gaps = min(pool.gaps + 1, _POOL_MEMORY)
        pool.in_sessions += (share * odds - pool.in_sessions) / (pool.gaps + _MOST_EVENTS)
    return np.log(odds)


@kernel
def _is_further_line(pool: Record, is_simultaneous: bool, learn: bool) -> bool:
    """Where purchases come as several lines at once, each is one decision and is weighed once."""
    if learn:
        pool.sprees = min(pool.sprees + 1, _POOL_MEMORY)
        pool.itemised += (is_simultaneous - pool.itemised) / pool.sprees
    return is_simultaneous and pool.itemised >= _ROUTINELY_ITEMISED


@kernel
def _extend(
    spree: Record, pool: Record, value: float, time: float, resolution: float, learn: bool
) -> bool:
    """Take in a further amount, or end the spree. Returns whether this one made it worse."""
    pause = max(time - spree.last, spree.first - time, 0.0)
    gap = (pause + resolution) / spree.usual_gap
    teaches = learn and spree.events == 1  # so a drain teaches the pool only once
    quick = large = 0.0
    if not _is_further_line(pool, abs(time - spree.last) < resolution, teaches):
        shows_sessions = _QUICKER * resolution < _MEAN_GAP * spree.usual_gap
        quick = _quickness(pool, gap, teaches and shows_sessions)
        large = largeness(Habit(spree.median, spree.ordinary, spree.spread), value)
        if large > 0:  # the amounts of one session are alike, so a further large one says less
            large *= 1 - pool.in_sessions
    goes_on = gap <= _LONGEST_PAUSE and spree.events < _MOST_EVENTS and value * spree.total > 0
    if not (goes_on and spree.log_odds + quick + min(large, 0.0) > 0):
        spree.events = 0
        return False
    spree.first, spree.last = min(spree.first, time), max(spree.last, time)
    spree.total += value
    spree.events += 1
    spree.log_odds += quick + large
    return large > 0 and quick + large > _LOG_ODDS_WORSE


@kernel
def begin_spree(spree: Record, habit: Habit, value: float, time: float, usual_gap: float) -> None:
    if np.isnan(usual_gap):
        return
    spree.first = spree.last = time
    spree.total, spree.events, spree.log_odds = value, 1, largeness(habit, value)
    spree.median, spree.ordinary, spree.spread = habit
    spree.usual_gap = usual_gap


@kernel
def spend_score(
    spree: Record, pool: Record, value: float, time: float, resolution: float, learn: bool
) -> float:
    """1.0 is the line. An amount that is not itself large and soon scores 0, even in a spree."""
    is_worse = spree.events > 0 and _extend(spree, pool, value, time, resolution, learn)
    nearness = spree.log_odds / (_LOG_ODDS_AT_LINE * (1 + pool.widening.extra)) if is_worse else 0.0
    if learn:
        learn_widening(pool.widening, nearness > _NEAR, _NEAR_SHARE)
    return nearness**2
