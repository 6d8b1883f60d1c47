"""A Kafka cluster inside this process: librdkafka's mock, which speaks the wire protocol."""

import ctypes
from ctypes import c_char_p, c_size_t, c_void_p
from typing import Self

from confluent_kafka import KafkaError, cimpl

from stream_outliers.errors import RunError

_PRODUCER = 0


class EmbeddedBroker:
    """Listens on a free loopback port, for clients in any process.

    It keeps only the last 5 MiB of a partition, in memory. A change of a group's members takes
    about as long as their session timeout.
    """

    def __init__(self) -> None:
        # Symbols are also looked up in the libraries that the extension links: librdkafka.
        self._library = library = ctypes.CDLL(cimpl.__file__)
        library.rd_kafka_conf_new.restype = c_void_p
        library.rd_kafka_new.restype = c_void_p
        library.rd_kafka_mock_cluster_new.restype = c_void_p
        library.rd_kafka_mock_cluster_bootstraps.restype = c_char_p

        settings = c_void_p(library.rd_kafka_conf_new())
        library.rd_kafka_conf_set(settings, b"log_level", b"0", None, c_size_t(0))
        self._host = c_void_p(library.rd_kafka_new(_PRODUCER, settings, None, c_size_t(0)))
        self._cluster = c_void_p(library.rd_kafka_mock_cluster_new(self._host, 1))
        if not self._cluster:
            raise RunError("the embedded broker could not listen on a loopback port")
        library.rd_kafka_mock_group_initial_rebalance_delay_ms(self._cluster, 0)
        self.address: str = library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()

    def create_topic(self, topic: str, partitions: int = 1) -> None:
        self._call("topic_create", topic.encode(), partitions, 1)

    def close(self) -> None:
        if self._cluster:
            self._library.rd_kafka_mock_cluster_destroy(self._cluster)
            self._library.rd_kafka_destroy(self._host)
            self._cluster = c_void_p()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._library, f"rd_kafka_mock_{name}")(self._cluster, *arguments):
            raise RunError(f"the embedded broker's {name} failed: {KafkaError(code).str()}")
