"""A group member on confluent-kafka."""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_outliers.errors import RunError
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
    IDLE_FETCH_MS,
    LONGEST_STALL_MS,
    BrokerError,
    Commit,
    Listener,
    Partition,
    Records,
)


class ConfluentMember:
    def __init__(self, client: ConfluentConnector) -> None:
        session_ms = int(client.settings.session_timeout * 1000)
        membership = {
            "group.id": client.group,
            "max.poll.interval.ms": max(session_ms, LONGEST_STALL_MS),
            "fetch.wait.max.ms": IDLE_FETCH_MS,
            "on_commit": self._on_commit,
        }
        # Under the consumer protocol, the brokers decide these.
        if client.settings.has_classic_groups:
            membership["partition.assignment.strategy"] = "cooperative-sticky"
            membership["session.timeout.ms"] = session_ms
            membership["heartbeat.interval.ms"] = session_ms // 10
        self._client, self._consumer = client, client.connect(Consumer, CONSUMING | membership)
        self._commits: deque[tuple[dict[Partition, int], Future[None]]] = deque()
        self._topics: set[str] = set()
        self._idle = True

    def subscribe(self, topics: list[str], listener: Listener) -> None:
        def on_assign(consumer: Consumer, partitions: list[TopicPartition]) -> None:
            # Never a logical offset: a late answer to its look-up would undo a seek, and skip.
            consumer.incremental_assign(theirs([*map(ours, partitions)], offset=0))
            consumer.pause(partitions)
            listener.assigned([*map(ours, partitions)])

        self._topics.update(topics)
        self._listener = listener
        self._consumer.subscribe(
            topics,
            on_assign=on_assign,
            on_revoke=lambda _, partitions: listener.revoked([*map(ours, partitions)]),
            on_lost=lambda _, partitions: listener.lost([*map(ours, partitions)]),
        )

    def poll(self, timeout: float, limit: int = BATCH_MESSAGES) -> list[Records]:
        # `consume` waits for a full batch, so a long wait must ask for one message only.
        if self._idle:
            messages = self._consumer.consume(1, timeout)
        else:
            messages = self._consumer.consume(limit, min(timeout, GATHER_SECONDS))
        self._idle = not messages
        if any(map(Message.error, messages)):
            messages = [message for message in messages if not self._is_error(message)]
        if not messages:
            return []
        if len(self._topics) == 1:
            return [ConfluentRecords(next(iter(self._topics)), messages)]
        by_topic: dict[Any, list[Message]] = defaultdict(list)
        for message in messages:
            by_topic[message.topic()].append(message)
        return [ConfluentRecords(topic, some) for topic, some in by_topic.items()]

    def start(self, partition: Partition, offset: int) -> None:
        places = theirs([partition], offset)
        # In this order, since only the seek wakes the fetcher from a sleep of up to a second.
        self._consumer.resume(places)
        try:
            self._consumer.seek(places[0])
        except KafkaException:
            # An offset out of range stops the fetcher, and only a new assignment starts one.
            try:
                self._consumer.incremental_unassign(places)
                self._consumer.incremental_assign(places)
            except KafkaException as error:
                raise BrokerError(error.args[0].str()) from None

    def hold(self, partitions: Collection[Partition]) -> None:
        self._consumer.pause(theirs(partitions))

    def positions(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        places = self._consumer.position(theirs(partitions))
        return {ours(place): place.offset for place in places if place.offset >= 0}

    def high_watermark(self, partition: Partition) -> int:
        return self._consumer.get_watermark_offsets(theirs([partition])[0], cached=True)[1]

    def commit(self, commits: Mapping[Partition, Commit], wait: bool) -> Future[None]:
        outcome: Future[None] = Future()
        places = [TopicPartition(*partition, *commit) for partition, commit in commits.items()]
        try:
            if wait:
                checked(self._consumer.commit(offsets=places, asynchronous=False))
                outcome.set_result(None)
            else:
                self._consumer.commit(offsets=places, asynchronous=True)
                self._commits.append(({ours(place): place.offset for place in places}, outcome))
        except KafkaException as error:
            outcome.set_exception(BrokerError(error.args[0].str()))
        return outcome

    def close(self) -> None:
        self._consumer.close()

    def _on_commit(self, error: KafkaError | None, places: list[TopicPartition]) -> None:
        # Commits that were waited for are reported here too, so match the report by its offsets.
        reported = {ours(place): place.offset for place in places}
        error = error or next((place.error for place in places if place.error), None)
        for offsets, outcome in self._commits:
            if offsets == reported:
                self._commits.remove((offsets, outcome))
                if error is None:
                    outcome.set_result(None)
                else:
                    outcome.set_exception(BrokerError(error.str()))
                return

    def _is_error(self, message: Message) -> bool:
        error = message.error()
        if error is None:
            return False
        if error.fatal() or error.code() == KafkaError._FATAL:
            raise RunError(f"the Kafka consumer failed for good: {error.str()}")
        if error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
            self._listener.out_of_range(Partition(message.topic() or "", message.partition() or 0))
        else:
            self._listener.failed(self._client.explain(error, message.topic(), "Read"))
        return True
