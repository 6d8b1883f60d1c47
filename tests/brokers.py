"""The `broker` fixture: an embedded cluster, or the real one that TEST_KAFKA_BROKERS names."""

import json
import os
import time
import uuid

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.mock_broker import MockBroker

PATIENCE = int(os.environ.get("TEST_PATIENCE", 120))  # seconds; reached only when a test fails


def wait_for(condition, what="the condition", patience=PATIENCE, pause=0.1):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


class Broker:
    """What a test needs of a cluster, written apart from the product's own clients."""

    def __init__(self, address, embedded=None):
        self.address = address
        self._embedded = embedded
        self._settings = {"bootstrap.servers": address, "log_level": 0}
        self._settings["reconnect.backoff.max.ms"] = 200
        self.reconnect()

    def reconnect(self):
        """Start a new producer, as one that knew a deleted topic's sequence numbers must."""
        self._producer = Producer(
            self._settings | {"enable.idempotence": True, "partitioner": "murmur2_random"}
        )

    @property
    def faults(self):
        """The MockBroker, to inject faults with. Skips the test on a real cluster."""
        return self._embedded or pytest.skip("faults need the embedded broker")

    def topic(self, prefix="events", partitions=1):
        """Create a topic with a fresh name."""
        name = f"{prefix}-{uuid.uuid4().hex[:8]}"
        if self._embedded:
            self._embedded.create_topic(name, partitions)
        else:
            admin = AdminClient(self._settings)
            admin.create_topics([NewTopic(name, partitions)])[name].result()
        return name

    def delete_records(self, topic, partition, before):
        """Act as retention does."""
        if self._embedded:
            return self._embedded.delete_records(topic, partition, before)
        admin, place = AdminClient(self._settings), TopicPartition(topic, partition, before)
        admin.delete_records([place])[place].result()

    def send(self, topic, events, key=None, partition=-1):
        """Deliver dicts as JSON, or bytes and None as they are. `key` names a dict's Kafka key."""
        failures = []
        for event in events:
            is_dict = isinstance(event, dict)
            self._producer.produce(
                topic,
                json.dumps(event) if is_dict else event,
                str(event[key]) if key and is_dict else None,
                partition,
                on_delivery=lambda error, _: error and failures.append(error),
            )
            if len(self._producer) > 50_000:
                self._producer.flush(PATIENCE)
        assert not self._producer.flush(PATIENCE) and not failures, failures[:1]

    def messages(self, topic):
        """Every message now in a topic, in order within each partition."""
        consumer = self._consumer("test-reader")
        try:
            unread = set(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
            messages = []
            while unread:
                message = consumer.poll(PATIENCE)
                assert message is not None, f"gave up reading {topic}"
                if message.error() is None:
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
            return messages
        finally:
            consumer.close()

    def alerts(self, topic):
        """Every alert now in a topic, as dicts, repeats included."""
        return [json.loads(message.value()) for message in self.messages(topic)]

    def committed(self, group, topic):
        """A group's commits, as a TopicPartition for each partition of the topic."""
        consumer = self._consumer(group)
        try:
            numbers = sorted(consumer.list_topics(topic, PATIENCE).topics[topic].partitions)
            return consumer.committed([TopicPartition(topic, n) for n in numbers], PATIENCE)
        finally:
            consumer.close()

    def _consumer(self, group):
        reading = {"enable.partition.eof": True, "fetch.wait.max.ms": 10}
        return Consumer(self._settings | reading | {"group.id": group, "enable.auto.commit": False})

    def close(self):
        self._producer.purge()
        self._producer.close()


@pytest.fixture
def broker():
    if address := os.environ.get("TEST_KAFKA_BROKERS"):
        cluster = Broker(address)
        yield cluster
        cluster.close()
    else:
        with MockBroker() as embedded:
            cluster = Broker(embedded.address, embedded)
            yield cluster
            cluster.close()
