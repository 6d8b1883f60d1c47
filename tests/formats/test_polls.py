"""Optional members, skipped ones, lines and Avro: a poll reads as its messages do one by one."""

import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import pairwise
from math import inf, nan
from uuid import UUID

import pytest

from stream_outliers.formats.wire import avro as avro_module
from stream_outliers.formats.wire import influx, shapes
from tests.formats import test_envelopes as envelopes
from tests.formats.reading import NOON, batches_of, encoded, unpacked
from tests.formats.test_properties import NAMES, ROUNDS, SETTINGS, damaged
from tests.formats.test_registry import avro, framed, record, registry  # noqa: F401
from tests.formats.test_shapes import (
    MORE_SETTINGS,
    ODD,
    ROW,
    USUAL,
    Counted,
    eager,  # noqa: F401
    read_both_ways,
    varied,
)

EVENT = {"specversion": "1.0", "source": "/a"}
CHANGE = {"before": None, "after": ROW, "source": {"ts_ms": NOON * 1000, "lsn": 7}, "op": "c"}


def read_however_cut(monkeypatch, chance, stream, **settings):
    """Returns the share of messages that the general way was spared, when cut at random."""
    ends = [0, *sorted(chance.sample(range(1, len(stream)), 3)), len(stream)]
    polls = [stream[start:end] for start, end in pairwise(ends)]
    reader = Counted(**settings)
    cut = [
        batch
        for start, poll in zip(ends, polls, strict=False)
        for batch in batches_of(reader, poll, first=start)
    ]
    assert unpacked(cut).events == unpacked(batches_of(Counted(**settings), stream)).events
    return read_both_ways(monkeypatch, polls, **settings)


def with_damage(chance, stream, kept=0):
    stream = list(map(encoded, stream))
    for at in chance.sample(range(len(stream)), len(stream) // 12):
        stream[at] = stream[at][:kept] + damaged(chance, stream[at][kept:])
    return stream


def thinned(chance, value, rate):
    if not isinstance(value, dict):
        return value
    return {name: thinned(chance, value[name], rate) for name in value if chance.random() > rate}


def widened(chance, value):
    """With further members in its objects, under names that mean something."""
    if not isinstance(value, dict):
        return value
    more = {name: chance.choice([1.5, "x", NOON, {"b": 2}]) for name in chance.sample(NAMES, 2)}
    return more | {name: widened(chance, item) for name, item in value.items()}


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or function(*given))
    return calls


@pytest.mark.parametrize("seed", range(3 * ROUNDS))
def test_any_member_may_be_absent(seed, monkeypatch, eager):  # noqa: F811
    monkeypatch.setattr(shapes.LearnedShapes, "_of_text", lambda *_: None)  # all must be united
    chance = random.Random(seed)
    settings = (SETTINGS + MORE_SETTINGS)[seed % 10] if seed % 3 else {}
    objects = [one for one in (*USUAL.values(), *ODD) if isinstance(one, dict)]
    for message in chance.sample(objects, 3):
        message = widened(chance, message) if chance.random() < 0.7 else message
        stream = [varied(chance, thinned(chance, message, 0.08), 0.02) for _ in range(60)]
        read_however_cut(monkeypatch, chance, with_damage(chance, stream), **settings)


@pytest.mark.parametrize(
    "message",
    [
        {"schema": {}, "payload": {"x": 1}, "y": 2},
        CHANGE | {"after": {"x": {"scale": 2, "value": "BNI=", "y": 1}}},
        EVENT | {"data": {"name": "x", "metric": "y", "value": 1}},
        EVENT | {"data": {"op": "c", "after": {"x": 1}, "before": None, "ts_ms": NOON}},
        {"name": "m", "tags": {"host": "a"}, "fields": {"host": "b", "x": 1}},
        {"DataSetWriterId": 1, "Payload": {"a": 1, "b": {"Status": 0, "y": 2}}},
    ],
)
def test_a_member_whose_absence_has_a_meaning_is_not_taken_for_null(message, monkeypatch, eager):  # noqa: F811
    monkeypatch.setattr(shapes.LearnedShapes, "_of_text", lambda *_: None)
    for seed in range(6):
        chance = random.Random(seed)
        stream = [thinned(chance, message, 0.2) for _ in range(60)]
        read_both_ways(monkeypatch, [stream], context=["host"])


