"""A file's rows as Kafka messages."""

from collections.abc import Iterator
from itertools import chain

import msgspec
import numpy as np
from msgspec.structs import replace

from stream_outliers.batch import Batch
from stream_outliers.config.reading import Reading
from stream_outliers.errors import InputError
from stream_outliers.formats.cells import columns
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.files import FileReader
from stream_outliers.formats.sources.chunks import Chunk
from stream_outliers.formats.sources.source import Source


def file_messages(
    path: str, reading: Reading
) -> tuple[Reading, Iterator[tuple[bytes | None, bytes]]]:
    """A Kafka key and a message for each data row, and the settings that read them as the file.

    The file is read twice, since those settings may depend on its last rows.
    """
    if not Source(str(path), None).repeatable:
        raise InputError(f"{path}: there is no such regular file")
    file = FileReader(path, reading)
    timed = sum(np.isfinite(batch.times).sum() for _, batches in file for batch in batches)
    parts = FileReader(path, file.reading, Choices(quiet=True))
    messages = chain.from_iterable(_messages(chunk, batches) for chunk, batches in parts)
    return file.reading if timed else replace(file.reading, time="none"), messages


def _messages(chunk: Chunk, batches: list[Batch]) -> Iterator[tuple[bytes | None, bytes]]:
    """Each row as a Kafka key and a message. `batches` are what the chunk was read as."""
    keys: dict[int, bytes | None] = {}
    for batch in batches:
        encoded = [key.encode() if key else None for key in batch.keys]
        row_keys = map(encoded.__getitem__, batch.key_codes.tolist())
        keys.update(zip(batch.positions.tolist(), row_keys, strict=True))
    content = chunk.content
    if not isinstance(content, list):
        content = list(map(msgspec.json.encode, columns.rows_of(content)))
    payloads = dict(zip(chunk.positions.tolist(), content, strict=True))
    for row in range(chunk.first, chunk.first + chunk.size):
        yield keys.get(row), payloads.get(row, b"{}")
