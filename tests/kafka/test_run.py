"""`run`, as a user starts it."""

import json
import socket

import pytest
from confluent_kafka.admin import NewPartitions

from tests.brokers import wait_for
from tests.kafka.daemons import CLIENTS, by_id, readings

FAULT = range(300, 303)


def test_brokers_and_topic_are_enough_and_a_second_run_repeats_nothing(site):
    site.send(readings(400, faults=[("b", FAULT)]))
    flags = ["--brokers", site.broker.address, "--topic", site.topic, "--detector", "mad"]
    flags += ["--from-beginning", "--until-end"]
    environment = {"XDG_STATE_HOME": str(site.state), "STREAM_OUTLIERS_KAFKA__SESSION_TIMEOUT": "6"}
    site.launch(*flags, environment=environment).ends()
    messages = site.broker.messages(f"{site.topic}.alerts")
    statuses = [(message.key(), json.loads(message.value())["status"]) for message in messages]
    assert statuses == [(b"b", "open"), (b"b", "resolved")]
    commits = site.broker.committed(f"stream-outliers.{site.topic}", site.topic)
    assert sum(commit.offset for commit in commits) == 1600

    site.launch(*flags, environment=environment).ends().says("restored from a snapshot")
    assert len(site.broker.messages(f"{site.topic}.alerts")) == 2


@pytest.mark.parametrize("client", CLIENTS)
def test_a_new_group_learns_from_history_and_announces_only_what_is_still_open(site, client):
    site.configure(kafka={"client": client})
    site.send(readings(400, faults=[("a", FAULT), ("b", range(398, 402))]))
    daemon = site.start().ready()
    assert daemon.get("/readyz")[0] == daemon.get("/healthz")[0] == 200
    daemon.until(lambda: site.story() == [("b", "open")])

    site.send(readings(range(400, 500), faults=[("b", range(398, 402)), ("c", [401])]))
    daemon.until(lambda: site.committed() == 2000)
    assert site.story() == [("b", "open"), ("b", "recovered"), ("c", "open"), ("c", "recovered")]
    assert daemon.metric("incidents_total") == 2
    daemon.stop()


def test_a_missing_topic_is_named_and_waited_for_and_then_none_of_it_is_history(site):
    site.topic = f"later-{site.topic}"
    site.configure(kafka={"options": {"topic.metadata.refresh.interval.ms": 200}})
    daemon = site.start().says(f"the topic '{site.topic}' does not exist")
    status, reason = daemon.get("/readyz")
    assert status == 503 and "does not exist" in reason

    site.broker.create(site.topic, 2)
    site.send(readings(400, faults=[("a", FAULT)]))
    daemon.until(lambda: site.story() == [("a", "open"), ("a", "recovered")])
    daemon.until(lambda: daemon.get("/readyz")[0] == 200)


def test_an_empty_topic_ends_at_once_and_an_added_partition_is_never_muted(site):
    site.start("--until-end").ends()
    if site.broker.is_mock:  # it adds partitions only by making the topic anew
        commits = site.broker.committed(site.group, site.topic)
        site.broker.make_anew(site.topic, 3)
        site.commit_as_operator(commits)
    else:
        site.broker.admin.create_partitions([NewPartitions(site.topic, 3)])[site.topic].result()
        wait_for(lambda: len(site.broker.partitions(site.topic)) == 3)
    site.broker.send(site.topic, readings(400, faults=[("a", FAULT)]), partition=2)
    site.start("--until-end").ends()
    assert site.story() == [("a", "open"), ("a", "recovered")]


def test_several_streams_share_topics_and_an_alerts_topic_with_strangers(site):
    other = site.broker.topic()
    site.configure(
        [
            site.stream(name="by-mad"),
            site.stream(name="by-iqr", detector=[{"type": "iqr"}]),
            site.stream(name="elsewhere", topic=other),
        ]
    )
    site.send(readings(301, faults=[("a", FAULT)]))
    site.broker.send(other, readings(301, faults=[("b", FAULT)]), key="device")
    site.run_to_end("--group", "a-stranger")
    site.broker.send(site.alerts_topic, [{"reason": "fleet"}], key="reason")
    site.run_to_end()
    assert len(site.alerts()) == 6 and len(by_id(site.alerts())) == 3

    site.send(readings(range(301, 400)))
    site.run_to_end()
    resolved = sorted(a["stream"] for a in site.alerts() if a["status"] == "resolved")
    assert resolved == ["by-iqr", "by-mad"]


@pytest.mark.parametrize("client", CLIENTS)
def test_bad_messages_are_counted_and_copied_and_the_rest_is_scored(site, client):
    dead = site.broker.topic("dead")
    site.configure(kafka={"client": client, "dead_letter_topic": dead})
    bad = [b'{"device": "a", "x": 1', b"\xff\xfe", b"[" * 100_000]
    site.broker.send(site.topic, [*bad, None], partition=0)
    site.send(readings(400, faults=[("a", FAULT)]))
    daemon = site.start("--from-beginning")
    daemon.until(lambda: site.committed() == 1604)
    assert site.story() == [("a", "open"), ("a", "recovered")]
    assert (daemon.metric("rejections_total"), daemon.metric("tombstones_total")) == (3, 1)
    assert f"rejected {site.topic}[0] offset 0" in daemon.log
    letters = site.broker.messages(dead)
    assert [letter.value() for letter in letters] == bad
    for offset, letter in enumerate(letters):
        headers = {name.removeprefix("stream-outliers-"): text for name, text in letter.headers()}
        place = headers["topic"].decode(), int(headers["partition"]), int(headers["offset"])
        assert place == (site.topic, 0, offset) and headers["reason"]


def test_without_a_writable_home_the_results_are_the_same(site):
    site.send(readings(400, faults=[("a", FAULT)]))
    site.config.write_text(site.config.read_text().replace(f'location = "{site.state}"', ""))
    environment = {"XDG_STATE_HOME": str(site.config / "not a directory")}
    site.run_to_end(environment=environment).says("state directory cannot be written")
    assert site.story() == [("a", "open"), ("a", "recovered")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name a topic"),
        (["--topic", "two words"], "is no topic name"),
        (["--topic", "t", "--alerts-topic", "t"], "also an input"),
        (["--topic", "t", "--dead-letter-topic", "t"], "also an input"),
        (["--topic", "t", "--workers", "0"], "workers"),
        (["--topic", "t", "--state", "{file}/state"], "cannot keep state in"),
        (["--topic", "t", "--state", "{file}/state", "--workers", "2"], "cannot keep state in"),
        (["--topic", "t", "--state", "ftp://state"], "a directory or s3://"),
        (["--topic", "t", "--metrics", "127.0.0.1:{busy}"], "in use"),
        (["--topic", "absent", "--until-end"], "'absent' does not exist"),
    ],
)
@pytest.mark.mock
def test_a_mistake_is_named_without_a_traceback(site, flags, message):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        given = [flag.format(file=site.config, busy=busy.getsockname()[1]) for flag in flags]
        usual = ["--brokers", site.broker.address, "--metrics", "0", "--state", site.state]
        assert message in site.launch(*usual, *given).ends(status=2).log


def test_the_user_is_told_of_keys_that_expire_before_they_are_warm(site):
    site.configure(expire_after=60)
    rare = readings(range(19, 20), ["rare-1", "rare-2", "rare-3"])
    site.broker.send(site.topic, readings(20) + rare + readings(range(20, 200)), partition=0)
    site.run_to_end().says("3 key(s) expired or were evicted before they finished warming up")
