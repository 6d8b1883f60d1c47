"""The live page in a browser."""

import re
from types import SimpleNamespace
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

from stream_outliers.alert import closed
from stream_outliers.observe.live import LiveFeed, LivePage, feed
from tests.brokers import wait_for
from tests.events import START, noise
from tests.pages.feeding import Worker
from tests.pages.looking import (
    HOSTILE,
    address,
    collisions,
    dots,
    figure,
    highest,
    outline,
    painted,
    point_at,
    section,
    shown,
)

LAST_DATA = re.compile(r"Last data \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC, .* ago")


def spike(worker, key, height=500, then=0):
    """Warm a key up, and open an incident. It ends if enough events follow."""
    return worker.send(np.r_[noise(300), height, noise(then, 1)], key)[0]


def refreshed(page):
    """Wait until the page has shown what the workers know now."""
    for _ in range(2):
        page.wait_for_event("request", lambda request: "api/overview" in request.url)


def test_an_incidents_chart_follows_it_to_its_worst_and_to_its_end(page, live):
    live.watch((worker := Worker(new_baseline=False)).feed)
    page.goto(live.url)
    expect(page.locator("nav")).to_contain_text("No events yet")
    worker.send(noise(600, level=60), ["pump-1", "pump-2"] * 300)
    expect(page.locator("h2")).to_have_text("pump-1")
    assert address(page) == {"stream": "pumps", "key": "pump-1"}
    expect(page.locator(".streams tbody tr")).to_contain_text(re.compile("pumps.*600"))

    worker.send(np.r_[80.25, noise(50, level=80)], "pump-2")
    section(page, "Open incidents").click()
    expect(page.locator(".chosen")).to_contain_text(re.compile("open.*x is 80.25"))
    plot = painted(page, "Chart of x")
    expect(point_at(plot, *dots(plot, "point")[0])).to_contain_text(re.compile("80.25.*expected"))

    for level in (80, 80, 80, 200):
        worker.send(noise(1000, level=level), "pump-2")
    wait_for(lambda: highest(plot) > 200)
    worker.send(noise(1000, level=60), "pump-2")
    expect(page.locator(".chosen")).to_contain_text("recovered")
    levels = [round(y, -1) for _, y in outline(plot, "value")]
    assert list(dict.fromkeys(levels)) == [60, 80, 200] and levels[-1] == 60


def test_blindness_shows_while_paused_and_scrolled_down(page, monkeypatch):
    problems, worker = [], Worker()
    monkeypatch.setattr(feed, "STALE_SECONDS", 1e6)
    live, banner = LivePage(0, lambda: problems), page.locator(".banner")
    live.watch(worker.feed)
    worker.send(dict.fromkeys("abcd", np.r_[noise(300), 500]))
    with live.serving() as url:
        page.goto(url)
        expect(page.locator("h1")).to_have_text("Live")
        expect(page.locator("header")).to_contain_text(LAST_DATA)
        expect(banner).to_be_hidden()

        worker.lag, worker.delay = 50_000, 600
        worker.send([50], "late")
        expect(banner).to_contain_text("Incomplete: pumps is 50,000 messages and 10 min behind")

        problems.append("cannot reach Kafka")
        worker.hand_over()
        expect(banner).to_contain_text("Not live: cannot reach Kafka")
        refreshed(page)
        expect(figure(page, "open, last known")).to_have_text("1")
        expect(section(page, "Open incidents")).to_have_count(1)
        problems.clear()
        expect(banner).to_contain_text("holds no partition of pumps")

        page.get_by_text("Pause").click()
        page.locator(".incidents").scroll_into_view_if_needed()
        monkeypatch.setattr(feed, "STALE_SECONDS", 0)
        expect(banner).to_contain_text("a worker is held up")
    expect(banner).to_contain_text("the daemon does not answer")
    expect(banner).to_contain_text(LAST_DATA)
    expect(banner).to_be_in_viewport(ratio=1)
    expect(page).to_have_title(re.compile("Not live"))


def test_what_was_open_stays_listed_while_a_worker_is_silent_or_starting(page, live):
    spike(worker := Worker(), "pump-1")
    live.watch(source := SimpleNamespace(overview=worker.feed.overview, chart=lambda *_: None))
    page.goto(live.url)
    still_open, banner = section(page, "Open incidents"), page.locator(".banner")
    expect(still_open).to_have_count(1)

    def is_last_known(why):
        expect(banner).to_contain_text(why)
        refreshed(page)
        expect(still_open).to_contain_text(["pump-1"])
        expect(figure(page, "open, last known")).to_have_text("1")
        expect(banner).to_contain_text(LAST_DATA)

    source.overview = lambda search: None
    is_last_known("no answer from 1 worker")
    live.problems.append("starting")
    source.overview = LiveFeed().overview
    is_last_known("starting")

    source.overview = Worker().feed.overview
    live.problems.clear()
    expect(figure(page, "open incidents")).to_have_text("0")
    expect(still_open).to_have_count(0)


def test_an_incident_that_is_closed_from_outside_is_dated_by_its_closing(page, live, worker):
    worker.feed.alerted([closed(spike(worker, "pump-1"), "expired")])
    [incident] = worker.feed.overview("").ended
    incident.heard = START + 86_400
    page.goto(live.url)
    expect(section(page, "Ended lately")).to_contain_text(re.compile("expired.*ended 2027-01-16"))


