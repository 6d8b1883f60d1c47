"""A stream within one process: through an engine, or through both halves of the windows stage."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine, EngineStats, MemoryBudget
from stream_outliers.windows.cells import no_cells
from stream_outliers.windows.grid import Grid
from stream_outliers.windows.messages import Message, Tick
from stream_outliers.windows.splitter import Splitter
from stream_outliers.windows.watcher import Judged, Watcher, with_splitters

Holder = Engine | Splitter | Watcher  # of state that can be saved


class LocalEvents:
    """With `will_end`, keys whose backlog may follow are not silent before `finish`."""

    def __init__(self, stream: Stream, file: str, will_end: bool) -> None:
        self._will_end = will_end
        self.engine = engine = Engine(stream, file=file)
        self.holders: list[Holder] = [engine]
        self.stats, self.open_incidents = engine.stats, engine.open_incidents

    def take(self, batch: Batch, trace: bool = False) -> Iterator[Judged]:
        engine = self.engine
        alerts, found = engine.trace(batch) if trace else (engine.process(batch), None)
        yield Judged(batch, found, alerts + engine.tick(0.0, (), may_wait=self._will_end))

    def finish(self, trace: bool = False) -> Iterator[Judged]:
        if self._will_end and (alerts := self.engine.tick(0.0, ())):
            yield Judged(Batch.empty(), None, alerts)


class LocalWindows:
    """With `is_unsorted`, no event is late, and nothing is judged before the end."""

    def __init__(self, stream: Stream, file: str, is_unsorted: bool) -> None:
        budget = MemoryBudget()
        self._splitter = Splitter(stream, budget, waits_for_all=is_unsorted)
        self._watcher = Watcher(stream, file, budget)
        self.engine = self._watcher.engine
        self.holders: list[Holder] = [self._splitter, self._watcher]
        self._has_ended = False

    def take(self, batch: Batch, trace: bool = False) -> Iterator[Judged]:
        return self._judge(self._splitter.take(batch), trace)

    def finish(self, trace: bool = False, extra: float = 0.0) -> Iterator[Judged]:
        """The input has ended. A window is judged if it ends within `extra` seconds of that."""
        self._has_ended = True
        self._watcher.take(self._splitter.flush(0, 0))
        for _ in range(2):  # the first may be what tells how long a round of peers is
            tick = Tick(self._watcher.last_tick([0]).time + extra, [0])
            yield from self._judge([Message(tick, no_cells())], trace)

    def stats(self) -> EngineStats:
        stats = with_splitters(self._watcher.stats(), self._splitter.stats())
        stats.in_open_windows = self._watcher.events_waiting() if self._has_ended else 0
        return stats

    def open_incidents(self) -> list[Alert]:
        return self._watcher.open_incidents()

    def _judge(self, messages: list[Message], trace: bool) -> Iterator[Judged]:
        for message in messages:
            self._watcher.take(message)
        for judged in self._watcher.judge(trace=trace):
            judged.alerts.extend(self._watcher.tick(0.0, False))
            yield judged


def local_stream(
    stream: Stream, file: str, is_unsorted: bool = False, will_end: bool = False
) -> LocalEvents | LocalWindows:
    if stream.is_windowed:
        return LocalWindows(stream, file, is_unsorted)
    return LocalEvents(stream, file, will_end)


def preview(stream: Stream, batches: list[Batch]) -> list[Batch]:
    """The windows that some events of any partitions fall in, whole or not."""
    windows = LocalWindows(stream, "", is_unsorted=True)
    for batch in batches:
        list(windows.take(replace(batch, partitions=np.zeros_like(batch.partitions))))
    return [judged.batch for judged in windows.finish(extra=Grid(stream).every)]


def compile_windows(stream: Stream) -> None:
    """Compile or load the kernels now, so that the first batch does not wait for them."""
    rows, trial = np.arange(200), LocalWindows(stream, "", False)
    times, keys = np.floor(rows / 5) * Grid(stream).every, [*"abcde"]
    batch = Batch(("value",), np.sin(rows)[:, None], times, keys, rows % 5, 0 * rows, rows)
    batch.texts = dict.fromkeys(stream.context_names, np.full(len(rows), "group", object))
    for _ in chain(trial.take(batch, trace=True), trial.finish(trace=True)):
        pass
