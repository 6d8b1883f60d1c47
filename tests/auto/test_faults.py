import numpy as np
import pytest

from tests.auto.watching import (
    DAY,
    alerts_of,
    daily_cycle,
    five_minutes_apart,
    only_opening,
    opening_rows,
    openings,
    outcomes,
    trace_of,
)
from tests.events import noise

ROWS = np.arange(4000)


def test_a_spike_opens_on_its_own_event_and_soon_recovers():
    values = noise(4000)
    values[3000] = 70
    opening, resolved = alerts_of(values)
    assert (opening.source.offset, opening.kind, opening.reason) == (3000, "point", "extreme")
    low, high = opening.fields["x"].expected
    assert 43 < low < 47 and 53 < high < 57
    assert (resolved.incident, resolved.outcome) == (opening.incident, "recovered")
    assert resolved.source.offset < 3040


def test_a_young_key_gives_no_verdict_but_a_gross_fault_soon_alerts():
    assert not alerts_of([*noise(20), 500])
    assert np.isnan(trace_of(noise(32)).score).all()
    for seed in range(20):
        only_opening(alerts_of([*noise(50, seed), 70]), 50)


def test_an_earlier_spike_does_not_excuse_the_next():
    values = noise(4000)
    values[[2000, 2400, 2800, 3200]] = 60
    values[1000] = 5000
    assert opening_rows(alerts_of(values)) == [1000, 2000, 2400, 2800, 3200]


def test_a_spike_of_seven_sds_is_found():
    spiked = (alerts_of([*noise(3000, seed), 57]) for seed in range(20))
    assert sum(3000 in opening_rows(alerts) for alerts in spiked) >= 18


def test_many_fields_that_each_move_a_little_are_a_fault():
    table = np.random.default_rng(0).standard_t(4, (24, 4000))
    table[:16, 3000:3005] += 9
    only_opening(alerts_of({f"f{i}": row for i, row in enumerate(table)}), 3000, 3004)


@pytest.mark.parametrize(
    "change",
    [lambda part: part + 4, lambda part: 50 + (part - 50) * 5, lambda part: part[0]],
    ids=["shift", "noise", "frozen"],
)
def test_one_field_among_many_calm_ones_has_faults_of_its_own(change):
    found = 0
    for seed in range(5):
        table = 50 + np.random.default_rng(seed).normal(size=(32, 3300))
        table[7, 3000:] = change(table[7, 3000:])
        alerts = openings(alerts_of({f"f{i}": row for i, row in enumerate(table)}))
        found += any(a.source.offset >= 3000 and a.summary.startswith("f7 ") for a in alerts)
    assert found >= 4


def test_a_usual_value_at_the_wrong_moment_is_contextual():
    values = noise(4000) + 100 * np.sin(ROWS / 20)
    values[3005] += 15
    alert = only_opening(alerts_of(values), 3005)
    assert (alert.kind, alert.reason) == ("contextual", "unexpected")


