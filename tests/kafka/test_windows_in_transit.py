"""An upgrade loses no event of an open window, on either side of the windows topic or in it."""

import io
import lzma
from contextlib import closing

import msgspec

from stream_outliers.kafka.recovery import snapshot
from stream_outliers.windows import messages
from tests.kafka.windows_in_transit import PATH, STOPPED_AT, Left, idle_until, sent, stages
from tests.windows.streams import MONDAY


def load(stage, partition, stored):
    fingerprints, chunks, _ = snapshot.read(io.BytesIO(stored).read, STOPPED_AT)
    assert fingerprints == {"orders": stage.fingerprint}
    with closing(stage.loader(partition)) as loader:
        for chunk in chunks:
            list(loader.feed(chunk.data))
        loader.finish()


def windows_of(judged):
    """The hour that each ends, its key, its town, its count and its total."""
    return [
        (
            (batch.times[row] - MONDAY) / 3600,
            batch.keys[batch.key_codes[row]],
            batch.texts["town"][row],
            *(batch.values[row, batch.fields.index(name)] for name in ("count", "total")),
        )
        for batch, _, _ in judged
        for row in range(len(batch))
    ]


def test_stored_cells_and_messages_make_whole_windows():
    left = msgspec.msgpack.decode(lzma.decompress(PATH.read_bytes()), type=Left)
    splitter, watcher = stages()
    load(watcher, 0, left.watcher)
    unread = [messages.decode(payload, watcher.fingerprint) for payload in left.unread]
    assert windows_of(watcher.merge(unread)) == [
        (hour, shop, "Åre", 60, 90) for hour in (1, 2) for shop in "ab"
    ]

    for partition, stored in enumerate(left.splitters):
        load(splitter, partition, stored)
    later = [*sent(splitter, 0, STOPPED_AT, 200), *sent(splitter, 1, STOPPED_AT, 200)]
    assert windows_of(watcher.merge([*later, idle_until(200)])) == [
        (3, shop, "Åre", 60, 90) for shop in "ab"
    ]
