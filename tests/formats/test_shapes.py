"""Messages of a shape that recurs are read together, and just as they would be one by one."""

import base64
import gc
import json
import random
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal
from math import inf, nan

import pytest
from google.protobuf import descriptor_pb2, message_factory, text_format, timestamp_pb2

from stream_outliers.formats import messages
from stream_outliers.formats.batches.shown_units import ShownUnits
from stream_outliers.formats.documents import templates
from stream_outliers.formats.messages import MessageReader
from stream_outliers.formats.wire import shapes
from tests.formats import test_envelopes as envelopes
from tests.formats import test_telemetry as telemetry
from tests.formats.reading import NOON, batches_of, encoded, settings_of, unpacked
from tests.formats.test_properties import CELLS, ROUNDS, SETTINGS, damaged, reshaped
from tests.formats.test_registry import avro, framed, record, registry  # noqa: F401

ROW = {"device": "a", "ts": NOON, "x": 1.5, "y": "2", "note": None}
MONEY = {"field": "amount", "name": "org.apache.kafka.connect.data.Decimal"}
USUAL = {
    "Telegraf": envelopes.METRIC,
    "a Telegraf batch": {
        "metrics": [envelopes.METRIC, envelopes.METRIC | {"fields": {"value": 1}}]
    },
    "CloudEvents": {
        "specversion": "1.0",
        "source": "/a",
        "subject": "b",
        "time": NOON,
        "data": ROW,
    },
    "Debezium": envelopes.change(12.5) | {"after": ROW | {"amount": {"scale": 2, "value": "BNI="}}},
    "Debezium with its schema": envelopes.described(
        envelopes.change("BNI="),
        MONEY | {"parameters": {"scale": "2"}},
        {"field": "id", "name": "io.debezium.time.Date"},
    ),
    "a pair": {"device": "a", "ts": NOON, "name": "x", "value": 1, "unit": "V"},
    "SenML": [{"bn": "b:", "bt": NOON, "n": "x", "v": 1}, {"bn": "b:", "n": "y", "t": -1, "s": 2}],
    "readings": {"device": "a", "ts": NOON, "x": [1, 2], "r": [{"ts": NOON, "y": 1}, {"y": 2}]},
    "numbers": [1, 2.5],
    "a bare number": 21.5,
    "OpenTelemetry": telemetry.OTEL,
} | {name: message for name, (message, _, _) in telemetry.SHAPES.items()}
ODD = [
    {"device": "a", "r": [{"x": 1}], "s": [{"x": 2}]},  # the members' order matters to these
    {"specversion": "1.0", "source": "a", "data": {"a.b": 1, "a": {"b": 2}}},
    {
        "Payload": {n: {"Value": 1, "SourceTimestamp": NOON + ord(n)} for n in "abc"},
        "DataSetWriterId": 1,
    },
    {"tstype": "create", "ts": NOON, "key": "k", "payload": json.dumps(ROW)},
    {"specversion": "1.0", "source": "a", "data_base64": base64.b64encode(b"7").decode()},
]
ABOUT_VALUES = ("bad_value", "no_value", "ambiguous_number")
MORE_SETTINGS = [
    {"key": "host", "context": ["cpu", "note", "source"]},
    {"fields": ["idle", "amount", "level", "rpm", "after.amount", "data.x", "x"]},
    {"key": "name", "field": {"amount": {"scale": 1}}},
]


class Counted(MessageReader):
    """Counts the messages that go the general way."""

    def __init__(self, **settings):
        super().__init__(settings_of(**settings))
        self.slow, read = 0, self.documents.read

        def counted(positions, *others):
            self.slow += len(positions)
            return read(positions, *others)

        self.documents.read = counted


def outcome(reader, polls, keys):
    """Without `fields`, whether a word among numbers is reported depends on the poll's others."""
    found = []
    for poll in polls:
        batches = batches_of(reader, poll, keys[: len(poll)], [NOON * 1000] * len(poll))
        events, rejections = unpacked(batches)
        texts = [row for batch in batches for row in zip(*batch.texts.values(), strict=True)]
        if not reader.documents.roles.reading.fields:
            whole = (one for one in rejections if one.whole)
            rejections = [one.position if one.reason in ABOUT_VALUES else one for one in whole]
        found.append((events, texts, rejections))
    return found


def read_both_ways(monkeypatch, polls, keys=(b"k",) * 5000, **settings):
    """Returns the share of messages that the general way was spared."""
    reader = Counted(**settings)
    fast = outcome(reader, polls, keys)
    with monkeypatch.context() as patch:
        patch.setattr(messages, "FEWEST_ALIKE", 10**9)
        assert fast == outcome(Counted(**settings), polls, keys)
    return 1 - reader.slow / sum(map(len, polls))


