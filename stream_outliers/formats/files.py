"""Files to batches."""

import io
import logging
from collections.abc import Callable, Iterator
from itertools import chain, islice, tee

import numpy as np
from msgspec.structs import replace

from stream_outliers.batch import Batch
from stream_outliers.config.reading import Reading
from stream_outliers.errors import InputError
from stream_outliers.formats import reasons
from stream_outliers.formats.batches.order import oldest_first
from stream_outliers.formats.choices import Choices, listing
from stream_outliers.formats.messages import MessageReader
from stream_outliers.formats.sources.chunks import Chunk, message_columns
from stream_outliers.formats.sources.hints import Hints
from stream_outliers.formats.sources.json_files import first_lines, holds_messages, message_chunks
from stream_outliers.formats.sources.source import BLOCK_BYTES, STANDARD_INPUT, Source
from stream_outliers.formats.tables import conventions, own_time
from stream_outliers.formats.tables.arrow import parquet_chunks
from stream_outliers.formats.tables.delimited import delimited_chunks
from stream_outliers.formats.tables.workbook import workbook_lines

log = logging.getLogger(__name__)

_PIPE_LOOK_AHEAD = 1024  # chunks, of at most 64 KiB each
_MOST_NAMES = 64  # of messages, among which a time is looked for
_AMBIGUOUS = {reasons.AMBIGUOUS_DATE: "date_order", reasons.AMBIGUOUS_NUMBER: "decimal"}
_SETTLED = {
    "dmy": "dates have the day first",
    "mdy": "dates have the month first",
    ",": "the decimal mark is a comma",
    ".": "the decimal mark is a point",
}


