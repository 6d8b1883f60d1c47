"""Which incident a flagged event belongs to, what is news, and when all of it is over."""

import numpy as np
import pytest

from stream_outliers import Monitor
from stream_outliers.detectors.contract import Runs, blank_verdicts
from stream_outliers.detectors.reasons import Reason
from stream_outliers.engine.incidents.course import COURSE
from stream_outliers.engine.incidents.lifecycle import Change, follow_incidents
from stream_outliers.engine.incidents.passing import DISPLACED
from stream_outliers.engine.incidents.places import INCIDENTS
from tests.events import START, batch_of, engine_of, in_pieces, noise

ROWS, ONSET = np.arange(6000), 3000
LIMIT = {"x": {"max": 80}}
SHORT_MEMORY = [{"type": "mad", "window": 256}]


def alerts_of(values, detector="auto", step=60.0, **settings):
    batch = batch_of(values, times=START + step * ROWS)
    alerts = engine_of(detector, **settings).process(batch)
    return [alert for alert in alerts if alert.source.offset >= ONSET]


def during(first, length, ramp=0):
    start = ONSET + first
    return np.interp(
        ROWS, [start - 1, start, start + length - 1, start + length + ramp], [0, 1, 1, 0]
    )


def fields(**faults):
    return {name: noise(len(ROWS), n) + fault for n, (name, fault) in enumerate(faults.items())}


def story(alerts):
    return [alert.outcome or alert.status for alert in alerts if alert.status != "update"]


def told_of(name, alerts):
    return [a.source.offset for a in alerts if a.summary.startswith(name) and not a.outcome]


@pytest.mark.parametrize("detector", ["auto", SHORT_MEMORY])
@pytest.mark.parametrize("length", [5, 300, 2000])
@pytest.mark.parametrize("ramp", [0, 10])
@pytest.mark.parametrize("others", [{}, {"y": 0, "z": 0}])
def test_the_way_home_from_a_broken_limit_is_no_news(detector, length, ramp, others):
    alerts = alerts_of(fields(x=60 * during(0, length, ramp), **others), detector, field=LIMIT)
    assert story(alerts) == ["open", "recovered"]
    assert {alert.reason for alert in alerts} == {"limit"}
    assert alerts[-1].peak < 1.5


@pytest.mark.parametrize("detector", ["auto", SHORT_MEMORY])
def test_a_field_that_comes_home_with_a_broken_limit_is_no_news(detector):
    fault = during(0, 1000)
    alerts = alerts_of(fields(x=35 * fault, y=200 * fault), detector, field=LIMIT)
    own = [alert for alert in alerts if alert.incident == alerts[0].incident]
    assert story(own) == ["open", "recovered"]
    assert own[-2].source.offset < ONSET + 1000 < own[-1].source.offset < ONSET + 1300


def test_the_way_home_from_a_stuck_sensor_is_no_news():
    values = noise(len(ROWS)) + 40 * np.sin(ROWS / 130)
    values[ONSET : ONSET + 300] = values[ONSET]
    alerts = alerts_of(values, step=5.0)
    assert story(alerts) == ["open", "recovered"]
    assert {alert.reason for alert in alerts} == {"stuck"}


def test_a_fall_far_past_home_after_a_broken_limit_is_a_fault_of_its_own():
    alerts = alerts_of(fields(x=60 * during(0, 3) - 45 * during(3, 200)), "mad", field=LIMIT)
    first, second = (alert for alert in alerts if alert.status == "open")
    assert (first.reason, second.reason, second.source.offset) == ("limit", "extreme", ONSET + 3)
    assert alerts[-1].incident == second.incident and alerts[-1].source.offset > ONSET + 203


def test_a_fault_that_goes_on_to_break_a_limit_says_so():
    values = fields(x=25 * during(0, 60) + 15 * during(40, 20))
    alerts = alerts_of(values, "mad", field=LIMIT)
    assert story(alerts) == ["open", "recovered"]
    assert [a.source.offset for a in alerts[:-1] if a.reason == "limit"] == [ONSET + 40]


@pytest.mark.parametrize("detector", ["auto", "mad"])
def test_a_second_field_that_fails_meanwhile_is_named(detector):
    alerts = alerts_of(fields(x=20 * during(0, 200), y=50 * during(30, 20)), detector)
    assert story(alerts) == ["open", "recovered"]
    assert ONSET + 30 <= told_of("y", alerts)[0] < ONSET + 50


