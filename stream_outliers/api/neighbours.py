"""Exact sliding-window KNN, LOF and DBSCAN on raw values, as river detectors."""

from math import inf, isnan
from typing import Any

import numpy as np

from stream_outliers.api.base import RowDetector, checked_settings, usable
from stream_outliers.arrays import Bytes, Floats, Reals
from stream_outliers.config.detector import DEFAULT_WINDOW
from stream_outliers.detectors.neighbours import window as neighbours
from stream_outliers.detectors.neighbours.search import Search, new_search
from stream_outliers.detectors.resolution import RESOLUTION, learn_step
from stream_outliers.jit import address_of, aligned_zeros, array_at, inlined, kernel

_FIELD = np.dtype([("resolution", RESOLUTION), ("looked_for", "f8")])
_LEAST_DISTANCE = 1e-10


@inlined
def _finest_step(fields: Reals) -> float:
    finest = inf
    for field in fields:
        finest = min(finest, field.resolution.step or inf)
    return finest if finest < inf else _LEAST_DISTANCE


@inlined
def _score(window: neighbours.Window, capacity: int | None, search: Search, fields: Reals) -> float:
    plan, piled = window.plan, False
    if capacity is not None:
        for place in range(plan.k):
            piled |= neighbours.graph_of(window, capacity).k_distances[search.slots[place]] == 0
    raw = neighbours.strangeness(window, capacity, search, _finest_step(fields) if piled else 0.0)
    if plan.method == neighbours.DBSCAN:
        return raw / (plan.eps or max(window.header[0].eps, _finest_step(fields)))
    return min(raw, 1e300)


@kernel
def _advance(
    state: Bytes,
    settings: tuple,
    capacity: int | None,
    room: tuple,
    point: Floats,
    rows: Floats,
    scores: Floats,
    score: bool,
    learn: bool,
) -> None:
    plan, search, width = neighbours.Plan(*settings), Search(*room), len(point)
    window = neighbours.window_at(address_of(state), plan, width)
    fields = array_at(address_of(state) + plan.weights_at + 8 * width, width, _FIELD)
    for row in range(len(rows)):
        present, searched, scores[row] = False, True, 0.0
        for index in range(width):
            value = usable(rows[row, index])
            searched &= value == fields[index].looked_for  # by `score_one`, just before
            present, fields[index].looked_for = present or not isnan(value), value
            if learn and not window.weights[index] and not isnan(value):
                # A new field starts as a constant, which changes no distance in the window.
                window.weights[index], window.points[:, index], searched = 1.0, value, False
        if present and not searched:
            for index in range(width):
                point[index] = fields[index].looked_for
            if score or capacity is not None or isnan(point.sum()):
                neighbours.look(window, capacity, point, search)
        # DBSCAN finds its eps as it scores, which must not depend on whether anyone asked.
        wanted = score or plan.method == neighbours.DBSCAN
        if present and wanted and neighbours.held(window) >= plan.k + (capacity is not None):
            scores[row] = _score(window, capacity, search, fields)
        if present and learn:
            neighbours.admit(window, capacity, point, search)
            for field in fields:
                if capacity is not None and not isnan(field.looked_for):
                    learn_step(field.resolution, field.looked_for)
                field.looked_for = np.nan


class _NeighbourDetector(RowDetector):
    def __init__(self, method: str, **options: Any) -> None:
        super().__init__()
        self._settings, self._k = checked_settings(method, **options), 0
        self._type: np.dtype | None = None
        self._arguments: tuple = ()

    def _add_fields(self, count: int) -> None:
        width, old_type = len(self._fields), self._type
        self._k = self._k or self._settings.neighbours(width)
        self._type, plan, capacity = neighbours.plan_window(
            self._settings, width, self._k, fields=(_FIELD, (width,))
        )
        state = aligned_zeros(self._type.itemsize, np.uint8)
        for name in old_type.names or () if old_type else ():
            kept = self._arguments[0].view(old_type)[name]
            state.view(self._type)[name][tuple(map(slice, kept.shape))] = kept
        state.view(self._type)["fields"]["looked_for"] = np.nan
        room = new_search(self._settings.size, width)
        # Plain tuples reach numba sooner than named ones.
        self._arguments = state, tuple(plan), capacity, tuple(room), np.empty(width)

    def _advance(self, rows: Floats, scores: Floats, score: bool, learn: bool) -> None:
        _advance(*self._arguments, rows, scores, score, learn)  # type: ignore[call-arg]


class KNN(_NeighbourDetector):
    """The Euclidean distance to the k-th nearest of the last `window` events.

    It is 0.0 until k events are held. Duplicates count as neighbours, and so does the event
    itself once it is learned. A missing value is filled in from the events that are nearest in
    the other fields. Values are not scaled: put a scaler in front if their units differ.

    Examples
    --------
    >>> from stream_outliers import KNN
    >>> KNN(k=2).score_and_learn([[0, 0], [3, 4], [0, 0], [6, 8]])
    array([ 0.,  0.,  5., 10.])
    """

    def __init__(self, k: int = 10, window: int = DEFAULT_WINDOW) -> None:
        super().__init__("knn", k=k, window=window)
        self.k, self.window = k, window


class LOF(_NeighbourDetector):
    """The local outlier factor against the last `window` events: near 1 among equals.

    It equals scikit-learn's `LocalOutlierFactor(novelty=True)` on the same window, but positive,
    and is 0.0 until more than k events are held. Beside more than k duplicates, where that
    explodes, distances count as at least the smallest step that the values routinely take.
    Missing values and units are as for `KNN`.

    Examples
    --------
    >>> from stream_outliers import LOF
    >>> lof = LOF(k=2, window=100)
    >>> for x, y in [(0, 0), (0, 1), (1, 0), (1, 1)]:
    ...     lof.learn_one({"x": x, "y": y})
    >>> lof.score_one({"x": 0.5, "y": 0.5}), round(lof.score_one({"x": 9, "y": 0.5}), 2)
    (1.0, 8.02)
    """

    def __init__(self, k: int = 10, window: int = DEFAULT_WINDOW) -> None:
        super().__init__("lof", k=k, window=window)
        self.k, self.window = k, window


class DBSCAN(_NeighbourDetector):
    """Would DBSCAN call the event noise, among the last `window` events? Above 1.0 it would.

    The score is the least eps that would put the event in a cluster, divided by `eps`. It is 0.0
    until `min_points` events are held. Missing values and units are as for `KNN`.

    Parameters
    ----------
    eps
        By default the knee of the window's k-distance curve, found again every 256 events.
    min_points
        The size of a core point's neighbourhood, itself included. By default it is one more than
        the number of fields, and at least 5.
    window
        How many events are kept.

    Examples
    --------
    >>> from stream_outliers import DBSCAN
    >>> DBSCAN(eps=2, min_points=3).score_and_learn([1, 2, 3, 4, 50])
    array([ 0. ,  0. ,  0. ,  0.5, 23. ])
    """

    def __init__(
        self, eps: float | None = None, min_points: int | None = None, window: int = DEFAULT_WINDOW
    ) -> None:
        super().__init__("dbscan", eps=eps, k=min_points, window=window)
        self.eps, self.min_points, self.window = eps, min_points, window
