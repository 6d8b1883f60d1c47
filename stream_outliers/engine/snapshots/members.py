"""Stored records, taken apart by name and put together as this release lays them out."""

from typing import Any, TypeAlias

import numpy as np

# By name: further members, or an array whose first axis runs over the records.
Members: TypeAlias = dict[str, Any]


class StateError(ValueError):
    """Saved state that this engine cannot use."""


def members_of(records: np.ndarray) -> Any:
    if records.dtype.names is None:
        return records
    return {name: members_of(records[name]) for name in records.dtype.names}


def copy_members(stored: Any, target: np.ndarray, path: str) -> None:
    """A member that was not stored stays fresh. One that has no place, or changed, is refused."""
    if isinstance(stored, dict):
        for name, member in stored.items():
            if name not in (target.dtype.names or ()):
                raise StateError(f"this release has no place for its {path}.{name}")
            copy_members(member, target[name], f"{path}.{name}")
    elif stored.shape == target.shape and np.can_cast(stored.dtype, target.dtype):
        target[...] = stored
    else:
        raise StateError(f"its {path} has another type or size than in this release")