@pytest.mark.parametrize(("length", "outcome"), [(900, "recovered"), (2900, "new_baseline")])
def test_an_incident_lasts_while_a_second_field_is_faulty_though_unflagged(length, outcome):
    alerts = alerts_of(fields(x=20 * during(0, 400), y=50 * during(30, length)), SHORT_MEMORY)
    assert story(alerts)[:2] == ["open", outcome]
    ending = next(alert for alert in alerts if alert.outcome)
    assert ending.source.offset > ONSET + 930 and ending.summary.startswith("y")


def test_a_fault_that_strikes_fields_together_is_one_incident():
    fault = 30 * during(0, 40)
    alerts = alerts_of(fields(**dict.fromkeys("vwxyz", fault)), "mad")
    assert [alert.outcome or alert.status for alert in alerts] == ["open", "update", "recovered"]
    assert alerts[-1].source.offset < ONSET + 70


@pytest.mark.parametrize("detector", ["auto", "mad"])
@pytest.mark.parametrize("settings", [{}, {"field": LIMIT}])
def test_a_field_is_named_though_a_worse_one_or_a_limit_has_the_verdict(detector, settings):
    values = fields(x=200 * during(0, 200), y=20 * during(30, 20))
    alerts = alerts_of(values, detector, **settings)
    assert story(alerts) == ["open", "recovered"]
    assert ONSET + 30 <= told_of("y", alerts)[0] < ONSET + 50


@pytest.mark.parametrize(
    "settings",
    [{"mute": [{"fields": "y"}], "field": LIMIT}, {"field": LIMIT | {"y": {"min_change": 30}}}],
)
def test_a_muted_or_excused_field_is_not_named(settings):
    values = fields(x=200 * during(0, 200), y=20 * during(30, 100))
    alerts = alerts_of(values, "mad", **settings)
    assert story(alerts) == ["open", "recovered"] and not told_of("y", alerts)


def test_a_restore_changes_nothing_while_two_fields_are_followed():
    values = fields(x=20 * during(0, 400), y=50 * during(30, 900))
    batch, before, after = batch_of(values), engine_of(SHORT_MEMORY), engine_of(SHORT_MEMORY)
    alerts = before.process(batch.take(slice(ONSET + 300)))
    after.load(0, before.save(0))
    alerts += after.process(batch.take(slice(ONSET + 300, None)))
    assert alerts == engine_of(SHORT_MEMORY).process(batch)


@pytest.mark.parametrize(("step", "pause"), [(60.0, 70), (600.0, 15), (600.0, 35)])
def test_a_fault_that_has_come_back_is_one_incident_from_then_on(step, pause):
    bouts = during(0, 8 * (pause + 2)) * ((ROWS - ONSET) % (pause + 2) < 2)
    alerts = alerts_of(fields(x=40 * bouts), "mad", step)
    assert story(alerts) == ["open", "recovered"] * 2
    assert alerts[1].source.offset < ONSET + 30
    assert alerts[-1].source.offset > np.flatnonzero(bouts)[-1]


def test_a_stretch_that_holds_a_brief_fault_opens_nothing_more_in_another_field():
    def flagged_at(row, field, score, span):
        verdicts.score[row], verdicts.span[row], verdicts.blame[row, field] = score, span, 1
        verdicts.reason[row] = Reason.EXTREME if span == 1 else Reason.LEVEL_SHIFT
        verdicts.detail[row] = 9, -3, 3

    def openings(span):
        flagged_at(1018, 1, 6.0, span)
        state, changes = np.zeros(1, INCIDENTS), np.zeros((len(ROWS), 4), np.int64)
        where, whole = np.array([state.ctypes.data]), np.array([0, len(ROWS)])
        runs = Runs(where, whole, values, 60.0 * ROWS, 60.0 * ROWS, ROWS >= 0)
        displaced, courses = np.zeros(0, DISPLACED), np.zeros(len(ROWS), COURSE)
        count = follow_incidents(runs, 0, verdicts, displaced, True, changes, courses)
        return [row for row, change, *_ in changes[:count] if change == Change.OPEN]

    values, verdicts = (
        np.c_[noise(len(ROWS), 0, 0), noise(len(ROWS), 1, 0)],
        blank_verdicts(6000, 2),
    )
    verdicts.score[:], verdicts.low[:], verdicts.high[:], values[1000, 0] = 0, -5, 5, 9
    flagged_at(1000, 0, 2.0, 1)
    assert (openings(span=24), openings(span=8)) == ([1000], [1000, 1018])


