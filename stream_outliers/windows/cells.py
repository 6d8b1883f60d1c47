"""A cell is what one key did in one window: its number of events, and a total for each field."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.batch import MAX_FIELDS, OFFSET_BITS
from stream_outliers.engine.snapshots.frames import Records
from stream_outliers.engine.snapshots.members import copy_members, members_of
from stream_outliers.formats.cells.columns import distinct

HEAD = np.dtype(
    [
        ("window", "i8"),
        ("events", "i8"),
        ("unsent", "i8"),  # of those, the ones that no earlier copy of the cell held
        ("time", "f8"),  # of the latest event, and its position
        ("position", "i8"),
    ]
)
NUMBER, TOTAL, SQUARES = range(SUMS := 3)


class Stored(msgspec.Struct):
    """Cells in a message or a snapshot. Text is its distinct values, and an index for each cell."""

    heads: Records
    keys: tuple[list[str | None], bytes]
    fields: tuple[str, ...]
    sums: bytes
    texts: dict[str, tuple[list[str | None], bytes]]


@dataclass(slots=True)
class Cells:
    heads: np.ndarray
    keys: np.ndarray
    fields: tuple[str, ...]
    sums: Floats  # (cells, fields, SUMS): the NUMBER of values, their TOTAL, and that of SQUARES
    texts: dict[str, np.ndarray]  # the context of the latest event

    def __len__(self) -> int:
        return len(self.heads)

    @property
    def nbytes(self) -> int:
        return self.heads.nbytes + self.sums.nbytes + len(self) * 32 * (1 + len(self.texts))

    def take(self, rows: Ints | Flags | slice) -> Self:
        texts = {name: column[rows] for name, column in self.texts.items()}
        return replace(
            self, heads=self.heads[rows], keys=self.keys[rows], sums=self.sums[rows], texts=texts
        )

    def stored(self) -> Stored:
        texts = {name: _coded(column) for name, column in self.texts.items()}
        sums = self.sums.astype("<f8", copy=False).tobytes()
        return Stored(Records.of(self.heads), _coded(self.keys), self.fields, sums, texts)


def restored(stored: Stored) -> Cells:
    """Raises ValueError or IndexError if the parts do not fit together."""
    heads = restored_records(stored.heads, HEAD, "cell")
    sums = np.frombuffer(stored.sums, "<f8").reshape(len(heads), len(stored.fields), SUMS)
    texts = {name: _decoded(*coded, len(heads)) for name, coded in stored.texts.items()}
    return Cells(heads, _decoded(*stored.keys, len(heads)), stored.fields, sums.copy(), texts)


def restored_records(stored: Records, kind: np.dtype, part: str) -> np.ndarray:
    records = np.zeros(len(old := stored.array()), kind)
    copy_members(members_of(old), records, part)
    return records


def _coded(column: np.ndarray) -> tuple[list[str | None], bytes]:
    names, codes = distinct(column.tolist())
    return names, codes.astype("<i4").tobytes()


def _decoded(names: list[str | None], codes: bytes, length: int) -> np.ndarray:
    return np.array(names, object)[np.frombuffer(codes, "<i4").reshape(length)]


def no_cells() -> Cells:
    return Cells(np.zeros(0, HEAD), np.zeros(0, object), (), np.zeros((0, 0, SUMS)), {})


def joined(parts: Sequence[Cells]) -> Cells:
    if len(parts := [part for part in parts if len(part)]) < 2:
        return parts[0] if parts else no_cells()
    fields = tuple(dict.fromkeys(name for part in parts for name in part.fields))[:MAX_FIELDS]
    column = {name: index for index, name in enumerate(fields)}
    sums, start = np.zeros((sum(map(len, parts)), len(fields), SUMS)), 0
    for part in parts:
        kept = [index for index, name in enumerate(part.fields) if name in column]
        sums[start : start + len(part), [column[part.fields[at]] for at in kept]] = part.sums[
            :, kept
        ]
        start += len(part)
    texts = {
        name: np.concatenate(
            [part.texts.get(name, np.full(len(part), "", object)) for part in parts]
        )
        for name in {name for part in parts for name in part.texts}
    }
    heads, keys = (np.concatenate([getattr(p, name) for p in parts]) for name in ("heads", "keys"))
    return Cells(heads, keys, fields, sums, texts)


def merged(cells: Cells, windows: Ints) -> Cells:
    """One cell for each key in each of `windows`, in the order of windows and then of names.

    A cell only grows, so of a source's copies of one, the fullest counts. Sources are added up in
    a fixed order. The result is therefore the same however the cells came, and however often.
    """
    if not len(cells):
        return cells
    heads, (identity, order) = cells.heads, _sorted(cells, windows)
    order = order[_differs(identity[:, order])]
    is_first = _differs(identity[2:, order])
    starts = np.flatnonzero(is_first)
    latest = order[np.lexsort((heads["time"][order], np.cumsum(is_first)))]
    result = cells.take(latest[np.append(starts[1:], len(order)) - 1])
    result.heads["window"] = windows[order[starts]]
    result.heads["events"] = np.add.reduceat(heads["events"][order], starts)
    result.sums = np.add.reduceat(cells.sums[order], starts)
    return result


def fullest(cells: Cells) -> Cells:
    """Of a source's copies of each cell, the one that counts."""
    identity, order = _sorted(cells, cells.heads["window"])
    starts = np.flatnonzero(_differs(identity[:, order]))
    result = cells.take(order[starts])
    result.heads["unsent"] = np.add.reduceat(cells.heads["unsent"][order], starts)
    return result


def _sorted(cells: Cells, windows: Ints) -> tuple[Ints, Ints]:
    """What tells the cells apart, and an order in which the fullest of its copies leads."""
    names, codes = distinct(cells.keys.tolist())
    ranks = np.argsort(sorted(range(len(names)), key=lambda code: names[code] or ""))[codes]
    heads = cells.heads
    identity = np.array([heads["position"] >> OFFSET_BITS, heads["window"], ranks, windows])
    return identity, np.lexsort((-heads["events"], *identity))


def _differs(rows: Ints) -> Flags:
    """For each column: is it the first, or unlike the one before?"""
    return np.append(True, (rows[:, 1:] != rows[:, :-1]).any(axis=0))
