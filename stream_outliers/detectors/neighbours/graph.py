"""Each point's nearest neighbours, kept exact as points arrive and leave.

A point lists somewhat more than k neighbours, and has a radius inside which every point of the
window is listed. An arrival joins only the lists whose radius it falls in, and a list is
searched for afresh only when departures leave it with fewer than k.
"""

from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_outliers.arrays import Floats, Reals
from stream_outliers.detectors.neighbours.lanes import (
    FEW_LANES,
    LANES,
    count_bits,
    least_unsigned,
    load,
    load_few,
    lowest_bit,
    splice,
    store,
)
from stream_outliers.detectors.neighbours.search import (
    Search,
    append_slots,
    coordinate,
    measure,
    select,
)
from stream_outliers.jit import array_at, choose, inlined, kernel, unsigned
from stream_outliers.records import record_type

_LAST_TURN = 0xFFFF


class Graph(NamedTuple):
    """Arrays by slot. All zeros is the graph of an empty window."""

    size: int
    k: int
    radii: Reals  # squared
    k_distances: Reals
    gaps: Reals  # (slots, capacity), ascending, and infinite past a list's length
    next_to_leave: NDArray[np.int32]  # one more than the slot of the oldest listed neighbour
    lengths: NDArray[np.int32]
    neighbours: NDArray[np.uint16]  # (slots, capacity)


