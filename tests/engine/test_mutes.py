from datetime import UTC, datetime

import numpy as np
import pytest

from tests.events import START, batch_of, engine_of, noise


def at(second):
    return datetime.fromtimestamp(START + second, UTC)


def openings(alerts):
    return [(alert.key, alert.source.offset) for alert in alerts if alert.status == "open"]


def test_a_muted_key_is_counted_and_the_others_alert():
    values = noise(1000)
    values[800:802] = 200
    engine = engine_of(mute=[{"keys": "test-*"}])
    alerts = engine.process(batch_of(values, ["test-1", "pump-1"] * 500))
    assert openings(alerts) == [("pump-1", 801)]
    assert engine.stats().held_back == {("mute", "extreme"): 1}


def test_not_learning_is_a_choice_of_its_own():
    values = noise(4000)
    values[1000:] += 40
    window = {"start": at(1000), "end": at(3500)}

    def opened(**choices):
        return openings(engine_of(mute=[window | choices]).process(batch_of(values)))

    assert opened() == []
    assert opened(learn=False) == [("k", 3500)]
    assert opened(learn=False, alert=True) == [("k", 1000)]


def test_an_incident_from_before_a_window_is_still_resolved():
    values = noise(1000)
    values[500] = 200
    alerts = engine_of(mute=[{"start": at(501)}]).process(batch_of(values))
    assert [alert.status for alert in alerts] == ["open", "resolved"]


def test_a_weekly_window_is_in_the_streams_zone_and_may_pass_midnight():
    monday = datetime(2027, 7, 5, tzinfo=UTC).timestamp()
    times = monday + 60.0 * np.arange(4 * 1440)
    values = noise(len(times))
    # Berlin is two hours ahead: Tuesday 22:30, Wednesday 00:30 and 02:30, Thursday 00:30.
    rows = [1440 + 1230, 1440 + 1350, 2880 + 30, 2880 + 1350]
    values[rows] = 200
    window = {"days": ["tue"], "daily": ["23:00:00", "02:00:00"]}
    engine = engine_of(timezone="Europe/Berlin", mute=[window])
    found = [row for _, row in openings(engine.process(batch_of(values, times=times)))]
    assert found == [rows[0], rows[2], rows[3]]
    assert engine.stats().held_back == {("maintenance", "extreme"): 1}


def test_switching_off_for_maintenance_is_no_silence():
    seconds = np.repeat(np.arange(2000), 4)
    keys = np.tile(["a", "b", "c", "d"], 2000)
    kept = (keys != "a") | (seconds < 1000) | (seconds >= 1500)
    batch = batch_of(np.ones(kept.sum()), keys[kept].tolist(), START + seconds[kept])
    engine = engine_of(mute=[{"keys": "a", "start": at(990), "end": at(1510)}])
    alerts = engine.process(batch.take(slice(5000))) + engine.tick(0.0, ())
    assert alerts + engine.process(batch.take(slice(5000, None))) == []
    assert engine.stats().held_back == {("maintenance", "silent"): 1}


@pytest.mark.parametrize("tick_every", [40, 10_000])
@pytest.mark.parametrize(("back_at", "reported"), [(1520, False), (2500, True)])
def test_a_key_has_its_usual_time_to_return_after_maintenance(tick_every, back_at, reported):
    seconds, keys = np.repeat(np.arange(3000), 4), np.tile(["a", "b", "c", "d"], 3000)
    kept = (keys != "a") | (seconds < 1000) | (seconds >= back_at)
    batch = batch_of(np.ones(kept.sum()), keys[kept].tolist(), START + seconds[kept])
    engine, alerts = engine_of(mute=[{"keys": "a", "start": at(990), "end": at(1500)}]), []
    for first in range(0, len(batch), tick_every):
        alerts += engine.process(batch.take(slice(first, first + tick_every)))
        alerts += engine.tick(0.0, ())
    assert [alert.status for alert in alerts] == ["open", "resolved"] * reported


def two_fields(**spikes):
    columns = {"amps": noise(1200, 1), "Temp": noise(1200, 2)}
    for name, (row, value) in spikes.items():
        columns[name][row] = value
    return batch_of(columns)


@pytest.mark.parametrize("learn", [True, False])
def test_a_muted_field_is_quiet_and_hides_no_fault_in_another(learn):
    def blamed(batch):
        engine = engine_of(mute=[{"fields": "te*", "learn": learn, "comment": "loose probe"}])
        openings = [list(a.fields) for a in engine.process(batch) if a.status == "open"]
        return openings, engine.stats().held_back.total()

    assert blamed(two_fields(Temp=(1000, 900))) == ([], learn)
    assert blamed(two_fields(amps=(1000, 70))) == ([["amps"]], 0)
    assert blamed(two_fields(Temp=(1000, 900), amps=(1000, 70))) == ([["amps"]], learn)


def test_a_muted_field_past_its_limit_hides_no_other_limit():
    engine = engine_of(mute=[{"fields": "temp"}], field={"temp": {"max": 60}, "amps": {"max": 60}})
    first = engine.process(two_fields(Temp=(5, 900), amps=(5, 61)))[0]
    assert (first.summary, first.severity) == ("amps is 61, above its limit of 60", "critical")
