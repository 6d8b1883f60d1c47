"""Each view's readings against a plain restatement of what it measures."""

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from stream_outliers.detectors.auto.algebra import invert
from stream_outliers.detectors.auto.detector import AutoDetector
from stream_outliers.detectors.auto.references import BLOCKS, quick_log
from stream_outliers.detectors.auto.views.shapes import GRAIN, nearest_run
from stream_outliers.detectors.auto.views.table import View
from stream_outliers.detectors.contract import Runs, blank_verdicts
from tests.auto.watching import history_of, points_of
from tests.events import noise

MONDAY = 1_801_440_000.0


def fields_after(values, interval=np.nan):
    """The fields' records, once these values have been learned."""
    values, detector = np.ascontiguousarray(np.c_[values], float), AutoDetector()
    state, rows = np.zeros(1, detector.state_type(values.shape[1])), len(values)
    times, learn = MONDAY + interval * np.arange(rows), np.ones(rows, bool)
    runs = Runs(np.array([state.ctypes.data]), np.array([0, rows]), values, times, times, learn)
    detector.score(runs, blank_verdicts(*values.shape))
    return state["fields"][0]


def reading(field, view):
    return field["readings"]["measured"][view], field["readings"]["usual"][view]


def deviation(field, view):
    return field["readings"]["deviation"][view]


def smoothed(values):
    """Every fourth value, as the triangular mean of the last seven."""
    return np.convolve(np.r_[[values[0]] * 6, values], [1, 2, 3, 4, 3, 2, 1], "valid")[3::4] / 16


@pytest.mark.parametrize("size", [1, 2, 8, 40])
def test_inverse(size):
    matrix = np.atleast_2d(np.cov(np.random.default_rng(0).normal(size=(size, 100))))
    cells = matrix.flatten()
    invert(cells, size)
    assert np.allclose(cells.reshape(size, size), np.linalg.inv(matrix))


def test_the_quick_logarithm():
    compiled = numba.njit(quick_log.py_func)
    for value in np.geomspace(1e-150, 1e100, 999):
        assert compiled(value) == pytest.approx(np.log(value), abs=3e-4)


def test_level():
    values = noise(241)
    [field], ordered = fields_after(values), np.sort(values[:-1])
    assert reading(field, View.ABOVE) == (values[-1], ordered[-25])
    assert reading(field, View.BELOW) == (values[-1], ordered[24])
    assert deviation(field, View.ISOLATED) == np.sort(np.abs(ordered - values[-1]))[2]


def test_the_sample_keeps_the_latest_of_the_values_that_join_it():
    values = np.repeat(np.random.default_rng(0).integers(0, 300, 1000), 8)
    assert list(fields_after(values)[0]["sample"]["ordered"]) == sorted(values[::8][-256:])


def test_repeats_count_only_at_a_value_that_the_field_does_not_rest_at():
    values = np.where(np.arange(400) % 40 < 20, 0, noise(400))
    assert deviation(fields_after([*values, *[7.5] * 30])[0], View.STUCK) == 29
    assert deviation(fields_after([*values, *[0] * 30])[0], View.STUCK) == 0


def test_steps():
    values = noise(2560).cumsum() - 50 * np.arange(2560)
    [field], coarse = fields_after(values), smoothed(values)
    slow = smoothed(coarse)
    assert reading(field, View.RISE) == (values[-1], np.median(values[-19:-2]))
    assert deviation(field, View.FALL) == -deviation(field, View.RISE)
    assert reading(field, View.RISE_4) == (np.median(values[-5:]), np.median(values[-23:-6]))
    assert deviation(field, View.FALL_4) == -deviation(field, View.RISE_4)
    assert reading(field, View.LEVEL_16)[0] == np.median(values[-17:])
    for view, now, before in (
        (View.STEP_16, np.median(values[-17:]), coarse[-22:-6].mean()),
        (View.STEP_64, coarse[-16:].mean(), coarse[-80:-16].mean()),
        (View.STEP_256, slow[-16:].mean(), slow[-144:-16].mean()),
        (View.DRIFT, slow[-64:].mean(), slow[:-64].mean()),
    ):
        assert reading(field, view) == pytest.approx((now, before), abs=0.05), view


def test_coming_home_from_a_rare_level_is_no_step():
    values = noise(2000)
    values[-60:-5] += 30
    [field] = fields_after(values)
    assert reading(field, View.FALL_4)[1] == pytest.approx(50, abs=0.3)


def test_the_forecast_is_within_twice_the_error_of_least_squares():
    values = 20 * np.sin(np.arange(3000) / 3) + noise(3000) / 10
    lags = sliding_window_view(values, 9)
    terms = np.c_[lags[:, :8], np.ones(len(lags))]
    best = terms @ np.linalg.lstsq(terms, lags[:, 8])[0]
    [field], errors = fields_after(values), np.abs(lags[:, 8] - best)
    assert reading(field, View.JUMP) == pytest.approx((values[-1], best[-1]), abs=0.15)
    assert reading(field, View.ROUGH_16)[0] == pytest.approx(errors[-20:].mean(), rel=0.5)
    near, twice_usual = reading(field, View.CALM_64)
    assert (
        errors.mean() < min(near, twice_usual / 2) <= max(near, twice_usual / 2) < 2 * errors.mean()
    )


