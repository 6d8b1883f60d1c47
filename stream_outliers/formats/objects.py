"""Python objects to batches: dicts, arrays and data frames."""

import logging
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from stream_outliers.batch import Batch
from stream_outliers.config.reading import Reading
from stream_outliers.errors import InputError
from stream_outliers.formats import names
from stream_outliers.formats.batches.order import oldest_first
from stream_outliers.formats.batches.shown_units import ShownUnits
from stream_outliers.formats.cells.columns import Columns
from stream_outliers.formats.choices import Choices, listing
from stream_outliers.formats.documents.reader import DocumentReader
from stream_outliers.formats.tables import conventions
from stream_outliers.formats.tables.arrow import flat_columns
from stream_outliers.formats.tables.own_time import likely_times

log = logging.getLogger(__name__)


class ObjectReader:
    """Makes the same choices as for a file. Positions count on from one call to the next.

    `reading` gains what tables settle for good: units, and a time that only they can show.
    """

    def __init__(self, reading: Reading, rows: int = 0) -> None:
        self.reading, self._choices, self._warned = reading, Choices(), set[str]()
        self._documents = DocumentReader(reading, self._choices)
        ratio_of = self._documents.roles.ratio_of
        wanted = [name for name in reading.fields or reading.sum if name not in reading.tallies]
        self._unchecked = [name for name in wanted if not ratio_of(name)]
        self.rows = rows  # read so far

    @property
    def shown_units(self) -> ShownUnits:
        return self._documents.builder.shown_units

    def read_records(self, records: Iterable[Mapping[str, Any]]) -> list[Batch]:
        """Dicts, each read as a JSON message is."""
        records = list(records)
        first = self.rows
        self.rows += len(records)
        reader = self._reader_for(self.reading)
        return reader.read(range(first, self.rows), lambda at: records[at - first])

    def read_columns(self, table: Any) -> list[Batch]:
        """A mapping of equally long arrays, or a pandas, Polars or Arrow table."""
        try:
            arrow = pa.table(self._arrays(table) if hasattr(table, "items") else table)
        except (pa.ArrowException, TypeError, ValueError) as error:
            raise InputError(f"cannot read the columns: {error}") from None
        (cells, left_out), first = flat_columns(arrow), self.rows
        if wanted := [*filter(self._documents.roles.is_wanted, left_out)]:
            self._warn(f"not reading {listing(wanted)}, as lists, maps and bytes are left out")
        reader = self._reader_for(self._settle(cells) if arrow.num_rows else self.reading)
        self.rows += arrow.num_rows
        batches = reader.read_columns(cells, np.arange(first, self.rows))
        if self._documents.roles.pair(cells) is None:
            self._warn_of_absent_fields(cells)
        return list(oldest_first(iter(batches), "the table", self._choices))

    def _settle(self, cells: Columns) -> Reading:
        own = conventions.for_table(self.reading, cells, None, is_first=not self.rows)
        if own.units:
            self.reading = replace(self.reading, units=own.units)
        if own.time_names and (own.time_format or not all(map(names.time_rank, own.time_names))):
            self.reading = replace(self.reading, time=own.time, time_format=own.time_format)
        is_unused = not (own.time_names or self.rows or self.reading.time)
        for place in likely_times(self.reading, cells)[:1] if is_unused else ():
            self._warn(f"the table is not seen to be in the order of {place[0]}; name it in `time`")
        return own

    def _reader_for(self, reading: Reading) -> DocumentReader:
        if reading != self._documents.roles.reading:
            earlier, self._documents = self.shown_units, DocumentReader(reading, self._choices)
            self.shown_units.go_on_from(earlier)
        return self._documents

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)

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
