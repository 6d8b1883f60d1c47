"""Restoring one partition's state from a snapshot of this release or an earlier one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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

log = logging.getLogger(__name__)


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
    for then, detector in zip(header.detector_versions, state.detectors, strict=False):
        if then != detector.version:
            log.info(
                "the judge's weights have changed from %s to %s; every key keeps its history",
                then,
                detector.version,
            )
    return header, slices


@contextmanager
def damage_named() -> Iterator[None]:
    try:
        yield
    except StateError:
        raise
    except (msgspec.DecodeError, ValueError, IndexError) as error:
        raise StateError(f"it is damaged: {error}") from error


class Loader:
    """Restores a partition that the state does not hold, while batches of others go on.

    `done` is told in the end whether that succeeded.
    """

    def __init__(self, state: StreamState, partition: int, done: Callable[[bool], None]) -> None:
        self._state, self._partition, self._done = state, partition, done
        self._header: Header | None = None
        self._loaded, self._is_whole = 0, False
        state.loading.add(partition)

    def feed(self, data: bytes | memoryview) -> Iterator[None]:
        """Take the next whole frames, with a step for each slice. Raises StateError."""
        state = self._state
        with damage_named():
            if self._header is None:
                self._header, slices = _open(state, memoryview(data))
                names = self._header.migrations
                self._due = [step for name, step in MIGRATIONS.items() if name not in names]
            else:
                slices = read_slices(self._header, memoryview(data))
            numbers = np.array(list(map(state.fields.number, self._header.fields)), np.int64)
            for piece in slices:
                self._load_slice(piece, numbers)
                self._loaded += len(piece.keys)
                yield

    def finish(self) -> None:
        """Raises StateError."""
        header = self._header
        if header is None or (header.version > 1 and header.keys != self._loaded):
            raise StateError("it is damaged: its length is wrong")
        with damage_named():
            self._load_header(header)
        self._is_whole = True

    def close(self) -> None:
        self._state.loading.discard(self._partition)
        self._done(self._is_whole)

    def _load_header(self, header: Header) -> None:
        state, partition = self._state, self._partition
        self._copy("clock", header.clock.array(), state.clocks[partition : partition + 1])
        leader = self._slots(header.leader)
        state.clocks["leader"][partition] = leader[0] if len(leader) else -1
        for detector, name, stored in header.shared:
            record = state.shared[detector].record(partition, name)
            self._copy("shared" if name is None else "shared_field", stored.array(), record)
        for alert in header.incidents:
            state.incidents.keep(int(self._slots([alert.key])[0]), alert)
        for repeat in header.repeats:
            state.expected.keep(int(self._slots([repeat.key])[0]), repeat)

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
