"""Taking a partition over: from its snapshot, its spare, or the topic's history."""

import logging
from collections import Counter
from collections.abc import Collection, Generator
from typing import NamedTuple

from stream_outliers.engine.engine import StateError
from stream_outliers.events import Happening
from stream_outliers.kafka.clients.interface import BrokerError, Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.delivery.alert_history import read_announced
from stream_outliers.kafka.delivery.announced_incidents import AnnouncedIncidents
from stream_outliers.kafka.partition_state import PartitionState
from stream_outliers.kafka.reading.pipeline import Pipeline
from stream_outliers.kafka.recovery import snapshot
from stream_outliers.kafka.recovery.commit_metadata import CommitMetadata
from stream_outliers.kafka.recovery.snapshot import SnapshotError, State
from stream_outliers.kafka.recovery.start_points import StartPoint, find_start_points
from stream_outliers.kafka.recovery.store import Store
from stream_outliers.kafka.tasks import Task, pause, result_of

log = logging.getLogger(__name__)

# Messages of a topic. Past that, being blind costs more than a rebuild.
_LONGEST_REPLAY = 50_000_000
_RETRY_SECONDS = 1.0
_HOW: dict[Happening, str] = {
    "state_restored": "restored from a snapshot",
    "state_restored_from_spare": "restored from a spare snapshot",
    "state_rebuilt": "rebuilt from the topic's history",
    "first_start": "read for the first time",
}


class _Found(NamedTuple):
    """A usable snapshot's states, and its name followed by those of older ones."""

    streams: dict[str, State]
    names: tuple[str, ...]


