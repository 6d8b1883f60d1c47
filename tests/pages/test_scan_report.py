import base64
import json
import re
import zlib
from datetime import UTC, datetime

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from stream_outliers.charts import thinning
from stream_outliers.cli.evaluate import evaluate
from stream_outliers.cli.scan import scan
from stream_outliers.engine.engine import Engine, Trace
from stream_outliers.errors import InputError
from stream_outliers.results.report import ScanReport, layout
from tests.events import START, batch_of, noise, stream_of
from tests.pages.looking import (
    HOSTILE,
    address,
    collisions,
    contrasts,
    dots,
    figure,
    highest,
    outline,
    painted,
    pinch,
    point_at,
    shown,
)


def report_of(path, *batches, rows_at_a_time=5_000, **settings):
    """Each batch is a file of its own: plant.csv, then 1.csv and so on."""
    stream = stream_of(**settings)
    with ScanReport(str(path), stream.timezone) as report:
        for number, whole in enumerate(batches):
            engine = Engine(stream, file=(name := f"{number or 'plant'}.csv"))
            for start in range(0, len(whole), rows_at_a_time):
                batch = whole.take(slice(start, start + rows_at_a_time))
                alerts, trace = engine.trace(batch)
                report.add(name, batch, trace, alerts)
    return path


def contents(path):
    text = path.read_text()
    overview = json.loads(re.search(r'id="data">(.*?)</script>', text)[1])
    blocks = re.findall(r'class="block">(.*?)</script>', text)
    return overview, [json.loads(zlib.decompress(base64.b64decode(block))) for block in blocks]


def three_pumps():
    """pump-1 has a large spike at its event 700, pump-2 a smaller one, and pump-0 none."""
    values = noise(3000).round(2)
    values[3 * 700 + 1], values[3 * 500 + 2] = 2291.82, 75
    return batch_of({"pressure": values}, [f"pump-{row % 3}" for row in range(3000)])


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(layout, "POINTS", 4_000)
    monkeypatch.setattr(thinning, "_PILE_BEFORE_THINNING", 3_000)


def choose(page, key):
    page.locator(".entry").filter(has=page.get_by_text(key, exact=True)).click()
    expect(page.locator("h2")).to_have_text(key)


def test_worst_key_comes_first_with_its_exact_spike_band_and_explanation(page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file := report_of(tmp_path / "r.html", three_pumps()).as_uri())

    expect(page.locator(".entry b")).to_have_text(["pump-1", "pump-2", "pump-0"])
    expect(page.locator(".incidents tbody")).to_contain_text("pressure is 2292")
    plot = painted(page, "Chart of pressure")
    [(x, y)] = dots(plot, "point")
    assert x / plot.bounding_box()["width"] == pytest.approx(0.7, abs=0.04)
    reading = re.compile(r"08:35:01 UTC.*2,291\.82\s*expected 4\d.* to 5\d")
    expect(point_at(plot, x, y)).to_contain_text(reading)
    assert outline(plot, "band")
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [file]


def test_keys_and_incidents_are_chosen_by_click_keyboard_search_and_address(page, tmp_path):
    file = report_of(tmp_path / "r.html", three_pumps()).as_uri()
    page.goto(f"{file}#stream=plant.csv&key=pump-2")
    heading = page.locator("h2")
    expect(heading).to_have_text("pump-2")
    page.keyboard.press("j")
    expect(heading).to_have_text("pump-0")
    assert not dots(painted(page, "Chart of pressure"), "point")
    choose(page, "pump-1")
    page.keyboard.press("/")
    page.keyboard.type("P-2\n")
    expect(page.locator(".entry b")).to_have_text(["pump-2"])
    expect(heading).to_have_text("pump-2")

    plot = painted(page, "Chart of pressure")
    [(x, y)] = dots(plot, "point")
    plot.click(position={"x": x, "y": y})
    expect(page.locator(".chosen")).to_contain_text("pressure is 75")
    assert address(page).keys() == {"stream", "key", "incident"}
    page.go_back()
    expect(page.locator(".chosen")).to_have_count(0)
    page.goto(f"{file}#stream=plant.csv&key=absent")
    expect(page.locator(".heading")).to_contain_text("absentnot in this report")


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
    page.locator(".incidents td.story").click()
    expect(page.locator(".chosen")).to_be_visible()
    low, high = shown(plot)
    assert low < START + 2101 < high < low + np.ptp(whole) / 3


