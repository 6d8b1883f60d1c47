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
from stream_outliers.offline.spreadsheet import as_text
from stream_outliers.results.rows import in_row_order, scored_rows, texts
from stream_outliers.text import printable

_NAMES = ["file", "row", "key", "time", "score", "state"]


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
        keys = [_shown(key or "") for key in batch.keys]
        table = in_row_order(scored_rows(batch, scores, repeated, keys))
        if not len(table):
            return
        table = table.set_column(2, "time", _iso(table["time"]))
        table = table.add_column(0, "file", texts([_shown(file)], np.zeros(len(table), np.int64)))
        pyarrow.csv.write_csv(table, self._file, pyarrow.csv.WriteOptions(include_header=False))
        self._file.flush()


def _shown(text: str) -> str:
    return as_text(printable(text))


def _iso(times: pa.ChunkedArray) -> pa.ChunkedArray:
    spelled = pc.replace_substring(times.cast(pa.string()), " ", "T")
    return pc.replace_substring(pc.binary_replace_slice(spelled, 99, 99, "Z"), ".000000", "")
