"""Restoring one partition's state from a snapshot of this release or an earlier one."""

from collections.abc import Iterator

import msgspec
import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.engine.keys.field_kinds import KEY_FIELD
from stream_outliers.engine.snapshots import format_1
from stream_outliers.engine.snapshots.fingerprint import fingerprint
from stream_outliers.engine.snapshots.frames import (
    VERSION,
    Header,
    Slice,
    Versioned,
    read_slices,
    take_frame,
)
from stream_outliers.engine.snapshots.members import StateError, copy_members, members_of
from stream_outliers.engine.snapshots.migrations import MIGRATIONS
from stream_outliers.engine.state import StreamState


def load(state: StreamState, partition: int, data: memoryview) -> None:
    """Restore a partition that the state does not hold. On StateError, drop what was restored."""
    try:
        header, slices = _open(state, data)
        _Loader(state, partition, header).load(slices)
    except StateError:
        raise
    except (msgspec.DecodeError, ValueError, IndexError) as error:
        raise StateError(f"it is damaged: {error}") from error


def _open(state: StreamState, data: memoryview) -> tuple[Header, Iterator[Slice]]:
    version = take_frame(data, Versioned)[0].version
    if version == 1:
        header, slices = format_1.read(data, state.stream)
    elif version == VERSION:
        header, rest = take_frame(data, Header)
        slices = read_slices(header, rest)
    else:
        raise StateError(f"it has format {version}, and this release reads up to {VERSION}")
    if unknown := set(header.migrations) - set(MIGRATIONS):
        raise StateError(f"a later release wrote it, after the migration {min(unknown)!r}")
    if header.fingerprint != fingerprint(state.stream):
        raise StateError("it was taken with other settings, such as other fields or detectors")
    return header, slices


class _Loader:
    def __init__(self, state: StreamState, partition: int, header: Header) -> None:
        self._state, self._partition, self._header = state, partition, header
        self._due = [step for name, step in MIGRATIONS.items() if name not in header.migrations]

    def load(self, slices: Iterator[Slice]) -> None:
        state, partition, header = self._state, self._partition, self._header
        numbers = np.array([state.fields.number(name) for name in header.fields], np.int64)
        for piece in slices:
            self._load_slice(piece, numbers)
        self._copy("clock", header.clock.array(), state.clocks[partition : partition + 1])
        leader = self._slots(header.leader)
        state.clocks["leader"][partition] = leader[0] if len(leader) else -1
        for detector, name, stored in header.shared:
            record = state.shared[detector].record(partition, name)
            self._copy("shared" if name is None else "shared_field", stored.array(), record)
        for alert in header.incidents:
            state.incidents.keep(int(self._slots([alert.key])[0]), alert)

    def _slots(self, names: list[str | None]) -> Ints:
        return self._state.keys.find_or_add(names, [self._partition] * len(names))

    def _copy(self, part: str, stored: np.ndarray, target: np.ndarray) -> None:
        members = members_of(stored)
        for migrate in self._due:
            migrate(part, members, self._state.stream)
        copy_members(members, target, part)

    def _load_slice(self, piece: Slice, numbers: Ints) -> None:
        state, (head, keys, blocks) = self._state, piece
        layout_number = state.blocks.layout_number(head.width, head.known, head.young)
        layout, slots = state.blocks.layouts[layout_number], self._slots(head.names)
        state.contexts.note(slots, head.contexts)
        records = state.keys.stored(slots)
        self._copy("key", keys, records)
        records["touched"] += state.stats.events
        records["partition"], records["address"], records["layout"] = self._partition, 0, 0
        state.keys.restore(slots, records)
        if self._due or blocks.dtype != layout.record:
            stored, blocks = blocks, np.zeros(len(blocks), layout.record)
            self._copy("block", stored, blocks)
        state.blocks.allocate(slots, layout_number)
        renumbered = (numbers != np.arange(len(numbers))).any()
        sources = blocks.view(np.uint8).reshape(len(slots), -1)
        for block, source in zip(state.blocks.views(slots, layout), sources, strict=True):
            block[:] = source.data
            if renumbered:
                fields = np.frombuffer(block, KEY_FIELD, head.known)
                fields["number"] = numbers[fields["number"]]
