"""Kafka messages to batches."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.batch import MAX_KEY_LENGTH, Batch
from stream_outliers.config.reading import Reading
from stream_outliers.formats import reasons
from stream_outliers.formats.batches.builder import KafkaMetadata
from stream_outliers.formats.batches.merging import merged
from stream_outliers.formats.cells import columns
from stream_outliers.formats.cells.columns import cell
from stream_outliers.formats.cells.keys import Keys, composite, key_texts
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.documents.reader import DocumentReader
from stream_outliers.formats.documents.templates import FEWEST_ALIKE
from stream_outliers.formats.reasons import MAX_MESSAGE_BYTES, Unreadable
from stream_outliers.formats.wire import influx
from stream_outliers.formats.wire.decoders import Format
from stream_outliers.formats.wire.json_text import decode_json
from stream_outliers.formats.wire.learned_json import LearnedDecoder
from stream_outliers.formats.wire.registry import Headers, Registry, with_header_ids
from stream_outliers.formats.wire.shapes import LearnedShapes, outlines

_BINARY = re.compile("[\x00-\x1f\x7f\udc80-\udcff]")
_LONGEST_KEY_MESSAGE = 64 * MAX_KEY_LENGTH  # a JSON key may carry its schema


class MessageReader:
    """Recognises each message's format, and reads it alike however the polls are cut."""

    def __init__(self, reading: Reading, choices: Choices | None = None) -> None:
        choices = choices or Choices(getattr(reading, "name", ""))
        self.documents = DocumentReader(reading, choices)
        self.shown_units = self.documents.builder.shown_units
        self._registry = Registry(reading)
        self._learned = LearnedDecoder(self.documents.flattener, self.documents.roles)
        self._shapes = LearnedShapes(
            self.documents, self._outlines, self._format_of, self._learned.plain_tree
        )
        self._structured_key = lru_cache(maxsize=1 << 14)(self._decode_key)

    def read(
        self,
        payloads: Sequence[bytes | None],
        partitions: Ints,
        offsets: Ints,
        keys: Callable[[], Sequence[bytes | None]] | None = None,
        timestamps: Callable[[], Sequence[float] | Ints] | None = None,
        headers: Callable[[], Headers] | None = None,
    ) -> list[Batch]:
        """One batch, or several if the messages have too many names between them.

        `keys`, `timestamps` (in milliseconds) and `headers` are called once at most, if needed.
        Bad data is reported in the batches. Raises RegistryUnavailable; the same messages can
        then be read again.
        """
        if headers and self._registry.address:
            found, plain_keys = headers(), keys
            payloads = with_header_ids("value", payloads, found)
            keys = plain_keys and (lambda: with_header_ids("key", plain_keys(), found))
        partitions, offsets = np.asarray(partitions, np.int64), np.asarray(offsets, np.int64)
        kafka = KafkaMetadata(
            keys and self._key_finder(keys), timestamps and _time_finder(timestamps), partitions
        )
        if self._learned.is_blank and len(payloads) and (payloads[0] or b"").startswith(b"{"):
            with suppress(Unreadable):
                self._decode(payloads[0])  # to learn from it
        self.shown_units.start_poll()
        batches = self._batches(payloads, kafka)
        if self.shown_units.order_may_have_mattered():
            self.shown_units.start_poll()
            everyone = range(len(payloads))
            batches = self.documents.read(everyone, lambda at: self._decode(payloads[at]), kafka)
        self.shown_units.end_poll()
        for batch in batches:
            batch.partitions = partitions[batch.positions]
            batch.positions = offsets[batch.positions]
            batch.rejections = [
                one._replace(
                    partition=int(partitions[one.position]), position=int(offsets[one.position])
                )
                for one in batch.rejections
            ]
        return batches

    def _batches(self, payloads: Sequence[bytes | None], kafka: KafkaMetadata) -> list[Batch]:
        """Each message is read by the first way that takes it: plain JSON, a shape, the general."""
        usable, is_left = _within_limit(payloads), np.zeros(len(payloads), np.bool_)
        fitting, misfits = self._learned.decode(usable)
        is_left[misfits] = True
        table = self._learned.columns(fitting)
        batch = self.documents.builder.build(table, np.flatnonzero(~is_left), kafka)
        decoded: dict[int, Any] = {}
        if len(misfits) >= FEWEST_ALIKE:
            parts, decoded = self._shapes.sort(list(usable), misfits, kafka)
            shaped, taken = self.documents.read_parts(parts, kafka)
            batch, is_left[taken] = merged([batch, shaped]), False
        if not is_left.any():
            return [batch]

        def document_at(index: int) -> Any:
            return decoded.get(index) or self._decode(payloads[index])

        return self.documents.read(np.flatnonzero(is_left).tolist(), document_at, kafka, batch)

    def _outlines(self, payloads: Sequence[bytes]) -> list[bytes]:
        frames = list(map(self._registry.frame, payloads)) if self._registry.address else []
        if frames and all(frames):
            return frames
        found = outlines(payloads)
        return [frame or one for frame, one in zip(frames, found, strict=True)] if frames else found

    def _format_of(self, payload: bytes) -> Format | None:
        if self._registry.frame(payload):
            return self._registry.format_of(payload)
        return influx.LINES if influx.looks_like_lines(payload) else None

    def _decode(self, payload: bytes | None) -> Any:
        if not payload:
            raise Unreadable(reasons.TOMBSTONE, "the message has no value")
        if len(payload) > MAX_MESSAGE_BYTES:
            raise Unreadable(reasons.OVER_LIMIT, f"larger than {MAX_MESSAGE_BYTES >> 20} MiB")
        if self._registry.frame(payload):
            return self._registry.decode(payload)
        if (points := influx.decode_lines(payload)) is not None:
            return points
        document = decode_json(payload)
        self._learned.learn(document)
        return document

    def _key_finder(self, keys: Callable[[], Sequence[bytes | None]]) -> Callable[[Ints], Keys]:
        @cache
        def all_keys() -> Keys:
            raw, codes = columns.distinct(keys())
            return Keys(key_texts(self._key_cells(raw)), codes)

        return lambda indexes: Keys(all_keys().texts, all_keys().codes[indexes])

    def _key_cells(self, raw: list[Any]) -> list[str]:
        try:
            texts = list(map(bytes.decode, raw))
            joined = "".join(texts)
            if joined.isprintable() and "{" not in joined and '"' not in joined:
                return texts
        except (TypeError, UnicodeDecodeError):
            pass
        return [
            self._structured_key(key)
            if key and len(key) < MAX_KEY_LENGTH
            else self._decode_key(key)
            for key in raw
        ]

    def _decode_key(self, key: bytes | None) -> str:
        """Text as it is, JSON and registry keys by their values, and other bytes in hex."""
        if not key:
            return ""
        if len(key) <= _LONGEST_KEY_MESSAGE and key[0] in b'\0\1{"':
            try:
                is_framed = bool(self._registry.frame(key))
                found = self._registry.decode_key(key) if is_framed else decode_json(key)
                if isinstance(found, Mapping) and found.keys() == {"schema", "payload"}:
                    found = found["payload"]
                parts = found.values() if isinstance(found, Mapping) else [found]
                if text := composite(key_texts([cell(part) for part in parts])):
                    return text
            except Unreadable:
                pass
        text = key.decode(errors="surrogateescape")
        return "0x" + key.hex() if _BINARY.search(text.strip()) else text


def _within_limit(payloads: Sequence[bytes | None]) -> Sequence[bytes | None]:
    if sum(map(len, filter(None, payloads))) <= MAX_MESSAGE_BYTES:
        return payloads
    return [None if len(payload or b"") > MAX_MESSAGE_BYTES else payload for payload in payloads]


def _time_finder(timestamps: Callable[[], Sequence[float] | Ints]) -> Callable[[Ints], Floats]:
    @cache
    def all_times() -> Floats:
        seconds = np.asarray(timestamps(), np.float64) / 1e3
        return np.where((seconds > 0) & (seconds < 1e11), seconds, np.nan)

    return lambda indexes: all_times()[indexes]
