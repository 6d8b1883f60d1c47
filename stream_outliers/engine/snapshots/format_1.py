"""Format 1 did not describe its records, so this does. Nothing here may follow later changes."""

import json
from collections.abc import Iterator
from importlib.resources import files
from math import ceil
from typing import Any

import msgspec
import numpy as np
from numpy.lib.format import descr_to_dtype

from stream_outliers.alert import Alert
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.config.stream import Stream
from stream_outliers.engine.snapshots import frames
from stream_outliers.engine.snapshots.frames import Records, Slice, SliceHead
from stream_outliers.records import followed_by, record_type


class _Group(msgspec.Struct):
    width: int
    known: int
    young: bool
    names: list[str | None]
    records: bytes


class _Header(msgspec.Struct):
    fingerprint: str
    fields: list[str]
    clock: bytes
    leader: list[str | None]
    pools: dict[str, list[float]]
    incidents: list[Alert]
    groups: list[_Group]


def read(data: memoryview, stream: Stream) -> tuple[frames.Header, Iterator[Slice]]:
    old, blocks = frames.take_frame(data, _Header)
    layouts = json.loads(files(__package__).joinpath("format_1.json").read_bytes())
    pools = [
        (0, name or None, Records(layouts["pool"], np.array(pool).tobytes()))
        for name, pool in old.pools.items()
    ]
    clock = Records(layouts["clock"], old.clock)
    header = frames.Header(
        1, [], old.fingerprint, old.fields, clock, old.leader, pools, old.incidents, 0, None, []
    )
    types = {name: descr_to_dtype(layout) for name, layout in layouts.items()}
    return header, _slices(old.groups, blocks, stream, types)


def _slices(groups: list[_Group], data: memoryview, stream: Stream, types: Any) -> Iterator[Slice]:
    for group in groups:
        keys, block = np.frombuffer(group.records, types["key"]), _block(group, stream, types)
        blocks = np.frombuffer(data, block, len(keys))
        count = frames.SLICE_BYTES // block.itemsize + 1
        for part in (slice(first, first + count) for first in range(0, len(keys), count)):
            head = SliceHead(group.width, group.known, group.young, 0, group.names[part])
            yield Slice(head, keys[part], blocks[part])
        data = data[blocks.nbytes :]


def _block(group: _Group, stream: Stream, types: Any) -> np.dtype:
    width, cards = group.width, stream.preset == "transaction"
    head = {"fields": (types["key_field"], (group.known,))}
    head["incidents"] = types["incident"], (0 if cards else len(stream.detector),)
    if group.young:
        return record_type(**head, history=("f8", (1 + width, 32)))
    if cards:
        states = [record_type(fields=(types["amounts"], (width,)), key=types["pace"])]
    else:
        states = [_state(settings, width, types) for settings in stream.detector]
    alignment = 64 if sum(state.itemsize for state in states) > 4096 else 8
    named = {f"detector_{index}": state for index, state in enumerate(states)}
    return followed_by(record_type(**head), named, alignment)[0]


def _state(settings: DetectorSettings, width: int, types: Any) -> np.dtype:
    size, values = settings.window or 1024, ("f8", (settings.window or 1024,))
    window = record_type(header=types["window_header"], ring=values, ordered=values)
    if settings.baseline:
        return record_type(
            fields=(types["baseline_field"], (width,)), joint=types["baseline_joint"]
        )
    if settings.type == "auto":
        each = ceil(width / ceil(width / 32))
        peer, density = types["auto_peer"].itemsize, types["auto_density"].itemsize
        joint = ceil(width / each) * (8 + each * (peer + 16 * each + 1024) + density) * (width > 1)
        return record_type(fields=(types["auto_field"], (width,)), joint=("u1", (joint,)))
    if settings.type in ("sd", "mad", "iqr"):
        field = record_type(resolution=types["resolution"], judge=types["judge"], window=window)
        return record_type(fields=(field, (width,)))
    if settings.type == "river":
        events = "f8", (2 * size, width)
        joint_type = record_type(seen="i8", events=events, judge=types["judge"], scores=window)
        return record_type(joint=joint_type)
    k, slots = settings.neighbours(width), ceil(size / 32) * 32
    lists = slots, ceil((k + max(4, k // 4)) / 16) * 16
    graph = record_type(
        radii=("f8", slots), k_distances=("f8", slots), gaps=("f8", lists),
        neighbours=("u2", lists), next_to_leave=("i4", slots), lengths=("i4", slots),
    )  # fmt: skip
    joint_type = record_type(
        points=("f8", (slots // 32, width, 32)),
        graph=[] if settings.type == "knn" else graph,
        header=types["neighbour_header"],
        weights=("f8", (width,)),
        scales=(types["scale"], (width,)),
        grading=window if settings.textbook else types["judge"],
    )
    return record_type(joint=joint_type)
