"""A sliding window of points: searching it, scoring against it, and adding to it.

`capacity` is that of the graph's lists. It is None for KNN, so that no graph is compiled.
"""

from math import isnan
from typing import Any, NamedTuple

import numpy as np

from stream_outliers.arrays import Floats, Reals
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.detectors.neighbours.graph import (
    Graph,
    graph_at,
    graph_type,
    link,
    list_capacity,
    noise_radius,
    outlier_factor,
)
from stream_outliers.detectors.neighbours.lanes import LANES
from stream_outliers.detectors.neighbours.search import (
    Search,
    coordinate,
    measure,
    padded,
    put_point,
    select,
    sorted_sample,
)
from stream_outliers.jit import array_at, inlined, kernel, stack_array
from stream_outliers.records import NOTHING, offset_of, record_type

KNN, LOF, DBSCAN = range(3)
METHODS = {"knn": KNN, "lof": LOF, "dbscan": DBSCAN}

_DONORS = 5
SAMPLE = 128
SAMPLE_ROOM = 160  # `sorted_sample` needs a spare block
_SCATTER = 2_654_435_761  # a prime, so its multiples visit the slots of any window once each

HEADER = np.dtype([("seen", np.int64), ("step", np.float64), ("eps", np.float64)])


class Plan(NamedTuple):
    """The settings for one width, and where the parts of a state lie. The points come first."""

    method: int
    size: int
    k: int
    eps: float  # 0 unless given
    header_at: int
    weights_at: int


class Window(NamedTuple):
    plan: Plan
    points: Floats
    header: Reals  # an array of one, as no tuple can hold a record
    weights: Floats
    graph_at: int


def plan_window(
    settings: DetectorSettings, width: int, k: int, **more: Any
) -> tuple[np.dtype, Plan, int | None]:
    """The type of a state that ends with `more` members, its plan, and its capacity."""
    slots, capacity = padded(settings.size), None if settings.type == "knn" else list_capacity(k)
    state = record_type(
        points=("f8", (slots // LANES, width, LANES)),
        graph=graph_type(slots, capacity) if capacity else NOTHING,
        header=HEADER,
        weights=("f8", (width,)),
        **more,
    )
    offsets = offset_of(state, "header"), offset_of(state, "weights")
    plan = Plan(METHODS[settings.type], settings.size, k, float(settings.eps or 0), *offsets)
    return state, plan, capacity


@inlined
def window_at(address: int, plan: Plan, width: int) -> Window:
    points = array_at(address, (-(-plan.size // LANES), width, LANES), np.float64)
    header = array_at(address + plan.header_at, 1, HEADER)
    weights = array_at(address + plan.weights_at, width, np.float64)
    return Window(plan, points, header, weights, address + points.nbytes)


@inlined
def held(window: Window) -> int:
    return min(window.header[0].seen, window.plan.size)


@inlined
def graph_of(window: Window, capacity: int) -> Graph:
    return graph_at(window.graph_at, window.points, window.plan.size, window.plan.k, capacity)


@kernel
def _fill_in(points: Reals, count: int, point: Floats, weights: Floats, search: Search) -> None:
    """A median, as the very nearest may itself be strange and a mean may lie between clusters."""
    known, present = search.gaps[: len(point)], search.candidates[: len(point)]
    for field in range(len(point)):
        missing = isnan(point[field])
        known[field], present[field] = (0.0, 0.0) if missing else (weights[field], point[field])
    donors = min(count, _DONORS)
    if donors:
        measure(points, count, present, known, search)
        select(search, count, donors)
    given, ordered = search.candidates, search.gaps
    for field in range(len(point)):
        if isnan(point[field]):
            for donor in range(donors):
                given[donor] = coordinate(points, search.slots[donor], field)
            sorted_sample(given, donors, ordered)
            point[field] = ordered[donors // 2] if donors else 0.0


@inlined
def look(window: Window, capacity: int | None, point: Floats, search: Search) -> None:
    """Search for the neighbours of `point`.

    Its missing values are first filled in from the points that are nearest in the other fields.
    """
    points, weights, count, complete = window.points, window.weights, held(window), True
    wanted = window.plan.k if capacity is None else capacity
    for field in range(len(point)):
        complete &= not isnan(point[field])
    if not complete:
        _fill_in(points, count, point, weights, search)
    if count:
        measure(points, count, point, weights, search)
        select(search, count, min(count, wanted))


@inlined
def strangeness(window: Window, capacity: int | None, search: Search, least_reach: float) -> float:
    """Of the point just looked for: its k-th distance, its LOF, or its least eps for a cluster."""
    if capacity is None:
        return search.gaps[window.plan.k - 1]
    graph = graph_of(window, capacity)
    if window.plan.method == LOF:
        return outlier_factor(graph, search, least_reach)
    window.header[0].eps = window.header[0].eps or knee_eps(graph, held(window))
    return noise_radius(graph, search)


@inlined
def admit(window: Window, capacity: int | None, point: Floats, search: Search) -> None:
    """Add the point just looked for, in place of the oldest."""
    header = window.header[0]
    put_point(window.points, header.seen % window.plan.size, point)
    if capacity is not None:
        link(graph_of(window, capacity), window.points, header.seen, window.weights, search)
    header.seen += 1
    if is_review_due(header.seen):
        header.eps = 0.0


@inlined
def is_review_due(seen: int) -> bool:
    """Slowly changing statistics are reviewed often at first, then every 256 points."""
    return seen % (16 if seen <= SAMPLE else 256) == 0


@kernel
def knee(ascending: Floats) -> float:
    """The value at which an ascending curve sags furthest below its chord."""
    last = len(ascending) - 1
    # Uncapped, one wild value would move the knee past every other outlier.
    cap = min(ascending[last], 10 * ascending[int(0.9 * last)])
    slope, deepest, at = (cap - ascending[0]) / max(last, 1), 0.0, 0
    for place in range(len(ascending)):
        sag = ascending[0] + slope * place - ascending[place]
        if sag > deepest:
            deepest, at = sag, place
    return ascending[at]


@kernel
def knee_eps(graph: Graph, count: int) -> float:
    """The knee of the k-distance curve, over a sample of a window of more than k points."""
    taken = min(count, SAMPLE)
    sample, ordered = stack_array(SAMPLE_ROOM, np.float64), stack_array(SAMPLE, np.float64)
    for index in range(taken):
        sample[index] = graph.k_distances[index * _SCATTER % count]
    sorted_sample(sample, taken, ordered)
    return knee(ordered[:taken])
