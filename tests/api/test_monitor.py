import json
import subprocess
import sys

import msgspec
import numpy as np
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
