"""No sender can blind or evict the others."""

import numpy as np
import pytest

from stream_outliers.engine.engine import MemoryBudget
from tests.events import START, batch_of, engine_of, noise


def one_offs(first, count, key="odd", **more):
    """An event for each of many new names."""
    values = np.where(np.eye(count), 1.0, np.nan)
    return batch_of({f"n{first + n}": values[n] for n in range(count)} | more, key, first=first)


def test_one_off_names_switch_off_no_limit_and_are_forgotten(caplog):
    engine = engine_of(field={"heat": {"max": 95}})
    for first in range(0, 20_000, 500):
        engine.process(one_offs(first, 500))
    assert engine.stats().values_left_out > 18_000 and "'odd' go unwatched" in caplog.text
    restarted = engine_of(field={"heat": {"max": 95}})
    restarted.load(0, snapshot := engine.save(0))
    assert b"n9234" not in snapshot
    for each in engine, restarted:
        alerts = each.process(batch_of({"heat": [500, 500]}, ["odd", "pump"], first=20_000))
        assert [(one.key, one.reason) for one in alerts] == [("odd", "limit"), ("pump", "limit")]


def test_a_steady_field_keeps_its_baseline_while_others_come_and_go():
    engine, values = engine_of(), np.r_[noise(2999), 99].reshape(6, 500)
    alerts = [a for n in range(6) for a in engine.process(one_offs(500 * n, 500, x=values[n]))]
    assert [(one.source.offset, list(one.fields)) for one in alerts] == [(2999, ["x"])]


def test_many_fields_that_come_in_turn_are_all_taken_on():
    engine = engine_of([{"type": "sd", "window": 64}])
    for turn in range(8):
        batch = one_offs(0, 300)
        batch.times += 300 * turn
        trace = engine.trace(batch)[1]
    assert np.nansum(trace.values) == 300


def test_keys_that_gain_fields_stay_within_the_budget_and_stay_watched(caplog):
    budget, keys = MemoryBudget(8), [f"k{n % 200}" for n in range(12_000)]
    engine = engine_of(budget=budget)
    engine.process(batch_of(noise(12_000), keys))
    wide = {f"f{n}": noise(200, n) for n in range(30)} | {"x": np.full(200, 999)}
    alerts = engine.process(batch_of(wide, keys[:200], first=12_000))
    stats = engine.stats()
    assert len({one.key for one in alerts if one.key}) == stats.keys_ready == 200
    assert budget.used <= budget.limit and stats.evicted == 0 and stats.values_left_out > 5000
    assert "memory budget" in caplog.text


def test_warm_keys_that_are_evicted_are_logged_and_counted(caplog):
    engine = engine_of(budget=MemoryBudget(1))
    for key in range(100):
        engine.process(batch_of(noise(50), f"k{key}"))
    assert engine.stats().unwatched == 100 - engine.stats().keys_ready > 0
    assert "warm keys go unwatched" in caplog.text


def test_a_key_full_of_one_off_names_takes_a_field_that_keeps_coming():
    engine = engine_of()
    engine.process(one_offs(0, 200))
    trace = engine.trace(batch_of(noise(5), "odd", first=200))[1]
    assert np.isnan(trace.values[:, 0]).tolist() == [True, False, False, False, False]


def test_one_off_names_beside_a_sequence_number_leave_a_key_something_to_watch():
    engine = engine_of("auto")
    engine.process(one_offs(0, 200, count_=np.arange(200)))
    trace = engine.trace(batch_of({"x": noise(3), "count_": [200, 201, 202]}, "odd", first=200))[1]
    assert not np.isnan(trace.values[-1, 0])


@pytest.mark.parametrize("seed", range(3))
def test_unruly_senders_score_the_same_in_any_batches_and_across_restarts(seed):
    chance, rows = np.random.default_rng(seed), np.arange(900)
    columns = {f"n{n}": np.where(chance.random(900) < 0.003, 1.0, np.nan) for n in range(400)}
    columns |= {"total": chance.random(900).cumsum() % 150, "turns": 9 + np.sin(rows / 90)}
    columns |= {"x": noise(900, seed), "angle": chance.normal(0, 40, 900) % 360}
    times = START + 60.0 * (rows + chance.choice([0, -40, 5000], 900, p=[0.94, 0.05, 0.01]))
    batch = batch_of(columns, chance.choice(["a", "b"], 900).tolist(), times)
    batch = batch.take(np.r_[:600, 560:900])
    settings = {"field": {"angle": {"type": "angle"}}}
    whole, pieces, state = engine_of(**settings).trace(batch)[1].score, [], None
    for part in np.array_split(np.arange(len(batch)), 23):
        engine = engine_of(**settings)
        if state:
            engine.load(0, state)
        pieces.append(engine.trace(batch.take(part))[1].score)
        state = engine.save(0)
    np.testing.assert_array_equal(np.concatenate(pieces), whole)
    assert np.isfinite(whole).sum() > 700
