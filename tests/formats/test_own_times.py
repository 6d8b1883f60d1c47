"""Times under unusual names, and files whose rows are not in the order of their arrival."""

import gzip
import json
from datetime import UTC, datetime

import numpy as np
import pytest

from stream_outliers.config.stream import Stream
from stream_outliers.errors import InputError
from stream_outliers.formats import interleaving
from stream_outliers.offline.scan import Scan
from tests.formats.reading import NOON, from_file, from_messages

HOURS = [NOON + 3600 * step for step in range(400)]
SHUFFLED = np.random.default_rng(0).permutation(HOURS).tolist()


def spelled(times, pattern="%Y-%m-%dT%H:%M:%SZ"):
    return [datetime.fromtimestamp(time, UTC).strftime(pattern) for time in times]


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_csv(columns):
    rows = [columns, *(row.values() for row in rows_of(columns))]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def as_lines(columns):
    return "\n".join(map(json.dumps, rows_of(columns)))


@pytest.mark.parametrize("form", [as_csv, as_lines])
@pytest.mark.parametrize(
    "columns",
    [
        {"created_at": spelled(HOURS)},
        {"unix_time": [int(time * 1000) for time in HOURS]},
        {"Datum": spelled(HOURS, "%d.%m.%Y"), "Uhrzeit": spelled(HOURS, "%H:%M")},
        {"Tag": spelled(HOURS, "%Y-%m-%d 00:00:00.000"), "Zeit": spelled(HOURS, "%H:%M:%S")},
        {"Date": spelled(HOURS, "%d.%m.%Y"), "Hour": spelled(HOURS, "%H:%M")},
        {"Transaction Date": spelled(HOURS[::-1], "%m/%d/%Y %H:%M")},
        {"born": spelled(SHUFFLED), "last_changed": spelled(HOURS)},
        {"closed": [*spelled(SHUFFLED[:5]), *[""] * 395], "opened": spelled(HOURS)},
        {"due": spelled([HOURS[9], *HOURS[1:]]), "posted": spelled(HOURS)},
    ],
    ids="+".join,
)
def test_a_file_s_time_is_the_column_that_orders_it(tmp_path, form, columns):
    read = from_file(tmp_path, form(columns | {"x": [1.5] * 400}))
    assert (read.times, read.values) == (HOURS, [{"x": 1.5}] * 400)


def test_rows_that_are_a_little_out_of_order_keep_their_times(tmp_path):
    times = [HOURS[step ^ 1] for step in range(400)]
    assert from_file(tmp_path, as_csv({"seen": spelled(times), "x": HOURS})).times == times


@pytest.mark.parametrize(
    "times",
    [SHUFFLED, [NOON] * 400, [HOURS[step // 10] for step in range(400)]],
    ids=["unordered", "constant", "one for each key"],
)
def test_a_birth_date_is_only_pointed_out(tmp_path, caplog, times):
    caplog.set_level("INFO")
    columns = {"card": [step // 10 for step in range(400)], "created_at": spelled(times)}
    read = from_file(tmp_path, as_csv(columns | {"x": [1] * 400}), key="card")
    assert read.times == [None] * 400
    assert "--time created_at" in caplog.text


def test_kafka_s_timestamp_comes_before_an_unusual_time(tmp_path):
    messages = rows_of({"created_at": spelled(HOURS), "x": [1] * 400})
    assert from_messages(*messages, stamps=[9000] * 400).times == [9] * 400
    dump = [{"tstype": "create", "ts": 9, "payload": json.dumps(one)} for one in messages]
    assert from_file(tmp_path, "\n".join(map(json.dumps, dump))).times == [9] * 400


def fleet():
    """Six devices, of which the last dies."""
    steps = [(step, key) for step in range(200) for key in range(6) if key < 5 or step < 150]
    return [(int(NOON) + 60 * step + key, key) for step, key in steps]


def dump():
    """Two devices to a partition. The first one's own clock is an hour slow."""
    lines = (
        {"partition": key % 3, "tstype": "create", "ts": time * 1000, "key": f"d{key}"}
        | {"payload": json.dumps({"ts": time - 3600 * (key == 0), "x": 1})}
        for time, key in sorted(fleet(), key=lambda row: row[1] % 3)
    )
    return "\n".join(map(json.dumps, lines)).encode()


def by_device():
    rows = (f"{time},d{key},1\n" for time, key in sorted(fleet(), key=lambda row: row[1]))
    return "".join(["ts,device,x\n", *rows]).encode()


def scan(path, content, alerts, **settings):
    path.write_bytes(content)
    Scan(Stream(**settings), alerts.extend, lambda _: None).run(str(path))
    return [(alert.key, alert.reason) for alert in alerts if alert.status == "open"]


@pytest.mark.parametrize(
    ("content", "key"),
    [(dump(), None), (gzip.compress(dump()), None), (by_device(), "device")],
    ids=["dump", "packed dump", "by device"],
)
def test_a_silence_is_found_in_a_file_that_goes_part_by_part(tmp_path, content, key):
    assert scan(tmp_path / "a", content, [], key=key) == [("d5", "silent")]


def test_a_dump_too_large_to_hold_says_so(tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    monkeypatch.setattr(interleaving, "MAX_HELD_VALUES", 100)
    scan(tmp_path / "a", dump(), [])
    assert "silences may be missed" in caplog.text


def test_held_rows_are_judged_though_the_file_is_cut_short(tmp_path):
    rows = "".join(f"{NOON + step},a,{step % 7 + 99 * (step == 200)}\n" for step in range(999))
    alerts = []
    with pytest.raises(InputError, match="ended before"):
        scan(tmp_path / "a", gzip.compress(f"ts,k,x\n{rows}".encode())[:-9], alerts, key="k")
    assert alerts[0].source.row == 200
