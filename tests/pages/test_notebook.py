import copy
import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from playwright.sync_api import expect

from stream_outliers import Monitor
from stream_outliers.errors import InputError
from tests.pages.looking import HOSTILE, settled
from tests.pages.test_scan_report import contents
from tests.windows.streams import MINUTE, at, machines


@pytest.fixture(scope="module")
def table():
    values = np.random.default_rng(0).normal(50, 1, (400, 6))
    values[150, 1] = values[350, 4] = 90
    table = machines(at(0) + MINUTE * np.arange(400.0), values)
    return table.assign(heat=(table.load % 1).where(table.machine == "m0"))


def drawn(monitor, folder):
    monitor.report().save(folder / "ours.html")
    return contents(folder / "ours.html")


@pytest.mark.parametrize("setting", [("detector", "mad"), ("peers", "all")])
def test_the_report_is_that_of_scan_however_the_rows_came(table, setting, tmp_path):
    table.to_csv(path := tmp_path / "plant.csv", index=False)
    options = ["--key", "machine", "--{}={}".format(*setting), "--report", tmp_path / "scan.html"]
    subprocess.check_output([sys.executable, "-m", "stream_outliers", "scan", path, *options])
    monitor = Monitor(str(path), key="machine", **dict([setting]))
    for _, event in table[:100].iterrows():
        monitor.process(event.dropna().to_dict())
    monitor.score_and_learn(table[100:1000])
    monitor.process(table[1000:])
    monitor.finish()
    assert drawn(monitor, tmp_path) == contents(tmp_path / "scan.html")


def test_it_works_inside_another_page_and_keeps_to_itself(page, table, tmp_path):
    monitor = Monitor(HOSTILE[1], key="machine", detector="mad")
    monitor.process(table.replace({"m4": HOSTILE[3], "m0": HOSTILE[0]}))
    (tmp_path / "notebook.html").write_text(monitor.report()._repr_html_() * 2)
    page.goto(address := (tmp_path / "notebook.html").as_uri())
    first, second = (page.locator("iframe").nth(at).content_frame for at in (0, 1))
    first.get_by_role("link", name=HOSTILE[0]).click()
    expect(first.locator("h2")).to_have_text(HOSTILE[0])
    expect(settled(first.get_by_label("Chart of load")).locator("svg").first).to_be_visible()
    expect(second.locator("h2")).not_to_have_text(HOSTILE[0])
    assert (page.url, page.evaluate("scrollY")) == (address, 0)
    assert first.locator("body").evaluate("() => origin") == "null"


def test_only_the_latest_rows_and_their_incidents_are_drawn(table, tmp_path):
    monitor = Monitor(key="machine", detector="mad", history_mb=0.08)
    monitor.process(table)
    overview, charts = drawn(monitor, tmp_path)
    assert 400 < overview["events"] < 1000
    assert f"only the latest {overview['events']} rows" in overview["notes"][0][1]
    assert [key["key"] for key in overview["keys"] if key["worst"]] == ["m4"]
    assert charts[0]["score"]["x"][-1] == table.ts.max()
    assert monitor.incidents().key.tolist() == ["m1", "m4"]


def test_a_loaded_monitor_draws_what_came_since(table):
    monitor = Monitor(key="machine", detector="mad")
    monitor.process(table[:1500])
    monitor = copy.copy(monitor)
    with pytest.raises(InputError, match="no row has been scored since"):
        monitor.report()
    monitor.process(table[1500:])
    assert repr(monitor.report()) == "<Report: 1 incident in the latest 900 rows>"


@pytest.mark.parametrize("rows", [200, 2000])
def test_a_monitor_stops_growing(rows):
    monitor, random = Monitor(detector="mad", history_mb=0.1), np.random.default_rng(0)

    def bytes_after(calls):
        for _ in range(calls):
            monitor.process(random.random(rows))
        gc.collect()  # a scan in this process may have made collections rare
        return tracemalloc.get_traced_memory()[0]

    bytes_after(1)
    tracemalloc.start()
    try:
        assert -bytes_after(30) + bytes_after(300) < 1_000_000
    finally:
        tracemalloc.stop()


def test_history_can_be_switched_off(table):
    monitor = Monitor(key="machine", detector="mad", history_mb=0)
    assert monitor.score_and_learn(table).load_low.notna().any()
    with pytest.raises(InputError, match="history_mb is 0"):
        monitor.report()
    with pytest.raises(InputError, match="history_mb must be a number"):
        Monitor(history_mb="1 GB")
