"""Look-ups from outside the group on kafka-python."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors

from stream_outliers.kafka.clients.interface import (
    LATEST,
    REQUEST_SECONDS,
    Browser,
    Commit,
    MissingTopicError,
    Partition,
    Records,
)
from stream_outliers.kafka.clients.kafka_python.shared import (
    CONSUMING,
    REQUEST_MS,
    KafkaPythonConnector,
    as_records,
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
        return self._connection(KafkaConsumer, CONSUMING | {"group_id": self._client.group})

    def partitions(self, topic: str) -> list[Partition]:
        with self._client.explained(f"look up the topic '{topic}'"):
            [found] = self._admin.describe_topics([topic])
            if found["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                raise MissingTopicError(topic)
            if found["error_code"]:
                raise errors.for_code(found["error_code"])
        return sorted(Partition(topic, each["partition_index"]) for each in found["partitions"])

    def _offsets(self, partitions: Collection[Partition], which: int) -> dict[Partition, int]:
        with self._client.explained("look up offsets"):
            ask = (
                self._consumer.end_offsets if which == LATEST else self._consumer.beginning_offsets
            )
            return {
                Partition(*at): offset for at, offset in ask(theirs(partitions), REQUEST_MS).items()
            }

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit]:
        commits = {}
        with self._client.explained(f"read the offsets of the group '{self._client.group}'"):
            for place in theirs(partitions):
                if commit := self._consumer.committed(place, True, REQUEST_MS):
                    commits[Partition(*place)] = Commit(commit.offset, commit.metadata or "")
        return commits

    def read(self, spans: Mapping[Partition, range]) -> Iterator[Records]:
        unread = {TopicPartition(*partition): span for partition, span in spans.items() if span}
        if not unread:
            return
        with self._client.explained(f"read the topic '{next(iter(spans)).topic}'"):
            consumer, deadline = self._consumer, time.monotonic() + REQUEST_SECONDS
            consumer.assign(list(unread))
            consumer.resume(*unread)
            for place, span in unread.items():
                consumer.seek(place, span.start)
            while unread:
                for records in as_records(consumer.poll(200)):
                    yield records
                    deadline = time.monotonic() + REQUEST_SECONDS
                if time.monotonic() > deadline:
                    raise errors.KafkaTimeoutError("no messages arrive")
                for place in [at for at in unread if consumer.position(at, 0) >= unread[at].stop]:
                    consumer.pause(place)
                    del unread[place]

    def _create(self, topic: str) -> None:
        with self._client.explained(f"create the topic '{topic}'"):
            # A cluster that creates topics on first use does so now, and needs no admin rights.
            role = {"enable_idempotence": False, "max_block_ms": 1_000}
            producer = self._client.connect(KafkaProducer, role)
            with closing(producer), suppress(errors.KafkaTimeoutError):
                producer.partitions_for(topic)
                return
            with suppress(errors.TopicAlreadyExistsError):
                self._admin.create_topics([topic], REQUEST_MS)

    def close(self) -> None:
        for connection in self._connections.values():
            with suppress(errors.KafkaError):
                connection.close()

    def _connection(self, kind: type, role: dict[str, Any]) -> Any:
        if kind not in self._connections:
            self._connections[kind] = self._client.connect(kind, role)
        return self._connections[kind]
