"""A run of a file's data rows, and reading it as events."""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.batch import Batch, Rejection
from stream_outliers.formats.cells import columns
from stream_outliers.formats.cells.columns import Columns
from stream_outliers.formats.documents.records import flat_record
from stream_outliers.formats.messages import MessageReader


@dataclass(slots=True)
class Chunk:
    """Rows `first` to `first + size`, as a table or as one message each."""

    first: int
    size: int
    positions: Ints  # of the rows in `content`
    content: Columns | list[bytes]
    rejections: list[Rejection] = field(default_factory=list)  # the other rows
    separator: str | None = None

    def read(self, reader: MessageReader) -> list[Batch]:
        if isinstance(self.content, list):
            return reader.read(self.content, np.zeros_like(self.positions), self.positions)
        batches = reader.documents.read_columns(self.content, self.positions)
        batches[0].rejections = sorted(batches[0].rejections + self.rejections)
        return batches


def message_columns(messages: list[bytes], most: int | None = None) -> Columns:
    """The messages' scalars by their dotted names, with no envelope opened."""
    records = list(map(flat_record, messages))
    return columns.columns_of(records, [*dict.fromkeys(chain.from_iterable(records))][:most])
