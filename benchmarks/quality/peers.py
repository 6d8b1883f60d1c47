"""Other detectors' scores, and their grouping into incidents by the product's own rule."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from krcf import RandomCutForest
from river import anomaly, preprocessing

from benchmarks.quality.series import Series
from stream_outliers.arrays import Flags, Floats
from stream_outliers.detectors.contract import Runs, blank_verdicts
from stream_outliers.detectors.reasons import Reason
from stream_outliers.engine.incidents.course import COURSE
from stream_outliers.engine.incidents.lifecycle import INCIDENT, Change, follow_incidents


def _filled(values: Floats) -> Floats:
    return pd.DataFrame(values).ffill().bfill().to_numpy()


def random_cut_forest(values: Floats) -> Floats:
    width = values.shape[1]
    shingle = 4 if width == 1 else 1
    forest = RandomCutForest({"dimensions": width, "shingle_size": shingle, "random_seed": 1})
    scores = []
    for point in _filled(values).tolist():
        scores.append(forest.score(point))
        forest.update(point)
    return np.array(scores)


def half_space_trees(values: Floats) -> Floats:
    scaler, trees, scores = preprocessing.MinMaxScaler(), anomaly.HalfSpaceTrees(seed=1), []
    for point in _filled(values).tolist():
        event = dict(enumerate(point))
        scaler.learn_one(event)
        event = scaler.transform_one(event)
        scores.append(trees.score_one(event))
        trees.learn_one(event)
    return np.array(scores)


def rolling_z_score(values: Floats) -> Floats:
    table = pd.DataFrame(values)
    window = table.shift().rolling(1024, min_periods=32)
    scores = ((table - window.mean()) / window.std()).abs().max(axis=1)
    return np.nan_to_num(scores.to_numpy(), posinf=1e9)


PEERS: dict[str, Callable[[Floats], Floats]] = {
    "Random Cut Forest (krcf)": random_cut_forest,
    "HalfSpaceTrees (river)": half_space_trees,
    "rolling z-score": rolling_z_score,
}


def openings(series: Series, scores: Floats, threshold: float) -> Flags:
    """Where the product would open incidents, given these scores and this line."""
    rows, incident = len(scores), np.zeros(1, INCIDENT)
    values = np.zeros((rows, 1))
    runs = Runs(
        np.array([incident.ctypes.data]),
        np.array([0, rows]),
        values,
        series.times.copy(),
        series.times.copy(),
        np.ones(rows, bool),
    )
    verdicts, changes = blank_verdicts(rows, 1), np.empty((rows, 3), np.int64)
    verdicts.score[:], verdicts.reason[:] = scores / threshold, Reason.EXTREME
    verdicts.low[:] = verdicts.high[:] = 0.0
    changes = changes[: follow_incidents(runs, 0, verdicts, True, changes, np.empty(rows, COURSE))]
    return np.isin(np.arange(rows), changes[changes[:, 1] == Change.OPEN, 0])
