"""Running totals, balances and angles."""

import numpy as np
import pytest

from tests.events import START, batch_of, engine_of, in_pieces, noise

ROWS = np.arange(3000)


def opened(alerts):
    return [(one.source.offset, next(iter(one.fields))) for one in alerts if one.status == "open"]


def meter():
    used = noise(3000, level=20).round(1)
    used[2200] = 300
    day = (ROWS + 100) // 250
    today = np.concatenate([used[day == each].cumsum() for each in np.unique(day)])
    results = np.r_[5000, today[np.flatnonzero(np.diff(day))]]
    return {"all": 1e6 + used.cumsum(), "today": today, "before": results[day]}


@pytest.mark.parametrize("cuts", [[], [5, 33, 150, 151, 152]])
def test_totals_are_watched_by_their_rates_and_their_last_results_not_at_all(cuts, caplog):
    caplog.set_level("INFO")
    engine = engine_of()
    assert [row for row, _ in opened(in_pieces(engine, batch_of(meter()), cuts))] == [2200]
    assert engine.stats().counter_resets == 12
    assert "rate of 'today'" in caplog.text and "not watching 'before'" in caplog.text


def test_a_total_that_starts_idle_or_appears_later_is_found_too():
    total = np.r_[np.zeros(100), noise(900, level=20).cumsum()]
    for values in total, np.where(total, total, np.nan):
        trace = engine_of().trace(batch_of({"x": noise(1000), "total": values}))[1]
        assert trace.values[200:, 1] == pytest.approx(np.diff(total)[199:], rel=1e-6)


def test_a_gauge_that_only_began_by_rising_gets_its_level_back():
    values = 50 + 9 * np.sin(ROWS / 80)
    trace = engine_of().trace(batch_of(values))[1]
    assert trace.values[100, 0] < 1
    assert trace.values[140:, 0].tolist() == values[140:].tolist()


@pytest.mark.parametrize("ramp", [20, 40])
def test_a_motor_that_stops_alerts_every_time(ramp):
    rpm = np.r_[np.linspace(100, 1450, ramp), np.full(500 - ramp, 1450), np.zeros(20)]
    alerts = engine_of().process(batch_of({"x": noise(1040), "rpm": np.tile(rpm, 2)}))
    assert {(500, "rpm"), (1020, "rpm")} <= set(opened(alerts))


@pytest.mark.parametrize(("ramp", "row"), [(20, 32), (40, 250)])
def test_a_field_that_holds_still_after_a_short_rise_is_watched_by_its_level(ramp, row):
    rpm = np.r_[np.linspace(100, 1450, ramp), np.full(300, 1450)]
    assert (engine_of().trace(batch_of(rpm))[1].values[row:, 0] == 1450).all()


def test_a_stop_after_a_long_rise_is_judged_as_a_fall():
    rpm = np.r_[np.linspace(100, 1450, 300), np.full(200, 1450), np.zeros(20)]
    trace = engine_of().trace(batch_of(np.tile(rpm, 2)))[1]
    assert trace.values[[500, 1020], 0].tolist() == [-1450, -1450]


def test_a_rising_gauge_that_collapses_has_not_restarted():
    pressure = 200 + noise(600, level=10).cumsum() / 100
    pressure[500:] -= 180
    assert opened(engine_of().process(batch_of(pressure))) == [(500, "x")]


def test_a_total_may_restart_from_a_standstill_at_its_usual_time_of_day():
    day = np.r_[noise(200, level=20), np.zeros(88)].cumsum()
    engine = engine_of()
    trace = engine.trace(batch_of(np.tile(day, 4), times=START + 300 * ROWS[:1152]))[1]
    assert np.flatnonzero(trace.values[:, 0] < 0).tolist() == [288]
    assert engine.stats().counter_resets == 2


