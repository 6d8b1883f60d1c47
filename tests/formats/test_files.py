import bz2
import gzip
import io
import json
import lzma
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from stream_outliers.demo.file_messages import file_messages
from stream_outliers.errors import InputError
from stream_outliers.formats.files import read_file
from stream_outliers.formats.objects import ObjectReader
from stream_outliers.formats.sources import source
from stream_outliers.offline.explore.table import read_table
from stream_outliers.offline.labels import read_labelled
from tests.formats.reading import NOON, Event, from_file, from_messages, settings_of, unpacked

START = datetime.fromtimestamp(NOON, UTC)
ROWS = [
    {"ts": START + timedelta(hours=9 * n), "device": f"pump {n % 2}", "x": 1000.25 + n, "y": -n / 4}
    for n in range(60)
]
EVENTS = [
    Event(n, row["device"], row["ts"].timestamp(), {"x": row["x"], "y": row["y"]})
    for n, row in enumerate(ROWS)
]
OBJECTS = [row | {"ts": row["ts"].isoformat()} for row in ROWS]


def table(separator=",", time="%Y-%m-%dT%H:%M:%SZ", number=str, cell=str, header="ts,device,x,y"):
    rows = [header.split(",")] + [
        [row["ts"].strftime(time), row["device"], number(row["x"]), number(row["y"])]
        for row in ROWS
    ]
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


SHEET = [list(ROWS[0]), *([r["ts"].replace(tzinfo=None), *list(r.values())[1:]] for r in ROWS)]
CLEAN = table()
LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)
FORMS = {
    "clean": CLEAN,
    "tabs": table("\t"),
    "bars": table("|"),
    "semicolons and decimal commas": table(";", number=european),
    "decimal commas in quotes": table(number=european, cell='"{}"'.format),
    "thousands": table(number=lambda number: f'"{number:,}"'),
    "currency": table(number=lambda number: f"(${-number})" if number < 0 else f"${number}"),
    "padding": table(", "),
    "padded quotes": table(", ", cell='"{}"'.format),
    "header in other case": table(header="TS, Device ,x,y"),
    "day first": table(time="%d/%m/%Y %H:%M"),
    "month first": table(time="%m/%d/%y %I:%M %p"),
    "title": 'Pump report,,,\n"Exported, by hand"\nInterval,60\n\n' + CLEAN,
    "declared separator": "sep=;\n" + table(";"),
    "commented header": "# logger 7\n# " + CLEAN,
    "units": CLEAN.replace("\n", "\n,,°C,bar\n", 1),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators on rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "trailing separators on some rows": CLEAN.replace("5\n", "5,\n"),
    "index": "".join(f"{n - 1 if n else ''},{x}\n" for n, x in enumerate(CLEAN.splitlines())),
    "notes of two lines": CLEAN.replace("\n", ',"a\n""b"", c"\n'),
    "no final newline": CLEAN.rstrip(),
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "UTF-16": table("\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "units in cells": table(number="{} kW".format),
    "units and decimal commas": table(";", number=lambda number: european(number) + " bar"),
    "zone in the header": table(time="%Y-%m-%d %H:%M", header="Time (UTC),device,x,y"),
    "workbook": workbook(data=SHEET),
    "workbook with a cover and a title": workbook(
        cover=[["Report"], ["Year", 2027]], data=[["Pumps"], [], *SHEET]
    ),
    "workbook with date and time apart": workbook(
        data=[["date", "time", *SHEET[0][1:]]]
        + [[row[0].date(), row[0].time(), *row[1:]] for row in SHEET[1:]]
    ),
    "JSON Lines": LINES,
    "JSON Lines with gaps": "\n// export\n" + LINES.replace("\n", "\r\n\r\n"),
    "JSON array": json.dumps(OBJECTS),
    "indented JSON array": json.dumps(OBJECTS, indent=2),
    "indented JSON objects": "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
    "line protocol": "".join(
        f"m,device=pump\\ {e.key[-1]} x={e.values['x']},y={e.values['y']} {e.time:.0f}\n"
        for e in EVENTS
    ),
}


@pytest.mark.parametrize("block", [1 << 20, 61])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(form, block, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", block)
    assert from_file(tmp_path, FORMS[form], key="device") == (EVENTS, [])


@pytest.mark.parametrize(
    "form", ["clean", "semicolons and decimal commas", "day first", "JSON array"]
)
def test_a_file_sent_as_messages_gives_the_same_events(form, tmp_path):
    (tmp_path / "a").write_text(FORMS[form])
    reading, messages = file_messages(str(tmp_path / "a"), settings_of(key="device"))
    keys, payloads = zip(*messages, strict=True)
    settings = {name: getattr(reading, name) for name in reading.__struct_fields__}
    assert from_messages(*payloads, **settings).events == EVENTS
    assert keys == tuple(event.key.encode() for event in EVENTS)


def test_python_objects_and_parquet_give_the_same_events(tmp_path):
    frame = pd.DataFrame(ROWS)
    indexed = frame.set_index(frame["ts"].dt.tz_convert("Asia/Tokyo").rename(None)).drop(
        columns="ts"
    )
    arrays = {name: frame[name].tolist() for name in frame}
    for columns in (frame, indexed, arrays, pa.table(frame), frame.astype({"device": "category"})):
        reader = ObjectReader(settings_of(key="device"))
        assert unpacked(reader.read_columns(columns)) == (EVENTS, [])
    reader = ObjectReader(settings_of(key="device"))
    assert unpacked(reader.read_records(ROWS[:9]) + reader.read_columns(frame[9:])).events == EVENTS
    frame.to_parquet(tmp_path / "a")
    assert unpacked(read_file(str(tmp_path / "a"), settings_of(key="device"))) == (EVENTS, [])


def test_parquet_types(tmp_path, caplog):
    caplog.set_level("INFO")
    columns = {"card": [2**60 + 1, 2**60], "sum": [Decimal("1.25"), None], "list": [[1], []]}
    columns |= {"motor": [{"rpm": 7}, {"rpm": 8}], "raw": [b"\xff", b""], "a.b": [None, 1]}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "a")
    assert unpacked(read_file(str(tmp_path / "a"), settings_of(key="card"))).events == [
        Event(0, str(2**60 + 1), None, {"motor.rpm": 7, "sum": 1.25}),
        Event(1, str(2**60), None, {"motor.rpm": 8, "a.b": 1}),
    ]
    assert "not reading list, as lists" in caplog.text


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1\n2.5\n", [{"value": 1}, {"value": 2.5}]),
        ("level\n1,5\n2,5\n", [{"level": 1.5}, {"level": 2.5}]),
        ("2027-01-15 12:00,1\n2027-01-15 12:01,2\n", [{"value": 1}, {"value": 2}]),
        ("1,2\n3,4\n", [{"column1": 1, "column2": 2}, {"column1": 3, "column2": 4}]),
        ("a   b\n 1   2\n10  20\n", [{"a": 1, "b": 2}, {"a": 10, "b": 20}]),
        ("a,a\n1,2\n", [{"a": 1, "a_2": 2}]),
        ("ts,1,2\n2027-01-15,7,8\n", [{"1": 7, "2": 8}]),
        ("ts,name,value\n1,x,5\n1,y,6\n", [{"x": 5}, {"y": 6}]),
        ("Site,Berlin\ntime,level\n1,5\n2,6\n", [{"level": 5}, {"level": 6}]),
        ("a,b\n", []),
    ],
)
def test_small_tables(text, values, tmp_path):
    read = from_file(tmp_path, text)
    assert (read.values, read.rejections) == (values, [])


