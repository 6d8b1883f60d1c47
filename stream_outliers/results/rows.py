"""Each row's score and state, as a table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from stream_outliers.arrays import Flags, Floats
from stream_outliers.batch import Batch
from stream_outliers.formats.cells import columns

_STATES = ["normal", "flagged", "warming", "repeat"]


def scored_rows(batch: Batch, scores: Floats, repeated: Flags, keys: Sequence[str]) -> pa.Table:
    """The events, and then the rejected rows, whose state is the reason. Times are in UTC.

    `keys` are the batch's, as they are to be shown.
    """
    rejected = [rejection for rejection in batch.rejections if rejection.whole]
    rows = np.append(batch.positions, [one.position for one in rejected]).astype(np.int64)
    nothing = np.full(len(rejected), np.nan)
    states = np.where(np.isnan(scores), 2 + repeated, scores > 1)
    return pa.Table.from_arrays(
        [
            columns.from_numpy(rows),
            texts([*keys, ""], np.append(batch.key_codes, [len(keys)] * len(rejected))),
            timestamps(np.append(batch.times, nothing)),
            numbers(np.append(scores, nothing)),
            texts(
                _STATES + [one.reason for one in rejected],
                np.append(states, len(_STATES) + np.arange(len(rejected))),
            ),
        ],
        ["row", "key", "time", "score", "state"],
    )


def in_row_order(table: pa.Table) -> pa.Table:
    rows = columns.as_numpy(table["row"].combine_chunks(), np.int64)
    if (np.diff(rows) < 0).any():
        return columns.take(table, np.argsort(rows, kind="stable"))
    return table


def texts(cells: Sequence[str], codes: np.ndarray) -> pa.Array:
    return columns.take(columns.texts_from(cells), codes)


def numbers(values: Floats) -> pa.Array:
    return columns.from_numpy(values, absent=np.isnan(values))


def timestamps(seconds: Floats) -> pa.Array:
    microseconds = np.round(np.nan_to_num(seconds) * 1e6).astype(np.int64)
    return columns.from_numpy(microseconds, np.isnan(seconds)).view(pa.timestamp("us"))
