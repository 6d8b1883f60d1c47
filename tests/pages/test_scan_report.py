import base64
import json
import re
import zlib

import numpy as np
import pytest
from playwright.sync_api import expect

from stream_outliers.engine.engine import Engine, Trace
from stream_outliers.errors import InputError
from stream_outliers.offline.report import ScanReport, layout, thinning
from tests.events import START, batch_of, noise, stream_of
from tests.pages.looking import HOSTILE, painted, point_at, shown, top_of


def report_of(path, batch, labels=None, rows_at_a_time=5_000, **settings):
    engine = Engine(stream_of(name="plant.csv", **settings), file="plant.csv")
    with ScanReport(str(path)) as report:
        for start in range(0, len(batch), rows_at_a_time):
            rows = slice(start, start + rows_at_a_time)
            alerts, trace = engine.trace(batch.take(rows))
            own_labels = None if labels is None else labels[rows]
            report.add("plant.csv", batch.take(rows), trace, alerts, own_labels)
    return path


def contents(path):
    text = path.read_text()
    overview = json.loads(re.search(r'id="data">(.*?)</script>', text)[1])
    blocks = re.findall(r'class="block">(.*?)</script>', text)
    return overview, [json.loads(zlib.decompress(base64.b64decode(block))) for block in blocks]


def three_pumps():
    """pump-1 has a large spike at its event 700, pump-2 a smaller one, and pump-0 none."""
    values = noise(3000).round(2)
    values[3 * 700 + 1], values[3 * 500 + 2] = 123.45, 75
    return batch_of({"pressure": values}, [f"pump-{row % 3}" for row in range(3000)])


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(layout, "POINTS", 4_000)
    monkeypatch.setattr(thinning, "_PILE_BEFORE_THINNING", 3_000)


