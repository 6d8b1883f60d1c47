"""What the workers remember for the live page, and its JSON."""

import time
import tracemalloc
from multiprocessing import Pipe
from unittest.mock import ANY

import numpy as np
import pytest

from stream_outliers.engine.engine import Trace
from stream_outliers.errors import InputError
from stream_outliers.observe.live import LivePage, answer, feed, history, recordings, workers
from tests.events import START, batch_of, noise
from tests.pages.feeding import Worker, fetch


def test_json_has_the_streams_incidents_and_latest_values(live, worker):
    values = np.r_[noise(5000).round(2), 500]
    [alert] = worker.send(values)
    _, overview = fetch(live, "/api/overview")
    counts = {"events": 5001, "keys_ready": 1, "keys_warming": 0, "open_incidents": 1, "lag": 0}
    [stream] = overview["streams"]
    assert stream.items() >= {"name": "pumps", "partitions": 1, **counts}.items()
    assert [(each["id"], each["summary"]) for each in overview["open"]] == [
        (alert.incident, alert.summary)
    ]
    assert fetch(live, "/api/overview", search="valve")[1]["open"] == []

    [series] = fetch(live, "/api/key", stream="pumps", key="pump-1")[1]["fields"]
    assert series["value"] == values[-history.DEEPEST :].tolist()
    assert series["x"][-1] == START + 5000
    assert (series["low"][-1], series["high"][-1]) == pytest.approx(
        alert.fields["x"].expected, abs=0.02
    )
    assert fetch(live, "/api/key", stream="pumps", key="absent")[0] == 404


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8080", 200),
        ("[::1]:80", 200),
        ("example.com", 403),
        ("127.0.0.1.example.com", 403),
        ("localhost.example.com:80", 403),
        ("[", 403),
        ("", 403),
    ],
)
def test_only_loopback_names_are_answered(live, host, status):
    assert fetch(live, "/api/overview", headers={"Host": host})[0] == status


def test_it_is_read_only_and_refuses_to_listen_on_a_network(live):
    assert fetch(live, "/api/overview", "POST")[0] == 405
    with pytest.raises(InputError, match="loopback only"):
        LivePage("0.0.0.0:0")


def test_an_incident_keeps_its_picture_after_the_ring_has_moved_on():
    worker = Worker()
    [alert] = worker.send(np.r_[noise(300), 500])
    for seed in range(30):
        worker.send(noise(100, seed))
    assert 500 not in worker.feed.chart("pumps", "pump-1", None).fields[0].value
    then = worker.feed.chart("pumps", "pump-1", alert.incident).fields[0].value
    assert 100 < then.index(500) < len(then) - 100


def test_a_long_incident_keeps_its_start_its_extremes_and_its_end_in_bounded_memory():
    worker = Worker(field={"x": {"max": 70}}, detector=[{"type": "mad"}], sensitivity=0.01)
    fault = noise(30_000, level=80)
    fault[[7_000, 20_000]] = 200, 71
    [opening, *_] = worker.send(np.r_[noise(300), fault[:9_000]])  # far more than a ring holds
    for piece in np.split(np.r_[fault[9_000:], noise(9_000)], 60):
        worker.send(piece)
    chart = worker.feed.chart("pumps", "pump-1", opening.incident)
    [series], [incident] = chart.fields, chart.incidents
    assert chart.thinned and len(series.x) <= recordings.LONGEST
    assert {200, 71, *fault[:50], *fault[-20:]} <= set(series.value)
    assert series.x[0] == incident.started - recordings.EVENTS_BEFORE
    assert series.x[-1] == incident.ended.time + recordings.EVENTS_AFTER


def test_recordings_are_bounded_and_an_open_incident_outlasts_ended_ones(monkeypatch):
    monkeypatch.setattr(recordings, "MOST_RECORDINGS", 3)
    worker = Worker()
    [lasting] = worker.send(np.r_[noise(300), 500], "lasting")
    brief = [worker.send(np.r_[noise(300), 500, noise(100)], f"k{n}")[0] for n in range(5)]
    charts = [worker.feed.chart("pumps", each.key, each.incident) for each in (lasting, *brief)]
    assert [chart.of_incident for chart in charts] == [True, False, False, False, True, True]


def test_a_replay_neither_repeats_events_nor_lengthens_an_incidents_chart():
    worker, values = Worker(), np.r_[noise(600), 500]
    [alert] = worker.send(values)
    charts = [worker.feed.chart("pumps", "pump-1", which) for which in (None, alert.incident)]
    batch = batch_of(values, "pump-1")
    worker.feed.traced("pumps", batch, Trace.blank(batch)._replace(values=batch.values))
    for which, before in zip((None, alert.incident), charts, strict=True):
        assert worker.feed.chart("pumps", "pump-1", which).fields[0].x == before.fields[0].x


