"""The table of keys. A key is known by its slot, the index of its record."""

import logging
from itertools import repeat

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.batch import Batch
from stream_outliers.engine.keys.memory import favours
from stream_outliers.engine.timing.order import RECENT
from stream_outliers.engine.timing.outages import OUTAGES

KEY = np.dtype(
    [
        ("address", "i8"),  # of the key's block of state
        ("seen", "i8"),
        ("touched", "i8"),  # the engine's event count at the key's last event
        ("position", "i8"),  # of its last event
        ("time", "f8"),  # of its last event with a plausible time
        ("doubted_time", "f8"),  # an implausible time, which the next event may confirm
        ("heard", "f8"),  # the partition's elapsed time at its last event
        ("heard_step", "i8"),
        ("lead", "f8"),  # of its time over the partition's clock, when it was last awaited
        ("ahead", "f8"),  # the same, if it is large and steady: its own clock is wrong by this
        # See timing/order.py.
        ("latest", "f8"),  # of the times that were in order
        ("counted", "i8"),  # how many those are
        ("usual_step", "f8"),
        ("names_at_latest", "i8"),  # a hash of the fields of the first event at that time
        ("leapt_to", "f8"),
        # See keys/growth.py.
        ("offered", "i8"),  # events, whether or not they had a watched field
        ("closed_until", "i8"),  # it takes no new field before it has been offered this many
        ("refused", "i8"),  # a hash of the names in the last event that brought one in vain
        ("provisional", "i4"),  # fields that it has sent only once
        ("lateness", "i4"),  # its late events, less the others since
        ("typical_gap", "f4"),
        ("longest_gap", "f4"),
        ("last_outage", "f4"),
        ("outages", OUTAGES),
        ("gaps", "i4"),
        ("partition", "i4"),  # FREE for an unused slot
        ("layout", "i4"),
        ("run", "i4"),  # scratch, while a batch is grouped
        ("ready", "?"),
        ("silent", "?"),
        ("long_silent", "?"),
        ("arrivals", "u1"),  # separate times at which it was heard: an upload is one
        ("favour", "u1"),  # see memory.favours
        ("disorder", "u1"),
        ("flagged_span", "u1"),
        ("was_flagged", "?"),
        ("leapt", "?"),
        ("shares_times", "?"),  # it has sent two values of a field for one time
        ("insists", "?"),  # the same names came again
        ("needs_review", "?"),  # one of its fields has turned out to be of another kind
    ],
    align=True,
)
FREE = -1
_STORED = np.dtype([*((name, KEY[name]) for name in KEY.names or ()), ("recent", RECENT)])

log = logging.getLogger(__name__)


class KeyTable:
    """State follows its partition, so a name on two partitions is two keys."""

    def __init__(self, drops_repeats: bool) -> None:
        self.drops_repeats = drops_repeats
        self.stored_type = _STORED if drops_repeats else KEY
        self.recent = np.zeros(64 * drops_repeats, RECENT)  # by slot
        self._records = np.zeros(64, KEY)
        self.records = self._records[:0]
        self.names: list[str | None] = []
        self._by_name: dict[str | None, int] = {}
        self._on_other_partitions: dict[str | None, dict[int, int]] = {}
        self._free: list[int] = []
        self._added = 0

    def __len__(self) -> int:
        return len(self.names) - len(self._free)

    def slots_of(self, batch: Batch) -> Ints:
        """Each event's slot, adding the keys that are new."""
        found = map(self._by_name.get, batch.keys, repeat(FREE))
        slots = np.fromiter(found, np.int64, len(batch.keys))[batch.key_codes]
        missed = (slots == FREE) | (self._records["partition"][slots] != batch.partitions)
        if missed.any():
            codes, partitions = batch.key_codes[missed], batch.partitions[missed]
            pairs, inverse = np.unique(partitions << 32 | codes, return_inverse=True)
            names = [batch.keys[code] for code in (pairs & 0xFFFFFFFF).tolist()]
            slots[missed] = self.find_or_add(names, (pairs >> 32).tolist())[inverse]
        return slots

    def known(self, names: list[str | None]) -> Ints:
        """A slot for each of these names that has one."""
        return np.array([self._by_name[name] for name in names if name in self._by_name], np.int64)

    def find_or_add(self, names: list[str | None], partitions: list[int]) -> Ints:
        self._reserve(len(self.names) + len(names))
        partition_of, slots, added = self._records["partition"], [], []
        for name, partition in zip(names, partitions, strict=True):
            slot = first = self._by_name.get(name)
            if first is None or partition_of[first] != partition:
                slot = self._on_other_partitions.get(name, {}).get(partition)
            if slot is None:
                slot = self._claim(name)
                partition_of[slot] = partition
                added.append(slot)
                if first is None:
                    self._by_name[name] = slot
                else:
                    self._on_other_partitions.setdefault(name, {})[partition] = slot
                    self._note_split(name, partition)
            slots.append(slot)
        self.records = self._records[: len(self.names)]
        self.records["time"][added] = self.records["doubted_time"][added] = np.nan
        self.records["favour"][added] = favours(self._added, len(added))
        self._added += len(added)
        return np.array(slots, np.int64)

    def stored(self, slots: Ints) -> np.ndarray:
        """A copy of all that the table holds of these keys."""
        records = np.zeros(len(slots), self.stored_type)
        records[list(KEY.names or ())] = self.records[slots]
        if self.drops_repeats:
            records["recent"] = self.recent[slots]
        return records

    def restore(self, slots: Ints, records: np.ndarray) -> None:
        self.records[slots] = records[list(KEY.names or ())]
        if self.drops_repeats:
            self.recent[slots] = records["recent"]

    def in_partition(self, partition: int) -> Ints:
        return np.flatnonzero(self.records["partition"] == partition)

    def live(self) -> Ints:
        return np.flatnonzero(self.records["partition"] != FREE)

    def twins(self, slot: int) -> list[int]:
        """The slots that hold the same name on other partitions."""
        name = self.names[slot]
        holders = [self._by_name[name], *self._on_other_partitions.get(name, {}).values()]
        return [holder for holder in holders if holder != slot]

    def remove(self, slots: Ints) -> None:
        partitions = self.records["partition"][slots].tolist()
        for slot, partition in zip(slots.tolist(), partitions, strict=True):
            name, self.names[slot] = self.names[slot], None
            if not (others := self._on_other_partitions.get(name)):
                del self._by_name[name]
            elif others.pop(partition, None) is None:
                self._by_name[name] = others.popitem()[1]
            if not others:
                self._on_other_partitions.pop(name, None)
            self._free.append(slot)
        self.records[slots] = np.zeros(1, KEY)
        self.records["partition"][slots] = FREE
        if self.drops_repeats:
            self.recent[slots] = np.zeros(1, RECENT)

    def _note_split(self, name: str | None, partition: int) -> None:
        if name is not None:
            log.warning(
                "key %r is on more than one partition (now %d), and is judged apart on each; "
                "produce its events with one Kafka key",
                name,
                partition,
            )

    def _claim(self, name: str | None) -> int:
        if not self._free:
            self.names.append(name)
            return len(self.names) - 1
        slot = self._free.pop()
        self.names[slot] = name
        return slot

    def _reserve(self, count: int) -> None:
        if count > len(self._records):
            self._records = np.zeros(2 * count, KEY)
            self._records[: len(self.records)] = self.records
            before, self.recent = self.recent, np.zeros(2 * count * self.drops_repeats, RECENT)
            self.recent[: len(self.records)] = before[: len(self.records)]
