"""The detector that weighs a transaction's amounts, its pace, its spend and its categories.

Most keys have little history, so each leans on pools that all keys of a partition feed, and is
judged from its first event. A key's state is a few hundred bytes.
"""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import Detector, Runs, Verdicts
from stream_outliers.detectors.reasons import Reason
from stream_outliers.detectors.transaction.amounts import (
    AMOUNT_POOL,
    AMOUNTS,
    habit_of,
    judge_amount,
    size_of,
)
from stream_outliers.detectors.transaction.bursts import PACE, PACE_POOL, burst_score, usual_gap
from stream_outliers.detectors.transaction.categories import (
    KNOWN_VALUES,
    VALUE_POOL,
    category_score,
    holders,
    learn_category,
)
from stream_outliers.detectors.transaction.purchases import (
    add_line,
    begin_purchase,
    is_further_line,
)
from stream_outliers.detectors.transaction.spend import (
    begin_spree,
    carry_on,
    largeness,
    spend_score,
)
from stream_outliers.jit import array_at, inlined, kernel
from stream_outliers.records import record_type

_FIELD_BYTES, _PACE_BYTES, _PACE_POOL_BYTES = AMOUNTS.itemsize, PACE.itemsize, PACE_POOL.itemsize


@inlined
def _judge_spend(
    amounts: Record, pool: Record, pace: Record, pace_pool: Record, runs: Runs, row: int, field: int
) -> tuple[float, float]:
    """The spend's score and the amount's largeness, before the amount and its gap are learned."""
    spree, purchase, habit = amounts.spree, amounts.purchase, habit_of(amounts, pool)
    value, time, learn = runs.values[row, field], runs.times[row], runs.learn[row]
    score, large, resolution = 0.0, largeness(habit, value), pace_pool.resolution
    if abs(value) > 0 and not np.isnan(time):
        if not is_further_line(purchase, pool.purchases, time, resolution, learn):
            carry_on(spree, pool.sprees, purchase, time, resolution, learn)
            begin_purchase(purchase, time, resolution, learn)
            if not spree.events:
                begin_spree(spree, habit, purchase, time, usual_gap(pace, pace_pool))
        add_line(purchase, value, time)
        score = spend_score(spree, pool.sprees, purchase, value, learn)
    return score, large if large > 0 else 0.0


@inlined
def _takes_over(verdicts: Verdicts, row: int, score: float) -> bool:
    """Weigh in a further score. Past the line it says more than those before it, and is told."""
    highest = verdicts.score[row]
    if score > 0 and not highest >= score:
        verdicts.score[row] = score
        return True
    return score > 1


@inlined
def _judge_categories(
    known: np.ndarray, pools: np.ndarray, runs: Runs, verdicts: Verdicts, row: int, large: float
) -> None:
    worst, detail = 0.0, verdicts.detail[row]
    for index in range(len(known)):
        code, pool = runs.categories[row, index], pools[index]
        score = category_score(known[index], pool, code, large)
        if score > worst and _takes_over(verdicts, row, score):
            worst, verdicts.reason[row] = score, Reason.CATEGORY.value
            detail[0], detail[1], detail[2] = index, holders(pool, code) + 1, pool.keys
        if runs.learn[row]:
            learn_category(known[index], pool, code)


@inlined
def _tell_spend(
    amounts: Record, pool: Record, resolution: float, verdicts: Verdicts, row: int, field: int
) -> None:
    spree, detail = amounts.spree, verdicts.detail[row]
    verdicts.span[row] = spree.events
    verdicts.blame[row, field] += verdicts.score[row]
    verdicts.usual[row] = np.sign(spree.total) * np.exp(spree.median)
    verdicts.size[row] = size_of(amounts, pool, np.log(abs(spree.total)))
    seconds = max(spree.last - spree.first, resolution)
    detail[0], detail[1], detail[2] = spree.total, seconds, spree.usual_gap


@kernel
def _score_runs(runs: Runs, verdicts: Verdicts) -> None:
    pools, categories = runs.shared, runs.categories.shape[1]
    for run in range(len(runs.states)):
        width = runs.values.shape[1]
        while width and pools[run, width - 1] == 0:
            width -= 1
        fields = array_at(runs.states[run], width, AMOUNTS)
        own, shared = runs.states[run] + width * _FIELD_BYTES, pools[run, -1]
        pace, pace_pool = array_at(own, 1, PACE)[0], array_at(shared, 1, PACE_POOL)[0]
        known = array_at(own + _PACE_BYTES, categories, KNOWN_VALUES)
        value_pools = array_at(shared + _PACE_POOL_BYTES, categories, VALUE_POOL)
        for row in range(runs.starts[run], runs.starts[run + 1]):
            worst, most_spend, spent_in, largest = np.nan, 0.0, 0, 0.0
            for field in range(width):
                amounts, pool = fields[field], array_at(pools[run, field], 1, AMOUNT_POOL)[0]
                spend, large = _judge_spend(amounts, pool, pace, pace_pool, runs, row, field)
                if spend > most_spend:
                    most_spend, spent_in = spend, field
                score = judge_amount(amounts, pool, runs, verdicts, row, field)
                verdicts.blame[row, field] = 0.0 if np.isnan(score) else score
                worst = score if np.isnan(worst) or score > worst else worst
                largest = max(largest, large)
            burst = burst_score(
                pace, pace_pool, runs.times[row], runs.learn[row], verdicts.detail[row]
            )
            is_burst = burst > 0 and not worst >= burst
            verdicts.score[row] = burst if is_burst else worst
            verdicts.size[row] *= not is_burst
            verdicts.reason[row] = Reason.BURST.value if is_burst else Reason.AMOUNT.value
            _judge_categories(known, value_pools, runs, verdicts, row, largest)
            # A rare value has this one chance to be told, and a spree will have more.
            is_rare = verdicts.reason[row] == Reason.CATEGORY.value and verdicts.score[row] > 1
            if _takes_over(verdicts, row, most_spend) and not is_rare:
                pool = array_at(pools[run, spent_in], 1, AMOUNT_POOL)[0]
                _tell_spend(fields[spent_in], pool, pace_pool.resolution, verdicts, row, spent_in)
                verdicts.reason[row] = (
                    Reason.SPEND_IN_BURST.value if burst > 1 else Reason.SPEND.value
                )


def _with_categories(head: np.dtype, each: np.dtype, count: int) -> np.dtype:
    members = {name: head[name] for name in head.names or ()}
    return record_type(**members, categories=(each, (count,)))


class TransactionDetector(Detector):
    """Keys share their partition's pools, so none may see another's later events."""

    field_type, shared_field_type = AMOUNTS, AMOUNT_POOL
    highest_score = 100.0
    in_arrival_order = judges_young_keys = standalone_alerts = True

    def __init__(self, categories: int) -> None:
        self.key_type = _with_categories(PACE, KNOWN_VALUES, categories)
        self.shared_type = _with_categories(PACE_POOL, VALUE_POOL, categories)

    def score(self, runs: Runs, verdicts: Verdicts) -> None:
        _score_runs(runs, verdicts)
