"""What the parts of one daemon share. Only the loop's thread touches it."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from stream_outliers.alert import digest
from stream_outliers.config.root import Config
from stream_outliers.events import Observer
from stream_outliers.kafka.clients.broker_lookups import BrokerLookups, TopicEnds
from stream_outliers.kafka.clients.interface import Member, Partition
from stream_outliers.kafka.delivery.send_queue import SendQueue
from stream_outliers.kafka.partition_state import PartitionState
from stream_outliers.kafka.reading.pacing import Pacing
from stream_outliers.kafka.reading.pipeline import Pipeline, Place
from stream_outliers.kafka.recovery.store import Store
from stream_outliers.windows.splitter import Splitter
from stream_outliers.windows.watcher import Watcher


@dataclass
class Context:
    config: Config
    observer: Observer
    member: Member
    send_queue: SendQueue
    lookups: BrokerLookups
    store: Store | None
    store_thread: ThreadPoolExecutor
    pipelines: dict[Place, Pipeline]
    first_seen: dict[str, TopicEnds]  # the input when this process began to watch it
    pacing: Pacing = field(default_factory=Pacing)
    states: dict[Partition, PartitionState] = field(default_factory=dict)
    partition_counts: dict[str, int] = field(default_factory=dict)  # as last seen

    def pipelines_of(self, topic: str) -> list[Pipeline]:
        return [pipeline for pipeline in self.pipelines.values() if pipeline.topic == topic]

    def watcher_of(self, topic: str) -> Watcher | None:
        """If this is a windows topic."""
        engines = (pipeline.engine for pipeline in self.pipelines_of(topic))
        return next((engine for engine in engines if isinstance(engine, Watcher)), None)

    def reached(self, state: PartitionState) -> float:
        """How far a partition has been judged, as `announced_incidents.raised_at` measures."""
        watcher = self.watcher_of(state.partition.topic)
        return watcher.judged_until if watcher else state.offset

    def start_splitters(self, state: PartitionState, skipped: bool = False) -> None:
        for each in self.pipelines_of(state.partition.topic):
            if isinstance(each.engine, Splitter):
                each.engine.start_at(
                    state.partition.number, state.starts[each.stream.name], skipped
                )

    def states_of(self, topic: str) -> list[PartitionState]:
        return [state for state in self.states.values() if state.partition.topic == topic]

    def fingerprint(self, topic: str) -> str:
        pipelines = self.pipelines_of(topic)
        return digest(sorted((each.stream.name, each.engine.fingerprint) for each in pipelines))

    def owner(self, partition: Partition) -> bytes:
        return f"{self.config.kafka.group}/{partition.topic}/{partition.number}".encode()

    def release(self, partitions: Collection[Partition]) -> None:
        """Forget partitions, without saving them."""
        for partition in set(partitions).intersection(self.states):
            self.states.pop(partition).release()
            for pipeline in self.pipelines_of(partition.topic):
                pipeline.engine.drop(partition.number)
                pipeline.reader.shown_units.load(partition.number, "")
