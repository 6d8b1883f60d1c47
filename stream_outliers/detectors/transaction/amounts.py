"""Amounts: each against its key's earlier ones, on a log scale."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.batch import MAX_SENSITIVITY
from stream_outliers.detectors.contract import RANGE_IN_SDS, Runs, Verdicts
from stream_outliers.detectors.sorted_window import count_below, kth_gap, quantile
from stream_outliers.detectors.transaction.purchases import PURCHASE, PURCHASE_POOL
from stream_outliers.detectors.transaction.spend import SPREE, SPREE_POOL, Habit
from stream_outliers.detectors.transaction.widening import WIDENING, learn_widening
from stream_outliers.jit import kernel

_WINDOW = 64
_TICKS = 1024  # to one unit of log amount, so that an amount fits in 16 bits
AMOUNTS = np.dtype(
    [
        ("seen", "i8"),
        ("origin", "f8"),
        ("ordered", "i2", _WINDOW),
        ("turns", "u1", _WINDOW),  # at which each of those leaves; half the size of a ring of them
        ("spree", SPREE),
        ("purchase", PURCHASE),
    ]
)
AMOUNT_POOL = np.dtype(
    [
        ("events", "f8"),
        ("average", "f8"),  # of log amounts, over all keys
        ("variance", "f8"),
        ("spreads", "f8"),
        ("spread", "f8"),  # of log amounts within one key
        ("widenings", WIDENING, 4),  # for keys with no, a little, some and much history
        ("sprees", SPREE_POOL),
        ("purchases", PURCHASE_POOL),
    ]
)

_NEIGHBOURS = 8  # an amount is ordinary once this many like it are in the window
_FEWEST_FOR_HABIT = 3
_LINE = 4.1  # spreads
_FIRST_LINE = 4.5  # standard deviations of the pool, for a key's first amount
_LEAST_SPREAD = 0.05  # a price that never moved may still move by a fifth
_POOL_MEMORY = 20_000
_SPREADS_NEEDED, _AMOUNTS_NEEDED = 7, 30  # in the pool, to judge later amounts and first ones
_NEAR, _NEAR_SHARE = 0.6, 0.025
_IQR_IN_SDS = 1.349


@kernel
def _own_spread(window: np.ndarray) -> float:
    return (quantile(window, 0.75) - quantile(window, 0.25)) / (_IQR_IN_SDS * _TICKS)


@kernel
def _doubt(events: float) -> float:
    """How much wider than it looks a spread may be that rests on so few events."""
    return 1 + 8 / events


@kernel
def _widening(amounts: Record, pool: Record) -> Record:
    return pool.widenings[(amounts.seen > 0) + (amounts.seen > 3) + (amounts.seen > 15)]


@kernel
def _room_for_lines(amounts: Record) -> float:
    """Each line is a chance to alert. With this, a purchase of many has about the chance of one."""
    further = amounts.purchase.further_lines
    return np.sqrt(1 + 2 * np.log1p(further) / _LINE**2) if further else 1.0


@kernel
def _reach(window: np.ndarray, pool: Record) -> float:
    """How far a log amount may lie from the key's earlier ones; NaN while nothing is known."""
    if pool.spreads < _SPREADS_NEEDED:
        return np.nan
    # A few amounts say little about spread, but a key may well be wilder than the rest.
    held, own = len(window), _own_spread(window)
    blend = pool.spread + 0.5 * held / (held + 16) * (own - pool.spread)
    spread = max(blend, 0.8 * own * held / (held + 4)) * _doubt(pool.spreads)
    # With few amounts, the neighbours lie nearer the middle, and the middle is itself unsure.
    return (_LINE + 2 / np.sqrt(held)) * max(spread, _LEAST_SPREAD)