def test_a_daily_peak_that_fails_to_come_is_off_schedule():
    cycle = daily_cycle(4000)
    cycle[10 * DAY : 10 * DAY + DAY // 2] = 0
    alerts = alerts_of(noise(4000) + cycle, five_minutes_apart(4000))
    alert = only_opening(alerts, 10 * DAY, 10 * DAY + 60)
    assert (alert.reason, alerts[-1].kind) == ("off_schedule", "contextual")
    assert "at this time of day" in alert.summary


@pytest.mark.parametrize(
    ("change", "reasons"),
    [
        (lambda x: x + 2, {"level_shift"}),
        (lambda x: x / 5, {"spread_change"}),
        (lambda x: x * 3, {"spread_change", "erratic", "extreme"}),
        (lambda x: 0 * x + x[0], {"stuck"}),
    ],
)
def test_a_changed_stretch_is_one_collective_incident(change, reasons):
    values = noise(4000, level=0)
    values[3000:3200] = change(values[3000:3200])
    alerts = alerts_of(values, five_minutes_apart(4000))
    only_opening(alerts, 3000, 3100)
    assert alerts[-1].kind == "collective"
    assert alerts[-1].reason in reasons
    assert alerts[-1].status == "resolved"


def test_a_baseline_shift_under_routine_spikes():
    values = noise(4000, level=5) / 2 + 60 * (np.random.default_rng(1).random(4000) < 0.04)
    values[3000:] += 5
    alerts = [alert for alert in alerts_of(values[:3500]) if alert.source.offset > 1000]
    assert only_opening(alerts, 3000, 3024).reason == "level_shift"


@pytest.mark.parametrize("period", [100, 250, 400])
def test_a_missed_beat(period):
    rows = np.arange(40 * period)
    beats = 50 * np.exp(-((rows / period % 1 - 0.5) ** 2) * 200)
    beats[30 * period : 31 * period] = 0
    alerts = [a for a in alerts_of(beats + noise(len(rows))) if a.source.offset > 5 * period]
    assert only_opening(alerts, 30 * period, 31 * period + period // 2).kind == "collective"


@pytest.mark.parametrize(
    ("fault", "reason"), [(np.full(80, 0.5), "new_state"), (np.arange(80) // 4 % 2, "chatter")]
)
def test_a_field_that_rests_in_states(fault, reason):
    rng = np.random.default_rng(0)
    values = np.repeat(rng.integers(0, 3, 100), rng.integers(40, 150, 100))[:4000].astype(float)
    values[3000:3080] = fault
    alerts = [alert for alert in alerts_of(values) if alert.source.offset > 1000]
    assert only_opening(alerts, 3000, 3080).reason == reason


@pytest.mark.parametrize("bystanders", [0, 70])
def test_a_broken_relation_though_each_value_is_usual(bystanders):
    flow = noise(4000, level=0)
    flow[3000] = 1.5
    columns = {"flow": flow, "power": 2 * flow + noise(4000, 1) / 10}
    columns["power"][3000] -= 5
    columns |= {f"z{seed}": noise(4000, seed + 2) for seed in range(bystanders)}
    alert = only_opening(alerts_of(columns), 3000)
    assert (alert.kind, alert.reason) == ("contextual", "relation")
    assert alert.fields["flow"].share + alert.fields["power"].share > 0.5


def test_fields_that_leave_their_curve():
    angle = np.cumsum(0.1 + noise(4000, level=0) / 10)
    radius = np.full(4000, 5.0)
    radius[3000:3100] -= 4 * np.hanning(100)
    columns = {"x": radius * np.cos(angle) + noise(4000, 1) / 4}
    columns["y"] = radius * np.sin(angle) + noise(4000, 2) / 4
    assert only_opening(alerts_of(columns), 3000, 3100).reason == "relation"


def test_the_faulty_field_takes_the_blame_and_holes_hide_nothing():
    columns = {name: noise(4000) + noise(4000, seed) / 4 for seed, name in enumerate("abc", 1)}
    for seed, name in enumerate("bc"):
        columns[name][np.random.default_rng(seed).random(4000) < 0.1] = np.nan
    columns["a"][3000] += 20
    alert = only_opening(alerts_of(columns), 3000)
    assert next(iter(alert.fields)) == "a"
    assert alert.fields["a"].share > 0.8


def test_a_fault_among_events_of_other_fields_does_not_flap():
    table = np.full((3000, 10), np.nan)
    table[np.arange(3000), np.arange(3000) % 10] = 1
    table[1::10, 1] = 99
    columns = {f"m{index}": column for index, column in enumerate(table.T)}
    assert [
        a.status for a in alerts_of(columns, field={"m1": {"max": 30}}) if a.status != "update"
    ] == ["open"]


def test_a_frozen_sensor_opens_as_stuck_and_stays_open():
    alerts = alerts_of([*noise(600), *[50.2] * 3000])
    assert only_opening(alerts, 600, 650).reason == "stuck"
    assert not outcomes(alerts)


def test_a_sensor_that_stays_frozen_for_hours_is_critical():
    alerts = alerts_of([*noise(600), *[50.2] * 100], five_minutes_apart(700))
    assert (alerts[0].severity, alerts[-1].severity) == ("warning", "critical")


def test_one_that_stays_at_the_top_of_its_range_may_only_be_full():
    alerts = alerts_of([*noise(600), *[53.0] * 100], five_minutes_apart(700))
    assert {alert.severity for alert in alerts} == {"warning"}


def test_a_fault_that_strikes_related_fields_alike():
    load = noise(4000) + daily_cycle(4000)
    load[3000:3200] += 6
    columns = {"load": load, "power": 2 * load + noise(4000, 1) / 2}
    only_opening(alerts_of(columns, five_minutes_apart(4000)), 3000, 3050)


def test_a_lone_value_of_a_heavy_tail_wakes_nobody_but_a_second_does():
    values = np.random.default_rng(0).lognormal(size=6000)
    values[5000] = 400
    assert {a.severity for a in alerts_of(values) if a.source.offset >= 5000} == {"warning"}
    values[5001] = 400
    assert min(a.source.offset for a in alerts_of(values) if a.severity == "critical") == 5001


def test_the_way_back_from_a_fault_is_not_worse():
    values = noise(4000)
    values[3000:3060] += 3
    alerts = alerts_of(values)
    assert not [a for a in alerts if a.status == "update" and a.source.offset >= 3060]
    assert outcomes(alerts) == ["recovered"]


def test_a_frozen_baseline_never_gets_used_to_a_fault():
    frozen = [{"type": "auto", "baseline": 400}]
    columns = {"a": noise(4000), "b": noise(4000, 1) + 3 * np.sin(ROWS / 5)}
    columns["a"][1000:3000] += 4
    alerts, score = alerts_of(columns, detector=frozen), trace_of(columns, detector=frozen).score
    assert only_opening(alerts, 1000, 1010).reason == "off_baseline"
    assert outcomes(alerts) == ["recovered"]
    assert np.isnan(score[:400]).all()
    assert (score[1020:3000] > 1).all()


@pytest.mark.parametrize("levels", [(293.15, 295.15), (230, 220), (52.52, 52.6)])
def test_a_constant_that_moves_by_more_than_its_last_digit(levels):
    only_opening(alerts_of(np.repeat(levels, [3000, 50])), 3000)


def test_a_spike_on_a_daily_cycle_does_not_echo_once_its_incident_has_ended():
    for seed in range(12):
        values = noise(4000, seed) / 2.4 + daily_cycle(4000)
        values[2640 + 24 * seed] += 50
        only_opening(alerts_of(values, five_minutes_apart(4000)), 2640 + 24 * seed)


def vibration(seed, rough_at):
    """One of 32 calm fields is twice as noisy for a while."""
    table = 50 + np.random.default_rng(seed).normal(size=(32, 3400))
    table[0, 3000:3300] = 2 * table[0, 3000:3300] - 50
    for number, row in enumerate(rough_at):
        table[1 + number, row : row + 60] += 3 * np.random.default_rng(row).normal(size=60)
    alerts = alerts_of({f"f{number}": values for number, values in enumerate(table)})
    return any(3000 <= row < 3300 for row in opening_rows(alerts))


def test_one_fields_mild_trouble_is_news_only_in_a_key_whose_fields_have_had_none():
    assert sum(vibration(seed, rough_at=()) for seed in range(8)) >= 5
    assert not any(vibration(seed, rough_at=range(800, 2800, 250)) for seed in range(8))