def test_the_chosen_incidents_fields_come_first_under_its_sentence(page, tmp_path):
    columns = {f"f{i}": noise(2000, i) for i in range(12)}
    for place, name in enumerate(["f0", "f1", "f2", "f3", "f4"]):
        columns[name][300 + 250 * place] = 900
    columns["f9"][1800], columns["f7"][1800] = 80, 70
    page.goto(report_of(tmp_path / "r.html", batch_of(columns)).as_uri())
    expect(page.get_by_label("Chart of f9")).to_have_count(0)
    page.locator(".incidents tbody tr").last.click()

    titles = page.locator(".panel-title")
    expect(titles.first).to_have_text(re.compile(r"f9\s*[56]\d% of the blame"))
    expect(titles.nth(1)).to_have_text(re.compile(r"f7\s*[34]\d% of the blame"))
    expect(page.get_by_label("Chart of f9")).to_be_in_viewport(ratio=1)
    assert dots(page.get_by_label("Chart of f9"), "point")
    page.get_by_text("Show 8 more fields").click()
    page.locator(".incidents").scroll_into_view_if_needed()
    expect(page.locator(".chosen").get_by_text("f9 is 80")).to_be_in_viewport(ratio=1)
    page.keyboard.press("p")
    expect(page.locator("h3").first).to_have_text("f4")


def test_it_agrees_with_the_terminal_and_with_evaluate(page, tmp_path):
    values, labels = noise(3000).round(2), np.zeros(3000, int)
    values[1000:1003], labels[1000:1003] = (70, 1722, 60), 1  # found, and worst after its opening
    values[1500:1560] = 80  # false, and becomes collective
    labels[2000:2005] = 1  # missed
    values[200], labels[200] = 90, 1  # too early to count
    lines = [f"{START + row},{values[row]},{labels[row]}" for row in range(3000)]
    lines[2500] = "yesterday,50,1"  # rejected, and so missed
    table, report = tmp_path / "plant.csv", tmp_path / "r.html"
    table.write_text("\n".join(["ts,x,label", *lines]))
    flags = [str(table), "--label", "label", "--detector", "mad"]
    scanned = CliRunner().invoke(scan, [*flags, "--report", str(report)], catch_exceptions=False)
    evaluated = CliRunner().invoke(evaluate, flags, catch_exceptions=False)
    page.goto(report.as_uri())

    counts = json.loads(evaluated.stdout)["event"]
    assert (counts["found"], counts["labelled"], counts["false"]) == (1, 3, 1)
    for name, text in {"found": "1 of 3", "missed": "2", "false": "1", "rejected": "1"}.items():
        expect(figure(page, name)).to_have_text(text)
    verdicts = page.locator(".incidents :is(.chip.found, .chip.missed, .chip.false)")
    expect(verdicts).to_have_text(["found", "false", "missed", "missed"])
    plot = painted(page, "Chart of x")
    assert min(x for x, _ in outline(plot, "missed")) == pytest.approx(START + 2000, abs=5)
    assert outline(plot, "found") and outline(plot, "noise")

    alerts = [json.loads(line) for line in scanned.stdout.splitlines()]
    assert {alert["kind"] for alert in alerts} == {"point", "collective"}
    assert "3 incidents (3 point)" in scanned.stderr
    expect(figure(page, "point")).to_have_text("3")
    expect(figure(page, "collective")).to_have_text("0")
    row = page.locator(".incidents tr", has_text="x is 70")
    expect(row).to_contain_text("at worst, x was 1722")
    peak = float(row.locator(".peak").inner_text().replace(",", ""))
    assert peak == pytest.approx(max(alert["peak"] for alert in alerts), rel=0.005)
    expect(page.locator(".remarks li").first).to_be_visible()
    expect(page.locator(".remarks")).to_contain_text("first at row 2500")

    page.get_by_text("labelled rows 2,000 to 2,004").click()
    expect(page.locator(".chosen")).to_contain_text("missed")
    assert START + 1800 < shown(plot)[0] < START + 2000 < shown(plot)[1] < START + 2200


