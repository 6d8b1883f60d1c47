"""The engine: one stream's batches in, its alerts out. It knows nothing of Kafka or files."""

import copy
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import replace
from operator import itemgetter

import numpy as np

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.detectors.contract import YOUNG_EVENTS
from stream_outliers.engine.incidents.expectation import Expectation
from stream_outliers.engine.incidents.fleet import Fleet, SavedFleet
from stream_outliers.engine.keys.memory import MemoryBudget
from stream_outliers.engine.scoring.arrivals import Arrivals, PlacedAlert
from stream_outliers.engine.scoring.scorer import Scorer
from stream_outliers.engine.scoring.trace import Trace
from stream_outliers.engine.snapshots.fingerprint import fingerprint
from stream_outliers.engine.snapshots.loading import Loader
from stream_outliers.engine.snapshots.members import StateError
from stream_outliers.engine.snapshots.saving import Saver, Write
from stream_outliers.engine.state import StreamState
from stream_outliers.engine.stats import EngineStats
from stream_outliers.engine.timing.clock import new_clocks
from stream_outliers.engine.timing.mutes import Mutes
from stream_outliers.engine.timing.silence import Silence

__all__ = ["Engine", "EngineStats", "MemoryBudget", "StateError", "Trace"]


class Engine:
    """A key's alerts depend on its events and their order, not on batches or other keys.

    The exceptions are silence, fleet alerts, expiry, eviction, and the baseline that transactions
    share. `file` names the input in alerts, where it is not the stream's topic.
    """

    def __init__(
        self, stream: Stream, *, file: str | None = None, budget: MemoryBudget | None = None
    ) -> None:
        self.fingerprint = fingerprint(stream)
        self._state = StreamState(stream, file, budget or MemoryBudget())
        self._scorer, self._silence = Scorer(self._state), Silence(self._state)
        self._fleet = Fleet(self._state.keys)
        self._fleet_endings: list[Alert] = []

    @property
    def stream(self) -> Stream:
        return self._state.stream

    def compile(self) -> None:
        """Compile or load the kernels now, so that the first batch does not wait for them."""
        rows = np.arange(2 * YOUNG_EVENTS)
        zeros, values = np.zeros_like(rows), np.sin(rows)[:, None]
        trial = Engine(self.stream)
        trial.trace(Batch(("value",), values, rows.astype(float), ["key"], zeros, zeros, rows))
        trial.tick(0.0, ())

    def process(self, batch: Batch, *, replay: bool = False) -> list[Alert]:
        """The batch's alerts, in the order of their events. A `replay` raises no fleet alert."""
        return self._process(batch, None, replay)

    def trace(self, batch: Batch, *, replay: bool = False) -> tuple[list[Alert], Trace]:
        """`process`, and what the detectors made of every event."""
        trace = Trace.blank(batch)
        return self._process(batch, trace, replay), trace

    def tick(
        self, now: float, caught_up: Collection[int], *, may_wait: bool = False
    ) -> list[Alert]:
        """Look for silent and expired keys. `now` is in monotonic seconds, and the time since
        the last tick counts for the partitions that were caught up then and still are.

        With `may_wait`, keys whose backlog may be about to come are left to a later tick.
        """
        endings, self._fleet_endings = self._fleet_endings, []
        raised = self._silence.tick(now, caught_up, may_wait)
        return endings + self._fleet.watch(self._finish(raised))

    def retune(self, stream: Stream) -> None:
        """Take settings that have the same fingerprint, and keep all state."""
        if fingerprint(stream) != self.fingerprint:
            raise StateError("these settings need a new engine")
        self._state.stream, self._state.mutes = stream, Mutes(stream)
        self._state.fields.apply(stream)
        self._silence.reconsider()

    def expect(self, expectations: Iterable[Expectation]) -> None:
        """Hold back what this stream's own describe, in place of any that were given before."""
        self._state.expected.replace(e for e in expectations if e.stream == self.stream.name)
        self._silence.reconsider()

    def save(self, partition: int) -> bytes:
        pieces: list[bytes | memoryview] = []
        with closing(self.saver(partition, pieces.extend)) as saver:
            while saver.left:
                saver.step()
        return b"".join(pieces)

    def load(self, partition: int, data: bytes | memoryview) -> None:
        """Replace a partition's state with what `save` gave, or raise StateError."""
        with closing(self.loader(partition)) as loader:
            for _ in loader.feed(data):
                pass
            loader.finish()

    def saver(self, partition: int, write: Write) -> Saver:
        """`save`, in steps between batches. Close it."""
        return Saver(self._state, partition, write)

    def loader(self, partition: int) -> Loader:
        """`load`, in steps between batches. Closing it unfinished drops the partition."""

        def done(is_whole: bool) -> None:
            return self._silence.reconsider() if is_whole else self.drop(partition)

        self.drop(partition)
        return Loader(self._state, partition, done)

    def save_fleet(self) -> SavedFleet:
        """What no partition's snapshot holds. It is of use only beside all of them."""
        return self._fleet.saved(self._state.stats.events)

    def load_fleet(self, saved: SavedFleet) -> None:
        self._fleet.restore(saved, self._state.stats.events)

    def drop(self, partition: int) -> None:
        """Forget a partition. Its incidents go on with whoever takes it over."""
        state = self._state
        state.reach_partition(partition)
        for saver in [saver for saver in state.savers if saver.partition == partition]:
            saver.close()
        moved = state.remove(state.keys.in_partition(partition), "reset")
        self._fleet_endings += self._fleet.forget(moved)
        state.clocks[partition] = new_clocks(1)[0]
        for shared in state.shared:
            shared.of_partition.pop(partition, None)
        self._silence.reconsider()

    def forget(self, keys: list[str | None]) -> list[Alert]:
        """Let these keys expire now."""
        state = self._state
        slots = state.keys.known(keys)
        state.stats.expired += len(slots)
        return self._fleet.watch([(state.stats.events, alert) for alert in state.give_up(slots)])

    def key_bytes(self, width: int) -> int:
        """About what a warm key with so many fields takes of the budget."""
        return sum(each.state_type(width).itemsize for each in self._state.detectors) + 4096

    def open_incidents(self, partition: int | None = None) -> list[Alert]:
        """The latest alert of each open incident. A fleet incident belongs to no partition."""
        fleet = [self._fleet.open] if self._fleet.open and partition is None else []
        return self._state.incidents.latest(partition) + fleet

    def stats(self) -> EngineStats:
        state = self._state
        ready = int(np.count_nonzero(state.keys.records["ready"]))
        return replace(
            state.stats,
            held_back=copy.copy(state.stats.held_back),
            keys_warming=len(state.keys) - ready,
            keys_ready=ready,
            open_incidents=len(state.incidents),
            memory_bytes=state.account.used,
            scores=state.present_scores(),
        )

    def _process(self, batch: Batch, trace: Trace | None, replay: bool) -> list[Alert]:
        if not len(batch):
            return []
        state = self._state
        state.reach_partition(int(batch.partitions.max()))
        arrivals = Arrivals(state, _in_kernel_types(batch))
        if batch.second_times is not None:
            np.copyto(batch.times, arrivals.batch.times, where=~np.isnan(arrivals.batch.times))
        raised = self._silence.on_return(arrivals, arrivals.returns)
        if state.stream.reports_silence:
            state.contexts.note(arrivals.slots, batch.texts)
        raised = self._finish(raised + self._scorer.score(arrivals, trace))
        state.forget_unused_names()
        if not replay:
            return self._fleet.watch(raised)
        alerts = [alert for _, alert in raised]
        self._fleet_endings += self._fleet.forget([a for a in alerts if a.status == "resolved"])
        return alerts

    def _finish(self, raised: list[PlacedAlert]) -> list[PlacedAlert]:
        """Put alerts in order, and add those of eviction. An idle stream must make room too."""
        raised.sort(key=itemgetter(0))
        return raised + [(self._state.stats.events, alert) for alert in self._state.evict()]


def _in_kernel_types(batch: Batch) -> Batch:
    """Kernels are compiled again for each kind of array, read-only and strided ones included."""

    def plain(array: np.ndarray, dtype: type) -> np.ndarray:
        usable = array.dtype == dtype and array.flags.carray
        return array if usable else np.array(array, dtype, order="C")

    return Batch(
        batch.fields,
        plain(batch.values, np.float64),
        np.array(batch.times, np.float64),  # a copy, as implausible times are blanked
        batch.keys,
        batch.key_codes,
        plain(batch.partitions, np.int64),
        plain(batch.positions, np.int64),
        texts=batch.texts,
        second_times=batch.second_times,
        notes=batch.notes,
    )
