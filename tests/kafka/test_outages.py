"""Brokers that refuse or vanish, and a disk that is full."""

import shutil
import signal
from operator import itemgetter

import pytest
from confluent_kafka import KafkaError

from tests.kafka.daemons import CLIENTS, in_one_go, readings
from tests.mock_broker import Request

INCIDENT = [("a", "open"), ("a", "recovered")]
FAULTY = readings(400, faults=[("a", range(300, 303))])


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.mock
def test_no_offset_is_committed_past_a_refused_alert(site, client):
    site.configure(kafka={"client": client})
    site.broker.send(site.topic, FAULTY, partition=0)
    site.broker.faults.refuse(Request.PRODUCE, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    daemon = site.start("--from-beginning").says("cannot deliver alerts")
    daemon.until(lambda: daemon.metric("delivery_failures_total") >= 5)
    status, reason = daemon.get("/readyz")
    assert status == 503 and "cannot deliver alerts" in reason
    assert daemon.get("/healthz")[0] == 200
    assert site.committed() <= 1200 and site.alerts() == []

    site.broker.faults.accept(Request.PRODUCE)
    daemon.until(lambda: site.committed() == 1600)
    assert site.story() == INCIDENT
    daemon.until(lambda: daemon.get("/readyz")[0] == 200)


@pytest.mark.mock
def test_reading_stops_while_too_many_alerts_wait_and_a_stop_then_fails(site):
    site.configure(field={"x": {"max": 0}}, state={"snapshot_interval": 1e6})
    site.send(readings(1, [str(number) for number in range(40_000)]))
    site.broker.faults.refuse(Request.PRODUCE, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    daemon = site.start("--from-beginning").says("reading is paused")
    daemon.signal(signal.SIGTERM)
    undelivered = int(daemon.ends(status=1).log.split("stopped with ")[1].split()[0])
    assert 10_000 <= undelivered < 21_000 and site.committed() == 0


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.mock
def test_an_outage_is_ridden_out(site, client):
    site.configure(kafka={"client": client})
    site.broker.faults.go_down()
    daemon = site.start("--from-beginning").says(f"cannot reach Kafka at {site.broker.address}")
    site.broker.faults.come_up()
    daemon.ready()
    site.send(FAULTY[:40])
    daemon.until(lambda: site.committed() == 40)

    site.broker.faults.go_down()
    daemon.until(lambda: daemon.get("/readyz")[0] == 503)
    assert daemon.get("/healthz")[0] == 200
    site.broker.faults.come_up()
    site.send(FAULTY[40:])
    daemon.until(lambda: site.story() == INCIDENT and daemon.get("/readyz")[0] == 200)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.mock
def test_incidents_on_an_alerts_partition_without_a_leader_are_not_announced_anew(site, client):
    site.configure(kafka={"client": client})
    events = readings(400, "ab", faults=[("a", range(290, 400)), ("b", range(290, 310))])
    for event in events[590:]:
        event["x"] += 4000 * (event["x"] > 80)  # worse, for an update
    site.broker.send(site.topic, events[:600], partition=0)
    site.run_to_end()
    assert {alert["key"]: alert["status"] for alert in site.alerts()} == dict.fromkeys(
        "ab", "update"
    )

    site.broker.faults.set_leader(site.alerts_topic, 0, -1)  # that of both keys
    site.broker.send(site.topic, events[600:], partition=0)
    daemon = site.start().says("restored from a snapshot")
    daemon.until(lambda: daemon.metric("events_total") >= 200)
    daemon.until(lambda: "alerts wait until" in daemon.get("/readyz")[1])
    daemon.stop()
    assert site.committed() == 600

    daemon = site.start()
    daemon.until(lambda: "alerts wait until" in daemon.get("/readyz")[1])
    site.broker.faults.set_leader(site.alerts_topic, 0, 1)
    daemon.until(lambda: site.committed() == 800 and daemon.get("/readyz")[0] == 200)
    by_key = itemgetter("key")
    assert sorted(site.alerts(), key=by_key) == sorted(in_one_go(site), key=by_key)


def test_a_long_stop_silences_only_the_key_that_stopped(site):
    keys = [f"pump-{number}" for number in range(100)]
    site.configure(min_silence=30)
    site.send(readings(50, keys))
    site.run_to_end()
    site.send(readings(range(50, 650), keys[1:]))
    site.run_to_end()
    silences = [alert["key"] for alert in site.alerts() if alert["reason"] == "silent"]
    assert silences == ["pump-0"]


def test_keys_that_all_stop_fall_silent_with_one_fleet_alert(site):
    keys = [f"pump-{number}" for number in range(20)]
    site.configure(min_silence=3)
    site.send([event | {"ts": 1.8e9 + (event["ts"] - 1.8e9) / 10} for event in readings(50, keys)])
    daemon = site.start("--from-beginning")
    daemon.until(lambda: site.story() == [(key, "open") for key in sorted(keys)])
    fleet = [alert for alert in site.broker.alerts(site.alerts_topic) if alert["reason"] == "fleet"]
    assert [(alert["key"], alert["status"]) for alert in fleet] == [(None, "open")]


@pytest.mark.mock
def test_a_refused_dead_letter_blocks_nothing(site):
    site.configure(kafka={"dead_letter_topic": site.broker.topic("dead")})
    site.broker.send(site.topic, [b"{", *readings(10)], partition=0)
    site.broker.faults.refuse(Request.PRODUCE, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    site.run_to_end().says(f"gave up on the dead letter for {site.topic}[0] offset 0")
    assert site.committed() == 41


@pytest.mark.mock
def test_failed_snapshots_and_commits_are_reported_and_alerts_go_on(site):
    site.configure(state={"snapshot_interval": 0.1})
    daemon = site.start("--from-beginning").ready()
    shutil.rmtree(site.state)
    site.state.touch()
    site.broker.faults.refuse(Request.COMMIT, KafkaError.OFFSET_METADATA_TOO_LARGE)
    site.send(FAULTY)
    daemon.says("could not save a snapshot").says("could not commit")
    daemon.until(lambda: site.story() == INCIDENT)
    assert daemon.metric("snapshots_total", result="failed") and daemon.metric(
        "commit_failures_total"
    )

    site.state.unlink()
    site.broker.faults.accept(Request.COMMIT)
    daemon.until(lambda: site.committed() == 1600 and len(site.snapshots()) >= 2)