def test_ended_incidents_are_listed_by_their_end_though_they_opened_before_a_restart(page, live):
    earlier = Worker()
    spike(earlier, "oldest")
    live.watch((worker := earlier.hand_over()).feed)
    page.goto(live.url)
    expect(page.locator("details").last).to_contain_text("0 of 1No events since the start.")
    for number in range(12):
        spike(worker, f"k{number}", then=100)
    expect(section(page, "Open incidents")).to_contain_text(["oldest"])
    page.get_by_label("Find a key").fill("k1")
    expect(page.locator("details").first).to_contain_text("0 of 1None matches the search.")
    page.get_by_label("Find a key").clear()
    worker.send(noise(100), "oldest")
    ended = section(page, "Ended lately")
    expect(ended.locator("b")).to_have_text(["oldest", *(f"k{n}" for n in range(11, -1, -1))])
    expect(ended.first).to_contain_text(re.compile("recovered.*x is 500"))


def test_the_address_the_heading_and_the_search_name_the_same_thing(page, live, worker):
    spike(worker, "pump-10")
    first = spike(worker, "pump-1", 600, then=100)
    second = spike(worker, "pump-1", 700, then=100)
    worker.send(noise(2), ["a-pump-1", "pump-2"])
    page.goto(live.url)
    expect(section(page, "Keys").locator("b")).to_have_text(
        ["a-pump-1", "pump-1", "pump-2", "pump-10"]
    )
    expect(page.locator("h2")).to_have_text("pump-10")
    page.keyboard.type("/pump-1\n")
    expect(page.locator("h2")).to_have_text("pump-1")
    assert address(page) == {"stream": "pumps", "key": "pump-1"}

    def is_chosen(alert):
        expect(page.locator(".chosen")).to_contain_text(alert.summary)
        expect(page.locator(".entry[aria-current=true]")).to_contain_text(alert.summary)
        assert address(page)["incident"] == alert.incident

    for key, alert in [("n", first), ("n", second), ("p", first)]:
        page.keyboard.press(key)
        is_chosen(alert)
    page.locator(".incidents td.story").last.click()
    is_chosen(second)


def test_a_zoom_that_touches_now_follows_it_and_another_stays(page, live, worker):
    worker.send(noise(600))
    page.goto(live.url)
    plot = painted(page, "Chart of x")
    edge = {"x": plot.bounding_box()["width"] - 10, "y": 50}
    plot.drag_to(plot, source_position={"x": 600, "y": 50}, target_position=edge)
    width = np.ptp(shown(plot))
    worker.send(noise(300))
    wait_for(lambda: shown(plot)[1] >= START + 899)
    assert np.ptp(shown(plot)) == pytest.approx(width) and width < 250

    plot.press("ArrowLeft")
    past = shown(plot)
    worker.send(noise(300))
    refreshed(page)
    assert shown(plot) == pytest.approx(past, abs=0.01)


def test_a_refresh_keeps_focus_a_click_and_sideways_scroll(phone, live, worker):
    spike(worker, "pump-1")
    phone.goto(live.url)
    streams, entry = phone.locator(".streams .scroll"), section(phone, "Open incidents").last
    expect(entry).to_contain_text("pump-1")
    streams.evaluate("(table) => (table.scrollLeft = 120)")
    entry.focus()
    spike(worker, "pump-2", 9000)
    expect(section(phone, "Open incidents").locator("b")).to_have_text(["pump-2", "pump-1"])
    expect(entry).to_be_focused()
    assert streams.evaluate("(table) => table.scrollLeft") == 120

    section(phone, "Open incidents").first.hover()
    phone.mouse.down()
    spike(worker, "pump-3", 90_000)
    refreshed(phone)
    phone.mouse.up()
    expect(phone.locator(".chosen")).to_contain_text("x is 9000")
    expect(phone.locator(".chosen")).to_be_in_viewport(ratio=1)
    assert collisions(painted(phone, "Chart of x")) == []
    assert phone.locator(".page").evaluate("(page) => page.scrollWidth") == 390


def test_the_gravest_come_first_and_the_counts_agree(page, live):
    live.watch((worker := Worker(field={"y": {"max": 0}})).feed)
    keys = [f"k{number}" for number in range(120)]
    worker.send(noise(120 * 200), keys * 200)
    worker.send([5000] * 120, keys)
    worker.send({"y": [1]}, "limited")
    page.goto(live.url)
    incidents = section(page, "Open incidents")
    expect(incidents.locator(".chip:not(.critical)")).to_have_text(
        ["fleet", "limit", *["extreme"] * 98]
    )
    expect(figure(page, "open incidents")).to_have_text("122")
    expect(page.locator("summary").first).to_contain_text("100 of 122")
    incidents.first.click()
    expect(page.locator(".members a")).to_have_text(keys[:100])


def test_hostile_keys_stay_text_and_can_be_linked_to(page, live, worker):
    worker.send({HOSTILE[0]: np.r_[noise(1000), [900] * 5]}, HOSTILE * 201)
    for key in HOSTILE:
        page.goto(f"{live.url}/#{urlencode({'stream': 'pumps', 'key': key})}")
        expect(page.locator("h2")).to_have_text(key)
        expect(page.locator(".incidents")).to_contain_text(f"{HOSTILE[0]} is 900")
    assert page.locator("img").count() == 0
