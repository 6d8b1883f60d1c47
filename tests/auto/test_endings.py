"""Machines with a timetable: what is routine, what is a fault, and when a fault is over."""

import numpy as np
import pandas as pd
import pytest

from tests.auto.watching import alerts_of, only_opening, opening_rows, openings, outcomes
from tests.events import noise

MONDAY = 1_801_440_000.0
DAY = 96  # events, a quarter of an hour apart


def weeks(count):
    rows = np.arange(count * 7 * DAY)
    return rows, MONDAY + 900.0 * rows


def working(rows):
    return (rows // DAY % 7 < 5) & (rows % DAY >= 28) & (rows % DAY < 76)


def since(row, alerts):
    ids = {alert.incident for alert in openings(alerts) if alert.source.offset >= row}
    return [alert for alert in alerts if alert.incident in ids]


def test_a_night_does_not_show_that_a_stopped_machine_has_recovered():
    rows, times = weeks(5)
    stop, restart = 29 * DAY + 50, 31 * DAY + 28
    running = working(rows) & ~((rows >= stop) & (rows < restart))
    alerts = since(16 * DAY, alerts_of(running * noise(len(rows)), times))
    assert only_opening(alerts, stop, stop + 3).reason == "off_schedule"
    assert outcomes(alerts) == ["recovered"]
    assert restart < alerts[-1].source.offset <= restart + 12
    assert alerts[-1].severity == "critical"


def test_running_on_a_sunday_is_off_the_week():
    rows, times = weeks(5)
    start = 27 * DAY + 28
    running = working(rows) | ((rows >= start) & (rows < start + 48))
    alert = only_opening(
        since(16 * DAY, alerts_of(running * noise(len(rows)), times)), start, start + 8
    )
    assert "at this time of the week" in alert.summary


def test_a_weekly_job_is_routine_from_its_third_time():
    rows, times = weeks(7)
    values = noise(len(rows)) + 25 * (rows % (7 * DAY) // 6 == 40)
    assert len(found := opening_rows(alerts_of(values, times))) >= 1 and max(found) < 14 * DAY


def test_wear_is_found_while_the_machine_runs_and_is_never_called_normal():
    rows, times = weeks(6)
    wear = np.maximum(rows - 28 * DAY, 0) / (10 * DAY)
    values = (
        1 + noise(len(rows), 1, 0) / 10 + working(rows) * (25 * (1 + wear) + noise(len(rows), 2, 0))
    )
    alerts = since(16 * DAY, alerts_of(values, times))
    assert 28 * DAY < openings(alerts)[0].source.offset < 32 * DAY
    assert len(openings(alerts)) <= 2 and "recovered" not in outcomes(alerts)


def test_a_lost_share_of_output_is_one_incident_through_the_nights():
    rows, times = weeks(3)
    sun = np.maximum(np.sin(2 * np.pi * (rows / DAY - 0.25)), 0) * (noise(len(rows), level=8) / 8)
    output = 30 * sun * noise(len(rows), 1, 100) / 100 * np.where(rows < 16 * DAY, 1, 0.6)
    alerts = since(5 * DAY, alerts_of({"light": 900 * sun, "output": output}, times))
    assert only_opening(alerts, 16 * DAY, 16 * DAY + 44).reason == "relation"
    assert not outcomes(alerts)


def test_a_compressor_that_runs_for_longer_is_one_incident():
    lengths = np.tile([12, 26], 220) * noise(440, level=14) / 14
    lengths[300:330] = np.tile([34, 8], 15)
    ends = np.cumsum(lengths.astype(int))
    values = 80 * np.repeat(1 - np.arange(440) % 2, lengths.astype(int)) + noise(ends[-1], 1)
    alerts = since(5200, alerts_of(values, MONDAY + 60.0 * np.arange(len(values))))
    only_opening(alerts, ends[299], ends[303])
    assert outcomes(alerts) == ["recovered"] and alerts[-1].source.offset > ends[329]


@pytest.mark.parametrize(("length", "outcome"), [(900, "recovered"), (3000, "new_baseline")])
def test_a_change_of_shape_alone_has_not_recovered_while_it_lasts(length, outcome):
    phase = np.arange(9000) % 20 / 20
    phase[5000 : 5000 + length] = 0.95 - phase[5000 : 5000 + length]  # the saw turns round
    alerts = since(
        1000, alerts_of(30 * np.minimum(phase / 0.8, (1 - phase) / 0.2) + noise(9000) / 2)
    )
    assert outcomes(alerts)[0] == outcome
    assert min(a.source.offset for a in alerts if a.status == "resolved") > 5900


def _noisier(values):
    values[5000:6000] = 50 + 3 * (values[5000:6000] - 50)


def _raised(values):
    values[5000:6000] += 5


def _flat_at_its_middle(values):
    wave = -50 * np.cos(2 * np.pi * np.arange(len(values)) / 400)
    wave[5000:6000] = 0
    values += wave


@pytest.mark.parametrize("spoil", [_noisier, _raised, _flat_at_its_middle])
@pytest.mark.parametrize("seed", range(3))
def test_a_long_fault_recovers_once_it_is_over_and_no_sooner(spoil, seed):
    values = noise(7000, seed)
    spoil(values)
    alerts = since(2000, alerts_of(values, MONDAY + 60.0 * np.arange(7000)))
    assert set(outcomes(alerts)) == {"recovered"}
    assert min(a.source.offset for a in alerts if a.status == "resolved") >= 6000


def test_a_young_key_that_has_had_some_bursts_is_left_with_no_incident():
    rng = np.random.default_rng(0)
    for _ in range(300):
        values = 50 + rng.random(1400)
        for start in np.flatnonzero(rng.random(rng.integers(10, 600)) < 1 / 90):
            values[start : start + rng.choice([1, 3, 5])] += 40
        alerts = alerts_of(values)
        assert outcomes(alerts) == ["recovered"] * len(openings(alerts))


def test_a_brief_fault_ends_within_hours():
    rows, times = weeks(3)
    values = noise(len(rows)) + 40 * (rows // 4 == 400)
    alerts = alerts_of(values, times)
    assert outcomes(alerts) == ["recovered"] and alerts[-1].source.offset <= 1604 + 12


@pytest.mark.parametrize("detector", ["auto", "mad"])
def test_a_fresh_fault_has_its_own_incident_while_a_lasting_one_stays_open(detector):
    values = noise(2600)
    values[2000:] += 20
    values[2450] += 200
    alerts = alerts_of(
        values, detector=[{"type": detector, **({"window": 256} if detector == "mad" else {})}]
    )
    first, second = openings(alerts)
    assert (first.source.offset, second.source.offset) == (2000, 2450)
    assert [(a.incident, a.outcome) for a in alerts if a.status == "resolved"] == [
        (second.incident, "recovered")
    ]


def test_a_fault_in_a_field_that_never_comes_again_is_not_called_recovered():
    faulty = np.r_[noise(600), 500, np.full(4200, np.nan)]
    alerts = alerts_of({"a": faulty, "b": noise(len(faulty), 1)})
    assert outcomes(alerts) == ["expired"]
    assert alerts[-1].summary == "a is no longer reported, and was last 500"


def test_the_first_sunrise_wakes_nobody():
    rows, times = weeks(1)
    values = (
        300 * np.maximum(np.sin(2 * np.pi * (rows / DAY - 0.4)), 0) + noise(len(rows), level=0) / 50
    )
    alerts = alerts_of(values, times)
    assert alerts and {alert.severity for alert in alerts} == {"warning"}


def test_the_taxis_five_events_are_found_and_none_is_a_new_baseline(public_data):
    table = pd.read_csv(public_data / "nab/data/realKnownCause/nyc_taxi.csv")
    times = (pd.to_datetime(table.timestamp) - pd.Timestamp(0)).dt.total_seconds()
    alerts = alerts_of(table.value, times.to_numpy())
    days = {f"{alert.time:%m-%d}" for alert in openings(alerts)}
    for event in "11-01 11-02", "11-27", "12-24 12-25", "12-31 01-01", "01-26 01-27":
        assert days & {*event.split()}, event
    assert set(outcomes(alerts)) == {"recovered"}


def test_an_update_never_calls_a_value_inside_its_range_off():
    values = noise(6000, 3)
    values[4000:] += 20 * (np.arange(2000) % 10 < 6)
    summaries = [alert.summary for alert in alerts_of(values, MONDAY + 3600.0 * np.arange(6000))]
    assert "x has yet to recover, and is now 68.52" in summaries
