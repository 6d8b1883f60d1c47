"""Which incidents are critical, and what their alerts say of their course."""

import numpy as np
import pytest

from tests.events import START, batch_of, engine_of, in_pieces, noise

RIVER = [{"type": "river", "model": "GaussianScorer"}]
BASELINE = [{"type": "auto", "baseline": 400}]


def story(alerts):
    return [(alert.status, alert.severity) for alert in alerts]


def every(seconds, values, **more):
    count = len(next(iter(values.values())) if isinstance(values, dict) else values)
    return batch_of(values, times=START + seconds * np.arange(count), **more)


@pytest.mark.parametrize("detector", ["auto", "sd", "mad", "iqr", "knn", "lof", RIVER, BASELINE])
@pytest.mark.parametrize(("height", "severity"), [(11, "warning"), (200, "critical")])
def test_a_spike_is_critical_only_if_it_is_several_ranges_high(detector, height, severity):
    values = noise(1500)
    values[1400] = 50 + height
    first = engine_of(detector, sensitivity=2).process(batch_of(values))
    assert [a.severity for a in first if a.source.offset == 1400] == [severity]


@pytest.mark.parametrize("detector", ["auto", "mad", "knn"])
def test_the_first_step_of_a_constant_field_is_sure_but_not_large(detector):
    alerts = engine_of(detector).process(every(600, np.repeat([20.0, 22.0], [400, 5])))
    assert {alert.severity for alert in alerts} == {"warning"}


def test_a_field_whose_range_is_not_yet_known_has_no_size():
    values = noise(100)
    values[90] = 5000
    assert story(engine_of().process(batch_of(values)))[0] == ("open", "warning")


@pytest.mark.parametrize(("seconds", "updates"), [(1, []), (60, [1025]), (3600, [1005])])
def test_a_moderate_fault_becomes_critical_by_lasting(seconds, updates):
    values = noise(1060)
    values[1000:] = 61 + values[1000:] / 1000
    alerts = engine_of(sensitivity=1.5).process(every(seconds, values))
    assert story(alerts)[0] == ("open", "warning")
    critical = [alert for alert in alerts if alert.severity == "critical"][:1]
    assert [alert.source.offset for alert in critical] == pytest.approx(updates, abs=2)
    assert all(alert.status == "update" for alert in critical)


def test_a_fault_that_is_never_sure_stays_a_warning():
    values = noise(1060)
    values[1000:] = 58 + values[1000:] / 1000
    alerts = engine_of().process(every(3600, values))
    assert {alert.severity for alert in alerts} == {"warning"}


def test_a_hard_limit_is_critical_even_while_warming_up():
    [alert] = engine_of(field={"x": {"max": 8}}).process(batch_of([7, 8.01]))
    assert (alert.reason, alert.severity) == ("limit", "critical")


def test_later_alerts_keep_the_cause_and_tell_the_peak_and_the_worst_moment():
    values = noise(1200)
    values[1000:1003] = 60, 70, 62
    engine = engine_of()
    alerts, trace = engine.trace(batch_of(values))
    first, last = alerts[0], alerts[-1]
    assert (last.status, last.cause.summary) == ("resolved", first.summary)
    assert last.peak == pytest.approx(trace.score[1001], rel=1e-4) and last.peak > first.peak
    assert (last.worst.field, last.worst.value) == ("x", 70)
    assert last.worst.time.timestamp() == START + 1001
    assert last.worst.expected == first.fields["x"].expected


def test_the_next_incident_starts_afresh():
    values = noise(3000)
    values[[1000, 2500]] = 500, 60
    alerts = engine_of().process(batch_of(values))
    assert [alert.severity for alert in alerts] == ["critical"] * 2 + ["warning"] * 2
    assert alerts[-1].peak == alerts[-2].score


def test_the_present_score_falls_while_the_incident_is_still_open():
    values = noise(1003)
    values[1000] = 500
    engine = engine_of()
    [alert] = engine.process(batch_of(values))
    assert engine.stats().scores[alert.incident] < 1 < alert.score


