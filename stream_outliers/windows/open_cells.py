"""The cells of one source's open windows, in a hash table that events are added to."""

from itertools import repeat

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.batch import LARGEST, MAX_FIELDS, OFFSET_BITS, Batch
from stream_outliers.jit import kernel
from stream_outliers.windows.cells import HEAD, NUMBER, SQUARES, TOTAL, Cells

_KEY_BITS = 24
_NO_ROOM = -1
_CELLS_PER_KEY = 4  # at the limit
_KEY_BYTES = 150


@kernel
def _find_or_add(table: Ints, ids: Ints, size: int, room: int, wanted: Ints, found: Ints) -> int:
    """`table` holds places in `ids`, of which `size` are in use. Returns their new number."""
    mask = len(table) - 1
    for row in range(len(wanted)):
        at = (
            np.int64(np.uint64(wanted[row]) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
        )
        while table[at] >= 0 and ids[table[at]] != wanted[row]:
            at = (at + 1) & mask
        if table[at] < 0 and size < room:
            table[at], ids[size] = size, wanted[row]
            size += 1
        found[row] = table[at]
    return size


@kernel
def _add(
    heads: np.ndarray,
    sums: Floats,
    cells: Ints,
    windows: Ints,
    times: Floats,
    positions: Ints,
    values: Floats,
    columns: Ints,
    is_latest: Flags,
) -> None:
    for row in range(len(cells)):
        if cells[row] == _NO_ROOM:
            continue
        head = heads[cells[row]]
        is_latest[row] = head.events == 0 or times[row] >= head.time
        if is_latest[row]:
            head.window, head.time, head.position = windows[row], times[row], positions[row]
        head.events, head.unsent = head.events + 1, head.unsent + 1
        for index in range(len(columns)):
            if columns[index] != _NO_ROOM and not np.isnan(values[row, index]):
                value = min(max(values[row, index], -LARGEST), LARGEST)
                sums[cells[row], columns[index], NUMBER] += 1
                sums[cells[row], columns[index], TOTAL] += value
                sums[cells[row], columns[index], SQUARES] += value * value


class OpenCells:
    """When it is full, keys that have come before keep their place, and new ones find none."""

    _size: int
    _sums: Floats
    _texts: dict[str, np.ndarray]
    _ids: Ints  # of each cell: its window, and the number of its key
    _table: Ints

    def __init__(self, source: int, cells: Cells) -> None:
        self._source = source
        self._numbers: dict[str | None, int] = {}
        self._names = np.zeros(0, object)  # by number
        self._closed = np.zeros(0, np.int64)  # for each, how many of its cells have closed of late
        self._tidy_at = 1024
        self._replace(cells, self._number(cells.keys.tolist(), len(cells)))

    @property
    def cells(self) -> Cells:
        """A view, but for the keys."""
        texts = {name: column[: self._size] for name, column in self._texts.items()}
        heads, sums, keys = self._heads[: self._size], self._sums[: self._size], self._key_numbers
        return Cells(heads, self._names[keys], tuple(self._columns), sums, texts)

    @property
    def nbytes(self) -> int:
        return self._size * self._cell_bytes + len(self._names) * _KEY_BYTES

    def add(self, batch: Batch, windows: Ints, most_bytes: float) -> int:
        """Returns how many of the events found no room."""
        per_key = _KEY_BYTES + _CELLS_PER_KEY * self._cell_bytes
        most_keys = min(int(most_bytes / per_key), (1 << _KEY_BITS) - 1)
        used = np.flatnonzero(np.bincount(batch.key_codes, minlength=len(batch.keys)))
        numbers = np.empty(len(batch.keys), np.int64)
        numbers[used] = self._number(list(map(batch.keys.__getitem__, used.tolist())), most_keys)
        if (unknown := (numbers := numbers[batch.key_codes]) == _NO_ROOM).any():
            batch, windows, numbers = batch.take(~unknown), windows[~unknown], numbers[~unknown]
        self._tidy_at = min(self._tidy_at, most_keys)
        columns = np.array(list(map(self._column, batch.fields)), np.int64)
        self._reserve(self._size + len(batch))
        cells, is_latest = np.empty(len(batch), np.int64), np.zeros(len(batch), np.bool_)
        wanted, room = windows << _KEY_BITS | numbers, _CELLS_PER_KEY * most_keys
        self._size = _find_or_add(self._table, self._ids, self._size, room, wanted, cells)
        _add(
            self._heads, self._sums, cells, windows, batch.times,
            batch.positions | self._source << OFFSET_BITS,
            np.require(batch.values, np.float64, ["C", "W"]), columns, is_latest,
        )  # fmt: skip
        for name, column in batch.texts.items():
            if name not in self._texts:
                self._texts[name] = np.full(len(self._heads), "", object)
            self._texts[name][cells[is_latest]] = column[is_latest]
        return int(np.count_nonzero(unknown) + np.count_nonzero(cells == _NO_ROOM))

    def close(self, before: int) -> Cells:
        """Take out the cells of earlier windows."""
        cells, numbers = self.cells, self._key_numbers
        closing = cells.heads["window"] < before
        closed = cells.take(closing)
        if len(closed):
            np.add.at(self._closed, numbers[closing], 1)
            self._replace(cells.take(~closing), self._tidied(numbers[~closing]))
        return closed

    def unsent(self) -> Cells:
        """A copy of the cells that have changed since the last call."""
        cells = self.cells
        changed = cells.take(cells.heads["unsent"] > 0)
        cells.heads["unsent"] = 0
        return changed

    @property
    def _key_numbers(self) -> Ints:
        return self._ids[: self._size] & (1 << _KEY_BITS) - 1

    @property
    def _cell_bytes(self) -> int:
        return 2 * (HEAD.itemsize + 32 + 24 * len(self._columns) + 40 * len(self._texts))

    def _number(self, names: list[str | None], most: int) -> Ints:
        known = self._numbers
        numbers = np.fromiter(map(known.get, names, repeat(_NO_ROOM)), np.int64, len(names))
        if len(unknown := np.flatnonzero(numbers == _NO_ROOM)) and len(known) < most:
            named = [names[at] for at in unknown.tolist()]
            new = list(dict.fromkeys(named))[: most - len(known)]
            known.update(zip(new, range(len(known), most), strict=False))
            self._names = np.append(self._names, np.array(new, object))
            self._closed = np.append(self._closed, np.zeros(len(new), np.int64))
            numbers[unknown] = [known.get(name, _NO_ROOM) for name in named]
        return numbers

    def _tidied(self, in_use: Ints) -> Ints:
        """Now and then, forget the keys that came only once. Returns the others' new numbers."""
        if len(self._names) < self._tidy_at:
            return in_use
        kept = self._closed > 1
        kept[in_use] = True
        self._names, self._closed = self._names[kept], np.minimum(self._closed[kept] - 1, 64)
        self._numbers = {name: number for number, name in enumerate(self._names.tolist())}
        self._tidy_at = 2 * len(self._names) + 1024
        return (np.cumsum(kept) - 1)[in_use]

    def _column(self, name: str) -> int:
        if name not in self._columns and len(self._columns) < MAX_FIELDS:
            self._columns[name] = len(self._columns)
            self._sums = np.pad(self._sums, ((0, 0), (0, 1), (0, 0)))
        return self._columns.get(name, _NO_ROOM)

    def _replace(self, cells: Cells, numbers: Ints) -> None:
        used = np.flatnonzero(cells.sums[:, :, NUMBER].any(axis=0))
        self._columns = {cells.fields[at]: index for index, at in enumerate(used.tolist())}
        self._heads, self._sums, self._texts = cells.heads, cells.sums[:, used], cells.texts
        self._ids, self._size = cells.heads["window"] << _KEY_BITS | numbers, len(cells)
        self._table = np.zeros(0, np.int64)

    def _reserve(self, count: int) -> None:
        if count <= len(self._heads) and len(self._table):
            return
        size, room = self._size, count + count // 2 + 1

        def grown(old: np.ndarray) -> np.ndarray:
            new = np.zeros((room, *old.shape[1:]), old.dtype)
            new[:size] = old[:size]
            return new

        self._heads, self._sums, self._ids = map(grown, (self._heads, self._sums, self._ids))
        self._texts = {name: grown(column) for name, column in self._texts.items()}
        for column in self._texts.values():
            column[size:] = ""
        self._table = np.full(1 << (2 * room).bit_length(), _NO_ROOM)
        _find_or_add(self._table, self._ids, 0, room, self._ids[:size], np.empty(size, np.int64))