def list_capacity(k: int) -> int:
    return -(-(k + max(4, k // 4)) // FEW_LANES) * FEW_LANES


def graph_type(slots: int, capacity: int) -> np.dtype:
    """A graph over a whole number of blocks."""
    return record_type(
        radii=("f8", slots),
        k_distances=("f8", slots),
        gaps=("f8", (slots, capacity)),
        neighbours=("u2", (slots, capacity)),
        next_to_leave=("i4", slots),
        lengths=("i4", slots),
    )


@inlined
def graph_at(address: int, points: Reals, size: int, k: int, capacity: int) -> Graph:
    """The graph at `address`, with as many slots as `points`.

    Lists are read one item past either end, so they lie between the other arrays.
    """
    slots = len(points) * LANES
    column = slots * points.itemsize
    links = address + (2 + capacity) * column
    counts = links + 2 * slots * capacity
    return Graph(
        size,
        k,
        array_at(address, slots, points.dtype),
        array_at(address + column, slots, points.dtype),
        array_at(address + 2 * column, (slots, capacity), points.dtype),
        array_at(counts, slots, np.int32),
        array_at(counts + 4 * slots, slots, np.int32),
        array_at(links, (slots, capacity), np.uint16),
    )


@inlined
def _review(graph: Graph, owner: Any, newest: int) -> None:
    """Bring a list's summaries up to date, after it has lost or replaced entries."""
    neighbours, length, soonest = graph.neighbours[owner], graph.lengths[owner], _LAST_TURN
    for start in range(0, len(neighbours), FEW_LANES):
        # Slots leave in turn from the one after the newest; the subtraction wraps round.
        turns = splice(load_few(neighbours, start) - (newest + 1), length - start, _LAST_TURN)
        soonest = min(soonest, least_unsigned(turns))
    graph.next_to_leave[owner] = 1 + ((newest + 1 + soonest) & _LAST_TURN)
    graph.k_distances[owner] = graph.gaps[owner, unsigned(graph.k - 1)]


@inlined
def _adopt(graph: Graph, owner: Any, search: Search, found: int, newest: int) -> None:
    length = 0
    for place in range(found):
        slot = search.slots[unsigned(place)]
        graph.gaps[owner, unsigned(length)] = search.gaps[unsigned(place)]
        graph.neighbours[owner, unsigned(length)] = slot
        length += slot != owner
    for place in range(length, graph.gaps.shape[1]):
        graph.gaps[owner, unsigned(place)] = inf
    graph.lengths[owner] = length
    complete = found < graph.gaps.shape[1]
    graph.radii[owner] = inf if complete else search.squares[unsigned(search.slots[found - 1])]
    _review(graph, owner, newest)


@kernel
def relist(
    graph: Graph, points: Reals, seen: int, weights: Floats, search: Search, owner: int
) -> None:
    """Find a point's neighbours afresh, in a window that has taken `seen` points."""
    count = min(seen, graph.size)
    point = search.gaps[: len(weights)]  # free until `select` writes its results
    for field in range(len(weights)):
        point[field] = coordinate(points, owner, field)
    measure(points, count, point, weights, search)
    search.squares[owner] = inf
    found = min(count - 1, graph.gaps.shape[1])
    if found:
        select(search, count, found)
    _adopt(graph, unsigned(owner), search, found, (seen - 1) % graph.size)


@inlined
def _remove(graph: Graph, owner: Any, slot: int) -> None:
    gaps, neighbours, length = graph.gaps[owner], graph.neighbours[owner], graph.lengths[owner]
    at = length
    for start in range(0, len(gaps), FEW_LANES):
        matches = load_few(neighbours, start) == slot
        at = min(at, choose(matches != 0, start + lowest_bit(matches), at))
    length -= at < length  # it may since have been pushed off the end
    for start in range(0, len(gaps), FEW_LANES):
        closed = splice(load_few(gaps, start), at - start, load_few(gaps, start + 1))
        store(gaps, start, splice(closed, length - start, inf))
        later = load_few(neighbours, start + 1)
        store(neighbours, start, splice(load_few(neighbours, start), at - start, later))
    graph.lengths[owner] = length
    _review(graph, owner, slot)


@inlined
def _insert(graph: Graph, owner: Any, slot: int, gap: float) -> None:
    gaps, neighbours, length = graph.gaps[owner], graph.neighbours[owner], graph.lengths[owner]
    at = 0
    for start in range(0, len(gaps), FEW_LANES):
        at += count_bits(load_few(gaps, start) <= gap)
    for start in range(len(gaps) - FEW_LANES, -1, -FEW_LANES):
        head = splice(load_few(gaps, start), at - start, gap)
        store(gaps, start, splice(head, at + 1 - start, load_few(gaps, start - 1)))
        heads = splice(load_few(neighbours, start), at - start, slot)
        store(neighbours, start, splice(heads, at + 1 - start, load_few(neighbours, start - 1)))
    graph.radii[owner] = choose(length == len(gaps), gaps[-1] ** 2, graph.radii[owner])
    graph.lengths[owner] = min(length + 1, len(gaps))
    graph.k_distances[owner] = gaps[unsigned(graph.k - 1)]
    if length == 0:
        graph.next_to_leave[owner] = slot + 1


@kernel
def link(graph: Graph, points: Reals, seen: int, weights: Floats, search: Search) -> None:
    """Take in the point that followed `seen` others, and drop the one whose slot it took.

    The point is already in `points`. `search` holds its distances to the window as it was
    before, and as many of its nearest as a list has room for; it is used up.
    """
    slot, count = seen % graph.size, min(seen, graph.size)
    _adopt(graph, unsigned(slot), search, min(count, graph.gaps.shape[1]), slot)
    search.squares[slot] = inf
    losers, gainers = search.slots, search.candidate_slots
    losing = gaining = short = 0
    for start in range(0, count, LANES):
        losing = append_slots(losers, losing, start, load(graph.next_to_leave, start) == slot + 1)
        inside = load(search.squares, start) < load(graph.radii, start)
        gaining = append_slots(gainers, gaining, start, inside)
    for owner in losers[:losing]:
        _remove(graph, unsigned(owner), slot)
        short += graph.lengths[unsigned(owner)] < graph.k
    for owner in gainers[:gaining]:
        _insert(graph, unsigned(owner), slot, sqrt(search.squares[unsigned(owner)]))
    for start in range(0, count if short and seen >= graph.size else 0, LANES):
        drained = load(graph.lengths, start) < graph.k
        while drained:
            other = start + lowest_bit(drained)
            drained &= drained - 1
            if other < count:
                relist(graph, points, seen + 1, weights, search, other)


@inlined
def _mean_reach(graph: Graph, gaps: Reals, neighbours: Any) -> float:
    total = 0.0
    for place in range(graph.k):
        gap = gaps[unsigned(place)]
        k_distance = graph.k_distances[unsigned(neighbours[unsigned(place)])]
        total += choose(gap > k_distance, gap, k_distance)
    return total / graph.k


@kernel
def outlier_factor(graph: Graph, search: Search, floor: float) -> float:
    """The LOF of the point just searched for, in a window of more than k points.

    Mean reachability distances count as at least `floor`, which keeps duplicates finite.
    """
    densities = 0.0
    for place in range(graph.k):
        owner = unsigned(search.slots[place])
        densities += 1 / max(_mean_reach(graph, graph.gaps[owner], graph.neighbours[owner]), floor)
    return max(_mean_reach(graph, search.gaps, search.slots), floor) * densities / graph.k


@kernel
def noise_radius(graph: Graph, search: Search) -> float:
    """The least eps at which DBSCAN, with MinPts = k + 1, would put the point in a cluster."""
    radius = search.gaps[graph.k - 1]
    for place in range(graph.k - 1):
        # The point itself counts towards making its neighbour a core point.
        core = graph.gaps[unsigned(search.slots[place]), graph.k - 2]
        radius = min(radius, max(search.gaps[place], core))
    return radius
