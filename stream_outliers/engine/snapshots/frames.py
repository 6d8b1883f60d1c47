"""A snapshot's bytes: a header, then slices of keys in any order.

Each is a little-endian length and a MessagePack value of that length. A slice's key records and
blocks follow it raw. Types are stored as numpy's own file format describes them.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from stream_outliers.alert import Alert
from stream_outliers.engine.incidents.expected import Repeat

VERSION = 2
SLICE_BYTES = 4 << 20

_LENGTH_BYTES = 8

Frame = TypeVar("Frame")


class Records(msgspec.Struct):
    """A few records with their type."""

    layout: Any
    data: bytes

    @classmethod
    def of(cls, records: np.ndarray) -> "Records":
        return cls(dtype_to_descr(records.dtype), records.tobytes())

    def array(self) -> np.ndarray:
        return np.frombuffer(self.data, descr_to_dtype(self.layout))


class Versioned(msgspec.Struct):
    version: int


class Header(Versioned):
    migrations: list[str]  # those that it needs no more
    fingerprint: str
    fields: list[str]
    clock: Records
    leader: list[str | None]
    shared: list[tuple[int, str | None, Records]]  # by detector and field
    incidents: list[Alert]
    keys: int
    key_layout: Any
    block_layouts: list[Any]
    repeats: list[Repeat] = []
    detector_versions: list[str] = []


class SliceHead(msgspec.Struct):
    width: int
    known: int
    young: bool
    block_layout: int
    names: list[str | None]
    contexts: dict[str, list[str]] = {}


class Slice(NamedTuple):
    head: SliceHead
    keys: np.ndarray
    blocks: np.ndarray


def framed(value: msgspec.Struct) -> bytes:
    encoded = msgspec.msgpack.encode(value)
    return len(encoded).to_bytes(_LENGTH_BYTES, "little") + encoded


def take_frame(data: memoryview, kind: type[Frame]) -> tuple[Frame, memoryview]:
    """The first frame, and what follows it."""
    end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
    return msgspec.msgpack.decode(data[_LENGTH_BYTES:end], type=kind), data[end:]


def read_slices(header: Header, data: memoryview) -> Iterator[Slice]:
    key_type = descr_to_dtype(header.key_layout)
    while len(data):
        head, data = take_frame(data, SliceHead)
        block_type = descr_to_dtype(header.block_layouts[head.block_layout])
        keys = np.frombuffer(data, key_type, len(head.names))
        blocks = np.frombuffer(data, block_type, len(keys), keys.nbytes)
        yield Slice(head, keys, blocks)
        data = data[keys.nbytes + blocks.nbytes :]
