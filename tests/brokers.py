"""The `broker` fixture: the mock, Apache Kafka, or the cluster that TEST_KAFKA_BROKERS names.

`--apache-kafka` starts Apache Kafka, and runs the tests that need a broker on it.
"""

import json
import os
import time
import uuid
from contextlib import ExitStack, closing
from functools import wraps

import pytest
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic

from tests.mock_broker import MockBroker

PATIENCE = int(os.environ.get("TEST_PATIENCE", 240))  # seconds; reached only when a test fails
_REQUEST_SECONDS = 5


def wait_for(condition, what="the condition", patience=PATIENCE, pause=0.1):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


def patiently(request):
    """Ask again while leaders and coordinators move."""

    @wraps(request)
    def ask(*arguments):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return request(*arguments)
            except KafkaException:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.3)

    return ask


class Broker:
    """What a test needs of a cluster, written apart from the product's own clients."""

    def __init__(self, address, faults=None):
        """`faults` is the MockBroker or the Cluster, if we started it."""
        self.address, self.faults = address, faults
        self.is_mock = isinstance(faults, MockBroker)
        self.settings = {"bootstrap.servers": address, "log_level": 0}
        self.settings["reconnect.backoff.max.ms"] = 200
        self.admin = AdminClient(self.settings)
        self.reconnect()

    def reconnect(self, **settings):
        """Start a new producer, as one that knew a deleted topic's sequence numbers must."""
        usual = {"enable.idempotence": True, "partitioner": "murmur2_random"}
        self.producer = Producer(self.settings | usual | settings)

    def topic(self, prefix="events", partitions=1, **details):
        """Create a topic with a fresh name."""
        return self.create(f"{prefix}-{uuid.uuid4().hex[:8]}", partitions, **details)

    def create(self, topic, partitions, **details):
        if self.is_mock:
            self.faults.create_topic(topic, partitions)
        else:
            admin = AdminClient(self.settings)  # an old one may wait for a broker that has gone
            admin.create_topics([NewTopic(topic, partitions, **details)])[topic].result()
            wait_for(lambda: self.partitions(topic), pause=0.01)
        return topic

    def make_anew(self, topic, partitions):
        """Kafka drops the topic's commits too."""
        if self.is_mock:
            self.faults.delete_topic(topic)
        else:
            self.admin.delete_topics([topic])[topic].result()
            wait_for(lambda: not self.partitions(topic), pause=0.01)
        self.create(topic, partitions)
        self.reconnect()

    @patiently
    def partitions(self, topic):
        """Each one's leader and replicas, by number. Empty if there is no such topic."""
        found = self.admin.list_topics(timeout=_REQUEST_SECONDS).topics.get(topic)
        return found.partitions if found else {}

    def delete_records(self, topic, partition, before):
        """Act as retention does."""
        if self.is_mock:
            return self.faults.delete_records(topic, partition, before)
        [deleting] = self.admin.delete_records([TopicPartition(topic, partition, before)]).values()
        deleting.result()

    def send(self, topic, events, key=None, partition=-1):
        """Deliver dicts as JSON, or bytes and None as they are. `key` names a dict's Kafka key."""
        failures = []
        for event in events:
            is_dict = isinstance(event, dict)
            self.producer.produce(
                topic,
                json.dumps(event) if is_dict else event,
                str(event[key]) if key and is_dict else None,
                partition(event) if callable(partition) else partition,
                on_delivery=lambda error, _: error and failures.append(error),
            )
            if len(self.producer) > 50_000:
                self.producer.flush(PATIENCE)
        assert not self.producer.flush(PATIENCE) and not failures, failures[:1]

    @patiently
    def messages(self, topic):
        """Every message now in a topic, in order within each partition."""
        consumer = self._consumer("test-reader")
        try:
            unread = set(consumer.list_topics(topic, _REQUEST_SECONDS).topics[topic].partitions)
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

    @patiently
    def committed(self, group, topic):
        """A group's commits, as a TopicPartition for each partition of the topic."""
        consumer = self._consumer(group)
        try:
            numbers = sorted(consumer.list_topics(topic, _REQUEST_SECONDS).topics[topic].partitions)
            return consumer.committed([TopicPartition(topic, n) for n in numbers], _REQUEST_SECONDS)
        finally:
            consumer.close()

    def _consumer(self, group):
        reading = {"enable.partition.eof": True, "fetch.wait.max.ms": 10}
        return Consumer(self.settings | reading | {"group.id": group, "enable.auto.commit": False})

    def close(self):
        self.producer.purge()
        self.producer.close()


def pytest_addoption(parser):
    parser.addoption("--apache-kafka", action="store_true", help="needs Java and Maven")


def pytest_collection_modifyitems(config, items):
    is_apache = config.getoption("--apache-kafka")
    is_real = is_apache or "TEST_KAFKA_BROKERS" in os.environ

    def applies(item):
        if item.get_closest_marker("apache"):
            return is_apache
        if item.get_closest_marker("mock"):
            return not is_real
        return "broker" in getattr(item, "fixturenames", ()) or not is_apache

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture(scope="session")
def apache_kafka(tmp_path_factory):
    from tests.apache.cluster import Cluster

    with Cluster(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


@pytest.fixture
def broker(request):
    with ExitStack() as stack:
        if request.config.getoption("--apache-kafka"):
            faults = request.getfixturevalue("apache_kafka")
        elif "TEST_KAFKA_BROKERS" not in os.environ:
            faults = stack.enter_context(MockBroker())
        else:
            faults = None
        address = faults.address if faults else os.environ["TEST_KAFKA_BROKERS"]
        yield stack.enter_context(closing(Broker(address, faults)))
