"""Look-ups from outside the group on confluent-kafka."""

import struct
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic

from stream_outliers.kafka.clients.confluent.shared import (
    CONSUMING,
    GATHER_SECONDS,
    ConfluentConnector,
    ConfluentRecords,
    checked,
    ours,
    theirs,
)
from stream_outliers.kafka.clients.interface import (
    BATCH_MESSAGES,
    REQUEST_SECONDS,
    BrokerError,
    Browser,
    Cluster,
    Commit,
    CredentialsError,
    DeniedError,
    MissingTopicError,
    Partition,
    Records,
    Topic,
)


class ConfluentBrowser(Browser):
    def __init__(self, client: ConfluentConnector) -> None:
        self._client = client
        self._trouble: KafkaError | None = None
        browsing = {
            "group.id": client.group,
            "fetch.wait.max.ms": 10,  # only an empty fetch shows a partition's end
            "enable.partition.eof": True,
            "error_cb": self._on_error,
        }
        if client.settings.has_classic_groups:
            browsing["session.timeout.ms"] = int(client.settings.session_timeout * 1000)
        self._consumer = client.connect(Consumer, CONSUMING | browsing)

    @cached_property
    def _admin(self) -> AdminClient:
        return self._client.connect(AdminClient, {"allow.auto.create.topics": False})

    def cluster(self, topic: str) -> Cluster:
        with self._explained("look up the cluster"):
            return _cluster(self._consumer.list_topics(topic, REQUEST_SECONDS))

    def describe(self, topic: str) -> Topic:
        with self._explained(f"look up the topic '{topic}'", topic):
            metadata = self._consumer.list_topics(topic, REQUEST_SECONDS)
            found = metadata.topics[topic]
            if found.error is not None:
                raise KafkaException(found.error)
            can_tell = _cluster(metadata).has_controller
            identity, rights = self._id_and_rights(topic) if can_tell else (None, set())
        partitions = [Partition(topic, number) for number in sorted(found.partitions)]
        leaderless = {at for at in partitions if found.partitions[at.number].leader < 0}
        return Topic(identity, partitions, leaderless, rights)

    def _id_and_rights(self, topic: str) -> tuple[str | None, set[str]]:
        self._admin.poll(0)  # or its unheard errors would pile up
        found = self._admin.describe_topics(
            TopicCollection([topic]),
            include_authorized_operations=True,
            request_timeout=REQUEST_SECONDS,
        )[topic].result()
        halves = (
            found.topic_id.get_most_significant_bits(),
            found.topic_id.get_least_significant_bits(),
        )
        identity = struct.pack(">qq", *halves).hex() if any(halves) else None
        return identity, {right.name for right in found.authorized_operations or ()}

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit]:
        topic = min(partitions).topic
        with self._explained(f"read the offsets of the group '{self._client.group}'", topic):
            places = checked(self._consumer.committed(theirs(partitions), REQUEST_SECONDS))
        return {ours(at): Commit(at.offset, _metadata(at)) for at in places if at.offset >= 0}

    def read(self, spans: Mapping[Partition, range]) -> Iterator[Records]:
        unread = {partition.number: span for partition, span in spans.items() if span}
        if not unread:
            return
        topic = next(iter(spans)).topic
        with self._explained(f"read the topic '{topic}'", topic, "Read"):
            self._consumer.assign([TopicPartition(topic, n, at.start) for n, at in unread.items()])
            try:
                deadline = time.monotonic() + REQUEST_SECONDS
                while unread:
                    if messages := self._consumer.consume(BATCH_MESSAGES, GATHER_SECONDS):
                        yield ConfluentRecords(topic, self._cross_off(messages, unread))
                        deadline = time.monotonic() + REQUEST_SECONDS
                    elif time.monotonic() > deadline:
                        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            finally:
                self._consumer.unassign()

    def _create(self, topic: str, partitions: int, replicas: int, config: dict[str, str]) -> None:
        with self._explained(f"create the topic '{topic}'", topic, "Create"):
            try:
                new = NewTopic(topic, partitions, replication_factor=replicas, config=config)
                self._admin.create_topics([new], request_timeout=REQUEST_SECONDS)[topic].result()
            except KafkaException as refusal:
                if refusal.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def _create_by_use(self, topic: str) -> None:
        with self._explained(f"create the topic '{topic}'", topic, "Create"):
            admin = self._client.connect(AdminClient, {"allow.auto.create.topics": True})
            admin.list_topics(topic, REQUEST_SECONDS)

    def close(self) -> None:
        self._consumer.close()

    def _offsets(self, partitions: Collection[Partition], which: int) -> dict[Partition, int]:
        # One request a broker: the protocol takes these two values in place of a time.
        with self._explained("look up offsets", min(partitions).topic):
            places = self._consumer.offsets_for_times(theirs(partitions, which), REQUEST_SECONDS)
            return {ours(place): place.offset for place in checked(places)}

    @staticmethod
    def _cross_off(messages: list[Any], unread: dict[int, range]) -> list[Message]:
        """Forget the spans that these messages complete, and return the real messages."""
        for message in messages:
            error = message.error()
            if error is not None and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            span = unread.get(message.partition())
            if span and (error is not None or message.offset() + 1 >= span.stop):
                del unread[message.partition()]
        return [message for message in messages if message.error() is None]

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._trouble = error

    @contextmanager
    def _explained(
        self, action: str, topic: str | None = None, right: str | None = None
    ) -> Iterator[None]:
        """A request only says that it timed out. The reason comes by the error callback."""
        try:
            yield
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() == KafkaError._TIMED_OUT:  # it may be waiting for a broker that is gone
                vars(self).pop("_admin", None)
            self._consumer.consume(BATCH_MESSAGES, 0)
            if topic and error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise MissingTopicError(topic) from None
            if isinstance(denial := self._client.explain(error, topic, right), DeniedError):
                raise denial from None
            if error.code() > 0 or self._trouble is None:  # the broker's own answers are positive
                raise BrokerError(f"cannot {action}: {error.str()}") from None
            if self._trouble.code() == KafkaError._AUTHENTICATION:
                raise CredentialsError(f"authentication failed: {self._trouble.str()}") from None
            brokers = self._client.settings.brokers
            raise BrokerError(f"cannot reach Kafka at {brokers}: {self._trouble.str()}") from None
        self._consumer.consume(BATCH_MESSAGES, 0)
        self._trouble = None


def _cluster(metadata: Any) -> Cluster:
    brokers = metadata.brokers
    return Cluster(metadata.cluster_id or "", len(brokers), metadata.controller_id in brokers)


def _metadata(place: TopicPartition) -> str:
    """Stray bytes may follow it, if another client wrote it."""
    try:
        return place.metadata or ""
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")