def test_bouts_are_no_new_baseline():
    bouts = during(0, 2000) * ((ROWS - ONSET) % 90 < 15)
    alerts = alerts_of(fields(x=40 * bouts), "mad")
    assert story(alerts) == ["open", "recovered"] * 2
    assert alerts[-1].source.offset > np.flatnonzero(bouts)[-1]


def told_by_monitor(values, step=60.0, **settings):
    alerts = Monitor(**settings).process({"ts": START + step * ROWS, **values})
    return [alert for alert in alerts if alert.source.row >= ONSET]


@pytest.mark.parametrize(("period", "length"), [(2, 1), (8, 2), (20, 8), (45, 30), (100, 90)])
def test_bouts_too_close_for_a_calm_spell_are_one_incident_that_recovers(period, length):
    bouts = during(0, 2000) * ((ROWS - ONSET) % period < length)
    alerts = told_by_monitor(fields(x=40 * bouts))
    assert story(alerts) == ["open", "recovered"]
    assert 0 < alerts[-1].source.row - np.flatnonzero(bouts)[-1] < 200


def test_bouts_are_a_new_baseline_after_ten_days():
    bouts = during(0, 3000) * (ROWS % 8 < 2)
    ending = next(a for a in told_by_monitor(fields(x=40 * bouts), 600.0) if a.outcome)
    assert (ending.outcome, (ending.time - ending.started).days) == ("new_baseline", 10)


@pytest.mark.parametrize(
    "change",
    [6, 8 * noise(len(ROWS), 7, 0), 40 * ((ROWS % 8 < 2) | (ROWS > ONSET + 200))],
    ids=["a step with values inside the range", "more noise", "bouts that become a step"],
)
def test_a_lasting_change_is_not_taken_for_bouts(change):
    alerts = told_by_monitor(fields(x=change * during(0, 3000)))
    ending = next(alert for alert in alerts if alert.outcome)
    assert ending.outcome == "new_baseline" and ending.source.row < ONSET + 1300


@pytest.mark.parametrize(("size", "length", "step"), [(1.4, 800, 60), (2, 1000, 60), (4, 1000, 5)])
def test_a_small_step_that_is_undone_ends_as_no_new_baseline(size, length, step):
    """Its start can look erratic, its noise like a pattern, and its way home like another step."""
    for seed in range(40):
        alerts = told_by_monitor({"x": noise(len(ROWS), seed) + size * during(0, length)}, step)
        assert story(alerts) == ["open", "recovered"], seed


@pytest.mark.parametrize("size", [2, 2.5, 3])
def test_a_small_step_that_lasts_has_not_recovered(size):
    """Its start can be flagged as one far value, or as a long spell."""
    for seed in range(20):
        alerts = alerts_of({"x": noise(len(ROWS), seed) + size * during(0, 3000)})
        assert story(alerts) == ["open", "new_baseline"], seed


@pytest.mark.parametrize("seed", [8, 9, 10])
def test_noise_that_has_become_the_baseline_opens_nothing_more(seed):
    alerts = told_by_monitor(fields(x=8 * noise(len(ROWS), seed, 0) * during(0, 3000)))
    assert story(alerts) == ["open", "new_baseline"]


def stuck_during_a_fault(size, stuck_for):
    values = fields(x=size * during(0, 300), y=0)
    values["y"][ONSET + 50 : ONSET + 50 + stuck_for] = 50.3
    return values


def test_a_stuck_field_is_named_and_awaited_while_another_breaks_a_limit():
    alerts = told_by_monitor(stuck_during_a_fault(35, 600), field=LIMIT)
    assert story(alerts) == ["open", "recovered"] and alerts[-1].source.row > ONSET + 650
    stuck = next(alert for alert in alerts if alert.reason == "stuck")
    assert stuck.source.row < ONSET + 100
    readings = stuck.source.row - (ONSET + 50) + 1
    assert stuck.summary == f"y has been stuck at 50.3 for {readings} readings"


def test_a_muted_field_is_not_named_as_stuck():
    alerts = told_by_monitor(stuck_during_a_fault(35, 200), field=LIMIT, mute=[{"fields": "y"}])
    assert {alert.reason for alert in alerts} == {"limit"}


