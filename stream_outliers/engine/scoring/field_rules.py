"""Applying what the user has declared about fields to a detector's verdicts."""

import numpy as np

from stream_outliers.arrays import Ints, Record
from stream_outliers.detectors.calibration import MAX_SCORE
from stream_outliers.detectors.contract import STRAYS, Runs, Verdicts
from stream_outliers.detectors.reasons import (
    BY_MEASURED,
    BY_NOTHING,
    BY_SIZE_ALONE,
    BY_TOTAL,
    ENDS_BY_LEVEL,
    MEANINGS,
    PLAIN_REASON,
    Reason,
    by_reason,
)
from stream_outliers.engine.incidents.fault import is_in_itself
from stream_outliers.engine.incidents.passing import displace
from stream_outliers.jit import inlined, kernel

_DIRECTIONS = by_reason(lambda meaning: meaning.direction)


@kernel
def _is_excused(rule: Record, verdicts: Verdicts, row: int, index: int, value: float) -> bool:
    """Is the field's change in a direction, or of a size, that the user does not care about?"""
    direction = _DIRECTIONS[verdicts.reason[row]]
    if direction == BY_NOTHING:
        return False
    low, high = verdicts.low[row, index], verdicts.high[row, index]
    if direction == BY_SIZE_ALONE:
        return high - low < rule.min_change and abs(value - (low + high) / 2) < rule.min_change
    if direction == BY_MEASURED:
        value, low, high = verdicts.detail[row, 0], verdicts.detail[row, 1], verdicts.detail[row, 2]
    elif direction == BY_TOTAL:
        value, low, high = verdicts.detail[row, 0], verdicts.usual[row], verdicts.usual[row]
    return _is_slight(rule, value - (low + high) / 2)


@kernel
def _is_slight(rule: Record, change: float) -> bool:
    return change * rule.direction < 0 or abs(change) < rule.min_change


@kernel
def excuse_changes(
    rules: np.ndarray, numbers: Ints, runs: Runs, verdicts: Verdicts, sensitivity: float
) -> None:
    """Where the most blamed field is excused, judge the others by their expected ranges alone."""
    width = runs.values.shape[1]
    for run in range(len(runs.states)):
        for row in range(runs.starts[run], runs.starts[run + 1]):
            if not verdicts.score[row] > 1:
                continue
            lead = verdicts.blame[row].argmax()
            if not _is_excused(
                rules[numbers[run, lead]], verdicts, row, lead, runs.values[row, lead]
            ):
                continue
            verdicts.reason[row] = PLAIN_REASON[verdicts.reason[row]]
            verdicts.span[row], worst = 1, 0.0
            for index in range(width):
                low, high = verdicts.low[row, index], verdicts.high[row, index]
                value, blame = runs.values[row, index], 0.0
                excused = _is_excused(rules[numbers[run, index]], verdicts, row, index, value)
                if index != lead and not excused and high > low and not np.isnan(value):
                    blame = min(abs(2 * value - low - high) / (high - low), MAX_SCORE)
                verdicts.blame[row, index], worst = blame, max(worst, blame)
            verdicts.score[row] = min(verdicts.score[row], worst * sensitivity)
            verdicts.size[row] = min(verdicts.size[row], worst / 2)  # it was the excused field's
            _describe_value(runs, verdicts, row)


@kernel
def mark_strays(rules: np.ndarray, numbers: Ints, runs: Runs, verdicts: Verdicts) -> None:
    """A verdict is about one field, so note which others of a flagged event are as clearly off."""
    for run in range(len(runs.states)):
        for row in range(runs.starts[run], runs.starts[run + 1]):
            # A broken relation upsets the ranges of healthy fields too.
            if not verdicts.score[row] > 1 or verdicts.reason[row] == Reason.RELATION.value:
                continue
            blame = verdicts.blame[row]
            at_line = blame[blame.argmax()] / verdicts.score[row] ** 2
            for index in range(len(blame)):
                low, high = verdicts.low[row, index], verdicts.high[row, index]
                value = runs.values[row, index]
                if blame[index] > at_line and (value < low or value > high):
                    rule, change = rules[numbers[run, index]], value - (low + high) / 2
                    if not _is_slight(rule, change):
                        verdicts.condition[row, index] |= STRAYS


@kernel
def _describe_value(runs: Runs, verdicts: Verdicts, row: int) -> None:
    lead = verdicts.blame[row].argmax()
    verdicts.usual[row] = verdicts.rest[row] = np.nan
    verdicts.detail[row, 0] = runs.values[row, lead]
    verdicts.detail[row, 1] = verdicts.low[row, lead]
    verdicts.detail[row, 2] = verdicts.high[row, lead]


@inlined
def _is_within(rule: Record, value: float) -> bool:
    return not (value < rule.min or value > rule.max)


@kernel
def enforce_limits(
    rules: np.ndarray, numbers: Ints, runs: Runs, verdicts: Verdicts, displaced: np.ndarray
) -> None:
    """A broken limit replaces the detector's verdict, even while the key is warming up.

    A verdict on another field goes into `displaced`, so that the incident can name that one too.
    """
    width = runs.values.shape[1]
    for run in range(len(runs.states)):
        for row in range(runs.starts[run], runs.starts[run + 1]):
            worst = 0.0
            for index in range(width):
                rule, value = rules[numbers[run, index]], runs.values[row, index]
                if _is_within(rule, value):
                    continue
                if worst == 0:
                    lead = verdicts.blame[row].argmax()
                    is_other = _is_within(rules[numbers[run, lead]], runs.values[row, lead])
                    if verdicts.score[row] > 1 and is_other and is_in_itself(verdicts, row):
                        displace(displaced[row], verdicts, row)
                        verdicts.condition[row, lead] |= STRAYS
                    for other in range(width):
                        verdicts.blame[row, other] = 0.0
                limit = rule.min if value < rule.min else rule.max
                scale = rule.max - rule.min if np.isfinite(rule.max - rule.min) else abs(limit)
                excess = abs(value - limit) / (scale if scale > 0 else 1.0)
                verdicts.blame[row, index] = min(max(excess, 1e-3), MAX_SCORE)
                verdicts.condition[row, index] |= STRAYS
                worst = max(worst, verdicts.blame[row, index])
                # An alert's range is finite, so an open side mirrors the excess.
                slack = max(scale, abs(value - limit))
                verdicts.low[row, index] = rule.min if np.isfinite(rule.min) else limit - slack
                verdicts.high[row, index] = rule.max if np.isfinite(rule.max) else limit + slack
            if worst > 0:
                verdicts.score[row], verdicts.span[row] = 1 + worst, 1
                verdicts.reason[row] = Reason.LIMIT.value
                _describe_value(runs, verdicts, row)


def wind_back(verdicts: Verdicts, row: int, index: int, turns: float) -> None:
    """Word a verdict on an angle around the degrees that were sent, which are `turns` fewer."""
    verdicts.low[row, index] -= turns
    verdicts.high[row, index] -= turns
    by_level = MEANINGS[Reason(verdicts.reason[row])].ends_by == ENDS_BY_LEVEL
    if by_level and verdicts.blame[row].argmax() == index:
        verdicts.detail[row] -= turns
