"""Having an event's verdict tell of another field, which a worse one or a limit kept out of it."""

from math import nan

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import Runs, Verdicts
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import inlined

# A detector's verdict on a row, where a broken limit has taken its place.
DISPLACED = np.dtype(
    [
        ("field", "i8"),
        ("reason", "i8"),  # NONE if there was none
        ("span", "i8"),
        ("detail", "f8", 3),
        ("size", "f8"),
        ("usual", "f8"),
        ("rest", "f8"),
    ]
)


@inlined
def displace(kept: Record, verdicts: Verdicts, row: int) -> None:
    kept.field, kept.reason = verdicts.blame[row].argmax(), verdicts.reason[row]
    kept.span, kept.size = verdicts.span[row], verdicts.size[row]
    kept.usual, kept.rest = verdicts.usual[row], verdicts.rest[row]
    for index in range(3):
        kept.detail[index] = verdicts.detail[row, index]


@inlined
def _was_displaced(displaced: np.ndarray, row: int, field: int) -> bool:
    if not len(displaced):
        return False
    return displaced[row].field == field and displaced[row].reason != Reason.NONE.value


@inlined
def reason_for(verdicts: Verdicts, displaced: np.ndarray, row: int, field: int) -> int:
    """The verdict's reason, if it were to pass to this field."""
    if _was_displaced(displaced, row, field):
        return displaced[row].reason
    breaks_limit = verdicts.reason[row] == Reason.LIMIT.value and verdicts.blame[row, field] > 0
    return Reason.LIMIT.value if breaks_limit else Reason.EXTREME.value


@inlined
def pass_verdict(
    runs: Runs, verdicts: Verdicts, displaced: np.ndarray, row: int, field: int
) -> None:
    """To a field whose own verdict was displaced, or whose value is outside its expected range."""
    blame, detail = verdicts.blame[row], verdicts.detail[row]
    verdicts.reason[row] = reason_for(verdicts, displaced, row, field)
    blame[field] = 1.001 * blame[blame.argmax()]
    if _was_displaced(displaced, row, field):
        kept = displaced[row]
        detail[0], detail[1], detail[2] = kept.detail[0], kept.detail[1], kept.detail[2]
        verdicts.span[row], verdicts.size[row] = kept.span, kept.size
        verdicts.usual[row], verdicts.rest[row] = kept.usual, kept.rest
    else:
        detail[0] = runs.values[row, field]
        detail[1], detail[2] = verdicts.low[row, field], verdicts.high[row, field]
        verdicts.span[row], verdicts.size[row] = 1, 0.0
        verdicts.usual[row] = verdicts.rest[row] = nan
