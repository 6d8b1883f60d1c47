"""A group member on kafka-python."""

import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from kafka import (
    ConsumerRebalanceListener,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from stream_outliers.errors import RunError
from stream_outliers.kafka.clients.interface import (
    BATCH_MESSAGES,
    LONGEST_STALL_MS,
    BrokerError,
    Commit,
    Listener,
    Partition,
    Records,
)
from stream_outliers.kafka.clients.kafka_python.coordinator import RepairedCoordinator
from stream_outliers.kafka.clients.kafka_python.shared import (
    CONSUMING,
    REQUEST_MS,
    KafkaPythonConnector,
    as_records,
    poll,
    theirs,
)

_JOIN_SECONDS, _JOIN_POLL_SECONDS = 1.0, 0.25


class KafkaPythonMember(ConsumerRebalanceListener):
    """The library calls back on its I/O thread, where nothing may block on a request.

    Changes are therefore noted there, and told to the listener when the poll has returned.
    """

    def __init__(self, client: KafkaPythonConnector) -> None:
        session_ms = int(client.settings.session_timeout * 1000)
        membership = {
            "group_id": client.group,
            "partition_assignment_strategy": [CooperativeStickyAssignor],
            "session_timeout_ms": session_ms,
            "heartbeat_interval_ms": session_ms // 10,
            "max_poll_interval_ms": max(session_ms, LONGEST_STALL_MS),
            "request_timeout_ms": session_ms + 15_000,
        }
        with client.explained("join the group"):
            self._consumer = client.connect(KafkaConsumer, CONSUMING | membership)
        self._consumer._coordinator.__class__ = RepairedCoordinator  # no option chooses it
        self._client = client
        self._changes: list[Callable[[], None]] = []
        self._poll_ends = 0.0
        self._told_of = -1  # the last generation of the group

    def subscribe(self, topics: list[str], listener: Listener) -> None:
        self._listener = listener
        self._consumer.subscribe(topics, listener=self)

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)  # without a position, every poll would fail
        self._note(self._listener.assigned, assigned)
        self._told_of = self._generation()

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._note(self._listener.revoked, revoked)
        # Use up the poll's time, or it would rejoin and pass them on before we have committed.
        time.sleep(max(self._poll_ends - time.monotonic(), 0))

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self._note(self._listener.lost, lost)

    def poll(self, timeout: float, limit: int = BATCH_MESSAGES) -> list[Records]:
        polled, began = self._poll_once(timeout, limit), time.monotonic()
        # The library throws away a join that completes between two polls, and joins again.
        while not polled and self._is_joining() and time.monotonic() < began + _JOIN_SECONDS:
            polled = self._poll_once(_JOIN_POLL_SECONDS, limit)
        while self._changes:
            self._changes.pop(0)()
        if self._is_stable() and self._told_of != self._generation():
            self._told_of = self._generation()
            self._listener.assigned([])  # the library is silent when a join brings nothing new
        return as_records(polled)

    def _is_joining(self) -> bool:
        return not self._changes and not self._is_stable()

    def _generation(self) -> int:
        return self._consumer.group_metadata().generation_id

    def _is_stable(self) -> bool:
        coordinator = self._consumer._coordinator
        return coordinator.stable() and not coordinator.need_rejoin()

    def _poll_once(self, timeout: float, limit: int) -> dict[TopicPartition, list[Any]]:
        self._poll_ends = time.monotonic() + timeout + 0.005
        try:
            return poll(self._consumer, timeout, limit)
        except errors.OffsetOutOfRangeError as error:
            self._consumer.pause(*error.args[0])
            for partition in error.args[0]:
                self._listener.out_of_range(Partition(*partition))
        except errors.FencedInstanceIdError as error:
            raise RunError(f"the Kafka consumer failed for good: {error}") from None
        except errors.KafkaError as error:
            self._listener.failed(self._client.explain(error, None, "Read"))
            time.sleep(timeout)
        return {}

    def start(self, partition: Partition, offset: int) -> None:
        if not (places := self._assigned([partition])):
            raise BrokerError(f"{partition} is not assigned")
        self._consumer.seek(places[0], offset)
        self._consumer.resume(*places)

    def hold(self, partitions: Collection[Partition]) -> None:
        self._consumer.pause(*self._assigned(partitions))

    def positions(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        positions = {}
        for place in self._assigned(partitions):
            with suppress(errors.KafkaError):
                positions[Partition(*place)] = self._consumer.position(place, timeout_ms=0) or 0
        return positions

    def high_watermark(self, partition: Partition) -> int:
        places = self._assigned([partition])
        return (places and self._consumer.highwater(places[0])) or -1

    def commit(self, commits: Mapping[Partition, Commit], wait: bool) -> Future[None]:
        outcome: Future[None] = Future()

        def report(_: object, result: object) -> None:
            if isinstance(result, Exception):
                outcome.set_exception(BrokerError(str(result)))
            else:
                outcome.set_result(None)

        # confluent-kafka ends metadata with a zero byte, and reads past the end of any without.
        offsets = {
            TopicPartition(*at): OffsetAndMetadata(offset, f"{metadata}\0")
            for at, (offset, metadata) in commits.items()
        }
        try:
            if wait:
                report(offsets, self._consumer.commit(offsets, REQUEST_MS))
            else:
                self._consumer.commit_async(offsets, report)
        except errors.KafkaError as error:
            report(offsets, error)
        return outcome

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=REQUEST_MS)

    def _note(self, tell: Callable[[list[Partition]], None], changed: Collection[Any]) -> None:
        self._changes.append(partial(tell, [Partition(*partition) for partition in changed]))

    def _assigned(self, partitions: Collection[Partition]) -> list[TopicPartition]:
        assignment = self._consumer.assignment()
        return [place for place in theirs(partitions) if place in assignment]
