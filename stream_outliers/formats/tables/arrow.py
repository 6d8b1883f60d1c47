"""Arrow tables of any types, as Parquet and data frames give them, to raw columns."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_outliers.batch import MAX_KEY_LENGTH
from stream_outliers.errors import InputError
from stream_outliers.formats.cells import columns
from stream_outliers.formats.cells.columns import Column
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.sources.chunks import Chunk

_EXACT_INTEGERS = 2**53
_PARQUET_CELLS = 1 << 18
_MOST_TEXT_BYTES = 1 << 26


def parquet_chunks(file: IO[bytes], choices: Choices) -> Iterator[Chunk]:
    import pyarrow.parquet

    try:
        about = pyarrow.parquet.read_metadata(file)
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        stored = [group.column(at) for group in groups for at in range(about.num_columns)]
        # Text that is stored once must not be copied for every row.
        coded = {one.path_in_schema for one in stored if one.has_dictionary_page}
        parquet = pyarrow.parquet.ParquetFile(file, metadata=about, read_dictionary=sorted(coded))
        row_bytes = max((one.total_byte_size // max(one.num_rows, 1) for one in groups), default=0)
        size = max(_PARQUET_CELLS // max(about.num_columns, row_bytes // 64, 1), 16)
        scalars = [one.path for one in parquet.schema if not one.max_repetition_level]
        repeated = (one.path for one in parquet.schema if one.max_repetition_level)
        lists = (re.split(r"\.(list|key_value)\.", path)[0] for path in repeated)
        choices.tell("not reading {}, as lists and maps are left out", dict.fromkeys(lists))
        if not _has_long_words(parquet, scalars, size):  # a dictionary costs four times as much
            parquet = pyarrow.parquet.ParquetFile(file, metadata=about)
        first = 0
        for rows in parquet.iter_batches(size, columns=scalars, use_threads=False):
            table, _ = flat_columns(pa.Table.from_batches([rows]))
            yield Chunk(first, len(rows), np.arange(first, first + len(rows)), table)
            first += len(rows)
    except pa.ArrowException as error:
        raise InputError(f"not valid Parquet: {error}") from None
    if not first:
        raise InputError("the file has no rows")


def _has_long_words(parquet: Any, names: list[str], rows: int) -> bool:
    """The first row of each group comes with all the words that the group stores once."""
    for group in range(parquet.num_row_groups):
        for first in islice(parquet.iter_batches(1, [group], names, use_threads=False), 1):
            for cells in _flattened(pa.Table.from_batches([first])).columns:
                is_coded = pa.types.is_dictionary(cells.type)
                if is_coded and _would_swamp(cells.chunk(0).dictionary, rows):
                    return True
    return False


def _flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def flat_columns(table: pa.Table) -> tuple[dict[str, Column], list[str]]:
    """Structs become dotted names. Lists, maps and bytes are left out, and only named."""
    table = _flattened(table)
    found = {
        name: _column(cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks())
        for name, cells in zip(table.column_names, table.columns, strict=True)
    }
    kept = {name: column for name, column in found.items() if column is not None}
    return kept, [name for name in found if name not in kept]


def _column(cells: pa.Array) -> Column | None:
    if pa.types.is_dictionary(cells.type):
        cells = _shortened(cells.dictionary, len(cells)).take(cells.indices)
    kind = cells.type
    if pa.types.is_timestamp(kind) and kind.tz:
        cells = cells.cast(pa.timestamp(kind.unit, "UTC"))
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and _fits_float(cells)):
        return columns.as_floats(cells) if len(cells) else np.empty(0)
    try:
        texts = cells.cast(pa.string())
    except pa.ArrowException:
        return None
    return pc.coalesce(texts, columns.texts_from([""])[0]) if texts.null_count else texts


def _shortened(words: pa.Array, rows: int) -> pa.Array:
    """If long words would swamp memory, only so much as shows that they are too long for a key."""
    if _would_swamp(words, rows):
        cut = pc.binary_slice if "binary" in str(words.type) else pc.utf8_slice_codeunits
        return cut(words, 0, MAX_KEY_LENGTH + 1)
    return words


def _would_swamp(words: pa.Array, rows: int) -> bool:
    is_text = words.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    return is_text and (pc.max(pc.binary_length(words)).as_py() or 0) * rows > _MOST_TEXT_BYTES


def _fits_float(integers: pa.Array) -> bool:
    """Longer numbers go through text, so that a key keeps all its digits."""
    return all(abs(end or 0) <= _EXACT_INTEGERS for end in pc.min_max(integers).as_py().values())
