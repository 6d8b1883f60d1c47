import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stream_outliers import Monitor
from stream_outliers.api import history
from tests.windows.streams import HOUR, at, between, machines, orders

BANDS = [f"{field}_{end}" for field in ("bar", "celsius") for end in ("actual", "low", "high")]


def monitor():
    return Monitor(key="pump", detector="mad")


def scanned(table, folder, *options):
    table.to_csv(folder / "in.csv", index=False)
    command = ["-m", "stream_outliers", "scan", folder / "in.csv", "--scores", folder / "out.csv"]
    subprocess.run([sys.executable, *command, *options], check=True, capture_output=True)
    scores = pd.read_csv(folder / "out.csv").drop(columns="file")
    return scores.assign(time=pd.to_datetime(scores.time))


def assert_same(one, other):
    one, other = (table.reset_index(drop=True) for table in (one, other))
    pd.testing.assert_frame_equal(one, other, check_dtype=False, check_exact=True)


def test_each_row_has_the_score_and_state_that_scan_gives_it(frame, tmp_path):
    table = pd.concat([frame[:500], frame[499:]], ignore_index=True)
    table.loc[40, "pump"], table.loc[60, ["bar", "celsius"]] = None, np.nan
    scores = monitor().score_and_learn(table)
    assert list(scores) == ["row", "key", "time", "score", "state", *BANDS]
    assert_same(scores.iloc[:, :5], scanned(table, tmp_path, "--key", "pump", "--detector", "mad"))
    states = ["warming", "bad_key", "no_value", "repeat", "normal", "flagged"]
    assert scores.state[[0, 40, 60, 500, 700, 701]].tolist() == states


def test_the_bands_and_the_alerts_are_those_of_process(frame):
    scorer = monitor()
    spike = scorer.score_and_learn(frame).loc[700]
    assert scorer.alerts == monitor().process(frame)
    [evidence] = [a.fields["bar"] for a in scorer.alerts if a.source.row == 700]
    assert (spike.bar_actual, spike.bar_low, spike.bar_high) == pytest.approx(
        (9.0, *evidence.expected), rel=1e-3
    )


@pytest.mark.parametrize(
    "shape",
    [
        lambda frame: frame.set_index("ts"),
        lambda frame: frame.set_index(["pump", "ts"]),
        lambda frame: frame.set_axis([7] * len(frame)),
        lambda frame: frame[::-1],
    ],
    ids=["times", "two levels", "repeated labels", "newest first"],
)
def test_pandas_keeps_its_index_and_its_order(frame, shape):
    scorer, later = monitor(), shape(frame[600:])
    scorer.process(frame[:600])
    scores = scorer.score_and_learn(later)
    pd.testing.assert_index_equal(scores.index, later.index)
    np.testing.assert_array_equal(scores.bar_actual, later.bar)
    assert scores.state[later.bar.to_numpy() == 9].tolist() == ["flagged"]


def categorical(frame):
    return pl.DataFrame(frame).with_columns(pl.col("pump").cast(pl.Categorical))


@pytest.mark.parametrize(
    ("given", "kind", "back"),
    [
        (categorical, pl.DataFrame, pl.DataFrame.to_pandas),
        (pl.LazyFrame, pl.LazyFrame, lambda lazy: lazy.collect().to_pandas()),
        (pa.table, pa.Table, pa.Table.to_pandas),
        (lambda frame: pa.table(frame).to_reader(400), pa.Table, pa.Table.to_pandas),
        (lambda frame: frame.to_dict("records"), list, pd.DataFrame),
        (lambda frame: frame.to_dict("list"), dict, pd.DataFrame),
    ],
    ids=["polars", "lazy", "arrow", "arrow reader", "records", "columns"],
)
@pytest.mark.filterwarnings("error")
def test_tables_come_in_the_callers_kind_of_frame(frame, given, kind, back):
    ours, reference = monitor(), monitor()
    tables = ours.score_and_learn(given(frame)), ours.incidents()
    wanted = reference.score_and_learn(frame), reference.incidents()
    for table, expected in zip(tables, wanted, strict=True):
        assert type(table) is kind
        assert back(table).to_csv().replace("+00:00", "") == expected.to_csv().replace("+00:00", "")


@pytest.mark.parametrize(
    ("given", "kind"),
    [(pd.Series, pd.DataFrame), (pl.Series, pl.DataFrame), (pa.array, pa.Table), (np.array, dict)],
)
def test_a_bare_series(frame, given, kind):
    scores = Monitor(detector="mad").score_and_learn(given(frame.bar.to_numpy()))
    assert type(scores) is kind
    assert np.nanargmax(np.array(scores["score"])) == 700


def test_messages_with_several_readings_or_fields_of_their_own():
    events = [{"a": 1}, {"b": "n/a"}, {"readings": [{"ts": 1, "b": 2}, {"ts": 2, "b": 3}]}]
    scores = Monitor(fields=["a", "b"], detector="mad").score_and_learn(events)
    told = [(each["row"], each["key"], each["a_actual"], each["b_actual"]) for each in scores]
    assert told == [
        (0, None, 1, None),
        (1, None, None, None),
        (2, None, None, 2),
        (2, None, None, 3),
    ]


