"""Files of messages: JSON Lines, a JSON array, indented JSON objects, or line protocol."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec
import numpy as np

from stream_outliers.errors import InputError
from stream_outliers.formats.documents import senml
from stream_outliers.formats.reasons import Unreadable
from stream_outliers.formats.sources.chunks import Chunk
from stream_outliers.formats.sources.source import MAX_DOCUMENT_BYTES
from stream_outliers.formats.wire import influx
from stream_outliers.formats.wire.json_text import decode_json

_ARRAY_ROWS = 16_384
_NOT_DATA = (b"#", b"//", b"```")
_JSON_START = re.compile(rb'(?m)^[ \t]*(\{\s*("|$)|\[\s*([-{\["\d]|$))')


def first_lines(head: bytes) -> list[bytes]:
    """Up to two lines that are neither empty nor comments."""
    lines = map(bytes.strip, head[:65536].split(b"\n", 100)[:100])
    return [line for line in lines if line and not line.startswith(_NOT_DATA)][:2]


def holds_messages(lines: list[bytes]) -> bool:
    """Judged by two lines, as the first may be cut off or be a title."""
    is_json = any(map(_JSON_START.match, lines))
    return is_json or (bool(lines) and all(map(influx.looks_like_lines, lines)))


def message_chunks(blocks: Iterator[bytes]) -> Iterator[Chunk]:
    rows = 0
    for payloads in _payloads(blocks):
        yield Chunk(rows, len(payloads), np.arange(rows, rows + len(payloads)), payloads)
        rows += len(payloads)


def _payloads(blocks: Iterator[bytes]) -> Iterator[list[bytes]]:
    head = next(blocks).lstrip()
    if head.startswith(b"[") and head.count(b"\n") < 2:
        head += next(blocks, b"")
    first, _, rest = head.partition(b"\n")
    blocks = chain([head], blocks)
    if first.startswith(b"[") and not (rest.strip() and first.rstrip().endswith(b"]")):
        return _elements(blocks)
    if first.strip() == b"{":
        return _indented(blocks)
    return map(_lines, blocks)


def _lines(block: bytes) -> list[bytes]:
    lines = block[:-1].split(b"\n")
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(data == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)
    if (data[starts] == ord("{")).all() and (data[ends - 1] == ord("}")).all():
        return lines
    stripped = (line.strip().removesuffix(b",") for line in lines)
    return [line for line in stripped if line and not line.startswith(_NOT_DATA)]


def _indented(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Objects that each close at the start of a line."""
    rest = bytearray()
    for block in blocks:
        *complete, tail = re.split(rb"(?m)(?<=^\}),?", block)
        if complete:
            yield [bytes(rest) + complete[0], *complete[1:]]
            rest.clear()
        rest += tail
        _check_size(rest)
    if rest.strip():
        yield [bytes(rest)]


def _elements(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    text = bytearray()
    for block in blocks:
        text += block
        _check_size(text)
    try:
        try:
            elements = list(map(bytes, msgspec.json.decode(text, type=list[msgspec.Raw])))
        except (ValueError, RecursionError):
            elements = list(map(msgspec.json.encode, decode_json(bytes(text))))
        if elements and senml.is_pack([decode_json(elements[0])]):
            elements = [bytes(text)]  # its records depend on each other
    except Unreadable as error:
        raise InputError(error.detail) from None
    for start in range(0, len(elements), _ARRAY_ROWS):
        yield elements[start : start + _ARRAY_ROWS]


def _check_size(text: bytearray) -> None:
    if len(text) > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"a JSON document is over {MAX_DOCUMENT_BYTES >> 20} MiB; write it as JSON Lines"
        )