@pytest.mark.parametrize("others", [0, 3])
def test_optional_members_take_the_fast_way(others, monkeypatch):
    chance, data = random.Random(0), {f"f{at}": at + 0.5 for at in range(10)} | {"at": {"x": 1}}
    poll = []
    for at in range(400):
        poll += [EVENT | {"data": thinned(chance, data, 0.3)} | thinned(chance, {"id": at}, 0.5)]
        poll += [envelopes.METRIC] * others
    assert read_both_ways(monkeypatch, [poll] * 3) > 0.98


def test_a_shape_that_cannot_take_absent_for_null_gives_way_to_exact_ones():
    chance, reader = random.Random(0), Counted(context=["host"])
    fields = {"host": "b"} | {f"f{at}": 1 for at in range(8)}
    usual = {"name": "m", "tags": {"host": "a"}, "fields": fields}
    batches_of(reader, [usual | {"fields": thinned(chance, fields, 0.3)} for _ in range(100)])
    assert reader.slow == 100
    batches_of(reader, [usual] * 100)
    assert reader.slow == 100


@pytest.mark.parametrize(
    "settings",
    [{}, {"fields": ["before.x", "x"]}, {"context": ["source.lsn"]}, {"key": "*.device"}],
)
def test_what_a_change_event_skips_is_still_checked_and_can_be_named(settings, monkeypatch):
    update = encoded(CHANGE | {"before": ROW | {"x": 2, "y": "?"}, "op": "u"})
    odd = [update.replace(b'"?"', text) for text in (b'"\xff"', b"1" * 5000, b"[1,]", b"{}")]
    odd += [update.replace(b'"u"', b'"update"'), update.replace(b'"ts_ms"', b'"other"')]
    poll = [CHANGE, update] * 100 + odd * 17
    assert read_both_ways(monkeypatch, [poll] * 2, **settings) > 0.6


@pytest.mark.parametrize("rest", [b"}", b',"schema":{}}', b',"schema":"AA=="}', b",}", b',"a":1}'])
def test_what_follows_a_known_schema_is_read_as_if_that_were_decoded(rest, monkeypatch):
    usual = encoded(USUAL["Debezium with its schema"])
    odd = [usual[:-1] + rest, usual[: usual.index(b', "payload"')] + rest]
    odd += [b"{" + usual[usual.index(b'"payload"') : -1] + rest]
    assert read_both_ways(monkeypatch, [[usual] * 200, [usual] * 200 + odd * 16]) > 0.85


def test_a_change_event_s_source_may_have_any_members(monkeypatch):
    poll = [CHANGE | {"source": {f"n{at}": [0] * at, "ts_ms": NOON}} for at in range(100)]
    assert read_both_ways(monkeypatch, [[CHANGE] * 20, poll]) == 1


SPELLINGS = {
    "1.5": "-0 7 007 1e5 1E-5 1.e5 .5 +1 1e99 1e999 1e-400 0x1 1_0 nan 0.30000000000000004 ٣ 1i",
    "2i": "-2i 2u -2u 0i 02i 9223372036854775807i 9223372036854775808i 999999999999999999u 2.0i 2",
    "t": "T true True TRUE tRue f F false False FALSE fa",
    '"ok"': '"" "7" "a,b=c" "é" "a\\"b" "a\\\\" "a"b" "\t" ok',
    "web": 'é 7 a\\,b a\\=b a=b "a" a\tb #a a\\ \x7f \x85',
    "1800014400000000000": "0 -5 007 8999999999999999999 9223372036854775808 1.5 5\r\n 5\n#\n",
}


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_lines_read_as_their_library_reads_them(seed, monkeypatch):
    chance, lines = random.Random(seed), []
    for _ in range(500):
        x, n, on, note, host, time = (
            chance.choice(others.split(" ")) if chance.random() < 0.05 else usual
            for usual, others in SPELLINGS.items()
        )
        first = f"cpu,host={host},dc=a x={x},n={n},on={on},note={note} {time}"
        lines.append(chance.choice([first, first, f"x,a=b value={x},x={n}", f"m y={x}\n"]).encode())
    settings = [{}, {"key": "host"}, {"fields": ["x", "on"], "context": ["note"]}][seed % 3]
    assert read_however_cut(monkeypatch, chance, with_damage(chance, lines), **settings) > 0.5


