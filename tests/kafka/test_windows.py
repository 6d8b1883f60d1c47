"""Windows and peers through the broker: the events are keyed by card, and watched by shop."""

import signal

import numpy as np
import pytest

from tests.kafka.daemons import by_id
from tests.kafka.test_review import command
from tests.kafka.windowed import as_scanned, comparable, configure, sales, windows_topic
from tests.windows.streams import MONDAY, machines

pytestmark = [
    pytest.mark.mock,
    pytest.mark.parametrize("site", [4], indirect=True, ids=["four partitions"]),
]

FAULTS = {"stops": [("shop-1", range(60, 66))], "fails": [("shop-2", range(80, 86))]}


def send(site, events, partition=-1):
    site.broker.send(site.topic, events, key="card", partition=partition)


def test_a_run_gives_the_alerts_of_a_scan(site):
    events = sales(130, **FAULTS)
    configure(site, sum=["total"], context=["shop"])
    send(site, events)
    site.run_to_end()
    assert site.story() == [(s, end) for s in ("shop-1", "shop-2") for end in ("open", "recovered")]
    assert comparable(site.alerts()) == as_scanned(events, sum=["total"], context=["shop"])
    assert {alert["source"]["topic"] for alert in site.alerts()} == {site.topic}


def test_peers_on_any_partitions_give_the_alerts_of_a_scan(site):
    load = np.random.default_rng(0).normal(50, 1, (400, 10))
    load[250:270, 2] += 20
    load[300:303, 5:] += 100
    table = machines(MONDAY + 60.0 * np.arange(400), load, site=["a"] * 5 + ["b"] * 5)
    settings = {"key": "machine", "peers": "site", "every": None, "share": []}
    configure(site, **settings)
    site.broker.send(site.topic, events := table.to_dict("records"), key="machine")
    site.run_to_end()
    alerts = comparable(site.alerts())
    assert {(alert["key"], alert.get("group")) for alert in alerts} == {
        ("m2", None),
        (None, "site=b"),
    }
    assert alerts == as_scanned(events, **settings)


@pytest.mark.parametrize("keeps_state", [True, False], ids=["snapshots", "none"])
def test_open_windows_and_incidents_outlast_a_restart(site, keeps_state):
    events = sales(130, **FAULTS)
    configure(site, {"from_beginning": True}, lateness="10m")
    send(site, events[: (middle := 8_700)])
    daemon = site.start()
    daemon.until(lambda: site.alerts() and site.committed() == middle)
    daemon.stop()
    for path in [] if keeps_state else site.snapshots():
        path.unlink()
    send(site, events[middle:])
    log = site.run_to_end().log
    assert (f"'{windows_topic(site)}' restored from a snapshot" in log) == keeps_state
    assert comparable(by_id(site.alerts()).values()) == as_scanned(events, lateness="10m")


def test_history_is_learned_from_and_an_idle_partition_stalls_no_window(site):
    faults = {"stops": [("shop-0", range(50, 55)), ("shop-1", range(110, 116))]}
    configure(site)
    send(site, sales(100, **faults), lambda event: int(event["card"][5:]) % 3)
    daemon = site.start().ready()
    send(
        site,
        [*sales(range(100, 150), **faults), *sales([3])],
        lambda event: int(event["card"][5:]) % 2,
    )
    daemon.until(lambda: len(site.story()) == 2)
    assert site.story() == [("shop-1", "open"), ("shop-1", "recovered")]
    daemon.until(lambda: daemon.metric("events_left_out_total", reason="late") == len(sales([3])))
    daemon.until(lambda: daemon.metric("windows_total") > 800)
    daemon.until(lambda: daemon.metric("alerts_delivered_total") == len(site.alerts()))


def test_new_settings_take_effect_without_a_restart(site):
    site.configure([{"topic": site.topic, "key": "shop", "min_silence": 3600}])
    send(site, sales(100))
    daemon = site.start().ready()
    configure(site)
    daemon.signal(signal.SIGHUP)
    daemon.says("reloaded the settings")
    send(site, sales(range(100, 150), stops=[("shop-1", range(110, 116))]))
    daemon.until(lambda: len(site.story()) == 2)
    assert site.story() == [("shop-1", "open"), ("shop-1", "recovered")]


def test_an_expected_stop_is_held_back(site):
    stops = [("shop-1", range(start, start + 5)) for start in (60, 160)]
    configure(site)
    send(site, sales(120, stops))
    site.run_to_end()
    command("expected", site.alerts()[0]["incident"], site.config)
    send(site, sales(range(120, 220), [*stops, ("shop-2", range(160, 165))]))
    site.run_to_end()
    assert [key for key, status in site.story() if status == "open"] == ["shop-1", "shop-2"]


def test_check_shows_the_windows(site):
    configure(site)
    send(site, events := sales(3))
    shown = command("check", site.config)
    last = [event for event in events if event["shop"] == "shop-5" and event["ts"] >= MONDAY + 120]
    assert f"windows of 60 s, open for 20 s more, by way of {windows_topic(site)}" in shown
    assert f"key shop-5, 2025-03-03T00:03:00Z: count = {len(last)}, result=failed = " in shown
