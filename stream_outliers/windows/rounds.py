"""Without `every`, a group's windows last as long as its members' usual interval."""

from math import inf

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.formats.cells.columns import distinct
from stream_outliers.windows.cells import Cells, joined, merged, no_cells

_READINGS = 8  # of some member, to tell the interval
_ROUND_LENGTHS = np.array(
    [1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30]
    + [60 * minutes for minutes in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24, 48, 168)]
)
_EARLY = 0.1  # of a round: a reading that is meant for its start may come a little before


class Rounds:
    """Takes cells of a second, and gives out those of whole rounds, indexed by their end."""

    def __init__(self, group_name: str | None) -> None:
        self._group_name = group_name
        self.lengths: dict[str, int] = {}  # by group, in seconds
        self.waiting, self._next_end = no_cells(), -inf

    def take(self, cells: Cells, before: int, closed: int) -> tuple[Cells, int]:
        """The rounds that end after `before` and by `closed`, and how many events are too late."""
        cells = joined([self.waiting, cells])
        groups, codes = distinct(self._groups(cells))
        was_known = np.array([group in self.lengths for group in groups], bool)
        if not was_known.all():
            self._learn(cells, groups, codes, was_known)
        lengths = np.array([self.lengths.get(group, inf) for group in groups])[codes]
        early = np.floor(_EARLY * np.where(lengths < inf, lengths, 0))
        ends = (np.floor((cells.heads["window"] + early) / lengths) + 1) * lengths
        is_late = (ends <= before) & was_known[codes]
        due = (ends <= closed) & ~is_late
        self.waiting, self._next_end = (
            cells.take(ends > closed),
            ends[ends > closed].min(initial=inf),
        )
        late = int(cells.heads["unsent"][is_late].sum())
        return merged(cells.take(due), ends[due].astype(np.int64)), late

    def is_due(self, closed: int) -> bool:
        """Whether a round that is waiting could end by then."""
        return bool(len(self.waiting)) and closed >= self._next_end

    def lengths_of(self, cells: Cells) -> Ints:
        """For cells that `take` gave out."""
        return np.fromiter(map(self.lengths.__getitem__, self._groups(cells)), np.int64, len(cells))

    def shrink_to(self, most_bytes: float) -> int:
        """Keys that never come again would wait for ever. Returns how many events are given up."""
        if (cells := self.waiting).nbytes <= most_bytes:
            return 0
        order = np.argsort(cells.heads["window"], kind="stable")
        self.waiting = cells.take(order[len(order) // 2 :])
        return int(cells.heads["unsent"][order[: len(order) // 2]].sum())

    def _groups(self, cells: Cells) -> list[str]:
        column = cells.texts.get(self._group_name or "")
        return [""] * len(cells) if column is None else column.tolist()

    def _learn(self, cells: Cells, groups: list[str], codes: Ints, is_known: Flags) -> None:
        """From the first readings alone, so that it does not matter how many more have come."""
        rows = np.flatnonzero(~is_known[codes])
        keys = distinct(cells.keys[rows].tolist())[1]
        columns = np.column_stack([codes[rows], keys, cells.heads["window"][rows]])
        group, key, second = np.unique(columns, axis=0).T
        follows = np.append(False, (key[1:] == key[:-1]) & (group[1:] == group[:-1]))
        places = np.arange(len(key))
        enough = places - np.maximum.accumulate(np.where(follows, 0, places)) == _READINGS - 1
        gaps = np.diff(second, prepend=0)
        for code in np.unique(group[enough]).tolist():
            own = slice(*np.searchsorted(group, [code, code + 1]))
            first = follows[own] & (second[own] <= second[own][enough[own]].min())
            self.lengths[groups[code]] = _round_length(gaps[own][first], key[own][first])


def _round_length(gaps: Ints, keys: Ints) -> int:
    """Each member has one say, however often it reports."""
    own: list[Floats] = np.split(gaps.astype(float), np.flatnonzero(np.diff(keys)) + 1)
    usual = np.median([np.sort(each)[len(each) // 2] for each in own])
    return int(
        _ROUND_LENGTHS[min(np.searchsorted(_ROUND_LENGTHS, 0.9 * usual), len(_ROUND_LENGTHS) - 1)]
    )
