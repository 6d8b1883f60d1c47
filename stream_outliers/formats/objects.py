"""Python objects to batches: dicts, arrays and data frames."""

import logging
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from stream_outliers.batch import Batch
from stream_outliers.config.reading import Reading
from stream_outliers.errors import InputError
from stream_outliers.formats import names
from stream_outliers.formats.batches.order import oldest_first
from stream_outliers.formats.choices import Choices, listing
from stream_outliers.formats.documents.reader import DocumentReader
from stream_outliers.formats.tables.arrow import flat_columns

log = logging.getLogger(__name__)


class ObjectReader:
    """Makes the same choices as for a file. Positions count on from one call to the next."""

    def __init__(self, reading: Reading, rows: int = 0) -> None:
        self._choices = Choices()
        self._documents = DocumentReader(reading, self._choices)
        ratio_of = self._documents.roles.ratio_of
        wanted = [name for name in reading.fields or reading.sum if name not in reading.tallies]
        self._unchecked = [name for name in wanted if not ratio_of(name)]
        self.rows = rows  # read so far

    def read_records(self, records: Iterable[Mapping[str, Any]]) -> list[Batch]:
        """Dicts, each read as a JSON message is."""
        records = list(records)
        first = self.rows
        self.rows += len(records)
        return self._documents.read(range(first, self.rows), lambda at: records[at - first])

    def read_columns(self, table: Any) -> list[Batch]:
        """A mapping of equally long arrays, or a pandas, Polars or Arrow table."""
        try:
            arrow = pa.table(self._arrays(table) if hasattr(table, "items") else table)
        except (pa.ArrowException, TypeError, ValueError) as error:
            raise InputError(f"cannot read the columns: {error}") from None
        first = self.rows
        self.rows += arrow.num_rows
        cells = flat_columns(arrow)
        batches = self._documents.read_columns(cells, np.arange(first, self.rows))
        if self._documents.roles.pair(cells) is None:
            self._warn_of_absent_fields(cells)
        return list(oldest_first(iter(batches), "the table", self._choices))

    def _warn_of_absent_fields(self, present: Collection[str]) -> None:
        """No error, since a later table may have the field. Only the first table is checked."""
        unchecked, self._unchecked = self._unchecked, []
        if absent := [name for name in unchecked if not names.matches(name, present)]:
            log.warning("no column for %s; the columns are %s", listing(absent), listing(present))

    def _arrays(self, table: Any) -> dict[str, pa.Array]:
        arrays = {str(name): _array(cells) for name, cells in table.items()}
        index = getattr(table, "index", None)
        if index is not None:
            for level, name in enumerate(index.names):
                cells = index.get_level_values(level)
                if name is None and cells.dtype.kind == "M" and not names.usual_times(arrays):
                    name = "time"
                if name is not None:
                    arrays.setdefault(str(name), _array(cells))
        return arrays


def _array(cells: Any) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers and text in one column
        return pa.array([None if cell is None or cell != cell else str(cell) for cell in cells])
