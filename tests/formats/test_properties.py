"""Whatever comes in: no crash, the fast ways equal the general ones, and no row affects another."""

import json
import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_outliers.errors import InputError
from stream_outliers.formats.batches.shown_units import ShownUnits
from stream_outliers.formats.messages import MessageReader
from stream_outliers.formats.objects import ObjectReader
from stream_outliers.formats.reasons import REASONS
from stream_outliers.formats.sources import json_files, source
from tests.events import engine_of, noise
from tests.formats import test_envelopes as envelopes
from tests.formats import test_telemetry as telemetry
from tests.formats.reading import NOON, batches_of, encoded, from_file, settings_of, unpacked
from tests.formats.test_files import FORMS

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 7))

NAMES = [
    "device",
    "ts",
    "Time",
    "date",
    "Date",
    "x",
    "X",
    "y",
    "a.b",
    "a",
    "b",
    "id",
    "name",
    "value",
    "",
]
NAMES += ["op", "after", "schema", "payload", "fields", "tags", "metrics", "specversion", "source"]
NAMES += ["data", "data_base64", "bn", "n", "v", "t", "scale", "values", "\0fault", "é\ud800"]
CELLS = [None, True, 0, -1, 7, 1.5, 2**63, 10**400, 1e308, NOON, float("inf"), float("nan")]
CELLS += ["", " ", "a", "c", "d", "7", " 7", "1,5", "1,234", "1.234", "n/a", "1e999", "-", "BNI="]
CELLS += ["2027-01-15", "2027-01-15T12:00:00Z", "2027-01-15 12:00", "2027-02-30", "01/02/2027"]
CELLS += [
    "15/01/2027",
    "12:00",
    "15 Jan 2027",
    "\0",
    "\ud800",
    "٣",
    "\uff17",
    "$5",
    "{",
    "1_0",
    "0x1",
    "4 ms",
    "4G",
    "2 kg/",
]
SETTINGS = [
    {},
    {"key": "device"},
    {"key": ["device", "id"], "time": ["date", "Time"], "date_order": "dmy", "decimal": ","},
    {"fields": ["x", "a.b", "x/y"], "time": "ts", "timezone": "Europe/Berlin", "missing": [7]},
    {"field": {"x": {"scale": 2}}, "time_unit": "ms"},
    {"time_unit": "excel", "timezone": "Asia/Tokyo"},
    {"time_format": "%Y-%m-%d", "fields": ["value"]},
]
SEEDS = [
    encoded(message)
    for message in (
        {"device": "b", "ts": "2027-01-15T12:00:00+01:00", "x": 1.5, "a": {"b": "1,234.5"}},
        {"device": "b", "ts": "Fri, 15 Jan 2027 12:00:00 GMT", "r": [{"name": "x", "value": 1}]},
        [{"bn": "b:", "bt": NOON, "n": "x", "v": 1}, {"n": "y", "t": -1, "s": 2}],
        {"specversion": "1.0", "source": "b", "time": "15/01/2027 12:00", "data": {"x": [1, 2]}},
        envelopes.described(envelopes.change("BNI="), {"field": "id", "name": "a.Date"}),
        envelopes.METRIC,
        telemetry.OTEL,
        *(message for message, _, _ in telemetry.SHAPES.values()),
        {"device": "b", "Time (UTC+2)": "2027-10-31 02:30", "x": "1.5 kW", "y": "3 m/s"},
        envelopes.LINE + b"\n" + envelopes.LINE,
    )
]


def document(chance, names=NAMES, depth=0):
    kind = chance.random()
    if depth and (kind < 0.7 or depth > 3):
        return chance.choice(CELLS)
    if kind > 0.93:
        return [document(chance, names, depth + 1) for _ in range(chance.randrange(4))]
    return {name: document(chance, names, depth + 1) for name in chance.sample(names, 4)}


def damaged(chance, data):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        piece = chance.choice(
            [b"", chance.randbytes(1), bytes([chance.choice(b'"\\,;\n{[ =-.9\0')])]
        )
        data[at : at + chance.choice([0, 1, 1, 5, len(data)])] = piece
    return bytes(data)


def reshaped(chance, value):
    """The same message with a few members left out, or of another type."""
    if chance.random() < 0.04:
        return document(chance, depth=1)
    if isinstance(value, dict):
        return {name: reshaped(chance, value[name]) for name in value if chance.random() > 0.03}
    return [reshaped(chance, item) for item in value] if isinstance(value, list) else value


