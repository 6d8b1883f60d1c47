"""The second half: partial windows in, and the alerts of whole ones out."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine, EngineStats, MemoryBudget, Trace
from stream_outliers.engine.incidents.expectation import Expectation
from stream_outliers.engine.keys.memory import Allowance
from stream_outliers.engine.snapshots.saving import Write
from stream_outliers.windows import groups, snapshots
from stream_outliers.windows.cells import Cells, merged
from stream_outliers.windows.grid import NEVER, Grid
from stream_outliers.windows.judge import Judge
from stream_outliers.windows.merger import Merger, Standing
from stream_outliers.windows.messages import Message, Tick
from stream_outliers.windows.rounds import Rounds
from stream_outliers.windows.rows import RowMaker, Rows
from stream_outliers.windows.series import Series

log = logging.getLogger(__name__)

_KEYS_SHARE, _CELLS_SHARE = 0.6, 0.1  # of the budget
_SPARE_GROUPS = 1024  # whose intervals are remembered, though they have gone or found no room
NO_WINDOWS = Batch((), np.zeros((0, 0)), np.zeros(0), [], *np.zeros((3, 0), np.int64))


class Judged(NamedTuple):
    """Some windows as the engine got them. The positions are those of their last events."""

    batch: Batch
    trace: Trace | None
    alerts: list[Alert]


def with_splitters(watchers: EngineStats, own: EngineStats) -> EngineStats:
    """A stream's figures from those of its two halves."""
    shared = "too_late", "crowded_out", "implausible_times", "memory_bytes"
    sums = {name: getattr(watchers, name) + getattr(own, name) for name in shared}
    return replace(watchers, events=own.events, **sums)


