"""A run of a file's data rows, and reading it as events."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa

from stream_outliers.arrays import Ints
from stream_outliers.batch import Batch, Rejection
from stream_outliers.config.reading import DateOrder, Reading
from stream_outliers.formats.cells import columns
from stream_outliers.formats.cells.columns import Columns
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.documents.records import Record, flat_record
from stream_outliers.formats.messages import MessageReader
from stream_outliers.formats.reasons import Unreadable
from stream_outliers.formats.wire.json_text import decode_json


@dataclass(slots=True)
class Chunk:
    """Rows `first` to `first + size`, as a table or as one message each."""

    first: int
    size: int
    positions: Ints  # of the rows in `content`
    content: Columns | list[bytes]
    rejections: list[Rejection] = field(default_factory=list)  # the other rows
    separator: str | None = None

    def cells(self) -> pa.Table:
        """The file's own cells as text, empty in the rows that could not be split into any."""
        table = message_columns(self.content) if isinstance(self.content, list) else self.content
        rows = np.full(self.size, len(self.positions))
        rows[self.positions - self.first] = np.arange(len(self.positions))
        empty = columns.texts_from([""])
        texts = [pa.concat_arrays([columns.as_texts(column), empty]) for column in table.values()]
        return pa.Table.from_arrays([columns.take(text, rows) for text in texts], list(table))

    def messages(self, batches: list[Batch]) -> Iterator[tuple[bytes | None, bytes]]:
        """Each row as a Kafka key and a message. `batches` are what the chunk was read as."""
        keys: dict[int, bytes | None] = {}
        for batch in batches:
            encoded = [key.encode() if key else None for key in batch.keys]
            row_keys = map(encoded.__getitem__, batch.key_codes.tolist())
            keys.update(zip(batch.positions.tolist(), row_keys, strict=True))
        content = self.content
        if not isinstance(content, list):
            content = list(map(msgspec.json.encode, columns.rows_of(content)))
        payloads = dict(zip(self.positions.tolist(), content, strict=True))
        for row in range(self.first, self.first + self.size):
            yield keys.get(row), payloads.get(row, b"{}")


def message_columns(messages: list[bytes]) -> Columns:
    """The messages' scalars by their dotted names, with no envelope opened."""
    records = list(map(_record, messages))
    return columns.columns_of(records, dict.fromkeys(chain.from_iterable(records)))


def _record(payload: bytes) -> Record:
    try:
        return flat_record(decode_json(payload))
    except Unreadable:
        return {}


class ChunkReader:
    """Reads the chunks of one file."""

    def __init__(self, reading: Reading, choices: Choices) -> None:
        self._messages = MessageReader(reading, choices)

    def read(self, chunk: Chunk) -> list[Batch]:
        if isinstance(chunk.content, list):
            partitions = np.zeros_like(chunk.positions)
            return self._messages.read(chunk.content, partitions, chunk.positions)
        batches = self._messages.documents.read_columns(chunk.content, chunk.positions)
        if chunk.rejections:
            batches[0].rejections = sorted(batches[0].rejections + chunk.rejections)
        return batches

    def date_order(self) -> DateOrder | None:
        """The order that most of the dates read so far have shown."""
        seen = self._messages.documents.builder.times.parser.dates.orders_seen
        return seen.most_common(1)[0][0] if seen else None
