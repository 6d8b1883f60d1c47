"""Members beside their group."""

import numpy as np
import pytest
from scipy.signal import lfilter

from stream_outliers import Monitor
from stream_outliers.windows.judging.members import median
from tests.windows.streams import (
    DAY,
    HOUR,
    alerts_of,
    at,
    between,
    fail_more,
    hours_after,
    incidents,
    machines,
    orders,
)

PEERS = {"key": "machine", "peers": "all"}
SHOP_PEERS = {"key": "shop", "every": "15m", "peers": "all", "fields": ["count"]}
TIMES = np.arange(at(0), at(16), 600.0)


def wandering(random, shape, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=shape), axis=0)


def panels(count=12, seed=0):
    """Of many sizes, under one changeable sky."""
    random = np.random.default_rng(seed)
    sun = np.maximum(-np.cos((TIMES - at(0)) / DAY * 2 * np.pi), 0)
    sky = np.clip(0.7 + 0.25 * wandering(random, len(TIMES), 0.97), 0.1, 1)
    sizes = random.uniform(20, 200, count)
    return (sun * sky)[:, None] * sizes * random.normal(1, 0.01, (len(TIMES), count))


def of_members(alerts, since=0.0):
    return [own for own in incidents(alerts, since) if own[0].key]


@pytest.mark.parametrize("count", [5, 12, 60])
def test_one_member_that_falls_behind_is_one_incident_through_its_nights(count):
    power, start = panels(count), at(10)
    power[between(TIMES, start, 96), 3] *= 0.85
    [[opening, *_, ending]] = of_members(alerts_of(machines(TIMES, power), **PEERS))
    evidence = opening.fields["load"]
    assert (opening.key, opening.reason, opening.kind) == ("m3", "peers", "contextual")
    assert 6 < hours_after(start, opening) < 10 and opening.window == 600
    assert evidence.value == round(power[opening.time.timestamp() - 600 == TIMES, 3][0], 3)
    assert evidence.value < evidence.expected[0] < evidence.value / 0.85 < evidence.expected[1]
    words = f"% below what its {count - 1} peers suggest"
    assert any(f"{percent}{words}" in opening.summary for percent in range(12, 19))
    assert (ending.outcome, ending.severity) == ("recovered", "warning")
    assert 96 + 6 < hours_after(start, ending) < 96 + 12
    assert ending.worst.value == pytest.approx(0.85 * sum(ending.worst.expected) / 2, rel=0.05)


@pytest.mark.parametrize("is_flat", [True, False])
def test_a_member_that_creeps_away_is_found_and_does_not_move_its_group(is_flat):
    random, progress = np.random.default_rng(8), np.clip((TIMES - at(6)) / (10 * DAY), 0, 1)
    load = (
        random.normal(4, 0.2, (len(TIMES), 10)) + np.linspace(0, 3, 10) if is_flat else panels(10)
    )
    load[:, 2] *= 1 + progress * (2 if is_flat else -0.15)
    alerts = alerts_of(machines(TIMES, load), **PEERS, new_baseline=False)
    [[opening, *later]] = incidents(alerts, at(1))
    assert opening.key == "m2" and hours_after(at(6), opening) < 4 * 24
    assert "recovered" not in [alert.outcome for alert in later]


@pytest.mark.parametrize("rows", [[0], [5], [0, 1, 2], [25]])
@pytest.mark.parametrize("code", [65_535, -999])
def test_an_error_code_in_a_members_first_readings_hides_no_later_fault(rows, code):
    power, times = panels()[60:500], TIMES[60:500]
    power[rows, 3] = code
    power[between(times, at(2, 11), 3), 3] *= 0.7
    [[opening, *_]] = of_members(alerts_of(machines(times, power), **PEERS))
    assert opening.key == "m3" and 0 < hours_after(at(2, 11), opening) < 1


def test_a_trip_is_critical_and_several_members_do_not_hide_each_other():
    power = panels()
    power[between(TIMES, at(12, 10), 5)[:, None] & (np.arange(12) < 3)] = 0
    found = of_members(alerts_of(machines(TIMES, power), **PEERS))
    assert sorted((own[0].key, own[-1].severity) for own in found) == [
        (name, "critical") for name in ("m0", "m1", "m2")
    ]