def test_a_jump_counts_for_more_after_a_calm():
    values = np.r_[10 * noise(900, level=0), noise(60, level=0) / 10, 5]
    [field] = fields_after(values)
    assert deviation(field, View.LOCAL_JUMP) > 2 * deviation(field, View.JUMP) > 8


def test_duty():
    running = np.arange(3003) % 25 < 10
    [field] = fields_after(running * (40 + noise(3003, level=0) / 10))
    assert reading(field, View.HIGH_SPELL) == pytest.approx((3, 10), abs=0.1)
    assert reading(field, View.LOW_SPELL) == pytest.approx((0, 15), abs=0.1)
    assert deviation(field, View.SWITCHES) == np.count_nonzero(np.diff(running[-49:]))
    assert reading(field, View.CYCLE) == pytest.approx((25, 25))
    assert reading(field, View.DUTY) == pytest.approx((40, 40), abs=3)
    assert reading(field, View.RUNNING_LEVEL) == pytest.approx((40, 40), abs=0.1)


def test_the_noise_of_a_long_rest_is_not_remembered_as_running():
    values = noise(3600)
    values[3000::10] += 40
    assert reading(fields_after(values)[0], View.DUTY) == pytest.approx((10, 1), abs=2)


@pytest.mark.parametrize(
    ("view", "span", "every"), [(View.STRETCH_16, 16, 8), (View.STRETCH_64, 64, 32)]
)
def test_stretches(view, span, every):
    values = np.random.default_rng(0).random(1024)
    values[-span:] *= 0.7
    earlier = sliding_window_view(values[:-span], span)[::every]
    gaps = np.hypot(earlier.mean(1) - values[-span:].mean(), earlier.std(1) - values[-span:].std())
    assert deviation(fields_after(values)[0], view) == pytest.approx(np.sort(gaps)[1], rel=1e-3)


