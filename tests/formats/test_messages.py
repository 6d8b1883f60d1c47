import json
import logging

import numpy as np
import pytest

from stream_outliers.formats.messages import MessageReader
from stream_outliers.formats.reasons import MAX_MESSAGE_BYTES
from tests.formats.reading import NOON, Event, batches_of, from_messages, settings_of, unpacked

GOOD = {"device": "a", "ts": NOON, "x": 1.5}


def test_flat_json_needs_no_settings(caplog):
    caplog.set_level(logging.INFO)
    message = {"ts": NOON, "x": 1, "y": "2.5", "site": "north", "on": True, "seq": 7, "orderId": 9}
    read = from_messages(message, keys=[b"pump-7"])
    assert read == ([Event(0, "pump-7", NOON, {"x": 1, "y": 2.5})], [])
    for said in ("the Kafka key", "the time is ts", "watching x, y", "not watching orderId, seq"):
        assert said in caplog.text


@pytest.mark.parametrize("count", [1, 20])
def test_a_long_array_that_is_left_out_is_named_with_the_flags_that_read_it(count, caplog):
    caplog.set_level(logging.INFO)
    message = {"x": 1, "cells": [3.5] * 96, "notes": ["a"] * 96, "grid": [[1, 2]]}
    assert from_messages(*[message] * count).values == [{"x": 1}] * count
    assert caplog.text.count("not watching cells, with over 32 numbers") == 1
    assert "not watching grid, as arrays in arrays" in caplog.text
    assert "notes" not in caplog.text
    assert from_messages(message, fields=["cells"]).values == [{"cells": 3.5}] * 96
    assert from_messages(message, fields=["cells.95"]).values == [{"cells.95": 3.5}]


@pytest.mark.parametrize("name", ["humid", "acid", "grid", "NO", "AT", "count", "response_time"])
def test_measurements_are_not_taken_for_identifiers(name):
    assert from_messages({name: 1}).values == [{name: 1}]


def test_named_fields_are_watched_whatever_they_look_like():
    read = from_messages({"SEQ": 7, "on": True, "x": 1}, fields=["seq", "on"])
    assert read.values == [{"seq": 7, "on": 1}]


def test_nested_names_and_composite_keys():
    messages = [
        {"at": {"site": site, "unit": unit}, "motor": {"rpm": 9}}
        for site, unit in (("a", 7), ("a", 7.0), ("a|b", "c"), ("a", "b|c"), ("a", None))
    ]
    read = from_messages(*messages, key=["at.site", "at.unit"])
    assert read.keys == ["a|7", "a|7", r"a\|b|c", r"a|b\|c"]
    assert read.values == [{"motor.rpm": 9}] * 4
    assert read.reasons == [(4, "bad_key")]


def test_long_numeric_keys_keep_their_digits():
    cards = [4111_1111_1111_1111_001 + n for n in range(40)]
    read = from_messages(*({"card": card, "x": 1} for card in cards), key="card")
    assert read.keys == list(map(str, cards))


@pytest.mark.parametrize(
    ("kafka_key", "key"),
    [
        (None, None),
        ("Zürich".encode(), "Zürich"),
        (b'"quoted"', "quoted"),
        (b'{"site":"a","id":7}', "a|7"),
        (b'{"schema":{},"payload":{"id":7}}', "7"),
        (b"{braces}", "{braces}"),
        (b"\0\0\0\0\0\0\0\7", "0x0000000000000007"),
        (b"\xff\xfe", "0xfffe"),
    ],
)
def test_kafka_keys(kafka_key, key):
    assert from_messages(b"1", b"2", keys=[kafka_key, b"b"]).keys == [key, "b"]


def test_kafka_is_not_asked_for_what_the_message_holds():
    reader, one = MessageReader(settings_of(key="device")), np.zeros(1, int)
    (batch,) = reader.read([json.dumps(GOOD).encode()], one, one, pytest.fail, pytest.fail)
    assert len(batch) == 1


def test_a_bare_number_takes_the_kafka_key_and_timestamp():
    read = from_messages(b"21.5", b'"22"', keys=[b"a", b"b"], stamps=[NOON * 1000, -1])
    assert read.events == [Event(0, "a", NOON, {"value": 21.5}), Event(1, "b", None, {"value": 22})]
    assert from_messages(b"21.5", fields=["level"]).values == [{"level": 21.5}]


def test_an_array_of_readings():
    readings = [{"ts": NOON + n, "x": n} for n in range(3)]
    message = {"device": "a", "timestamp": NOON + 60, "battery": 90, "readings": readings}
    read = from_messages(message, key="device")
    assert read.events == [
        Event(0, "a", NOON, {"battery": 90, "x": 0}),
        Event(0, "a", NOON + 1, {"x": 1}),
        Event(0, "a", NOON + 2, {"x": 2}),
    ]
    read = from_messages(message, key="device", fields=["readings.x"], time="readings.ts")
    assert read.values == [{"readings.x": n} for n in range(3)]
    assert read.times == [NOON, NOON + 1, NOON + 2]


def test_arrays_of_numbers():
    assert from_messages({"values": [1, 2]}).values == [{"values": 1}, {"values": 2}]
    assert from_messages({"tilt": [1, 2]}).values == [{"tilt.0": 1, "tilt.1": 2}]
    waveform = {"x": 1, "wave": list(range(1000))}
    assert from_messages(waveform).values == [{"x": 1}]
    assert from_messages(waveform, fields=["wave.7"]).values == [{"wave.7": 7}]
    assert from_messages({"ts": [NOON, NOON + 1], "tilt": [1, 2]}).times == [NOON, NOON + 1]


