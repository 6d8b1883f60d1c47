"""Writing the demo's events to a topic, and reading its alerts back from another."""

from collections.abc import Iterable
from itertools import islice

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from stream_outliers.alert import Alert
from stream_outliers.kafka.clients.interface import BrokerError, Client, Outgoing

Message = tuple[bytes | None, bytes]  # the Kafka key and the payload

_IN_FLIGHT = 20_000


class EventWriter:
    """Sends messages to one topic, and counts them."""

    def __init__(self, client: Client, topic: str) -> None:
        self.topic, self.sent = topic, 0
        self._sender = client.sender()

    def send(self, messages: Iterable[Message]) -> None:
        """Returns once the broker has them all."""
        messages = iter(messages)
        while chunk := list(islice(messages, _IN_FLIGHT)):
            reports: list[BrokerError | None] = []
            for key, payload in chunk:
                self._sender.send(Outgoing(self.topic, key, payload, []), reports.append)
            while len(reports) < len(chunk):
                self._sender.poll(0.05)
            if failure := next(filter(None, reports), None):
                raise BrokerError(f"cannot send to '{self.topic}': {failure}")
            self.sent += len(chunk)

    def close(self) -> None:
        self._sender.close()


class AlertReader:
    """Reads a topic of one partition from its start, as any consumer of alerts would."""

    def __init__(self, brokers: str, topic: str) -> None:
        quick = {"fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10, "log_level": 0}
        unseen = {"group.id": "demo-screen", "enable.auto.commit": False}
        self._consumer = Consumer({"bootstrap.servers": brokers, **quick, **unseen})
        self._place = TopicPartition(topic, 0, OFFSET_BEGINNING)
        self._consumer.assign([self._place])
        self._next_offset = 0

    def read(self, seconds: float) -> list[Alert]:
        """The alerts that arrive in this time."""
        alerts = []
        for message in self._consumer.consume(1000, seconds):
            if message.error() is None:
                alerts.append(msgspec.json.decode(message.value() or b"", type=Alert))
                self._next_offset = (message.offset() or 0) + 1
        return alerts

    def read_rest(self) -> list[Alert]:
        """The alerts that are in the topic by now."""
        _, end = self._consumer.get_watermark_offsets(self._place)
        alerts = []
        while self._next_offset < end:
            alerts += self.read(0.02)
        return alerts

    def close(self) -> None:
        self._consumer.close()
