"""The memory budget that a process's streams share, and the choice of keys to evict."""

from pathlib import Path

import numpy as np
import psutil

from stream_outliers.arrays import Floats, Ints

KEY_OVERHEAD_BYTES = 500  # its record, name, index entry and buffer header

_DEFAULT_CAP = 4 << 30
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_YOUNG_SHARE = 1 / 16
_YOUNG_FLOOR = 16 << 20
_EVICT_ABOVE, _EVICT_DOWN_TO = 0.95, 0.90
_STEADY_EVENTS = 1000
_GREATEST_FAVOUR = 128


def machine_memory() -> int:
    """Bytes of memory in the machine or, if less, in the container."""
    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file()]
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdigit, limits))])


class MemoryBudget:
    """Bytes that keys may hold in this process.

    The default is half of the memory, split among the workers, and at most 4 GB.
    """

    def __init__(self, megabytes: float | None = None, workers: int = 1) -> None:
        default = min(machine_memory() // (2 * workers), _DEFAULT_CAP)
        self.limit = default if megabytes is None else int(megabytes * 2**20)
        self.young_limit = max(self.limit * _YOUNG_SHARE, min(_YOUNG_FLOOR, self.limit / 2))
        self.used = self.used_by_young = 0


class Allowance:
    """A share of a budget, for what is kept outside the engines' keys."""

    def __init__(self, budget: MemoryBudget, share: float) -> None:
        self._budget, self.limit, self.used = budget, share * budget.limit, 0

    def use(self, total: int) -> None:
        self._budget.used += total - self.used
        self.used = total


class Account:
    """One stream's part of a budget."""

    def __init__(self, budget: MemoryBudget, beside_block: int = 0) -> None:
        self.budget, self.overhead = budget, KEY_OVERHEAD_BYTES + beside_block
        self.used = self.used_by_young = 0

    def charge(self, keys: int, block_size: int, young: bool) -> None:
        cost = keys * (block_size + self.overhead)
        self.used += cost
        self.budget.used += cost
        self.used_by_young += cost * young
        self.budget.used_by_young += cost * young

    def room_for(self, block_size: int) -> int:
        """How many more blocks of this size fit."""
        return max(self.budget.limit - self.budget.used, 0) // (block_size + self.overhead)

    def spare(self) -> float:
        """Bytes that keys may grow by before any is evicted."""
        return max(_EVICT_ABOVE * self.budget.limit - self.budget.used, 0)

    def excess(self, young: bool) -> float:
        """Bytes that this stream should free: its share of what the budget is over by."""
        budget = self.budget
        if young:
            own, used, limit = self.used_by_young, budget.used_by_young, budget.young_limit
        else:
            own, used, limit = self.used, budget.used, budget.limit
        return own * (1 - _EVICT_DOWN_TO * limit / used) if used > _EVICT_ABOVE * limit else 0.0


def favours(before: int, count: int) -> Ints:
    """How many times longer each new key may idle while young: 1, 2, 1, 4, 1, 2, 1, 8 and so on.

    Were all treated alike, too many keys that report in turn would each be evicted just before
    their next event, and none would ever warm up.
    """
    numbers = np.arange(before + 1, before + count + 1)
    return np.minimum(numbers & -numbers, _GREATEST_FAVOUR)


def least_valued(idle: Floats, seen: Ints, sizes: Ints, excess: float) -> Ints:
    """Indexes of the keys to evict: large ones that are idle and have reported little."""
    order = np.argsort(-idle * sizes / np.clip(seen, 1, _STEADY_EVENTS), kind="stable")
    freed = np.cumsum(sizes[order])
    return order[: np.searchsorted(freed, excess) + 1]
