from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.auto.watching import (
    DAY,
    alerts_of,
    daily_cycle,
    five_minutes_apart,
    opening_rows,
    openings,
    trace_of,
)
from tests.events import START, noise

LONG = 50_000


@pytest.mark.parametrize(
    ("make", "keys", "most"),
    [
        (lambda rng: rng.normal(size=LONG), 16, 0.2),
        (lambda rng: rng.normal(size=LONG) + daily_cycle(LONG), 16, 0.2),
        (lambda rng: rng.poisson(3 + daily_cycle(LONG) / 5), 16, 0.2),
        (lambda rng: rng.normal(size=LONG).cumsum(), 8, 1),
        (lambda rng: rng.standard_t(3, LONG), 16, 1.5),
        (lambda rng: rng.lognormal(size=LONG), 16, 1.5),
    ],
)
def test_false_incidents_per_ten_thousand_healthy_events(make, keys, most):
    rng, times = np.random.default_rng(0), five_minutes_apart(LONG)
    rows = np.concatenate([opening_rows(alerts_of(make(rng), times)) for _ in range(keys)])
    assert 10_000 * np.count_nonzero(rows >= 750) / (keys * LONG) <= most


@pytest.mark.parametrize("seconds", [1, 20, 45, 60, 120, 600])
def test_a_fleet_stays_quiet_when_its_daily_patterns_come_into_use(seconds):
    rows = np.arange(12_000)
    keys = [alerts_of(noise(len(rows), seed), START + seconds * rows) for seed in range(20)]
    assert sum(len(openings(alerts)) for alerts in keys) <= 4


def test_a_nightly_rest_is_stuck_on_the_first_night_at_most():
    minutes = np.arange(8 * 1440)
    sun = np.maximum(np.sin(2 * np.pi * minutes / 1440), 0)
    alerts = alerts_of(sun * noise(len(sun)), START + 60.0 * minutes)
    assert not [a for a in alerts if a.reason == "stuck" and a.source.offset > 2000]


def test_young_keys_with_many_fields_are_quiet():
    tables = np.random.default_rng(0).normal(size=(10, 32, 750))
    alerts = [alerts_of({f"f{i}": row for i, row in enumerate(table)}) for table in tables]
    assert sum(len(openings(each)) for each in alerts) <= 2


