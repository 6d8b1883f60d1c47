"""The embedded broker, with faults to inject."""

import ctypes
import time
from ctypes import c_int, c_size_t, c_void_p
from enum import IntEnum

from stream_outliers.kafka.embedded import EmbeddedBroker

_ALL_BROKERS = -1


class Request(IntEnum):
    """The API keys of the requests that can be made to fail."""

    PRODUCE = 0
    FETCH = 1
    COMMIT = 8
    JOIN = 11


class MockBroker(EmbeddedBroker):
    def delete_topic(self, topic: str) -> None:
        self._call("topic_delete", topic.encode())

    def delete_records(self, topic: str, partition: int, before: int) -> None:
        """Act as retention does."""
        self._call("partition_delete_records", topic.encode(), partition, ctypes.c_int64(before))

    def set_leader(self, topic: str, partition: int, broker: int) -> None:
        """The only broker is 1, and -1 is none."""
        # Later versions name the leader in their refusal, and the mock crashes if there is none.
        self._call("set_apiversion", Request.PRODUCE.value, 0, 9)
        self._call("set_apiversion", Request.FETCH.value, 0, 11)
        self._call("partition_set_leader", topic.encode(), partition, broker)

    def go_down(self) -> None:
        """Drop all connections and refuse new ones. The data stays."""
        self._call("broker_set_down", _ALL_BROKERS)

    def come_up(self) -> None:
        self._call("broker_set_up", _ALL_BROKERS)

    def slow_down(self, milliseconds: int) -> None:
        """Delay every answer."""
        self._call("broker_set_rtt", _ALL_BROKERS, milliseconds)

    def advertise(self, host: str, port: int) -> None:
        """Send clients to another address, such as that of a TLS proxy."""
        self._library.rd_kafka_mock_broker_set_host_port(self._cluster, 1, host.encode(), port)

    def refuse(self, request: Request, error: int, times: int = 100_000) -> None:
        """Answer the next requests of a kind, from any client, with a KafkaError code."""
        errors = (c_int * times)(*[error] * times)
        self._library.rd_kafka_mock_push_request_errors_array(
            self._cluster, request.value, c_size_t(times), errors
        )

    def count(self, request: Request, seconds: float) -> int:
        """How many requests of a kind arrive in this time."""
        library, size = self._library, c_size_t()
        library.rd_kafka_mock_start_request_tracking(self._cluster)
        time.sleep(seconds)
        library.rd_kafka_mock_get_requests.restype = ctypes.POINTER(c_void_p)
        library.rd_kafka_mock_request_api_key.restype = ctypes.c_int16
        seen = library.rd_kafka_mock_get_requests(self._cluster, ctypes.byref(size))
        library.rd_kafka_mock_stop_request_tracking(self._cluster)
        kinds = [library.rd_kafka_mock_request_api_key(c_void_p(at)) for at in seen[: size.value]]
        return kinds.count(request)

    def accept(self, request: Request) -> None:
        """Undo `refuse`."""
        self._library.rd_kafka_mock_clear_request_errors(self._cluster, request.value)
