"""Other detectors' scores, and their grouping into incidents by the product's own rule."""

import numpy as np
import pandas as pd
from krcf import RandomCutForest
from numba import njit

from benchmarks.quality.series import Series
from stream_outliers.arrays import Flags, Floats
from stream_outliers.detectors.contract import Runs, blank_verdicts
from stream_outliers.detectors.reasons import Reason
from stream_outliers.engine.incidents.course import COURSE
from stream_outliers.engine.incidents.lifecycle import Change, follow_incidents
from stream_outliers.engine.incidents.passing import DISPLACED
from stream_outliers.engine.incidents.places import INCIDENTS


def _filled(values: Floats) -> Floats:
    return pd.DataFrame(values).ffill().bfill().to_numpy()


def random_cut_forest(values: Floats) -> Floats:
    width = values.shape[1]
    shingle = 4 if width == 1 else 1
    options = {"dimensions": width, "shingle_size": shingle, "random_seed": 1}
    forest, scores = RandomCutForest(options), []
    for point in np.nan_to_num(_filled(values)).tolist():
        scores.append(forest.score(point))
        try:
            forest.update(point)
        except RuntimeError:  # now and then it loses track of a point, and cannot go on
            forest = RandomCutForest(options)
    return np.nan_to_num(scores)


@njit(fastmath=True)
def _left_profile(series: Floats, length: int, history: int) -> Floats:
    """Each run's z-normalised distance to the nearest earlier one that does not overlap it."""
    count, least = len(series) - length + 1, 1e-3 * series.std() + 1e-12
    means, weights = np.empty(count), np.empty(count)
    for start in range(count):
        run = series[start : start + length]
        means[start], weights[start] = run.mean(), 1 / max(run.std(), least)
    best, products = np.full(count, -1.0), np.zeros(len(series) + 1)
    for lag in range(length, min(history, count)):
        for row in range(lag, len(series)):
            products[row - lag + 1] = products[row - lag] + series[row] * series[row - lag]
        for early in range(count - lag):
            mean = (products[early + length] - products[early]) / length
            like = (
                (mean - means[early] * means[early + lag]) * weights[early] * weights[early + lag]
            )
            best[early + lag] = max(best[early + lag], like)
    profile = np.zeros(len(series))
    profile[3 * length - 1 :] = np.sqrt(np.maximum(1 - best[2 * length :], 0))
    return profile


def matrix_profile(values: Floats) -> Floats:
    """Over runs of 64 in the last 1,024 events, averaged over the fields."""
    table = np.nan_to_num(_filled(values))
    return np.mean([_left_profile(column - column.mean(), 64, 1024) for column in table.T], axis=0)


def openings(series: Series, scores: Floats, threshold: float) -> Flags:
    """Where the product would open incidents, given these scores and this line."""
    rows, incident = len(scores), np.zeros(1, INCIDENTS)
    values = np.zeros((rows, 1))
    runs = Runs(
        np.array([incident.ctypes.data]),
        np.array([0, rows]),
        values,
        series.times.copy(),
        series.times.copy(),
        np.ones(rows, bool),
    )
    verdicts, changes = blank_verdicts(rows, 1), np.empty((rows, 4), np.int64)
    verdicts.score[:], verdicts.reason[:] = scores / threshold, Reason.EXTREME
    verdicts.low[:] = verdicts.high[:] = 0.0
    displaced, courses = np.zeros(0, DISPLACED), np.empty(rows, COURSE)
    changes = changes[: follow_incidents(runs, 0, verdicts, displaced, True, changes, courses)]
    return np.isin(np.arange(rows), changes[changes[:, 1] == Change.OPEN, 0])
