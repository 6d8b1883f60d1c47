"""The streams of which each released format has a stored snapshot, three weeks in.

`python -m tests.snapshots.three_weeks N` stores format N, and runs once, before N is released.
Afterwards a failing test means that users' snapshots need a migration.
"""

import lzma
import sys
from pathlib import Path

import msgspec
import numpy as np

from stream_outliers.batch import Batch
from tests.events import engine_of

DAY = 96  # a key's events, a quarter of an hour apart
TAKEN_AT, END = 21 * DAY + 44, 25 * DAY
SPIKE, MISSED_PEAK, BROKEN_RELATION = TAKEN_AT + 20, 22 * DAY + 36, 24 * DAY + 50
MONDAY = 1_801_440_000.0
KEYS = ["faulty", "healthy", "dies", "young"]

_SMALL = {"window": 96}
STREAMS = {
    "auto": {"detector": "auto"},
    "baseline": {"detector": [{"type": "auto", "baseline": 400}]},
    "transaction": {"preset": "transaction"},
    "several": {"detector": [{"type": name} | _SMALL for name in ("sd", "mad", "iqr", "knn")]},
    "graphs": {"detector": [{"type": name, "k": 5} | _SMALL for name in ("lof", "dbscan")]},
    "textbook": {"detector": [{"type": n, "textbook": True} | _SMALL for n in ("mad", "knn")]},
    "river": {"detector": [{"type": "river", "model": "GaussianScorer", "window": 128}]},
}


def _noise(count, salt):
    """From integer arithmetic, so that no change to a random generator can alter the stream."""
    mixed = (np.arange(12 * count, dtype=np.uint64) + np.uint64(salt << 32)) | np.uint64(1 << 63)
    for factor in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(factor)
    return (mixed >> np.uint64(44)).reshape(count, 12).sum(axis=1) / 2**20 - 6


def _plant(key):
    """A load with a daily peak, the power that it draws, and a level of its own."""
    hour = np.arange(END) % DAY / 4
    load = 20 + 30 * np.clip(4 - np.abs(hour - 12) / 1.5, 0, 1) + _noise(END, 3 * key)
    level = 50 + _noise(END, 3 * key + 1)
    if KEYS[key] == "faulty":
        level[TAKEN_AT - 3 : TAKEN_AT + 3] += 900
    if KEYS[key] == "healthy":
        level[SPIKE] += 900
        load[MISSED_PEAK - 12 : MISSED_PEAK + 40] = 20 + _noise(52, 99)
    power = 2 * load + _noise(END, 3 * key + 2) / 4
    power[BROKEN_RELATION] -= 25 * (KEYS[key] == "faulty")
    values = np.column_stack([level, load, power]).round(3)
    values[{"dies": slice(20 * DAY, END), "young": slice(TAKEN_AT - 9)}.get(KEYS[key], [])] = np.nan
    return values


def events(start, stop):
    """Every key's events in these rounds. An event's offset is four times its round, or so."""
    values = np.stack([_plant(key) for key in range(len(KEYS))], axis=1).reshape(-1, 3)
    offsets = np.arange(len(values))
    rounds, codes = np.divmod(offsets, len(KEYS))
    names, times = ("level", "load", "power"), MONDAY + 900.0 * rounds
    batch = Batch(names, values, times, KEYS, codes, 0 * offsets, offsets)
    return batch.take((start <= rounds) & (rounds < stop) & ~np.isnan(values[:, 0]))


def engine_for(name):
    return engine_of(name=name, **STREAMS[name])


def three_weeks_in(name):
    engine = engine_for(name)
    engine.process(events(0, TAKEN_AT))
    engine.tick(0.0, ())
    return engine


def resume(engine):
    """What must stay the same, but for a score's last digits, which depend on the processor."""
    return [
        {"id": alert.id, "incident": alert.incident, "status": alert.status, "key": alert.key}
        | {"reason": alert.reason, "round": alert.source.offset // len(KEYS), "score": alert.score}
        for alert in engine.process(events(TAKEN_AT, END))
    ]


def _path(version):
    return Path(__file__).with_name(f"format_{version}.msgpack.xz")


def stored(version):
    """For each stream: its `snapshot`, its `open` incidents and the `alerts` that followed."""
    return msgspec.msgpack.decode(lzma.decompress(_path(version).read_bytes()))


def store(version):
    fixture = {}
    for name in STREAMS:
        engine = three_weeks_in(name)
        incidents = [alert.incident for alert in engine.open_incidents(0)]
        fixture[name] = {"snapshot": engine.save(0), "open": incidents, "alerts": resume(engine)}
    with _path(version).open("xb") as file:
        file.write(lzma.compress(msgspec.msgpack.encode(fixture)))


if __name__ == "__main__":
    store(sys.argv[1])
