"""Columns of raw cells, and their passage between Python, Arrow and numpy.

Arrow's own conversions import pandas where it is installed, which takes longer than a small
scan. These go through buffers instead.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import count
from math import inf
from types import NoneType
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import to_builtins

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.formats.placeholders import Placeholder, apply

Cell: TypeAlias = str | int | float | None
Record: TypeAlias = dict[str, Cell]
Texts: TypeAlias = pa.StringArray  # without nulls: an absent cell is ""
Column: TypeAlias = Floats | Texts | list[Cell]  # an absent number is NaN
Columns: TypeAlias = Mapping[str, Column]

# A placeholder of these types is a cell as it stands: shapes take no huge integer.
_CELL_TYPES = frozenset[type]({str, int, float, NoneType})
_NAN = pa.Array.from_buffers(pa.float64(), 1, [None, pa.py_buffer(np.array([np.nan]))])[0]


def texts_from(strings: Sequence[Any]) -> Texts:
    """Raises TypeError unless all are strings."""
    joined = "".join(strings)
    if joined.isascii():
        data = joined.encode()
    else:
        strings = [string.encode(errors="backslashreplace") for string in strings]
        data = b"".join(strings)
    offsets = np.zeros(len(strings) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, strings), np.int32, len(strings)), out=offsets[1:])
    return texts_in(data, offsets)


def texts_in(data: bytes | memoryview, offsets: np.ndarray) -> Texts:
    """The pieces of UTF-8 `data` between successive offsets."""
    bounds = pa.py_buffer(offsets.astype(np.int32, copy=False))
    return pa.StringArray.from_buffers(len(offsets) - 1, bounds, pa.py_buffer(data))


def offsets_of(texts: Texts) -> np.ndarray:
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)


def filled(texts: Texts) -> Flags:
    offsets = offsets_of(texts)
    return offsets[1:] > offsets[:-1]


def as_numpy(array: pa.Array, dtype: type) -> np.ndarray:
    """A read-only view of a fixed-width array that has no nulls."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def as_floats(array: pa.Array) -> Floats:
    """Any array that Arrow can cast to numbers, with NaN for null."""
    return as_numpy(pc.coalesce(array.cast(pa.float64()), _NAN), np.float64)


def with_nulls(texts: Texts, present: Flags) -> pa.Array:
    bits = pa.py_buffer(np.packbits(present, bitorder="little"))
    offsets = pa.py_buffer(offsets_of(texts))
    return pa.StringArray.from_buffers(len(texts), offsets, texts.buffers()[2], bits)


def from_numpy(values: np.ndarray, absent: Flags | None = None) -> pa.Array:
    present = None if absent is None else pa.py_buffer(np.packbits(~absent, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, data])


def take(array: Any, rows: Ints) -> Any:
    """The given rows of a list, or of an Arrow array or table."""
    if isinstance(array, list):
        return list(map(array.__getitem__, rows.tolist()))
    return array.take(from_numpy(rows.astype(np.int64, copy=False)))


def translated(texts: Texts, old: bytes, new: bytes) -> Texts:
    """With each of some ASCII characters changed for another."""
    data = texts.buffers()[2].to_pybytes().translate(bytes.maketrans(old, new))
    return texts_in(data, offsets_of(texts))


def matching(texts: Texts, pattern: str) -> Flags:
    return as_numpy(pc.match_substring_regex(texts, pattern).cast(pa.uint8()), np.bool_)


def cast_rows(texts: Texts, rows: Ints, to: pa.DataType, out: np.ndarray) -> Ints:
    """Cast the given rows into `out`, and return the few that are left because of a bad cell."""
    if not len(rows):
        return rows
    try:
        out[rows] = as_numpy(take(texts, rows).cast(to), out.dtype.type)
        return rows[:0]
    except pa.ArrowInvalid:
        if len(rows) <= 64:
            return rows
        return np.concatenate([cast_rows(texts, part, to, out) for part in np.array_split(rows, 8)])


def distinct(column: Column | Sequence[Hashable]) -> tuple[list[Any], Ints]:
    """The different cells of a column, and each row's index among them."""
    if isinstance(column, np.ndarray):
        cells, codes = np.unique(column, return_inverse=True)
        return cells.tolist(), codes
    if isinstance(column, pa.Array):
        encoded = column.dictionary_encode()
        return encoded.dictionary.to_pylist(), as_numpy(encoded.indices, np.int32).astype(np.int64)
    index: dict[Hashable, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, column), np.int64, len(column))
    return list(index), codes


def numbers_and_texts(column: Column) -> tuple[Floats | None, Texts | None]:
    """The cells that are numbers and those that are text; None where there are none."""
    if isinstance(column, np.ndarray):
        return column, None
    if not isinstance(column, list):
        return None, column
    try:
        return None, texts_from(column)
    except TypeError:
        pass
    if str not in set(map(type, column)):
        return np.array(column, np.float64), None
    numbers = np.array([None if type(cell) is str else cell for cell in column], np.float64)
    return numbers, texts_from([cell if type(cell) is str else "" for cell in column])


def cell(value: Any) -> Cell:
    """A scalar of any decoder as text or a number; None for anything else."""
    if value is None or (type(value) in (str, float) and value == value):
        return value
    if type(value) is datetime and value.tzinfo is UTC:  # as `isoformat`, in an eighth of the time
        return to_builtins(value)[:-1] + "+00:00"
    if type(value) is Placeholder:
        return apply(cell, value, keeps=_CELL_TYPES)
    if isinstance(value, date | time | np.datetime64):
        text = str(value) if isinstance(value, np.datetime64) else value.isoformat()
        return None if text == "NaT" else text
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return int(value) if value.bit_length() < 1000 else inf
    if isinstance(value, float | Decimal):
        return float(value) if value == value else "NaN"
    return str(value) if isinstance(value, str | UUID) else None


def cell_text(cell: Cell) -> str:
    """A cell as a file would hold it, so that 7, 7.0 and "7" are the same key."""
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or cell != cell:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def as_texts(column: Column) -> Texts:
    if isinstance(column, pa.Array):
        return column
    cells, codes = distinct(column)
    return take(texts_from([cell_text(cell) for cell in cells]), codes)


def columns_of(rows: Sequence[Mapping[str, Cell]], names: Iterable[str]) -> Columns:
    return {name: [row.get(name) for row in rows] for name in names}


def rows_of(table: Columns) -> list[dict[str, Cell]]:
    """Each row as an object, with null for its empty cells."""
    cells = (column if isinstance(column, list) else column.tolist() for column in table.values())
    return [
        {
            name: cell if cell == cell and cell != "" else None
            for name, cell in zip(table, row, strict=True)
        }
        for row in zip(*cells, strict=True)
    ]
