"""Look-ups from outside the group on kafka-python."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from kafka import (
    IsolationLevel,
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    TopicPartition,
    errors,
)

from stream_outliers.kafka.clients.interface import (
    BATCH_MESSAGES,
    REQUEST_SECONDS,
    Browser,
    Cluster,
    Commit,
    Partition,
    Records,
    Topic,
)
from stream_outliers.kafka.clients.kafka_python.shared import (
    CONSUMING,
    REQUEST_MS,
    KafkaPythonConnector,
    as_records,
    poll,
    theirs,
)


class KafkaPythonBrowser(Browser):
    def __init__(self, client: KafkaPythonConnector) -> None:
        self._client = client
        self._connections: dict[type, Any] = {}

    @property
    def _admin(self) -> Any:
        return self._connection(KafkaAdminClient, {"request_timeout_ms": REQUEST_MS})

    @property
    def _consumer(self) -> Any:
        browsing = {"group_id": self._client.group, "fetch_max_wait_ms": 10}
        return self._connection(KafkaConsumer, CONSUMING | browsing)

    def cluster(self, topic: str) -> Cluster:
        with self._client.explained("look up the cluster"):
            found = self._admin.describe_cluster()
        live = [each["broker_id"] for each in found["brokers"] if not each.get("is_fenced")]
        return Cluster(found["cluster_id"] or "", len(live), found["controller_id"] in live)

    def describe(self, topic: str) -> Topic:
        with self._client.explained(f"look up the topic '{topic}'", topic):
            [found] = self._admin.describe_topics([topic])
            if found["error_code"]:
                raise errors.for_code(found["error_code"])
        leaders = {
            Partition(topic, at["partition_index"]): at["leader_id"] for at in found["partitions"]
        }
        identity = str(found.get("topic_id") or "").replace("-", "")
        return Topic(
            identity if identity.strip("0") else None,
            sorted(leaders),
            {at for at, leader in leaders.items() if leader < 0},
            set(found.get("authorized_operations") or ()),
        )

    def _offsets(self, partitions: Collection[Partition], which: int) -> dict[Partition, int]:
        with self._client.explained("look up offsets", min(partitions).topic):
            asked = dict.fromkeys(theirs(partitions), which)
            found = self._admin.list_partition_offsets(
                asked, IsolationLevel.READ_COMMITTED, REQUEST_MS
            )
        return {Partition(*place): at.offset for place, at in found.items()}

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit]:
        commits = {}
        action = f"read the offsets of the group '{self._client.group}'"
        with self._client.explained(action, min(partitions).topic):
            for place in theirs(partitions):
                if commit := self._consumer.committed(place, True, REQUEST_MS):
                    commits[Partition(*place)] = Commit(
                        commit.offset, (commit.metadata or "").rstrip("\0")
                    )
        return commits

    def read(self, spans: Mapping[Partition, range]) -> Iterator[Records]:
        unread = {TopicPartition(*partition): span for partition, span in spans.items() if span}
        if not unread:
            return
        topic = min(spans).topic
        with self._client.explained(f"read the topic '{topic}'", topic, "Read"):
            consumer, deadline = self._consumer, time.monotonic() + REQUEST_SECONDS
            consumer.assign(list(unread))
            consumer.resume(*unread)
            for place, span in unread.items():
                consumer.seek(place, span.start)
            while unread:
                for records in as_records(poll(consumer, 0.05, BATCH_MESSAGES)):
                    yield records
                    deadline = time.monotonic() + REQUEST_SECONDS
                if time.monotonic() > deadline:
                    raise errors.KafkaTimeoutError("no messages arrive")
                for place in [at for at in unread if consumer.position(at, 0) >= unread[at].stop]:
                    consumer.pause(place)
                    del unread[place]

    def _create(self, topic: str, partitions: int, replicas: int, config: dict[str, str]) -> None:
        explained = self._client.explained(f"create the topic '{topic}'", topic, "Create")
        with explained, suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics(
                {
                    topic: {
                        "num_partitions": partitions,
                        "replication_factor": replicas,
                        "configs": config,
                    }
                },
                REQUEST_MS,
            )

    def _create_by_use(self, topic: str) -> None:
        with self._client.explained(f"create the topic '{topic}'", topic, "Create"):
            role = {"enable_idempotence": False, "max_block_ms": REQUEST_MS}
            with closing(self._client.connect(KafkaProducer, role)) as producer:
                producer.partitions_for(topic)

    def close(self) -> None:
        for connection in self._connections.values():
            with suppress(errors.KafkaError):
                connection.close()

    def _connection(self, kind: type, role: dict[str, Any]) -> Any:
        if kind not in self._connections:
            self._connections[kind] = self._client.connect(kind, role)
        return self._connections[kind]
