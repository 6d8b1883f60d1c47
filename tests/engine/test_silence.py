from datetime import UTC, datetime

import numpy as np
import pytest

from tests.events import START, batch_of, engine_of, in_pieces, noise


def reports(keys, seconds, absent=lambda key, second: False, skew=lambda key: 0, period=10):
    """Each key reports once a period, unless it is absent."""
    moments = [
        (key, second + key * period / keys)
        for second in range(0, seconds, period)
        for key in range(keys)
        if not absent(key, second)
    ]
    times = [START + second + skew(key) for key, second in moments]
    return batch_of(np.ones(len(moments)), [f"k{key}" for key, _ in moments], times)


def run(batch, **settings):
    engine = engine_of(**settings)
    return engine.process(batch) + engine.tick(0.0, ())


def row_by_row(batch):
    engine, alerts = engine_of(), []
    for row in range(len(batch)):
        alerts += engine.process(batch.take(slice(row, row + 1))) + engine.tick(0.0, ())
    return alerts


def told(alerts):
    return [(alert.key, alert.reason, alert.status) for alert in alerts]


def test_one_key_of_a_hundred_stops():
    batch = reports(100, 1200, lambda key, second: key == 7 and second >= 600)
    (alert,) = run(batch)
    assert (alert.key, alert.reason, alert.status) == ("k7", "silent", "open")
    assert alert.source.offset == 59 * 100 + 7
    assert "every 10 s" in alert.summary


@pytest.mark.parametrize("keys", [2, 5])
def test_a_silence_is_the_same_whenever_it_is_noticed(keys):
    batch = reports(keys, 1500, lambda key, second: key == 1 and 600 <= second < 900)
    unnoticed = run(batch)
    assert told(unnoticed) == [("k1", "silent", "open"), ("k1", "silent", "resolved")]
    assert row_by_row(batch) == unnoticed


@pytest.mark.parametrize(
    "batch",
    [
        reports(30, 9000, lambda key, second: 600 <= second < 8000),
        reports(30, 1200, skew=lambda key: {3: 3600, 4: -3600, 5: 7200}.get(key, 0)),
        reports(30, 9000, lambda key, second: key < 5 and second % 300 > 0),
    ],
    ids=["all pause", "wrong clocks", "slower keys"],
)
def test_these_silence_nobody(batch):
    assert run(batch) == []


@pytest.mark.parametrize("skew", [0, -5, 3600, -3600], ids=["none", "in step", "fast", "slow"])
@pytest.mark.parametrize("stopped", [0, 1])
def test_one_key_of_two_stops(stopped, skew):
    batch = reports(2, 1500, lambda key, at: key == stopped and at >= 600, lambda key: key * skew)
    assert told(run(batch)) == [(f"k{stopped}", "silent", "open")]


def test_the_only_key_to_return_from_a_pause_shows_that_the_others_have_not():
    batch = reports(3, 9600, lambda key, at: at >= 600 and (key > 0 or at < 9000))
    assert told(run(batch)) == [("k1", "silent", "open"), ("k2", "silent", "open")]


def test_two_keys_of_three_that_return_together_were_both_silent():
    batch = reports(3, 1500, lambda key, second: key > 0 and 600 <= second < 900)
    assert [alert.key for alert in run(batch) if alert.status == "open"] == ["k1", "k2"]


@pytest.mark.parametrize("jump", [3600, 300 * 86_400])
def test_one_key_of_two_silences_nobody_by_setting_its_clock(jump):
    batch = reports(2, 1200)
    batch.times[100::2] += jump
    assert row_by_row(batch) == []


def test_the_backlog_of_a_key_with_a_fast_clock_silences_nobody_else():
    batch = reports(2, 1800, skew=lambda key: 3600 * key)
    order = np.arange(len(batch))
    order[120:240] = 120 + np.argsort(batch.keys[120:240], kind="stable")
    assert "k0" not in {alert.key for alert in row_by_row(batch.take(order))}


