"""Each key's block of state, and where its parts lie.

A block holds a KEY_FIELD record for each field (the watched ones first), an INCIDENTS record for
each detector, and then the detectors' states. A young key holds its few raw events in place of
those states, so a key that never returns costs little.
"""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.detectors.contract import YOUNG_EVENTS, Detector
from stream_outliers.engine.incidents.places import INCIDENTS
from stream_outliers.engine.keys.field_kinds import KEY_FIELD
from stream_outliers.engine.keys.memory import Account
from stream_outliers.engine.keys.table import KeyTable
from stream_outliers.jit import array_at, kernel
from stream_outliers.records import followed_by, record_type

LAYOUT = np.dtype([("width", "i8"), ("known", "i8"), ("young", "i8"), ("states_at", "i8")])

_CACHE_LINE = 64
_NO_BUFFER = bytearray()


class BlockLayout(NamedTuple):
    """The layout that all blocks with the same field counts and age share."""

    width: int  # fields watched
    known: int  # fields watched or ignored
    young: bool
    incidents_at: tuple[int, ...]
    states_at: tuple[int, ...]  # if young: the history, a row of times and one for each field
    size: int
    alignment: int
    record: np.dtype

    @property
    def head_size(self) -> int:
        """Bytes of the fields and the incidents."""
        return self.known * KEY_FIELD.itemsize + len(self.incidents_at) * INCIDENTS.itemsize


def _address_of(buffer: bytearray) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


@kernel
def _read_numbers(addresses: Ints, numbers: Ints) -> None:
    for block in range(len(addresses)):
        fields = array_at(addresses[block], numbers.shape[1], KEY_FIELD)
        for index in range(numbers.shape[1]):
            numbers[block, index] = fields[index].number


def field_numbers(addresses: Ints, count: int) -> Ints:
    """A row for each block, with the numbers of its first `count` fields."""
    numbers = np.empty((len(addresses), count), np.int64)
    _read_numbers(addresses, numbers)
    return numbers


class Blocks:
    """Owns the memory that the key records point to."""

    def __init__(self, keys: KeyTable, detectors: Sequence[Detector], account: Account) -> None:
        self.layouts: list[BlockLayout] = []
        self.layout_table = np.zeros(0, LAYOUT)
        self.states_at = np.zeros((0, len(detectors)), np.int64)  # by layout and detector
        self._keys, self._detectors, self._account = keys, detectors, account
        self._buffers: list[bytearray] = []
        self._layout_numbers: dict[tuple[int, int, bool], int] = {}
        self.youth = min(detector.warm_up for detector in detectors)  # in events
        starts_young = not any(detector.judges_young_keys for detector in detectors)
        self.layout_number(0, 0, starts_young)  # a new key's zeroed record has this layout

    def layout_number(self, width: int, known: int, young: bool) -> int:
        if (width, known, young) not in self._layout_numbers:
            self._layout_numbers[width, known, young] = len(self.layouts)
            layout = self._lay_out(width, known, young)
            self.layouts.append(layout)
            row = np.array([(width, known, young, layout.states_at[0])], LAYOUT)
            self.layout_table = np.concatenate([self.layout_table, row])
            offsets = np.resize(layout.states_at, len(self._detectors))
            self.states_at = np.vstack([self.states_at, offsets])
        return self._layout_numbers[width, known, young]

    def allocate(self, slots: Ints, layout_number: int) -> None:
        """Give the keys zeroed blocks in place of those they have."""
        self.release(slots)
        layout, addresses = self.layouts[layout_number], []
        self._buffers += [_NO_BUFFER] * (len(self._keys.names) - len(self._buffers))
        for slot in slots.tolist():
            buffer = self._buffers[slot] = bytearray(layout.size + layout.alignment - 8)
            addresses.append(_address_of(buffer))
        records = self._keys.records
        records["address"][slots] = -(-np.array(addresses) // layout.alignment) * layout.alignment
        records["layout"][slots] = layout_number
        self._account.charge(len(slots), layout.size, layout.young)

    def release(self, slots: Ints) -> None:
        records = self._keys.records
        slots = slots[records["address"][slots] != 0]
        for layout, members in self.by_layout(slots):
            self._account.charge(-len(members), layout.size, layout.young)
            if not layout.young:
                for detector, offset in zip(self._detectors, layout.states_at, strict=True):
                    detector.forget(records["address"][members] + offset)
        for slot in slots.tolist():
            self._buffers[slot] = _NO_BUFFER
        records["address"][slots] = records["layout"][slots] = 0

    def by_layout(self, slots: Ints) -> list[tuple[BlockLayout, Ints]]:
        numbers = self._keys.records["layout"][slots]
        return [
            (self.layouts[number], slots[numbers == number]) for number in set(numbers.tolist())
        ]

    def fields_in_use(self) -> set[int]:
        used: set[int] = set()
        for layout, members in self.by_layout(self._keys.live()):
            numbers = field_numbers(self._keys.records["address"][members], layout.known)
            used.update(np.unique(numbers).tolist())
        return used

    def record(self, slot: int) -> np.ndarray:
        """A key's block as an array of one record, which keeps the block alive."""
        layout = self.layouts[self._keys.records["layout"][slot]]
        return np.frombuffer(self.views(np.array([slot]), layout)[0], layout.record)

    def views(self, slots: Ints, layout: BlockLayout) -> list[memoryview]:
        """The blocks of keys that have this layout. A view keeps its block alive."""
        views = []
        for slot in slots.tolist():
            buffer = self._buffers[slot]
            start = -_address_of(buffer) % layout.alignment
            views.append(memoryview(buffer)[start : start + layout.size])
        return views

    def _lay_out(self, width: int, known: int, young: bool) -> BlockLayout:
        tracked = sum(not detector.standalone_alerts for detector in self._detectors)
        head = record_type(fields=(KEY_FIELD, (known,)), incidents=(INCIDENTS, (tracked,)))
        first = known * KEY_FIELD.itemsize
        incidents_at = tuple(range(first, head.itemsize, INCIDENTS.itemsize))
        states = {"history": np.dtype(("f8", (1 + width, YOUNG_EVENTS)))}
        if not young:
            types = (detector.state_type(width) for detector in self._detectors)
            states = {f"detector_{index}": kind for index, kind in enumerate(types)}
        large = sum(kind.itemsize for kind in states.values()) > 4096 and not young
        alignment = _CACHE_LINE if large else 8
        record, states_at = followed_by(head, states, alignment)
        size = record.itemsize
        return BlockLayout(width, known, young, incidents_at, states_at, size, alignment, record)
