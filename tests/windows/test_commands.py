"""The flags, through `scan` and `evaluate`."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from stream_outliers import Monitor
from stream_outliers.cli.evaluate import evaluate
from stream_outliers.cli.scan import scan
from stream_outliers.errors import InputError
from tests.windows.streams import at, between, fail_more, orders

FLAGS = ["--key", "shop", "--every", "15m", "--share", "result=failed"]


@pytest.fixture(scope="module")
def table():
    table = orders(5.3, {"a": 200, "b": 50}).drop(columns="total")
    fail_more(table, "a", at(4, 12), 2, 0.5)
    return table


def run(command, table, folder, *flags):
    table.to_csv(path := folder / "orders.csv", index=False)
    result = CliRunner().invoke(command, [str(path), *map(str, flags)], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_events_without_numbers_are_counted_and_scores_are_of_windows(table, tmp_path):
    alerts, said = run(scan, table, tmp_path, *FLAGS, "--scores", tmp_path / "scores.csv")
    opening, scores = alerts[0], pd.read_csv(tmp_path / "scores.csv")
    last = table.iloc[opening["source"]["row"]]
    assert (opening["key"], opening["time"], opening["window"]) == (
        "a",
        "2025-03-07T12:15:00Z",
        900,
    )
    assert (
        last.shop == "a"
        and last.ts == table[(table.shop == "a") & (table.ts < at(4, 12.25))].ts.max()
    )
    assert f"in {len(table):,} events of 2 keys, as {len(scores):,} windows; 0 rows rej" in said
    assert f"{(table.ts >= at(5, 7)).sum()} events not judged, as the input ends" in said
    assert scores[scores.state == "flagged"].time.iloc[0] == opening["time"]


@pytest.mark.parametrize("order", [["shop", "ts"], ["result", "ts"]])
def test_a_file_in_another_order_gives_the_same_alerts(table, tmp_path, order):
    expected, _ = run(scan, table, tmp_path, *FLAGS)
    found, _ = run(scan, table.sort_values(order), tmp_path, *FLAGS)
    assert [a["summary"] for a in found] == [a["summary"] for a in expected] != []


def test_late_rows_and_a_share_that_never_occurs_are_pointed_out(table, tmp_path):
    late = pd.concat([table[:5000], table[100:102], table[5000:]])
    _, said = run(scan, late, tmp_path, *FLAGS, "--share", "result=faild")
    assert "2 late events left out" in said and "no row has result=faild" in said


def test_evaluate_finds_an_event_anywhere_in_the_window_that_opens_an_incident(table, tmp_path):
    labelled = table.assign(bad=1 * (between(table.ts, at(4, 12), 0.05) & (table.shop == "a")))
    [result], _ = run(evaluate, labelled, tmp_path, *FLAGS, "--label", "bad")
    assert (result["event"]["found"], result["event"]["false"]) == (1, 0)


def test_evaluate_counts_a_flagged_window_for_all_its_rows(table, tmp_path):
    labelled = table.assign(bad=1 * (between(table.ts, at(4, 12), 2) & (table.shop == "a")))
    [result], _ = run(evaluate, labelled, tmp_path, *FLAGS, "--label", "bad")
    assert (result["event"]["found"], result["event"]["false"]) == (1, 0)
    assert result["row"]["f1"] > 0.8


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--every 15", "give a number with a unit"),
        ("--every soon", "give a number with a unit"),
        ("--every 0s", "from 1s to 7d"),
        ("--every 1.5s", "whole number of seconds"),
        ("--sum total", "sum needs every"),
        ("--share result=failed", "share needs every"),
        ("--lateness 1m", "lateness needs every or peers"),
        ("--every 1m --share result", "as FIELD=VALUE"),
        ("--every 1m --share reslt=failed", "did you mean 'result'"),
        ("--every 1m --sum total", "no column 'total'"),
        ("--every 1m --key shop --sum shop", "has no sum"),
        ("--every 1m --time none", "time cannot be 'none'"),
        ("--every 1m --preset transaction", "leave the preset out"),
        ("--key shop --peers shop", "no key would have peers"),
        ("--key shop --peers site", "no column 'site' for the peers"),
    ],
)
def test_bad_settings_are_named(table, tmp_path, flags, complaint):
    with pytest.raises(InputError, match=complaint):
        run(scan, table[:50], tmp_path, *flags.split())


def test_events_without_times_have_no_windows(table, tmp_path):
    with pytest.raises(InputError, match="windows need times"):
        run(scan, table.drop(columns="ts"), tmp_path, *FLAGS)
    with pytest.raises(InputError, match="no time, so no window"):
        Monitor(every=60).process(np.ones(10))


def test_a_web_shops_closures_are_found_and_its_nights_and_saturdays_are_routine(public_data):
    path = public_data / "unlabelled" / "online_retail_log.csv.gz"
    printed = CliRunner().invoke(scan, [str(path), "--every", "1h", "--fields", "count"]).stdout
    openings = [a for a in map(json.loads, printed.splitlines()) if a["status"] == "open"]
    drops = {a["time"][:10] for a in openings if a["fields"]["count"]["value"] == 0}
    holidays = {"2010-12-24", "2011-04-22", "2011-04-29", "2011-05-30", "2011-08-29"}
    assert {"2010-12-24", "2011-04-22"} <= drops <= {"2010-12-04", *holidays}
    assert len(openings) - len(drops) <= 5


def test_a_monitor_with_a_share_keeps_its_name(table):
    alerts = Monitor("till", key="shop", every="15m", share="result=failed").process(table)
    assert {alert.source.file for alert in alerts} == {"till"}