def test_a_file_that_could_not_be_scanned_is_named(page, tmp_path):
    (bad := tmp_path / "bad.csv").write_bytes(b"\x1f\x8b not gzip")
    (good := tmp_path / "good.csv").write_text("x\n1\n2\n")
    arguments = [str(good), str(bad), "--detector", "mad", "--report", str(tmp_path / "r.html")]
    assert isinstance(CliRunner().invoke(scan, arguments).exception, InputError)
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator(".trouble")).to_contain_text("bad.csv")


def test_times_are_in_the_streams_zone_even_as_its_clocks_go_back(page, tmp_path):
    midnight = datetime(2026, 10, 24, 22, tzinfo=UTC).timestamp()
    values = noise(420)
    values[360:362] = 70, 900
    batch = batch_of(values, times=midnight + 60 * np.arange(420))
    page.goto(report_of(tmp_path / "r.html", batch, timezone="Europe/Berlin").as_uri())
    plot = painted(page, "Chart of x")
    hours = ["00:00Oct 25", "01:00", "02:00", "02:00", "03:00", "04:00", "05:00", "06:00"]
    expect(plot.locator(".xtick")).to_have_text(hours)
    expect(page.locator(".period")).to_have_text("2026-10-25 00:00:00 to 05:59:00 Europe/Berlin")
    expect(page.locator(".incidents")).to_contain_text(
        re.compile(r"\(Europe/Berlin\).*2026-10-25 05:00:00.*at 2026-10-25 05:01:00 Europe/Berlin")
    )
    expect(point_at(plot, 57, 100)).to_contain_text("2026-10-25 00:00:00 Europe/Berlin")


def test_keys_are_in_natural_order_and_long_ones_are_told_apart(page, tmp_path):
    keys = [f"factory/hall-north/line/{'station/' * 6}sensor-{n}/temperature" for n in (1, 10, 2)]
    page.goto(report_of(tmp_path / "r.html", batch_of(noise(3), keys)).as_uri())
    names = page.locator(".entry b")
    expect(names).to_have_text([keys[0], keys[2], keys[1]])
    assert names.evaluate_all("(all) => all.every((b) => b.scrollWidth <= b.clientWidth)")


def test_both_themes_are_legible_and_follow_the_system_and_the_button(page, tmp_path):
    page.emulate_media(color_scheme="dark")
    page.goto(report_of(tmp_path / "r.html", three_pumps()).as_uri())
    looks = ["point", "contextual", "collective", "critical", "found", "missed", "false"]
    painted(page, "Chart of pressure")
    page.locator(".entry").first.evaluate(
        """(entry, looks) => entry.append(...looks.map((look) =>
          Object.assign(document.createElement("span"), { className: `chip ${look}` })))""",
        looks,
    )
    for scheme in ("dark", "light"):
        expect(page.locator("html")).to_have_css("color-scheme", scheme)
        assert outline(painted(page, "Chart of pressure"), "value")
        assert min(contrasts(page.locator(".chip, .note, .score, a, th"))) >= 4.5
        page.get_by_label("Switch between light and dark").click()


