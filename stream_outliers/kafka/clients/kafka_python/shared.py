"""Connection settings and conversions for kafka-python."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors

from stream_outliers.arrays import Ints
from stream_outliers.config.kafka import KafkaSettings
from stream_outliers.errors import InputError
from stream_outliers.kafka.clients.interface import (
    BATCH_MESSAGES,
    IDLE_FETCH_MS,
    REQUEST_SECONDS,
    BrokerError,
    Client,
    CredentialsError,
    DeniedError,
    MissingTopicError,
    Partition,
    Records,
)
from stream_outliers.kafka.clients.kafka_python.oauth import ClientCredentials

REQUEST_MS = int(REQUEST_SECONDS * 1000)
_PLAIN_HANDSHAKE_VERSION = (2, 3)  # the last with a version handshake that every broker gets right
CONSUMING = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "allow_auto_create_topics": False,
    "fetch_max_wait_ms": IDLE_FETCH_MS,
    "fetch_max_bytes": 16 << 20,
    "max_poll_records": BATCH_MESSAGES,
    "metrics_enabled": False,
}


class _LastFailure(logging.Handler):
    """The library raises bare timeouts, and only logs why a connection failed."""

    error: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args if isinstance(record.args, tuple) else ():
            is_timeout = isinstance(argument, errors.KafkaTimeoutError) or "not ready" in str(
                argument
            )
            if isinstance(argument, Exception) and not is_timeout:
                self.error = argument


class KafkaPythonConnector(Client):
    """Opens the library's own objects with our settings."""

    def __init__(self, settings: KafkaSettings, group: str) -> None:
        super().__init__(settings, group)
        known = {*KafkaConsumer.DEFAULT_CONFIG, *KafkaProducer.DEFAULT_CONFIG}
        if unknown := sorted(set(settings.options) - known):
            raise InputError(f"[kafka.options] {unknown[0]} is no option of kafka-python")
        self.api_version: tuple[int, ...] | None = None
        self._tokens = ClientCredentials(settings) if settings.oauth_token_url else None
        self.failure = _LastFailure(logging.WARNING)
        library_log = logging.getLogger("kafka")
        library_log.handlers, library_log.propagate = [self.failure], False

    def connect(self, kind: Any, role: dict[str, Any]) -> Any:
        settings = self.settings
        common = {
            "bootstrap_servers": [address.strip() for address in settings.brokers.split(",")],
            "client_id": "stream-outliers",
            "api_version": self.api_version,
            "bootstrap_timeout_ms": REQUEST_MS // 2,
            "reconnect_backoff_max_ms": 2_000,
            "request_timeout_ms": 15_000,
            "metadata_max_age_ms": 10_000,
            "security_protocol": settings.security_protocol,
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.secret("sasl_password"),
            "sasl_oauth_token_provider": self._tokens,
            "ssl_cafile": settings.ssl_ca_file,
            "ssl_certfile": settings.ssl_certificate_file,
            "ssl_keyfile": settings.ssl_key_file,
            "ssl_password": settings.secret("ssl_key_password"),
        }
        options = {name: at for name, at in settings.options.items() if name in kind.DEFAULT_CONFIG}
        try:
            return kind(**common | role | options)
        except errors.KafkaTimeoutError:
            if self.api_version or not isinstance(self.failure.error, errors.KafkaProtocolError):
                raise
            self.api_version = _PLAIN_HANDSHAKE_VERSION
            return self.connect(kind, role)
        except (errors.KafkaConfigurationError, TypeError, ValueError, OSError) as error:
            raise InputError(f"bad Kafka settings: {error}") from None

    def explain(self, error: Exception, topic: str | None, right: str | None) -> BrokerError:
        """A refusal on a topic means that `right` is missing."""
        if isinstance(error, errors.GroupAuthorizationFailedError):
            return self.denied(None)
        if isinstance(error, errors.AuthorizationError):
            named = error.args[0] if error.args and isinstance(error.args[0], set) else [topic]
            if topic := next(iter(named), None):
                return self.denied(topic, right)
        return BrokerError(str(error))

    @contextmanager
    def explained(
        self, action: str, topic: str | None = None, right: str | None = None
    ) -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            if topic and isinstance(error, errors.UnknownTopicOrPartitionError):
                raise MissingTopicError(topic) from None
            if isinstance(denial := self.explain(error, topic, right), DeniedError):
                raise denial from None
            cause = self.failure.error or error
            if isinstance(cause, errors.SaslAuthenticationFailedError):
                raise CredentialsError(f"authentication failed: {cause}") from None
            if isinstance(error, errors.BrokerResponseError):
                raise BrokerError(f"cannot {action}: {error}") from None
            raise BrokerError(f"cannot reach Kafka at {self.settings.brokers}: {cause}") from None
        self.failure.error = None


class KafkaPythonRecords(Records):
    def timestamps(self) -> Ints:
        return np.fromiter((at or -1 for at in self._column("timestamp")), np.int64, len(self))

    def _column(self, name: str) -> Iterator[Any]:
        return map(attrgetter(name), self.messages)


def poll(consumer: Any, seconds: float, limit: int) -> dict[TopicPartition, list[Any]]:
    try:
        return consumer.poll(seconds * 1000, limit)
    except (errors.UnsupportedCodecError, errors.CorruptRecordError):
        # The next poll would spin for ever on the fetch that failed, and nothing public drops it.
        if unreadable := consumer._fetcher._next_partition_records:
            unreadable.drain()
        raise


def as_records(polled: Mapping[TopicPartition, list[Any]]) -> list[Records]:
    by_topic: dict[str, list[Any]] = defaultdict(list)
    for partition, messages in polled.items():
        by_topic[partition.topic] += messages
    return [KafkaPythonRecords(topic, messages) for topic, messages in by_topic.items() if messages]


def theirs(partitions: Collection[Partition]) -> list[TopicPartition]:
    return [TopicPartition(*partition) for partition in partitions]
