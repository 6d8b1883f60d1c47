import numpy as np

from stream_outliers.engine.engine import MemoryBudget
from tests.events import batch_of, engine_of, noise


def test_one_off_keys_do_not_push_out_steady_ones():
    budget = MemoryBudget(16)
    engine = engine_of(budget=budget)
    for turn in range(100):
        keys = [f"steady{n % 100}" for n in range(200)] + [f"{turn}-{n}" for n in range(1000)]
        engine.process(batch_of(noise(1200, turn), keys, first=1200 * turn))
        assert budget.used <= budget.limit
    stats = engine.stats()
    assert stats.keys_ready == 100
    assert stats.never_warmed == stats.evicted == 100_000 - stats.keys_warming > 80_000


def test_keys_that_come_of_age_together_cannot_overrun_the_budget():
    budget = MemoryBudget(6)
    engine = engine_of(budget=budget)
    engine.process(batch_of(noise(100_000), [f"k{n % 1000}" for n in range(100_000)]))
    assert 0.8 * budget.limit < budget.used <= budget.limit
    assert engine.stats().keys_ready > 50
    assert engine.stats().evicted > 0


def test_an_evicted_key_resolves_its_incident():
    engine = engine_of(budget=MemoryBudget(1))
    (opened,) = engine.process(batch_of([*noise(200), 500], "first"))
    alerts = []
    for key in range(200):
        alerts += engine.process(batch_of(noise(300), f"k{key}", times=np.nan))
    assert [(alert.incident, alert.outcome) for alert in alerts if alert.key == "first"] == [
        (opened.incident, "expired")
    ]


def test_a_young_key_is_small():
    for settings in {}, {"preset": "transaction"}:
        engine = engine_of("auto", **settings)
        engine.process(batch_of(noise(5)))
        assert engine.stats().memory_bytes < (1024 if settings else 3200)


def test_an_idle_stream_gives_way_to_a_busy_one():
    budget = MemoryBudget(4)
    idle, busy = engine_of(budget=budget), engine_of(budget=budget)
    idle.process(batch_of(noise(100_000), [f"k{n % 1000}" for n in range(100_000)]))
    for turn in range(100):
        busy.process(batch_of(noise(2000, turn), [f"k{n % 50}" for n in range(2000)]))
        idle.tick(0.0, ())
    assert busy.stats().keys_ready > 40


def test_keys_warm_up_even_when_too_many_report_in_turn():
    budget = MemoryBudget(8)
    engine = engine_of([{"type": "sd", "window": 64}], budget=budget)
    keys = [f"k{n}" for n in range(7500)]  # four times as many as the young keys' share holds
    for turn in range(100):
        for first in range(0, len(keys), 1250):
            engine.process(batch_of(noise(1250, turn), keys[first : first + 1250], np.nan))
    assert engine.stats().keys_ready > 1250