class Takeover:
    """Loads the state of assigned partitions, with polls between the steps."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.has_loaded = False  # a partition, since the loop last looked
        self._waiting: set[Partition] = set()
        self._under_way: set[Partition] = set()

    @property
    def pending(self) -> bool:
        return bool(self._waiting or self._under_way)

    def add(self, partitions: Collection[Partition]) -> None:
        self._waiting.update(partitions)

    def remove(self, partitions: Collection[Partition]) -> None:
        self._waiting.difference_update(partitions)
        self._under_way.difference_update(partitions)

    def run(self) -> Task:
        observer = self._context.observer
        while self._waiting:
            topic = next(iter(self._waiting)).topic
            self._under_way = {at for at in self._waiting if at.topic == topic}
            self._waiting -= self._under_way
            try:
                yield from self._take_over(topic)
            except BrokerError as error:
                log.error("cannot take over partitions of '%s' yet: %s", topic, error)
                observer.condition("recovery", str(error))
                self._waiting |= self._under_way
                yield from pause(_RETRY_SECONDS)
            self._under_way = set()
        observer.condition("recovery", None)

    def _take_over(self, topic: str) -> Task:
        context, config = self._context, self._context.config
        first_ends = None if config.kafka.from_beginning else dict(context.first_ends)
        points = yield from result_of(
            context.lookups.ask(
                find_start_points, list(self._under_way), first_ends, config.state.history
            )
        )
        by_owner = yield from self._read_announced(points)
        ways: Counter[Happening] = Counter()
        for point in points:
            found = None
            if context.store and point.metadata and point.partition in self._under_way:
                finding = context.store_thread.submit(_find_snapshot, context.store, point)
                found = yield from result_of(finding)
                del finding
            if point.partition in self._under_way and context.pipelines_of(topic):
                announced = by_owner[context.owner(point.partition)]
                ways[self._load_state(point, announced, found)] += 1
                self._under_way.remove(point.partition)
        for way, count in ways.items():
            context.observer.happened(way, count)
            log.info("%d partition(s) of '%s' %s", count, topic, _HOW[way])

    def _read_announced(
        self, points: list[StartPoint]
    ) -> Generator[None, None, dict[bytes, AnnouncedIncidents]]:
        context, marks, offsets = self._context, {}, {}
        topic = context.config.kafka.alerts_topic
        for point in points:
            owner, metadata = context.owner(point.partition), point.metadata
            marks[owner] = metadata.marks if metadata and metadata.alerts_topic == topic else None
            offsets[owner] = point.alerts_from
        return result_of(context.lookups.ask(read_announced, topic, marks, offsets))

    def _load_state(
        self, point: StartPoint, announced: AnnouncedIncidents, found: _Found | None
    ) -> Happening:
        context, partition, old = self._context, point.partition, point.metadata
        if point.skipped:
            context.observer.happened("messages_skipped", point.skipped)
            log.error(
                "%d messages of %s were deleted before they could be scored",
                point.skipped, partition,
            )  # fmt: skip
        pipelines = context.pipelines_of(partition.topic)
        origin = self._rebuild_start(point)
        starts = {pipeline.stream.name: origin for pipeline in pipelines}
        restored = [each for each in pipelines if found and _load(each, partition, found.streams)]
        if found and old and restored:
            taken_at = max(snapshot.offset_of(found.names[0]), point.beginning)
            starts |= {pipeline.stream.name: taken_at for pipeline in restored}
            origin = old.origin
        metadata = CommitMetadata(
            fingerprint=context.fingerprint(partition.topic),
            origin=origin,
            initial_partitions=point.initial_partitions,
            snapshots=found.names if found and restored else (),
            alerts_topic=str(context.config.kafka.alerts_topic),
        )
        state = PartitionState(point, metadata, announced)
        state.replay(starts, metadata.fingerprint)
        context.states[partition], self.has_loaded = state, True
        if point.is_first:
            state.note_change()
            return "first_start"
        if len(restored) < len(pipelines) or not (found and old):
            state.note_change(save_now=True)
            return "state_rebuilt"
        return "state_restored" if found.names == old.snapshots else "state_restored_from_spare"

    def _rebuild_start(self, point: StartPoint) -> int:
        context, metadata = self._context, point.metadata
        recent = point.history_start(context.config.state.history)
        if metadata is None or metadata.fingerprint != context.fingerprint(point.partition.topic):
            return recent
        # Before the first snapshot, the empty state at the origin serves as one.
        if context.store and not metadata.snapshots and _can_replay(point, metadata.origin):
            return max(metadata.origin, point.beginning)
        return max(recent, metadata.origin)


def _can_replay(point: StartPoint, offset: int) -> bool:
    # Where messages were skipped, no replay is exact, and any state is better than none.
    return bool(point.skipped) or offset >= point.history_start(_LONGEST_REPLAY)


def _find_snapshot(store: Store, point: StartPoint) -> _Found | None:
    names = point.metadata.snapshots if point.metadata else ()
    for index, name in enumerate(names):
        try:
            offset = snapshot.offset_of(name)
            if not _can_replay(point, offset):
                raise SnapshotError("the messages since then have left retention, or are too many")
            streams = snapshot.decode(store.read(point.partition, name), offset)
            return _Found(streams, names[index:])
        except SnapshotError as error:
            log.warning(
                "cannot use the snapshot %s of %s: %s; %s",
                name, point.partition, error,
                "trying the spare" if names[index + 1 :] else "rebuilding from the topic's history",
            )  # fmt: skip
    return None


def _load(pipeline: Pipeline, partition: Partition, streams: dict[str, State]) -> bool:
    state = streams.get(pipeline.stream.name)
    try:
        if state is None:
            raise StateError("it was taken without this stream")
        if state.fingerprint != pipeline.engine.fingerprint:
            raise StateError("it was taken with other fields or settings")
        pipeline.engine.load(partition.number, state.data)
    except StateError as error:
        pipeline.engine.drop(partition.number)
        log.warning(
            "stream %s cannot use the snapshot of %s: %s; rebuilding from the topic's history",
            pipeline.stream.name, partition, error,
        )  # fmt: skip
        return False
    return True
