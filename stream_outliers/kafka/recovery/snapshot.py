"""A snapshot's bytes: the state of every stream on one partition, at one offset."""

import secrets
import struct
import time
import zlib
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

FORMAT = 1
_MAGIC = b"OUTLIERS"
# The magic, the format, the length of the JSON index, and the CRC-32 of all that follows.
_HEADER = struct.Struct("<8sIII")


class SnapshotError(Exception):
    """A snapshot cannot be written, found or read. The text says why."""


class State(NamedTuple):
    """One stream's part of a snapshot."""

    fingerprint: str
    data: bytes | memoryview


class _Index(msgspec.Struct):
    offset: int
    streams: list[tuple[str, str, int]]  # name, fingerprint and size


def new_name(offset: int) -> str:
    """Unique across workers. Names sort by offset, then by age."""
    return f"{offset:020}-{time.time_ns():016x}-{secrets.token_hex(4)}.snapshot"


def offset_of(name: str) -> int:
    return int(name.partition("-")[0])


def encode(offset: int, states: Mapping[str, State]) -> list[bytes | memoryview]:
    """The pieces to write one after another."""
    streams = [(name, state.fingerprint, len(state.data)) for name, state in states.items()]
    index = msgspec.json.encode(_Index(offset, streams))
    pieces = [index, *(state.data for state in states.values())]
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return [_HEADER.pack(_MAGIC, FORMAT, len(index), checksum), *pieces]


def decode(data: bytes, offset: int) -> dict[str, State]:
    """The states in a snapshot that is expected to be at `offset`."""
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise SnapshotError("it is damaged: the header is missing")
    _, version, index_size, checksum = _HEADER.unpack_from(data)
    if version != FORMAT:
        raise SnapshotError(f"it has format {version}, which this release does not know")
    body = memoryview(data)[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise SnapshotError("it is damaged or cut short: the checksum does not match")
    try:
        index = msgspec.json.decode(body[:index_size], type=_Index)
    except msgspec.DecodeError:
        raise SnapshotError("it is damaged: the index is unreadable") from None
    if index.offset != offset:
        raise SnapshotError(f"it was taken at offset {index.offset}, not {offset}")
    states, start = {}, index_size
    for name, fingerprint, size in index.streams:
        states[name] = State(fingerprint, body[start : start + size])
        start += size
    return states