def test_what_a_group_does_together_is_one_incident_without_a_key():
    random, sites = np.random.default_rng(0), ["north"] * 6 + ["south"] * 6
    load = random.uniform(30, 60, 12) + random.normal(0, 0.5, (len(TIMES), 12))
    load[between(TIMES, at(12, 8), 6), :6] *= 0.1
    alerts = alerts_of(machines(TIMES, load, site=sites), key="machine", peers="site")
    [[opening, *_, ending]] = incidents(alerts)
    assert (opening.key, opening.group, opening.context) == (None, "site=north", {"site": "north"})
    assert opening.summary.startswith("across site=north, load is ")
    assert ending.cause.summary == opening.summary and ending.outcome == "recovered"
    during = load[opening.time.timestamp() - 600 == TIMES, :6]
    assert opening.fields["load"].value == pytest.approx(np.median(during), rel=0.15)


def test_members_differ_in_offset_wander_and_miss_readings():
    random = np.random.default_rng(3)
    outside = 8 * wandering(random, (len(TIMES), 1), 0.995)
    heat = random.uniform(-10, 10, 15) + random.uniform(0.5, 1.5, 15) * outside
    heat += 0.3 * wandering(random, heat.shape, 0.9) + 0.1 * random.standard_t(5, heat.shape)
    heat[between(TIMES, at(13), 10), 4] += 5
    heat[random.random(heat.shape) < 0.1] = np.nan
    [[opening, *_]] = of_members(alerts_of(machines(TIMES, heat), **PEERS, silence=False), at(1))
    assert opening.key == "m4" and 0 < hours_after(at(13), opening) <= 1


def test_members_that_report_in_turn_see_a_common_step_at_different_readings():
    random = np.random.default_rng(4)
    times = TIMES[:, None] + random.uniform(0, 600, 20).round()
    running = np.searchsorted(at(0) + np.cumsum(random.uniform(2, 9, 200)) * HOUR, times) % 2
    running[between(times, at(14), 30) & (np.arange(20) == 7)] = 0
    load = running * random.normal(50, 1, times.shape)
    [[opening, *_]] = of_members(alerts_of(machines(times, load), **PEERS))
    assert opening.key == "m7" and hours_after(at(14), opening) < 10


def test_a_member_that_runs_on_while_the_rest_stop_has_not_recovered_by_day():
    working = (TIMES - at(0)) % DAY < 12 * HOUR
    running = working[:, None] | (between(TIMES, at(10), 72)[:, None] & (np.arange(8) == 2))
    load = running * np.random.default_rng(5).normal(30, 1, running.shape)
    [[opening, *_, ending]] = of_members(alerts_of(machines(TIMES, load), **PEERS))
    assert hours_after(at(10, 12), opening) <= 0.5 and hours_after(at(13, 12), ending) > 0


def test_a_shadow_each_morning_becomes_routine():
    power = panels()
    power[((TIMES - at(0, 8)) % DAY < 2 * HOUR) & (at(5) < TIMES), 1] *= 0.6
    found = of_members(alerts_of(machines(TIMES, power), **PEERS))
    assert [own[0].time.day for own in found] == [8, 9]


def test_defrosts_at_fixed_times_become_routine():
    random, steps = np.random.default_rng(1), np.arange(len(TIMES))[:, None]
    heat = random.uniform(3, 4.5, (len(TIMES), 12)) + 5 * (
        (steps + random.integers(0, 36, 12)) % 36 == 0
    )
    heat[between(TIMES, at(12), 8), 1] += 6
    [[opening, *_]] = incidents(alerts_of(machines(TIMES, heat), **PEERS), at(4))
    assert opening.key == "m1" and hours_after(at(12), opening) < 1


def test_a_member_that_stays_different_gets_a_new_baseline():
    power = panels()
    power[at(3) < TIMES, 5] *= 0.7
    [own] = of_members(alerts_of(machines(TIMES, power), **PEERS))
    assert own[-1].outcome == "new_baseline" and hours_after(at(11), own[-1]) > 0


def test_a_coarse_sensor_may_tick():
    heat = np.tile(20 + np.arange(8.0), (len(TIMES), 1))
    heat += 0.1 * (np.random.default_rng(6).random(heat.shape) < np.geomspace(0.2, 0.002, 8))
    heat[2000:2003, 6] += 4
    [[opening, *_]] = of_members(alerts_of(machines(TIMES, heat), **PEERS))
    assert opening.key == "m6"


def test_a_group_of_under_five_is_judged_one_by_one():
    load = np.random.default_rng(7).normal(50, 1, (len(TIMES), 4))
    load[2000] += 100
    found = incidents(alerts_of(machines(TIMES, load), **PEERS))
    assert [(own[0].key, own[0].reason) for own in found] == [
        (f"m{number}", "extreme") for number in range(4)
    ]


def test_a_member_that_stops_reporting_is_silent():
    power = panels()
    power[at(14) < TIMES, 2] = np.nan
    [own] = of_members(
        alerts_of(machines(TIMES, power, site=["a"] * 12), key="machine", peers="site")
    )
    assert (own[0].key, own[0].reason, own[0].context) == ("m2", "silent", {"site": "a"})


