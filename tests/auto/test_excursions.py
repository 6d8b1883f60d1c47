"""A spell of values that are out of all scale leaves a field as keen as it was."""

import numpy as np
import pytest

from tests.auto.watching import (
    DAY,
    alerts_of,
    five_minutes_apart,
    opening_rows,
    openings,
    outcomes,
    trace_of,
)
from tests.events import START, noise

WEEK = 7 * DAY


def told(values):
    count = len(values["x"] if isinstance(values, dict) else values)
    return alerts_of(values, five_minutes_apart(count))


@pytest.mark.parametrize("length", [40, 300])
@pytest.mark.parametrize("is_constant", [True, False])
def test_an_ordinary_fault_is_found_soon_after_one(length, is_constant):
    values = noise(5400)
    values[3000 : 3000 + length] = 9999 + noise(length, level=0) * (not is_constant)
    values[5000:5150] += 6
    first, second = opening_rows(alerts := told(values))
    assert (first, 5000 <= second < 5020) == (3000, True)
    assert outcomes(alerts) == ["recovered"] * 2


def test_an_error_code_is_not_learned_however_long_it_lasts():
    values = noise(7000)
    values[4000:6000] = 65_535
    values[6500] += 15
    assert opening_rows(alerts := told(values)) == [4000, 6500]
    assert "x has been stuck at 65,535 for 13 readings" in [alert.summary for alert in alerts]
    assert outcomes(alerts) == ["recovered"] * 2


def test_a_weekly_job_that_is_pinned_at_one_value_becomes_routine():
    values = noise(10 * WEEK, level=6) / 2
    for start in range(WEEK, len(values), WEEK):
        values[start + 24 : start + 96] = 100
    assert [row // WEEK for row in opening_rows(told(values))] == [1, 2, 3]


def test_a_far_level_that_seldom_moves_is_no_error_code():
    values = noise(9200)
    values[3000:] = np.round(500 + 0.15 * noise(6200, 1, level=0))
    values[9000:9100] += 50
    first, second = opening_rows(alerts := told(values))
    assert (first, 9000 <= second < 9005) == (3000, True)
    ending = next(alert for alert in alerts if alert.status == "resolved")
    assert ending.summary == "x is moving again, and is now 500"


@pytest.mark.parametrize(("rest", "step", "length"), [(0, 300, 1000), (None, 3600, 390)])
def test_a_long_rest_at_zero_or_a_level_that_lasts_for_days_is_learned(rest, step, length):
    values = noise(3000 + length, level=500)
    values[3000:] = values[3000:] - 500 if rest is None else rest
    assert trace_of(values, START + step * np.arange(len(values))).low[-1] < 250


def test_a_spell_that_turns_to_the_other_side_is_news_and_no_recovery():
    values = noise(3500)
    values[3000:3150] += 100
    values[3150:3300] -= 100
    assert opening_rows(alerts := told(values)) == [3000, 3150]
    assert [a.source.offset >= 3300 for a in alerts if a.status == "resolved"] == [True, True]


@pytest.mark.parametrize("seed", range(10))
def test_it_leaves_no_echo_in_an_hourly_key(seed):
    values = noise(3300, seed)
    values[3000:3030] += 500
    assert opening_rows(alerts_of(values, START + 3600 * np.arange(3300))) == [3000]


@pytest.mark.parametrize("length", [300, 3000])
def test_two_dead_fields_cast_no_doubt_on_the_others(length):
    for seed in 2, 12, 16:
        table = np.random.default_rng(seed).normal(50, 1, (8, 6000))
        table[:2, 3000 : 3000 + length] = -9999
        assert opening_rows(told(dict(zip("xyzabcde", table, strict=True)))) == [3000]


def test_a_far_level_that_lasts_is_one_incident_and_is_then_watched():
    values = noise(16_000)
    values[3000:] += 5000
    values[15_500] += 15
    assert opening_rows(alerts := told(values)) == [3000, 15_500]
    assert outcomes(alerts) == ["new_baseline", "recovered"]


def test_a_far_level_that_comes_again_becomes_routine():
    values, starts = noise(12_000), [2000, 3100, 4500, 5300, 6900, 8000, 9400, 11_000]
    for start in starts:
        values[start : start + 60] += 100
    rows = opening_rows(told(values))
    assert rows[0] == 2000
    assert rows[-1] < starts[4]


def test_another_fields_fault_meanwhile_is_an_incident_of_its_own():
    cause = 10 * np.sin(np.arange(3600) / 30)
    x, y = cause + noise(3600), cause + noise(3600, 1)
    x[3000:3350] += 1e5
    y[3200:3300] = y[3199]
    first, second = openings(told({"x": x, "y": y}))
    assert (first.summary[0], second.summary[0], second.reason) == ("x", "y", "stuck")


def test_it_says_nothing_of_what_a_related_field_should_be():
    cause = 10 * noise(3400, 2, level=0)
    x, y = cause + noise(3400), cause + noise(3400, 1)
    x[3000:3350] += 1e5
    assert trace_of({"x": x, "y": y}).score[3200:3350].max() < 1


def test_a_gross_fault_the_other_way_as_one_ends_is_never_a_recovery():
    values = noise(6000)
    values[4000:4100] += 8
    values[4110:] -= 500
    assert outcomes(told(values)) == ["new_baseline"]


def test_a_rising_field_goes_on_quietly_after_an_error_code():
    values = noise(4600) + np.arange(4600) / 100
    values[4000:4150] = -9999
    assert opening_rows(told(values)) == [4000]