def test_usual_lines_are_not_parsed_one_by_one(monkeypatch):
    calls = count_calls(monkeypatch, influx._parser(), "parse_line")
    lines = [f'cpu,host=é{at},dc=a x=1.5,n={at}i,on=t,note="a b" {at}'.encode() for at in range(99)]
    assert unpacked(batches_of(Counted(), lines)).values[7] == {"x": 1.5, "n": 7}
    assert len(calls) == 1


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


MOMENTS = [datetime.fromtimestamp(NOON + part, UTC) for part in (0, 0.25)]
AVRO_SCALARS = [
    ("boolean", [True, False]),
    ("int", [0, -1, 64, 2**31 - 1]),
    ("long", [7, -(2**63), 2**63 - 1, int(NOON)]),
    ("float", [1.5, 0.1] * 9 + [inf]),
    ("double", [-0.0, 1e300] * 9 + [nan]),
    ("string", ["", "a", "7", "é" * 70, "1234"]),
    ("bytes", [b"", b"\xff"]),
    ({"type": "enum", "name": "E", "symbols": ["c", "d"]}, ["c", "d"]),
    ({"type": "fixed", "name": "F", "size": 2}, [b"ab"]),
    (logical("long", "timestamp-millis"), MOMENTS),
    (logical("long", "local-timestamp-micros"), [MOMENTS[1].replace(tzinfo=None)]),
    (logical("int", "date"), [date(2027, 1, 15)]),
    (logical("string", "uuid"), [UUID(int=7)]),
    (logical("bytes", "decimal", precision=9, scale=2), [Decimal("-1.25")]),
    (logical("long", "unknown"), [7]),
]


def avro_type(chance, depth=0):
    """A schema, and what makes a value of it."""
    if depth == 0 or (depth < 3 and chance.random() < 0.2):
        fields = {name: avro_type(chance, depth + 1) for name in chance.sample(NAMES[:14], 4)}
        schema = record("R") | {"fields": [{"name": n, "type": it[0]} for n, it in fields.items()]}
        make = lambda: {name: one() for name, (_, one) in fields.items()}  # noqa: E731
    else:
        schema, values = chance.choice(AVRO_SCALARS)
        make = lambda: chance.choice(values)  # noqa: E731
    if "name" in schema:
        schema = schema | {"name": f"N{chance.getrandbits(40)}"}
    if depth == 0 or chance.random() < 0.6:
        return schema, make
    others = {"null": None} | ({"boolean": True} if schema != "boolean" and depth == 1 else {})
    branches = chance.sample([schema, *others], 1 + len(others))
    return branches, lambda: make() if chance.random() < 0.9 else chance.choice([*others.values()])


@pytest.mark.parametrize("seed", range(3 * ROUNDS))
def test_avro_of_any_schema_reads_as_its_library_reads_it(seed, monkeypatch, registry, eager):  # noqa: F811
    monkeypatch.setattr(avro_module, "_FEWEST", 1)
    chance = random.Random(seed)
    schema, make = avro_type(chance)
    registry.entries["/schemas/ids/1"] = {"schema": json.dumps(schema)}
    stream = with_damage(chance, [framed(avro(schema, make()), 1) for _ in range(150)], kept=5)
    stream[70:74] = [b"\0", framed(b"", 1), framed(b"\xff" * 30, 1), framed(stream[0][5:], 2)]
    settings = {"context": ["x", "y", "a", "b", "id"]} if seed % 2 else {}
    assert read_however_cut(monkeypatch, chance, stream, registry=registry.url, **settings) > 0.3


def test_avro_change_events_are_not_decoded_one_by_one(monkeypatch, registry):  # noqa: F811
    row = record("Row", ts=logical("long", "timestamp-millis"), x=["null", "double"], y="long")
    schema = record("Change", before=["null", row], after=["null", "Row"], op="string")
    registry.entries["/schemas/ids/1"] = {"schema": json.dumps(schema)}
    rows = [{"ts": MOMENTS[0], "x": [None, 1.5][at % 2], "y": at} for at in range(200)]
    changes = [{"before": None if it["y"] % 3 else it, "after": it, "op": "u"} for it in rows]
    poll = [framed(avro(schema, change), 1) for change in changes]
    reader = Counted(registry=registry.url)
    batches_of(reader, poll[:60])  # too few for columns, which must not settle how more are read
    calls = count_calls(monkeypatch, avro_module.fastavro, "schemaless_reader")
    read = unpacked(batches_of(reader, poll))
    assert (read.values[6:8], read.times[0], calls) == ([{"y": 6}, {"x": 1.5, "y": 7}], NOON, [])
