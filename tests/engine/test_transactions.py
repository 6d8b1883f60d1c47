import numpy as np
import pytest

from tests.events import START, batch_of, engine_of, in_pieces

DAY = 86_400


def cards(events=30_000, count=3000, seed=0):
    """Cards with their own typical amount, spread and pace."""
    rng = np.random.default_rng(seed)
    pace = rng.lognormal(0, 1, count)
    card = rng.choice(count, events, p=pace / pace.sum())
    centre, spread = rng.normal(3, 0.7, count), rng.uniform(0.3, 0.6, count)
    amounts = np.exp(rng.normal(centre[card], spread[card])).round(2)
    times = START + np.sort(rng.uniform(0, 30 * DAY, events))
    return batch_of({"amount": amounts}, [f"c{n}" for n in card], times)


def warm_engine():
    engine = engine_of(preset="transaction")
    engine.process(cards())
    return engine


def charges(amounts, gaps):
    return batch_of({"amount": amounts}, "new", START + 30 * DAY + np.cumsum(gaps))


def test_healthy_cards_are_quiet():
    assert len(engine_of(preset="transaction").process(cards(100_000))) <= 10


def test_a_busy_key_with_one_price_makes_no_suspects_of_the_others():
    others, is_busy = cards(24_000, 1000), np.arange(24_000) % 2 == 0
    keys = np.where(is_busy, "meter", np.array(others.keys)[others.key_codes])
    batch = batch_of(
        {"amount": np.where(is_busy, 20, others.values[:, 0])}, keys.tolist(), others.times
    )
    assert sum(a.reason == "amount" for a in engine_of(preset="transaction").process(batch)) <= 8


def test_the_same_charge_over_and_over_is_not_stuck_and_a_huge_one_alerts():
    (alert,) = engine_of(preset="transaction").process(batch_of([9.99] * 200 + [10.99, 5000]))
    assert (alert.source.offset, alert.reason, alert.standalone) == (201, "amount", True)
    assert 1 < alert.score < np.inf


@pytest.mark.parametrize("history", [0, 1, 4])
def test_a_card_with_little_history_leans_on_the_others(history):
    alerts = warm_engine().process(charges([20] * history + [9000], [DAY] * (history + 1)))
    assert [alert.source.offset for alert in alerts] == [history]


def test_each_suspicious_transaction_has_its_own_alert():
    engine = warm_engine()
    alerts = engine.process(charges([20, 25, 18, 22, 30, 21] * 2 + [4000, 5000, 20], [DAY] * 15))
    assert [(alert.source.offset, alert.status) for alert in alerts] == [(12, "open"), (13, "open")]
    assert alerts[0].incident != alerts[1].incident
    assert engine.open_incidents() == []


def test_a_burst_alerts_and_a_shopping_trip_does_not():
    trip = warm_engine().process(charges([20] * 14, [DAY] * 11 + [600] * 3))
    burst = warm_engine().process(charges([20] * 18, [DAY] * 11 + [10] * 7))
    assert trip == []
    assert [(alert.kind, alert.reason) for alert in burst] == [("collective", "burst")] * 4


def test_times_that_are_only_dates_make_no_bursts():
    batch = cards()
    batch.times[:] = batch.times // DAY * DAY
    assert "burst" not in {alert.reason for alert in engine_of(preset="transaction").process(batch)}


def test_refunds_and_zero_amounts_are_ordinary():
    assert warm_engine().process(charges([20, 25, -25, 0, 22], [DAY] * 5)) == []


def test_the_shared_baseline_survives_batch_boundaries_and_restores():
    batch = cards(6000)
    batch.values[500::100] *= 300
    whole = engine_of(preset="transaction").process(batch)
    before, after = engine_of(preset="transaction"), engine_of(preset="transaction")
    alerts = in_pieces(before, batch.take(slice(3000)), [1, 50, 777])
    after.load(0, before.save(0))
    assert len(whole) > 40
    assert alerts + after.process(batch.take(slice(3000, None))) == whole


def test_optional_fields_do_not_make_alerts_depend_on_batches():
    batch, rng = cards(6000, 300), np.random.default_rng(1)
    tip = np.where(rng.random(6000) < 0.05, rng.lognormal(1, 0.3, 6000), np.nan)
    amount = batch.values[:, 0] * np.where(np.arange(6000) % 100 == 99, 300, 1)
    batch = batch_of({"amount": amount, "a_tip": tip}, batch.keys, batch.times)
    whole, trace = engine_of(preset="transaction").trace(batch)
    np.testing.assert_array_equal(trace.values, batch.values)
    assert len(whole) > 40
    assert in_pieces(engine_of(preset="transaction"), batch, range(7, 6000, 7)) == whole


