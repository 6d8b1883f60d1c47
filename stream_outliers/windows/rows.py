"""From closed cells to a row for each window of each key, empty windows included."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.config.stream import Stream
from stream_outliers.engine.stats import EngineStats
from stream_outliers.windows.cells import NUMBER, SUMS, TOTAL, Cells, no_cells
from stream_outliers.windows.grid import Grid
from stream_outliers.windows.series import ABSENT, Series

log = logging.getLogger(__name__)

_DAY = 86_400
_LIFETIME = 30 * _DAY
_LEAST_WINDOWS = 32  # that a key is awaited for
_LONGEST_GAP = 10_000  # windows without any event at all; the rest of such a gap is passed over
_MOST_VALUES = 1 << 17  # in one go


@dataclass
class Rows:
    """In the order of time, and then of names. `expired` are to be forgotten first."""

    expired: list[str | None]
    slots: Ints
    starts: Floats
    ends: Floats
    sums: Floats  # by the series' fields
    positions: Ints
    texts: dict[str, np.ndarray]


class RowMaker:
    """A key is awaited for a day for each window in which it has had events, up to its expiry."""

    def __init__(self, stream: Stream, series: Series, stats: EngineStats) -> None:
        self.stream, self._series, self._stats, self._grid = stream, series, stats, Grid(stream)

    def of_windows(self, cells: Cells, first: int, closed: int, most_keys: int) -> Iterator[Rows]:
        """For the windows from `first` to just before `closed`, of which these are the cells."""
        series, windows = self._series, cells.heads["window"]
        while True:
            expired, start = series.expire(first), int(np.searchsorted(windows, first))
            live = series.heads[series.heads["busy"] > 0]
            gap_ends = int(live["last"].max(initial=first - _LONGEST_GAP - 1)) + _LONGEST_GAP + 1
            if first >= gap_ends:
                first = int(windows[start]) if start < len(cells) else closed
                expired, gap_ends = expired + series.expire(first), first + _LONGEST_GAP
                live = series.heads[series.heads["busy"] > 0]
            if first >= closed:
                if expired:
                    yield self._filled(
                        expired, no_cells(), np.zeros(0, np.int64), np.array([first])
                    )
                return
            room = _MOST_VALUES // (len(series.fields) + 1)
            crowd = windows[start + room // 8] if start + room // 8 < len(cells) else closed
            stop = min(closed, gap_ends, self._next_expiry(first) + 1, max(crowd, first + 1))
            arrivals = len(set(cells.keys[start : np.searchsorted(windows, stop)].tolist()))
            stop = min(stop, first + 1 + room // (len(live) + arrivals + 1))
            own = cells.take(slice(start, np.searchsorted(windows, stop)))
            yield self._filled(
                expired, *self._admit(own, most_keys)[:2], np.arange(first, stop + 1)
            )
            first = stop

    def of_rounds(self, cells: Cells, lengths: Ints, most_keys: int) -> Iterator[Rows]:
        """A member that has not reported has no row. `lengths` are those of the cells' rounds."""
        ends, start = cells.heads["window"], 0
        while start < len(cells):
            expired = self._series.expire(first := int(ends[start]))
            last = ends[min(start + _MOST_VALUES // (len(cells.fields) + 1), len(cells) - 1)]
            stop = np.searchsorted(ends, min(last, self._next_expiry(first)), "right")
            rows, start = slice(start, stop), int(stop)
            own, slots, kept = self._admit(cells.take(rows), most_keys)
            times, seconds, each = own.heads["window"], lengths[rows][kept], np.arange(len(own))
            edges = np.array([times - seconds, times], float)
            made = self._rows(expired, own, slots, edges, each, each)
            self._remember(own, slots, seconds)
            yield made

    def _next_expiry(self, first: int) -> int:
        """No key may expire within a piece, or the result would depend on how they are cut."""
        heads, of_new_key = self._series.heads, first + self._lifetimes(np.ones(1, int))[0]
        return int(heads["expires"][heads["busy"] > 0].min(initial=of_new_key))

    def _admit(self, cells: Cells, most_keys: int) -> tuple[Cells, Ints, Flags]:
        slots = self._series.slots(cells.keys.tolist(), most_keys + self._series.groups)
        kept = slots != ABSENT
        if left_out := int(cells.heads["events"][~kept].sum()):
            self._stats.crowded_out += left_out
            log.warning(
                "%s: %d events of new keys are left out, as the memory budget holds only %d keys; "
                "choose a coarser --key, or raise memory_mb",
                self.stream.name or "windows", left_out, most_keys,
            )  # fmt: skip
        return cells.take(kept), slots[kept], kept

    def _filled(self, expired: list[str | None], cells: Cells, slots: Ints, edges: Ints) -> Rows:
        series, keys = self._series, self._series.by_name()
        columns = np.empty(len(series.heads), np.int64)
        columns[keys] = np.arange(len(keys))
        own = np.full((len(edges) - 1, len(keys)), ABSENT)
        own[cells.heads["window"] - edges[0], columns[slots]] = np.arange(len(cells))
        latest = np.maximum.accumulate(own)
        window, column = np.nonzero((latest != ABSENT) | (series.heads["busy"][keys] > 0))
        times = self._grid.starts(edges)[np.array([window, window + 1])]
        cell, last_cell = own[window, column], latest[window, column]
        rows = self._rows(expired, cells, keys[column], times, cell, last_cell)
        self._remember(cells, slots, np.ones(len(cells), np.int64))
        return rows

    def _rows(
        self,
        expired: list[str | None],
        cells: Cells,
        slots: Ints,
        edges: Floats,
        own: Ints,
        latest: Ints,
    ) -> Rows:
        """`own` is each row's cell, and `latest` its key's latest so far. Either may be ABSENT."""
        series, is_new = self._series, latest != ABSENT
        numbers = series.numbers(cells.fields)
        by_cell = np.zeros((len(cells) + 1, len(series.fields), SUMS))  # ABSENT finds the last
        by_cell[:-1, numbers[numbers != ABSENT]] = cells.sums[:, numbers != ABSENT]
        if series.counts:
            by_cell[:-1, 0, NUMBER] = by_cell[:-1, 0, TOTAL] = cells.heads["events"]
        positions, texts = series.heads["position"][slots], {}
        positions[is_new] = cells.heads["position"][latest[is_new]]
        for name in self.stream.context_names:
            known = series.texts.get(name)
            texts[name] = np.full(len(slots), "", object) if known is None else known[slots]
            texts[name][is_new] = cells.texts[name][latest[is_new]] if name in cells.texts else ""
        return Rows(expired, slots, edges[0], edges[1], by_cell[own], positions, texts)

    def _remember(self, cells: Cells, slots: Ints, lengths: Ints) -> None:
        """`lengths` are those of the cells' windows, in steps of the grid."""
        heads, windows = self._series.heads, cells.heads["window"]
        np.add.at(heads["busy"], slots, 1)
        heads["last"][slots], heads["position"][slots] = windows, cells.heads["position"]
        heads["expires"][slots] = windows + self._lifetimes(heads["busy"][slots], lengths)
        self._series.note_texts(slots, cells.texts)

    def _lifetimes(self, busy: Ints, lengths: Ints | int = 1) -> Ints:
        stream, every = self.stream, self._grid.every
        seconds = np.maximum(np.minimum(busy * _DAY, _LIFETIME), _LEAST_WINDOWS * lengths * every)
        if stream.expire_after:
            seconds = np.full(len(busy), stream.expire_after)
        return np.ceil(seconds / every).astype(np.int64)
