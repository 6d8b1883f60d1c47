"""Telling a source that is idle, and must stall no window, from one that lags, and must."""

from collections import deque
from math import inf
from typing import NamedTuple

from stream_outliers.windows.merger import Standing
from stream_outliers.windows.messages import Tick

IDLE_SECONDS = 10.0
_WRONG_CLOCK = 86_400.0  # a source that stays this far behind the others has one


class _Look(NamedTuple):
    at: float
    front: float
    reaches: list[float]
    flushed: list[int]
    ends: list[int | None]


class IdleWatch:
    """A source is idle if its time stands still, and all that its log holds has been merged.

    That follows from offsets, so a worker that is slow or dead never passes for an idle one. The
    others' time then counts for it as it was some seconds before, as producers take their turns.
    While all are idle, time passes by the wall clock.
    """

    def __init__(self) -> None:
        self._looks: deque[_Look] = deque()
        self._time = -inf
        self.all_are_idle = False

    def look(
        self, now: float, wall_time: float, standing: Standing, ends: list[int | None] | None
    ) -> Tick | None:
        """`ends` are those of the sources' logs, as far as they are known just now."""
        looks, sources, were_idle = self._looks, standing.sources, self.all_are_idle
        self.all_are_idle = False
        if ends is None or (looks and len(looks[0].reaches) != len(sources)):
            looks.clear()
        if ends is None or not sources:
            return None
        reaches, flushed = [each.reach for each in sources], [each.flushed for each in sources]
        ends = ends + [-1] * (len(sources) - len(ends))  # the topic was made anew, with fewer
        since = now - looks[-1].at if looks else 0.0
        looks.append(_Look(now, _believed(reaches, wall_time), reaches, flushed, ends))
        while len(looks) > 1 and now - looks[1].at >= IDLE_SECONDS:
            looks.popleft()
        if now - looks[0].at < IDLE_SECONDS:
            return None
        idle = [number for number in range(len(sources)) if self._is_idle(number)]
        self.all_are_idle = len(idle) == len(sources)
        self._time += since if were_idle and self.all_are_idle else 0.0
        self._time = max(self._time, looks[0].front, standing.idle_time)
        return Tick(self._time, idle) if idle and self._time > -inf else None

    def _is_idle(self, source: int) -> bool:
        looks = self._looks
        first, middle, last = looks[0], looks[len(looks) // 2], looks[-1]
        before, reach = first.reaches[source], last.reaches[source]
        is_wrong = reach < first.front - _WRONG_CLOCK and reach - before < 2 * (last.at - first.at)
        # Messages that move no clock may keep coming, and then its end is never quite reached.
        end = (middle if last.flushed[source] > middle.flushed[source] else last).ends[source]
        return (reach == before or is_wrong) and end is not None and last.flushed[source] >= end


def _believed(reaches: list[float], wall_time: float) -> float:
    """The latest time, but none in the future unless most sources live there."""
    known = sorted(reach for reach in reaches if reach > -inf)
    if not known:
        return -inf
    return known[-1] if known[(len(known) - 1) // 2] > wall_time else min(known[-1], wall_time)
