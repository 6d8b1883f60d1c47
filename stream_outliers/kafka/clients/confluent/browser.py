"""Look-ups from outside the group on confluent-kafka."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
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
    Commit,
    CredentialsError,
    DeniedError,
    MissingTopicError,
    Partition,
    Records,
)


class ConfluentBrowser(Browser):
    def __init__(self, client: ConfluentConnector) -> None:
        self._client = client
        self._trouble: KafkaError | None = None
        browsing = {
            "group.id": client.group,
            "session.timeout.ms": int(client.settings.session_timeout * 1000),
            "enable.partition.eof": True,
            "error_cb": self._on_error,
        }
        self._consumer = client.connect(Consumer, CONSUMING | browsing)

    def partitions(self, topic: str) -> list[Partition]:
        with self._explained(f"look up the topic '{topic}'"):
            found = self._consumer.list_topics(topic, REQUEST_SECONDS).topics[topic]
            if found.error is None:
                return [Partition(topic, number) for number in sorted(found.partitions)]
            if found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise MissingTopicError(topic)
            raise KafkaException(found.error)

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit]:
        with self._explained(f"read the offsets of the group '{self._client.group}'"):
            places = checked(self._consumer.committed(theirs(partitions), REQUEST_SECONDS))
        return {ours(at): Commit(at.offset, at.metadata or "") for at in places if at.offset >= 0}

    def read(self, spans: Mapping[Partition, range]) -> Iterator[Records]:
        unread = {partition.number: span for partition, span in spans.items() if span}
        if not unread:
            return
        topic = next(iter(spans)).topic
        with self._explained(f"read the topic '{topic}'"):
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

    def _create(self, topic: str) -> None:
        with self._explained(f"create the topic '{topic}'"):
            # A cluster that creates topics on first use does so now, and needs no admin rights.
            admin = self._client.connect(AdminClient, {"allow.auto.create.topics": True})
            error = admin.list_topics(topic, REQUEST_SECONDS).topics[topic].error
            if error is None or error.code() == KafkaError.LEADER_NOT_AVAILABLE:
                return
            try:
                creating = admin.create_topics([NewTopic(topic)], request_timeout=REQUEST_SECONDS)
                creating[topic].result()
            except KafkaException as refusal:
                if refusal.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def close(self) -> None:
        self._consumer.close()

    def _offsets(self, partitions: Collection[Partition], which: int) -> dict[Partition, int]:
        # One request a broker: the protocol takes these two values in place of a time.
        with self._explained("look up offsets"):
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
    def _explained(self, action: str) -> Iterator[None]:
        """A request only says that it timed out. The reason comes by the error callback."""
        try:
            yield
        except KafkaException as failure:
            error = failure.args[0]
            self._consumer.consume(BATCH_MESSAGES, 0)
            if error.name().endswith("AUTHORIZATION_FAILED"):
                raise DeniedError(f"not allowed to {action}: {error.str()}") from None
            if error.code() > 0 or self._trouble is None:  # the broker's own answers are positive
                raise BrokerError(f"cannot {action}: {error.str()}") from None
            if self._trouble.code() == KafkaError._AUTHENTICATION:
                raise CredentialsError(f"authentication failed: {self._trouble.str()}") from None
            brokers = self._client.settings.brokers
            raise BrokerError(f"cannot reach Kafka at {brokers}: {self._trouble.str()}") from None
        self._consumer.consume(BATCH_MESSAGES, 0)
        self._trouble = None