@pytest.fixture
def eager(monkeypatch):
    """Even one message gets a shape and a template."""
    for module in messages, shapes, templates:
        monkeypatch.setattr(module, "FEWEST_ALIKE", 1)
    monkeypatch.setattr(shapes, "_LESSON", 0)


def varied(chance, value, rate):
    """The same shape, with other scalars and its members in any order."""
    if isinstance(value, dict):
        names = chance.sample(list(value), len(value)) if chance.random() < 0.3 else value
        return {name: varied(chance, value[name], rate) for name in names}
    if isinstance(value, list):
        return [varied(chance, item, rate) for item in value]
    if chance.random() > rate:
        return value
    alike = (
        ["u", "x", "k", "1234", "NaT", "{}"]
        if isinstance(value, str)
        else [0, -0.0, 1, 3, 1.0, 2**32 - 1]
    )
    return chance.choice(chance.choice([CELLS, alike, [None, ""]]))


@pytest.mark.parametrize("seed", range(3 * ROUNDS))
def test_any_scalars_changing_shapes_and_damage_read_as_in_the_general_way(
    seed, monkeypatch, eager
):
    monkeypatch.setattr(ShownUnits, "_note", lambda *_: None)  # or a new unit hides the fast way
    chance, every = random.Random(seed), [*USUAL.values(), *ODD]
    settings = (SETTINGS + MORE_SETTINGS)[seed % 10] if seed % 3 else {}
    stream = []
    for message in chance.sample(every, 4):
        rate = min(60 / len(encoded(message)), 0.3)
        for shape in message, reshaped(chance, message):
            stream += [json.dumps(varied(chance, shape, rate)).encode() for _ in range(30)]
    for at in chance.sample(range(len(stream)), 20):
        stream[at] = chance.choice([None, b"", damaged(chance, stream[at]), chance.choice(stream)])
    keys = chance.choices([None, b"k", b"x"], k=100)
    polls = [stream[:100], stream[100:145], stream[145:]]
    assert read_both_ways(monkeypatch, polls, keys, **settings) > 0.1


@pytest.mark.parametrize("message", ODD)
def test_messages_whose_order_or_text_matters_read_as_in_the_general_way(
    message, monkeypatch, eager
):
    chance = random.Random(0)
    read_both_ways(monkeypatch, [[varied(chance, message, 0.1) for _ in range(100)]])


@pytest.mark.parametrize("name", USUAL)
def test_each_usual_message_takes_the_fast_way(name, monkeypatch):
    assert read_both_ways(monkeypatch, [[USUAL[name]] * 20] * 2) == 1


def test_a_topic_of_several_shapes_many_series_and_nulls_takes_the_fast_way(monkeypatch):
    chance, kinds = random.Random(0), {"cpu": "ab", "mem": "cd", "disk": "efg"}
    metrics = [
        {"name": name, "tags": {"host": f"h{at}"}, "timestamp": NOON + at}
        | {"fields": {field: chance.choice([None, 1, 2.5]) for field in kinds[name]}}
        for at, name in enumerate(chance.choices(list(kinds), k=600))
    ]
    later = [{"specversion": "1.0", "source": f"s{at}", "data": ROW} for at in range(300)]
    assert read_both_ways(monkeypatch, [metrics[:300], metrics[300:], later]) == 1


@pytest.mark.parametrize("schema", [{}, {"schema": {"type": "struct"}}])
def test_inserts_updates_and_deletions_come_to_share_one_shape(schema, monkeypatch):
    insert = {"before": None, "after": ROW, "op": "c", "ts_ms": NOON}
    update = insert | {"before": ROW, "op": "u"}
    changes = [insert] * 8 + [update] * 2 + [update | {"after": None, "op": "d"}]
    poll = [schema | {"payload": one} if schema else one for one in changes] * 20
    assert read_both_ways(monkeypatch, [poll] * 2) == 1
    reader = Counted()
    batches_of(reader, poll)
    monkeypatch.setattr(messages, "outlines", lambda texts: texts and pytest.fail("were sorted"))
    assert unpacked(batches_of(reader, poll)).reasons == [
        (at, "tombstone") for at in range(10, 220, 11)
    ]


def test_messages_of_one_shape_are_each_read_by_their_own_schema(monkeypatch):
    def paid(scale):
        money = MONEY | {"parameters": {"scale": scale}}
        return {"schema": {"fields": [money]}, "payload": {"amount": "BNI="}}

    poll = [paid("2")] * 40 + [paid("3")] * 20 + [paid("2") | {"schema": {}}] * 20
    assert read_both_ways(monkeypatch, [poll, poll[::-1]]) == 1
    assert unpacked(batches_of(Counted(), poll)).values[39:41] == [
        {"amount": 12.34},
        {"amount": 1.234},
    ]


