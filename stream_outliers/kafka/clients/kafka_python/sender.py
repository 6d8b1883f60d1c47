"""A producer on kafka-python."""

from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from kafka import KafkaProducer, errors

from stream_outliers.kafka.clients.interface import LARGEST_MESSAGE, BrokerError, Outgoing, Report
from stream_outliers.kafka.clients.kafka_python.shared import REQUEST_MS, KafkaPythonConnector

_PRODUCING = {
    "enable_idempotence": True,
    "allow_auto_create_topics": False,  # which would be with one replica
    "request_timeout_ms": REQUEST_MS,
    "delivery_timeout_ms": 10_000,
    "max_block_ms": 500,
    "max_request_size": LARGEST_MESSAGE,
    "metrics_enabled": False,
}


class KafkaPythonSender:
    def __init__(self, client: KafkaPythonConnector) -> None:
        self._client = client
        self._producer: Any = None
        self._unreported: dict[object, tuple[str, Report]] = {}
        self._outcomes: SimpleQueue[tuple[object, Exception | None]] = SimpleQueue()
        self._blocked: dict[str, Exception] = {}  # topics waited for since the last poll

    def send(self, message: Outgoing, report: Report) -> None:
        ticket, topic, outcomes = object(), message.topic, self._outcomes
        self._unreported[ticket] = topic, report
        if topic in self._blocked:
            return outcomes.put((ticket, self._blocked[topic]))
        headers = [(name, value or b"") for name, value in message.headers]
        try:
            self._producer = self._producer or self._client.connect(KafkaProducer, _PRODUCING)
            sending = self._producer.send(
                topic, message.value, message.key, headers, 0 if message.goes_to_first else None
            )
        except errors.KafkaError as error:
            if isinstance(error, errors.KafkaTimeoutError):
                self._blocked[topic] = error
            return outcomes.put((ticket, error))
        sending.add_callback(lambda _: outcomes.put((ticket, None)))
        sending.add_errback(lambda error: outcomes.put((ticket, error)))

    def poll(self, timeout: float) -> None:
        self._blocked.clear()
        has_failed = False
        with suppress(Empty):
            while True:
                ticket, error = self._outcomes.get(timeout=timeout)
                timeout, has_failed = 0, has_failed or error is not None
                if ticket in self._unreported:
                    topic, report = self._unreported.pop(ticket)
                    report(None if error is None else self._client.explain(error, topic, "Write"))
        # Some failures leave the idempotent producer refusing everything, and none says so.
        if has_failed and not self._unreported:
            self.abandon()

    def abandon(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            if self._unreported:
                # The library's close leaves its thread sending if its flush times out.
                producer._sender.force_close()
            with suppress(errors.KafkaError):
                producer.close(timeout=1)
        unreported, self._unreported = self._unreported, {}
        for _, report in unreported.values():
            report(BrokerError("abandoned"))

    def close(self) -> None:
        self.abandon()
