"""Whatever a monitor is given as events, as batches."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from stream_outliers.api.frames import FrameKind, as_table, kind_of
from stream_outliers.batch import Batch
from stream_outliers.errors import InputError
from stream_outliers.formats.objects import ObjectReader
from stream_outliers.text import encodable


def read_events(
    events: Any, reader: ObjectReader, fields: Sequence[str] | None
) -> tuple[list[Batch], FrameKind]:
    """And the kind of frame that they came in. `fields` name the columns of a bare array."""
    if isinstance(events, str | bytes | PathLike):
        raise InputError("give events, not text or a path; `stream-outliers scan` reads files")
    if isinstance(events, Mapping):
        if events and all(_is_column(cells) for cells in events.values()):
            return reader.read_columns(events), "columns"
        return _read_records([events], reader), "records"
    events = as_table(events, kind := kind_of(events))
    if hasattr(events, "columns"):
        return reader.read_columns(events), kind or "arrow"
    if not isinstance(events, Iterable):
        raise InputError(f"give dicts, a table or an array as events, not {type(events).__name__}")
    if not isinstance(events, np.ndarray):
        events = list(events)
        if not events or any(isinstance(event, Mapping) for event in events):
            return _read_records(events, reader), "records"
        if hasattr(events[0], "columns"):
            raise InputError("give one table at a time")
    return reader.read_columns(_columns(events, fields)), "columns"


def _read_records(records: list[Any], reader: ObjectReader) -> list[Batch]:
    batches = reader.read_records(records)
    for batch in batches:
        batch.fields = tuple(map(encodable, batch.fields))
    return batches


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
