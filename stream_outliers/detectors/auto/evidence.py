"""What a channel has to say about an event, and which of two channels gets to say it."""

from math import inf
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.calibration import MAX_SCORE
from stream_outliers.detectors.contract import Verdicts
from stream_outliers.jit import inlined


class Evidence(NamedTuple):
    score: float  # 1.0 is the channel's line
    reason: int
    span: int  # how many of the latest events it rests on
    measured: float
    low: float  # the usual range of what was measured
    high: float


NOTABLE = 0.45  # a score below this alerts at no sensitivity
NOTHING = Evidence(0.0, 0, 1, 0.0, -inf, inf)

# Evidence that stands until its channel looks again.
HELD = np.dtype(
    [
        ("score", "f8"),
        ("reason", "i4"),
        ("span", "i4"),
        ("measured", "f8"),
        ("low", "f8"),
        ("high", "f8"),
    ]
)


@inlined
def stronger(first: Evidence, second: Evidence) -> Evidence:
    """The higher score. If both alert, the first one explains it, as the plainer of the two."""
    if first.score > 1 or first.score >= second.score:
        score = max(first.score, second.score)
        return Evidence(score, first.reason, first.span, first.measured, first.low, first.high)
    return second


@inlined
def as_reason(found: Evidence, reason: int) -> Evidence:
    return Evidence(found.score, reason, found.span, found.measured, found.low, found.high)


@inlined
def hold(held: Record, evidence: Evidence) -> None:
    held.score, held.reason, held.span, held.measured, held.low, held.high = evidence


@inlined
def recall(held: Record, events_since: int) -> Evidence:
    span = held.span + events_since
    return Evidence(held.score, held.reason + 0, span, held.measured, held.low, held.high)


@inlined
def reported(score: float) -> float:
    """Healthy scores crowd below the line. Squaring them makes each step of sensitivity gentle."""
    return score * score if score < 1 else min(score, MAX_SCORE)


@inlined
def record(verdicts: Verdicts, row: int, found: Evidence) -> None:
    verdicts.score[row] = reported(found.score)
    verdicts.reason[row], verdicts.span[row] = found.reason, found.span
    detail = verdicts.detail[row]
    detail[0], detail[1], detail[2] = found.measured, found.low, found.high
