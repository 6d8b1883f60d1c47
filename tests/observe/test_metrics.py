import multiprocessing
import re
import socket
import subprocess
import time
from collections import Counter
from types import SimpleNamespace
from typing import get_args

import msgspec
import numpy as np
import pytest

from stream_outliers.alert import Alert, FieldEvidence, Source, closed
from stream_outliers.batch import Rejection
from stream_outliers.config.observe import ObserveSettings, split_address
from stream_outliers.engine.engine import EngineStats, Trace
from stream_outliers.errors import InputError
from stream_outliers.events import Happening, StreamStatus
from stream_outliers.observe import endpoint as endpoint_module
from stream_outliers.observe import recorder as recorder_module
from stream_outliers.observe.endpoint import Endpoint
from stream_outliers.observe.metrics import CATALOGUE
from stream_outliers.observe.recorder import Recorder
from stream_outliers.observe.worst import CAPACITY, HOLD_SECONDS
from tests.brokers import wait_for
from tests.events import batch_of, stream_of
from tests.programs import program
from tests.scraping import ROOT, get, samples, total


def alert(key, score=2.0, reason="extreme", **more):
    return Alert(
        id=f"{key}", incident=f"{key}", status="open", stream="t", key=key, kind="point",
        reason=reason, detector="mad", score=score, time=None, started=None, summary="",
        fields={"a": FieldEvidence(1, (0, 1), 0.1), "b": FieldEvidence(9, (0, 1), 0.9)},
        source=Source(), **more,
    )  # fmt: skip


def report(recorder, open_incidents=(), lag=0, snapshot_age=0.0, **stats):
    recorder.status("t", StreamStatus(EngineStats(**stats), open_incidents, 1, lag, snapshot_age))


def rejecting(count, reason="bad_json", good=0, whole=True):
    batch = batch_of(np.ones(good))
    batch.rejections = [Rejection(0, at, reason, "", whole) for at in range(count)]
    return batch


def named(url):
    return {each.labels["key"]: each for each in samples(url, "incident_score")}


def new_recorder(**settings):
    recorder = Recorder()
    recorder.configured([stream_of(**settings)])
    recorder.condition("startup", None)
    return recorder


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, sleep=time.sleep)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(recorder_module, "time", clock)
    monkeypatch.setattr(endpoint_module, "time", clock)
    return clock


@pytest.fixture
def served():
    recorder, endpoint = new_recorder(), Endpoint(ObserveSettings(metrics="0"))
    endpoint.watch(recorder.figures)
    with endpoint.serving() as url:
        yield recorder, url


