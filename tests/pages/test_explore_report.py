import csv

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from stream_outliers.cli.explore import explore
from stream_outliers.offline.explore import report
from tests.pages.looking import HOSTILE, collisions, dots, figure, outline, painted, point_at, shown

MARKED = ["LOF bubbles", "OPTICS reachability plot"]


@pytest.fixture
def report_of(tmp_path):
    def report_of(header, rows, *flags):
        table, target = tmp_path / "table.csv", tmp_path / "report.html"
        with table.open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        arguments = [str(table), "--report", str(target), *flags]
        assert CliRunner().invoke(explore, arguments, catch_exceptions=False).exit_code == 0
        return target.as_uri()

    return report_of


def two_groups(width=3, outlier=-6.0):
    """Row 7 is an outlier in the first field."""
    values = np.random.default_rng(0).random((200, width)) + 5 * (np.arange(200)[:, None] % 2)
    values[7, 0] = outlier
    return values


def ring(plot):
    """The pixel at which the picked row is marked."""
    box, frame = plot.locator(".ring").bounding_box(), plot.bounding_box()
    return [box[at] + box[size] / 2 - frame[at] for at, size in (("x", "width"), ("y", "height"))]


def test_every_figure_marks_the_outlier_and_the_picked_row(page, report_of):
    page.goto(report_of("abc", [*two_groups(), ["", "", "n/a"]]))
    expect(page.locator("tbody tr").first).to_contain_text("a is -6")
    expect(figure(page, "rejected")).to_have_text("1")
    plot = painted(page, "b against a")
    assert dots(plot, "cluster-0") and dots(plot, "cluster-1")
    [(x, y)] = dots(plot, "outlier")
    expect(point_at(plot, x, y + 3)).to_contain_text("row 7 · outlier")
    plot.click(position={"x": x, "y": y + 3})
    expect(page.locator("tbody tr").first).to_have_attribute("aria-current", "true")

    for label in [*MARKED, "PCA biplot", "b against a", "c against a", "c against b"]:
        plot = painted(page, label)
        assert ring(plot) == pytest.approx(dots(plot, "outlier")[0], abs=1), label
    curves = [painted(page, label) for label in ("Histogram of the scores", "k-distance curve")]
    at_the_end = [ring(plot) for plot in curves]
    assert all(x > 0.9 * curves[0].bounding_box()["width"] for x, _ in at_the_end)
    page.locator("tbody tr").last.click()
    assert all(ring(plot)[0] < x for plot, (x, _) in zip(curves, at_the_end, strict=True))


def test_the_figures_agree_on_clusters_and_say_which_line_is_in_use(page, report_of):
    page.goto(report_of(["value"], [[n] for n in (2, 3, 4, 4, 3, 4, 5, 2, 6, 3, 16, 3, 6, 5)]))
    rows, bars = painted(page, "Clusters"), painted(page, "OPTICS reachability plot")
    for colour, size in {"cluster-0": 13, "cluster-1": 0, "noise": 1}.items():
        assert len(dots(rows, colour)) == len(outline(bars, colour)) / 4 == size

    card = page.locator(".card", has_text="Scores and lines")
    for words in ("In use: the quiet line", "MAD in one pass", "MAD with 2T"):
        expect(card).to_contain_text(words)
    expect(card).to_contain_text("MAD is the median absolute deviation")
    expect(card).to_contain_text("2T is two-stage thresholding")


def test_a_wild_value_does_not_flatten_the_figures_unless_asked(page, report_of):
    page.goto(report_of("abc", two_groups(outlier=1e9)))
    plot = painted(page, "b against a")
    assert shown(plot)[1] < 10 and dots(plot, "outlier")[0][0] > plot.bounding_box()["width"] - 30
    page.get_by_label("Show the full range").check()
    assert shown(painted(page, "b against a"))[1] > 1e9


@pytest.mark.parametrize(
    ("width", "flags"),
    [
        (1, "--method iqr"),
        (2, "--method optics"),
        (12, "--method dbscan"),
        (3, "--threshold clever"),
    ],
)
def test_other_shapes_and_methods_are_drawn_from_a_sample_and_fit_a_phone(
    phone, report_of, monkeypatch, width, flags
):
    monkeypatch.setattr(report, "ROWS_DRAWN", 60)
    names = [f"a rather long name for what is only field {i}" for i in range(width)]
    phone.goto(report_of(names, two_groups(width, -30) * 1000, *flags.split()))
    expect(phone.locator("td.story").first).to_be_in_viewport(ratio=1)
    expect(phone.locator("main")).to_contain_text("a random sample")
    for label in phone.locator(".plot").evaluate_all("(all) => all.map((p) => p.ariaLabel)"):
        plot = painted(phone, label)
        assert collisions(plot) == [], label
        assert dots(plot, "outlier") or label not in MARKED
    assert phone.evaluate("document.documentElement.scrollWidth") == 390

    plot = painted(phone, "LOF bubbles")
    x, y = dots(plot, "outlier")[0]
    plot.tap(position={"x": x, "y": y})
    expect(phone.locator(".tooltip")).to_contain_text("outlier")
    expect(plot.locator(".ring")).to_be_visible()


def test_hostile_names_and_cells_stay_text(page, report_of):
    names = ['<a href="x">a</a>', "<b>b</b><br>&amp;", "$x^2$ %{y}"]
    page.goto(report_of([HOSTILE[0], *names], [[HOSTILE[1], *row] for row in two_groups()]))
    expect(page.locator("thead th")).to_contain_text([HOSTILE[0], *names])
    expect(page.locator("tbody tr").first).to_contain_text(HOSTILE[1])
    plot = painted(page, "LOF bubbles")
    expect(point_at(plot, *dots(plot, "value")[0])).to_contain_text(HOSTILE[0])
    assert set(names) <= set(painted(page, "PCA biplot").locator("text").all_text_contents())
    titles = painted(page, f"{names[2]} against {names[0]}").locator(".xtitle, .ytitle")
    expect(titles).to_have_text([names[0], names[2]])
    assert page.locator("img, a").count() == 0
