import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_outliers.engine.engine import StateError
from stream_outliers.engine.scoring import grouper
from tests.events import START, batch_of, engine_of, in_pieces, noise

DETECTORS = ["auto", "mad", "sd", "iqr", "knn", "lof", "dbscan"]
KEYS, EVENTS = 4, 700


def fleet(seed):
    """Keys in random order, with spikes, a step, missing values and a field that comes late."""
    rng = np.random.default_rng(seed)
    keys = rng.permutation(np.repeat(np.arange(KEYS), EVENTS))
    x, y, times = np.empty((3, len(keys)))
    for key in range(KEYS):
        own_x, own_y = noise(EVENTS, key), noise(EVENTS, 100 + key)
        own_x[[200 + key, 400]] += 60
        own_x[550:] += 25 * (key == 0)
        own_x[7::50] = np.nan
        own_y[: 100 * key] = np.nan
        own_y[650] -= 70
        x[keys == key], y[keys == key] = own_x, own_y
        times[keys == key] = START + np.arange(EVENTS) / 100
    return batch_of({"x": x, "y": y}, [f"k{key}" for key in keys], times)


def by_key(alerts):
    told = [(a.key, a.time, a.status, a.kind, a.reason, a.score, a.fields) for a in alerts]
    return sorted(told, key=lambda alert: alert[0])


@pytest.mark.parametrize("detector", DETECTORS)
@settings(max_examples=10)
@given(cuts=st.lists(st.integers(0, KEYS * EVENTS), max_size=40))
def test_alerts_do_not_depend_on_batch_boundaries(detector, cuts):
    batch = fleet(0)
    whole = engine_of(detector).process(batch)
    assert len(whole) >= 2 * KEYS
    assert in_pieces(engine_of(detector), batch, cuts) == whole


@pytest.mark.parametrize("cells", [1, 1500, 3000])
def test_alerts_do_not_depend_on_how_a_large_batch_is_cut_up(monkeypatch, cells):
    whole = engine_of("auto").process(fleet(0))
    monkeypatch.setattr(grouper, "_CACHED_CELLS", cells)
    assert engine_of("auto").process(fleet(0)) == whole


@pytest.mark.parametrize("detector", DETECTORS)
@settings(max_examples=5)
@given(seed=st.integers(1, 1000))
def test_alerts_do_not_depend_on_how_keys_interleave(detector, seed):
    expected = by_key(engine_of(detector).process(fleet(0)))
    assert by_key(engine_of(detector).process(fleet(seed))) == expected


@pytest.mark.parametrize("detector", DETECTORS)
@settings(max_examples=8)
@given(cut=st.integers(0, KEYS * EVENTS))
def test_a_restored_engine_goes_on_with_the_same_alerts(detector, cut):
    batch, before, after = fleet(0), engine_of(detector), engine_of(detector)
    alerts = before.process(batch.take(slice(cut)))
    # Another partition's fields come first here, so every field has another number.
    after.process(batch_of({"z": [1], "y": [1]}, partitions=5))
    after.load(0, before.save(0))
    assert after.open_incidents(0) == before.open_incidents(0)
    alerts += after.process(batch.take(slice(cut, None)))
    assert alerts == engine_of(detector).process(batch)


def test_the_order_of_columns_does_not_matter():
    x, y = noise(500), noise(500, 1)
    y[400] = 0
    alerts = engine_of().process(batch_of({"x": x, "y": y}))
    assert list(alerts[0].fields) == ["y"]
    assert engine_of().process(batch_of({"y": y, "x": x})) == alerts


def test_events_of_one_message_get_different_incidents():
    values = noise(600)
    values[[300, 500]] = 200
    batch = batch_of(values, times=np.nan)
    batch.positions[:] = 7
    alerts = engine_of().process(batch)
    assert len({alert.id for alert in alerts}) == len(alerts) == 4


def test_several_detectors_keep_their_own_incidents():
    values = noise(600)
    values[400] = 200
    alerts = engine_of([{"type": "mad"}, {"type": "sd", "name": "wide"}]).process(batch_of(values))
    opened = [alert for alert in alerts if alert.status == "open"]
    assert [alert.detector for alert in opened] == ["mad", "wide"]
    assert opened[0].incident != opened[1].incident


def test_unusable_state_is_refused_with_its_cause():
    engine = engine_of(fields=["x"])
    engine.process(batch_of(noise(100)))
    saved = engine.save(0)
    with pytest.raises(StateError, match="other fields"):
        engine_of(fields=["y"]).load(0, saved)
    for cut in 0, 20, len(saved) // 2:
        with pytest.raises(StateError, match="damaged"):
            engine.load(0, saved[:cut])
    with pytest.raises(StateError, match="format 9"):
        engine.load(0, saved.replace(b"version\x02", b"version\x09", 1))


def test_dropping_a_partition_frees_it_and_spares_the_others():
    engine, values = engine_of(), noise(400)
    values[-2:] = 200
    engine.process(batch_of(values, ["a", "b"] * 200, partitions=[0, 1] * 200))
    held = engine.stats().memory_bytes
    engine.drop(0)
    assert [alert.key for alert in engine.open_incidents()] == ["b"]
    assert (engine.stats().keys_ready, engine.stats().memory_bytes) == (1, held / 2)


def test_retuning_keeps_the_windows():
    engine = engine_of()
    engine.process(batch_of(noise(2000)))
    assert engine.process(batch_of([53.5], first=2000)) == []
    engine.retune(engine_of(sensitivity=3, field={"x": {"max": 99}}).stream)
    assert [alert.status for alert in engine.process(batch_of([53.5], first=2001))] == ["open"]
    with pytest.raises(StateError):
        engine.retune(engine_of("sd").stream)
