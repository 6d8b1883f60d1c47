"""What is kept in 16 bits loses nothing that a view could use."""

import numpy as np
import pytest

from stream_outliers.detectors.auto.detector import AutoDetector
from stream_outliers.detectors.auto.history import BLOCK, LENGTH
from tests.auto.watching import add_points, alerts_of, history_of, only_opening, points_of
from tests.events import noise


@pytest.mark.parametrize("width", [1, 8, 32, 40, 80, 500])
def test_a_field_takes_at_most_32_kb(width):
    assert AutoDetector().state_type(width).itemsize <= width * 32 * 1024


@pytest.mark.parametrize("sign", [1, -1])
def test_a_point_is_kept_to_a_thousandth_of_its_way_from_its_blocks_first(sign):
    points = sign * np.r_[0, np.geomspace(1e-9, 2e9, BLOCK - 1)]
    assert points_of(history_of(points)) == pytest.approx(points, rel=1e-3, abs=0)


def test_a_far_level_keeps_its_detail():
    points = noise(LENGTH, level=0) + 5000 * (np.arange(LENGTH) // (3 * BLOCK) % 2)
    assert points_of(history_of(points)) == pytest.approx(points, abs=0.01)


def test_the_oldest_points_leave_unless_the_latest_are_strange():
    points = noise(LENGTH + 3 * BLOCK + 1, level=0)
    assert points_of(history_of(points)) == pytest.approx(points[4 * BLOCK :], abs=0.01)
    past = history_of(points[:LENGTH])
    past["strange"] = 3 * BLOCK
    add_points(past, points[LENGTH:])
    kept = np.r_[points[: LENGTH - 3 * BLOCK], points[-2 * BLOCK - 1 :]]
    assert points_of(past) == pytest.approx(kept, abs=0.01)


def test_a_burst_of_error_codes_does_not_cost_a_field_its_shapes():
    rows = np.arange(9000)
    values = np.sin(rows / 5) + noise(9000, level=0) / 100
    values[3000:3040] = 2**20
    values[8000:8200] = np.sin(1600 + np.arange(200) / 2.5)
    later = [alert for alert in alerts_of(values) if alert.source.offset > 3500]
    only_opening(later, 8000, 8060)


def test_rounding_gives_a_clean_ramp_or_cycle_no_shape():
    rows = np.arange(30_000)
    assert not alerts_of(1e6 - rows * 0.37 + noise(len(rows)) / 1e4)
    assert not alerts_of(np.sin(rows / 7.3))
