"""The first half: each input partition's events become partial windows."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import inf

import msgspec
import numpy as np

from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import EngineStats, MemoryBudget, StateError
from stream_outliers.engine.keys.memory import Allowance
from stream_outliers.engine.snapshots.fingerprint import fingerprint
from stream_outliers.engine.snapshots.frames import Records
from stream_outliers.engine.snapshots.loading import damage_named
from stream_outliers.engine.snapshots.saving import Write
from stream_outliers.windows import clock as clocks
from stream_outliers.windows.cells import Cells, Stored, no_cells, restored, restored_records
from stream_outliers.windows.grid import NEVER, Grid
from stream_outliers.windows.messages import Message, Report
from stream_outliers.windows.open_cells import OpenCells

log = logging.getLogger(__name__)

_BUDGET_SHARE = 0.1


@dataclass
class _Source:
    open: OpenCells
    clock: np.ndarray = field(default_factory=clocks.new_clock)
    closed: int = NEVER
    whole_from: int = NEVER
    live_from: int = -NEVER
    is_cut: bool = False  # events before the next were not read


class _Frame(msgspec.Struct):
    cells: Stored
    clock: Records
    closed: int
    whole_from: int
    live_from: int
    is_cut: bool


class Splitter:
    """What it sends follows from a partition's events, so a replay sends the same cells."""

    def __init__(self, stream: Stream, budget: MemoryBudget, waits_for_all: bool = False) -> None:
        """If it `waits_for_all`, no event is late, and only `flush` sends anything."""
        self.stream, self.fingerprint = stream, fingerprint(stream)
        self.sources = 1  # the input's partitions, wherever they are read
        self._grid, self._waits_for_all = Grid(stream), waits_for_all
        self._held: dict[int, _Source] = {}
        self._memory, self._stats = Allowance(budget, _BUDGET_SHARE), EngineStats()

    def take(self, batch: Batch, *, replay: bool = False) -> list[Message]:
        """The windows that these events close."""
        messages, numbers = [], np.flatnonzero(np.bincount(batch.partitions)).tolist()
        for number in numbers:
            own = batch.take(batch.partitions == number) if len(numbers) > 1 else batch
            source = self._source(number)
            self._add(source, own, replay)
            closed = self._grid.closed_by(source.clock["time"][0])
            if closed > source.closed and not self._waits_for_all:
                messages.append(self._message(number, source.open.close(closed), closed))
        self._account()
        return messages

    def flush(self, partition: int, offset: int) -> Message:
        """The open windows as they stand, now that all before this offset has been taken."""
        source = self._source(partition)
        return self._message(partition, source.open.unsent(), source.closed, offset)

    def time_of(self, partition: int) -> float:
        return float(self._source(partition).clock["time"][0])

    def start_at(self, partition: int, offset: int, skipped: bool) -> None:
        """Windows that lack their first events must not look like a drop."""
        source = self._source(partition)
        source.is_cut |= skipped or (offset > 0 and not source.clock["events"][0])

    def stats(self) -> EngineStats:
        self._stats.memory_bytes = self._memory.used
        return self._stats

    def retune(self, stream: Stream) -> None:
        self.stream = stream

    def drop(self, partition: int) -> None:
        self._held.pop(partition, None)
        self._account()

    def saver(self, partition: int, write: Write) -> "_Saver":
        it = self._source(partition)
        cells, clock = it.open.cells.stored(), Records.of(it.clock)
        frame = _Frame(cells, clock, it.closed, it.whole_from, it.live_from, it.is_cut)
        write([msgspec.msgpack.encode(frame)])
        return _Saver()

    def loader(self, partition: int) -> "_Loader":
        def restore(frame: _Frame) -> None:
            cells = OpenCells(partition, restored(frame.cells))
            clock = restored_records(frame.clock, clocks.CLOCK, "clock")
            self._held[partition] = _Source(
                cells, clock, frame.closed, frame.whole_from, frame.live_from, frame.is_cut
            )
            self._account()

        self.drop(partition)
        return _Loader(restore)

    def _source(self, number: int) -> _Source:
        if number not in self._held:
            self._held[number] = _Source(OpenCells(number, no_cells()))
        return self._held[number]

    def _account(self) -> None:
        self._memory.use(sum(source.open.nbytes for source in self._held.values()))

    def _add(self, source: _Source, batch: Batch, replay: bool) -> None:
        grid, stats = self._grid, self._stats
        times, windows, is_late = clocks.place(source.clock, batch, grid)
        is_wild, is_late = np.isnan(times), is_late & (not self._waits_for_all)
        stats.events += len(batch)
        stats.implausible_times += int(np.count_nonzero(is_wild))
        stats.too_late += int(np.count_nonzero(is_late))
        kept = ~(is_late | is_wild)
        batch = batch.take(rows := slice(None) if kept.all() else kept)
        batch.times, windows = times[rows], windows[rows]
        if not len(batch):
            return
        if source.is_cut:
            first = min(float(np.median(batch.times[:9])), time.time())
            source.whole_from, source.is_cut = grid.index(first + grid.lateness) + 1, False
        if not replay:
            source.live_from = min(source.live_from, int(windows.min()))
        room = inf if self._waits_for_all else self._memory.limit / len(self._held)
        if left_out := source.open.add(batch, windows, min(room, 1e15)):
            stats.crowded_out += left_out
            log.warning(
                "%s: %d events are left out, as the open windows have too many keys; choose a "
                "coarser --key, or raise memory_mb",
                self.stream.name or "windows", left_out,
            )  # fmt: skip

    def _message(self, number: int, cells: Cells, closed: int, flushed: int = -1) -> Message:
        source, grid = self._held[number], self._grid
        clock, least_gap = source.clock[0], grid.every + grid.lateness
        reach, stride = clocks.reach(clock, least_gap)
        last_reach = clocks.reach(clock, least_gap, if_ended=True)[0] if flushed >= 0 else -inf
        whole_from, source.closed = max(source.closed, source.whole_from), closed
        report = Report(
            number, self.sources, whole_from, closed, reach, stride, flushed, source.live_from,
            last_reach,
        )  # fmt: skip
        return Message(report, cells)


class _Saver:
    """Open windows are small, and are written at once."""

    left, is_spoilt = 0, False

    def step(self) -> None:
        pass

    def close(self) -> None:
        pass


class _Loader:
    def __init__(self, restore: Callable[[_Frame], None]) -> None:
        self._restore = restore
        self._frame: _Frame | None = None

    def feed(self, data: bytes | memoryview) -> Iterator[None]:
        with damage_named():
            self._frame = msgspec.msgpack.decode(data, type=_Frame)
        yield

    def finish(self) -> None:
        if self._frame is None:
            raise StateError("it is damaged: its open windows are missing")
        with damage_named():
            self._restore(self._frame)

    def close(self) -> None:
        self._frame = None
