"""Writing one partition's state as a snapshot."""

from collections.abc import Callable

import numpy as np
from numpy.lib.format import dtype_to_descr

from stream_outliers.arrays import Ints
from stream_outliers.engine.keys.blocks import BlockLayout
from stream_outliers.engine.keys.table import KEY
from stream_outliers.engine.snapshots.fingerprint import fingerprint
from stream_outliers.engine.snapshots.frames import (
    SLICE_BYTES,
    VERSION,
    Header,
    Records,
    SliceHead,
    framed,
)
from stream_outliers.engine.snapshots.migrations import MIGRATIONS
from stream_outliers.engine.state import StreamState

Write = Callable[[list[bytes | memoryview]], None]  # a frame's pieces, valid only during the call


class Saver:
    """Writes the state as it is now, a slice at a time, while batches go on.

    Whoever is about to give a key an event, or to remove it, calls `write_keys` first.
    """

    def __init__(self, state: StreamState, partition: int, write: Write) -> None:
        state.reach_partition(partition)
        self._state, self.partition, self._write = state, partition, write
        self._slots = slots = np.sort(state.keys.in_partition(partition))
        self._records = state.keys.records[slots]  # copied at once, as time alone changes them
        self._records["address"] = 0
        self._records["touched"] -= state.stats.events
        # The last stands for all slots that are added later.
        self._unwritten = np.zeros(len(state.keys.records) + 1, bool)
        self._unwritten[slots] = True
        self.left, self.is_spoilt = len(slots), False
        self._layouts = [layout for layout, _ in state.blocks.by_layout(slots)]
        write([framed(_header(state, partition, len(slots), self._layouts))])
        state.savers.add(self)

    def step(self) -> None:
        """Write about one slice."""
        if self.left:
            keys, layouts = self._state.keys, self._state.blocks.layouts
            slots = np.flatnonzero(self._unwritten)[: SLICE_BYTES // keys.stored_type.itemsize + 1]
            sizes = np.array([layout.size for layout in layouts]) + keys.stored_type.itemsize
            filled = np.cumsum(sizes[keys.records["layout"][slots]])
            self.write_keys(slots[: np.searchsorted(filled, SLICE_BYTES) + 1])

    def write_keys(self, slots: Ints) -> None:
        slots = np.unique(slots[self._unwritten.take(slots, mode="clip")])
        self._unwritten[slots] = False
        self.left -= len(slots)
        for layout, members in self._state.blocks.by_layout(slots):
            count = SLICE_BYTES // (layout.size + self._state.keys.stored_type.itemsize) + 1
            for first in range(0, len(members), count):
                self._write_slice(layout, members[first : first + count])

    def _write_slice(self, layout: BlockLayout, slots: Ints) -> None:
        state, number = self._state, self._layouts.index(layout)
        names, contexts = [state.keys.names[at] for at in slots.tolist()], state.contexts.of(slots)
        head = SliceHead(layout.width, layout.known, layout.young, number, names, contexts)
        records = state.keys.stored(slots)
        records[list(KEY.names or ())] = self._records[np.searchsorted(self._slots, slots)]
        self._write([framed(head), records.tobytes(), *state.blocks.views(slots, layout)])

    def close(self) -> None:
        self.is_spoilt |= self.left > 0
        self.left = 0
        self._state.savers.discard(self)


def _header(state: StreamState, partition: int, keys: int, layouts: list[BlockLayout]) -> Header:
    leader = state.clocks["leader"][partition]
    return Header(
        version=VERSION,
        migrations=list(MIGRATIONS),
        fingerprint=fingerprint(state.stream),
        fields=state.fields.names,
        clock=Records.of(state.clocks[partition : partition + 1]),
        leader=[state.keys.names[leader]] if leader >= 0 else [],
        shared=[
            (detector, name, Records.of(record))
            for detector, shared in enumerate(state.shared)
            for name, record in shared.of_partition.get(partition, {}).items()
        ],
        incidents=state.incidents.latest(partition),
        detector_versions=[detector.version for detector in state.detectors],
        keys=keys,
        key_layout=dtype_to_descr(state.keys.stored_type),
        block_layouts=[dtype_to_descr(layout.record) for layout in layouts],
        repeats=[
            repeat
            for slot, own in state.expected.repeats.items()
            for repeat in own.values()
            if state.keys.records["partition"][slot] == partition
        ],
    )