def test_worst_key_comes_first_with_its_spike_band_and_explanation(page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    address = report_of(tmp_path / "r.html", three_pumps()).as_uri()
    page.goto(address)

    expect(page.locator(".entry b")).to_have_text(["pump-1", "pump-2", "pump-0"])
    expect(page.locator(".incidents tbody")).to_contain_text("pressure is 123")
    plot = painted(page, "Chart of pressure")
    x, _ = top_of(plot, "point")
    assert x / plot.bounding_box()["width"] == pytest.approx(0.7, abs=0.04)
    expect(point_at(plot, x, 30)).to_contain_text(re.compile(r"123\.45\s*expected 4\d.* to 5\d"))
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [address]


def test_keys_are_chosen_by_click_keyboard_search_and_address(page, tmp_path):
    address = report_of(tmp_path / "r.html", three_pumps()).as_uri()
    page.goto(f"{address}#stream=plant.csv&key=pump-2")
    heading = page.locator("h2")
    expect(heading).to_have_text("pump-2")
    page.keyboard.press("j")
    expect(heading).to_have_text("pump-0")
    assert top_of(painted(page, "Chart of pressure"), "point") is None
    page.get_by_role("link", name="pump-1").click()
    expect(heading).to_have_text("pump-1")
    page.keyboard.press("/")
    page.keyboard.type("P-2\n")
    expect(page.locator(".entry b")).to_have_text(["pump-2"])
    expect(heading).to_have_text("pump-2")


def test_zoom_by_mouse_keyboard_and_incident_moves_all_charts(page, tmp_path):
    page.goto(report_of(tmp_path / "r.html", three_pumps()).as_uri())
    score, plot = painted(page, "Chart of score"), painted(page, "Chart of pressure")
    whole = shown(plot)

    plot.drag_to(plot, source_position={"x": 200, "y": 50}, target_position={"x": 300, "y": 50})
    assert np.ptp(shown(score)) == pytest.approx(np.ptp(whole) / 9, rel=0.15)
    plot.dblclick()
    assert shown(score) == whole
    plot.press("+")
    low, high = shown(plot)
    assert high - low == pytest.approx(np.ptp(whole) / 2)
    plot.press("ArrowRight")
    assert shown(plot)[0] > low
    page.locator(".incidents tbody tr").click()
    low, high = shown(plot)
    assert low < START + 2101 < high < low + np.ptp(whole) / 3


def test_theme_follows_the_system_and_the_button(page, tmp_path):
    page.emulate_media(color_scheme="dark")
    page.goto(report_of(tmp_path / "r.html", three_pumps()).as_uri())
    dark = painted(page, "Chart of pressure").screenshot()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
    plot = painted(page, "Chart of pressure")
    assert top_of(plot, "value") and plot.screenshot() != dark


def test_hostile_names_stay_text(page, tmp_path):
    values = noise(300 * len(HOSTILE))
    values[-len(HOSTILE) :] = 900 - np.arange(len(HOSTILE)) * 150
    batch = batch_of(dict.fromkeys(HOSTILE[:3], values), HOSTILE * 300)
    page.goto(report_of(tmp_path / "r.html", batch).as_uri())
    for key in HOSTILE:
        page.locator(".entry").filter(has=page.get_by_text(key, exact=True)).click()
        expect(page.locator("h2")).to_have_text(key)
    expect(page.locator("h3")).to_have_text([*HOSTILE[:3], "score"])
    expect(point_at(painted(page, f"Chart of {HOSTILE[0]}"), 300, 50)).to_contain_text(HOSTILE[1])
    assert page.locator("img").count() == 0


def test_labels_are_drawn_as_runs_of_a_keys_own_events(page, tmp_path):
    labels = np.isin(np.arange(3000), [1, 4, 7, 2101])
    path = report_of(tmp_path / "r.html", three_pumps(), labels)
    runs = [np.subtract(chart["labelled"], START).tolist() for chart in contents(path)[1]]
    assert runs == [[[1, 7], [2101, 2101]], [], []]
    page.goto(path.as_uri())
    assert top_of(painted(page, "Chart of pressure"), "labelled")


@pytest.mark.parametrize(
    "batch",
    [
        batch_of([1.0]),
        batch_of(np.r_[np.zeros(200), 5], keys=None, times=np.nan),
        batch_of(np.r_[noise(200), 1e100, -1e100], times=START),
        batch_of(noise(200) * 1e-30),
        batch_of({"a": np.r_[noise(100), [np.nan] * 100], "b": noise(200)}),
        batch_of({f"f{i}": noise(200, i) for i in range(40)}),
    ],
    ids=["one row", "no key or time", "one time, huge", "tiny", "missing", "wide"],
)
def test_odd_series_are_drawn(page, tmp_path, batch):
    page.goto(report_of(tmp_path / "r.html", batch).as_uri())
    plot = painted(page, f"Chart of {batch.fields[0]}")
    assert top_of(plot, "value")
    expect(point_at(plot, 200, 50)).to_contain_text(batch.fields[0])


def test_a_stray_time_does_not_squeeze_the_chart(page, tmp_path):
    batch = batch_of(noise(500))
    batch.times[300] = 0
    page.goto(report_of(tmp_path / "r.html", batch).as_uri())
    assert shown(painted(page, "Chart of x")) == pytest.approx((START, START + 500), abs=10)


def test_no_events_give_a_page_that_says_so(page, tmp_path):
    page.goto(report_of(tmp_path / "r.html", batch_of([])).as_uri())
    expect(page.locator("h1")).to_have_text("No events")


def test_thinning_keeps_spikes_that_raised_no_alert(page, tmp_path, small_budget):
    values = np.tile([0.0, 10.0], 50_000)
    low, high = values - 1, values + 1
    odd = {11_111: 99.0, 55_555: -99.0, 77_777: 5.0}  # the last is odd only for its band
    values[list(odd)] = list(odd.values())
    batch, path = batch_of(values), tmp_path / "r.html"
    with ScanReport(str(path)) as report:
        for rows in np.split(np.arange(len(batch)), 10):
            columns = values[rows, None], np.zeros(len(rows)), low[rows, None], high[rows, None]
            report.add("s", batch.take(rows), Trace(("x",), *columns), [])

    [series] = contents(path)[1][0]["fields"]
    kept = dict(zip(np.subtract(series["x"], START), series["value"], strict=True))
    assert len(kept) < 2_100
    assert odd.items() <= kept.items()
    page.goto(path.as_uri())
    assert top_of(painted(page, "Chart of x"), "value")[1] < 35


def test_events_near_an_alert_are_all_kept_whatever_the_batches(tmp_path, small_budget):
    values = noise(60_000).round(2)
    values[40_001] = 500
    batch = batch_of(values, ["a", "b"] * 30_000)
    overview, charts = contents(report_of(tmp_path / "r.html", batch))
    assert overview["keys"][0]["key"] == "b" and charts[0]["thinned"]
    assert set(START + np.arange(39_801, 40_202, 2)) <= set(charts[0]["fields"][0]["x"])
    assert contents(report_of(tmp_path / "s.html", batch, rows_at_a_time=777))[1] == charts


def test_past_the_limit_on_keys_the_worst_are_kept(page, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "MAX_KEYS", 2)
    page.goto(report_of(tmp_path / "r.html", three_pumps()).as_uri())
    expect(page.locator(".entry b")).to_have_text(["pump-1", "pump-2"])
    expect(page.locator("nav")).to_contain_text("1 key with lower scores did not fit")


def test_an_unwritable_path_is_refused_at_once_and_a_failed_scan_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        ScanReport(str(tmp_path / "absent" / "r.html"))
    with pytest.raises(KeyError), ScanReport(str(tmp_path / "r.html")):
        raise KeyError
    assert not list(tmp_path.iterdir())


def test_untimed_amounts_are_drawn_in_the_keys_own_order_on_a_log_scale(page, tmp_path):
    amounts = np.random.default_rng(0).lognormal(3, 1, 1000).round(2)
    amounts[950] = 5e6
    batch = batch_of(amounts, ["a"] * 100 + ["b"] * 800 + ["a"] * 100, times=np.nan)
    page.goto(report_of(tmp_path / "r.html", batch, preset="transaction").as_uri())
    expect(page.locator(".incidents")).to_contain_text("row 950")
    plot = painted(page, "Chart of x")
    assert shown(plot) == pytest.approx((0, 200), abs=2)
    expect(point_at(plot, top_of(plot, "point")[0], 30)).to_contain_text("event 150 · row 950")
    plot.press("+"), plot.press("+"), plot.press("ArrowLeft")
    assert shown(plot)[1] < 150 and top_of(plot, "value")[1] < plot.bounding_box()["height"] / 2


def test_a_fleet_incident_is_listed_though_it_has_no_series(page, tmp_path):
    batch = batch_of(np.r_[noise(40 * 200), [500] * 40], [f"k{i}" for i in range(40)] * 201)
    page.goto(report_of(tmp_path / "r.html", batch).as_uri() + "#stream=plant.csv")
    expect(page.locator(".incidents .chip")).to_have_text(["fleet", "critical"])
    expect(page.locator(".plot")).to_have_count(0)
