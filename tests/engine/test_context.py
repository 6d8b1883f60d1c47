"""Context fields, from the input to the alert."""

import json

import numpy as np
import pytest

from stream_outliers import Monitor
from stream_outliers.errors import InputError
from stream_outliers.formats.files import read_file
from stream_outliers.formats.messages import MessageReader
from tests.events import START, engine_of, noise, stream_of

SETTINGS = {"key": "device", "context": ["site", "serial"]}


def events():
    """Device 0 pauses, and comes back at another site. Device 1 has a spike."""
    values = noise(1200).round(3).tolist()
    values[4 * 250 + 1] = 500
    return [
        {"device": f"d{n % 4}", "ts": START + 60 * (n // 4), "x": value}
        | {"site": "south" if n > 600 else "north", "serial": 2**60 + n}
        for n, value in enumerate(values)
        if n % 4 or not 400 < n < 800
    ]


def from_messages(documents):
    rows = np.arange(len(documents))
    payloads = [json.dumps(document).encode() for document in documents]
    return MessageReader(stream_of(**SETTINGS)).read(payloads, 0 * rows, rows)


def contexts(alerts):
    return {(alert.key, *alert.context.values()) for alert in alerts}


RIGHT = {("d0", "north", str(2**60 + 400)), ("d1", "south", str(2**60 + 1001))}


@pytest.mark.parametrize("size", [7, 500, 5000])
def test_a_silence_has_its_last_events_context_whatever_the_batches_and_restores(size):
    [batch], engine, alerts = from_messages(events()), engine_of(**SETTINGS), []
    assert batch.fields == ("x",)
    for start in range(0, len(batch), size):
        alerts += engine.process(batch.take(slice(start, start + size)))
        snapshot, engine = engine.save(0), engine_of(**SETTINGS)
        engine.load(0, snapshot)
        alerts += engine.tick(0.0, ())
    assert contexts(alerts) == RIGHT


def test_files_and_python_give_the_same(tmp_path):
    path, rows = tmp_path / "a.csv", events()
    path.write_text(
        "\n".join(",".join(map(str, row)) for row in [rows[0], *map(dict.values, rows)])
    )
    engine = engine_of(**SETTINGS)
    batches = read_file(str(path), engine.stream)
    assert contexts(alert for batch in batches for alert in engine.process(batch)) == RIGHT
    assert contexts(Monitor(detector="mad", **SETTINGS).process(rows)) == RIGHT
    with pytest.raises(InputError, match="no column 'town' for the context"):
        list(read_file(str(path), stream_of(context=["town"])))


def test_every_reading_of_a_message_has_its_context_and_long_text_is_cut():
    plain = {"device": "a", "x": 1.0, "site": "north"}
    nested = {"device": "a", "site": "s" * 999, "readings": [{"x": 1}, {"x": 2}]}
    [batch] = from_messages([plain, nested, plain | {"site": None}])
    assert batch.texts["site"].tolist() == ["north", "s" * 256, "s" * 256, ""]


def test_a_transaction_carries_its_own_id_and_merchant():
    amounts = [*np.exp(noise(300, level=10) / 3), 1e5]
    rows = [{"card": "c", "amount": x, "id": n, "shop": f"s{n % 7}"} for n, x in enumerate(amounts)]
    alerts = Monitor(key="card", preset="transaction", context=["id", "shop"]).process(rows)
    assert alerts[-1].context == {"id": "300", "shop": "s6"}


def test_context_keeps_the_windows_and_cannot_be_watched():
    assert engine_of(context=["site"]).fingerprint == engine_of().fingerprint
    with pytest.raises(InputError, match="'X' is in both fields and context"):
        Monitor(fields=["x"], context=["X"])
