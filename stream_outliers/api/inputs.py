"""Whatever a monitor is given as events, as batches."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, get_args

import numpy as np
from msgspec.structs import asdict, replace

from stream_outliers.api.frames import FrameKind, as_table, kind_of
from stream_outliers.batch import Batch
from stream_outliers.config.reading import DateOrder, Reading
from stream_outliers.errors import InputError
from stream_outliers.formats.batches.shown_units import ShownUnits
from stream_outliers.formats.objects import ObjectReader
from stream_outliers.formats.reasons import AMBIGUOUS_DATE
from stream_outliers.text import encodable


class Inputs:
    """Rows are counted on from call to call. `shown` are settings that earlier tables settled."""

    def __init__(self, reading: Reading, rows: int, shown: Mapping[str, Any]) -> None:
        self._asked, self._reader = reading, ObjectReader(replace(reading, **shown), rows)

    @property
    def shown(self) -> dict[str, Any]:
        settled = asdict(self._reader.reading)
        return {name: it for name, it in settled.items() if it != getattr(self._asked, name)}

    @property
    def rows(self) -> int:
        return self._reader.rows

    @property
    def units(self) -> ShownUnits:
        return self._reader.shown_units

    def read(self, events: Any) -> tuple[list[Batch], FrameKind]:
        """And the kind of frame that they came in."""
        if isinstance(events, str | bytes | PathLike):
            raise InputError("give events, not text or a path; `stream-outliers scan` reads files")
        if isinstance(events, Mapping):
            if events and all(_is_column(cells) for cells in events.values()):
                return self._read_table(events), "columns"
            return self._read_records([events]), "records"
        events = as_table(events, kind := kind_of(events))
        if hasattr(events, "columns"):
            return self._read_table(events), kind or "arrow"
        if not isinstance(events, Iterable):
            raise InputError(f"give dicts, a table or an array, not {type(events).__name__}")
        if not isinstance(events, np.ndarray):
            events = list(events)
            if not events or any(isinstance(event, Mapping) for event in events):
                return self._read_records(events), "records"
            if hasattr(events[0], "columns"):
                raise InputError("give one table at a time")
        return self._read_table(_columns(events, self._asked.fields)), "columns"

    def _read_records(self, records: list[Any]) -> list[Batch]:
        batches = self._reader.read_records(records)
        for batch in batches:
            batch.fields = tuple(map(encodable, batch.fields))
        return batches

    def _read_table(self, table: Any) -> list[Batch]:
        """As in a file, a date such as 13/01 settles the order of those such as 01/02."""
        first, batches = self.rows, self._reader.read_columns(table)
        if not any(one.reason == AMBIGUOUS_DATE for each in batches for one in each.rejections):
            return batches
        readers = {
            order: ObjectReader(replace(self._reader.reading, date_order=order), first)
            for order in get_args(DateOrder)
        }
        for reader in readers.values():
            reader.shown_units.go_on_from(self.units)
        read = {order: reader.read_columns(table) for order, reader in readers.items()}
        events = {order: sum(map(len, own)) for order, own in read.items()}
        if len(set(events.values())) == 1:
            return batches
        best = max(events, key=events.__getitem__)
        self._reader = readers[best]
        return read[best]


def _columns(rows: Any, fields: Sequence[str] | None) -> dict[str, np.ndarray]:
    try:
        array = rows if np.ma.isMaskedArray(rows) else np.asarray(rows)
    except ValueError:
        raise InputError("the rows of an array must be equally long") from None
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2:
        raise InputError(f"an array must have the shape (events, fields), not {array.shape}")
    width = array.shape[1]
    names = fields or (["value"] if width == 1 else [f"x{column}" for column in range(width)])
    if len(names) != width:
        raise InputError(f"the array has {width} columns, but `fields` names {len(names)}")
    return dict(zip(names, array.T, strict=True))


def _is_column(cells: Any) -> bool:
    """A list of objects is an array of readings within one event, not a column."""
    if isinstance(cells, list | tuple):
        return not (cells and isinstance(cells[0], Mapping))
    return np.ndim(cells) == 1