def test_a_sale_is_the_groups_incident_and_a_shop_that_stops_in_it_has_its_own():
    def factor(shop, times):
        stops = between(times, at(15, 12), 3) & (shop == "s0")
        return np.where(stops, 0, np.where(between(times, at(15, 8), 10), 3, 1))

    table = orders(17, {f"s{number}": 300 / (1 + number) for number in range(10)}, factor)
    fail_more(table, "s1", at(12, 12), 3, 0.4)
    alerts = alerts_of(
        table, key="shop", every="15m", peers="all", share="result=failed", ignore=["total"]
    )
    found = [(own[0].key, next(iter(own[0].fields))) for own in incidents(alerts, at(1))]
    assert found == [("s1", "result=failed"), (None, "count"), ("s0", "count")]


def test_skewed_means_and_sums_of_few_events_are_quiet_among_peers():
    table = orders(20, {f"s{number}": 100 / (1 + number) for number in range(10)})
    table["paid"] = table.total
    assert (
        of_members(alerts_of(table, key="shop", every="15m", peers="all", sum="paid"), at(2)) == []
    )


@pytest.mark.parametrize("first_row", [0, 60], ids=["from midnight", "from ten"])
def test_a_member_of_many_times_the_others_size_is_quiet_at_first_and_then_watched(first_row):
    power, times = panels(30)[first_row:600], TIMES[first_row:600]
    power[:, :2] *= [80, 15]
    power[between(times, at(3, 10), 4), 0] *= 0.7
    [[opening, *_]] = of_members(alerts_of(machines(times, power), **PEERS))
    assert opening.key == "m0" and 0 < hours_after(at(3, 10), opening) <= 0.5


def test_a_few_busy_shops_among_many_quiet_ones_are_a_quiet_group():
    table = orders(8, {f"s{number}": 300 if number < 3 else 1 for number in range(23)})
    assert alerts_of(table, **SHOP_PEERS) == []


@pytest.mark.parametrize("newcomers", [{"big": 1500}, {f"n{number}": 5 for number in range(8)}])
def test_members_that_join_do_not_move_their_groups_count(newcomers):
    shops = {f"s{number}": 100 for number in range(8)} | newcomers
    table = orders(8, shops, lambda shop, times: (times > at(6, 12)) | (shop not in newcomers))
    assert alerts_of(table, **SHOP_PEERS) == []


def test_a_member_that_expires_does_not_move_its_groups_count():
    shops = {f"s{number}": 100 for number in range(8)} | {"old": 1500}
    table = orders(8, shops, lambda shop, times: (times < at(5, 12)) | (shop != "old"))
    [own] = incidents(alerts_of(table, **SHOP_PEERS, expire_after=DAY))
    assert (own[0].key, own[-1].outcome) == ("old", "expired")


def test_a_share_and_its_rest_give_the_same_incident():
    table = orders(10, {f"s{number}": 200 for number in range(8)})
    rates = np.geomspace(0.002, 0.2, 8)[table.shop.str[1].astype(int)]
    fails = np.random.default_rng(1).random(len(table)) < rates
    table["result"] = np.where(fails, "failed", "paid")
    fail_more(table, "s1", at(8, 12), 2, 0.15)
    [failed], [paid] = (
        incidents(alerts_of(table, **SHOP_PEERS, share=f"result={value}"))
        for value in ("failed", "paid")
    )
    assert failed[0].key == "s1"
    assert [(a.key, a.status, a.time) for a in paid] == [(a.key, a.status, a.time) for a in failed]


@pytest.mark.parametrize("silence", [True, False])
def test_members_expire_at_the_same_time_however_the_events_are_cut(silence):
    power = panels(8)[:720]
    power[between(TIMES[:720], at(2, 10), 2), 2] *= 0.5
    power[between(TIMES[:720], at(2, 12), 8), 2] = np.nan
    table, settings = machines(TIMES[:720], power), {"expire_after": 5 * HOUR, "silence": silence}
    monitor, whole = Monitor(**PEERS, **settings), alerts_of(table, **PEERS, **settings)
    pieces = [a for row in range(0, len(table), 50) for a in monitor.process(table[row : row + 50])]
    assert incidents(pieces + monitor.finish()) == incidents(whole)
    assert {own[-1].outcome for own in of_members(whole)} == {"expired"}
    assert monitor.stats().expired == 1


def test_the_median_is_numpys():
    random = np.random.default_rng(0)
    for size in range(1, 40):
        values = random.integers(0, 9, size).astype(float)
        assert median(values.copy()) == np.median(values)
