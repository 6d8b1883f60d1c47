"""One contract for both client libraries, over a real socket."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from confluent_kafka import KafkaError
from confluent_kafka.admin import NewPartitions
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from msgspec.structs import replace

from stream_outliers.config.kafka import KafkaSettings
from stream_outliers.errors import InputError
from stream_outliers.kafka.clients.connect import open_client, sample
from stream_outliers.kafka.clients.interface import (
    BrokerError,
    Commit,
    MissingTopicError,
    Outgoing,
    Partition,
)
from tests.brokers import wait_for
from tests.kafka.daemons import CLIENTS, options_for, session_timeout
from tests.kafka.joined import Joined
from tests.mock_broker import Request


@pytest.fixture(params=CLIENTS)
def client(request, broker):
    settings = KafkaSettings(
        brokers=broker.address,
        client=request.param,
        session_timeout=session_timeout(broker),
        options=options_for(request.param, broker),
    )
    return open_client(settings, f"group-of-{broker.topic()}")


def delivered(sender, letter):
    reports = []
    sender.send(letter, reports.append)
    wait_for(lambda: sender.poll(0.05) or reports)
    [report] = reports
    return report


def test_a_member_reads_only_from_where_it_is_started(broker, client):
    partition = Partition(broker.topic(), 0)
    broker.send(partition.topic, [b"x"] * 10)
    with closing(Joined(client, partition.topic)) as joined:
        joined.until(lambda: joined.owned)
        for _ in range(5):
            joined.poll()
        assert joined.offsets == []
        joined.start(partition, 7)
        joined.until(lambda: len(joined.offsets) == 3)
        assert joined.member.positions([partition]) == {partition: 10}

        joined.member.hold([partition])
        joined.member.start(partition, 4)
        assert joined.member.positions([partition]).get(partition, 4) == 4
        joined.until(lambda: len(joined.offsets) == 9)
        assert joined.offsets == [7, 8, 9, 4, 5, 6, 7, 8, 9]
    assert broker.committed(client.group, partition.topic)[0].offset < 0


@pytest.mark.mock
def test_a_start_right_after_the_assignment_skips_nothing_on_a_slow_broker(broker, client):
    partition = Partition(broker.topic(), 0)
    for _ in range(9):
        broker.send(partition.topic, [b"x"])
    broker.faults.slow_down(100)
    with closing(Joined(client, partition.topic)) as joined:
        joined.until(lambda: joined.owned)
        joined.member.start(partition, 3)
        joined.until(lambda: 8 in joined.offsets)
        assert joined.offsets == [3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize("client", ["confluent"], indirect=True)  # its errors come as messages
@pytest.mark.mock
def test_a_refused_fetch_moves_no_position(broker, client):
    partition = Partition(broker.topic(), 0)
    broker.send(partition.topic, [b"x"] * 3)
    with closing(Joined(client, partition.topic)) as joined:
        joined.until(lambda: joined.owned)
        joined.start(partition, 1)
        joined.until(lambda: joined.offsets == [1, 2])
        broker.faults.refuse(Request.FETCH, KafkaError.TOPIC_AUTHORIZATION_FAILED)
        joined.until(lambda: joined.failures)
        assert joined.member.positions([partition]) == {partition: 3}


def test_a_position_outside_the_log_is_reported_and_not_skipped(broker, client):
    partition = Partition(broker.topic(), 0)
    broker.send(partition.topic, [b"x"] * 3)
    with closing(Joined(client, partition.topic)) as joined:
        joined.until(lambda: joined.owned)
        joined.start(partition, 50)
        joined.until(lambda: joined.beyond)
        assert (joined.beyond[0], joined.offsets) == (partition, [])
        joined.start(partition, 1)
        joined.until(lambda: joined.offsets == [1, 2])


@pytest.mark.parametrize("wait", [True, False])
def test_a_commit_keeps_its_metadata_and_reports_a_refusal(broker, client, wait):
    partition = Partition(broker.topic(), 0)
    with closing(Joined(client, partition.topic)) as joined, closing(client.browser()) as browser:
        joined.until(lambda: joined.owned)
        assert browser.committed([partition]) == {}
        accepted = joined.member.commit({partition: Commit(5, '{"a": 1}')}, wait)
        joined.until(accepted.done)
        assert accepted.exception() is None

        if broker.is_mock:
            broker.faults.refuse(Request.COMMIT, KafkaError.OFFSET_METADATA_TOO_LARGE)
        refused = joined.member.commit({partition: Commit(6, "x" * 5_000)}, wait)
        joined.until(refused.done)
        assert isinstance(refused.exception(), BrokerError)
        assert browser.committed([partition]) == {partition: Commit(5, '{"a": 1}')}


def test_a_member_gives_a_share_to_a_newcomer_and_can_commit_it_first(broker, client, monkeypatch):
    topic = broker.topic(partitions=2)
    other = open_client(replace(client.settings, client="confluent", options={}), client.group)
    if (
        broker.is_mock
    ):  # it turns away a follower that answers after the leader, so delay the leader
        broker.faults.slow_down(100)
        assign = CooperativeStickyAssignor.assign
        monkeypatch.setattr(
            CooperativeStickyAssignor, "assign", lambda *a: time.sleep(0.3) or assign(*a)
        )
    with closing(Joined(client, topic)) as first:
        first.until(lambda: len(first.owned) == 2)
        with closing(Joined(other, topic)) as second:
            with ThreadPoolExecutor() as thread:
                joining = thread.submit(second.until, lambda: second.owned)
                while not joining.done():
                    first.poll()
            assert len(first.owned) == 1 and first.owned != second.owned
            [given] = second.owned
            assert broker.committed(client.group, topic)[given.number].metadata == "on revocation"


@pytest.mark.parametrize("client", ["kafka-python"], indirect=True)
@pytest.mark.apache
def test_a_join_that_is_quicker_than_the_first_look_up_brings_the_partitions(broker, client):
    topic, slow = broker.topic(partitions=2), {"retry_backoff_ms": 2_000}  # between look-ups
    client = open_client(replace(client.settings, options=slow), client.group)
    with closing(Joined(client, topic)) as joined:
        joined.until(lambda: joined.joins)
        assert len(joined.joins[0]) == 2


@pytest.mark.parametrize("client", ["kafka-python"], indirect=True)
@pytest.mark.mock
def test_a_member_that_is_put_out_during_a_join_is_told_of_its_loss(broker, client):
    topic, added = broker.topic(), broker.topic()
    with closing(Joined(client, topic)) as joined:
        joined.until(lambda: joined.owned)
        broker.faults.refuse(Request.JOIN, KafkaError.UNKNOWN_MEMBER_ID, times=1)
        joined.member.subscribe([topic, added], joined)
        joined.until(lambda: len(joined.owned) == 2)
        assert joined.losses == [Partition(topic, 0)]


@pytest.mark.apache
def test_added_partitions_are_assigned_even_if_the_join_outlasts_a_poll(
    broker, client, monkeypatch
):
    option = {
        "confluent": "topic.metadata.refresh.interval.ms",
        "kafka-python": "metadata_max_age_ms",
    }
    options = {option[client.settings.client]: 200}
    topic, client = (
        broker.topic(),
        open_client(replace(client.settings, options=options), client.group),
    )
    assign, delays = CooperativeStickyAssignor.assign, [0.5]
    with closing(Joined(client, topic)) as joined:
        joined.until(lambda: joined.owned)
        monkeypatch.setattr(
            CooperativeStickyAssignor,
            "assign",
            lambda *a: time.sleep(delays.pop() if delays else 0) or assign(*a),
        )
        broker.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
        joined.until(lambda: len(joined.owned) == 2)


@pytest.mark.mock
def test_a_sender_reports_each_letter_and_outlives_a_refusal(broker, client):
    topic = broker.topic(partitions=8)
    letter = Outgoing(topic, b"pump-7", b"alert", [("owner", b"us")])
    broker.send(topic, [{"key": "pump-7"}], key="key")
    with closing(client.sender()) as sender:
        assert delivered(sender, letter) is None
        broker.faults.refuse(Request.PRODUCE, KafkaError.TOPIC_AUTHORIZATION_FAILED)
        assert "authoriz" in str(delivered(sender, letter)).lower()
        broker.faults.accept(Request.PRODUCE)
        wait_for(lambda: delivered(sender, letter) is None)
    by_java_rule, *ours = broker.messages(topic)
    assert [(m.partition(), m.value(), m.headers()) for m in ours] == 2 * [
        (by_java_rule.partition(), b"alert", [("owner", b"us")])
    ]


@pytest.mark.mock
def test_abandoned_letters_are_reported_as_failed(broker, client):
    letter, reports = Outgoing(broker.topic(), None, b"alert", []), []
    with closing(client.sender()) as sender:
        assert delivered(sender, letter) is None
        broker.faults.go_down()
        sender.send(letter, reports.append)
        sender.abandon()
        assert [type(report) for report in reports] == [BrokerError]


@pytest.mark.mock
def test_an_abandoned_producer_leaves_no_thread_to_send_later(broker, client):
    letter, before = Outgoing(broker.topic(), None, b"alert", []), set(threading.enumerate())
    with closing(client.sender()) as sender:
        assert delivered(sender, letter) is None
        broker.faults.go_down()
        sender.send(letter, lambda _: None)
        sender.abandon()
        wait_for(lambda: set(threading.enumerate()) <= before)


def test_a_sample_is_the_latest_messages_and_commits_nothing(broker, client):
    topic = broker.topic(partitions=3)
    broker.send(topic, [*(b"%d" % number for number in range(19)), None], partition=1)
    [records] = sample(client, topic, 3)
    assert records.payloads() == [b"17", b"18", None]
    assert (records.partitions.tolist(), records.offsets.tolist()) == ([1, 1, 1], [17, 18, 19])
    assert records.keys() == [None] * 3 and (records.timestamps() > 1e12).all()
    assert all(commit.offset < 0 for commit in broker.committed(client.group, topic))


def test_looking_up_a_topic_does_not_create_it(client):
    topic = f"absent-{client.group}"
    with closing(client.browser()) as browser:
        for _ in range(2):
            with pytest.raises(MissingTopicError, match=topic):
                browser.partitions(topic)
        browser.create_topic(topic)
        assert Partition(topic, 0) in browser.partitions(topic)


@pytest.mark.parametrize("name", CLIENTS)
def test_an_unreachable_broker_is_named_with_the_cause(name):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed_port.getsockname()[1]}"
        with pytest.raises(BrokerError, match=f"cannot reach Kafka at {address}.*(?i:refused)"):
            sample(open_client(KafkaSettings(brokers=address, client=name), "group"), "topic", 1)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("confluent", "enable.auto.commit"),
        ("confluent", "fetch.everything"),
        ("kafka-python", "enable_auto_commit"),
        ("kafka-python", "fetch_everything"),
    ],
)
def test_unknown_and_unsafe_options_are_refused(broker, name, option):
    settings = KafkaSettings(brokers=broker.address, client=name, options={option: True})
    with pytest.raises(InputError, match=option):
        open_client(settings, "group").browser()