def odd_messages(chance, count):
    shapes = [telemetry.OTEL, *(message for message, _, _ in telemetry.SHAPES.values())]
    names = chance.choice([NAMES, NAMES[:11], chance.sample(NAMES, 8)])
    return [
        chance.choice(
            [
                damaged(chance, chance.choice(SEEDS)),
                reshaped(chance, chance.choice(shapes)),
                document(chance, names),
            ]
        )
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_message_reads_the_same_alone_as_among_others(seed, monkeypatch):
    shown = ShownUnits()  # all that a message may owe to earlier ones
    monkeypatch.setattr("stream_outliers.formats.batches.values.ShownUnits", lambda: shown)
    chance = random.Random(seed)
    settings = settings_of(**SETTINGS[seed % len(SETTINGS)])
    messages = odd_messages(chance, 250)
    keys = [chance.choice([None, b"a", b"x", damaged(chance, b'{"k":1}')]) for _ in messages]
    reader = MessageReader(settings)
    together = unpacked(batches_of(reader, messages, keys))
    shown.__init__()
    again = unpacked(batches_of(reader, messages, keys))
    shown.__init__()
    alone = unpacked(
        batch
        for at, message in enumerate(messages)
        for batch in batches_of(MessageReader(settings), [message], [keys[at]], first=at)
    )
    assert together.events == again.events == alone.events
    assert {one.reason for one in together.rejections} <= set(REASONS)
    lost = [one.position for one in together.rejections if one.whole]
    assert sorted(lost + list({event.position for event in together.events})) == list(range(250))


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_the_learned_type_reads_as_the_general_way_does(seed):
    chance = random.Random(seed)
    settings = settings_of(**SETTINGS[seed % len(SETTINGS)])
    cells = [cell for cell in CELLS if cell == cell] + [[], ["a", "e1"], ["n/a"], ["7"]] * 2
    choices = {name: chance.sample(cells, 3) for name in NAMES[:10]}
    messages = [
        {name: chance.choice(choices[name]) for name in chance.sample(list(choices), 7)}
        for _ in range(100)
    ]
    for message in messages:
        message["a"] = {"c": message.get("a")}
    reader = MessageReader(settings)
    batches_of(reader, messages)
    reader.documents.builder.shown_units.__init__()
    general = unpacked(ObjectReader(settings).read_records(messages))
    assert unpacked(batches_of(reader, messages)).events == general.events


def test_odd_messages_change_no_other_keys_alerts():
    values = noise(600)
    values[[200, 450]] = 99
    good = [{"device": "good", "ts": NOON + n, "x": value} for n, value in enumerate(values)]

    def alerts(others):
        reader, engine = MessageReader(settings_of(key="device")), engine_of()
        messages = [message for pair in zip(good, others, strict=True) for message in pair]
        batches = batches_of(reader, messages)
        return [a for batch in batches for a in engine.process(batch) if a.key == "good"]

    undisturbed = alerts([None] * 600)
    assert len(undisturbed) >= 2
    for seed in range(ROUNDS):
        assert alerts(odd_messages(random.Random(seed), 600)) == undisturbed


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_damaged_file_is_read_or_refused_with_a_message(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(source, "BLOCK_BYTES", chance.choice([200, 1 << 20]))
    refused = 0
    for content in FORMS.values():
        content = content if isinstance(content, bytes) else content.encode()
        cut = chance.choice([40, 150, len(content)])
        try:
            read = from_file(
                tmp_path, damaged(chance, content[:cut]) + content[cut:][: 999 * (seed % 2)]
            )
        except InputError:
            refused += 1
        else:
            positions = [event.position for event in read.events]
            assert positions == sorted(positions)
    assert refused < len(FORMS) / 2


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_table_reads_the_same_whole_in_blocks_and_as_messages(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    separator, mark = chance.choice([",.", ";,", "\t."])
    settings = {"key": "device", "decimal": mark, "missing": [7], "time": "ts"}
    odd = ["", "n/a", "1e3", "+1", "-", "1.", "-.5", "1.2.3", " 2", "x", "0.1234567890123456789"]

    def time(row):
        return str(row) if row % 90 == 0 else f"2027-02-{1 + row % 30:02}T12:00:00Z"

    def number():
        if chance.random() < 0.01:
            return chance.choice(odd)
        return f"{chance.gauss(0, 100):.{chance.randrange(9)}f}".replace(".", mark)

    rows = [
        {"device": chance.choice(["007", "7", "é"]), "ts": time(n), "x": number(), "y": number()}
        for n in range(1000)
    ]
    lines = [list(rows[0]), *([f'"{r["device"]}"', *list(r.values())[1:]] for r in rows)]
    text = "".join(separator.join(line) + "\n" * chance.choice([1] * 99 + [2]) for line in lines)
    whole = from_file(tmp_path, text, **settings)

    monkeypatch.setattr(source, "BLOCK_BYTES", 500)
    assert from_file(tmp_path, text, **settings).events == whole.events
    as_messages = "".join(json.dumps(row) + "\n" for row in rows)
    assert from_file(tmp_path, as_messages, **settings).events == whole.events


JSON = st.recursive(
    st.none() | st.integers(-9, 9) | st.text('\\"[]{},é', max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('\\",]'), inner, max_size=3)
    ),
)


@given(st.lists(JSON, max_size=6), st.integers(2, 40), st.sampled_from([None, 1]))
def test_an_array_is_split_into_its_items_wherever_its_blocks_end(items, size, indent):
    items = [{"x": 1}, *items]
    text = json.dumps(items, indent=indent).encode() + b"\n"
    blocks = iter([text[:12], *(text[at : at + size] for at in range(12, len(text), size))])
    assert [json.loads(one) for part in json_files._elements(blocks) for one in part] == items