def test_pairs_of_many_names_keep_batches_small(monkeypatch):
    pairs = [{"name": f"tag{at % 300}", "value": at} for at in range(5000)]
    assert 0.5 < read_both_ways(monkeypatch, [pairs]) < 1
    assert max(batch.values.size for batch in batches_of(Counted(), pairs)) < 1.6 * 2**20


def test_a_long_message_is_not_kept_as_a_shape(monkeypatch):
    assert read_both_ways(monkeypatch, [[[ROW | {"note": "n" * 70_000}]] * 20]) == 0


def test_sparkplug_devices_share_a_template(monkeypatch):
    topics = [f"spBv1.0/g/DDATA/n{at}" + f"/d{at}" * (at % 2) for at in range(40)]
    poll = [{"topic": topic, "payload": telemetry.SPARKPLUG} for topic in topics]
    assert read_both_ways(monkeypatch, [poll]) == 1


def test_a_sender_that_has_no_shape_does_not_keep_others_from_getting_theirs():
    unnameable = [[{'a"b': 1}]] * 20
    reader = Counted()
    for _ in range(10):
        batches_of(reader, unnameable)
    for _ in range(40):
        before = reader.slow
        batches_of(reader, unnameable + [envelopes.METRIC] * 100)
    assert reader.slow - before == len(unnameable)


def test_the_texts_that_templates_keep_are_limited_over_all_shapes(monkeypatch):
    monkeypatch.setattr(shapes, "_MOST_TEMPLATE_BYTES", 1 << 18)
    reader = Counted()
    batches_of(reader, [ROW])
    tracemalloc.start()
    for poll in range(100):
        text = json.dumps({"x": poll, "note": "n" * 50_000})
        batches_of(reader, [{"tstype": "create", "payload": text, "a": [0] * (poll % 20)}] * 16)
    gc.collect()  # discarded templates lie in cycles
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert reader.slow < 100
    assert kept < 5e6  # with a sample for each shape; all the texts would be 10 MB


