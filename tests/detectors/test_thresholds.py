import numba
import numpy as np
import pytest

from stream_outliers import threshold
from stream_outliers.detectors.sorted_window import kth_gap, slide, slide_few
from stream_outliers.detectors.thresholds import make_cut, two_stage
from stream_outliers.detectors.value_window import learn_value, window_lines, window_type
from tests import oracles

RULES = ["sd", "mad", "iqr"]


@pytest.mark.parametrize(
    ("rule", "one_pass", "settled"),
    [("sd", 1574.81, 1574.81), ("mad", 84.22, 39.13), ("iqr", 590.25, 38.00)],
)
def test_the_worked_example(rule, one_pass, settled):
    assert threshold(oracles.SERIES, rule, passes=1) == pytest.approx(one_pass, abs=0.005)
    assert threshold(oracles.SERIES, rule) == pytest.approx(settled, abs=0.005)


@pytest.mark.parametrize("rule", RULES)
def test_static_lines_equal_the_oracle(rule):
    random = np.random.default_rng(1)
    for size in [*range(1, 40), 500, 501]:
        values = np.sort(random.standard_t(2, size))
        for passes, two_sided, multiplier in [(1, True, 2.5), (2, False, None), (None, True, None)]:
            lines = two_stage(values, make_cut(rule, multiplier, passes, two_sided=two_sided), 0.0)
            expected = oracles.two_stage(values, rule, passes, two_sided, multiplier)
            assert lines == pytest.approx(expected, rel=1e-9, abs=1e-12)


def awkward_values():
    random = np.random.default_rng(2)
    ordinary = 1 + 0.1 * random.normal(size=120)
    parts = [[1e15], ordinary, random.integers(0, 3, 80), [7] * 70, 1e9 + ordinary, ordinary]
    return np.concatenate([*parts, random.standard_cauchy(150)])


@pytest.mark.parametrize("size", [5, 50])
@pytest.mark.parametrize("rule", RULES)
def test_sliding_lines_equal_a_fresh_computation_after_every_event(rule, size):
    values, cut = awkward_values(), make_cut(rule, 2.9, two_sided=True)
    state = np.zeros(1, window_type(size))
    for seen, value in enumerate(values, 1):
        learn_value(state.ctypes.data, size, cut, value)
        low, high = window_lines(state.ctypes.data, size, cut, 0.0)
        expected = oracles.two_stage(values[:seen][-size:], rule, None, True, 2.9)
        assert (low, high) == pytest.approx(expected, rel=1e-9, abs=1e-9)
        assert high - low == pytest.approx(expected[1] - expected[0], rel=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_window_stays_sorted_in_either_precision(dtype):
    values, ring, ordered = awkward_values(), np.zeros(17, dtype), np.zeros(17, dtype)
    for seen, value in enumerate(values):
        slide(ring, ordered, seen, value)
        window = np.sort(values[: seen + 1][-17:].astype(dtype))
        assert np.array_equal(ordered[: len(window)], window)
        k = 1 + seen % len(window)
        assert kth_gap(window, 1.05, k) == np.sort(np.abs(window.astype(float) - 1.05))[k - 1]


@pytest.mark.parametrize("size", [1, 5, 17])
def test_a_full_window_of_a_few_stays_sorted(size):
    values, ring, ordered = np.r_[np.zeros(size), awkward_values()], *np.zeros((2, size))
    compiled = numba.njit(slide_few.py_func)
    for seen in range(size, len(values)):
        compiled(ring, ordered, seen, values[seen])
        assert np.array_equal(ordered, np.sort(values[: seen + 1][-size:]))


def test_threshold_leaves_out_what_is_not_a_number():
    assert threshold([np.nan, *oracles.SERIES, np.inf]) == threshold(oracles.SERIES)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"scores": []}, "at least one"),
        ({"rule": "median"}, "sd, mad, iqr"),
        ({"passes": 0}, "passes"),
        ({"multiplier": -1}, "multiplier"),
    ],
)
def test_threshold_names_a_mistake(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        threshold(**{"scores": [1, 2]} | arguments)