def test_a_field_on_its_way_home_joins_no_other_incident():
    alerts = alerts_of(fields(x=2000 * during(880, 100), y=20 * during(0, 900)), SHORT_MEMORY)
    assert story(alerts) == ["open", "open", "recovered", "recovered"]
    assert not [a for a in alerts if a.status == "update" and a.source.offset >= ONSET + 900]


@pytest.mark.parametrize("pause", [1, 6])
@pytest.mark.parametrize("size", [8, 40])
def test_a_field_that_fails_just_as_another_comes_home_is_named(pause, size):
    alerts = told_by_monitor(fields(x=size * during(900 + pause, 700), y=8 * during(0, 900)))
    named = [a.source.row for a in alerts if a.summary.startswith("x") and not a.outcome]
    assert named and named[0] < ONSET + 900 + pause + 4
    assert story(alerts)[-1] == "recovered" and alerts[-1].source.row > ONSET + 1600


def test_a_new_baseline_names_the_field_that_has_one_though_another_was_worse():
    brief = {name: 8 * during(20 * n, 100 - 20 * n) for n, name in enumerate("abc")}
    alerts = told_by_monitor(fields(**brief, x=8 * during(60, 3000)))
    assert story(alerts) == ["open", "new_baseline"]
    assert alerts[-1].summary.startswith("x has settled") and alerts[-1].fields["x"].value > 54
    assert alerts[-1].worst.field == "x" and alerts[-1].worst.expected[1] < 56


@pytest.mark.parametrize("dip", [600, 1500])
def test_one_dip_among_bouts_makes_them_no_new_baseline(dip):
    bouts = during(0, 2000) * ((ROWS - ONSET) % 20 < 8)
    alerts = told_by_monitor(fields(x=15 * bouts - 40 * (ONSET + dip + 10 == ROWS)))
    assert {alert.outcome for alert in alerts if alert.outcome} == {"recovered"}
    assert 0 < alerts[-1].source.row - np.flatnonzero(bouts)[-1] < 200


def six_fail(last, length, others=300):
    """Only three can be followed, so each takes its turn as the `last` to come home."""
    sizes = dict(zip("abcdef", [30, -25, 20, -15, 12, -9], strict=True))
    return fields(**{n: sizes[n] * during(0, length if n == last else others) for n in sizes})


@pytest.mark.parametrize("level", [0, 1e7])
@pytest.mark.parametrize("others", [30, 300, 800])
def test_an_incident_lasts_while_any_of_many_fields_is_off(level, others):
    for last in "abcdef":
        alerts = alerts_of({name: level + x for name, x in six_fail(last, 800, others).items()})
        assert story(alerts) == ["open", "recovered"], last
        assert ONSET + 800 < alerts[-1].source.offset < ONSET + 870, last


def test_one_of_many_fields_that_stays_off_has_a_new_baseline():
    for last in "abcdef":
        alerts = alerts_of(six_fail(last, 3000))
        assert story(alerts) == ["open", "new_baseline"], last
        assert alerts[-1].summary.startswith(f"{last} has settled")
        assert alerts[-1].worst.expected == pytest.approx((45, 55), abs=4)


def test_one_of_many_fields_is_awaited_though_most_events_lack_it():
    for last in "abcdef":
        values = six_fail(last, 800)
        values[last][(ROWS > ONSET + 200) & (ROWS % 5 > 0)] = np.nan
        ending = next(alert for alert in alerts_of(values, silence=False) if alert.outcome)
        assert ending.outcome == "recovered" and ending.source.offset > ONSET + 800, last


def test_a_field_whose_place_a_fresh_fault_takes_is_still_awaited():
    for last in "abc":
        faults = {name: 12 * during(0, 900 if name == last else 500) for name in "abc"}
        alerts = alerts_of(fields(**faults, y=60 * during(400, 3)))
        ending = next(a for a in alerts if a.outcome and a.incident == alerts[0].incident)
        assert ending.outcome == "recovered" and ending.source.offset > ONSET + 900, last


def test_neither_batches_nor_a_restore_matter_while_fields_wait():
    batch, before, after = batch_of(six_fail("e", 800)), engine_of("auto"), engine_of("auto")
    alerts = in_pieces(before, batch.take(slice(ONSET + 200)), [ONSET + 1, ONSET + 2])
    after.load(0, before.save(0))
    alerts += after.process(batch.take(slice(ONSET + 200, None)))
    assert alerts == engine_of("auto").process(batch)
