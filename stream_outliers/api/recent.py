"""The latest scored rows, within a number of bytes."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from stream_outliers.results.report.piece import Piece
from stream_outliers.results.report.spool import Events

_SMALL_CELLS = 4096  # smaller pieces are joined, as each costs more than its rows do
_PIECE_BYTES, _NAME_BYTES = 2048, 64  # what Python takes for its objects, roughly


class RecentRows:
    def __init__(self, most_bytes: float) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self.is_whole = True  # no row has been dropped
        self._pieces: deque[tuple[Piece, int]] = deque()  # each with its size

    def __iter__(self) -> Iterator[Piece]:
        return (piece for piece, _ in self._pieces)

    def add(self, piece: Piece) -> None:
        if self._pieces and _are_small(last := self._pieces[-1][0], piece):
            self._bytes -= self._pieces.pop()[1]
            piece = _joined(last, piece)
        self._pieces.append(self._counted(piece))
        while self._bytes > self._most_bytes:
            oldest, size = self._pieces.popleft()
            self._bytes, self.is_whole = self._bytes - size, False
            # A cut is a copy, so it leaves some room, and the next row needs none.
            share = (0.9 * self._most_bytes - self._bytes) / size
            if (rows := int(share * len(oldest.events.key))) > 0:
                self._pieces.appendleft(self._counted(_last(oldest, rows)))

    def _counted(self, piece: Piece) -> tuple[Piece, int]:
        names = len(piece.keys) + len(piece.groups) + len(piece.fields)
        size = _PIECE_BYTES + _NAME_BYTES * names + sum(map(len, filter(None, piece.keys)))
        size += sum(column.nbytes for column in piece.events)
        self._bytes += size
        return piece, size


def _are_small(one: Piece, other: Piece) -> bool:
    rows = len(one.events.key) + len(other.events.key)
    return rows * (4 + len({*one.fields, *other.fields})) <= _SMALL_CELLS


def _joined(one: Piece, other: Piece) -> Piece:
    fields = (
        one.fields if one.fields == other.fields else tuple(sorted({*one.fields, *other.fields}))
    )
    codes = {key: code for code, key in enumerate(one.keys)}
    new = [key for key in dict.fromkeys(other.keys) if key not in codes]
    codes |= {key: code for code, key in enumerate(new, len(one.keys))}
    recoded = np.array([codes[key] for key in other.keys])[other.events.key]
    pairs = zip(_widened(one, fields), _widened(other, fields)._replace(key=recoded), strict=True)
    events = Events._make(map(np.concatenate, pairs))
    return Piece(fields, [*one.keys, *new], one.groups | other.groups, events)


def _widened(piece: Piece, fields: tuple[str, ...]) -> Events:
    if piece.fields == fields:
        return piece.events
    events = piece.events
    wide = np.full((3, len(events.key), len(fields)), np.nan)
    wide[:, :, list(map(fields.index, piece.fields))] = events.values, events.low, events.high
    return events._replace(values=wide[0], low=wide[1], high=wide[2])


def _last(piece: Piece, rows: int) -> Piece:
    events = Events._make(column[-rows:].copy() for column in piece.events)
    used, codes = np.unique(events.key, return_inverse=True)
    keys = [piece.keys[code] for code in used.tolist()]
    groups = {key: piece.groups[key] for key in keys if key in piece.groups}
    return Piece(piece.fields, keys, groups, events._replace(key=codes))
