"""What splitters tell the merger. Any message may come twice, and then changes nothing."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec
from msgspec import Struct

from stream_outliers.windows.cells import Cells, Stored, no_cells, restored
from stream_outliers.windows.grid import NEVER

_LARGEST, _LARGEST_UNPACKED = 512 << 10, 64 << 20  # a broker takes 1 MB, unless it is told more
_MOST_CELL_BYTES = 4 << 20


class Report(Struct, frozen=True):
    """How far a source has come. A source is one partition of the input."""

    source: int
    sources: int
    whole_from: int = NEVER  # earlier windows are in its earlier messages, or were never read
    closed: int = NEVER  # it will add nothing to the windows before this one
    reach: float = float("-inf")  # the latest time that it believes
    stride: float = 0.0  # by which its clock usually moves
    flushed: int = -1  # it has sent all that lay before this offset
    live_from: int = -NEVER  # earlier windows hold only history
    last_reach: float = float("-inf")  # with `flushed`: its reach, should its input end there


class Tick(Struct, frozen=True):
    """These sources had nothing more to read when the stream's time had come so far."""

    time: float
    idle: list[int]


@dataclass(slots=True)
class Message:
    news: Report | Tick
    cells: Cells


class _Wire(Struct):
    fingerprint: str
    report: Report | None
    tick: Tick | None
    cells: Stored


def encode(message: Message, fingerprint: str) -> Iterator[bytes]:
    """In several parts if it is large. Only the last says that the source has moved on."""
    news, cells = message.news, message.cells
    report, tick = (news, None) if isinstance(news, Report) else (None, news)
    can_split = report is not None and len(cells) > 1
    if not (can_split and cells.nbytes > _MOST_CELL_BYTES):
        plain = msgspec.msgpack.encode(_Wire(fingerprint, report, tick, cells.stored()))
        packed = zlib.compress(plain, 1)
        if not can_split or (len(packed) <= _LARGEST and len(plain) <= _LARGEST_UNPACKED):
            yield packed
            return
    assert report is not None
    half, bare = len(cells) // 2, Report(report.source, report.sources)
    yield from encode(Message(bare, cells.take(slice(half))), fingerprint)
    yield from encode(replace(message, cells=cells.take(slice(half, None))), fingerprint)


def decode(payload: bytes | None, fingerprint: str) -> Message | None:
    """None if it was sent under other settings. Raises ValueError if it is not one of ours."""
    try:
        plain = zlib.decompressobj().decompress(payload or b"", _LARGEST_UNPACKED)
        wire = msgspec.msgpack.decode(plain, type=_Wire)
        if wire.fingerprint != fingerprint or not (news := wire.report or wire.tick):
            return None
        return Message(news, restored(wire.cells) if wire.report else no_cells())
    except (zlib.error, msgspec.DecodeError, IndexError, TypeError) as error:
        raise ValueError(str(error)) from None
