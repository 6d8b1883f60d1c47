"""Taking a partition over: from its snapshot, its spare, or the topic's history."""

import logging
from collections import Counter
from collections.abc import Collection, Generator
from typing import NamedTuple

from stream_outliers.events import Happening
from stream_outliers.kafka.clients.interface import BrokerError, Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.delivery.alert_history import read_announced
from stream_outliers.kafka.delivery.announced_incidents import AnnouncedIncidents
from stream_outliers.kafka.partition_state import PartitionState
from stream_outliers.kafka.reading.pipeline import Stage
from stream_outliers.kafka.recovery import snapshot, transfer
from stream_outliers.kafka.recovery.commit_metadata import CommitMetadata
from stream_outliers.kafka.recovery.snapshot import SnapshotError
from stream_outliers.kafka.recovery.start_points import (
    EarlierRun,
    StartPoint,
    look_up_logs,
    start_points,
)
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


class _Restored(NamedTuple):
    engines: dict[str, Stage]  # by stream
    units: dict[str, str]
    names: tuple[str, ...]  # of their snapshot, and of older ones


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
            problems = []
            for topic in {partition.topic for partition in self._waiting}:
                self._under_way = {at for at in self._waiting if at.topic == topic}
                self._waiting -= self._under_way
                try:
                    yield from self._take_over(topic)
                except (BrokerError, SnapshotError) as error:
                    log.error("cannot take over partitions of '%s' yet: %s", topic, error)
                    problems.append(str(error))
                self._waiting |= self._under_way
                self._under_way = set()
            observer.condition("recovery", "; ".join(problems) or None)
            if problems:
                yield from pause(_RETRY_SECONDS)
        observer.condition("recovery", None)

    def _take_over(self, topic: str) -> Task:
        wanted = sorted(self._under_way)
        points = (yield from self._find_start_points(wanted)) if wanted else []
        if points:
            yield from self._load_all(topic, points)
        if leaderless := set(wanted).difference(point.partition for point in points):
            raise BrokerError(f"{min(leaderless)} has no leader")

    def _find_start_points(
        self, wanted: list[Partition]
    ) -> Generator[None, None, list[StartPoint]]:
        context, config, topic = self._context, self._context.config, wanted[0].topic
        first_seen = None if config.kafka.from_beginning else context.first_seen.get(topic)
        logs = yield from result_of(context.lookups.ask(look_up_logs, wanted, first_seen))
        earlier: EarlierRun = {}
        if context.store and (uncommitted := logs.spans.keys() - logs.commits.keys()):
            asked = uncommitted | {Partition(topic, 0)}  # which tells of the topic as a whole
            try:
                earlier = yield from result_of(
                    context.store_thread.submit(context.store.earlier_run, asked)
                )
            except SnapshotError as error:
                # Taking the group for new would make history of its backlog, for good.
                raise SnapshotError(
                    f"the group lacks offsets on '{topic}', and its saved state, which tells "
                    f"whether it is new, cannot be read: {error}"
                ) from error
            if earlier:  # another worker may have made its first commit meanwhile
                logs = yield from result_of(context.lookups.ask(look_up_logs, wanted, first_seen))
        is_same = first_seen and first_seen.topic.id == logs.topic.id
        at_start = len(first_seen.topic.partitions) if first_seen and is_same else 0
        return start_points(logs, earlier, at_start, config.state.history)

    def _load_all(self, topic: str, points: list[StartPoint]) -> Task:
        context = self._context
        by_owner = yield from self._read_announced(points)
        ways: Counter[Happening] = Counter()
        for point in points:
            found = yield from self._restore(point)
            if point.partition in self._under_way and context.pipelines_of(topic):
                announced = by_owner[context.owner(point.partition)]
                ways[self._load_state(point, announced, found)] += 1
            else:
                for engine in found.engines.values():
                    engine.drop(point.partition.number)
            self._under_way.discard(point.partition)
        for way, count in ways.items():
            context.observer.happened(way, count)
            log.info("%d partition(s) of '%s' %s", count, topic, _HOW[way])

    def _restore(self, point: StartPoint) -> Generator[None, None, _Restored]:
        context, partition = self._context, point.partition
        names = point.metadata.snapshots if point.metadata else ()
        while names and context.store and partition in self._under_way:
            try:
                if not _can_replay(point, snapshot.offset_of(names[0])):
                    raise SnapshotError(
                        "the messages since then have left retention, or are too many"
                    )
                found = yield from transfer.restore(context, context.store, partition, names[0])
                return _Restored(*found, names)
            except SnapshotError as error:
                log.warning(
                    "cannot use the snapshot %s of %s: %s; %s", names[0], partition, error,
                    "trying the spare" if names[1:] else "rebuilding from the topic's history",
                )  # fmt: skip
            names = names[1:]
        return _Restored({}, {}, ())

    def _read_announced(
        self, points: list[StartPoint]
    ) -> Generator[None, None, dict[bytes, AnnouncedIncidents]]:
        context, marks, offsets = self._context, {}, {}
        topic = context.config.kafka.alerts_topic
        for point in points:
            owner, metadata = context.owner(point.partition), point.metadata
            marks[owner] = metadata.marks if metadata and metadata.alerts_topic == topic else None
            offsets[owner] = 0 if context.watcher_of(point.partition.topic) else point.alerts_from
        return result_of(context.lookups.ask(read_announced, topic, marks, offsets))

    def _load_state(
        self, point: StartPoint, announced: AnnouncedIncidents, found: _Restored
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
        restored = [
            each for each in pipelines if found.engines.get(each.stream.name) is each.engine
        ]
        for engine in set(found.engines.values()).difference(each.engine for each in restored):
            engine.drop(partition.number)  # a reload replaced it meanwhile
        for each in restored:
            each.reader.shown_units.load(partition.number, found.units.get(each.stream.name, ""))
        if old and restored:
            taken_at = max(snapshot.offset_of(found.names[0]), point.beginning)
            starts |= {pipeline.stream.name: taken_at for pipeline in restored}
            origin = old.origin
        metadata = CommitMetadata(
            fingerprint=context.fingerprint(partition.topic),
            origin=origin,
            initial_partitions=point.initial_partitions,
            topic_id=point.topic.id,
            snapshots=found.names if restored else (),
            alerts_topic=str(context.config.kafka.alerts_topic),
        )
        state = PartitionState(point, metadata, announced)
        state.replay(starts, metadata.fingerprint)
        context.states[partition], self.has_loaded = state, True
        context.partition_counts[partition.topic] = len(point.topic.partitions)
        context.start_splitters(state, point.skipped > 0)
        if point.is_first:
            state.note_change()
            return "first_start"
        if len(restored) < len(pipelines) or not old:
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
