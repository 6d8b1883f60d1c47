"""Sprees: amounts that are each ordinary enough, and together far above a card's habit."""

from itertools import permutations
from math import exp, log

import numpy as np
import pytest

from stream_outliers.detectors.transaction import purchases, spend
from tests.engine.test_transactions import DAY, cards, charges, invoices, warm_engine
from tests.events import START, batch_of, engine_of, in_pieces

HABIT = [20, 31, 14, 25, 11, 38, 18, 22, 16, 29] * 3


def after_a_month(amounts, gaps, sign=1, **settings):
    """Each alert by its place among these amounts, which follow thirty daily ones."""
    engine = engine_of(preset="transaction", **settings)
    engine.process(cards())
    gaps = [DAY] * 31 + list(np.broadcast_to(gaps, len(amounts) - 1))
    alerts = engine.process(charges(sign * np.array(HABIT + amounts), gaps))
    return {alert.source.offset - len(HABIT): alert for alert in alerts}


class Card:
    """The records of a key that usually pays every 10,000 s, and of its pool."""

    def __init__(self, habit):
        types = spend.SPREE, spend.SPREE_POOL, purchases.PURCHASE, purchases.PURCHASE_POOL
        self.spree, self.pool, self.purchase, self.orders = (np.zeros(1, each)[0] for each in types)
        self.habit = habit

    def pay(self, amount, time, resolution=1.0, learn=False):
        spree, pool, purchase = self.spree, self.pool, self.purchase
        if not purchases.is_further_line(purchase, self.orders, time, resolution, learn):
            spend.carry_on(spree, pool, purchase, time, resolution, learn)
            purchases.begin_purchase(purchase, time, resolution, learn)
            if not spree["events"]:
                spend.begin_spree(spree, self.habit, purchase, time, 10_000.0)
        purchases.add_line(purchase, amount, time)
        return spend.spend_score(spree, pool, purchase, amount, learn)


def naive_scores(amounts, times, habit, usual_gap):
    """Each spree as a list, with its log odds summed anew."""
    spree, scores = [], []
    for amount, time in zip(amounts, times, strict=True):
        large = 2 * min((log(abs(amount)) - habit.ordinary) / habit.spread, 3.5) - 2
        score = 0.0
        if spree:
            gap = (time - spree[-1][1] + 1) / usual_gap
            rate = 1 / 1.781
            quick, slow = 18 * rate * exp(-18 * rate * gap), rate * exp(-rate * gap)
            soon = log(quick / (0.2 * quick + 0.8 * slow)) if gap <= 0.5 else -np.inf
            further, before = min(large, 0.8 * large), sum(odds for *_, odds in spree)
            if amount * spree[0][0] > 0 and len(spree) < 32 and before + soon + min(large, 0) > 0:
                spree.append((amount, time, soon + further))
                if large > 0 and soon + further > 2:
                    score = ((before + soon + further) / log(1e5)) ** 2
            else:
                spree = []
        if not spree and large > 0:
            spree = [(amount, time, large)]
        scores.append((score, sum(each for each, *_ in spree) if score else 0))
    return scores


@pytest.mark.parametrize("seed", range(3))
def test_scores_and_totals_are_those_of_a_naive_spree(seed):
    rng, habit = np.random.default_rng(seed), spend.Habit(3.0, 3.125, 0.5)
    amounts = rng.lognormal(3.6, 0.8, 3000) * rng.choice([1, -1], 3000, p=[0.98, 0.02])
    times = np.cumsum(rng.exponential(rng.choice([100, 8000], 3000, p=[0.85, 0.15])))
    card = Card(habit)
    card.pool["in_sessions"], found = 0.2, []
    for amount, time in zip(amounts, times, strict=True):
        score = card.pay(amount, time)
        found.append((score, card.spree["total"] if score else 0))
    assert sum(score > 1 for score, _ in found) > 100
    np.testing.assert_allclose(found, naive_scores(amounts, times, habit, 10_000), rtol=1e-4)


