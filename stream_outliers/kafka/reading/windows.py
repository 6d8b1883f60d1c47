"""Carrying partial windows from every worker's splitters to the one watcher of their stream."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from stream_outliers.batch import Batch
from stream_outliers.kafka.clients.interface import Outgoing, Partition, Records
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.delivery.announcer import Announcer
from stream_outliers.kafka.partition_state import PartitionState
from stream_outliers.kafka.reading.pipeline import Pipeline
from stream_outliers.windows import messages
from stream_outliers.windows.cells import no_cells
from stream_outliers.windows.idleness import IdleWatch
from stream_outliers.windows.messages import Message, Tick
from stream_outliers.windows.splitter import Splitter
from stream_outliers.windows.watcher import Watcher

log = logging.getLogger(__name__)

_FLUSH_SECONDS = 30.0  # even with nothing new, as the windows topic may have lost the last one


@dataclass
class _Sent:
    """What a splitter has told of one partition, or a watcher of its input."""

    offset: int = -1
    at: float = 0.0
    clock: float | None = None
    has_ended: bool = False  # the run, with `--until-end`
    idleness: IdleWatch = field(default_factory=IdleWatch)


class WindowTraffic:
    """A partition's offset is committed only once its partial windows are acknowledged."""

    def __init__(self, context: Context, announcer: Announcer) -> None:
        self._context, self._announcer = context, announcer
        self._sent: WeakKeyDictionary[PartitionState, dict[tuple[str, str], _Sent]]
        self._sent = WeakKeyDictionary()
        self._last_posted = 0  # the send queue's count, at the last message that an end waits for

    def split(self, splitter: Splitter, batch: Batch, replay: bool) -> None:
        """A replay sends its windows too: the watcher learns from history, and drops repeats."""
        topic = splitter.stream.topic
        splitter.sources = self._context.partition_counts[topic]
        for message in splitter.take(batch, replay=replay):
            assert not isinstance(message.news, Tick)
            self._post(splitter, message, Partition(topic, message.news.source))

    def merge(self, watcher: Watcher, records: Records, replay: bool) -> None:
        observer, name = self._context.observer, watcher.stream.name
        taken, wants_trace = _decoded(records, watcher.fingerprint), observer.wants_trace(name)
        for batch, trace, alerts in watcher.merge(taken, trace=wants_trace, replay=replay):
            if trace is not None and len(batch):  # a window's time stands in for an offset
                observer.traced(name, replace(batch, positions=batch.times.astype(np.int64)), trace)
            self._announcer.publish(records.topic, alerts)
            if not replay:
                self._announcer.heard(name, batch)

    def tick(self, now: float, ends: dict[Partition, int], goals: dict[Partition, int]) -> None:
        """`ends` are fresh, or there are none. `goals` are the offsets at which the run ends."""
        for pipeline, state, sent in self._held():
            if not (state.is_live and state.fetching):
                continue
            if isinstance(pipeline.engine, Splitter):
                self._flush(pipeline.engine, state, sent, now, goals)
            elif isinstance(pipeline.engine, Watcher):
                self._pass_time(pipeline.engine, state, sent, now, ends, goals)

    def has_ended(self) -> bool:
        """Whether all that the windows topics need of this worker to end a run is in them."""
        waiting = self._context.send_queue.oldest_waiting().values()
        is_delivered = min(waiting, default=self._last_posted + 1) > self._last_posted
        return is_delivered and all(sent.has_ended for _, _, sent in self._held())

    def _held(self) -> list[tuple[Pipeline, PartitionState, _Sent]]:
        held = []
        for pipeline in self._context.pipelines.values():
            for state in (
                self._context.states_of(pipeline.topic) if pipeline.stream.is_windowed else ()
            ):
                if isinstance(pipeline.engine, Splitter) or state.partition.number == 0:
                    name = pipeline.stream.name, pipeline.engine.fingerprint
                    sent = self._sent.setdefault(state, {}).setdefault(name, _Sent())
                    held.append((pipeline, state, sent))
        return held

    def _flush(
        self,
        splitter: Splitter,
        state: PartitionState,
        sent: _Sent,
        now: float,
        goals: dict[Partition, int],
    ) -> None:
        """A clock that stands still closes no window, so the open ones are sent as they are."""
        at, clock = state.partition, splitter.time_of(state.partition.number)
        ends_run = bool(goals) and not sent.has_ended and state.position >= goals.get(at, 0)
        is_still, sent.clock = clock == sent.clock and state.position != sent.offset, clock
        if ends_run or is_still or now - sent.at > _FLUSH_SECONDS:
            splitter.sources = self._context.partition_counts[at.topic]
            self._post(splitter, splitter.flush(at.number, state.position), at)
            sent.offset, sent.at = state.position, now
        if ends_run:
            sent.has_ended, self._last_posted = True, self._context.send_queue.posted

    def _pass_time(
        self,
        watcher: Watcher,
        state: PartitionState,
        sent: _Sent,
        now: float,
        ends: dict[Partition, int],
        goals: dict[Partition, int],
    ) -> None:
        """Time passes by way of the topic, so that a replay sees it pass at the same point."""
        topic, sources = watcher.stream.topic, watcher.standing.sources
        inputs = [Partition(topic, n) for n in range(self._context.partition_counts.get(topic, 0))]
        known = [ends.get(at) for at in inputs] if inputs and ends else None
        tick = sent.idleness.look(now, time.time(), watcher.standing, known)
        if tick and watcher.is_moved_by(tick):
            self._post(watcher, Message(tick, no_cells()), state.partition)
        self._announcer.publish(
            state.partition.topic, watcher.tick(now, sent.idleness.all_are_idle)
        )
        if not (goals and known) or sent.has_ended or len(sources) < len(inputs):
            return
        flushed = {at: sources[at.number].flushed for at in inputs}
        if all(offset >= goals.get(at, 0) for at, offset in flushed.items()):
            idle = [at.number for at in inputs if flushed[at] >= ends.get(at, flushed[at] + 1)]
            self._post(watcher, Message(watcher.last_tick(idle), no_cells()), state.partition)
            sent.has_ended, self._last_posted = True, self._context.send_queue.posted

    def _post(self, stage: Splitter | Watcher, message: Message, sender: Partition) -> None:
        topic = self._context.config.kafka.windows_topic(stage.stream.name)
        for payload in messages.encode(message, stage.fingerprint):
            outgoing = Outgoing(topic, str(sender).encode(), payload, [], is_internal=True)
            self._context.send_queue.post(outgoing, sender)


def _decoded(records: Records, fingerprint: str) -> Iterator[Message]:
    for (partition, offset), payload in zip(records.places(), records.payloads(), strict=True):
        try:
            if partition == 0 and (message := messages.decode(payload, fingerprint)):
                yield message
        except ValueError as error:
            log.warning("%s offset %d is no partial window: %s", records.topic, offset, error)
