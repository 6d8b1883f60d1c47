"""A brief daily job is routine at a fast pace too, and hides no fault."""

import numpy as np
import pytest

from tests.auto.watching import alerts_of, opening_rows
from tests.events import noise

MIDNIGHT, STEP = 1_800_057_600.0, 10
HOUR, DAY = 3600 // STEP, 86_400 // STEP
LAST = 6 * DAY + 2 * HOUR  # when the last of a week's jobs is due


def with_jobs(minutes, height, days=range(7)):
    """They vary in start, length and height."""
    rng, values = np.random.default_rng(minutes), noise((days[-1] + 1) * DAY)
    for day in days:
        start = day * DAY + 2 * HOUR + rng.integers(-12, 12)
        length = max(round(minutes * 60 / STEP * rng.uniform(0.8, 1.2)), 1)
        values[start : start + length] += height * rng.uniform(0.85, 1.15)
    return values


def opened(values):
    count = len(values["x"] if isinstance(values, dict) else values)
    return opening_rows(alerts_of(values, MIDNIGHT + STEP * np.arange(count)))


@pytest.mark.parametrize("minutes", [0, 5, 20, 70])
@pytest.mark.parametrize("height", [15, -40, 200])
def test_it_is_routine_by_its_fourth_time(minutes, height):
    days = [row // DAY for row in opened(with_jobs(minutes, height))]
    assert days[0] == 0
    assert days[-1] < 3


@pytest.mark.parametrize("days", [(0, 7, 14, 21), (1, 2, 3, 4, 7, 8)])
def test_so_is_one_of_each_week_or_each_working_day(days):
    assert [row // DAY for row in opened(with_jobs(5, 30, days))] == list(days[:2])


def test_it_casts_no_doubt_on_the_other_fields():
    values = with_jobs(5, 200)
    table = {"x": values, "y": values / 2 + noise(7 * DAY, 1), "z": noise(7 * DAY, 2)}
    assert opened(table)[-1] < 4 * DAY


@pytest.mark.parametrize(
    ("start", "length", "change", "within"),
    [
        pytest.param(15, 5, 200, 1, id="far higher"),
        pytest.param(3 * HOUR, 30, 200, 1, id="at another time"),
        pytest.param(60, 3 * HOUR, 200, HOUR, id="never ending"),
        pytest.param(60, 1, -12, 1, id="the other way"),
        pytest.param(2 * HOUR, 1, 12, 1, id="a spike later"),
        pytest.param(2 * HOUR, HOUR, 4, 30, id="a shift later"),
    ],
)
def test_a_fault_is_found(start, length, change, within):
    values = with_jobs(5, 200)
    values[LAST + start : LAST + start + length] += change
    first = min(row for row in opened(values) if row > 4 * DAY)
    assert 0 <= first - LAST - start < within


def test_a_job_that_has_come_only_once_is_still_news():
    assert [row // DAY for row in opened(with_jobs(5, 30, (5, 6)))] == [5, 6]


def test_a_long_job_at_a_third_of_its_height_is_news():
    values = with_jobs(70, 40)
    values[LAST - 12 : LAST + 2 * HOUR] = 50 + (values[LAST - 12 : LAST + 2 * HOUR] - 50) / 3
    assert LAST - 12 <= opened(values)[-1] < LAST + HOUR


def test_a_smooth_daily_peak_is_no_job():
    seconds = STEP * np.arange(7 * DAY) % 86_400
    values = noise(7 * DAY) + 60 * np.exp(-(((seconds - 7200) / 3000) ** 2))
    values[LAST] += 20
    assert opened(values)[-1] == LAST


def test_stray_spikes_at_one_hour_excuse_no_long_fault_then():
    values = with_jobs(0, 60, (3, 5, 7))
    values[LAST : LAST + HOUR // 2] += 25
    assert any(LAST <= row < LAST + 20 for row in opened(values))


def test_a_sensor_that_freezes_during_it_is_stuck_from_then():
    values = with_jobs(70, 30)
    values[LAST + 20 : LAST + HOUR] = values[LAST + 20]
    alerts = alerts_of(values, MIDNIGHT + STEP * np.arange(len(values)))
    stuck = next(alert for alert in alerts if alert.reason == "stuck")
    assert stuck.source.offset < LAST + 50
    assert stuck.summary.endswith(f"for {stuck.source.offset - LAST - 19} readings")


def test_one_that_is_pinned_at_a_limit_is_not_stuck():
    values = noise(7 * DAY)
    values.reshape(7, DAY)[:, 2 * HOUR : 2 * HOUR + 90] = 100
    assert opened(values)[-1] < 3 * DAY


@pytest.mark.parametrize("length", [HOUR // 2, HOUR])
@pytest.mark.parametrize(("blip", "delay"), [(0, 0), (30, 0), (0, 1805)])
def test_a_missed_job_alerts_after_its_grace_and_recovers_when_it_runs(blip, delay, length):
    values, times = noise(11 * DAY), MIDNIGHT + STEP * np.arange(11 * DAY)
    values.reshape(11, DAY)[[*range(9), 10], 2 * HOUR : 2 * HOUR + length] += 30
    values[9 * DAY + 2 * HOUR + 72] += blip
    times[9 * DAY + 2 * HOUR + 88] -= delay
    *_, opening, ending = (alert for alert in alerts_of(values, times) if alert.status != "update")
    assert opening.source.offset == 9 * DAY + 2 * HOUR + HOUR // 4
    assert (ending.outcome, ending.source.offset // DAY) == ("recovered", 10)


@pytest.mark.parametrize(("late", "length"), [(30, 24), (12, 60)])
def test_a_job_that_starts_late_and_dies_alerts_after_its_grace(late, length):
    values = noise(10 * DAY)
    values.reshape(10, DAY)[:9, 2 * HOUR : 3 * HOUR] += 30
    due = 9 * DAY + 2 * HOUR
    values[due + late : due + late + length] += 30
    assert due <= opened(values)[-1] <= due + HOUR // 4


def test_an_old_job_that_never_ends_alerts_within_its_grace():
    values, start = noise(21 * DAY), 2 * HOUR + 28 * 6
    values.reshape(21, DAY)[:, start : start + 12] += 200
    values[20 * DAY + start + 12 :] += 200
    assert 0 < min(row for row in opened(values) if row > 20 * DAY) - 20 * DAY - start < HOUR // 3
