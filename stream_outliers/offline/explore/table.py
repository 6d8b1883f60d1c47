"""A whole file in memory."""

import numpy as np
import pyarrow as pa

from stream_outliers.batch import Batch
from stream_outliers.config.reading import Reading
from stream_outliers.errors import InputError
from stream_outliers.formats.batches.merging import merged
from stream_outliers.formats.cells import columns
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.files import FileReader
from stream_outliers.formats.sources.chunks import Chunk, message_columns

MAX_TABLE_ROWS, MAX_TABLE_CELLS, MAX_TABLE_BYTES = 5_000_000, 50_000_000, 512 << 20


def read_table(path: str, reading: Reading) -> tuple[pa.Table, Batch]:
    """A whole file: its own cells as text, a row for each data row, and its events."""
    tables, batches, rows, width, size = [], [], 0, 0, 0
    for chunk, more in FileReader(path, reading, Choices(quiet=True)):
        tables.append(table := _cells(chunk))
        batches += more
        rows, width, size = rows + chunk.size, max(width, table.num_columns), size + table.nbytes
        if rows > MAX_TABLE_ROWS or rows * width > MAX_TABLE_CELLS or size > MAX_TABLE_BYTES:
            raise InputError(
                f"{path}: a table in memory has at most {MAX_TABLE_ROWS:,} rows, "
                f"{MAX_TABLE_CELLS:,} cells and {MAX_TABLE_BYTES >> 20} MiB; take a sample of it"
            )
    return pa.concat_tables(tables, promote_options="default"), merged(batches)


def _cells(chunk: Chunk) -> pa.Table:
    """The file's own cells as text, empty in the rows that could not be split into any."""
    table = message_columns(chunk.content) if isinstance(chunk.content, list) else chunk.content
    rows = np.full(chunk.size, len(chunk.positions))
    rows[chunk.positions - chunk.first] = np.arange(len(chunk.positions))
    empty = columns.texts_from([""])
    texts = [pa.concat_arrays([columns.as_texts(column), empty]) for column in table.values()]
    return pa.Table.from_arrays([columns.take(text, rows) for text in texts], list(table))
