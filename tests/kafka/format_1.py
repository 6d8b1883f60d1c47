"""The stored snapshot of format 1, and the stream that it was taken of.

A failing test means that users' snapshots need a migration: never write it anew.
"""

from pathlib import Path

import msgspec
import numpy as np

from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine

SNAPSHOT = Path(__file__).with_name("format_1.snapshot.xz")
ALERTS = Path(__file__).with_name("format_1.alerts.json")
TAKEN_AT, END = 400, 700

_SMALL = {"window": 64}
_STREAMS = {
    "auto": {},
    "transaction": {"preset": "transaction", "fields": ["x"]},
    **{name: {"detector": [{"type": name} | _SMALL]} for name in ("sd", "mad", "iqr")},
    **{name: {"detector": [{"type": name, "k": 5} | _SMALL]} for name in ("knn", "lof", "dbscan")},
}


def engines():
    return {
        name: Engine(msgspec.convert({"name": name, "topic": "pumps"} | settings, Stream))
        for name, settings in _STREAMS.items()
    }


def events(start, stop):
    """One key with an incident open at the snapshot and one after it, and a young key."""
    offsets = np.arange(END)
    # Integer arithmetic, so that no change to a random generator can alter the stream.
    values = 50 + (offsets[:, None] ** 2 * [7919, 104_729] % 1009) / 1009
    values[[*range(TAKEN_AT - 2, TAKEN_AT + 2), 600]] *= [40, 1]
    codes = (offsets % 50 == 7).astype(np.int64)
    batch = Batch(
        ("x", "y"), values, 1.8e9 + 60.0 * offsets, ["old", "young"], codes, 0 * offsets, offsets
    )
    return batch.take(slice(start, stop))


def resume(engine):
    """What must stay the same, but for a score's last digits, which depend on the processor."""
    return [
        {"id": alert.id, "status": alert.status, "reason": alert.reason}
        | {"offset": alert.source.offset, "score": alert.score}
        for alert in engine.process(events(TAKEN_AT, END))
    ]