def test_a_total_that_seldom_rises_is_found_in_the_end():
    trace = engine_of().trace(batch_of(1000 + ROWS // 5))[1]
    assert trace.values[100, 0] == 1020 and trace.values[700:, 0].max() == 1


@pytest.mark.parametrize("cuts", [[], [33, 44, 45, 46, 47]])
@pytest.mark.parametrize("decimals", [0, 1])
def test_a_sequence_that_settles_is_watched_again(cuts, decimals, caplog):
    caplog.set_level("INFO")
    temperature = np.r_[20:60, noise(560, seed=1, level=60).round(decimals)]
    temperature[500] = 500
    batch = batch_of({"t": temperature, "x": noise(600)})
    assert (500, "t") in opened(in_pieces(engine_of(), batch, cuts))
    assert "level of 't' again" in caplog.text and "constant" not in caplog.text


def test_a_field_with_settings_is_what_they_say_even_if_they_come_later():
    columns, limits = meter(), {"all": {"max": 1e6}, "before": {"max": 1}}
    trace = engine_of(field=limits).trace(batch_of(columns))[1]
    assert trace.values[:, 0].tolist() == columns["all"].tolist()
    engine = engine_of()
    engine.process(batch_of(columns).take(slice(1000)))
    engine.retune(engine_of(field=limits).stream)
    trace = engine.trace(batch_of(columns).take(slice(1000, 1010)))[1]
    assert trace.values[-1, ::2].tolist() == [columns["all"][1009], columns["before"][1009]]


@pytest.mark.parametrize("settings", [{}, {"preset": "transaction"}])
def test_a_balance_is_not_watched(settings):
    amounts = noise(300).round(2)
    signs = np.random.default_rng(0).choice([-1, 1], 300)
    columns = {"amount": amounts, "left": (9000 + (signs * amounts).cumsum()).round(2)}
    trace = engine_of(**settings).trace(batch_of(columns))[1]
    assert np.isnan(trace.values[32:, 1]).all() and not np.isnan(trace.values[:, 0]).any()


def test_whole_steps_beside_a_flag_of_1_are_no_balance():
    humidity = 45.0 + ROWS[:600] // 2 % 2
    humidity[500] = 99
    columns = {"battery_ok": np.ones(600), "humidity": humidity}
    assert opened(engine_of().process(batch_of(columns))) == [(500, "humidity")]


@pytest.mark.parametrize(
    ("amounts", "others"), [([0, 5000], [0, 5000]), ([9, 18], [9, 9]), ([20, 5000], [1, 4980])]
)
def test_a_second_payment_is_not_taken_for_a_balance_by_chance(amounts, others):
    trace = engine_of(preset="transaction").trace(batch_of({"a": amounts, "b": others}))[1]
    assert trace.values[:, 0].tolist() == amounts


def test_a_sequence_number_may_skip_and_wrap():
    counts = (240 + ROWS + ROWS // 10) % 256
    trace = engine_of().trace(batch_of({"x": noise(3000), "n": counts}))[1]
    assert np.isnan(trace.values[32:, 1]).all()


@pytest.mark.parametrize(("middle", "lowest"), [(0, 0), (180, -180)])
def test_an_angle_may_cross_the_end_of_its_scale(middle, lowest):
    degrees = middle + 8 * noise(3000, level=0)
    degrees[2500] += 150
    degrees = (degrees - lowest) % 360 + lowest
    alerts = engine_of(field={"x": {"type": "angle"}}).process(
        batch_of(degrees, times=START + ROWS)
    )
    assert opened(alerts) == [(2500, "x")]
    evidence = alerts[0].fields["x"]
    assert evidence.value == degrees[2500]
    assert np.mean(evidence.expected) == pytest.approx(degrees[2500] - 150, abs=25)


def test_a_short_window_is_all_the_warm_up():
    engine = engine_of([{"type": "sd", "window": 9, "textbook": True}])
    assert opened(engine.process(batch_of([*noise(9), 99]))) == [(9, "x")]
    assert engine.stats().warming_events == 9


def test_a_field_that_may_be_a_setting_is_pointed_out_with_its_flag(caplog):
    caplog.set_level("INFO")
    engine_of().process(batch_of({"x": noise(50), "radio mode": np.full(50, 7)}))
    assert caplog.text.count("--ignore") == caplog.text.count("--ignore 'radio mode'") == 1
