"""Fewer points that draw the same picture: each bucket of events keeps its extremes."""

from typing import NamedTuple, Self

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints

POINTS_PER_BUCKET = 2  # and a third, rarely, for a value outside its band
_PILE_BEFORE_THINNING = 200_000


class Points(NamedTuple):
    """Points of one field, for any number of keys."""

    bucket: Ints
    x: Floats
    value: Floats
    low: Floats
    high: Floats

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)._make(column[rows] for column in self)


def thin(points: Points) -> Points:
    """The `extremes`, in bucket order.

    Thinning them again with more points gives what thinning them all at once would.
    """
    if not len(points.bucket):
        return points
    points = points.take(np.argsort(points.bucket, kind="stable"))
    return points.take(extremes(points))


def extremes(points: Points) -> Flags:
    """Of each bucket in turn: the lowest value, the highest, and the farthest outside its band."""
    is_first = np.diff(points.bucket, prepend=-1) != 0
    starts, group = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    excess = np.fmax(points.low - points.value, points.value - points.high)
    keep = np.zeros(len(group), bool)
    for measure in (points.value, -points.value, np.where(excess > 0, excess, np.nan)):
        best = np.flatnonzero(measure == np.fmax.reduceat(measure, starts)[group])
        keep[best[np.diff(group[best], prepend=-1) != 0]] = True
    return keep


class Pile:
    """Collects points, thinning them often enough that memory follows the number of buckets."""

    def __init__(self) -> None:
        self._parts = [Points(np.empty(0, np.int64), *np.empty((4, 0)))]
        self._room = _PILE_BEFORE_THINNING

    def add(self, points: Points) -> None:
        """Points without a value are left out."""
        points = points.take(~np.isnan(points.value))
        self._parts.append(points)
        self._room -= len(points.bucket)
        if self._room < 0:
            self._parts = [self.thinned()]
            self._room = max(len(self._parts[0].bucket), _PILE_BEFORE_THINNING)

    def thinned(self) -> Points:
        return thin(Points(*map(np.concatenate, zip(*self._parts, strict=True))))
