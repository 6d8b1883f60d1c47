"""Files of messages: JSON Lines, a JSON array, indented JSON objects, or line protocol."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np

from stream_outliers.errors import InputError
from stream_outliers.formats.documents import senml
from stream_outliers.formats.reasons import MAX_MESSAGE_BYTES, Unreadable
from stream_outliers.formats.sources.chunks import Chunk
from stream_outliers.formats.wire import influx
from stream_outliers.formats.wire.json_text import decode_json

_ARRAY_ROWS = 16_384
_NOT_DATA = (b"#", b"//", b"```")
_NOT_STREAMED = re.compile(
    rb'\s*([^\s{\[]|\{[^{}]*"(bn|bt)"\s*:|\{(\s*"([nutvs]|v[sbd]|ut|b\w+)"\s*:[^,{}]*,?)++\})'
)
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


def _elements(blocks: Iterator[bytes]) -> Iterator[list[bytes]]:
    """The items of an array, as they come."""
    rest = next(blocks)[1:]
    if _NOT_STREAMED.match(rest):
        for block in chain([b""], blocks):
            _check_size(rest := rest + block, "a JSON array of bare values or of SenML")
        with suppress(Unreadable):
            if senml.is_pack(decode_json(b"[" + rest)):  # its records depend on each other
                yield [b"[" + rest]
                return
    for block in chain([b""], blocks):
        text = rest + block
        ends = [-1, *_item_ends(text)]
        items = [item for start, end in pairwise(ends) if (item := text[start + 1 : end].strip())]
        yield from (items[at : at + _ARRAY_ROWS] for at in range(0, len(items), _ARRAY_ROWS))
        _check_size(rest := text[ends[-1] + 1 :], "an item of the JSON array")
    if rest.strip():
        yield [rest]


def _item_ends(text: bytes) -> list[int]:
    """Where the commas of an array are, and its closing bracket. `text` starts within it."""
    data = np.frombuffer(text.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
    at = np.flatnonzero(np.isin(data, list(b'"[]{},'), kind="table"))
    at = at[np.cumsum(data[at] == ord('"')) % 2 == 0]
    depth = np.cumsum(np.isin(data[at], list(b"[{")).astype(int) - np.isin(data[at], list(b"]}")))
    closing = at[depth < 0][:1].tolist()
    commas = (np.minimum.accumulate(depth) >= 0) & (depth == 0) & (data[at] == ord(","))
    return at[commas].tolist() + closing


def _check_size(text: bytes | bytearray, what: str = "a JSON object") -> None:
    if len(text) > MAX_MESSAGE_BYTES:
        raise InputError(f"{what} is over {MAX_MESSAGE_BYTES >> 20} MiB")
