"""A machine that works by day on weekdays, and is read so often that a shift is a long time."""

import numpy as np
import pytest

from tests.auto.watching import alerts_of, openings
from tests.events import noise

MONDAY = 1_801_440_000.0


def machine(step, days, ramp_minutes=0):
    hours = np.arange(days * 86_400 // step) * step / 3600
    running = (hours % 24 >= 6) & (hours % 24 < 18) & (hours // 24 % 7 < 5)
    ramp = max(60 * ramp_minutes // step, 1)
    running = np.convolve(running, np.ones(ramp) / ramp)[: len(hours)]
    return hours, running * noise(len(hours), 1) + 0.3 * noise(len(hours), 2, level=0)


def opened_from(day, hours, values):
    """The hours since the start of that day."""
    rows = [alert.source.offset for alert in openings(alerts_of(values, MONDAY + 3600 * hours))]
    return [hours[row] - 24 * day for row in rows if hours[row] >= 24 * day]


@pytest.mark.parametrize(("step", "ramp_minutes"), [(2, 0), (10, 0), (10, 3), (60, 0)])
def test_starts_and_stops_are_routine(step, ramp_minutes):
    hours, values = machine(step, 24, ramp_minutes)
    opened = opened_from(14, hours, values)
    assert [hour for hour in opened if 5.5 < hour % 12 < 8] == []  # at 6:00 and 18:00
    assert len(opened) <= len(values) // 500_000  # that much noise has a few values of 5 SD


@pytest.mark.parametrize("step", [10, 60])
def test_a_machine_that_fails_to_start(step):
    hours, values = machine(step, 23, ramp_minutes=5)
    values[hours >= 22 * 24] = 0.3 * noise(86_400 // step, 3, level=0)
    assert 6 <= opened_from(22, hours, values)[0] < 7


@pytest.mark.parametrize(
    ("day", "start", "change"),
    [
        (21, 6.5, lambda part: part + 6),
        (21, 6.5, lambda part: 0 * part + 50),
        (21, 7, lambda part: part - 50),
        (19, 6, lambda part: part + 50),
    ],
    ids=["too high", "frozen", "stops early", "runs on Saturday"],
)
def test_a_fault_early_in_a_shift_still_alerts(day, start, change):
    hours, values = machine(10, 22)
    faulty = (hours >= 24 * day + start) & (hours < 24 * day + start + 2)
    values[faulty] = change(values[faulty])
    assert start <= opened_from(day, hours, values)[0] < start + 0.25


def with_changes_moved(step, minutes):
    """The last day's start and stop are that much late."""
    hours, values = machine(step, 23)
    last_day = hours >= 22 * 24
    values[last_day] = np.roll(values[last_day], 60 * minutes // step)
    return hours, values


@pytest.mark.parametrize("step", [10, 60, 300])
@pytest.mark.parametrize("minutes", [-10, 10])
def test_a_change_may_come_some_minutes_early_or_late(step, minutes):
    assert opened_from(22, *with_changes_moved(step, minutes)) == []


@pytest.mark.parametrize("step", [10, 60])
def test_a_reading_out_of_order_has_the_same_grace(step):
    hours, values = with_changes_moved(step, 10)
    hours[np.searchsorted(hours, 22 * 24 + 6.1)] -= 1.5 * step / 3600
    assert opened_from(22, hours, values) == []


def test_noise_after_a_late_start_does_not_release_its_score():
    for seed in range(60):
        values = noise(25 * 144, seed).reshape(25, 24, 6)
        values[:, 8:16] += 30
        values[23, 8, 0] -= 30
        opened = opened_from(23, np.arange(values.size) / 6, values.ravel())
        assert not [hour for hour in opened if 8 <= hour < 9], seed


@pytest.mark.parametrize("step", [10, 60, 300])
def test_a_start_an_hour_late_alerts_before_it_comes(step):
    assert 6.25 <= opened_from(22, *with_changes_moved(step, 60))[0] < 7


@pytest.mark.parametrize("step", [10, 60, 300])
@pytest.mark.parametrize(("start", "change"), [(5.81, 85), (6.09, -45), (6.09, -60), (18.09, 75)])
def test_a_new_level_or_a_trip_near_a_change_has_no_grace(step, start, change):
    hours, values = machine(step, 23)
    values[(hours >= 22 * 24 + start) & (hours < 22 * 24 + start + 0.15)] += change
    assert start <= opened_from(22, hours, values)[0] < start + 0.1