def test_a_file_sorted_by_key_silences_nobody():
    batch = reports(5, 3000)
    assert run(batch.take(np.argsort(batch.keys, kind="stable"))) == []


def test_random_arrivals_are_rarely_called_silent():
    rng = np.random.default_rng(0)
    keys = [f"k{key}" for key in rng.integers(0, 100, 100_000)]
    alerts = run(
        batch_of(np.ones(len(keys)), keys, START + np.cumsum(rng.exponential(1, len(keys))))
    )
    assert sum(alert.status == "open" for alert in alerts) <= 1


def test_a_key_that_rests_every_night_stops_being_reported():
    batch = reports(
        4, 8 * 86_400, lambda key, second: key == 0 and second % 86_400 > 40_000, period=600
    )
    assert sum(alert.status == "open" for alert in run(batch)) == 2


def test_a_record_from_2099_moves_no_clock():
    batch = reports(20, 1200)
    batch.times[1000] = 4_070_908_800
    engine = engine_of(expire_after=3600)
    assert engine.process(batch) + engine.tick(0.0, ()) == []
    assert (engine.stats().implausible_times, engine.stats().expired) == (1, 0)


def test_a_confirmed_jump_is_believed():
    engine, times = engine_of(), START + np.arange(100) + 1e9 * (np.arange(100) >= 50)
    engine.process(batch_of(noise(100), times=times))
    assert engine.stats().implausible_times == 1


def test_wall_time_counts_only_when_caught_up():
    engine = engine_of()
    engine.process(reports(1, 600))
    assert [alert for now in range(500) for alert in engine.tick(now, ())] == []
    assert engine.tick(500, [0]) + engine.tick(5000, [0]) == []  # the daemon itself was stopped
    assert [alert for now in range(5001, 5045) for alert in engine.tick(now, [0])] == []
    alerts = [alert for now in range(5045, 5200) for alert in engine.tick(now, [0])]
    assert told(alerts) == [("k0", "silent", "open")]


def test_a_live_key_is_not_silenced_beside_a_dead_one():
    engine, alerts = engine_of(), []
    batch = reports(2, 1000, lambda key, second: key == 0 and second >= 500, period=1)
    for row in range(len(batch)):
        alerts += engine.process(batch.take(slice(row, row + 1)))
        alerts += engine.tick(batch.times[row], [0])
    assert told(alerts) == [("k0", "silent", "open")]


def test_a_key_that_moves_to_another_partition_is_not_silent(caplog):
    batch = reports(10, 1200)
    batch.partitions[600::10] = 1
    assert run(batch) == []
    assert "'k0' is on more than one partition" in caplog.text


def test_silence_can_be_switched_off_and_cards_never_have_it():
    batch = reports(5, 1500, lambda key, second: key == 2 and 600 <= second < 900)
    assert run(batch, silence=False) == run(batch, preset="transaction") == []


def test_expiry_resolves_first_and_counts_keys_that_never_warmed():
    batch = reports(5, 9000, lambda key, second: second >= {0: 3000, 1: 50}.get(key, 9000))
    engine = engine_of(expire_after=3600)
    alerts = engine.process(batch) + engine.tick(0.0, ())
    assert told(alerts) == [("k0", "silent", step) for step in ("open", "update", "resolved")]
    assert alerts[-1].outcome == "expired"
    assert (engine.stats().expired, engine.stats().never_warmed) == (2, 1)


def test_many_keys_falling_silent_add_one_fleet_alert():
    engine, batch = engine_of(), reports(100, 1200, lambda key, at: key < 40 and 600 <= at < 900)
    alerts = engine.process(batch.take(slice(7000))) + engine.tick(0.0, ())
    alerts += engine.process(batch.take(slice(7000, None)))
    fleet = [alert for alert in alerts if alert.reason == "fleet"]
    assert told(fleet) == [(None, "fleet", "open"), (None, "fleet", "resolved")]
    assert "fell silent" in fleet[0].summary
    assert len(alerts) == 2 * 40 + 2


