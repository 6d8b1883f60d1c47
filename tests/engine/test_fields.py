import numpy as np
import pytest

from tests.events import START, batch_of, engine_of, noise


def openings(alerts):
    return [alert.source.offset for alert in alerts if alert.status == "open"]


@pytest.fixture(params=["auto", "mad"])
def detector(request):
    return request.param


def test_a_counter_is_watched_as_a_rate_and_its_reset_is_no_alert(detector):
    gaps = np.random.default_rng(0).choice([1.0, 2.0], 2000)
    rises = noise(2000, level=100) * gaps
    rises[1500] *= 5
    counts = np.cumsum(rises)
    counts[1000:] -= counts[1000]
    engine = engine_of(detector, field={"x": {"type": "counter"}})
    alerts = engine.process(batch_of(counts, times=START + np.cumsum(gaps)))
    assert openings(alerts) == [1500]
    assert alerts[0].fields["x"].value == pytest.approx(500, rel=0.05)
    assert engine.stats().counter_resets == 1


def test_a_late_counter_reading_is_not_a_reset():
    engine = engine_of(field={"x": {"type": "counter"}})
    _, trace = engine.trace(batch_of([0, 20, 10, 30], times=START + np.array([0, 2, 1, 3])))
    np.testing.assert_array_equal(trace.values[:, 0], [np.nan, 10, np.nan, 10])
    assert engine.stats().counter_resets == 0


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({}, [600, 900]),
        ({"direction": "up"}, [600]),
        ({"direction": "down"}, [900]),
        ({"min_change": 30}, [900]),
    ],
)
def test_direction_and_smallest_change(detector, rule, expected):
    values = noise(1200)
    values[600], values[900] = 70, 10
    assert openings(engine_of(detector, field={"X": rule}).process(batch_of(values))) == expected


def test_an_excused_field_does_not_hide_another(detector):
    x, y = noise(800), noise(800, 1)
    x[700], y[700] = -500, 90
    engine = engine_of(detector, field={"x": {"direction": "up"}})
    alerts = engine.process(batch_of({"x": x, "y": y}))
    assert openings(alerts) == [700]
    assert next(iter(alerts[0].fields)) == "y"


def test_a_limit_holds_from_the_first_event_and_is_never_a_new_baseline(detector):
    engine = engine_of(detector, field={"x": {"max": 40}})
    alerts = engine.process(batch_of(noise(3000)))
    assert (alerts[0].source.offset, alerts[0].reason) == (0, "limit")
    assert "above its limit of 40" in alerts[0].summary
    assert [alert.status for alert in alerts if alert.status != "update"] == ["open"]


def test_a_field_that_appears_late_is_watched_and_costs_the_others_nothing(detector):
    x, y = noise(2000), noise(2000, 1)
    y[:1000] = y[1100::7] = np.nan
    x[1002] = y[1801] = 90
    assert openings(engine_of(detector).process(batch_of({"x": x, "y": y}))) == [1002, 1801]


def test_a_sequence_number_is_not_watched_unless_named(caplog):
    numbers = np.arange(600.0)
    numbers[500:] += 1e6
    batch = batch_of({"x": noise(600), "n": numbers})
    with caplog.at_level("INFO"):
        assert engine_of().process(batch) == []
    assert "not watching 'n'" in caplog.text
    assert openings(engine_of(fields=["x", "n"]).process(batch)) == [500]
    assert openings(engine_of().process(batch_of(numbers))) == [500]


def test_the_largest_numbers_give_a_finite_score(detector):
    values = noise(500)
    values[400] = 1.7e308
    alert = engine_of(detector).process(batch_of(values))[0]
    assert alert.source.offset == 400
    assert np.isfinite([alert.score, *alert.fields["x"].expected]).all()


def test_the_trace_follows_the_batch():
    x, y = noise(400), noise(400, 1, level=-9)
    y[1::2] = np.nan
    _, trace = engine_of().trace(batch_of({"y": y, "x": x}, ["a", "b"] * 200))
    np.testing.assert_array_equal(trace.values, np.column_stack([y, x]))
    assert np.isnan(trace.score[:64]).all()
    assert (trace.score[-100:] < 1).all()
    assert trace.low[-2, 0] < -9 < trace.high[-2, 0] < trace.low[-2, 1] < 50 < trace.high[-2, 1]


@pytest.mark.parametrize("error", [-3600, 1e7, np.nan])
def test_a_counter_is_still_watched_after_a_wrong_time(error):
    times = START + 10.0 * np.arange(10)
    times[4 : None if error < 0 else 5] += error
    engine = engine_of(field={"x": {"type": "counter"}})
    rates = engine.trace(batch_of(70 * np.arange(10), times=times))[1].values[:, 0]
    assert not (rates > 7).any()
    assert rates[6:].tolist() == [7] * 4
    assert engine.stats().counter_resets == 0


def test_a_young_key_recovers_from_a_broken_limit_and_is_still_warming_up(detector):
    engine = engine_of(detector, field={"x": {"max": 90}})
    alerts = engine.process(batch_of([50, 99, *noise(10), 99]))
    assert [alert.status for alert in alerts] == ["open", "resolved", "open"]
    assert engine.stats().keys_ready == 0


def test_keys_with_different_fields_each_keep_their_own():
    rng, keys = np.random.default_rng(0), 60
    values = 100.0 * np.arange(1, 7) + rng.normal(size=(200, keys, 6))
    since = rng.choice([0, 10, 50, 999], (keys, 6))
    since[np.arange(keys), np.arange(keys) % 6] = 0
    values[np.arange(200)[:, None, None] < since] = np.nan
    columns = dict(zip("fedcba", values.reshape(-1, 6).T, strict=True))
    batch = batch_of(columns, [f"k{key}" for key in range(keys)] * 200)
    _, trace = engine_of().trace(batch)
    np.testing.assert_array_equal(trace.values, batch.values)
    middle = (trace.low + trace.high)[-keys:] / 2
    np.testing.assert_allclose(middle, batch.values[-keys:], atol=6)


def test_limits_differ_by_key_and_the_first_pattern_wins():
    limits = [{"keys": "freezer-9", "max": 0}, {"keys": ["freezer-*", "ice"], "max": -15}]
    engine = engine_of(field={"X": {"min": -30, "max": 8, "limit": limits}})
    readings = {"fridge-1": 5, "fridge-2": 9, "freezer-1": -10, "freezer-9": -10, "ice": -40}
    alerts = engine.process(batch_of(list(readings.values()), list(readings)))
    assert {alert.key: alert.fields["x"].expected for alert in alerts} == {
        "fridge-2": (-30, 8),
        "freezer-1": (-30, -15),
        "ice": (-30, -15),
    }