def test_a_new_field_does_not_interrupt_a_burst():
    engine, batch = warm_engine(), charges([20] * 16, [DAY] * 11 + [10] * 5)
    engine.process(batch.take(slice(15)))
    last = batch_of({"amount": [20], "tip": [2]}, "new", batch.times[15])
    assert [alert.reason for alert in engine.process(last)] == ["burst"]


def test_a_fraud_and_a_burst_stand_out_among_a_handful_of_cards():
    engine = engine_of(preset="transaction")
    assert engine.process(cards(25, 4)) == []
    alerts = engine.process(charges([20, 25, 9000] + [20] * 10, [DAY] * 4 + [6] * 9))
    assert [alert.reason for alert in alerts] == ["amount"] + ["burst"] * 6


def test_what_many_cards_do_is_not_suspicious():
    """People pay in sessions, and a few pay a fee five times the usual one."""
    base, rng = cards(40_000), np.random.default_rng(1)
    sessions = rng.geometric(0.65, len(base))
    rows = np.repeat(np.arange(len(base)), sessions)
    waits = np.cumsum(rng.lognormal(4, 1, len(rows)))
    times = base.times[rows] + waits - waits[np.cumsum(sessions) - sessions][rows]
    order = np.argsort(times)
    fees = rng.choice([0.3, 1.5], len(rows), p=[0.9, 0.1])
    engine = engine_of(preset="transaction")
    alerts = engine.process(
        batch_of({"fee": fees}, np.array(base.keys)[rows[order]].tolist(), times[order])
    )
    assert len(alerts) < len(rows) / 1000
    alerts = engine.process(charges([20] * 13, [DAY] * 4 + [6] * 9))
    assert "burst" in {alert.reason for alert in alerts}


@pytest.mark.parametrize("commoner", [2, 900])
def test_an_amount_between_two_usual_ones_is_outside_the_range_that_it_is_told(commoner):
    engine = engine_of(preset="transaction")
    engine.process(batch_of([commoner] * 40 + [902 - commoner] * 12))
    (alert,) = engine.process(batch_of([50], first=52))
    low, high = alert.fields["x"].expected
    assert low < commoner < high
    assert not low < 50 < high


def invoices():
    """Most purchases have a dozen lines."""
    base = cards(3000, 150)
    rows = np.repeat(np.arange(len(base)), np.where(np.arange(len(base)) % 10 < 8, 12, 1))
    keys = np.array(base.keys)[base.key_codes[rows]]
    return batch_of({"amount": base.values[rows, 0]}, keys.tolist(), base.times[rows])


def test_lines_that_come_at_once_are_a_burst_only_where_that_is_rare():
    engine, at_once = (
        engine_of(preset="transaction"),
        charges([20] * 22, [90 * DAY] * 11 + [0] * 11),
    )
    early, late = invoices().take(slice(2000)), invoices().take(slice(2000, None))
    engine.process(early)
    assert "burst" not in {alert.reason for alert in engine.process(late) + engine.process(at_once)}
    assert {alert.reason for alert in warm_engine().process(at_once)} == {"burst"}


def test_a_key_whose_purchases_have_many_lines_has_the_pace_of_its_purchases():
    engine = engine_of(preset="transaction")
    engine.process(invoices())
    habit, drain = [DAY, *[0] * 7] * 12, [DAY, *[0] * 3, *[600, 0, 0, 0] * 5]
    alerts = engine.process(charges([20, 25, 18, 22] * 24 + [130] * 24, habit + drain))
    assert "spend" in {alert.reason for alert in alerts}


def test_the_line_lies_further_out_for_a_key_whose_purchases_have_many_lines():
    def score_of_a_large_amount(gaps):
        engine = engine_of(preset="transaction")
        engine.process(invoices())
        batch = charges([20, 25, 18, 22] * 25 + [85], [*gaps, DAY])
        return engine.trace(batch)[1].score[-1]

    alone, in_orders = map(score_of_a_large_amount, ([DAY] * 100, [DAY, *[0] * 19] * 5))
    assert alone > 1 > in_orders > 0.8 * alone


def test_a_small_amount_is_never_within_the_range_that_its_alert_gives():
    amounts = [*np.random.default_rng(0).lognormal(6, 1.3, 60), 0.2]
    evidence = warm_engine().process(charges(amounts, [DAY] * 61))[-1].fields["amount"]
    assert evidence.value == 0.2 < evidence.expected[0]
