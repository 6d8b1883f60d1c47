"""Reading messages and files into plain values that a test can compare."""

import json
from typing import NamedTuple

import msgspec
import numpy as np

from stream_outliers.config.reading import Reading
from stream_outliers.formats.files import read_file
from stream_outliers.formats.messages import MessageReader

NOON = 1_800_014_400.0  # 2027-01-15T12:00:00Z


class Event(NamedTuple):
    position: int
    key: str | None
    time: float | None
    values: dict


class Read(NamedTuple):
    events: list
    rejections: list

    @property
    def values(self):
        return [event.values for event in self.events]

    @property
    def keys(self):
        return [event.key for event in self.events]

    @property
    def times(self):
        return [event.time for event in self.events]

    @property
    def reasons(self):
        return [(one.position, one.reason) for one in self.rejections]


def settings_of(**settings):
    return msgspec.convert(settings, Reading)


def unpacked(batches):
    found = Read([], [])
    for batch in batches:
        assert not np.isinf(batch.values).any()
        assert batch.values.shape == (len(batch), len(batch.fields))
        table = batch.values
        for row, position in enumerate(batch.positions.tolist()):
            cells = zip(batch.fields, table[row].tolist(), strict=True)
            values = {name: value for name, value in cells if value == value}
            time = None if np.isnan(batch.times[row]) else float(batch.times[row])
            assert values
            found.events.append(Event(position, batch.keys[batch.key_codes[row]], time, values))
        found.rejections.extend(batch.rejections)
    return found


def encoded(message):
    return (
        message if message is None or isinstance(message, bytes) else json.dumps(message).encode()
    )


def batches_of(reader, messages, keys=None, stamps=None, first=0):
    offsets = first + np.arange(len(messages))
    return reader.read(
        list(map(encoded, messages)),
        np.zeros_like(offsets),
        offsets,
        keys and (lambda: keys),
        stamps and (lambda: stamps),
    )


def from_messages(*messages, keys=None, stamps=None, **settings):
    return unpacked(batches_of(MessageReader(settings_of(**settings)), messages, keys, stamps))


def from_file(folder, content, name="data.csv", **settings):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return unpacked(read_file(str(path), settings_of(**settings)))
