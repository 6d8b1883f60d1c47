"""A run of a file's data rows, and reading it as events."""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.batch import Batch, Rejection
from stream_outliers.config.reading import DateOrder, Reading
from stream_outliers.formats.cells import columns
from stream_outliers.formats.cells.columns import Columns, Record
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.documents.records import flat_record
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
