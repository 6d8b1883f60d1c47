"""Windows, and a member against its group, in a report and on the live page."""

import numpy as np
from click.testing import CliRunner
from playwright.sync_api import expect

from stream_outliers.cli.scan import scan
from stream_outliers.formats.objects import ObjectReader
from stream_outliers.observe.live import LiveFeed
from stream_outliers.windows.local import local_stream
from tests.events import stream_of
from tests.pages.looking import figure, outline, painted
from tests.windows.streams import at, machines, orders


def report_of(table, folder, *flags):
    table.to_csv(folder / "in.csv", index=False)
    arguments = [folder / "in.csv", *flags, "--report", folder / "report.html"]
    CliRunner().invoke(scan, list(map(str, arguments)), catch_exceptions=False)
    return (folder / "report.html").as_uri()


def a_dip_and_a_common_spike():
    load = np.arange(10.0, 80, 10) + np.random.default_rng(0).normal(0, 0.2, (600, 7))
    load[400:420, 5] -= 8
    load[500] += 100
    return machines(at(0) + 60.0 * np.arange(600), load)


def test_windows_are_drawn_as_steps(page, tmp_path):
    page.goto(report_of(orders(0.5, {"a": 100}), tmp_path, "--every", "15m", "--ignore", "total"))
    plot = painted(page, "Chart of count")
    expect(page.locator(".legend")).to_contain_text("windows of 15 min")
    expect(figure(page, "windows")).to_have_text(str(len(outline(plot, "value"))))
    corners = [x for x, _ in outline(plot, "band")]
    assert corners[1] == corners[2] == corners[0] + 900


def test_a_member_is_drawn_against_its_group_which_has_a_chart_of_its_own(page, tmp_path):
    page.goto(report_of(a_dip_and_a_common_spike(), tmp_path, "--key", "machine", "--peers", "all"))
    page.locator(".entry", has_text="m5").first.click()
    expect(page.locator(".legend")).to_contain_text("its group")
    plot = painted(page, "Chart of load")
    assert abs(np.median([y for _, y in outline(plot, "muted")]) - 40) < 1
    page.locator(".entry", has_text="across all keys, load is 1").first.click()
    expect(page.locator(".legend")).not_to_contain_text("its group")
    assert max(y for _, y in outline(painted(page, "Chart of load"), "value")) > 139


def test_the_live_page_has_the_same():
    stream, feed = stream_of("auto", key="machine", peers="all"), LiveFeed()
    local, [batch] = (
        local_stream(stream, "t"),
        ObjectReader(stream).read_columns(a_dip_and_a_common_spike()),
    )
    feed.configured([stream])
    for windows, trace, alerts in local.take(batch, trace=True):
        if trace:
            feed.traced("t", windows, trace)
        feed.alerted(alerts)
    [load], group = (
        feed.chart("t", "m5", None).fields,
        feed.chart("t", "all keys\xa0(group)", None),
    )
    assert abs(np.median(load.peers) - 40) < 1 < abs(np.median(load.value) - 40)
    assert [incident.summary[:15] for incident in group.incidents] == ["across all keys"]
