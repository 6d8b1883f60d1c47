"""Transactions and compaction."""

import json
import subprocess
import sys
import time

import pytest
from confluent_kafka import Producer

from tests.brokers import PATIENCE, wait_for
from tests.kafka.daemons import ROOT, readings

pytestmark = pytest.mark.apache

COMPACTED = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}


def transact(site, events, end):
    """`end` is "commit", "abort" or None. Returns the producer."""
    named = {"transactional.id": site.topic, "transaction.timeout.ms": 1000 * PATIENCE}
    producer = Producer(site.broker.settings | named | {"partitioner": "murmur2_random"})
    producer.init_transactions(PATIENCE)
    producer.begin_transaction()
    for event in events:
        producer.produce(site.topic, json.dumps(event), event["device"])
    producer.flush(PATIENCE)
    if end:
        getattr(producer, f"{end}_transaction")(PATIENCE)
    return producer


def test_aborted_and_open_transactions_are_not_scored_and_hold_up_no_end(site):
    transact(site, readings(300, faults=[("a", [250])]), "commit")
    transact(site, readings(range(300, 310), faults=[("b", [305])]), "abort")
    pending = transact(site, readings(range(300, 400), faults=[("c", [350])]), None)
    site.run_to_end()
    assert site.story() == [("a", "open"), ("a", "recovered")]

    daemon = site.start().ready()
    pending.commit_transaction(PATIENCE)
    transact(site, readings(range(400, 410), faults=[("d", [405])]), "abort")
    markers = 4 * len({message.partition() for message in site.broker.messages(site.topic)})
    daemon.until(lambda: site.committed() == 1680 + markers and not daemon.metric("lag_messages"))
    assert site.story() == [(key, step) for key in "ac" for step in ("open", "recovered")]
    assert daemon.metric("events_total") == 400 and daemon.get("/readyz")[0] == 200


def test_a_new_group_gets_past_history_that_ends_in_aborted_messages(site):
    transact(site, readings(300), "commit")
    transact(site, readings(range(300, 310)), "abort")
    daemon = site.start().ready()
    transact(site, readings(range(300, 301), faults=[("a", [300])]), "commit")
    daemon.until(lambda: site.story() == [("a", "open")])


def test_keys_that_wait_behind_an_open_transaction_are_not_silent(site):
    def brisk(events):
        return [event | {"ts": 1.8e9 + (event["ts"] - 1.8e9) / 10} for event in events]

    site.configure(min_silence=2)
    site.send(brisk(readings(100)))
    pending = transact(site, brisk(readings(range(100, 101))), None)
    daemon = site.start("--from-beginning").ready()
    time.sleep(6)
    assert site.story() == []
    pending.commit_transaction(PATIENCE)
    daemon.until(lambda: site.story() == [(key, "open") for key in "abcd"])


def test_check_shows_the_messages_of_a_transactional_topic(site):
    site.topic = site.broker.topic(partitions=10)
    site.configure()
    keys = [f"pump-{number}" for number in range(100)]
    transact(site, readings(1, keys), "commit")
    transact(site, readings(range(1, 4), keys, faults=[(key, range(4)) for key in keys]), "abort")
    command = [sys.executable, "-m", "stream_outliers", "check", site.config]
    shown = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True).stdout
    assert (shown.count("x = 50"), shown.count("x = 9")) == (10, 0)


def test_compacted_input_is_read_across_its_gaps(site):
    site.topic = site.broker.topic(config=COMPACTED)
    site.configure(field={"x": {"max": 80}})
    site.send(readings(100))
    site.run_to_end()
    site.send(readings(range(100, 200), faults=[("a", [199])]))

    def is_compacted():
        site.send(readings(1, ["filler"]))  # only a closed segment is compacted
        return len(site.broker.messages(site.topic)) < 100

    wait_for(is_compacted, pause=0.3)
    site.start("--until-end").ends().says("restored from a snapshot")
    assert site.story() == [("a", "open")]


def test_a_compacted_alerts_topic_takes_fleet_alerts_and_those_of_a_keyless_stream(site):
    site.alerts_topic = site.broker.topic("alerts", config={"cleanup.policy": "compact"})
    keyless, keys = site.broker.topic(), [f"pump-{number}" for number in range(20)]
    site.configure(
        [
            site.stream(),
            {"topic": keyless, "field": {"x": {"max": 80}}, "detector": [{"type": "mad"}]},
        ]
    )
    site.send(readings(301, keys, faults=[(key, [300]) for key in keys]))
    site.broker.send(keyless, [{"x": 90}])
    site.run_to_end()
    unkeyed = {
        alert["reason"] for alert in site.broker.alerts(site.alerts_topic) if not alert["key"]
    }
    assert len(unkeyed) == 2 and "fleet" in unkeyed
