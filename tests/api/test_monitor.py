import json
import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stream_outliers import Monitor
from stream_outliers.errors import InputError


@pytest.mark.parametrize("detector", ["auto", "lof"])
def test_every_kind_of_input_gives_the_alerts_of_scan(frame, detector, tmp_path):
    path = str(tmp_path / "pumps.csv")
    frame.to_csv(path, index=False)
    command = ["-m", "stream_outliers", "scan", path, "--key", "pump", "--detector", detector]
    lines = subprocess.check_output([sys.executable, *command], text=True).splitlines()
    scanned = [json.loads(line) for line in lines]
    assert {700, 1200} <= {alert["source"]["row"] for alert in scanned}

    records = frame.to_dict("records")
    inputs = {
        "frame": [frame],
        "indexed pieces": [frame.set_index("ts")[:800], frame.set_index("ts")[800:]],
        "arrow": [pa.table(frame)],
        "columns": [{name: cells.to_numpy() for name, cells in frame.items()}],
        "records": [records],
        "one at a time": records,
    }
    for kind, calls in inputs.items():
        monitor = Monitor(path, key="pump", detector=detector)
        alerts = [alert for events in calls for alert in monitor.process(events)]
        assert json.loads(msgspec.json.encode(alerts)) == scanned, kind


def test_a_bare_array_takes_its_names_from_fields(frame):
    monitor = Monitor(fields=["celsius", "bar"], detector={"type": "knn", "k": 5})
    [alert] = monitor.process(frame[["celsius", "bar"]].to_numpy()[:701])
    assert (alert.source.row, next(iter(alert.fields))) == (700, "bar")
    assert monitor.open_incidents() == [alert]
    assert monitor.stats().keys_ready == 1


def test_a_series_or_a_list_of_numbers_is_one_field(frame):
    for events, name in (frame["bar"], "bar"), (frame["bar"].tolist(), "value"):
        assert list(Monitor(detector="mad").process(events)[0].fields) == [name]


def test_settings_from_a_file(frame, tmp_path):
    path = tmp_path / "outliers.toml"
    path.write_text('[[stream]]\nname = "pumps"\nkey = "pump"\n[[stream.detector]]\ntype = "iqr"\n')
    alert = Monitor.from_config(path).process(frame)[0]
    assert (alert.stream, alert.detector, alert.source.row) == ("pumps", "iqr", 700)


def test_an_unreadable_event_is_reported_and_the_rest_are_scored():
    monitor = Monitor(fields=["x"], detector="mad")
    monitor.process([{"x": 1}, {"x": "n/a"}, {"x": 2}])
    assert [rejection.position for rejection in monitor.rejections] == [1]
    assert monitor.stats().events == 2


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Monitor(sensitivty=2), "sensitivty.*sensitivity"),
        (lambda: Monitor(detector="forest"), "forest"),
        (lambda: Monitor().process("pumps.csv"), "scan"),
        (lambda: Monitor(fields=["a"]).process(np.zeros((3, 2))), "2 columns"),
        (lambda: Monitor(fields=["a"]).process([{"b": 1}, {"b": 2}]), "no event could be read"),
    ],
)
def test_a_mistake_is_named(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()


def test_a_table_with_the_newest_row_first_is_scored_in_time_order(frame):
    def told(table):
        alerts = Monitor(key="pump", detector="mad").process(table)
        return [(alert.time, alert.summary) for alert in alerts]

    assert told(frame[::-1]) == told(frame) != []


def test_a_misspelt_field_is_pointed_out_once(frame, caplog):
    monitor = Monitor(key="pump", fields=["bar", "celcius"], detector="mad")
    monitor.process(frame[:10])
    monitor.process(frame[10:20])
    assert caplog.text.count("no column for celcius") == 1


def test_settings_may_be_typed_as_in_a_notebook(frame):
    plain = Monitor(key="pump", fields=["bar"], sensitivity=2.0, every=600).process(frame)
    for fields in "bar", frame.columns[frame.columns == "bar"]:
        given = {"sensitivity": np.float64(2), "every": pd.Timedelta("10min")}
        monitor = Monitor(key="pump", fields=fields, history_mb=np.int64(5), **given)
        assert monitor.process(frame) == plain != []


def test_a_name_may_be_a_path_and_must_be_text(frame, tmp_path):
    assert Monitor(tmp_path, key="pump").process(frame)[0].source.file == str(tmp_path)
    with pytest.raises(InputError, match="name must be text"):
        Monitor(3)


def test_lone_surrogates_in_names_are_escaped(tmp_path):
    monitor = Monitor("a\udcff", detector="mad")
    scores = monitor.score_and_learn([{"b\ud800": x} for x in [*np.sin(range(200)), 94]])
    assert scores[-1]["b\\ud800_actual"] == 94
    assert b"b\\\\ud800 is 94" in msgspec.json.encode(monitor.alerts)
    monitor.report().save(tmp_path / "report.html")
    monitor.save(tmp_path / "saved")
    assert Monitor.load(tmp_path / "saved").incidents() == monitor.incidents()


def test_periods_are_times(frame):
    frame = frame.assign(ts=pd.date_range("2025-01-01", periods=len(frame), freq="min"))
    periods = frame.assign(ts=frame.ts.dt.to_period("min"))
    for events in periods, periods.set_index("ts"):
        assert Monitor(key="pump").process(events) == Monitor(key="pump").process(frame) != []
    assert isinstance(periods.ts.dtype, pd.PeriodDtype)


def test_masked_values_are_missing():
    values, monitor = np.append(np.arange(200) % 7, -999.0), Monitor(detector="mad")
    assert monitor.process(np.ma.masked_equal(values, -999)) == []
    assert [rejection.position for rejection in monitor.rejections] == [200]


def test_polars_widest_integers_are_read():
    events = pl.DataFrame({"id": [2**100] * 2, "x": [1, 2]}, {"id": pl.Int128, "x": pl.Int128})
    scores = Monitor(key="id").score_and_learn(events)
    assert scores["key", "x_actual"].rows() == [(str(2**100), 1), (str(2**100), 2)]


@pytest.mark.parametrize(
    ("events", "words"),
    [(None, "not NoneType"), ([pa.table({"x": [1]})], "one table"), ([[1, 2], [3]], "equally")],
)
def test_what_is_not_events_is_refused_in_words(events, words):
    with pytest.raises(InputError, match=words):
        Monitor().process(events)


@pytest.mark.parametrize("written", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_a_table_settles_the_order_of_its_dates_for_good(written, tmp_path):
    times = pd.date_range("2025-01-31", periods=120, freq="h", tz="UTC")
    table, monitor = pd.DataFrame({"ts": times.strftime(written), "x": 1.0}), Monitor()
    with pytest.raises(InputError, match="day first or month first"):
        Monitor().process(table[80:])
    first = monitor.score_and_learn(table[:80])
    monitor.save(tmp_path / "saved")
    later = Monitor.load(tmp_path / "saved").score_and_learn(table[80:])
    assert [*first.time, *later.time] == list(times)
    assert [*first.row, *later.row] == list(range(120))