@kernel
def _neighbours(held: int) -> int:
    return min((held + 1) // 2, _NEIGHBOURS)


@kernel
def habit_of(amounts: Record, pool: Record) -> Habit:
    window = amounts.ordered[: min(amounts.seen, _WINDOW)]
    if len(window) < _FEWEST_FOR_HABIT:
        return Habit(np.nan, np.nan, np.nan)
    spread = _reach(window, pool) * (1 + _widening(amounts, pool).extra) / _LINE
    median = amounts.origin + quantile(window, 0.5) / _TICKS
    # Amounts that the key has often paid, such as its bills, are not large for it.
    often = amounts.origin + window[len(window) - _neighbours(len(window))] / _TICKS
    return Habit(median, max(median, often - spread), spread)


@kernel
def _compare(amounts: Record, pool: Record, amount: float) -> tuple[float, float, float]:
    """A log amount's score, and the range in which it would be below 1."""
    held = min(amounts.seen, _WINDOW)
    widened = (1 + _widening(amounts, pool).extra) * _room_for_lines(amounts)
    if held == 0:
        spread = max(np.sqrt(pool.variance) * _doubt(pool.events), _LEAST_SPREAD)
        reach = _FIRST_LINE * spread * widened if pool.events >= _AMOUNTS_NEEDED else np.nan
        return abs(amount - pool.average) / reach, pool.average - reach, pool.average + reach
    window, k = amounts.ordered[:held], _neighbours(held)
    reach, ticks = _reach(window, pool) * widened * _TICKS, (amount - amounts.origin) * _TICKS
    score = kth_gap(window, ticks, k) / reach
    low, high = window[k - 1] - reach, window[held - k] + reach
    if score > 1 and low <= ticks <= high:  # between two usual prices: name the commoner
        below = count_below(window, ticks)
        if 2 * below >= held:
            low, high = min(low, window[below - k]), window[below - k] + reach
        else:
            low, high = window[below + k - 1] - reach, max(high, window[below + k - 1])
    return score, amounts.origin + low / _TICKS, amounts.origin + high / _TICKS


@kernel
def size_of(amounts: Record, pool: Record, amount: float) -> float:
    """In money, not its logarithm: an amount that is too small is never far off."""
    window = amounts.ordered[: min(amounts.seen, _WINDOW)]
    if len(window) < _NEIGHBOURS:
        return 0.0
    spread = max(_own_spread(window), pool.spread, _LEAST_SPREAD)
    excess = amount - amounts.origin - quantile(window, 0.5) / _TICKS
    return abs(np.expm1(excess)) / (2 * np.sinh(RANGE_IN_SDS / 2 * spread))


@kernel
def _slide(amounts: Record, ticks: float) -> None:
    """Put an amount in its place in the window, from which the oldest leaves if it is full."""
    ordered, turns, turn = amounts.ordered, amounts.turns, amounts.seen % _WINDOW
    free = last = min(amounts.seen, _WINDOW - 1)
    while amounts.seen >= _WINDOW and free > 0 and turns[free] != turn:
        free -= 1
    while free > 0 and ordered[free - 1] > ticks:
        ordered[free], turns[free] = ordered[free - 1], turns[free - 1]
        free -= 1
    while free < last and ordered[free + 1] <= ticks:
        ordered[free], turns[free] = ordered[free + 1], turns[free + 1]
        free += 1
    ordered[free], turns[free] = ticks, turn


@kernel
def _learn(amounts: Record, pool: Record, amount: float) -> None:
    held = min(amounts.seen, _WINDOW)
    if held == 0:
        amounts.origin = amount
    ticks = min(max(np.rint((amount - amounts.origin) * _TICKS), -32_000.0), 32_000.0)
    _slide(amounts, ticks)
    amounts.seen += 1

    pool.events = min(pool.events + 1, _POOL_MEMORY)
    gap = amount - pool.average
    pool.average += gap / pool.events
    pool.variance += (gap * (amount - pool.average) - pool.variance) / pool.events
    if held:
        # Few values understate their quartiles' distance by about this factor.
        size = min(amounts.seen, _WINDOW)
        spread = _own_spread(amounts.ordered[:size]) * size / (size - 1.2)
        if spread > 0 or size < _WINDOW:  # or one busy key with a fixed price would speak for all
            pool.spreads = min(pool.spreads + 1, _POOL_MEMORY)
            pool.spread += (spread - pool.spread) / pool.spreads


@kernel
def judge_amount(
    amounts: Record, pool: Record, runs: Runs, verdicts: Verdicts, row: int, field: int
) -> float:
    """Refunds are judged by their size. Zero has no logarithm, and is never strange."""
    value = runs.values[row, field]
    verdicts.low[row, field] = verdicts.high[row, field] = np.nan
    if not abs(value) > 0:
        return 0.0 if value == 0 else np.nan
    amount = np.log(abs(value))
    score, low, high = _compare(amounts, pool, amount)
    if not np.isnan(score):
        near, far = np.sign(value) * np.exp(low), np.sign(value) * np.exp(min(high, 300.0))
        verdicts.low[row, field], verdicts.high[row, field] = min(near, far), max(near, far)
    if score * MAX_SENSITIVITY > 1 and score > verdicts.blame[row, verdicts.blame[row].argmax()]:
        verdicts.size[row] = size_of(amounts, pool, amount)
    if runs.learn[row]:
        if not np.isnan(score):
            is_near = score * _room_for_lines(amounts) > _NEAR  # or the pool would take it back
            learn_widening(_widening(amounts, pool), is_near, _NEAR_SHARE)
        _learn(amounts, pool, amount)
    return score
