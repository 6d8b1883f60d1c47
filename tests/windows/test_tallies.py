"""Counts, shares, means and sums, as an operator wants to hear of them."""

import numpy as np
import pandas as pd
import pytest

from tests.windows.streams import (
    DAY,
    HOUR,
    alerts_of,
    at,
    between,
    fail_more,
    hours_after,
    incidents,
    orders,
)

SHOPS = {"big": 400, "middling": 60, "small": 12, "tiny": 2}
COUNTS = {"key": "shop", "every": "15m", "fields": ["count"]}


def changed(name, start, hours, times_as_many):
    return lambda shop, times: np.where(
        between(times, start, hours) & (shop == name), times_as_many, 1.0
    )


@pytest.mark.parametrize("every", ["1m", "15m", "2h"])
def test_healthy_shops_of_any_size_are_quiet(every):
    table = orders(30, SHOPS)
    alerts = alerts_of(table, key="shop", every=every, share="result=failed", ignore=["total"])
    assert incidents(alerts, since=at(1)) == []


def test_a_stop_is_told_at_once_in_the_users_numbers_and_ends_when_it_is_over():
    start = at(15, 10)
    table = orders(17, SHOPS, changed("big", start, 20, 0))
    [[opening, *later, ending]] = incidents(alerts_of(table, **COUNTS), since=at(1))
    low, high = opening.fields["count"].expected
    assert (opening.key, opening.reason, opening.window) == ("big", "rate", 900)
    assert hours_after(start, opening) == 0.25
    assert opening.summary == f"count is 0, but is usually {low:g} to {high:g} at this time"
    usual = table[(table.shop == "big") & ((table.ts - start) % DAY < 900)].groupby(table.ts // DAY)
    assert 30 < low <= usual.size().min() and usual.size().max() <= high < 130
    assert any(a.severity == "critical" and hours_after(start, a) <= 1 for a in [opening, *later])
    assert ending.outcome == "recovered" and 20 < hours_after(start, ending) < 23.5


@pytest.mark.parametrize(
    ("shop", "times_as_many", "within"),
    [
        ("small", 0, 4),
        ("middling", 0.3, 1.5),
        ("big", 0.6, 1.5),
        ("big", 1.6, 1.5),
        ("tiny", 20, 1),
    ],
)
def test_evidence_adds_up_over_windows_and_a_night_ends_nothing(shop, times_as_many, within):
    start = at(15, 11)
    table = orders(19, SHOPS, changed(shop, start, 48, times_as_many))
    [[opening, *_, ending]] = incidents(alerts_of(table, **COUNTS), since=at(1))
    assert opening.key == shop and 0 < hours_after(start, opening) <= within
    assert ending.outcome == "recovered" and hours_after(start, ending) > 48


def test_closed_weekends_become_routine_and_a_closed_weekday_or_an_open_saturday_does_not():
    def open_hours(shop, times):
        day, hour = (times - at(0)) // DAY, (times - at(0)) % DAY / HOUR
        return (hour >= 8) & (hour < 18) & ((day % 7 < 5) ^ np.isin(day, (24, 33)))

    found = incidents(alerts_of(orders(38, {"office": 80}, open_hours), **COUNTS), since=at(1))
    first_weekend, closed, opened = found
    assert {alert.severity for alert in first_weekend} == {"warning"}
    assert 0 < hours_after(at(24, 8), closed[0]) <= 1 and closed[-1].severity == "critical"
    assert 0 < hours_after(at(33, 8), opened[0]) <= 1


def test_an_outage_is_not_expected_again_a_week_later_nor_is_its_absence_strange():
    table = orders(18, {"big": 400}, changed("big", at(8, 10), 5, 0))
    assert len(incidents(alerts_of(table, **COUNTS), since=at(1))) == 1


def test_bursts_and_days_that_differ_are_learned():
    random = np.random.default_rng(1)
    days = random.lognormal(0, 0.15, 40)
    table = orders(40, {"a": 300}, lambda _, times: days[((times - at(0)) // DAY).astype(int)])
    table = table.loc[table.index.repeat(random.geometric(0.4, len(table)))]
    table = table[~between(table.ts, at(36, 12), 3) | (random.random(len(table)) < 0.2)]
    [[opening, *_]] = incidents(alerts_of(table, **COUNTS), since=at(7))
    assert 0 < hours_after(at(36, 12), opening) <= 0.5


def test_a_sudden_drop_shows_on_a_busy_key_whose_days_differ_as_much():
    days = np.random.default_rng(2).lognormal(0, 0.12, 24)

    def level(_, times):
        day = (times - at(0) - 2 * HOUR) / DAY
        return np.interp(day, np.arange(24), days) * np.where(between(times, at(22, 13), 4), 0.7, 1)

    [[opening, *_]] = incidents(alerts_of(orders(24, {"a": 4000}, level), **COUNTS), since=at(7))
    assert 0 < hours_after(at(22, 13), opening) <= 0.5


def test_a_nightly_job_within_one_short_window_is_routine_from_its_third_time():
    table = orders(8, {"a": 600}, lambda _, t: np.where((t - at(0, 3)) % DAY == 0, 300, 1))
    found = incidents(alerts_of(table, **COUNTS | {"every": "1m"}))
    assert found and all(own[0].time.timestamp() < at(2) for own in found)


@pytest.mark.parametrize("new_baseline", [True, False])
def test_a_lasting_change_is_one_incident_that_never_recovers(new_baseline):
    table = orders(60, {"big": 200}, changed("big", at(15, 9), 10_000, 0.4))
    [own] = incidents(alerts_of(table, **COUNTS, new_baseline=new_baseline), since=at(1))
    assert [a.outcome for a in own if a.status == "resolved"] == ["new_baseline"] * new_baseline
    assert not new_baseline or hours_after(at(25, 9), own[-1]) > 0


def test_a_key_that_has_gone_is_no_new_baseline_but_expires():
    table = orders(50, {"big": 60, "other": 60}, changed("big", at(10, 9), 10_000, 0))
    [own] = incidents(alerts_of(table, **COUNTS), since=at(1))
    assert (own[-1].outcome, own[-1].severity) == ("expired", "critical")


def test_readings_that_come_by_the_clock_are_missed_within_their_first_day():
    times = np.arange(at(0), at(0, 20), 60.0)
    table = pd.DataFrame({"ts": times[~between(times, at(0, 12), 3)], "note": "alive"})
    [own] = incidents(alerts_of(table, every="5m"))
    assert hours_after(at(0, 12), own[0]) <= 0.25
    assert (own[-1].outcome, own[-1].severity) == ("recovered", "critical")


@pytest.mark.parametrize("value", ["failed", "paid"])
def test_a_share_is_judged_with_its_number_of_events(value):
    table, start = orders(16, SHOPS), at(14, 11)
    fail_more(table, "middling", start, 3, 0.45)
    night = pd.DataFrame({"ts": at(13, 3), "shop": "tiny", "result": ["failed", "paid"]})
    table = pd.concat([table, night]).sort_values("ts", kind="stable")
    alerts = alerts_of(table, **COUNTS, share=f"result={value}")
    [[opening, *_, ending]] = incidents(alerts, since=at(1))
    assert (opening.key, opening.reason) == ("middling", "share")
    assert 0 < hours_after(start, opening) <= 0.75 and hours_after(start, ending) > 3
    window = table[between(table.ts, opening.time.timestamp() - 900, 0.25)]
    hits = window[window.shop == "middling"].result == value
    assert opening.fields[f"result={value}"].value == pytest.approx(hits.mean())
    assert f"({hits.sum()} of {len(hits)} events)" in opening.summary


@pytest.mark.parametrize("value", ["failed", "paid"])
def test_a_share_that_differs_each_night_is_routine(value):
    table = orders(16, {"a": 300, "b": 300, "c": 300})
    rates = np.where((table.ts - at(0)) % DAY < 5 * HOUR, 0.25, 0.03)
    fails = np.random.default_rng(1).random(len(table)) < rates
    table["result"] = np.where(fails, "failed", "paid")
    assert incidents(alerts_of(table, **COUNTS, share=f"result={value}"), since=at(4)) == []


def test_one_large_order_at_night_is_nothing_and_many_by_day_are_an_incident():
    table, start = orders(16, {"a": 200}), at(14, 12)
    table.loc[between(table.ts, start, 2), "total"] *= 8
    table = table[~between(table.ts, at(12, 2), 0.25)]
    night = pd.DataFrame({"ts": [at(12, 2)], "shop": "a", "total": 300.0})
    table = pd.concat([table, night]).sort_values("ts", kind="stable")
    [opening, *_], *_ = incidents(alerts_of(table, key="shop", every="15m"), since=at(7))
    mean = table[between(table.ts, opening.time.timestamp() - 900, 0.25)].total.mean()
    assert 0 < hours_after(start, opening) <= 0.5
    assert opening.fields["total"].value == pytest.approx(mean) and mean < 300


def test_a_sum_that_stops_with_its_count_is_part_of_the_same_incident():
    table = orders(17, {"big": 400}, changed("big", at(15, 10), 6, 0))
    [[opening, *_]] = incidents(alerts_of(table, key="shop", every="15m", sum="total"), at(7))
    assert list(opening.fields) == ["count", "total"]
    assert opening.fields["total"].value == 0 < opening.fields["total"].expected[0]


def test_a_second_fault_is_not_swallowed_by_a_long_first_one():
    table = orders(18, {"big": 400}, changed("big", at(14, 10), 72, 0.5))
    fail_more(table, "big", at(15, 14), 2, 0.4)
    found = incidents(alerts_of(table, **COUNTS, share="result=failed"), since=at(1))
    assert [own[0].reason for own in found] == ["rate", "share"]


def test_field_rules_mutes_and_sensitivity_apply_to_counts():
    table = orders(17, {"big": 400}, changed("big", at(15, 10), 3, 2))

    def reasons(**settings):
        return [own[0].reason for own in incidents(alerts_of(table, **COUNTS, **settings), at(1))]

    assert reasons() == ["rate"]
    assert reasons(field={"count": {"direction": "down"}}) == []
    assert reasons(field={"count": {"min_change": 500}}) == []
    assert reasons(field={"count": {"direction": "down", "max": 170}}) == ["limit"]
    assert reasons(mute=[{"start": "2025-03-18T09:00:00", "end": "2025-03-18T14:00:00"}]) == []
    assert reasons(sensitivity=0.05) == []


def test_a_chosen_detector_judges_the_count_itself():
    table = orders(6, {"a": 600}, changed("a", at(5, 14), 1, 10))
    [opening, *_] = alerts_of(table, **COUNTS, detector="mad")
    assert (opening.detector, opening.reason, *opening.fields) == ("mad", "extreme", "count")
