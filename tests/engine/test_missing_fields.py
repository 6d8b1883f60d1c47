"""A field that stops while its key reports on."""

import numpy as np
import pytest

from tests.events import START, batch_of, engine_of, noise

ROWS = np.arange(3000)


def stream(present, times=START + 300.0 * ROWS, **others):
    columns = others or {"amps": noise(len(ROWS), 1)}
    return batch_of(columns | {"temp": np.where(present, noise(len(ROWS)), np.nan)}, times=times)


def told(batch, **settings):
    alerts = [a for a in engine_of(**settings).process(batch) if a.reason == "silent"]
    return [(a.status, a.severity, *a.fields, a.source.offset) for a in alerts]


def outside(start, stop):
    return (start > ROWS) | (stop <= ROWS)


@pytest.mark.parametrize("times", [START + 300.0 * ROWS, np.nan], ids=["timed", "untimed"])
def test_a_field_that_stops_opens_becomes_critical_and_recovers(times):
    opened, worse, ended = told(stream(outside(1000, 1500), times))
    assert opened == ("open", "warning", "temp", 1011)
    assert worse[:2] == ("update", "critical") and 1020 < worse[3] < 1035
    assert ended == ("resolved", "critical", "temp", 1500)


def test_it_is_found_where_each_event_has_one_field():
    others = {name: np.where(at == ROWS % 3, 1.0, np.nan) for at, name in enumerate("ab")}
    [(status, _, field, row), _] = told(stream((ROWS % 3 == 2) & (ROWS < 1000), **others))
    assert (status, field) == ("open", "temp") and row < 1025


CHANCE = np.random.default_rng(0).random(len(ROWS))
SPARSE = {
    "at random": (CHANCE < 0.05) & (ROWS < 2000),
    "half of the time": (CHANCE < 0.5) & (ROWS < 2000),
    "in one burst": ~outside(1500, 1600),
    "on its own slow schedule": ROWS % 50 == 0,
    "with dropouts": CHANCE < 0.8,
    "briefly away": outside(1000, 1008),
}


@pytest.mark.parametrize("present", SPARSE.values(), ids=SPARSE)
def test_a_sparse_field_is_not_awaited(present):
    assert told(stream(present)) == []


def test_a_field_that_never_returns_expires_once():
    alerts = engine_of(expire_after=86_400).process(stream(ROWS < 1000))
    assert [alert.outcome or alert.status for alert in alerts] == ["open", "update", "expired"]


def test_a_nightly_absence_becomes_a_habit():
    openings = [step for step in told(stream(ROWS % 288 < 190)) if step[0] == "open"]
    assert len(openings) == 2


def test_absences_at_unrelated_times_are_no_habit():
    steps = told(stream(outside(500, 530) & outside(1200, 1230) & outside(2150, 2180)))
    assert [step[3] for step in steps if step[0] == "open"] == [511, 1211, 2161]


def test_it_takes_min_silence_and_can_be_switched_off():
    batch = stream(outside(1000, 1100), START + ROWS / 10)
    assert told(batch) == [] != told(batch, min_silence=5)
    assert told(batch, min_silence=5, silence=False) == []


def test_two_fields_are_two_incidents_whatever_the_batches_and_restores():
    rpm = np.where(outside(1000, 1200), 1.0, np.nan)
    batch, alerts, snapshot = stream(outside(1000, 1500), amps=noise(3000), rpm=rpm), [], None
    for start in range(0, len(batch), 101):
        engine = engine_of()
        if snapshot:
            engine.load(0, snapshot)
        alerts += engine.process(batch.take(slice(start, start + 101)))
        snapshot = engine.save(0)
    assert alerts == engine_of().process(batch)
    assert len({a.id for a in alerts}) == 3 * len({a.incident for a in alerts}) == 6


@pytest.mark.parametrize(("fields", "count"), [("temp", 0), (None, 0), ("amps", 3)])
def test_a_mute_holds_it_back(fields, count):
    assert len(told(stream(outside(1000, 1500)), mute=[{"fields": fields}])) == count