@pytest.mark.parametrize(("resolution", "share"), [(1.0, 0.4), (3000.0, 0.0)])
def test_the_pool_learns_how_often_keys_pay_in_sessions_if_times_can_show_it(resolution, share):
    rng, habit = np.random.default_rng(0), spend.Habit(3.0, 3.0, 0.5)
    card = Card(habit)
    for gap in rng.exponential(rng.choice([1000, 18_000], 3000, p=[0.4, 0.6])):
        card.spree, card.purchase = np.zeros(1, spend.SPREE)[0], np.zeros(1, purchases.PURCHASE)[0]
        for time in 0.0, gap:
            card.pay(100.0, time, resolution, learn=True)
    assert card.pool["in_sessions"] == pytest.approx(share, abs=0.08)
    assert (card.pool["widening"]["extra"] > 0.5) == (share > 0)  # as so many came near the line


@pytest.mark.parametrize("sign", [1, -1])
def test_a_drained_card_alerts_soon_then_pages_and_is_told_in_money(sign):
    alerts = after_a_month([90, 100, 80, 110, 95, 105], 600, sign)
    assert list(alerts)[-4:] == [2, 3, 4, 5]
    assert {(alert.kind, alert.reason) for alert in alerts.values()} == {("collective", "spend")}
    assert (alerts[2].severity, alerts[5].severity) == ("warning", "critical")
    assert alerts[5].summary.startswith(
        f"amount totals {sign * 580} in 6 transactions within 50 min; "
        f"they are usually about {sign * 21} each and 2"
    )


@pytest.mark.parametrize(
    ("amounts", "gaps"),
    [
        ([90, 100, 80, 110, 95, 105], DAY),
        ([20, 28, 15, 24], 600),
        ([90, -90, 90, -90], 600),
    ],
    ids=["large but slow", "quick but ordinary", "refunded"],
)
def test_what_is_no_spree(amounts, gaps):
    assert after_a_month(amounts, gaps) == {}


def test_one_huge_amount_makes_no_spree_of_its_neighbours():
    alerts = after_a_month([9000, 35, 20], 600)
    assert {at: alert.reason for at, alert in alerts.items()} == {0: "amount"}


def test_the_owners_next_payments_are_not_part_of_the_drain():
    assert max(after_a_month([100] * 4 + [18, 45], [600] * 3 + [1800, 5 * 3600])) == 3


def test_a_young_card_keeps_the_habit_that_it_had_before_the_drain():
    alerts = warm_engine().process(charges([20, 25, 18] + [130] * 6, [DAY] * 4 + [1200] * 5))
    assert (alerts[-1].source.offset, alerts[-1].reason) == (8, "spend")