class Watcher:
    """Its alerts follow from the cells alone, not from the order of messages or their repeats.

    It stands for partition 0 of the topic that carries them, and any other partition is empty.
    """

    def __init__(self, stream: Stream, file: str | None, budget: MemoryBudget) -> None:
        self._engine, self.grid = Engine(stream, file=file, budget=budget), Grid(stream)
        self.fingerprint, self._stats = self._engine.fingerprint, EngineStats()
        self._memory, self._most_cell_bytes = (
            Allowance(budget, _KEYS_SHARE),
            _CELLS_SHARE * budget.limit,
        )
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._merger, self._series = Merger(self.grid), Series(self.stream)
        self._rounds = Rounds(self.stream.group_name)
        self._parts = snapshots.Parts(self._merger, self._rounds, self._series)
        self._memory.use(0)
        self.retune(self.stream)

    @property
    def engine(self) -> Engine:
        return self._engine

    @property
    def stream(self) -> Stream:
        return self._engine.stream

    @property
    def standing(self) -> Standing:
        return self._merger.standing

    @property
    def judged_until(self) -> float:
        """The time by which all windows that were judged have ended."""
        closed = self.standing.closed
        return float(self.grid.starts(np.array([closed]))[0]) if closed > NEVER else -np.inf

    def is_moved_by(self, tick: Tick) -> bool:
        """Whether it would close anything."""
        standing, until = self.standing, self.grid.closed_by(tick.time)
        sources = [each for number, each in enumerate(standing.sources) if number in tick.idle]
        is_waiting = bool(self._merger.held) or self._rounds.is_due(until)
        matters = is_waiting or bool(self.stream.every) or not standing.is_live
        return matters and any(max(each.closed, each.idle_until) < until for each in sources)

    def take(self, message: Message) -> None:
        self._merger.take(message)

    def last_tick(self, idle: list[int]) -> Tick:
        """For input that ends here: it closes the windows that the events have got through."""
        standing = self.standing
        front = max([standing.front, *(source.last_reach for source in standing.sources)])
        end = front + standing.stride
        if not self.stream.every:  # no count is at stake, so the last round need not be whole
            end = max(end, front + max(self._rounds.lengths.values(), default=0))
        return Tick(end + self.grid.lateness, idle)

    def merge(
        self, messages: Iterable[Message], *, trace: bool = False, replay: bool = False
    ) -> Iterator[Judged]:
        """Take and judge, with the same result however many messages come at once."""
        for message in messages:
            if self._merger.would_alter_closed(message):
                yield from self.judge(trace=trace, replay=replay)
            self.take(message)
        yield from self.judge(trace=trace, replay=replay)

    def judge(self, *, trace: bool = False, replay: bool = False) -> Iterator[Judged]:
        """The windows that the messages so far have closed."""
        standing, first = self.standing, self.standing.closed
        if (cells := self._merger.release()) is not None:
            for rows in self._rows(cells, first, standing.closed):
                batch = self._judge.batch(rows, self._most_keys)
                self._stats.windows += len(batch)
                if rows.expired:
                    alerts = self._engine.tick(0.0, ()) + self._engine.forget(rows.expired)
                    yield Judged(NO_WINDOWS, None, self._told(alerts))
                if not standing.is_live:
                    is_history = batch.times <= self._live_from()
                    yield self._run(batch.take(is_history), trace, replay=True)
                    if not len(batch := batch.take(~is_history)):
                        continue
                    yield self._go_live()
                yield self._run(batch, trace, replay)
            if not standing.is_live and standing.closed >= standing.live_from:
                yield self._go_live()
        self._stay_in_budget()

    def tick(self, now: float, is_idle: bool) -> list[Alert]:
        """`Engine.tick`. Wall time counts towards a silence only while every source is idle."""
        return self._told(self._engine.tick(now, [0] if is_idle else []))

    def open_incidents(self, partition: int | None = None) -> list[Alert]:
        return self._told(self._engine.open_incidents(partition))

    def stats(self) -> EngineStats:
        own, stats = self._stats, self._engine.stats()
        stats.memory_bytes += self._memory.used
        return replace(
            stats, windows=own.windows, too_late=own.too_late, crowded_out=own.crowded_out,
            windows_skipped=own.windows_skipped,
        )  # fmt: skip

    def events_waiting(self) -> int:
        held = *self._merger.held, self._rounds.waiting
        return sum(int(cells.heads["unsent"].sum()) for cells in held)

    def retune(self, stream: Stream) -> None:
        self._engine.retune(stream)
        self._maker = RowMaker(stream, self._series, self._stats)
        self._judge = Judge(stream, self._series)

    def expect(self, expectations: Iterable[Expectation]) -> None:
        self._engine.expect(expectations)

    def drop(self, partition: int) -> None:
        self._engine.drop(partition)
        if partition == 0:
            self._start_afresh()

    def saver(self, partition: int, write: Write) -> snapshots.Saver:
        return snapshots.Saver(None if partition else self._parts, self._engine, partition, write)

    def loader(self, partition: int) -> snapshots.Loader:
        def done(is_whole: bool) -> None:
            return self._stay_in_budget() if is_whole else self.drop(partition)

        self.drop(partition)
        return snapshots.Loader(None if partition else self._parts, self._engine, partition, done)

    @property
    def _most_keys(self) -> int:
        engines = self._engine.key_bytes(max(len(self._series.fields), 1))
        return int(self._memory.limit // (self._series.key_bytes + engines))

    def _live_from(self) -> float:
        if self.standing.live_from == -NEVER:
            return np.inf
        return float(self.grid.starts(np.array([self.standing.live_from]))[0])

    def _rows(self, cells: Cells, first: int, closed: int) -> Iterator[Rows]:
        stats, windows = self._stats, cells.heads["window"]
        self._series.numbers(cells.fields)  # which the number of keys that fit depends on
        if not self.stream.every:
            cells, late = self._rounds.take(cells, first, closed)
            stats.too_late += late
            return self._maker.of_rounds(cells, self._rounds.lengths_of(cells), self._most_keys)
        stats.too_late += int(cells.heads["unsent"][windows < first].sum())
        whole_from = min(max(self.standing.whole_from, first), closed)
        stats.windows_skipped += (whole_from - first) * (len(self._series) > 0)
        cells = cells.take(windows >= whole_from)
        cells = merged(cells, cells.heads["window"])
        return self._maker.of_windows(cells, whole_from, closed, self._most_keys)

    def _run(self, batch: Batch, trace: bool, replay: bool) -> Judged:
        if not trace:
            return Judged(batch, None, self._told(self._engine.process(batch, replay=replay)))
        alerts, found = self._engine.trace(batch, replay=replay)
        return Judged(batch, found, self._told(alerts))

    def _go_live(self) -> Judged:
        """What the history has left open is news."""
        self.standing.is_live = True
        return Judged(NO_WINDOWS, None, self.open_incidents(0))

    def _told(self, alerts: list[Alert]) -> list[Alert]:
        return list(map(self._as_sent, alerts)) if self.standing.is_live else []

    def _as_sent(self, alert: Alert) -> Alert:
        group = alert.context.get(self.stream.group_name or "", "")
        seconds = self.stream.every or self._rounds.lengths.get(group, 1)
        return groups.as_sent(msgspec.structs.replace(alert, window=int(seconds)))

    def _stay_in_budget(self) -> None:
        most, merger, rounds = self._most_cell_bytes, self._merger, self._rounds
        if given_up := merger.shrink_to(most) + rounds.shrink_to(most):
            self._stats.crowded_out += given_up
            log.warning(
                "%s: windows with %d events are not judged, as there is no room to keep them open; "
                "a partition may lag, or memory_mb be too small",
                self.stream.name or "windows", given_up,
            )  # fmt: skip
        if len(rounds.lengths) > 2 * len(self._series) + _SPARE_GROUPS:
            field, known = self.stream.group_name, set(self._series.names)
            lengths = rounds.lengths.items()
            rounds.lengths = {
                g: n for g, n in lengths if not g or groups.group_key(field, g) in known
            }
        keys = len(self._series) * self._series.key_bytes
        self._memory.use(keys + merger.nbytes + rounds.waiting.nbytes)
