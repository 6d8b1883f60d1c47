"""Record types, in which all stored state is declared."""

from typing import Any

import numpy as np

NOTHING = np.dtype([])


def record_type(**members: Any) -> np.dtype:
    """The members back to back, in order. Those that take no room are left out."""
    return np.dtype([(name, kind) for name, kind in members.items() if np.dtype(kind).itemsize])


def followed_by(
    head: np.dtype, members: dict[str, np.dtype], alignment: int
) -> tuple[np.dtype, tuple[int, ...]]:
    """A record with further members, each at a multiple of `alignment`, and their offsets."""
    placed: Any = dict(head.fields or {})
    end = head.itemsize
    for name, kind in members.items():
        placed[name] = kind, end + -end % alignment
        end = placed[name][1] + kind.itemsize
    return np.dtype(placed), tuple(placed[name][1] for name in members)


def offset_of(record: np.dtype, member: str) -> int:
    return int(record.fields[member][1]) if record.fields and member in record.fields else 0