class FileReader:
    """Reads a file once. `reading` gains what the file itself settles, such as the date order."""

    def __init__(
        self,
        path: str,
        reading: Reading,
        choices: Choices | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        self.reading, self._progress = reading, progress
        self._source = Source(str(path), reading.encoding)
        self._choices = choices or Choices()
        self._chunks = self._open(self._source)

    def __iter__(self) -> Iterator[tuple[Chunk, list[Batch]]]:
        try:
            yield from self._read()
        except InputError as error:
            name = "standard input" if self._source.path == STANDARD_INPUT else self._source.path
            raise InputError(f"{name}: {error}") from None

    def _read(self) -> Iterator[tuple[Chunk, list[Batch]]]:
        reader, hints = None, Hints(self.reading, self._choices)
        while chunk := next(self._chunks, None):
            if reader is None:
                if not isinstance(chunk.content, list):
                    table, separator = chunk.content, chunk.separator
                    conventions.require_columns(self.reading, table)
                    self.reading = conventions.for_table(self.reading, table, separator)
                    if self.reading.is_windowed and not self.reading.time and chunk.size:
                        advice = f"name their column with --time, of {listing(table)}"
                        raise InputError(f"windows need times: {advice}")
                    if self.reading.decimal == ",":
                        self._choices.tell(_SETTLED[","])
                    units = (self.reading.units or {}).items()
                    self._choices.tell("reading {}", [f"{name} in {unit}" for name, unit in units])
                elif self.reading.time is None:
                    self.reading = replace(self.reading, time=self._own_time(chunk.content))
                reader = MessageReader(self.reading, self._choices)
            batches = chunk.read(reader)
            while self._settle(chunk, batches, reader):
                reader = MessageReader(self.reading, self._choices)
                batches = chunk.read(reader)
            if not self.reading.date_order and (order := _date_order(reader)):
                self._adopt(date_order=order)
                earlier, reader = reader, MessageReader(self.reading, self._choices)
                reader.shown_units.go_on_from(earlier.shown_units)
            hints.see(chunk, batches)
            yield chunk, batches
            if self._progress:
                self._progress(self._source.done)

    def _own_time(self, messages: list[bytes]) -> tuple[str, ...] | None:
        """Of messages that have no time otherwise."""
        head, reader = messages[:16], MessageReader(self.reading, Choices(quiet=True))
        if not own_time.likely_times(self.reading, message_columns(head, _MOST_NAMES)):
            return None
        rows = np.arange(len(head))
        if any(np.isfinite(batch.times).any() for batch in reader.read(head, rows, rows)):
            return None
        table = message_columns(messages[: own_time.SAMPLE_ROWS], _MOST_NAMES)
        return own_time.ordering_time(self.reading, table)

    def _open(self, source: Source) -> Iterator[Chunk]:
        with source.opened() as file:
            magic, reading = file.peek(4)[:4], self.reading
            expected = (*reading.key_names, *reading.time_names, *(reading.fields or ()))
            if magic in (b"PAR1", b"PK\x03\x04"):
                whole = file if source.repeatable else io.BytesIO(file.read())
                lines = workbook_lines(whole, reading.sheet, self._choices)
                table = delimited_chunks(lines, expected)
                for chunk in parquet_chunks(whole, self._choices) if magic == b"PAR1" else table:
                    source.done = whole.tell()
                    yield chunk
                return
            blocks = source.lines(file)
            head = b""
            for block in blocks:
                head = (head + block).lstrip(b"\n")
                if first_lines(head) or len(head) > BLOCK_BYTES:
                    break
            if not head.strip():
                raise InputError("the file is empty")
            if holds_messages(first_lines(head)):
                yield from message_chunks(chain([head], blocks))
            else:
                yield from delimited_chunks(chain([head], blocks), expected)

    def _settle(self, chunk: Chunk, batches: list[Batch], reader: MessageReader) -> bool:
        """If a cell can be read in two ways, look through the file for one that cannot."""
        rejections = (rejection for batch in batches for rejection in batch.rejections)
        doubt = next((one for one in rejections if one.reason in _AMBIGUOUS), None)
        may_be_mark = chunk.separator and not self.reading.decimal  # or else it is about a unit
        if doubt is None or (doubt.reason == reasons.AMBIGUOUS_NUMBER and not may_be_mark):
            return False
        found: str | None = None
        searcher = MessageReader(self.reading, Choices(quiet=True))
        for other in chain([chunk], self._look_ahead(doubt.detail)):
            if doubt.reason == reasons.AMBIGUOUS_DATE:
                other.read(searcher)
                found = _date_order(reader) or _date_order(searcher)
            elif other.separator and not isinstance(other.content, list):
                found = conventions.decimal_mark(self.reading, other.content, other.separator)
            if found:
                self._adopt(**{_AMBIGUOUS[doubt.reason]: found})
                return True
        raise InputError(f"row {doubt.position}: {doubt.detail}")

    def _adopt(self, **settled: str) -> None:
        self.reading = replace(self.reading, **settled)
        self._choices.tell("{}", map(_SETTLED.__getitem__, settled.values()))

    def _look_ahead(self, doubt: str) -> Iterator[Chunk]:
        if self._source.repeatable:
            yield from self._open(Source(self._source.path, self.reading.encoding))
        else:
            log.warning("holding rows back until later ones settle this: %s", doubt)
            self._chunks, ahead = tee(self._chunks)
            yield from islice(ahead, _PIPE_LOOK_AHEAD)


def _date_order(reader: MessageReader) -> str | None:
    """The order that most of the dates read so far have shown."""
    seen = reader.documents.builder.times.parser.dates.orders_seen
    return seen.most_common(1)[0][0] if seen else None


def read_file(
    path: str,
    reading: Reading,
    progress: Callable[[int], None] | None = None,
    choices: Choices | None = None,
) -> Iterator[Batch]:
    """Raises InputError if the file cannot be read. `progress` is given the bytes read so far."""
    choices = choices or Choices()
    file = FileReader(path, reading, choices, progress)
    yield from oldest_first((batch for _, batches in file for batch in batches), path, choices)