@pytest.mark.parametrize(
    "bad", ["2027-01-15,pump 1,7", "2027-01-15,pump 1,7,8,9", '2027-01-15,"pump 1,7,8', "junk"]
)
@pytest.mark.parametrize("form", ["clean", "decimal commas in quotes"])
@pytest.mark.parametrize("row", [0, 30, 59])
def test_a_bad_row_keeps_its_number_and_costs_no_other(bad, form, row, tmp_path):
    lines = FORMS[form].splitlines()
    lines[row + 1] = bad
    read = from_file(tmp_path, "\n".join(lines), key="device")
    assert read.events == EVENTS[:row] + EVENTS[row + 1 :]
    assert read.reasons == [(row, "malformed")]


def test_a_first_row_without_numbers_is_neither_header_nor_units(tmp_path):
    read = from_file(tmp_path, "shop,x\na,closed\nb,1\na,2\nb,3\na,4\n")
    assert (read.events[0], read.reasons) == (Event(1, None, None, {"x": 1}), [(0, "bad_value")])


def test_a_file_of_several_series_suggests_its_key(tmp_path, caplog):
    caplog.set_level("INFO")
    assert set(from_file(tmp_path, CLEAN).keys) == {None}
    assert "pass --key device" in caplog.text


def test_a_row_of_totals_is_not_an_anomaly(tmp_path):
    read = from_file(tmp_path, "shop,x\na,1\nb,2\nTotal,3\n\n")
    assert (read.values, read.reasons) == ([{"x": 1}, {"x": 2}], [(2, "malformed")])
    assert len(from_file(tmp_path, "shop,x\na,1\ntotal,1\na,2\ntotal,2\n").events) == 4


