"""The latest events of a stream's keys, in a fixed amount of memory.

Each key has a ring of events. As keys arrive the rings are halved to make room, down to
SHALLOWEST. After that a new key is recorded only on request, or once others have gone idle.
"""

import time
from itertools import repeat

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.batch import MAX_FIELDS, MAX_KEY_LENGTH, Batch
from stream_outliers.engine.engine import Trace
from stream_outliers.jit import kernel
from stream_outliers.observe.live.excerpt import FIRST_FIELD, POSITION, SCORE, TIME, Excerpt

DEEPEST, SHALLOWEST = 2048, 64
IDLE_SECONDS = 600.0

_BYTES_OF_A_NAME = 200


def compile_recording() -> None:
    """Compile or load the kernel now, so that the first batch does not wait for it."""
    zeros = np.zeros(1, np.int64)
    batch = Batch(("value",), np.zeros((1, 1)), np.zeros(1), ["key"], zeros, zeros, zeros)
    History(1 << 20).record(batch, Trace.blank(batch))


class History:
    """One stream's rings. Not safe for several threads at once."""

    def __init__(self, budget_bytes: int) -> None:
        self.slots: dict[str | None, int] = {}
        self._budget = budget_bytes
        self._columns: dict[str, int] = {}
        self._latest_fields: tuple[str, ...] = ()
        self._latest_columns = np.empty(0, np.int64)
        self._rings = np.empty((0, DEEPEST, FIRST_FIELD))
        self._written = np.empty(0, np.int64)
        self._seen_at = np.empty(0)
        self._free: list[int] = []
        self._next_sweep = 0.0

    @property
    def depth(self) -> int:
        return self._rings.shape[1]

    @property
    def keys_with_events(self) -> int:
        return int(np.count_nonzero(self._written))

    def record(self, batch: Batch, trace: Trace) -> None:
        now = time.monotonic()
        if trace.fields != self._latest_fields:
            self._learn_fields(trace.fields)
        slots = self._look_up(batch)
        if len(slots) and slots.min() < 0 and self._can_admit(now):
            for code in np.unique(batch.key_codes[slots[batch.key_codes] < 0]).tolist():
                if batch.keys[code] not in self.slots and self._can_admit(now):
                    self._admit(batch.keys[code], now)
            slots = self._look_up(batch)
        _write(
            self._rings, self._written, self._seen_at, now, slots, self._latest_columns,
            batch.key_codes, batch.times, batch.positions,
            trace.score, trace.values, trace.low, trace.high,
        )  # fmt: skip

    def insist_on(self, key: str | None) -> None:
        """Record this key from now on, in place of the longest idle one if need be."""
        now = time.monotonic()
        if key in self.slots or not len(self._rings) or len(key or "") > MAX_KEY_LENGTH:
            return
        if not self._can_admit(now):
            self._release(np.argsort(self._seen_at)[: len(self._rings) // 64 + 1])
        self._admit(key, now)

    def events_of(self, key: str | None) -> int:
        """How many of a key's events were recorded, those since overwritten included."""
        return int(self._written[self.slots[key]]) if key in self.slots else 0

    def latest_score(self, key: str | None) -> float:
        written = self.events_of(key)
        ring = self._rings[self.slots[key]]
        return float(ring[(written - 1) % self.depth, SCORE]) if written else np.nan

    def excerpt(self, key: str | None) -> Excerpt:
        written = self.events_of(key)
        if not written:
            return Excerpt.empty()
        rows = np.arange(max(written - self.depth, 0), written) % self.depth
        cells = FIRST_FIELD + 3 * len(self._columns)
        return Excerpt(tuple(self._columns), self._rings[self.slots[key], rows, :cells])

    def _look_up(self, batch: Batch) -> Ints:
        return np.fromiter(map(self.slots.get, batch.keys, repeat(-1)), np.int64, len(batch.keys))

    def _can_admit(self, now: float) -> bool:
        if not self._free and self.depth > SHALLOWEST:
            self._rebuild(self.depth // 2, self._rings.shape[2])
        if not self._free and now >= self._next_sweep:
            self._next_sweep = now + IDLE_SECONDS / 10
            self._release(np.flatnonzero(self._seen_at < now - IDLE_SECONDS))
        return bool(self._free)

    def _admit(self, key: str | None, now: float) -> None:
        slot = self.slots[key] = self._free.pop()
        self._seen_at[slot] = now

    def _release(self, slots: Ints) -> None:
        released = set(slots.tolist())
        self.slots = {key: slot for key, slot in self.slots.items() if slot not in released}
        self._written[slots] = 0
        self._free += released

    def _learn_fields(self, fields: tuple[str, ...]) -> None:
        for name in fields:
            if len(self._columns) < MAX_FIELDS:
                self._columns.setdefault(name, FIRST_FIELD + 3 * len(self._columns))
        self._latest_fields = fields
        self._latest_columns = np.array([self._columns.get(name, -1) for name in fields], np.int64)
        width = len(self._columns)
        if FIRST_FIELD + 3 * width > self._rings.shape[2]:
            # Spare columns save a copy for each field of a stream that keeps gaining them.
            cells = FIRST_FIELD + 3 * (width + width // 8)
            depth = self.depth
            while depth > SHALLOWEST and self._capacity(depth, cells) <= len(self.slots):
                depth //= 2
            self._rebuild(depth, cells)

    def _capacity(self, depth: int, cells: int) -> int:
        return max(self._budget // (8 * depth * cells + _BYTES_OF_A_NAME), 1)

    def _rebuild(self, depth: int, cells: int) -> None:
        """Move to rings that are no deeper and no narrower, keeping each key's latest events."""
        capacity = self._capacity(depth, cells)
        keys = list(self.slots)[:capacity]
        old = np.array([self.slots[key] for key in keys], np.int64)
        rings = np.empty((capacity, depth, cells))
        written, seen_at = np.zeros(capacity, np.int64), np.zeros(capacity)
        written[: len(old)], seen_at[: len(old)] = self._written[old], self._seen_at[old]
        _move(self._rings, old, written, rings)
        self._rings, self._written, self._seen_at = rings, written, seen_at
        self.slots = {key: slot for slot, key in enumerate(keys)}
        self._free = list(range(capacity - 1, len(keys) - 1, -1))


@kernel
def _move(source: Floats, slots: Ints, written: Ints, target: Floats) -> None:
    depth = target.shape[1]
    for slot in range(len(slots)):
        for event in range(max(written[slot] - depth, 0), written[slot]):
            old, new = source[slots[slot], event % source.shape[1]], target[slot, event % depth]
            for cell in range(len(new)):
                new[cell] = old[cell] if cell < len(old) else np.nan


@kernel
def _write(
    rings: Floats, written: Ints, seen_at: Floats, now: float, slots: Ints, columns: Ints,
    key_codes: Ints, times: Floats, positions: Ints,
    score: Floats, values: Floats, low: Floats, high: Floats,
) -> None:  # fmt: skip
    for row in range(len(key_codes)):
        slot = slots[key_codes[row]]
        if slot < 0:
            continue
        cells = rings[slot, written[slot] & (rings.shape[1] - 1)]
        written[slot] += 1
        seen_at[slot] = now
        cells[TIME], cells[POSITION], cells[SCORE] = times[row], positions[row], score[row]
        for cell in range(FIRST_FIELD, len(cells), 3):
            cells[cell] = np.nan
        for field in range(len(columns)):
            cell = columns[field]
            if cell >= 0:
                cells[cell] = values[row, field]
                cells[cell + 1], cells[cell + 2] = low[row, field], high[row, field]
