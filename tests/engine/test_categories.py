"""Values of text fields that are new for a key and rare among all keys."""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import UTC, datetime
from math import log
from zlib import crc32

import numpy as np
import pytest

from stream_outliers import Monitor
from stream_outliers.detectors.transaction import categories
from stream_outliers.detectors.transaction.bursts import PACE, PACE_POOL
from stream_outliers.detectors.transaction.detector import TransactionDetector
from stream_outliers.engine.incidents.expectation import expectation_of
from stream_outliers.errors import InputError
from stream_outliers.formats.messages import MessageReader
from tests.events import START, engine_of, in_pieces, stream_of

SETTINGS = {"preset": "transaction", "key": "card", "categories": ["shop", "country"]}
EVENTS = 12_000


def payments(*last, travel=0.0):
    """400 cards that stay at home and use a dozen shops, and then these changes to card 0's."""
    rng = np.random.default_rng(0)
    columns = rng.integers(400, size=EVENTS), rng.integers(12, size=EVENTS), rng.random(EVENTS)
    events = [
        {"card": card, "shop": shop, "amount": round(rng.lognormal(3, 0.5), 2)}
        | {"country": f"C{rng.integers(150)}" if luck < travel else ["DE", "FR", "NL"][card % 3]}
        for card, shop, luck in zip(*(column.tolist() for column in columns), strict=True)
    ]
    events += [{"card": 0, "shop": 1, "amount": 20, "country": "DE"} | each for each in last]
    return [
        event | {"ts": START + 100 * at + 50_000 * max(at - EVENTS + 1, 0)}
        for at, event in enumerate(events)
    ]


def alerts_for(*last, travel=0.0, **settings):
    alerts = Monitor(**SETTINGS | settings).process(payments(*last, travel=travel))
    return {a.source.row - EVENTS: a for a in alerts if a.reason == "category"}


def naive_scores(events):
    """With sets and counters, for too few events to forget any."""
    own, holders, novelties, later = defaultdict(set), Counter(), [], 0
    for key, value, largeness in events:
        others, is_new, score = holders[value], value not in own[key], 0.0
        if is_new and own[key] and later:
            alike = sum((n + 1).bit_length() <= (others + 1).bit_length() + 1 for n in novelties)
            variety = len(own[key]) / np.mean(list(map(len, own.values())))
            odds = log(later / variety / (alike + 0.1)) + min(largeness, 3)
            rarity = log(others / len(own)) / log(0.02) if others else np.inf
            score = max(min(odds / log(5000), rarity), 0) ** 2
        yield score
        later += bool(own[key])
        novelties += [others] * (is_new and bool(own[key]))
        holders[value] += is_new
        own[key].add(value)


@pytest.mark.parametrize("seed", range(3))
def test_scores_are_those_of_exact_counts(seed):
    rng = np.random.default_rng(seed)
    keys, strays = rng.integers(200, size=5000), rng.zipf(1.5, 5000) % 40
    values = np.where(rng.random(5000) < 0.01, strays, keys % 3)
    events = list(zip(keys.tolist(), values.tolist(), rng.uniform(0, 5, 5000), strict=True))
    known, pool = np.zeros(200, categories.KNOWN_VALUES), np.zeros(1, categories.VALUE_POOL)[0]
    scores = []
    for key, value, largeness in events:
        code = crc32(b"%d" % value)
        scores.append(categories.category_score(known[key], pool, code, largeness))
        categories.learn_category(known[key], pool, code)
    assert np.count_nonzero(scores) > 25
    np.testing.assert_allclose(scores, list(naive_scores(events)))


def test_a_first_payment_from_a_country_that_no_card_uses_alerts_once():
    [(at, alert)] = alerts_for({"country": "BR"}, {"country": "BR"}, context=["shop"]).items()
    assert (at, alert.kind, alert.severity) == (0, "contextual", "warning")
    assert alert.context == {"shop": "1", "country": "BR"}
    assert alert.summary == (
        "country is 'BR', which is new for this key and seen in only 1 of 400 keys; amount is 20"
    )
    with pytest.raises(InputError, match="only once"):
        expectation_of([alert], 0, datetime.now(UTC), "")