@pytest.mark.parametrize(
    ("order", "pattern"), [("dmy", "%d/%m/%Y %H:%M"), ("mdy", "%m/%d/%Y %H:%M")]
)
def test_the_date_order_is_settled_by_a_much_later_row(order, pattern, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    moments = [datetime(2027, 2, 1, tzinfo=UTC) + timedelta(hours=n) for n in range(300)]
    lines = ["ts,x"] + [f"{moment:{pattern}},1" for moment in moments]
    expected = [moment.timestamp() for moment in moments]
    assert from_file(tmp_path, "\n".join(lines)).times == expected
    with pytest.raises(InputError, match=r"row 0.*--date-order"):
        from_file(tmp_path, "\n".join(lines[:200]))
    assert from_file(tmp_path, "\n".join(lines[:200]), date_order=order).times == expected[:199]


def test_the_decimal_mark_is_settled_by_the_file_or_asked_for(tmp_path):
    unclear = "a;b\n1,234;2\n"
    with pytest.raises(InputError, match="--decimal"):
        from_file(tmp_path, unclear)
    assert from_file(tmp_path, unclear, decimal=".").values[0]["a"] == 1234
    assert from_file(tmp_path, unclear + "1;0,5\n").values[0]["a"] == 1.234
    assert from_file(tmp_path, unclear + "1;0.5\n").values[0]["a"] == 1234
    assert from_file(tmp_path, "a;b\n1.234;2,5\n").values[0]["a"] == 1234


@pytest.mark.parametrize(
    ("content", "settings", "said"),
    [
        ("", {}, "empty"),
        (b"PK\x03\x04rest", {}, "no readable .xlsx"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", {}, "not a text file"),
        (b"PAR1 cut off", {}, "Parquet"),
        (gzip.compress(CLEAN.encode())[:-20], {}, "ended before"),
        (CLEAN, {"key": "devise"}, "no column 'devise' for the key; did you mean 'device'"),
        (CLEAN, {"fields": ["x/z"]}, "no column 'z' for the ratio"),
        ("time,x\n46082.5,1\n", {}, "--time-unit excel"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_file_that_cannot_be_read_says_why(content, settings, said, tmp_path):
    with pytest.raises(InputError, match=f"data.csv: .*{said}"):
        from_file(tmp_path, content, **settings)


def test_another_encoding_keeps_keys_apart_and_names_the_option(tmp_path, caplog):
    content = "town,x\nMünster,1\nMönster,2\n".encode("cp1252")
    assert len(set(from_file(tmp_path, content, key="town").keys)) == 2
    assert "--encoding" in caplog.text
    assert from_file(tmp_path, content, key="town", encoding="cp1252").keys == [
        "Münster",
        "Mönster",
    ]


def test_an_endless_line_is_cut_and_the_rest_is_read(tmp_path):
    read = from_file(tmp_path, b'{"x":1}\n{"x":"' + b"a" * 20_000_000 + b'"}\n{"x":2}\n')
    assert (read.values, read.reasons) == ([{"x": 1}, {"x": 2}], [(1, "over_limit")])


@pytest.mark.parametrize(
    "content",
    [
        "x,Label\n1,0\n,1\n3,\n4,true\n",
        '{"x":1,"Label":0}\n{"Label":1}\n{"x":3}\n{"x":4,"Label":true}\n',
    ],
)
def test_labels_stay_out_of_the_fields_and_cover_rejected_rows(content, tmp_path):
    path = tmp_path / "a"
    path.write_text(content)
    batches, labels = zip(*read_labelled(str(path), settings_of(), "label"), strict=True)
    assert unpacked(batches).values == [{"x": 1}, {"x": 3}, {"x": 4}]
    np.testing.assert_array_equal(np.concatenate(labels), [0, 1, np.nan, 1])
    assert read_table(str(path), settings_of())[0]["x"].to_pylist() == ["1", "", "3", "4"]
    for fields, label in ((["x/label"], "label"), (None, "absent")):
        with pytest.raises(InputError, match=label):
            list(read_labelled(str(path), settings_of(fields=fields), label))


def test_air_quality_needs_only_its_time_columns_and_missing_code(public_data):
    path = public_data / "air_quality" / "AirQualityUCI.csv"
    read = unpacked(read_file(str(path), settings_of(time=["Date", "Time"], missing=["-200"])))
    assert len(read.events) + len(read.rejections) == 9357
    assert read.times[0] == datetime(2004, 3, 10, 18, tzinfo=UTC).timestamp()
    assert (len(read.values[0]), read.values[0]["AH"]) == (13, 0.7578)
    assert all(-200 not in values.values() for values in read.values)
