"""After `expected`, the same event again is quiet, and anything more or else is not."""

from datetime import UTC, datetime

import numpy as np
import pytest
from msgspec.structs import replace

from stream_outliers.engine.incidents.expectation import expectation_of
from stream_outliers.errors import InputError
from tests.events import START, batch_of, engine_of, noise

FIRST, MARKED, AGAIN, END = 2000, 3000, 5000, 5600
NOW = datetime(2027, 1, 1, tzinfo=UTC)


def plant(height=20.0, length=6, field="x", seed=0, other=0.0):
    """A flush in x, and later the event that is described."""
    columns = {"x": noise(END, seed), "y": noise(END, seed + 100)}
    columns["x"][FIRST : FIRST + 6] += 20
    columns[field][AGAIN : AGAIN + length] += height
    columns["y"][AGAIN] += other
    return batch_of(columns, times=START + 600.0 * np.arange(END))


def marked(engine, batch, at=FIRST, **changes):
    alerts = engine.process(batch.take(slice(MARKED)))
    [incident] = {a.incident for a in alerts if a.source.offset == at}
    own = [alert for alert in alerts if alert.incident == incident]
    expectation = replace(expectation_of(own, MARKED, NOW, ""), **changes)
    engine.expect([expectation])
    return expectation


def openings(batch, detector="mad", settings=None, **changes):
    engine = engine_of(detector, **settings or {})
    marked(engine, batch, **changes)
    alerts = engine.process(batch.take(slice(MARKED, None)))
    later = [a for a in alerts if a.status == "open" and a.source.offset >= AGAIN]
    return [(alert.source.offset - AGAIN, next(iter(alert.fields))) for alert in later]


@pytest.mark.parametrize("detector", ["auto", "mad"])
@pytest.mark.parametrize("seed", range(5))
def test_the_same_again_is_quiet_and_twice_as_large_alerts(detector, seed):
    assert openings(plant(seed=seed), detector) == []
    assert openings(plant(10, seed=seed), detector) == []
    assert openings(plant(40, seed=seed), detector) == [(0, "x")]


@pytest.mark.parametrize(
    ("event", "opening"),
    [
        ({"height": -20}, (0, "x")),
        ({"field": "y"}, (0, "y")),
        ({"length": 60}, (13, "x")),
        ({"other": 10}, (0, "y")),
    ],
    ids=["the other way", "another field", "much longer", "with a fault elsewhere"],
)
def test_anything_else_alerts(event, opening):
    assert openings(plant(**event)) == [opening]


@pytest.mark.parametrize(
    "change", [{"key": "other"}, {"stream": "other"}, {"start": AGAIN + 9}, {"stop": AGAIN}]
)
def test_it_holds_only_for_its_key_and_between_its_offsets(change):
    assert openings(plant(), **change) == [(0, "x")]


@pytest.mark.parametrize(("factor", "count"), [(1, 0), (2, 1)])
def test_an_event_that_builds_up_in_two_fields(factor, count):
    bump, shape = np.zeros(END), np.array([0.3, 0.7, 1, 1, 1, 1, 0.6, 0.2])
    bump[FIRST : FIRST + 8], bump[AGAIN : AGAIN + 8] = shape, factor * shape
    batch = batch_of({"x": noise(END, 1) + 40 * bump, "y": noise(END, 2) - 30 * bump})
    assert len(openings(batch)) == count


def test_a_hard_limit_is_no_repeat_of_a_flush_that_kept_within_it():
    batch, settings = plant(), {"field": {"x": {"max": 73.5}}}
    batch.values[AGAIN + 2, 0] = 74
    assert openings(batch) == []
    assert openings(batch, settings=settings) == [(2, "x")]


def test_a_long_repeat_is_counted_and_opens_at_the_same_event_whatever_the_restores():
    batch, whole, engine, alerts = plant(length=60), engine_of(), engine_of(), []
    expectation, _ = marked(whole, batch), marked(engine, batch)
    alerts += engine.process(batch.take(slice(MARKED, AGAIN)))
    for start in range(AGAIN, END, 5):
        snapshot, engine = engine.save(0), engine_of()
        engine.expect([expectation])
        engine.load(0, snapshot)
        alerts += engine.process(batch.take(slice(start, start + 5)))
    assert alerts == whole.process(batch.take(slice(MARKED, None))) != []
    assert whole.stats().held_back == {("expected", "extreme"): 13}


@pytest.mark.parametrize(("factor", "count"), [(1, 0), (2, 1)])
def test_a_cards_rent_can_be_expected(factor, count):
    amounts = np.exp(noise(END, level=10) / 4)
    amounts[[FIRST, AGAIN]] = 900, 900 * factor
    batch = batch_of(amounts, times=START + 86_400.0 * np.arange(END))
    assert len(openings(batch, settings={"preset": "transaction"})) == count


@pytest.mark.parametrize("size", [40, 10_000])
@pytest.mark.parametrize(("minutes", "count"), [(20, 0), (40, 1)])
def test_a_silence_can_be_expected(size, minutes, count):
    rounds, codes = np.divmod(np.arange(4 * 1400), 4)
    paused = (abs(rounds - 510) < 10) | ((rounds >= 1200) & (rounds < 1200 + minutes))
    batch = batch_of(noise(len(codes)), [f"k{code}" for code in codes], START + 60 * rounds)
    batch, engine, alerts = batch.take(~((codes == 0) & paused)), engine_of(), []
    marked(engine, batch, at=2000)
    for start in range(MARKED, len(batch), size):
        alerts += engine.process(batch.take(slice(start, start + size))) + engine.tick(0.0, ())
    assert sum(alert.status == "open" for alert in alerts) == count


def test_a_missing_field_is_refused_with_the_remedy():
    batch = plant()
    batch.values[100:200, 1] = np.nan
    with pytest.raises(InputError, match="add a mute with its `fields`"):
        marked(engine_of(), batch, at=111)
