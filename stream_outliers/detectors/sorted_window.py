"""The latest values twice over: a ring in arrival order, and an ascending copy.

The caller owns both arrays, of one length and any float type, and the count of values seen.
The window is `ordered[:min(seen, len(ring))]`.
"""

from math import inf

from stream_outliers.arrays import Reals
from stream_outliers.jit import choose, inlined, kernel, move_items, unsigned


@kernel
def count_below(ordered: Reals, value: float) -> int:
    """How many of the ascending values are less than `value`."""
    base, length = 0, len(ordered)
    if length == 0:
        return 0
    while length > 1:
        half = length >> 1
        base = choose(ordered[unsigned(base + half)] < value, base + half, base)
        length -= half
    return base + (ordered[unsigned(base)] < value)


@inlined
def replace(ordered: Reals, count: int, free: int, value: float) -> int:
    """Put a value among `count` ascending ones, closing up place `free`. Returns its place."""
    place = count_below(ordered[:count], value)
    rising = place > free
    place -= rising
    target = choose(rising, free, place + 1)
    move_items(ordered, target, choose(rising, free + 1, place), abs(place - free))
    ordered[unsigned(place)] = value
    return place


@kernel
def slide(ring: Reals, ordered: Reals, seen: int, value: float) -> None:
    """Add the value that follows `seen` others, evicting the oldest from a full window."""
    size = len(ring)
    slot = unsigned(seen) % unsigned(size)
    free = seen if seen < size else count_below(ordered, ring[slot])
    ring[slot] = value
    replace(ordered, min(seen, size), free, ring[slot])  # as rounded to the window's type


@inlined
def slide_few(ring: Reals, ordered: Reals, seen: int, value: float) -> None:
    """`slide` for a full window of a few values, where one pass costs less than two searches."""
    slot, below = unsigned(seen) % unsigned(len(ring)), -inf
    leaving, ring[slot] = ring[slot], value
    for place in range(len(ring) - 1):
        kept = choose(ordered[place] < leaving, ordered[place], ordered[place + 1])
        lesser = kept if kept < value else value
        ordered[place], below = below if below > lesser else lesser, kept
    ordered[len(ring) - 1] = below if below > value else value


@kernel
def quantile(ordered: Reals, share: float) -> float:
    """The linearly interpolated quantile of at least one ascending value."""
    position = share * (len(ordered) - 1)
    below = int(position)
    lower, upper = ordered[unsigned(below)], ordered[unsigned(min(below + 1, len(ordered) - 1))]
    return lower + (position - below) * (upper - lower)


@kernel
def nearest_stretch(ordered: Reals, value: float, count: int) -> int:
    """Where the `count` values nearest to `value` start; they are always adjacent."""
    base, length = 0, len(ordered) - count + 1
    while length > 1:
        half = length >> 1
        before = base + half - 1
        further = value - ordered[unsigned(before)] > ordered[unsigned(before + count)] - value
        base = choose(further, base + half, base)
        length -= half
    return base


@kernel
def kth_gap(ordered: Reals, value: float, k: int) -> float:
    """The distance from `value` to its k-th nearest. Needs 1 <= k <= len(ordered)."""
    start = nearest_stretch(ordered, value, k)
    return max(value - ordered[unsigned(start)], ordered[unsigned(start + k - 1)] - value)


@kernel
def median_deviation(ordered: Reals, median: float) -> float:
    """The median distance of the ascending values from their `median`."""
    size = len(ordered)
    count = (size + 1) >> 1
    start = nearest_stretch(ordered, median, count)
    end = start + count
    inner = max(median - ordered[unsigned(start)], ordered[unsigned(end - 1)] - median)
    if size & 1:
        return inner
    left = median - ordered[unsigned(start - 1)] if start else ordered[unsigned(end)] - median
    right = ordered[unsigned(end)] - median if end < size else left
    return (inner + min(left, right)) / 2