@pytest.mark.parametrize(("spacing", "expected"), [(1, ["open", "resolved"]), (1501, [])])
def test_a_fleet_alert_needs_keys_to_alert_together(spacing, expected):
    values = noise(50 * 1000)
    values[10_000 + spacing * np.arange(25)] = 200
    batch = batch_of(values, [f"k{row % 50}" for row in range(len(values))])
    alerts = in_pieces(engine_of(), batch, [10_010])
    assert [alert.status for alert in alerts if alert.reason == "fleet"] == expected
    assert sum(alert.reason == "extreme" and alert.status == "open" for alert in alerts) >= 25


def uploads(keys, rounds, stops=lambda key, turn: False, received=False):
    """Every ten minutes, each key in turn sends its last 60 readings."""
    names, times = [], []
    for turn in range(rounds):
        for key in range(keys):
            if not stops(key, turn):
                names += [f"k{key}"] * 60
                ages = np.arange(60)[::-1] * (0.001 if received else 10)
                times += list(START + 600 * (turn + key / keys) - ages)
    return batch_of(np.ones(len(names)), names, times)


@pytest.mark.parametrize("received", [False, True], ids=["own times", "Kafka times"])
@pytest.mark.parametrize("keys", [4, 40])
def test_a_key_that_uploads_in_batches_is_silent_only_when_it_misses_some(keys, received):
    batch = uploads(keys, 30, lambda key, turn: key == 1 and turn >= 15, received)
    assert told(run(batch)) == [("k1", "silent", "open"), ("k1", "silent", "update")]


def test_one_upload_to_a_partition_of_its_own_teaches_no_rhythm():
    engine = engine_of()
    engine.process(uploads(1, 1, received=True))
    assert [alert for now in range(600) for alert in engine.tick(now, [0])] == []


def test_producers_that_flush_their_backlogs_in_turn_were_not_silent():
    batch = reports(30, 1800)
    order = np.arange(len(batch))
    order[1800:3600] = 1800 + np.argsort(batch.keys[1800:3600], kind="stable")
    assert run(batch.take(order)) == []