def test_every_metric_passes_promtool_with_awkward_keys(served):
    recorder, url = served
    key = 'a"b\\c\n{d}\x1b[2J é'
    recorder.configured([stream_of(export_keys=[key])])
    batch = batch_of([5.0], key)
    recorder.traced("t", batch, Trace(("x",), batch.values, None, batch.values, batch.values))
    for each in (rejecting(1), rejecting(1, whole=False), rejecting(1, "unwatched"), batch):
        recorder.processed("t", each, 0.02)
    recorder.alerted([alert(key, standalone=True, severity="critical")])
    for what in get_args(Happening):
        recorder.happened(what)
    report(recorder, held_back=Counter({("mute", "extreme"): 1}))

    page = get(f"{url}/metrics")[1]
    check = subprocess.run(
        [program("promtool"), "check", "metrics"], input=page, text=True, capture_output=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    assert list(named(url)) == [r'a"b\c\n{d}\x1b[2J é']
    for name in CATALOGUE:
        assert re.search(f"^stream_outliers_{name}(_count)?[{{ ]", page, re.MULTILINE), name


def test_the_manual_lists_every_metric():
    manual = (ROOT / "docs" / "alerts-and-metrics.md").read_text()
    assert [name for name in CATALOGUE if f"`{name}`" not in manual] == []


def test_harmless_messages_and_values_are_counted_apart_from_rejected_messages(served):
    recorder, url = served
    recorder.processed("t", rejecting(3, good=5), None)
    recorder.processed("t", rejecting(50, "tombstone"), None)
    recorder.processed("t", rejecting(900, "unwatched"), None)
    recorder.processed("t", rejecting(2, "not_a_number", whole=False), None)
    names = ("events", "rejections", "tombstones", "unwatched", "unusable_values")
    assert [total(url, f"{name}_total") for name in names] == [5, 3, 50, 900, 2]
    assert get(f"{url}/readyz")[0] == 200


def test_delays_fill_cumulative_buckets(served):
    recorder, url = served
    for delay in (-3.0, 0.04, 1000.0, None):
        recorder.processed("t", batch_of([1.0]), delay)
    buckets = samples(url, "processing_delay_seconds_bucket")
    counts = {bucket.labels["le"]: bucket.value for bucket in buckets}
    assert [counts[bound] for bound in ("0.005", "0.05", "300.0", "+Inf")] == [1, 2, 2, 3]


def test_a_short_incident_is_held_for_five_minutes(served, clock):
    recorder, url = served
    recorder.alerted([alert("k", 7.0), closed(alert("k"), "recovered")])
    clock.now += HOLD_SECONDS - 1
    report(recorder)
    [sample] = named(url).values()
    assert (sample.value, sample.labels["field"], sample.labels["status"]) == (0, "b", "resolved")
    assert total(url, "incident_peak") == 7
    clock.now += 2
    report(recorder)
    assert named(url) == {}


def test_an_open_incident_stays_named_until_its_partition_moves(served, clock):
    recorder, url = served
    report(recorder, [alert("restored")])
    clock.now += 10 * HOLD_SECONDS
    report(recorder, [alert("restored")])
    assert named(url)["restored"].labels["status"] == "open"
    report(recorder)
    assert named(url) == {}


def test_a_flood_keeps_the_page_small_and_leaves_room_for_worse(served, clock):
    recorder, url = served
    scores = 1 + np.random.default_rng(0).random(50_000)
    flood = [alert(f"key-{number}", float(score)) for number, score in enumerate(scores)]
    for each in flood:
        recorder.alerted([each])
    report(recorder, flood)
    first = named(url)
    recorder.alerted([alert("severe", 40.0), alert(None, 1.0, "fleet")])
    report(recorder, flood)
    assert first.keys() | {"severe", ""} <= named(url).keys()
    assert len(named(url)) <= CAPACITY + 1
    assert len(get(f"{url}/metrics")[1]) < 60_000
    assert total(url, "open_incidents") == 50_000


def test_an_open_incident_shows_its_present_score_beside_its_peak(served):
    recorder, url = served
    report(recorder, [alert("k", 30.0, severity="critical")], scores={"k": 1.5})
    assert (named(url)["k"].value, named(url)["k"].labels["severity"]) == (1.5, "critical")
    assert total(url, "incident_peak") == 30


def test_no_warning_hides_a_critical_incident_however_low_that_scores(served, clock):
    recorder, url = served
    warnings = [alert(f"key-{number}", 1.2**number) for number in range(2 * CAPACITY)]
    for each in warnings:
        recorder.alerted([each])
    dead = alert("dead", 1.0, "silent", severity="critical")
    incidents = [*warnings, dead, msgspec.structs.replace(alert("dead", 90.0), incident="other")]
    for each in incidents[-2:]:
        recorder.alerted([each])
    for _ in range(2):
        report(recorder, incidents)
        assert named(url)["dead"].labels["severity"] == "critical"
        assert len(named(url)) <= CAPACITY
        clock.now += 2 * HOLD_SECONDS


def dead_keys(count):
    return [alert(f"dead-{n}", 1.0, "silent", severity="critical") for n in range(count)]


def test_a_group_of_peers_makes_way_as_a_key_does(served):
    recorder, url = served
    incidents = [alert(None, group="site=north"), *dead_keys(CAPACITY)]
    for each in incidents:
        recorder.alerted([each])
    report(recorder, incidents)
    assert named(url).keys() == {each.key for each in incidents[1:]}


@pytest.mark.parametrize("waited", [1, 2 * HOLD_SECONDS])
def test_a_list_full_of_dead_keys_hides_no_critical_spike(served, clock, waited):
    recorder, url = served
    dead = dead_keys(CAPACITY)
    report(recorder, dead)
    clock.now += waited
    recorder.alerted([alert("spike", 5.0, severity="critical")])
    report(recorder, dead)
    assert "spike" in named(url) and len(named(url)) == CAPACITY


def test_every_open_critical_incident_has_its_turn_and_then_the_list_settles(served, clock):
    recorder, url = served
    dead, lists = dead_keys(2 * CAPACITY + 1), []
    for _ in range(6):
        report(recorder, dead)
        lists.append(set(named(url)))
        clock.now += HOLD_SECONDS + 1
    assert set.union(*lists[:3]) == {each.key for each in dead}
    assert {len(each) for each in lists} == {CAPACITY}
    assert lists[-1] == lists[-2]


def test_a_critical_transaction_is_counted_for_paging(served):
    recorder, url = served
    recorder.configured([stream_of(preset="transaction")])
    assert len(samples(url, "critical_transactions_total")) == 1
    recorder.alerted(
        [alert("a", standalone=True), alert("b", standalone=True, severity="critical")]
    )
    assert total(url, "critical_transactions_total") == 1


def test_transaction_keys_stay_out_of_the_metrics(served):
    recorder, url = served
    recorder.configured([stream_of(preset="transaction")])
    recorder.alerted([alert("4111-1111")])
    report(recorder, [alert("4111-1111")])
    assert "4111-1111" not in get(f"{url}/metrics")[1]
    assert total(url, "incidents_total") == 1


def test_listed_keys_export_their_latest_value_and_band(served):
    recorder, url = served
    assert not recorder.wants_trace("t")
    recorder.configured([stream_of(export_keys=["a"])])
    batch = batch_of([1.0, 2.0, np.nan, 9.0], ["a", "a", "a", "b"])
    values = batch.values
    recorder.traced("t", batch, Trace(("x",), values, None, values - 1, values + 1))
    report(recorder)
    names = ("key_expected_low", "key_value", "key_expected_high")
    assert [total(url, name) for name in names] == [1, 2, 3]
    recorder.configured([stream_of()])
    report(recorder)
    assert samples(url, "key_value") == []


def test_counts_go_on_when_a_reload_replaces_the_engine(served):
    recorder, url = served
    for evicted in (5, 8, 2):
        report(recorder, evicted=evicted)
    assert total(url, "keys_evicted_total") == 10


def test_only_a_stalled_loop_is_unhealthy(served, clock):
    recorder, url = served
    recorder.condition("broker", "cannot reach Kafka")
    recorder.heartbeat(busy=True)
    clock.now += 3600
    assert get(f"{url}/healthz") == (200, "ok\n")
    assert get(f"{url}/readyz") == (503, "cannot reach Kafka\n")
    recorder.condition("broker", None)
    recorder.heartbeat()
    assert get(f"{url}/readyz")[0] == 200
    clock.now += 121
    assert get(f"{url}/healthz") == (503, "the loop has not turned for 121 s\n")
    assert get(f"{url}/readyz")[0] == 503


def test_readiness_fails_while_nearly_every_message_is_rejected(served):
    recorder, url = served
    recorder.processed("t", rejecting(1), None)
    assert get(f"{url}/readyz")[0] == 200
    recorder.processed("t", rejecting(500_000, good=500_000), None)
    assert get(f"{url}/readyz")[0] == 200
    recorder.processed("t", rejecting(2000), None)
    assert get(f"{url}/readyz") == (
        503,
        "nearly every message of stream t is rejected (bad_json)\n",
    )
    recorder.processed("t", rejecting(0, good=200), None)
    assert get(f"{url}/readyz")[0] == 200


def test_workers_merge_and_their_counts_outlive_them():
    endpoint, pipes = Endpoint(ObserveSettings(metrics="0")), []
    for number in (1, 2):
        recorder = new_recorder()
        recorder.processed("t", batch_of(np.ones(10 * number)), 0.1)
        report(recorder, lag=number, snapshot_age=number)
        ours, theirs = multiprocessing.Pipe(duplex=False)
        endpoint.follow(ours)
        theirs.send_bytes(msgspec.msgpack.encode(recorder.figures()))
        pipes.append(theirs)
    with endpoint.serving() as url:
        wait_for(lambda: get(f"{url}/readyz")[0] == 200)
        names = ("events_total", "lag_messages", "snapshot_age_seconds", "workers")
        assert [total(url, name) for name in names] == [30, 3, 2, 2]
        pipes.pop().close()
        wait_for(lambda: total(url, "workers") == 1)
        assert [total(url, name) for name in names] == [30, 1, 1, 1]
        pipes.pop().close()
        wait_for(lambda: get(f"{url}/readyz") == (503, "no worker is running\n"))
        assert get(f"{url}/healthz")[0] == 200


def test_a_busy_default_port_gives_way_and_a_named_one_is_an_error(monkeypatch, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(endpoint_module, "DEFAULT_PORT", port)
        with Endpoint(ObserveSettings()).serving() as url:
            assert url.startswith("http://127.0.0.1:") and not url.endswith(f":{port}")
            assert get(f"{url}/healthz")[0] == 200
            assert get(f"{url}/")[0] == 404
        assert f"port {port} cannot serve metrics" in caplog.text
        with pytest.raises(InputError, match=f"cannot serve metrics on {port}.*in use"):
            Endpoint(ObserveSettings(metrics=port)).serving().__enter__()


def test_addresses():
    assert split_address("0") == ("127.0.0.1", 0)
    assert split_address(":9100") == ("127.0.0.1", 9100)
    assert split_address("[::1]:9100") == ("::1", 9100)
    for wrong in ("localhost", "a:b", "a:70000", "http://a:1", "a:1/metrics", "::1"):
        with pytest.raises(ValueError, match="write HOST:PORT"):
            split_address(wrong)


def test_a_scrape_can_ask_for_metrics_by_name(served):
    _, url = served
    _, page = get(f"{url}/metrics?name[]=stream_outliers_events_total")
    assert re.findall(r"(?m)^\w+", page) == ["stream_outliers_events_total"]