def test_an_incident_whose_partition_left_is_soon_forgotten_unless_kafka_is_down(
    monkeypatch,
):
    worker = Worker()
    worker.send(np.r_[noise(300), 500])
    worker.hand_over()
    later = time.time() + feed.UNWATCHED_SECONDS + 1
    monkeypatch.setattr(feed.time, "time", lambda: later)
    worker.feed.condition("broker", "cannot reach Kafka")
    worker.report_status()
    assert worker.feed.overview("").unwatched and not worker.feed.overview("").open
    later += feed.UNWATCHED_SECONDS + 1
    worker.report_status()
    assert not worker.feed.overview("").unwatched


def test_workers_are_shown_as_one_and_may_stall_or_end(live, monkeypatch):
    ours, stalled = Pipe()
    live.follow(ours)
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0.01)
    assert fetch(live, "/api/overview")[1]["silent_workers"] == 1
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 60.0)  # the stalled one is not asked again

    for key in ("pump-1", "pump-2"):
        worker, (ours, theirs) = Worker(), Pipe()
        worker.send(np.r_[noise(300), 500], key)
        live.follow(ours)
        answer(worker.feed, theirs)
    _, overview = fetch(live, "/api/overview")
    assert [row["key"] for row in overview["keys"]] == ["pump-1", "pump-2"]
    assert (overview["streams"][0]["events"], len(overview["open"])) == (602, 2)
    assert fetch(live, "/api/key", stream="pumps", key="pump-2")[1]["fields"][0]["value"][-1] == 500

    assert overview["silent_workers"] == 1
    stalled.close()
    assert fetch(live, "/api/overview")[1] == overview | {"silent_workers": 0, "now": ANY}


def record(rings, values, keys):
    batch = batch_of(values, keys)
    rings.record(batch, Trace.blank(batch)._replace(values=batch.values))


def test_rings_hold_each_keys_latest_events_as_keys_and_fields_arrive():
    random, rings, sent = np.random.default_rng(0), history.History(400_000), {}
    for turn in range(1, 40):
        keys, values = random.integers(0, turn, 500).astype(str).tolist(), random.random(500)
        field = "abc"[random.integers(0, 1 + turn // 15)]
        record(rings, {field: values}, keys)
        for key, value in zip(keys, values, strict=True):
            sent.setdefault(key, []).append((field, value))
        for key, events in sent.items():
            held = rings.excerpt(key)
            fields, values = held.fields, held.events[:, history.FIRST_FIELD :: 3]
            found = [(fields[j], values[i, j]) for i, j in np.argwhere(~np.isnan(values))]
            assert found == events[len(events) - len(found) :]
            assert len(found) >= min(len(events), rings.depth)
    assert rings.depth < history.DEEPEST


def test_memory_is_bounded_and_a_key_that_is_asked_for_gets_room(monkeypatch):
    record(history.History(1 << 20), [1.0], "load the kernels")
    tracemalloc.start()
    rings = history.History(1 << 20)
    for turn in range(20):
        record(rings, np.ones(2000), [f"card-{turn}-{i}" for i in range(2000)])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1.1 * (1 << 20)

    record(rings, [7.0], "late")
    assert rings.events_of("late") == 0
    rings.insist_on("late")
    record(rings, [7.0], "late")
    assert rings.events_of("late") == 1

    later = history.time.monotonic() + history.IDLE_SECONDS + 1
    monkeypatch.setattr(history.time, "monotonic", lambda: later)
    record(rings, np.ones(200), [f"new-{i}" for i in range(200)])
    assert rings.events_of("new-199") == 1


def test_an_incident_that_moves_between_workers_stays_one_with_one_chart(live, worker):
    [alert] = worker.send(np.r_[noise(300), 500])
    heir = worker.hand_over()
    live.watch(heir.feed)
    _, overview = fetch(live, "/api/overview")
    assert overview["streams"][0]["open_incidents"] == len(overview["open"]) == 1
    assert overview["open"][0]["watched"] and not overview["unwatched"]

    heir.send(np.r_[600, noise(100)])
    _, chart = fetch(live, "/api/key", stream="pumps", key="pump-1", incident=alert.incident)
    assert {500, 600} <= set(chart["fields"][0]["value"])
    assert [(e["id"], e["outcome"]) for e in chart["incidents"]] == [(alert.incident, "recovered")]
    assert not fetch(live, "/api/overview")[1]["open"]
