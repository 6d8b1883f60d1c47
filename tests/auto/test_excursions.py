"""A spell of values that are out of all scale leaves a field as keen as it was."""

import numpy as np
import pytest

from tests.auto.watching import (
    alerts_of,
    five_minutes_apart,
    opening_rows,
    openings,
    outcomes,
    trace_of,
)
from tests.events import noise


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


def test_an_error_code_is_never_learned_however_long_or_often_it_comes():
    values = noise(9000)
    values[2000:2040] = values[4000:6000] = 65_535
    values[8000] += 15
    assert opening_rows(told(values)) == [2000, 4000, 8000]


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
