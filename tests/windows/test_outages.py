"""Counts that drop together."""

import pickle

import numpy as np
import pytest

from stream_outliers import Monitor
from tests.windows.streams import alerts_of, at, between, hours_after, incidents, orders

SHOPS = {f"s{number}": peak for number, peak in enumerate(np.geomspace(2, 200, 16))}
COUNTS = {"key": "shop", "every": "15m", "fields": ["count"]}
START = at(8, 10.1)  # within a window


def with_outage(left=0.0, hours=lambda shop: 4, days=10):
    return orders(days, SHOPS, lambda shop, t: np.where(between(t, START, hours(shop)), left, 1))


def keys_of(table, **settings):
    return [own[0].key for own in incidents(alerts_of(table, **COUNTS | settings), at(8))]


@pytest.mark.parametrize(("every", "left"), [("15m", 0), ("2m", 0), ("15m", 0.4)])
def test_an_outage_of_the_topic_is_one_incident_without_a_key(every, left):
    table = with_outage(left).assign(paid=lambda table: table.total)
    alerts = alerts_of(table, key="shop", every=every, sum="paid", ignore=["total"])
    [[opening, *_, ending]] = incidents(alerts, at(8))
    assert (opening.key, opening.group, opening.reason) == (None, "all keys", "rate")
    assert 0 < hours_after(START, opening) < (1 if left else 0.5)
    window = between(table.ts, opening.time.timestamp() - opening.window, opening.window / 3600)
    assert opening.fields["count"].value == window.sum()
    assert ending.outcome == "recovered" and 4 < hours_after(START, ending) < 7
    assert left or ending.severity == "critical"


def test_a_key_that_stays_down_afterwards_has_its_own_incident():
    table = with_outage(hours=lambda shop: 20 if shop == "s12" else 4)
    stream, [opening, *_] = incidents(alerts_of(table, **COUNTS), at(8))
    assert (stream[0].key, opening.key) == (None, "s12") and 4 < hours_after(START, opening) < 5.5


def test_a_key_that_stops_while_all_are_low_has_its_own_incident():
    table = with_outage(0.4, lambda shop: 36)
    stops = (table.shop == "s14") & between(table.ts, at(9, 12), 4)
    assert keys_of(table[~stops]) == [None, "s14"]


def test_the_busiest_keys_are_not_the_stream():
    busiest = ["s13", "s14", "s15"]
    table = with_outage(hours=lambda shop: 4 * (shop in busiest), days=9)
    assert sorted(keys_of(table)) == busiest


@pytest.mark.parametrize("mute", [{"keys": "s*"}, {"keys": "s*", "fields": "count"}])
def test_muted_keys_make_no_outage(mute):
    assert keys_of(with_outage(), mute=[mute]) == []


@pytest.mark.parametrize(
    "settings", [{"mute": [{"keys": "a*"}]}, {"field": {"count": {"max": 120}}}]
)
def test_settings_that_are_meant_for_keys_neither_hide_an_outage_nor_judge_the_total(settings):
    alerts = alerts_of(with_outage(), **COUNTS, **settings)
    assert "s15" in {alert.key for alert in alerts}
    assert not any(alert.group for alert in alerts)


def test_an_outage_goes_on_across_batches_and_restores():
    table, monitor, alerts = with_outage(), Monitor(**COUNTS), []
    for _, part in table.groupby(table.ts.clip(at(8, 9), at(8, 17)) // 2500):
        monitor = pickle.loads(pickle.dumps(monitor))
        alerts += monitor.process(part)
    assert alerts + monitor.finish() == alerts_of(table, **COUNTS) != []
