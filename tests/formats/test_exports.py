"""Files as particular tools export them."""

import csv
import json

import numpy as np
import pytest

from stream_outliers.errors import InputError
from stream_outliers.formats.batches import order
from stream_outliers.formats.sources import source
from stream_outliers.offline.labels import read_labelled
from tests.formats.reading import NOON, from_file, from_messages, settings_of
from tests.formats.test_commands import SCAN, lines, run, written

TIME = "2027-01-15T12:00:00Z"


@pytest.fixture(autouse=True)
def hear_choices(caplog):
    caplog.set_level("INFO")


def test_influx_tables_are_read_by_series_and_field(tmp_path):
    text = (
        "#group,false,false,true,true,false,false,true,true,true\n"
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,"
        "string,string,string\n#default,mean,,,,,,,,\n"
        ",result,table,_start,_stop,_time,_value,_field,_measurement,host\n"
    )
    for table, (field, host) in enumerate([("idle", "a"), ("idle", "b"), ("user", "a")]):
        text += f",,{table},{TIME},{TIME},{TIME},7.5,{field},cpu,{host}\n" * 4
    read = from_file(tmp_path, text)
    assert read.keys[::4] == ["cpu|a", "cpu|b", "cpu|a"]
    assert read.values[::4] == [{"idle": 7.5}, {"idle": 7.5}, {"user": 7.5}]
    assert from_file(tmp_path, text, key="host", fields=["user"]).keys == ["a"] * 4


def test_pairs_are_pairs_in_any_letter_case(tmp_path):
    values = [{"rpm": 1450}, {"bar": 2}]
    assert from_file(tmp_path, "Metric,Value\nrpm,1450\nbar,2\n").values == values
    messages = [{"Name": "rpm", "Value": 1450}, {"Name": "bar", "Value": 2}]
    assert from_messages(*messages).values == values
    assert from_messages(*messages, key="name").keys == ["rpm", "bar"]


def test_mongodb_wrappers_and_kibana_dates(tmp_path):
    read = from_messages({"_id": {"$oid": "000000001e30"}, "ts": {"$date": TIME}, "x": 1})
    assert (read.values, read.times) == ([{"x": 1}], [NOON])
    assert from_file(tmp_path, '@timestamp,x\n"Jan 15, 2027 @ 12:00:00.000",1\n').times == [NOON]


def test_flags_can_name_columns_with_commas_and_be_repeated(tmp_path):
    path = written(tmp_path / "a.csv", ['"Time, UTC",device,"Temp, °C",y,z\n', "1,a,2,3,4\n"])
    done = run(*SCAN, path, "--time", "Time, UTC", "--fields", "Temp, °C", "--fields", "y")
    assert "the time is Time, UTC\nwatching Temp, °C, y\n" in done.stderr


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (f"state,last_changed\n1,{TIME}\n", "--time last_changed"),
        ("Posting Date,Amount\n01/02/2027,3\n", "--time 'Posting Date'"),
        ("Datum;Uhrzeit;x\n15.01.2027;12:00;3\n", "--time Datum,Uhrzeit"),
        ('{"x": 1, "epoch_ms": 1800014400000}\n', "--time epoch_ms"),
        ("bytes,build,x\n1800014400,1.2.3-rc,1\n", None),
        ('{"entity_id": "a", "x": 1}\n{"entity_id": "b", "x": 1}\n' * 2, "--key entity_id"),
        ("device,x\n" + "a,1\n" * 9, None),
        ("name,value\n" + "a,1\nb,1\n" * 9, None),
    ],
)
def test_an_unused_time_or_key_is_pointed_out(tmp_path, caplog, text, hint):
    read = from_file(tmp_path, text)
    assert (set(read.times), set(read.keys)) == ({None}, {None})
    assert f"pass {hint}\n" in caplog.text if hint else "pass --" not in caplog.text


def test_a_key_is_pointed_out_in_a_file_that_is_sorted_by_it(tmp_path, caplog):
    from_file(tmp_path, "device,x\n" + "a,1\n" * 3000 + "b,1\n" * 3000)
    assert "pass --key device" in caplog.text


def test_a_misspelt_name_to_ignore_is_pointed_out(tmp_path, caplog):
    from_file(tmp_path, "x,label\n1,0\n", ignore=["lable", "Label"], field={"y": {"max": 1}})
    assert "mention lable, y, but no column" in caplog.text


def test_newest_first_gives_the_alerts_of_oldest_first(tmp_path):
    header, *rows = lines()
    scores = tmp_path / "scores.csv"

    def alerts(rows):
        done = run(*SCAN, written(tmp_path / "a.csv", [header, *rows]), "--scores", scores)
        return [(a["time"], a["summary"]) for a in map(json.loads, done.stdout.splitlines())]

    assert alerts(rows) == alerts(rows[::-1]) != []
    table = list(csv.DictReader(scores.read_text().splitlines()))
    assert [int(row["row"]) for row in table] == list(range(300))
    assert [table[row]["state"] for row in (0, 99, 299)] == ["normal", "flagged", "warming"]


def test_newest_first_keeps_labels_and_rejections_and_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1000)
    rows = [f"{NOON - n:.0f},{n},{int(n == 7)}\n" for n in range(500)]
    path = written(tmp_path / "a.csv", ["ts,x,label\n", *rows, "cut\n"])
    ((batch, labels),) = read_labelled(path, settings_of(), "label")
    assert np.all(np.diff(batch.times) == 1)
    assert batch.values[labels[batch.positions] == 1].tolist() == [[7]]
    assert [one.position for one in batch.rejections] == [500]
    monkeypatch.setattr(order, "MAX_HELD_VALUES", 400)
    with pytest.raises(InputError, match="sort the file by time"):
        list(read_labelled(path, settings_of(), "label"))


def test_a_kcat_dump_is_read_as_its_messages(tmp_path):
    record = {"topic": "t", "partition": 1, "offset": 7, "tstype": "create", "ts": NOON * 1000}
    payloads = ['{"x": 1}', '{"x": 2, "ts": 5}', "21.5", None, '{"cut']
    dump = [json.dumps(record | {"broker": 1, "key": "a", "payload": each}) for each in payloads]
    read = from_file(tmp_path, "\n".join(dump))
    assert read.values == [{"x": 1}, {"x": 2}, {"value": 21.5}]
    assert (read.keys, read.times) == (["a"] * 3, [NOON, 5, NOON])
    assert read.reasons == [(3, "tombstone"), (4, "malformed")]
