import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from stream_outliers.config.detector import DetectorSettings
from stream_outliers.detectors.auto.algebra import invert
from stream_outliers.detectors.auto.level import core_of, mean_and_spread
from stream_outliers.detectors.auto.search import least_of
from stream_outliers.detectors.auto.shape import nearest_run
from stream_outliers.detectors.registry import build_detector

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("size", [1, 2, 8, 32])
def test_inverse(size):
    matrix = np.atleast_2d(np.cov(RNG.normal(size=(size, 100))))
    cells = matrix.flatten()
    invert(cells, size)
    assert np.allclose(cells.reshape(size, size), np.linalg.inv(matrix))


@pytest.mark.parametrize("count", [1, 7, 100, 1024])
def test_least(count):
    gaps = RNG.lognormal(0, 10, count).astype(np.float32)
    assert gaps[least_of(gaps)] == pytest.approx(gaps.min(), rel=2e-4)


@pytest.mark.parametrize(("count", "length"), [(48, 16), (333, 16), (96, 32), (1024, 32)])
def test_nearest_run(count, length):
    points = (200 + RNG.normal(size=count).cumsum()).astype(np.float32)
    earlier = sliding_window_view(points[:-length].astype(float), length)
    expected = (earlier - points[-length:]).std(axis=1).min()
    assert nearest_run(points, length) == pytest.approx(expected, rel=1e-3)


def test_summaries_of_a_stretch_with_ties():
    for stretch in RNG.integers(0, 6, (50, 16)).astype(np.float32):
        core = np.sort(stretch)[4:12]
        assert mean_and_spread(stretch) == pytest.approx((stretch.mean(), stretch.std()))
        assert core_of(stretch) == pytest.approx((core.mean(), core.std()))


def test_state_is_small_aligned_and_linear_in_fields():
    detector = build_detector(DetectorSettings())
    sizes = {width: detector.state_type(width).itemsize for width in (1, 2, 3, 33, 80, 512)}
    assert all(size % 8 == 0 and size <= 54 * 1024 * width for width, size in sizes.items())