def backlog(keys, turns=1, absent=lambda key, second: False):
    """From 600 s to 1800 s, the readings come key by key, in so many turns."""
    batch = reports(keys, 2400, absent)
    seconds = batch.times - START
    turn = np.clip((seconds - 600) * turns // 1200, -1, turns)
    ranks = np.where((turn >= 0) & (turn < turns), [int(key[1:]) for key in batch.keys], 0)
    ordered = batch.take(np.lexsort((ranks, turn)))
    ordered.positions = np.arange(len(ordered))
    return ordered


def patiently(batch, size, seconds_per_poll, **settings):
    """Each alert, after the number of rows that had been read."""
    engine, alerts = engine_of(**settings), []
    for poll, first in enumerate(range(0, len(batch), size)):
        found = engine.process(batch.take(slice(first, first + size)))
        found += engine.tick(poll * seconds_per_poll, [0], may_wait=True)
        alerts += [(first + size, alert.key, alert.status) for alert in found]
    return alerts


@pytest.mark.parametrize("seconds_per_poll", [0, 0.2], ids=["file", "daemon"])
@pytest.mark.parametrize(("keys", "turns"), [(2, 1), (3, 1), (12, 1), (5, 4)])
def test_a_backlog_that_comes_key_by_key_silences_nobody(keys, turns, seconds_per_poll):
    assert patiently(backlog(keys, turns), 7, seconds_per_poll, expire_after=900) == []


def test_a_key_that_has_no_backlog_is_silent_soon_after_the_others_have_theirs_in():
    batch = backlog(5, absent=lambda key, second: key == 3 and second >= 600)
    (rows, *alert), *_ = patiently(batch, 4, 0)
    assert alert == ["k3", "open"]
    assert 1800 < batch.times[rows] - START < 1900


@pytest.mark.parametrize("speed", [1, 10, 100])
def test_one_key_of_two_is_awaited_for_no_longer_than_the_wall_clock_would(speed):
    batch = reports(2, 720, lambda key, second: key == 0 and second >= 60, period=1)
    (rows, *alert), *_ = patiently(batch, 1, 1 / speed, min_silence=5)
    assert alert == ["k0", "open"]
    assert batch.times[rows] - START - 60 <= 6 * speed + 7


def at_their_own_pace(periods, seconds, stops, outage=(0, 0)):
    """Key 1 ends at `stops`. The readings of the outage come at its end, key by key."""
    moments = sorted(
        (outage[1] - 0.5 if outage[0] <= second < outage[1] else second, key, second)
        for key, period in enumerate(periods)
        for second in range(key, stops if key == 1 else seconds, period)
    )
    times = [START + second for _, _, second in moments]
    return batch_of(np.ones(len(moments)), [f"k{key}" for _, key, _ in moments], times)


def test_the_solos_of_a_fast_key_beside_a_slow_one_do_not_put_a_silence_off_for_ever():
    batch = at_their_own_pace([5, 5, 300], 9000, stops=7000)
    (rows, *alert), *_ = patiently(batch, 4, 0)
    assert alert == ["k1", "open"]
    assert batch.times[rows] - START < 7000 + 300


@pytest.mark.parametrize("stops", [12_000, 18_200], ids=["in the outage", "after it"])
def test_a_backlog_that_a_slow_key_began_delays_a_fast_key_s_silence_but_little(stops):
    batch = at_their_own_pace([600, 10, 10, 10], 22_000, stops, outage=(12_000, 18_000))
    (rows, *alert), *_ = patiently(batch, 4, 0)
    assert alert == ["k1", "open"]
    assert 18_000 < batch.times[rows] - START < 18_300


def test_a_backlog_whose_keys_each_reach_further_than_the_last_silences_nobody():
    batch = at_their_own_pace([600, 60, 5, 5], 19_000, 19_000, outage=(12_000, 18_000))
    assert patiently(batch, 4, 0) == []


def test_a_wait_for_a_backlog_goes_on_from_a_snapshot_and_ends_in_the_same_alert():
    batch = reports(2, 900, lambda key, second: key == 0 and second >= 600)
    before, after = engine_of(), engine_of()
    assert before.process(batch) + before.tick(0.0, (), may_wait=True) == []
    after.load(0, before.save(0))
    assert after.tick(1000.0, (), may_wait=True) == []
    assert after.tick(1061.0, (), may_wait=True) == run(batch) != []


@pytest.mark.parametrize(("muted_from", "silent"), [(500, []), (800, ["k0"])])
def test_a_mute_that_begins_during_the_wait_does_not_hide_the_silence(muted_from, silent):
    start, end = (datetime.fromtimestamp(START + at, UTC) for at in (muted_from, 2000))
    engine = engine_of(mute=[{"start": start, "end": end}])
    batch = reports(2, 900, lambda key, second: key == 0 and second >= 600)
    assert engine.process(batch) + engine.tick(0.0, (), may_wait=True) == []
    assert [alert.key for alert in engine.tick(0.0, ())] == silent


def test_outages_months_apart_are_no_habit():
    days = [2, 70, 72]
    batch = reports(
        4,
        74 * 86_400,
        lambda key, second: key == 0 and second // 86_400 in days and second % 86_400 < 43_200,
        period=1800,
    )
    assert sum(alert.status == "open" for alert in run(batch)) == len(days)


def outages_reported(starts, hours):
    """Of a key that is away for so many hours from each of these."""

    def absent(key, second):
        return key == 0 and any(0 <= second / 3600 - start < hours for start in starts)

    batch = reports(3, 3600 * (starts[-1] + hours + 1), absent, period=300)
    return sum(alert.status == "open" for alert in run(batch))


@pytest.mark.parametrize(
    ("starts", "hours", "expected"),
    [
        ([30, 85, 160], 2, 3),
        ([12, 36, 60, 84], 1, 2),
        ([120, 288, 456], 48, 2),
        ([10, 17, 26, 32, 41], 3, 2),
        ([10, 19, 33, 41, 56, 63, 80, 91], 1, 5),
    ],
    ids=["unrelated", "lunch", "weekends", "spells", "flaky"],
)
def test_outages_are_a_habit_only_if_they_keep_their_time_or_keep_coming(starts, hours, expected):
    assert outages_reported(starts, hours) == expected


def test_a_key_with_irregular_gaps_needs_no_pattern_in_its_outages():
    times = np.cumsum(np.random.default_rng(0).exponential(60, 9000))
    times += 7200 * (np.arange(9000) // 2000)
    others = reports(2, int(times[-1]), period=300)
    keys = ["odd"] * len(times) + others.keys
    batch = batch_of(np.ones(len(keys)), keys, np.append(START + times, others.times))
    assert sum(a.status == "open" for a in run(batch.take(np.argsort(batch.times)))) == 2


def test_a_device_that_boots_in_1970_can_still_fall_silent():
    batch = reports(5, 1500, lambda key, second: key == 0 and second >= 600)
    batch.times[[0, 5]] = 3, 13
    assert told(run(batch)) == [("k0", "silent", "open")]


def test_the_clock_recovers_from_a_round_of_wrong_times():
    batch = reports(5, 1500, lambda key, second: key == 0 and second >= 900)
    batch.times[200:205] += 300 * 86_400
    assert told(run(batch))[-1:] == [("k0", "silent", "open")]


def test_the_shortest_silence_may_be_shorter_than_a_tick():
    engine = engine_of(min_silence=0.5)
    engine.process(reports(3, 60, period=1))
    assert len([alert for now in range(20) for alert in engine.tick(now, [0])]) == 3


def test_a_moved_key_is_not_silent_when_its_old_partition_is_read_last():
    batch = reports(10, 1200)
    batch.partitions[600::10] = 1
    assert run(batch.take(np.argsort(-batch.partitions, kind="stable"))) == []


def test_a_restored_partition_is_swept_at_once():
    before, after = engine_of(), engine_of()
    before.process(reports(5, 1200, lambda key, second: key == 2 and second >= 600))
    assert after.tick(0.0, ()) == []
    after.load(0, before.save(0))
    assert told(after.tick(0.0, ())) == [("k2", "silent", "open")]


def fleet_alerts(alerts):
    return [(alert.status, alert.outcome or None) for alert in alerts if alert.reason == "fleet"]


def test_a_fleet_that_falls_silent_within_one_batch_is_seen():
    alerts = run(reports(100, 1200, lambda key, at: key < 40 and 600 <= at < 900))
    assert fleet_alerts(alerts) == [("open", None), ("resolved", "recovered")]


def test_keys_that_retire_one_by_one_within_one_batch_are_no_fleet():
    alerts = run(reports(40, 16_000, lambda key, at: key < 15 and at >= 1000 * (key + 1)))
    assert (len({alert.incident for alert in alerts}), fleet_alerts(alerts)) == (15, [])


def test_a_whole_fleet_that_stops_is_one_fleet_alert_and_expires_as_such():
    engine, batch = engine_of(expire_after=300), reports(24, 600)
    batch.partitions[:] = np.arange(len(batch)) % 24 // 2
    engine.process(batch)
    alerts = [alert for now in range(400) for alert in engine.tick(now, range(12))]
    assert fleet_alerts(alerts) == [("open", None), ("resolved", "expired")]
    assert len(alerts) == 2 * 24 + 2


def test_one_off_keys_do_not_hide_the_fleet():
    engine = engine_of()
    engine.process(batch_of(np.ones(1000), map(str, range(1000)), START))
    alerts = engine.process(reports(30, 1200, lambda key, at: key < 15 and at >= 600))
    assert fleet_alerts(alerts + engine.tick(0.0, ())) == [("open", None)]
