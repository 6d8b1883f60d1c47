"""A watcher's snapshot: frames of its own, among those of its engine."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import NamedTuple

import msgspec

from stream_outliers.engine.engine import Engine, StateError
from stream_outliers.engine.snapshots.loading import damage_named
from stream_outliers.engine.snapshots.saving import Write
from stream_outliers.windows.cells import Stored, restored
from stream_outliers.windows.merger import Merger, Standing
from stream_outliers.windows.rounds import Rounds
from stream_outliers.windows.series import Series, Slice

_OWN, _ENGINES = b"w", b"e"  # what a frame begins with


class Parts(NamedTuple):
    merger: Merger
    rounds: Rounds
    series: Series


class _Header(msgspec.Struct, tag=True):
    standing: Standing
    fields: list[str]
    round_lengths: dict[str, int]
    waiting: Stored
    frames: int  # of its own, with this one


class _Held(msgspec.Struct, tag=True):
    cells: Stored


_decode = msgspec.msgpack.Decoder(_Header | _Held | Slice).decode


class Saver:
    """Its own state is copied at once, and written a frame at a time."""

    def __init__(self, parts: Parts | None, engine: Engine, partition: int, write: Write) -> None:
        self._write, self._frames = write, _frames(parts)[::-1] if parts else []
        self._engines = engine.saver(partition, lambda pieces: write([_ENGINES, *pieces]))

    @property
    def left(self) -> int:
        return self._engines.left + len(self._frames)

    @property
    def is_spoilt(self) -> bool:
        return self._engines.is_spoilt

    def step(self) -> None:
        if self._engines.left:
            self._engines.step()
        elif self._frames:
            self._write([_OWN, msgspec.msgpack.encode(self._frames.pop())])

    def close(self) -> None:
        self._engines.close()
        self._frames.clear()


def _frames(parts: Parts) -> list[msgspec.Struct]:
    merger, rounds, series = parts
    rest = [*(_Held(cells.stored()) for cells in merger.held), *series.slices()]
    standing, lengths = deepcopy(merger.standing), dict(rounds.lengths)
    waiting = rounds.waiting.stored()
    return [_Header(standing, series.source_fields, lengths, waiting, 1 + len(rest)), *rest]


class Loader:
    """`done` is told in the end whether the state is whole."""

    def __init__(
        self, parts: Parts | None, engine: Engine, partition: int, done: Callable[[bool], None]
    ) -> None:
        self._parts, self._done, self._engines = parts, done, engine.loader(partition)
        self._expected, self._loaded, self._is_whole = int(parts is not None), 0, False

    def feed(self, data: bytes | memoryview) -> Iterator[None]:
        """Raises StateError."""
        if data[:1] == _ENGINES:
            yield from self._engines.feed(data[1:])
        elif self._parts:
            with damage_named():
                self._restore(self._parts, _decode(data[1:]))
            yield

    def finish(self) -> None:
        if self._loaded != self._expected:
            raise StateError("it is damaged: its length is wrong")
        self._engines.finish()
        self._is_whole = True

    def close(self) -> None:
        self._engines.close()
        self._done(self._is_whole)

    def _restore(self, parts: Parts, frame: _Header | _Held | Slice) -> None:
        self._loaded += 1
        if isinstance(frame, Slice):
            parts.series.restore(frame)
        elif isinstance(frame, _Held):
            parts.merger.hold(restored(frame.cells))
        else:
            parts.merger.standing, self._expected = frame.standing, frame.frames
            parts.rounds.lengths, parts.rounds.waiting = (
                frame.round_lengths,
                restored(frame.waiting),
            )
            parts.series.numbers(tuple(frame.fields))
