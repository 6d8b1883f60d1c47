"""Saving and restoring a slice at a time, while batches go on."""

from contextlib import closing

import numpy as np
import pytest

from stream_outliers.engine.engine import MemoryBudget
from tests.events import START, batch_of, engine_of, noise

KEYS = [f"k{number}" for number in range(20)]


def rounds(first, count, keys=KEYS, partition=0, spike=0):
    values = noise(count * len(keys), first)
    values[-len(keys) :] += spike
    times = START + first + np.arange(len(values)) // len(keys)
    return batch_of(values, keys * count, times, partition, first * len(KEYS))


@pytest.fixture(autouse=True)
def one_key_a_slice(monkeypatch):
    monkeypatch.setattr("stream_outliers.engine.snapshots.saving.SLICE_BYTES", 1)


def test_a_snapshot_holds_its_first_moment_whatever_happens_while_it_is_written():
    engine, frames = engine_of(expire_after=100), []
    engine.process(rounds(0, 300))
    at_once = engine_of(expire_after=100)
    at_once.load(0, engine.save(0))

    with closing(engine.saver(0, lambda pieces: frames.append(b"".join(pieces)))) as saver:
        saver.step()
        for first in range(300, 900, 50):
            engine.process(rounds(first, 50, [*KEYS[:10], "new"], spike=500))
        assert saver.left == 10
        engine.tick(0.0, ())
        assert engine.stats().expired == 10 and saver.left == 0

    in_slices = engine_of(expire_after=100)
    in_slices.load(0, b"".join(frames))
    later = rounds(300, 5, spike=50)
    assert in_slices.process(later) == at_once.process(later) != []


def test_dropping_a_partition_spoils_its_snapshot():
    engine = engine_of()
    engine.process(rounds(0, 40))
    saver = engine.saver(0, list)
    engine.drop(0)
    assert saver.is_spoilt and not saver.left


def test_a_half_restored_partition_is_not_evicted_and_goes_if_it_is_not_finished():
    source, engine = engine_of(), engine_of(budget=MemoryBudget(0.1))
    source.process(rounds(0, 300))
    with closing(engine.loader(0)) as loader:
        for step, _ in enumerate(loader.feed(source.save(0))):
            engine.process(rounds(step, 1, ["other"], partition=1))
        assert engine.stats().keys_ready == len(KEYS)
    assert engine.stats().keys_ready == 0