def test_a_nightly_job_is_learned_in_two_nights():
    rows = np.arange(12 * DAY)
    values = noise(len(rows)) + 40 * (rows % DAY // 3 == 50)
    assert max(opening_rows(alerts_of(values, five_minutes_apart(len(rows))))) < 2 * DAY


def test_a_daily_step_keeps_its_local_time_across_a_clock_change():
    berlin = ZoneInfo("Europe/Berlin")
    times = datetime(2027, 3, 14, tzinfo=berlin).timestamp() + 300.0 * np.arange(18 * DAY)
    hours = np.array([datetime.fromtimestamp(time, berlin).hour for time in times])
    values = noise(len(times)) + 40 * ((hours >= 9) & (hours < 17))
    assert max(opening_rows(alerts_of(values, times, timezone="Europe/Berlin"))) < 3 * DAY
    assert max(opening_rows(alerts_of(values, times))) > 14 * DAY


def test_a_sensor_that_reconnects_with_a_usual_value_for_the_hour():
    values, times = noise(4000) / 4 + daily_cycle(4000), five_minutes_apart(4000)
    kept = np.r_[:2880, 2940:4000]
    assert not alerts_of(values[kept], times[kept])
    assert alerts_of(values[kept], np.nan)


def test_switches_among_other_fields_are_context():
    rng = np.random.default_rng(0)
    switch = np.cumsum(rng.random(8000) < 1 / 300) % 2
    alerts = alerts_of({"flow": noise(8000), "valve": switch})
    assert opening_rows(alerts) in ([], [np.argmax(switch)])


@pytest.mark.parametrize(("full", "step"), [(100, 1), (3.6, 0.01)])
@pytest.mark.parametrize("every", [100, 300, 1000, 3000])
def test_a_draining_battery_is_no_fault(full, step, every):
    values = full - step * (np.arange(9000) // every)
    assert not alerts_of(values, five_minutes_apart(9000))


def test_many_fields_with_heavy_tails_are_quiet():
    table = np.random.default_rng(0).standard_t(3, (32, 20_000))
    rows = opening_rows(alerts_of({f"f{i}": row for i, row in enumerate(table)}))
    assert sum(row > 750 for row in rows) <= 3


@pytest.mark.parametrize("seed", range(4))
def test_a_valve_that_starts_after_a_long_rest(seed):
    running = np.cumsum(np.random.default_rng(seed).random(6000) < 0.02) % 2
    alerts = openings(alerts_of(running * (40 + 3 * noise(6000, seed, level=0))))
    assert not [a for a in alerts if a.source.offset > 1500 and a.kind != "collective"]


@pytest.mark.parametrize("seed", range(4))
def test_starts_and_stops_are_routine_after_the_first_few(seed):
    running = np.repeat(np.arange(60) % 2, np.random.default_rng(seed).integers(20, 150, 60))
    values = running * (40 + 3 * noise(len(running), seed, level=0))
    third_start = np.flatnonzero(np.diff(running) > 0)[2]
    values[-1] = 120
    alerts = [alert for alert in openings(alerts_of(values)) if alert.kind != "collective"]
    assert [a.source.offset for a in alerts if a.source.offset > third_start] == [len(values) - 1]


@pytest.mark.parametrize("seed", [26, 85, 109])
def test_the_way_back_from_a_small_shift_is_no_update(seed):
    values = noise(2700, seed)
    values[2400:2460] += 2.75
    values[2400:2404] += 1
    alerts = alerts_of(values, times=START + 300 * np.arange(2700))
    assert [alert.status for alert in alerts if alert.source.offset >= 2460] == ["resolved"]


def test_higher_sensitivity_flags_the_same_events_and_more():
    values = np.random.default_rng(0).standard_t(3, 40_000)
    flags = [trace_of(values, sensitivity=level).score > 1 for level in (0.5, 1, 2, 4)]
    for fewer, more in pairwise(flags):
        assert (more >= fewer).all()
    assert flags[0].sum() < flags[2].sum() < flags[3].sum()
    for alert in openings(alerts_of(values, sensitivity=2)):
        low, high = alert.fields["x"].expected
        assert alert.kind == "collective" or not low <= alert.fields["x"].value <= high


def test_the_expected_band_follows_the_signal_and_holds_its_values():
    values = noise(4000) + 100 * np.sin(np.arange(4000) / 20)
    trace = trace_of(values)
    low, high = trace.low[1000:, 0], trace.high[1000:, 0]
    assert ((low <= values[1000:]) & (values[1000:] <= high)).all()
    assert np.median(high - low) < 25


def test_the_band_nearly_always_holds_calm_values_just_after_a_fault():
    outside = 0
    for seed in range(20):
        values = 50 + np.random.default_rng(seed).random(420)
        values[300:310] += 40
        trace = trace_of(values)
        outside += np.count_nonzero(
            ((values < trace.low[:, 0]) | (values > trace.high[:, 0]))[312:]
        )
    assert outside <= 5


def test_what_is_not_learned_stays_strange():
    values = noise(4000)
    values[1000:3000] += 20
    start, end = (datetime.fromtimestamp(START + row, ZoneInfo("UTC")) for row in (1000, 3000))
    mute = {"start": start, "end": end, "alert": True, "learn": False}
    score = trace_of(values, mute=[mute]).score
    assert (score[1000:3000] > 1).all()
    assert (score[3010:] < 1).all()


def test_the_next_step_of_one_of_many_coarse_fields_is_no_news():
    opened = []
    for seed in range(10):
        draws = np.random.default_rng(seed).normal(size=(12, 12_000))
        degrees = np.round(20 + 0.05 * lfilter([1], [1, -0.95], draws))
        fields = {f"room {number}": values for number, values in enumerate(degrees)}
        opened += openings(alerts_of(fields, five_minutes_apart(12_000)))
    assert len(opened) <= 3


@pytest.mark.parametrize("seed", range(3))
def test_related_fields_still_agree_after_one_has_been_away_for_days(seed):
    cause = daily_cycle(5500) / 2 + 3 * noise(5500, seed, level=0)
    x, y, z = (size * cause + noise(5500, seed + 10 * size) / 5 for size in (1, 2, 3))
    x[4000:4600] = np.nan
    assert opening_rows(alerts_of({"x": x, "y": y, "z": z}, five_minutes_apart(5500))) == []


def test_a_gap_in_a_rising_field_is_no_news_a_week_later():
    values = daily_cycle(6500) / 2 + np.arange(6500) / 500 + noise(6500) / 5
    values[4000:4150] = np.nan
    assert opening_rows(alerts_of(values, five_minutes_apart(6500))) == []