@pytest.mark.parametrize("spike", [2000, 2002, 2004])
def test_the_closing_sentence_quotes_the_blamed_field_where_each_event_has_one(spike):
    rows, values = np.arange(2400), noise(2400)
    values[spike] = 500
    columns = {name: np.where(rows % 2 == at, values, np.nan) for at, name in enumerate("ab")}
    last = engine_of().process(batch_of(columns))[-1]
    latest = values[last.source.offset // 2 * 2]
    assert last.status == "resolved" and last.fields["a"].value == latest
    assert last.summary.startswith("a ") and last.summary.endswith(f"{latest:.4g}")


def fleet(dead, minutes, keys=12):
    """Keys that report each minute, of which the first `dead` pause for this long."""
    rounds, codes = np.divmod(np.arange(keys * 200), keys)
    batch = batch_of(noise(len(codes)), [f"k{code}" for code in codes], START + 60 * rounds)
    return batch.take(~((codes < dead) & (rounds >= 100) & (rounds < 100 + minutes)))


@pytest.mark.parametrize(("minutes", "updates"), [(20, []), (40, [("update", "critical")])])
def test_a_silence_that_lasts_is_critical_whenever_it_is_noticed(minutes, updates):
    batch, engine, noticed = fleet(1, minutes), engine_of(), []
    for start in range(0, len(batch), 12):
        noticed += engine.process(batch.take(slice(start, start + 12))) + engine.tick(0.0, ())
        restored, engine = engine.save(0), engine_of()
        engine.load(0, restored)
    assert story(noticed)[:-1] == [("open", "warning"), *updates]
    assert noticed == in_pieces(engine_of(), batch, [])


def test_a_silence_becomes_critical_before_the_key_returns():
    engine = engine_of()
    alerts = engine.process(fleet(1, 100)) + engine.tick(0.0, ())
    assert story(alerts) == [("open", "warning"), ("update", "critical")]
    assert (alerts[1].time - alerts[1].started).total_seconds() == 1800


@pytest.mark.parametrize(("large", "severity"), [(4, "warning"), (9, "critical")])
def test_a_fleet_incident_is_critical_only_if_most_of_its_members_are(large, severity):
    rounds, codes = np.divmod(np.arange(12 * 1001), 12)
    values = np.where(rounds == 1000, np.where(codes < large, 500, 62), noise(len(codes)))
    alerts = engine_of().process(batch_of(values, [f"k{code}" for code in codes], START + rounds))
    assert story(a for a in alerts if a.reason == "fleet") == [("open", severity)]


def test_a_fleet_incident_follows_its_members_to_critical():
    engine = engine_of()
    alerts = engine.process(fleet(10, 100)) + engine.tick(0.0, ())
    own = [alert for alert in alerts if alert.reason == "fleet"]
    assert story(own) == [("open", "warning"), ("update", "critical")]


@pytest.mark.parametrize(("factor", "severity"), [(12, "warning"), (1e30, "critical")])
def test_a_transaction_is_critical_if_huge_and_scores_at_most_100(factor, severity):
    amounts = np.exp(noise(400, level=10) / 3)
    amounts[-1] = np.median(amounts) * factor
    [alert] = engine_of(preset="transaction", sensitivity=1 + 3 * (factor > 100)).process(
        every(3600, amounts)
    )[-1:]
    assert (alert.source.offset, alert.severity) == (399, severity)
    assert alert.score <= 100


def test_an_angle_is_told_in_the_degrees_that_were_sent():
    degrees = 8 * noise(3000, level=0)
    degrees[0], degrees[2500] = -5, 150
    degrees = (degrees % 360).round(1)
    last = engine_of(field={"x": {"type": "angle"}}).process(batch_of(degrees))[-1]
    assert (last.worst.value, last.fields["x"].value) == (150, degrees[last.source.offset])
