"""Compressed, unreadable and slow input, and a change of client."""

import os
import time

import pytest
from confluent_kafka import KafkaError

from stream_outliers.kafka.clients.interface import BATCH_MESSAGES
from stream_outliers.kafka.reading.pacing import Pacing
from tests.kafka.daemons import CLIENTS, ROOT, readings
from tests.mock_broker import Request

FAULT = [("a", range(298, 303))]
INCIDENT = [("a", "open"), ("a", "recovered")]


@pytest.mark.parametrize("client", CLIENTS)
def test_every_codec_is_read(site, client):
    site.configure(kafka={"client": client})
    for first, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        site.broker.reconnect(**{"compression.type": codec, "linger.ms": 50})
        site.send(readings(range(100 * first, 100 * first + 100), faults=FAULT))
    site.run_to_end()
    assert site.story() == INCIDENT


def test_a_partition_that_cannot_be_decompressed_fails_readiness_and_is_not_skipped(site):
    site.configure(kafka={"client": "kafka-python"})
    site.broker.reconnect(**{"compression.type": "lz4", "linger.ms": 50})
    site.broker.send(site.topic, readings(400, faults=FAULT), partition=0)
    (site.folder / "lz4.py").write_text("raise ImportError")
    daemon = site.start(
        "--from-beginning", environment={"PYTHONPATH": f"{site.folder}{os.pathsep}{ROOT}"}
    )
    daemon.until(lambda: f"cannot read {site.topic}[0]" in daemon.get("/readyz")[1])
    status, reason = daemon.get("/readyz")
    assert status == 503 and "lz4" in reason and site.committed() == 0


@pytest.mark.mock
def test_a_partition_whose_fetches_are_refused_fails_readiness_until_they_pass(site):
    site.send(readings(400, faults=FAULT))
    site.broker.faults.refuse(Request.FETCH, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    daemon = site.start("--from-beginning")
    daemon.until(lambda: f"lacks Read on the topic '{site.topic}'" in daemon.get("/readyz")[1])
    site.broker.faults.accept(Request.FETCH)
    daemon.until(lambda: site.story() == INCIDENT and daemon.get("/readyz")[0] == 200)


@pytest.mark.mock
@pytest.mark.parametrize("client", CLIENTS)
def test_an_idle_worker_fetches_a_few_times_a_second(site, client):
    site.configure(kafka={"client": client})
    site.start().ready()
    began = time.monotonic()
    fetches = site.broker.faults.count(Request.FETCH, seconds=2)
    assert 0 < fetches < 2 + 5 * (time.monotonic() - began)  # which no slow machine can fail


def test_the_state_carries_over_from_one_client_to_the_other_and_back(site):
    pieces = range(299), range(299, 301), range(301, 400)
    for client, steps in zip([*CLIENTS, CLIENTS[0]], pieces, strict=True):
        site.configure(kafka={"client": client}, state={"history": 0})
        site.send(readings(steps, faults=FAULT))
        assert ("restored from a snapshot" in site.run_to_end().log) == (steps.start > 0)
    assert site.story() == INCIDENT


@pytest.mark.parametrize(
    ("client", "option"),
    list(zip(CLIENTS, ["max.poll.interval.ms", "max_poll_interval_ms"], strict=True)),
)
def test_a_slow_detector_commits_as_it_goes_and_stops_when_asked(site, client, option):
    site.configure(kafka={"client": client, "options": {option: 10_000}})
    site.send(readings(2_000))
    daemon = site.start("--from-beginning", launcher=["-m", "tests.kafka.slow"])
    daemon.until(lambda: site.committed() >= 400)
    assert "lost" not in daemon.stop().log and site.committed() < 4_000


@pytest.mark.parametrize(
    ("each", "overhead", "limits"),
    [(2e-6, 0.001, [BATCH_MESSAGES]), (0.007, 0.001, range(8, 20)), (2e-6, 0.3, [BATCH_MESSAGES])],
)
def test_a_batch_shrinks_only_where_that_shortens_it(each, overhead, limits):
    pacing = Pacing()
    for _ in range(100):
        pacing.note(pacing.limit, overhead + each * pacing.limit, has_river=False)
    assert pacing.limit in limits
