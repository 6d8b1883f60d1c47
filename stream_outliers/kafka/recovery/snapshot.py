"""A snapshot's bytes: the state of every stream on one partition, at one offset.

Format 2 is a header, a JSON index, and the streams' chunks in any order, each with a checksum.
Format 1 had one chunk for each stream, and one checksum for all.
"""

import secrets
import struct
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, NamedTuple

import msgspec

FORMAT = 2
SUFFIX = ".snapshot"
_MAGIC = b"OUTLIERS"
# The magic, the format, and the length and CRC-32 of the index.
_HEADER = struct.Struct("<8sIII")
# The stream's place in the index, and the length and CRC-32 of the data. An empty one ends it.
_CHUNK = struct.Struct("<III")

Read = Callable[[int | None], bytes]  # so many bytes, or the rest


class SnapshotError(Exception):
    """A snapshot cannot be written, found or read. The text says why."""


class Chunk(NamedTuple):
    stream: str
    data: bytes | memoryview


class Contents(NamedTuple):
    fingerprints: dict[str, str]  # by stream
    chunks: Iterator[Chunk]
    units: dict[str, str]


class _Index(msgspec.Struct, omit_defaults=True):
    offset: int
    streams: list[tuple[str, str, int]]  # name, fingerprint and, in format 1, size
    units: dict[str, str] = {}  # by stream, those that its keys have shown


def new_name(offset: int) -> str:
    """Unique across workers. Names sort by offset, then by age."""
    return f"{offset:020}-{time.time_ns():016x}-{secrets.token_hex(4)}{SUFFIX}"


def offset_of(name: str) -> int:
    return int(name.partition("-")[0])


def time_of(name: str) -> str:
    """It sorts by age."""
    return name.partition("-")[2]


def write(
    file: IO[bytes],
    offset: int,
    fingerprints: Mapping[str, str],
    chunks: Iterable[Chunk],
    units: dict[str, str] | None = None,
) -> None:
    streams = [(*each, 0) for each in fingerprints.items()]
    index = msgspec.json.encode(_Index(offset, streams, units or {}))
    file.write(_HEADER.pack(_MAGIC, FORMAT, len(index), zlib.crc32(index)) + index)
    for stream, data in chunks:
        number = list(fingerprints).index(stream)
        file.write(_CHUNK.pack(number, len(data), zlib.crc32(data, number)))
        file.write(data)
    file.write(_CHUNK.pack(0, 0, 0))


def read(source: Read, offset: int) -> Contents:
    """Of a snapshot that is expected to be at `offset`."""
    header = source(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise SnapshotError("it is damaged: the header is missing")
    _, version, index_size, checksum = _HEADER.unpack(header)
    if not 1 <= version <= FORMAT:
        raise SnapshotError(f"it has format {version}, which this release does not know")
    body = memoryview(source(None if version == 1 else index_size))
    _check(zlib.crc32(body) == checksum)
    try:
        index = msgspec.json.decode(body[:index_size], type=_Index)
    except msgspec.DecodeError:
        raise SnapshotError("it is damaged: the index is unreadable") from None
    if index.offset != offset:
        raise SnapshotError(f"it was taken at offset {index.offset}, not {offset}")
    chunks = _format_1_chunks(index, body[index_size:]) if version == 1 else _chunks(index, source)
    return Contents({name: its for name, its, _ in index.streams}, chunks, index.units)


def _chunks(index: _Index, source: Read) -> Iterator[Chunk]:
    while True:
        _check(len(head := source(_CHUNK.size)) == _CHUNK.size)
        number, size, checksum = _CHUNK.unpack(head)
        data = source(size) if size else b""
        _check(len(data) == size and zlib.crc32(data, number) == checksum)
        if not size:
            return
        yield Chunk(index.streams[number][0], data)


def _format_1_chunks(index: _Index, data: memoryview) -> Iterator[Chunk]:
    for name, _, size in index.streams:
        yield Chunk(name, data[:size])
        data = data[size:]


def _check(is_sound: bool) -> None:
    if not is_sound:
        raise SnapshotError("it is damaged or cut short: the checksum does not match")
