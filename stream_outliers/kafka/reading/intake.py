"""From polled messages to alerts and dead letters."""

import logging
import time
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.batch import Batch, Rejection
from stream_outliers.engine.engine import Engine
from stream_outliers.formats.reasons import HARMLESS, RegistryUnavailable
from stream_outliers.kafka.clients.interface import Outgoing, Partition, Records
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.delivery.announcer import Announcer
from stream_outliers.kafka.partition_state import PartitionState
from stream_outliers.kafka.reading.pipeline import Pipeline
from stream_outliers.kafka.reading.windows import WindowTraffic
from stream_outliers.windows.splitter import Splitter

log = logging.getLogger(__name__)

_NEVER = np.iinfo(np.int64).max


class _Run(NamedTuple):
    """Adjacent messages of one partition, with rising offsets."""

    number: int
    start: int  # rows
    stop: int
    first: int  # offsets
    last: int


def _runs(records: Records) -> list[_Run]:
    partitions, offsets = records.partitions, records.offsets
    breaks = 1 + np.flatnonzero((partitions[1:] != partitions[:-1]) | (offsets[1:] <= offsets[:-1]))
    starts, stops = np.concatenate(([0], breaks)), np.concatenate((breaks, [len(offsets)]))
    columns = partitions[starts], starts, stops, offsets[starts], offsets[stops - 1]
    return list(map(_Run, *(column.tolist() for column in columns)))


def unseen(records: Records, positions: dict[int, int]) -> Records:
    """The messages past these positions, each once, as a rebalance can make a client fetch again.

    The positions are moved past them.
    """
    keep = np.ones(len(records), bool)
    for run in _runs(records):
        position = positions.get(run.number, _NEVER)
        if run.first < position:
            keep[run.start : run.stop] = records.offsets[run.start : run.stop] >= position
        positions[run.number] = max(position, run.last + 1)
    return records if keep.all() else records.take(np.flatnonzero(keep))


def _between(records: Records, spans: dict[int, tuple[int, int]]) -> Records:
    """The messages within their partition's span of offsets."""
    limits = np.zeros((2, max(int(records.partitions.max()), *spans, 0) + 1), np.int64)
    for number, span in spans.items():
        limits[:, number] = span
    low, high = limits[:, records.partitions]
    rows: Ints = np.flatnonzero((low <= records.offsets) & (records.offsets < high))
    return records if len(rows) == len(records) else records.take(rows)


class Intake:
    def __init__(self, context: Context, announcer: Announcer, windows: WindowTraffic) -> None:
        self._context, self._announcer, self._windows = context, announcer, windows

    def take(self, records: Records) -> None:
        """Score the messages that are new. After RegistryUnavailable, read from the positions."""
        states = {
            c.partition.number: c for c in self._context.states_of(records.topic) if c.fetching
        }
        reached = {number: state.position for number, state in states.items()}
        records = unseen(records, reached)
        if len(records) and not all(state.is_live for state in states.values()):
            ends = {n: 0 if state.is_live else state.alerts_from for n, state in states.items()}
            self._score(_between(records, {n: (0, ends[n]) for n in ends}), states, replay=True)
            for number, state in states.items():
                if not state.is_live and reached[number] >= state.alerts_from:
                    self._announcer.end_replay(state)
            records = _between(records, {n: (ends[n], _NEVER) for n in ends})
        self._score(records, states, replay=False)

    def _score(self, records: Records, states: dict[int, PartitionState], replay: bool) -> None:
        if not len(records):
            return
        began = time.monotonic()
        if watcher := self._context.watcher_of(records.topic):
            self._windows.merge(watcher, records, replay)
        else:
            self._score_events(records, states, replay)
        runs = _runs(records)
        share = (time.monotonic() - began) / len(runs)
        for run in runs:
            states[run.number].advance(run.last + 1, share)

    def _score_events(
        self, records: Records, states: dict[int, PartitionState], replay: bool
    ) -> None:
        # All streams decode before any scores, so that a registry outage leaves nothing half done.
        decoded = self._decode(records, states, replay)
        produced = int(records.take(np.zeros(1, np.int64)).timestamps()[0]) / 1000
        for pipeline, batch in decoded:
            self._run(pipeline, batch, replay)
            delay = None if replay or produced <= 0 else time.time() - produced
            self._context.observer.processed(pipeline.stream.name, batch, delay)
            if batch.rejections:
                self._reject(pipeline.stream.name, records, batch.rejections, replay)

    def _decode(
        self, records: Records, states: dict[int, PartitionState], replay: bool
    ) -> list[tuple[Pipeline, Batch]]:
        decoded: list[tuple[Pipeline, Batch]] = []
        for pipeline in self._context.pipelines_of(records.topic):
            own, name = records, pipeline.stream.name
            if replay:
                spans = {n: (c.starts[name], _NEVER) for n, c in states.items() if not c.is_live}
                own = _between(records, spans)
            if len(own):
                columns = (
                    own.payloads(),
                    own.partitions,
                    own.offsets,
                    own.keys,
                    own.timestamps,
                    own.headers,
                )
                try:
                    decoded += [(pipeline, batch) for batch in pipeline.reader.read(*columns)]
                except RegistryUnavailable:
                    for reader in {earlier.reader for earlier, _ in decoded}:
                        reader.shown_units.take_back_poll()
                    raise
        return decoded

    def _run(self, pipeline: Pipeline, batch: Batch, replay: bool) -> None:
        observer, stream, engine = self._context.observer, pipeline.stream, pipeline.engine
        if isinstance(engine, Splitter):
            return self._windows.split(engine, batch, replay)
        assert isinstance(engine, Engine)
        if observer.wants_trace(stream.name):
            alerts, trace = engine.trace(batch, replay=replay)
            observer.traced(stream.name, batch, trace)
        else:
            alerts = engine.process(batch, replay=replay)
        self._announcer.publish(stream.topic, alerts)
        if not replay:
            self._announcer.heard(stream.name, batch)

    def _reject(
        self, stream: str, records: Records, rejections: list[Rejection], replay: bool
    ) -> None:
        dead_letter_topic = None if replay else self._context.config.kafka.dead_letter_topic
        faults = [rejection for rejection in rejections if rejection.reason not in HARMLESS]
        for fault in {fault.reason: fault for fault in reversed(faults)}.values():
            log.warning(
                "%s %s[%d] offset %d (%s): %s",
                "rejected" if fault.whole else "ignored a value in",
                records.topic, fault.partition, fault.position, fault.reason, fault.detail,
            )  # fmt: skip
        dead = {(each.partition, each.position): each for each in reversed(faults) if each.whole}
        if not dead or dead_letter_topic is None:
            return
        rows = {row: dead[place] for row, place in enumerate(records.places()) if place in dead}
        originals = records.take(np.fromiter(rows, np.int64))
        for fault, key, payload, headers in zip(
            rows.values(), originals.keys(), originals.payloads(), originals.headers(), strict=True
        ):
            notes = {
                "stream": stream,
                "topic": records.topic,
                "partition": fault.partition,
                "offset": fault.position,
                "reason": fault.reason,
                "detail": fault.detail,
            }
            added = [(f"stream-outliers-{name}", _text(note)) for name, note in notes.items()]
            message = Outgoing(dead_letter_topic, key, payload, [*(headers or ()), *added])
            partition = Partition(records.topic, fault.partition)
            self._context.send_queue.post(message, partition, dead_at=fault.position)


def _text(note: object) -> bytes:
    return str(note).encode(errors="backslashreplace")
