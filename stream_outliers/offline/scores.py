"""The file that `scan --scores` writes: a line for each row."""

from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stream_outliers.arrays import Flags, Floats
from stream_outliers.batch import Batch
from stream_outliers.errors import InputError
from stream_outliers.formats.cells import columns
from stream_outliers.offline.spreadsheet import as_text
from stream_outliers.text import printable

_NAMES = ["file", "row", "key", "time", "score", "state"]
_STATES = ["normal", "flagged", "warming", "repeat"]


class ScoresFile:
    """A context manager. A rejected row's state is the reason for it."""

    def __init__(self, path: str) -> None:
        try:
            self._file = Path(path).open("wb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        self._file.write(",".join(_NAMES).encode() + b"\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._file.close()

    def add_rejections(self, file: str, batch: Batch) -> None:
        """For a batch whose events are scored only as part of windows."""
        empty = batch.take(slice(0))
        empty.rejections = batch.rejections
        self.add(file, empty, np.zeros(0), np.zeros(0, np.bool_))

    def add(self, file: str, batch: Batch, scores: Floats, repeated: Flags) -> None:
        rejected = [rejection for rejection in batch.rejections if rejection.whole]
        rows = np.append(batch.positions, [one.position for one in rejected]).astype(np.int64)
        if not len(rows):
            return
        nothing = np.full(len(rejected), np.nan)
        states = np.where(np.isnan(scores), 2 + repeated, scores > 1)
        table = pa.Table.from_arrays(
            [
                _texts([file], np.zeros_like(rows)),
                columns.from_numpy(rows),
                _texts(
                    [*(key or "" for key in batch.keys), ""],
                    np.append(batch.key_codes, [len(batch.keys)] * len(rejected)),
                ),
                _times(np.append(batch.times, nothing)),
                _numbers(np.append(scores, nothing)),
                _texts(
                    _STATES + [one.reason for one in rejected],
                    np.append(states, len(_STATES) + np.arange(len(rejected))),
                ),
            ],
            _NAMES,
        )
        if (np.diff(rows) < 0).any():
            table = columns.take(table, np.argsort(rows, kind="stable"))
        pyarrow.csv.write_csv(table, self._file, pyarrow.csv.WriteOptions(include_header=False))
        self._file.flush()


def _texts(cells: list[str], codes: np.ndarray) -> pa.Array:
    return columns.take(columns.texts_from([as_text(printable(cell)) for cell in cells]), codes)


def _numbers(values: Floats) -> pa.Array:
    return columns.from_numpy(values, absent=np.isnan(values))


def _times(seconds: Floats) -> pa.Array:
    microseconds = np.round(np.nan_to_num(seconds) * 1e6).astype(np.int64)
    texts = columns.from_numpy(microseconds, np.isnan(seconds)).view(pa.timestamp("us"))
    texts = pc.replace_substring(texts.cast(pa.string()), " ", "T")
    return pc.replace_substring(pc.binary_replace_slice(texts, 99, 99, "Z"), ".000000", "")