@pytest.mark.parametrize("count", [48, 63, 333, 1024])
def test_nearest_run(count):
    history = history_of(200 + noise(count, level=0).cumsum())
    earlier, query = np.split(points_of(history), [-16])
    gaps = (sliding_window_view(earlier.astype(float), 16) - query).std(1)
    [grain] = np.zeros(1, GRAIN)
    for starts in len(gaps), max(len(gaps) // 2, 16):
        for lane in range(0, 70, 7):
            grain["lane"], least = lane, gaps[:starts].min()
            assert nearest_run(history, query, starts, 0.0, grain) == pytest.approx(least, rel=1e-3)
            assert (
                0.999 * least <= nearest_run(history, query, starts, 2 * least, grain) <= 2 * least
            )


def test_shapes_at_three_grains():
    values = np.sin(np.arange(1024) / 5) + noise(1024) / 100
    values[-8:] += np.hanning(8)
    [field] = fields_after(values)
    for view in View.SHAPE_16, View.SHAPE_64, View.SHAPE_256:
        nearest = (sliding_window_view(values[:-16], 16) - values[-16:]).std(axis=1).min()
        assert reading(field, view)[0] == pytest.approx(nearest, rel=1e-2), view
        values = smoothed(values)


def test_shapes_look_less_often_in_a_wide_event():
    table = np.random.default_rng(0).normal(size=(1024, 16))
    narrow, wide = (fields_after(table[:, :width])[0]["shapes"]["looks"] for width in (15, 16))
    assert list(narrow / wide) == pytest.approx([2, 4, 4], rel=0.2)


def test_lines_are_drawn_less_often_in_a_wide_event():
    table = np.random.default_rng(0).normal(size=(640, 16))

    def drawings(width):
        pasts = (fields_after(table[:rows, :width])[0]["references"] for rows in range(0, 641, 16))
        return len({past["line"][View.ABOVE] for past in pasts})

    assert 4 < drawings(16) < 0.6 * drawings(15)


def test_a_strange_shape_is_no_match_for_itself_while_it_lasts():
    rows = np.arange(6500)
    values = np.where(rows < 5000, np.sin(rows / 5), np.sin(rows / 2)) + noise(6500, level=0) / 100
    nearest = (sliding_window_view(values[4000:5000], 16) - values[-16 - 4 : -4]).std(axis=1).min()
    assert reading(fields_after(values)[0], View.SHAPE_16)[0] == pytest.approx(nearest, rel=0.3)


def test_the_first_peaks_of_a_shape_are_forgotten():
    values = np.sin(np.arange(3000) / 60) ** 9 + noise(3000, level=0) / 100
    assert np.exp(fields_after(values)[0]["references"]["record"][View.SHAPE_64]) < 0.03


def test_the_calendar():
    hours = np.arange(24 * 33 + 10)  # it ends on a Saturday morning
    values = np.where(hours // 24 % 7 < 5, 100, 10) + noise(len(hours))
    values[-3:] += 40
    [field], days = fields_after(values, 3600.0), values[-25::-24]
    gaps, weeks = np.abs(days - values[-1]), days[6:28:7]
    assert deviation(field, View.UNLIKE_DAYS) == pytest.approx(np.sort(gaps[:14])[1], rel=1e-4)
    assert deviation(field, View.UNLIKE_WEEKS) == pytest.approx(np.sort(gaps[6:28:7])[1], rel=1e-4)
    for view in View.OFF_SCHEDULE, View.OFF_SCHEDULE_8, View.SCHEDULE_STEP, View.UNLIKE_WEEKS_4:
        assert reading(field, view) == pytest.approx((values[-1], np.median(weeks)), rel=1e-4)
    for view, share in (
        (View.OFF_SCHEDULE_8, 1 - (5 / 6) ** 2),
        (View.UNLIKE_DAYS_8, 1 - (7 / 8) ** 3),
        (View.UNLIKE_WEEKS_4, 1 - (2 / 3) ** 3),
    ):
        assert deviation(field, view) == pytest.approx(40 * share, abs=6), view


@pytest.mark.parametrize("last", [-3, 0.2, 9, 30])
@pytest.mark.parametrize("days", [2, 16])
def test_a_value_is_compared_with_the_ranges_that_its_half_hour_has_had(days, last):
    table = np.random.default_rng(0).normal(size=(days + 1, 48, 6))
    table += np.random.default_rng(1).uniform(0, 10, (days + 1, 1, 1))
    values, earlier = np.r_[table.ravel()[: days * 288 + 60], last], table[:-1, 10][-14:]
    gaps = np.sort(np.abs(last - np.clip(last, earlier.min(axis=1), earlier.max(axis=1))))
    found = deviation(fields_after(values, 300.0)[0], View.UNLIKE_DAYS)
    assert found == pytest.approx(gaps[1 if days > 2 else 0], abs=0.01)


def test_relations():
    cause = noise(2000, level=0)
    table = np.c_[cause, 3 * cause + noise(2000, 1) / 5, noise(2000, 2)]
    table[-12:, 1] += 4
    others = np.c_[table[:, ::2], np.ones(2000)]
    expected = others[-1] @ np.linalg.lstsq(others[:-12], table[:-12, 1])[0]
    field = fields_after(table)[1]
    assert reading(field, View.RELATION) == pytest.approx((table[-1, 1], expected), abs=0.1)
    assert deviation(field, View.RELATION_16) == pytest.approx(4 * (1 - (11 / 12) ** 12), abs=0.3)


def test_the_curve_view_finds_the_nearest_earlier_event():
    angles = np.arange(2000) / 3.1
    table = np.c_[np.cos(angles), np.sin(angles)]
    table[-1] *= 0.5
    nearest = [reading(field, View.CURVE)[1] for field in fields_after(table)]
    assert nearest == pytest.approx(2 * table[-1], abs=0.1)


def test_fields_are_measured_together_but_for_the_furthest():
    table = np.random.default_rng(0).normal(size=(3001, 6)) * np.arange(1, 7)
    table[-1] += np.array([500, 9, 7, 0, 0, 0]) * np.arange(1, 7)
    frame = pd.DataFrame(table)
    level = frame.ewm(alpha=1 / 128).mean().shift()
    sudden = (frame - level).iloc[-1] / (frame - level)[:-1].std()
    logs = fields_after(table)[3]["references"]["logs"]
    assert np.exp(logs[View.TOGETHER]) - 0.25 == pytest.approx(
        np.sqrt(np.mean(sudden[1:] ** 2)), rel=0.03
    )
    table[-1] = 0
    table[-12:] += np.arange(1, 7)
    level = pd.DataFrame(table).ewm(alpha=1 / 128).mean().shift()
    distances = pd.DataFrame(table).ewm(alpha=0.1).mean() - level
    lasting = np.sort((distances.iloc[-1] / distances[:-1].std()) ** 2)[:-1]
    logs = fields_after(table)[3]["references"]["logs"]
    assert np.exp(logs[View.TOGETHER_LASTING]) - 0.25 == pytest.approx(
        np.sqrt(lasting.mean()), rel=0.1
    )


def test_a_line_is_two_stage_thresholding_over_block_peaks():
    values = noise(8 * 256 + 16)
    values[[700, 1500]] += 100
    past = fields_after(values)[0]["references"]
    peaks = past["peaks"][: past["blocks"], View.ABOVE] / 64
    assert BLOCKS // 2 <= len(peaks) <= BLOCKS
    unit, bend = np.sort(peaks)[3 * len(peaks) // 4], 4 * np.log(2) ** 2
    tamed = (peaks - unit + np.sqrt((peaks - unit) ** 2 + bend)) / 2
    while tamed.max() > (line := tamed.mean() + 3 * tamed.std()):
        tamed = tamed[tamed <= line]
    assert len(tamed) == len(peaks) - 2
    assert past["line"][View.ABOVE] == pytest.approx(unit + line - bend / (4 * line), abs=1e-4)
    assert past["typical"][View.ABOVE] == np.sort(peaks)[len(peaks) // 2]
    assert np.exp(past["record"][View.ABOVE]) == pytest.approx(100, abs=4)
