"""An error code that comes again hides no fault, and is news only while it is rare."""

import numba
import numpy as np
import pytest

from stream_outliers.detectors.auto import codes
from stream_outliers.detectors.auto.field import FIELD
from tests.auto.watching import (
    DAY,
    alerts_of,
    five_minutes_apart,
    opening_rows,
    outcomes,
)
from tests.events import noise

FAULT = 10_000


def told(values):
    return alerts_of(values, five_minutes_apart(len(values)))


@numba.njit
def follow_all(field, values):
    known = []
    for value in values:
        known.append(codes.follow(field, value, np.nan))
        field.seen += 1
    return known


def codes_among(values, middle, width, step):
    field = np.zeros(1, FIELD)
    field["codes"]["known"], profile = np.nan, field["profile"]
    profile["middle"], profile["upper"], profile["resolution"]["step"] = middle, width, step
    return follow_all(field[0], values)


def with_codes(every, length=1, numbers=(-999,), seed=0, first=700):
    rng, values, starts = np.random.default_rng(seed), noise(12_000, seed).round(2), [first]
    while (start := starts[-1] + length + 5 + int(rng.exponential(every))) < FAULT - 600:
        starts.append(start)
    for start in starts:
        values[start : start + length] = rng.choice(numbers)
    return values, starts


@pytest.mark.parametrize(
    ("every", "length", "numbers", "first"),
    [
        (30, 1, [-999], 700),
        (30, 1, [-999], 40),
        (30, 2, [0], 700),
        (100, 1, [85, -127], 700),
        (300, 5, [65_535], 200),
        (1500, 300, [-999], 700),
    ],
)
def test_an_ordinary_fault_is_still_found(every, length, numbers, first):
    values, starts = with_codes(every, length, numbers, first=first)
    values[FAULT : FAULT + 150] += 5
    *earlier, last = opening_rows(alerts := told(values))
    assert FAULT <= last < FAULT + 10
    assert set(earlier) <= set(starts)
    assert set(outcomes(alerts)) == {"recovered"}


def test_a_frequent_one_becomes_routine():
    values, starts = with_codes(150, seed=1)
    assert len(starts) > 40
    assert opening_rows(told(values)) == starts[:4]


def test_a_rare_one_alerts_every_time():
    values, starts = noise(24_000), [1000, 3100, 7300, 9950, 13_500, 16_200, 21_000, 23_400]
    values[starts] = -999
    assert opening_rows(told(values)) == starts


def test_a_routine_one_that_stays_is_a_stuck_sensor():
    values, _ = with_codes(150)
    values[FAULT : FAULT + 500] = -999
    *_, opening, ending = told(values)
    assert opening.summary == "x has been stuck at -999 for 13 readings"
    assert (ending.outcome, ending.source.offset > FAULT + 500) == ("recovered", True)


def test_a_routine_one_that_comes_far_more_often_is_news():
    values, _ = with_codes(150)
    values[FAULT + np.flatnonzero(np.random.default_rng(0).random(300) < 0.3)] = -999
    assert FAULT < opening_rows(told(values))[-1] < FAULT + 60


def test_a_nightly_job_that_is_pinned_at_one_value_is_missed_when_it_fails():
    values = noise(30 * DAY)
    for day in range(2, 29):
        values[day * DAY + 24 : day * DAY + 42] = 100
    assert 29 * DAY + 24 <= opening_rows(told(values))[-1] < 29 * DAY + 42


@pytest.mark.parametrize(
    ("apart", "number", "is_code"),
    [
        ([1500, 700, 2600], 100, True),
        ([1500], 100, False),
        ([170, 90, 240, 130], 100, False),
        ([1500, 700, 2600], 0, False),
    ],
)
def test_one_that_comes_evenly_or_takes_much_of_the_time_or_rests_is_none(apart, number, is_code):
    values = noise(sum(apart * 8) + 60)
    for start in np.cumsum(apart * 8):
        values[start : start + 60] = number
    assert codes_among(values, middle=50, width=2.5, step=0)[-1] == is_code


def test_a_count_that_comes_again_by_chance_is_no_code():
    values = np.floor(3 * np.random.default_rng(0).pareto(1.2, 20_000))
    assert not any(codes_among(values, middle=2, width=5, step=1))


def test_a_few_far_prices_that_all_come_again_are_no_codes():
    rng = np.random.default_rng(1)
    values, is_dear = rng.lognormal(3, 0.5, 30_000).round(2), rng.random(30_000) < 0.01
    values[is_dear] = rng.choice([499, 799, 999], is_dear.sum())
    assert sum(row > 5000 for row in opening_rows(told(values))) <= 2


def test_strays_long_ago_do_not_keep_a_code_from_being_known():
    values = noise(40_000)
    values[[100, 200, 300, 400, 500]] = 300, 400, 500, 600, 700
    values[30_000 + np.array([0, 170, 900])] = -999
    known = codes_among(values, middle=50, width=2.5, step=0)
    assert np.flatnonzero(known).tolist() == [30_170, 30_900]


@pytest.mark.parametrize("share", [0.7, 0.95])
def test_a_sensor_that_gives_little_but_its_code_has_not_recovered(share):
    values, _ = with_codes(150)
    values[FAULT : FAULT + 1000][np.random.default_rng(1).random(1000) < share] = -999
    endings = [alert.source.offset for alert in told(values) if alert.status == "resolved"]
    assert min(row for row in endings if row > FAULT) > FAULT + 1000


def test_unrelated_spikes_do_not_unsettle_a_routine_one():
    values, starts = with_codes(150, seed=1)
    spikes = list(range(3001, 9000, 750))
    values[spikes] = np.linspace(80, 120, len(spikes))
    assert set(opening_rows(told(values))) - set(spikes) == set(starts[:4])


def test_a_freeze_ends_in_a_field_that_often_leaps():
    rng = np.random.default_rng(1)
    values = np.where(rng.random(12_000) < 0.4, 0, rng.normal(100, 5, 12_000))
    values[8000:8300] = 101.3
    ending = told(values)[-1]
    assert (ending.outcome, 8300 < ending.source.offset < 8500) == ("recovered", True)


def test_one_long_spell_does_not_make_a_frequent_one_a_reading():
    values = np.where(np.random.default_rng(1).random(12_000) < 0.1, -999, noise(12_000))
    values[8000:8300] = -999
    assert [row for row in opening_rows(told(values)) if row >= 8000] == [8012]


def test_one_spike_does_not_cost_whole_numbers_their_code():
    values, starts = with_codes(150, numbers=(0,), seed=1)
    values = np.where(values == 0, 0, (values + 50).round())
    values[3001] = 20
    assert set(opening_rows(told(values))) - {3001} == set(starts[:4])
