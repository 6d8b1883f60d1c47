"""Holding back what is flagged in some fields of an event, without hiding a fault in the others."""

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.detectors.contract import Verdicts
from stream_outliers.detectors.reasons import PLAIN_REASON, Reason


def hold_back(values: Floats, verdicts: Verdicts, rows: Ints, held: Ints) -> tuple[Ints, Ints]:
    """Take the verdict off these flagged rows where `held` covers the most blamed field.

    Such an event neither opens nor prolongs an incident, and does not count as recovery. But where
    another field is outside its expected range, the verdict passes to that one. `held` is by row
    and field; returns its value, and the reason, for each verdict that was held back.
    """
    causes = held[np.arange(len(rows)), verdicts.blame[rows].argmax(axis=1)]
    rows, held, causes = rows[causes != 0], held[causes != 0], causes[causes != 0]
    low, high, reasons = verdicts.low[rows], verdicts.high[rows], verdicts.reason[rows]
    with np.errstate(all="ignore"):
        reach = np.nan_to_num(np.abs(2 * values[rows] - low - high) / (high - low), posinf=1e9)
    reach[held != 0] = 0
    past_limit = (reasons == Reason.LIMIT)[:, None] & (verdicts.blame[rows] > 0) & (held == 0)
    is_limit = past_limit.any(axis=1)
    reach[is_limit] = (past_limit * (1 + verdicts.blame[rows]))[is_limit]
    lead, worst = reach.argmax(axis=1), reach.max(axis=1)

    verdicts.score[rows] = np.where(worst > 1, np.minimum(verdicts.score[rows], worst), np.nan)
    verdicts.reason[rows] = np.where(is_limit, Reason.LIMIT, PLAIN_REASON[reasons])
    verdicts.usual[rows] = verdicts.rest[rows] = np.nan
    verdicts.blame[rows], verdicts.span[rows] = reach, 1
    verdicts.size[rows] = np.where(high > low, reach, 0)[np.arange(len(rows)), lead] / 2
    verdicts.detail[rows] = np.column_stack(
        [column[rows, lead] for column in (values, verdicts.low, verdicts.high)]
    )
    return causes, reasons
