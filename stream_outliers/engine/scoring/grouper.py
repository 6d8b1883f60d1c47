"""Arranging a batch's events into groups, each of which a detector scores in one call."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.detectors.contract import Runs
from stream_outliers.engine.keys.blocks import BlockLayout
from stream_outliers.engine.keys.growth import Growth
from stream_outliers.engine.scoring.arrivals import Arrivals
from stream_outliers.engine.scoring.runs import gather, group_by_key
from stream_outliers.engine.state import StreamState
from stream_outliers.engine.timing.order import REPEAT

_MOST_CELLS = 1 << 20  # one very wide key must not widen a whole batch
_CACHED_CELLS = 1 << 16  # of a group whose verdicts stay in the processor's cache


class Group(NamedTuple):
    """Runs of one key's events each. `runs.states` are the addresses of the keys' blocks."""

    layout: BlockLayout  # of every key; in arrival order, of the widest
    slots: Ints
    numbers: Ints  # (runs, width): each key's watched fields, then ABSENT
    runs: Runs
    rows: Ints  # of the batch


class Grouper:
    """A group is valid until the next is asked for, since blocks may move in between."""

    def __init__(self, state: StreamState) -> None:
        self._state, self._growth = state, Growth(state)

    def by_key(self, arrivals: Arrivals) -> Iterator[Group]:
        """All of a key's events together, and many keys of one layout."""
        for slots, bounds, ordered in self._rounds(arrivals):
            layouts = self._state.keys.records["layout"][slots]
            if (layouts == layouts[0]).all():
                yield from self._in_parts(arrivals, layouts[0], slots, bounds, ordered)
                continue
            has_rows = bounds[1] > bounds[0]
            for layout in np.unique(layouts[has_rows]):
                chosen = has_rows & (layouts == layout)
                yield from self._in_parts(
                    arrivals, layout, slots[chosen], bounds[:, chosen], ordered
                )

    def in_arrival_order(self, arrivals: Arrivals) -> Iterator[Group]:
        """A run for each event: keys that share a baseline must not see each other's later ones."""
        for _ in self._rounds(arrivals):
            pass
        blocks, layouts = self._state.blocks, self._state.keys.records["layout"][arrivals.slots]
        widest = layouts[blocks.layout_table["width"][layouts].argmax()]
        ordered, size = np.arange(len(layouts)), _MOST_CELLS // max(blocks.layouts[widest].width, 1)
        for first in range(0, len(ordered), size):
            rows = ordered[first : first + size]
            bounds = np.array([rows, rows + 1])
            yield self._gather(arrivals, widest, arrivals.slots[rows], bounds, ordered)

    def _rounds(self, arrivals: Arrivals) -> Iterator[tuple[Ints, Ints, Ints]]:
        """The slots, bounds and rows of runs. Blocked keys grow between one round and the next."""
        state, rows, columns = self._state, arrivals.rows, arrivals.columns
        pending = np.flatnonzero(rows.timing != REPEAT)
        youth = state.blocks.youth if state.blocks.layouts[0].young else 0
        while len(pending):
            plan = np.empty((5, len(pending) + 1), np.int64)
            layouts = state.blocks.layout_table
            count, deferrals = group_by_key(
                state.keys.records, layouts, state.fields.rules, columns, rows, youth, pending, plan
            )
            slots, starts, blockers, ordered, deferred = plan
            slots, blockers = slots[:count], blockers[:count]
            if deferrals < len(pending):
                yield slots, np.array([starts[:count], starts[1 : count + 1]]), ordered
            if deferrals:
                blocked = blockers >= 0
                self._growth.unblock(slots[blocked], rows.values[blockers[blocked]], columns)
            pending = deferred[:deferrals]

    def _in_parts(
        self, arrivals: Arrivals, layout: int, slots: Ints, bounds: Ints, ordered: Ints
    ) -> Iterator[Group]:
        cells = (bounds[1] - bounds[0]).cumsum() * self._state.blocks.layouts[layout].width
        cuts = {int(cells.searchsorted(limit)) for limit in range(0, cells[-1], _CACHED_CELLS)}
        for first, end in pairwise(sorted({0, *cuts, len(slots)})):
            own = np.ascontiguousarray(bounds[:, first:end])
            yield self._gather(arrivals, layout, slots[first:end], own, ordered)

    def _gather(
        self, arrivals: Arrivals, layout_number: int, slots: Ints, bounds: Ints, ordered: Ints
    ) -> Group:
        state = self._state
        layout, size = state.blocks.layouts[layout_number], int((bounds[1] - bounds[0]).sum())
        runs = Runs(
            np.empty(len(slots), np.int64),
            np.empty(len(slots) + 1, np.int64),
            np.empty((size, layout.width)),
            np.empty(size),
            np.empty(size),
            np.empty(size, np.bool_),
        )
        numbers, rows = np.empty((len(slots), layout.width), np.int64), np.empty(size, np.int64)
        count = gather(
            state.keys.records, state.blocks.layout_table, arrivals.columns,
            arrivals.events, slots, bounds, ordered, runs, numbers, rows,
        )  # fmt: skip
        if count < size:
            runs = Runs._make([*runs[:2], *(column[:count] for column in runs[2:])])
        if state.stream.categories:
            runs = runs._replace(categories=arrivals.categories(rows[:count]))
        return Group(layout, slots, numbers, runs, rows[:count])