@pytest.mark.parametrize("last", [{"country": "FR"}, {"country": None}, {"card": 999, "shop": 77}])
def test_a_common_value_a_missing_one_and_a_keys_first_are_no_evidence(last):
    assert alerts_for(last) == {}


def test_where_new_values_are_routine_they_are_quiet():
    assert alerts_for({"country": "BR", "amount": 100}, travel=0.02) == {}


def test_one_busy_key_with_many_values_makes_no_suspects_of_the_others():
    events = payments(travel=0.003)
    guests = [
        event | {"card": "guest", "country": f"G{at % 50}"} for at, event in enumerate(events)
    ]
    alerts = Monitor(**SETTINGS).process(sorted(events + guests, key=lambda event: event["ts"]))
    assert [a for a in alerts if a.reason == "category" and a.key != "guest"] == []


def test_a_large_amount_tips_a_value_that_is_not_rare_enough_alone():
    assert 0 not in alerts_for({"country": "BR"}, travel=0.001)
    assert 0 in alerts_for({"country": "BR", "amount": 85}, travel=0.001)


def test_an_excused_amount_does_not_hide_a_rare_value():
    upwards = {"amount": {"direction": "up"}}
    assert list(alerts_for({"country": "BR", "amount": 0.001}, field=upwards)) == [0]


def test_what_was_routine_long_ago_fades():
    known, pool = np.zeros(1, categories.KNOWN_VALUES)[0], np.zeros(1, categories.VALUE_POOL)[0]
    categories.learn_category(known, pool, 1)
    pool["events"], pool["novelties"][0] = 2**17 - 1, 100
    categories.learn_category(known, pool, 1)
    assert (pool["events"], pool["novelties"][0]) == (2**16, 50)


def test_messages_batches_restores_and_a_new_field_change_nothing():
    events = payments({"tip": 2}, {"country": "BR"}, {"country": 2**60 + 1, "amount": 60})
    rows, reader = np.arange(len(events)), MessageReader(stream_of(**SETTINGS))
    [batch] = reader.read([json.dumps(event).encode() for event in events], 0 * rows, rows)
    whole, before, after = (engine_of(**SETTINGS) for _ in range(3))
    expected = whole.process(batch)
    alerts = in_pieces(before, batch.take(slice(EVENTS + 1)), [1, 7, 5000])
    after.load(0, before.save(0))
    assert alerts + after.process(batch.take(slice(EVENTS + 1, None))) == expected
    assert [alert.context["country"] for alert in expected[-2:]] == ["BR", str(2**60 + 1)]
    assert batch.fields == ("amount", "tip")


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        ("--preset transaction --categories shop,country", 0, "country is 'BR'"),
        ("--categories country", 2, "need the transaction preset"),
        ("--preset transaction --categories contry", 2, "did you mean 'country'"),
        ("--preset transaction --categories shop --fields shop", 2, "both fields and categories"),
    ],
)
def test_the_flag(tmp_path, flags, code, said):
    lines = [",".join(map(str, event.values())) for event in payments({"country": "BR"})]
    (path := tmp_path / "cards.csv").write_text("\n".join(["card,shop,amount,country,ts", *lines]))
    command = [sys.executable, "-m", "stream_outliers", "scan", path, "--key", "card"]
    done = subprocess.run([*command, *flags.split()], capture_output=True, text=True)
    assert done.returncode == code
    assert said in done.stdout + done.stderr


def test_the_stored_state_has_the_categories_where_the_kernel_has_them():
    detector = TransactionDetector(categories=2)
    assert detector.key_type.fields["categories"][1] == PACE.itemsize
    assert detector.shared_type.fields["categories"][1] == PACE_POOL.itemsize
