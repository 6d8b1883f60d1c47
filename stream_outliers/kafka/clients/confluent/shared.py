"""Connection settings and conversions for confluent-kafka."""

from collections.abc import Callable, Collection, Iterator
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from stream_outliers.arrays import Ints
from stream_outliers.errors import InputError
from stream_outliers.kafka.clients.interface import BrokerError, Client, Partition, Records

Handle = TypeVar("Handle")

GATHER_SECONDS = 0.005
CONSUMING = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 16_384,
    "fetch.max.bytes": 16 << 20,
}


class ConfluentConnector(Client):
    """Opens the library's own objects with our settings."""

    def connect(self, kind: Callable[[dict[str, Any]], Handle], role: dict[str, Any]) -> Handle:
        settings = self.settings
        common = {
            "bootstrap.servers": settings.brokers,
            "client.id": "stream-outliers",
            "log_level": 0,  # failures reach us as errors
            "reconnect.backoff.max.ms": 2_000,
            "socket.keepalive.enable": True,
            "socket.timeout.ms": 15_000,
            "topic.metadata.refresh.interval.ms": 10_000,
            "metadata.max.age.ms": 900_000,
            "security.protocol": settings.security_protocol,
            "sasl.mechanism": settings.sasl_mechanism,
            "sasl.username": settings.sasl_username,
            "sasl.password": settings.secret("sasl_password"),
            **self._oauth(),
            "ssl.ca.location": settings.ssl_ca_file,
            "ssl.certificate.location": settings.ssl_certificate_file,
            "ssl.key.location": settings.ssl_key_file,
            "ssl.key.password": settings.secret("ssl_key_password"),
        }
        chosen = common | role | settings.options
        try:
            return kind({name: value for name, value in chosen.items() if value is not None})
        except KafkaException as error:
            raise InputError(f"bad Kafka settings: {error.args[0].str()}") from None

    def explain(self, error: KafkaError, topic: str | None, right: str | None) -> BrokerError:
        """A refusal on a topic means that `right` is missing."""
        if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            return self.denied(None)
        if topic and error.name().endswith("AUTHORIZATION_FAILED"):
            return self.denied(topic, right)
        return BrokerError(error.str())

    def _oauth(self) -> dict[str, str | None]:
        settings = self.settings
        if not settings.oauth_token_url:
            return {}
        return {
            "sasl.oauthbearer.method": "oidc",
            "sasl.oauthbearer.token.endpoint.url": settings.oauth_token_url,
            "sasl.oauthbearer.client.id": settings.sasl_username,
            "sasl.oauthbearer.client.secret": settings.secret("sasl_password"),
            "sasl.oauthbearer.scope": settings.oauth_scope,
        }


class ConfluentRecords(Records):
    def timestamps(self) -> Ints:
        return np.fromiter(map(itemgetter(1), self._column("timestamp")), np.int64, len(self))

    def _column(self, name: str) -> Iterator[Any]:
        return map(getattr(Message, name), self.messages)


def theirs(partitions: Collection[Partition], offset: int = 0) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition in partitions]


def ours(partition: TopicPartition) -> Partition:
    return Partition(partition.topic, partition.partition)


def checked(partitions: list[TopicPartition]) -> list[TopicPartition]:
    """A request can succeed as a whole and fail for one partition."""
    for partition in partitions:
        if partition.error is not None:
            raise KafkaException(partition.error)
    return partitions