def test_a_cards_regular_bills_become_its_habit():
    month = HABIT[:10] * 2 + [110, 90, 120, 100]
    alerts = warm_engine().process(charges(month * 5, ([DAY] * 21 + [60] * 3) * 5))
    assert {alert.source.offset // len(month) for alert in alerts} <= {0, 1}
    assert alerts[0].reason == "spend"


def test_direction_min_change_and_mutes_apply_to_the_total():
    drain = [100] * 5
    assert 2 in after_a_month(drain, 600, field={"amount": {"direction": "up"}})
    assert after_a_month(drain, 600, field={"amount": {"direction": "down"}}) == {}
    assert list(after_a_month(drain, 600, field={"amount": {"min_change": 450}})) == [4]
    assert after_a_month(drain, 600, mute=[{"keys": "new"}]) == {}


def test_an_excused_total_does_not_hide_a_burst():
    alerts = after_a_month([70] * 6, 20, field={"amount": {"min_change": 1000}})
    assert {at: alert.reason for at, alert in alerts.items()} == {4: "spend", 5: "spend"}


def test_shopping_trips_that_all_cards_make_are_quiet_and_a_drain_among_them_is_not():
    base, rng = cards(30_000, 1000), np.random.default_rng(2)
    rows = np.repeat(np.arange(len(base)), rng.geometric(0.5, len(base)))
    times = base.times[rows] + rng.exponential(600, len(rows))
    amounts = base.values[rows, 0] ** 0.7 * rng.lognormal(1, 0.35, len(rows))
    order, engine = np.argsort(times), engine_of(preset="transaction")
    trips = batch_of({"amount": amounts}, np.array(base.keys)[rows].tolist(), times).take(order)
    assert sum(alert.reason == "spend" for alert in engine.process(trips)) <= 15
    alerts = engine.process(charges(HABIT + [130] * 7, [DAY] * 31 + [600] * 6))
    assert alerts[-1].reason == "spend"


def test_large_amounts_in_one_second_are_a_drain_where_nothing_else_comes_so():
    alerts = after_a_month([90, 100, 80, 110], 0.2)
    assert (alerts[3].reason, alerts[3].severity) == ("spend", "critical")


@pytest.mark.parametrize("apart", [0, 0.01])
def test_the_lines_of_an_invoice_are_one_purchase_and_several_invoices_can_be_a_drain(apart):
    base, rng = cards(10_000, 500), np.random.default_rng(2)
    lines = np.where(rng.random(len(base)) < 0.05, 12, 1)
    rows = np.repeat(np.arange(len(base)), lines)
    amounts = base.values[rows, 0] * np.where(
        lines[rows] > 1, rng.lognormal(0.5, 0.2, len(rows)), 1
    )
    times = base.times[rows] + apart * np.arange(len(rows))
    engine, keys = engine_of(preset="transaction"), np.array(base.keys)[base.key_codes[rows]]
    alerts = engine.process(batch_of({"amount": amounts}, keys.tolist(), times))
    assert sum(alert.reason == "spend" for alert in alerts) <= 2
    alerts = engine.process(charges(HABIT + [130] * 9, [DAY] * 31 + [apart, 600] * 4))
    assert "totals 1170 in 9 transactions" in alerts[-1].summary


def orders_alerted(usual, orders):
    """Which of these orders, ten minutes apart, alert after a month of daily ones like `usual`."""
    engine = engine_of(preset="transaction")
    engine.process(invoices())
    bought = [[each * share for share in usual] for each in HABIT] + orders
    waits = [DAY] * (len(HABIT) + 1) + [600] * (len(orders) - 1)
    order_of = np.repeat(np.arange(len(bought)), [len(lines) for lines in bought])
    times = START + 30 * DAY + np.cumsum(waits)[order_of]
    alerts = engine.process(batch_of({"amount": np.concatenate(bought)}, "new", times))
    return [order_of[a.source.offset] - len(HABIT) for a in alerts if a.reason == "spend"]


@pytest.mark.parametrize("lines", [(150, 150, 5), (150, 150, -5), (40, 35, 45)])
@pytest.mark.parametrize("usual", [[1], [0.2, 0.3, 0.5]], ids=["one line", "three lines"])
def test_an_order_alerts_once_by_its_total_whatever_the_order_of_its_lines(usual, lines):
    found = [orders_alerted(usual, [each] * 6) for each in set(permutations(lines))]
    assert found[0] in ([1, 2, 3, 4, 5], [2, 3, 4, 5])
    assert all(each == found[0] for each in found)


def test_orders_of_a_keys_usual_size_are_no_spree_however_uneven_their_lines():
    assert orders_alerted([20] + [0.05] * 19, [[420] + [1] * 19] * 4) == []


def test_a_spree_goes_on_across_batches_restores_and_late_events():
    waits = np.cumsum([DAY] * 31 + [600, 600, -900, 1500, 600])
    batch = batch_of({"amount": HABIT + [100] * 6}, "new", START + 30 * DAY + waits)
    whole, before, after = warm_engine().process(batch), warm_engine(), warm_engine()
    alerts = in_pieces(before, batch.take(slice(33)), range(1, 33))
    after.load(0, before.save(0))
    assert alerts + after.process(batch.take(slice(33, None))) == whole
    assert "totals 600 in 6 transactions within 40 min" in whole[-1].summary