def test_on_a_phone_sentences_are_whole_a_tap_reads_and_a_pinch_zooms(phone, tmp_path):
    phone.goto(report_of(tmp_path / "r.html", three_pumps()).as_uri())
    story = phone.locator(".incidents td.story")
    story.scroll_into_view_if_needed()
    expect(story).to_be_in_viewport(ratio=1)
    assert story.bounding_box()["width"] > 300
    assert phone.locator(".page").evaluate("(page) => page.scrollWidth") == 390

    plot = painted(phone, "Chart of pressure")
    [(x, y)] = dots(plot, "point")
    plot.tap(position={"x": x + 5, "y": y + 5})
    expect(phone.locator(".tooltip")).to_contain_text("2,291.82")
    expect(phone.locator(".tooltip")).to_be_in_viewport(ratio=1)

    whole = np.ptp(shown(plot))
    pinch(plot, 40, 200)
    assert np.ptp(shown(plot)) == pytest.approx(whole / 5, rel=0.05)
    pinch(plot, 200, 100)
    assert np.ptp(shown(plot)) == pytest.approx(whole * 2 / 5, rel=0.05)
    for _ in range(6):
        assert collisions(plot) == collisions(painted(phone, "Chart of score")) == []
        pinch(painted(phone, "Chart of pressure"), 40, 200)


def test_hostile_names_stay_text(page, tmp_path):
    values = noise(300 * len(HOSTILE))
    values[-len(HOSTILE) :] = 900 - np.arange(len(HOSTILE)) * 150
    batch = batch_of(dict.fromkeys([*HOSTILE[:2], HOSTILE[4]], values), HOSTILE * 300)
    page.goto(report_of(tmp_path / "r.html", batch).as_uri())
    for key in HOSTILE:
        choose(page, key)
    page.keyboard.press("n")
    expect(page.locator(".shares b")).to_have_text(sorted(batch.fields))
    expect(page.locator("h3")).to_have_text([*sorted(batch.fields), "score"])
    expect(point_at(painted(page, f"Chart of {HOSTILE[0]}"), 300, 50)).to_contain_text(HOSTILE[1])
    assert page.locator("img").count() == 0


def test_odd_series_are_drawn(page, tmp_path):
    stray = batch_of(noise(500), "a stray time")
    stray.times[300] = 0
    batches = [
        batch_of([1.0], "one row"),
        batch_of(np.r_[np.zeros(200), 5], "no time", times=np.nan),
        batch_of(np.r_[noise(200), 1e100, -1e100], "one time, huge", times=START),
        batch_of(noise(200) * 1e-30, "tiny"),
        batch_of(noise(200) / 1000 + 1e9, "narrow"),
        batch_of(noise(200), "decades", times=START + 9e6 * np.arange(-200, 0)),
        batch_of({"x": np.r_[noise(100), [np.nan] * 100], "y": noise(200)}, "missing"),
        stray,
    ]
    page.goto(report_of(tmp_path / "r.html", *batches).as_uri())
    for batch in batches:
        choose(page, batch.keys[0])
        plot = painted(page, "Chart of x")
        assert highest(plot) == np.nanmax(batch.values[:, 0]) and collisions(plot) == []
        expect(point_at(plot, 200, 50)).to_contain_text("x")
    assert shown(plot) == pytest.approx((START, START + 500), abs=10)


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
    drawn = [y for _, y in outline(painted(page, "Chart of x"), "value")]
    assert (min(drawn), max(drawn)) == (-99, 99)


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
    expect(point_at(plot, *dots(plot, "point")[0])).to_contain_text("event 150 · row 950")
    plot.press("+"), plot.press("+"), plot.press("ArrowLeft")
    assert shown(plot)[1] < 150 and collisions(plot) == []
    expect(plot.locator(".ytick")).to_contain_text(["1", "100"])


def test_a_fleet_incident_comes_first_and_names_its_members(page, tmp_path):
    keys = [f"k{i}" for i in range(40)]
    batch = batch_of(np.r_[noise(40 * 200), [500] * 40], keys * 201)
    page.goto(report_of(tmp_path / "r.html", batch).as_uri())
    expect(page.locator(".incidents .chip")).to_have_text(["critical", "fleet"])
    expect(page.locator(".charts")).to_be_hidden()
    page.keyboard.press("n")
    expect(page.locator(".members a")).to_have_text(keys)
    page.locator(".members").get_by_text("k17").click()
    assert dots(painted(page, "Chart of x"), "point")
