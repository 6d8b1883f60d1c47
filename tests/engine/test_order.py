"""Readings that come late or twice, and clocks that are wrong."""

import numpy as np
import pytest

from tests.events import START, batch_of, engine_of, in_pieces, noise

ROWS = np.arange(4000)


def swinging(*spikes):
    values = noise(len(ROWS)) / 10 + 5 * np.sin(ROWS / 200)
    values[list(spikes)] = 99
    return batch_of(values, times=START + 60.0 * ROWS)


def story(alerts):
    return [(alert.status, alert.time) for alert in alerts]


@pytest.mark.parametrize("detector", ["auto", "mad"])
@pytest.mark.parametrize("again", [1, 100, 1500])
def test_a_redelivery_changes_no_alert(detector, again):
    batch = swinging(*range(2000, 2100), 2950)
    engine = engine_of(detector, field={"x": {"max": 90}})
    once = story(engine_of(detector, field={"x": {"max": 90}}).process(batch))
    twice = batch.take(np.r_[:3000, 3000 - again : 4000])
    assert story(in_pieces(engine, twice, [2990, 3001])) == once != []
    stats = engine.stats()
    assert stats.repeats + stats.late == again and stats.repeats >= min(again, 128)


def test_a_repeat_is_known_after_a_restart():
    before, after = engine_of(), engine_of()
    before.process(swinging().take(slice(100)))
    after.load(0, before.save(0))
    assert (
        after.trace(swinging().take(slice(90, 110)))[1].repeated.tolist()
        == [True] * 10 + [False] * 10
    )


def test_equal_payments_and_equal_values_under_a_coarse_clock_are_no_repeats():
    for engine, values in (engine_of(preset="transaction"), [5] * 4), (engine_of(), [1, 2, 2, 1]):
        engine.process(batch_of(values, times=START))
        assert engine.stats().repeats == 0


@pytest.mark.parametrize("count", [1, 400])
def test_a_backfill_is_judged_but_leaves_no_trace(count):
    batch, hole = swinging(3000), np.arange(3001 - count, 3001)
    live = np.setdiff1d(ROWS, hole)
    engine = engine_of()
    alerts, trace = engine.trace(batch.take(np.r_[live[:-500], hole, live[-500:]]))
    assert [alert.source.offset for alert in alerts if alert.status == "open"] == [3000]
    assert engine.stats().late == count
    assert (
        trace.score[-500:].tolist() == engine_of().trace(batch.take(live))[1].score[-500:].tolist()
    )


def test_calm_late_readings_do_not_end_an_incident():
    batch, engine = swinging(3999), engine_of()
    (opened,) = engine.process(batch.take(np.r_[:3000, 3500:4000, 3000:3500]))
    assert engine.open_incidents() == [opened]


def test_fields_that_come_one_after_another_are_not_late():
    engine, nothing = engine_of(), np.full(200, np.nan)
    columns = {"x": np.r_[noise(200), nothing], "y": np.r_[nothing, noise(199), 99]}
    (opened,) = engine.process(batch_of(columns, times=START + np.r_[:200, :200]))
    assert (list(opened.fields), engine.stats().late) == (["y"], 0)


@pytest.mark.parametrize(
    ("wrong", "by", "most_late"), [(slice(900, 901), 86_400, 0), (slice(900, None), -9e6, 256)]
)
def test_a_wrong_time_does_not_stop_a_key_from_learning(wrong, by, most_late):
    batch, engine = swinging(), engine_of()
    batch.times[wrong] += by
    engine.process(batch)
    assert engine.stats().late == most_late


def test_times_in_no_order_are_taken_as_they_come():
    engine = engine_of()
    times = START + np.random.default_rng(0).permutation(4000)
    assert engine.process(batch_of([*noise(3999), 99], times=times))[-1].source.offset == 3999
    assert engine.stats().late < 400


@pytest.mark.parametrize(
    ("wrong", "days"),
    [([300, 450], -1), ([300, 450], 1), ([599], 1), (slice(None), 90), (slice(595, None), 90),
     (slice(300, None), 90), (slice(300, None), -90), (slice(200, 400), 90)],
)  # fmt: skip
def test_a_bad_clock_hides_no_silence(wrong, days):
    def noticed(days):
        errors = np.zeros((700, 4))
        errors[:600, 0][wrong] = 86_400 * days
        engine = engine_of()
        for step in range(700):
            alive = slice(step >= 600, None)
            times = START + 60 * step + errors[step, alive]
            alerts = engine.process(
                batch_of(noise(4, step)[alive], list("abcd")[alive], times, first=4 * step)
            )
            if silent := [one.key for one in alerts + engine.tick(0, ()) if one.reason == "silent"]:
                return step, silent

    step, keys = noticed(days)
    assert keys == ["a"] and 603 < step <= noticed(0)[0] < 610


def test_a_last_reading_that_is_sent_over_and_over_is_a_silence():
    engine, steps = engine_of(), np.repeat(np.arange(200), 3)
    steps[300::3] = 99
    values = noise(600)
    values[300::3] = values[297]
    alerts = engine.process(
        batch_of(values, list("abc" * 200), START + 60.0 * steps)
    ) + engine.tick(0, ())
    assert [(one.key, one.reason) for one in alerts if one.status == "open"] == [("a", "silent")]
