"""Writing one partition's state as a snapshot."""

from collections.abc import Iterator

from numpy.lib.format import dtype_to_descr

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


def save(state: StreamState, partition: int) -> Iterator[bytes | memoryview]:
    """The pieces of a snapshot. They are views: join or write them before the next batch."""
    state.reach_partition(partition)
    slots, leader = state.keys.in_partition(partition), state.clocks["leader"][partition]
    groups = state.blocks.by_layout(slots)
    header = Header(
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
        keys=len(slots),
        key_layout=dtype_to_descr(state.keys.stored_type),
        block_layouts=[dtype_to_descr(layout.record) for layout, _ in groups],
    )
    yield framed(header)
    for number, (layout, members) in enumerate(groups):
        count = SLICE_BYTES // (layout.size + state.keys.stored_type.itemsize) + 1
        for first in range(0, len(members), count):
            part = members[first : first + count]
            records = state.keys.stored(part)
            records["address"] = 0
            records["touched"] -= state.stats.events
            names = [state.keys.names[slot] for slot in part.tolist()]
            contexts = state.contexts.of(part)
            yield framed(
                SliceHead(layout.width, layout.known, layout.young, number, names, contexts)
            )
            yield records.tobytes()
            yield from state.blocks.views(part, layout)