def test_empty_tables_have_their_columns(frame):
    scorer = monitor()
    assert list(scorer.score_and_learn(frame[:0])) == ["row", "key", "time", "score", "state"]
    none = scorer.incidents()
    scorer.process(frame)
    assert none.empty
    assert none.dtypes.equals(scorer.incidents().dtypes)


def test_an_incident_is_one_row_from_call_to_call(frame):
    scorer = Monitor(key="pump", detector="mad", context=["site"], timezone="Asia/Tokyo")
    table = frame.assign(site="north")
    [opening] = scorer.process(table[:701])
    [early] = scorer.incidents().itertuples()
    assert (early.incident, early.open, early.row) == (opening.incident, True, 700)
    scorer.process(table[701:])
    first, second = scorer.incidents().itertuples()
    assert (first.open, first.outcome, first.context_site) == (False, "recovered", "north")
    assert (first.key, first.peak, second.fields) == (opening.key, opening.peak, "celsius")
    assert first.story.startswith(opening.summary)
    assert first.started == frame.ts[700].tz_localize("Asia/Tokyo") < first.ended
    assert first.started.hour == frame.ts[700].hour


def test_old_incidents_are_forgotten_but_not_open_ones_or_the_last_calls(monkeypatch, caplog):
    monkeypatch.setattr(history, "MOST_ENDED_INCIDENTS", 2)
    scorer = Monitor(key="pump", detector="mad", field={"bar": {"max": 5}})
    scorer.process({"pump": "stuck", "bar": 9})
    values = 2 + np.arange(2000) % 7 / 10
    values[200::300] = 9
    scorer.process(pd.DataFrame({"pump": "a", "bar": values}))
    assert len(scorer.incidents()) == 7
    scorer.process(pd.DataFrame({"pump": ["a"], "bar": [2.1]}))
    assert scorer.incidents().row.tolist() == [0, 1401, 1701]
    assert "only the last 2" in caplog.text


def test_windows_are_the_rows_as_in_scan(tmp_path):
    closed = lambda shop, times: 1 - between(times, at(4, 12), 4) * (shop == "a")  # noqa: E731
    table = orders(5, {"a": 200, "b": 100}, closed)[["ts", "shop"]]
    scorer = Monitor(key="shop", every="1h")
    parts = scorer.score_and_learn(table[:5000]), scorer.score_and_learn(table[5000:], finish=True)
    scores, wanted = pd.concat(parts), scanned(table, tmp_path, "--key", "shop", "--every", "1h")
    assert scores.time.is_monotonic_increasing
    assert_same(*(each.sort_values(["time", "key"]).iloc[:, :5] for each in (scores, wanted)))
    assert ((scores.count_actual == 0) & (scores.count_low > 0) & (scores.state == "flagged")).any()
    assert "a" in scorer.incidents().key.tolist()


def test_peers_in_a_table_that_is_sorted_by_key():
    values = np.random.default_rng(0).normal(50, 1, (300, 8))
    values[250:, 3] -= 30
    table = machines(at(0) + HOUR * np.arange(300.0), values)
    by_time, by_key = (
        Monitor(key="machine", peers="all").score_and_learn(rows, finish=True).drop(columns="row")
        for rows in (table, table.sort_values(["machine", "ts"]))
    )
    assert_same(by_key, by_time)
    assert by_key.key[by_key.score.idxmax()] == "m3"
    assert by_key.key.nunique() == 9  # with the group's median


def export():
    times = pd.date_range("2027-01-15", periods=400, freq="h")
    latency = [f"{400 + step % 7} ms" if step != 300 else "4 s" for step in range(400)]
    clock = {"Datum": times.strftime("%d.%m.%Y"), "Uhrzeit": times.strftime("%H:%M")}
    return pd.DataFrame(clock | {"latency": latency})


def test_a_table_settles_its_time_and_units_as_a_file_does(tmp_path):
    scores = Monitor(detector="mad").score_and_learn(export())
    assert (scores.latency_actual[300], scores.time[1].hour) == (4000, 1)
    told = ["time", "score", "state"]
    assert_same(scores[told], scanned(export(), tmp_path, "--detector", "mad")[told])


@pytest.mark.parametrize("shape", [pd.DataFrame, lambda rows: rows.to_dict("records")])
def test_what_a_table_settled_holds_for_later_calls_and_is_saved(tmp_path, shape):
    scorer = Monitor(detector="mad")
    scorer.process(export()[:300])
    scorer.save(tmp_path / "saved")
    for each in (scorer, Monitor.load(tmp_path / "saved")):
        [alert] = each.process(shape(export()[300:301]))
        assert (alert.fields["latency"].value, alert.time.day) == (4000, 27)


def test_a_table_sorted_by_key_shows_a_silence():
    rows = [(key, 60 * step, 1) for key in "abcd" for step in range(100 if key == "a" else 200)]
    alerts = Monitor(key="key").process(pd.DataFrame(rows, columns=["key", "ts", "x"]))
    assert {(alert.key, alert.reason) for alert in alerts} == {("a", "silent")}


def test_what_a_table_holds_in_vain_is_named_once(caplog):
    scorer = Monitor(detector="mad")
    for _ in range(2):
        scorer.process(pd.DataFrame({"x": [1], "axes": [[1, 2]], "born": ["1990-01-15"]}))
    assert caplog.text.count("not reading axes") == caplog.text.count("order of born") == 1
