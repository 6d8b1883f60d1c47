"""Spend: a spree of one key's purchases, larger and closer together than is its habit.

No amount or gap need be strange alone. Each adds the log odds that it comes from a spree and not
from the habit, and the spree is over once the sum is used up: Page's CUSUM test.

A purchase is weighed by its total so far, and settled only when the next begins, so the order of
its lines does not matter.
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
        ("log_odds", "f4"),  # without the latest purchase's amount, which may yet grow
        ("quickness", "f4"),  # what the gap before that purchase added
        ("told", "f4"),  # the highest score that one of its lines was given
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
_ITEMISED = 0.1  # further lines in a key's average purchase
_DOUBT = 4  # purchases; until then, the spread of a key's lines says more than that of its totals
_FEWEST_PAUSES = 3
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
def _weight(spree: Record, pool: Record, purchase: Record) -> float:
    """The log odds that the latest purchase's total adds."""
    large = largeness(Habit(spree.median, spree.ordinary, spree.spread), purchase.total)
    # The amounts of one session are alike, so a further large one says less.
    return large * (1 - pool.in_sessions) if large > 0 and spree.events > purchase.lines else large


@kernel
def _is_reversal(spree: Record, purchase: Record) -> bool:
    return spree.events > purchase.lines and purchase.total * (spree.total - purchase.total) < 0


@kernel
def carry_on(
    spree: Record, pool: Record, purchase: Record, time: float, resolution: float, learn: bool
) -> None:
    """Settle the latest purchase, and weigh the gap to the next. Either may end the spree."""
    if not spree.events:
        return
    if _is_reversal(spree, purchase):  # such as a refund, which may begin a spree of its own
        spree.first = spree.last = purchase.time
        spree.total, spree.events, spree.log_odds = purchase.total, purchase.lines, 0.0
    spree.log_odds += _weight(spree, pool, purchase)
    if not spree.log_odds > 0:
        spree.events = 0
        return
    gap = (max(time - spree.last, spree.first - time, 0.0) + resolution) / spree.usual_gap
    shows_sessions = _QUICKER * resolution < _MEAN_GAP * spree.usual_gap
    is_second = spree.events == purchase.lines  # so a drain teaches the pool only once
    spree.quickness = _quickness(pool, gap, learn and is_second and shows_sessions)
    spree.log_odds += spree.quickness
    spree.told = 0.0
    is_short = spree.events < _MOST_EVENTS * (1 + purchase.further_lines)
    if not (gap <= _LONGEST_PAUSE and is_short and spree.log_odds > 0):
        spree.events = 0


@kernel
def begin_spree(
    spree: Record, habit: Habit, purchase: Record, time: float, usual_gap: float
) -> None:
    """Any purchase may turn out to be the first of one."""
    spree.first = spree.last = time
    spree.total = spree.log_odds = spree.quickness = spree.told = 0.0
    spree.median, spree.ordinary, spree.spread = habit
    spree.usual_gap = usual_gap
    if purchase.further_lines > _ITEMISED:  # the key's lines are smaller and closer than its totals
        spree.ordinary = max(habit.ordinary, purchase.log_total)
        trust = purchase.earlier / (purchase.earlier + _DOUBT)
        spree.spread = np.sqrt(trust * purchase.log_total_variance + (1 - trust) * habit.spread**2)
        if purchase.earlier >= _FEWEST_PAUSES:
            spree.usual_gap = max(usual_gap, np.exp(purchase.log_pause))


@kernel
def spend_score(spree: Record, pool: Record, purchase: Record, value: float, learn: bool) -> float:
    """Take in the purchase's latest line. 1.0 is the line.

    A purchase that is not itself large and soon scores 0, even in a spree.
    """
    if not (spree.spread > 0 and spree.usual_gap > 0):
        return 0.0
    spree.first, spree.last = min(spree.first, purchase.time), max(spree.last, purchase.time)
    spree.total += value
    spree.events += 1
    score, large = 0.0, _weight(spree, pool, purchase)
    is_worse = large > 0 and spree.quickness + large > _LOG_ODDS_WORSE
    if is_worse and spree.events > purchase.lines and not _is_reversal(spree, purchase):
        score = ((spree.log_odds + large) / (_LOG_ODDS_AT_LINE * (1 + pool.widening.extra))) ** 2
    # A purchase alerts once. Short of the line, where a higher sensitivity may alert, a further
    # line has to double the score.
    if spree.told <= 1 and score > min(2 * spree.told, 1.0):
        spree.told = score
    else:
        score = 0.0
    if learn:
        learn_widening(pool.widening, score > _NEAR**2, _NEAR_SHARE)
    return score
