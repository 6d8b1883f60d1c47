"""What a stopped group of 0.2.0 leaves of its open windows, which every later release must take up.

`python -m tests.kafka.windows_in_transit` writes it. Once released, it is never written anew.
"""

import io
import lzma
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import MemoryBudget
from stream_outliers.kafka.recovery import snapshot
from stream_outliers.windows import messages
from stream_outliers.windows.cells import no_cells
from stream_outliers.windows.splitter import Splitter
from stream_outliers.windows.watcher import Watcher
from tests.windows.streams import MONDAY

PATH = Path(__file__).with_name("windows_in_transit_1.msgpack.xz")
STOPPED_AT = 150  # minutes, and the offset in both partitions that have events
IDLE = 2  # the third partition
_SETTINGS = {"key": "shop", "every": "1h", "sum": ["total"], "context": ["town"]}


class Left(msgspec.Struct):
    splitters: list[bytes]  # a snapshot for each partition
    watcher: bytes  # a snapshot from before any window closed
    unread: list[bytes]  # the windows topic from there on


def stages():
    stream = msgspec.convert({"name": "orders", "topic": "orders"} | _SETTINGS, Stream)
    splitter, watcher = Splitter(stream, MemoryBudget()), Watcher(stream, None, MemoryBudget())
    splitter.sources = IDLE + 1
    return splitter, watcher


def sent(splitter, partition, start, stop):
    """An order a minute, for two shops in turn. Its total is its partition's number and 1."""
    minutes = np.arange(start, stop)
    totals, towns = (
        np.full((len(minutes), 1), partition + 1.0),
        np.full(len(minutes), "Åre", object),
    )
    places = np.full(len(minutes), partition), minutes
    batch = Batch(("total",), totals, MONDAY + 60.0 * minutes, ["a", "b"], minutes % 2, *places)
    batch.texts = {"town": towns}
    return [*splitter.take(batch), splitter.flush(partition, stop)]


def idle_until(minute):
    return messages.Message(messages.Tick(MONDAY + 60.0 * minute, [IDLE]), no_cells())


def _snapshot_of(stage, partition):
    chunks, file = [], io.BytesIO()

    def write(pieces):
        chunks.append(snapshot.Chunk("orders", b"".join(pieces)))

    with closing(stage.saver(partition, write)) as saver:
        while saver.left:
            saver.step()
    snapshot.write(file, STOPPED_AT, {"orders": stage.fingerprint}, chunks)
    return file.getvalue()


if __name__ == "__main__":
    splitter, watcher = stages()
    assert not list(watcher.merge(sent(splitter, 0, 0, STOPPED_AT) + sent(splitter, 1, 0, 30)))
    unread = [*sent(splitter, 1, 30, STOPPED_AT), splitter.flush(IDLE, 0), idle_until(STOPPED_AT)]
    left = Left(
        [_snapshot_of(splitter, partition) for partition in range(IDLE + 1)],
        _snapshot_of(watcher, 0),
        [part for each in unread for part in messages.encode(each, watcher.fingerprint)],
    )
    PATH.write_bytes(lzma.compress(msgspec.msgpack.encode(left)))
