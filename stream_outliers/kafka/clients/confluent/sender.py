"""A producer on confluent-kafka."""

from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Producer

from stream_outliers.kafka.clients.confluent.shared import ConfluentConnector
from stream_outliers.kafka.clients.interface import (
    LARGEST_MESSAGE,
    BrokerError,
    Outgoing,
    Report,
)

_PRODUCING = {
    "enable.idempotence": True,
    "allow.auto.create.topics": False,  # which would be with one replica
    "partitioner": "murmur2_random",
    "linger.ms": 1,
    "message.max.bytes": LARGEST_MESSAGE,
    "message.timeout.ms": 10_000,  # the queue sends again, and needs to hear of trouble soon
}


class ConfluentSender:
    def __init__(self, client: ConfluentConnector) -> None:
        self._client = client
        self._refused: list[tuple[Report, BrokerError]] = []
        self._connect()

    def _connect(self) -> None:
        self._broken = False
        self._producer = self._client.connect(Producer, _PRODUCING | {"error_cb": self._on_error})

    def send(self, message: Outgoing, report: Report) -> None:
        explain = partial(self._client.explain, topic=message.topic, right="Write")
        try:
            self._producer.produce(
                message.topic,
                message.value,
                message.key,
                partition=0 if message.goes_to_first else -1,
                headers=list(message.headers),
                on_delivery=lambda error, _: report(explain(error) if error else None),
            )
        except KafkaException as error:
            self._broken |= error.args[0].code() == KafkaError._FATAL
            self._refused.append((report, explain(error.args[0])))
        except BufferError:
            self._refused.append((report, BrokerError("the producer's queue is full")))

    def poll(self, timeout: float) -> None:
        refused, self._refused = self._refused, []
        for report, error in refused:
            report(error)
        try:
            self._producer.poll(timeout)
        except KafkaException:  # how the binding delivers a fatal error
            self._broken = True
        if self._broken:  # an idempotent producer refuses everything after a fatal error
            self.abandon()
            self._connect()

    def abandon(self) -> None:
        # A purge misses the messages of a partition that is just passing between two threads.
        while len(self._producer):
            self._producer.purge()
            with suppress(KafkaException):
                self._producer.flush(0.05)

    def close(self) -> None:
        self.abandon()

    def _on_error(self, error: KafkaError) -> None:
        self._broken |= error.fatal()