def test_shapes_that_never_recur_are_seldom_learned(monkeypatch):
    made, struct = [], shapes.Struct
    monkeypatch.setattr(shapes, "Struct", lambda *given: made.append(1) or struct(*given))
    reader = Counted()
    for poll in range(100):
        batches_of(reader, [[{f"n{poll}.{at}": 1}] for at in range(20)])
    assert len(made) < 50


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_line_protocol(seed, monkeypatch):
    chance, lines = random.Random(seed), []
    for at in range(600):
        value = chance.choice(
            ["1.5", "2i", "3u", "-0", "1e999"] * 9 + ["t", '"a b"', "", str(2**64 - 1) + "u"]
        )
        line = f"cpu,host=h{at % 7},dc=a\\ b value={value},y={at} {NOON + at:.0f}\n".encode()
        lines.append(line * (1 + at // 400))
    for at in chance.sample(range(600), 30):
        lines[at] = chance.choice(
            [damaged(chance, lines[at]), b"\0" + lines[at], b"7", encoded(ROW)]
        )
    settings = [{}, {"key": "host"}, {"fields": ["cpu"]}][seed % 3]
    assert read_both_ways(monkeypatch, [lines[:300], lines[300:]], **settings) > 0.3


def test_text_that_only_has_the_outline_of_a_line_is_not_taken_for_a_deletion(monkeypatch):
    assert read_both_ways(monkeypatch, [[b"cpu,host=a x=1"] * 20 + [b"cpu,host=a"] * 20]) == 0.5


PAYMENT = """name: "p.proto" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
  enum_type { name: "State" value { name: "OK" number: 0 } }
  message_type { name: "Payment"
    field { name: "ts" number: 1 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
    field { name: "x" number: 2 type: TYPE_DOUBLE }
    field { name: "state" number: 3 type: TYPE_ENUM type_name: ".State" }
    field { name: "parts" number: 4 type: TYPE_UINT64 label: LABEL_REPEATED } }"""


NODE = """name: "n.proto" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
  message_type { name: "Node" oneof_decl { name: "either" }
    field { name: "x" number: 1 type: TYPE_DOUBLE }
    field { name: "ts" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
    field { name: "on" number: 3 type: TYPE_BOOL oneof_index: 0 }
    field { name: "text" number: 4 type: TYPE_STRING oneof_index: 0 }
    field { name: "parts" number: 5 type: TYPE_MESSAGE type_name: ".Node" label: LABEL_REPEATED }
    field { name: "by" number: 6 type: TYPE_MESSAGE type_name: "ByEntry" label: LABEL_REPEATED }
    field { name: "wave" number: 7 type: TYPE_FLOAT label: LABEL_REPEATED }
    nested_type { name: "ByEntry" options { map_entry: true }
      field { name: "key" number: 1 type: TYPE_STRING }
      field { name: "value" number: 2 type: TYPE_DOUBLE } } }
  message_type { name: "Other" field { name: "y" number: 1 type: TYPE_DOUBLE } }"""


@pytest.mark.parametrize("settings", [{}, {"fields": ["x", "y", "by.a"], "context": ["on"]}])
def test_protobuf_of_any_structure_is_read_by_columns(settings, monkeypatch, registry):  # noqa: F811
    chance, file = random.Random(0), descriptor_pb2.FileDescriptorProto
    node = text_format.Parse(NODE, file())
    registry.entries["/schemas/ids/1"] = {
        "schema": "-",
        "serialized": node,
        "schemaType": "PROTOBUF",
    }
    times = file.FromString(timestamp_pb2.DESCRIPTOR.serialized_pb)
    kind = message_factory.GetMessages([times, node])["Node"]
    deep = {"x": 1}
    for _ in range(98):
        deep = {"parts": [deep]}
    structures = [{"on": True}, {"text": "7"}, {"by": {"a": 1, "b": nan}}, {"by": {"c": 2}}, deep]
    structures += [{"parts": [{"x": 1}, {"x": 2, "wave": [3, inf]}]}, {"wave": [0] * 1100}]
    stream = [framed(b"\2\2" + kind(x=1.5).SerializeToString(), 1)] * 20  # an Other
    for at in range(700):
        time = {"seconds": int(NOON) + at, "nanos": chance.choice([0] * 30 + [5000, -1])}
        one = kind(x=chance.choice([0, 1.5, 2.5, nan]), ts=time, **structures[at % 7])
        stream.append(framed(b"\0" + one.SerializeToString(), 1))
    for at in chance.sample(range(20, 720), 30):
        stream[at] = stream[at][:5] + damaged(chance, stream[at][5:])
    share = read_both_ways(monkeypatch, [stream] * 2, registry=registry.url, **settings)
    assert 0.65 < share < 6 / 7  # but for long lists, and bad times


@pytest.mark.parametrize("seed", range(3))
def test_avro_protobuf_and_json_in_one_topic(seed, monkeypatch, registry):  # noqa: F811
    chance, file = random.Random(seed), descriptor_pb2.FileDescriptorProto
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    moment = {"type": "long", "logicalType": "timestamp-micros"}
    row = record("Row", ts=moment, x=["null", "double"], cost=["null", money], code="string")
    change = record("Change", before=["null", row], after=["null", "Row"], op="string")
    payment = text_format.Parse(PAYMENT, file())
    registry.entries = {
        "/schemas/ids/1": {"schema": json.dumps(change)},
        "/schemas/ids/2": {"schema": "-", "serialized": payment, "schemaType": "PROTOBUF"},
        "/schemas/ids/3": {"schema": "{}", "schemaType": "JSON"},
    }
    times = file.FromString(timestamp_pb2.DESCRIPTOR.serialized_pb)
    kind, stream = message_factory.GetMessages([times, payment])["Payment"], []
    for at in range(300):
        x, time = (
            chance.choice([1.5, 0.0] * 9 + [float("nan")]),
            datetime.fromtimestamp(NOON + at / 8, UTC),
        )
        after = {"ts": time, "x": chance.choice([x, None]), "code": "1234"}
        after["cost"] = chance.choice([None, Decimal("1.25")])
        event = {
            "before": chance.choice([None, after]),
            "after": after,
            "op": chance.choice("ccud"),
        }
        paid = kind(
            ts=time, x=x, state=at % 2, parts=chance.choice([[], [1, 2]] * 9 + [[2**64 - 1]])
        )
        stream += [
            framed(avro(change, event), 1),
            framed(b"\0" + paid.SerializeToString(), 2),
            chance.choice([framed(b"", 3), b""]) + json.dumps(event, default=str).encode(),
        ]
    for at in chance.sample(range(900), 40):
        stream[at] = chance.choice(
            [stream[at][:5] + damaged(chance, stream[at][5:]), framed(b"", 9)]
        )
    settings = {"registry": registry.url, "context": ["state"], "fields": ["x"] if seed else None}
    assert read_both_ways(monkeypatch, [stream], **settings) > 0.5
    twins = [framed(avro(record("R", x="int"), {"x": 7}), number) for number in (4, 5)]
    for number, name in (4, "x"), (5, "y"):
        registry.entries[f"/schemas/ids/{number}"] = {
            "schema": json.dumps(record("R", **{name: "int"}))
        }
    assert read_both_ways(monkeypatch, [twins[:1] * 40, twins * 20], **settings) >= 0.75