def test_one_bad_reading_does_not_lose_its_message():
    read = from_messages([GOOD, {"x": 2}, GOOD | {"device": "b"}], key="device")
    assert read.keys == ["a", "b"]
    assert [(one.reason, one.whole) for one in read.rejections] == [("bad_key", False)]


def test_name_value_pairs():
    pairs = [{"name": "x", "value": 1, "unit": "V"}, {"name": "y", "value": 2, "unit": "A"}]
    assert from_messages(*pairs).values == [{"x": 1}, {"y": 2}]
    assert from_messages({"ts": NOON, "data": pairs}).values == [{"x": 1, "y": 2}]
    assert from_messages(*pairs, key="name").values == [{"value": 1}, {"value": 2}]
    assert from_messages(*pairs, keys=[b"x", b"y"]).values == [{"value": 1}, {"value": 2}]
    assert from_messages(*pairs, fields=["y"]).reasons == [(0, "unwatched")]


def test_missing_codes_and_ratios():
    rules = {"price": {"ratio": ["val", "quant"]}, "quant": {"missing": [-1]}}
    rows = [{"val": 6, "quant": quant} for quant in (3, 0, -1, "-200", "none")]
    read = from_messages(*rows, fields=["price"], field=rules, missing=["-200", "None"])
    assert read.values == [{"price": 2}]
    assert read.reasons == [(1, "bad_value"), (2, "no_value"), (3, "no_value"), (4, "no_value")]
    assert from_messages(rows[0], fields=["Val/Quant"]).values == [{"Val/Quant": 2}]
    assert from_messages({"km/h": 5, "km": 1, "h": 1}, fields=["km/h"]).values == [{"km/h": 5}]


@pytest.mark.parametrize(
    ("payload", "reason", "said"),
    [
        (b'{"device":"a","x":1', "malformed", "JSON"),
        (b"\xff\xfe", "malformed", "ff fe"),
        ({"device": "a", "x": "n/a"}, "bad_value", "x: 'n/a'"),
        (b"[" * 100_000 + b"]" * 100_000, "over_limit", "nested"),
        (b'{"a":' * 40 + b"1" + b"}" * 40, "over_limit", "nested"),
        (b'{"device":"a","x":1' + b" " * MAX_MESSAGE_BYTES + b"}", "over_limit", "8 MiB"),
        (GOOD | {"device": "k" * 1025}, "over_limit", "1024 characters"),
        (GOOD | {f"f{n}": n for n in range(600)}, "over_limit", "512 numeric"),
        (GOOD | {f"f{n}": n for n in range(5000)}, "over_limit", "4,096 names"),
        (GOOD | {"values": [1] * 100_001}, "over_limit", "100,000 readings"),
        (GOOD | {"ts": "1" * 10**6 + "?"}, "bad_time", "not a time"),
        (GOOD | {"ts": "yesterday"}, "bad_time", "yesterday"),
        (None, "tombstone", ""),
        (b"\0\0\0\0\x2a" + json.dumps(GOOD).encode(), "schema", "registry-framed with schema 42"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_named_and_the_rest_are_read(payload, reason, said):
    batches = batches_of(MessageReader(settings_of(key="device")), [GOOD, payload, GOOD], first=70)
    events, (rejection,) = unpacked(batches)
    assert events == [Event(70, "a", NOON, {"x": 1.5}), Event(72, "a", NOON, {"x": 1.5})]
    assert (rejection.position, rejection.reason, rejection.whole) == (71, reason, True)
    assert said in rejection.detail
    assert {name for batch in batches for name in batch.fields} == {"x"}


@pytest.mark.parametrize("bad", ["NaN", "Infinity", "-Infinity", '"nan"', "1e999", '"ERR 7"'])
def test_a_bad_value_is_counted_and_the_other_fields_are_kept(bad):
    good = {"x": 50, "y": 1}
    read = from_messages(good, good, f'{{"x": {bad}, "y": 2}}'.encode())
    assert read.values == [good, good, {"y": 2}]
    assert [(one.reason, one.whole) for one in read.rejections] == [("bad_value", False)]


def test_a_field_that_appears_late_is_watched_from_then_on():
    messages = [{"x": 1}] * 1000 + [{"x": 1, "y": 2}, {"y": 3}] * 20
    assert from_messages(*messages).values == messages


def test_many_different_names_split_a_poll_and_keep_its_order():
    messages = [{f"sensor{n}": n} if n % 2 else {"x": n} for n in range(3000)]
    batches = batches_of(MessageReader(settings_of()), messages)
    assert unpacked(batches).values == messages
    odd = [*({f"s{n}": n} for n in range(99)), {"s": "n/a"}, {"s": "2", "id": 3}, {"s": "text"}]
    read = from_messages(*odd)
    assert read.values == [*odd[:99], {"s": 2}]
    assert read.reasons == [(99, "bad_value"), (101, "no_value")]
    assert max(batch.values.size for batch in batches) < 1.1 * 2**20


def test_an_odd_sender_does_not_take_the_fast_way_from_the_others(monkeypatch):
    reader, slow = MessageReader(settings_of()), []
    records = reader.documents.flattener.records
    monkeypatch.setattr(
        reader.documents.flattener, "records", lambda *a: slow.append(a[0]) or records(*a)
    )
    batches_of(reader, [{f"n{n}": 1} if n % 10 == 9 else GOOD for n in range(9000)])
    assert len(batches_of(reader, [GOOD, {"n159": 1}] * 50)) == 1
    assert GOOD not in slow and len(slow) == 950
