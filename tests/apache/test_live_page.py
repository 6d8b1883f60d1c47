"""The live page through an outage, a rebalance and a restart."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.apache.cluster import free_port
from tests.kafka.daemons import Site, readings
from tests.pages.looking import figure, outline, painted, section

pytestmark = pytest.mark.apache


def test_the_page_never_takes_blindness_for_calm(page, broker, tmp_path):
    port, banner = free_port(), page.locator(".banner")
    still_open = section(page, "Open incidents")

    def send(steps, faulty=()):
        for partition, key in enumerate("ab"):
            broker.send(site.topic, readings(steps, key, [(key, faulty)]), partition=partition)

    def is_live_with(incidents):
        expect(banner).to_be_hidden()
        expect(page.locator("h1")).to_have_text("Live")
        expect(figure(page, "open incidents")).to_have_text(str(incidents))
        expect(still_open).to_have_count(incidents)

    with closing(Site(broker, tmp_path)) as site:
        send(300)
        daemon = site.start("--live", port).ready()
        page.goto(f"http://127.0.0.1:{port}")
        assert len(outline(painted(page, "Chart of x"), "value")) == 300  # only history, so far
        expect(page.locator("header")).to_contain_text("No new data")
        send(range(300, 302), faulty=range(300, 302))
        is_live_with(2)

        broker.faults.kill(1)
        try:
            expect(banner).to_contain_text("Not live")
            expect(page.locator(".streams")).to_contain_text("0 of 2")
            expect(banner).to_contain_text("Last data")
            expect(figure(page, "open, last known")).to_have_text("2")
            expect(still_open).to_have_count(2)
        finally:
            broker.faults.start(1)
        is_live_with(2)

        other = site.start()
        expect(banner).to_contain_text("holds 1 of the 2 partitions")
        expect(section(page, "Moved to another worker")).to_have_count(1)
        expect(figure(page, "open incidents")).to_have_text("1")
        other.ready().stop()
        is_live_with(2)
        expect(section(page, "Moved to another worker")).to_have_count(0)

        daemon.stop()
        expect(banner).to_contain_text("does not answer")
        site.start("--live", port)
        is_live_with(2)
        send(range(302, 400))
        is_live_with(0)
        expect(section(page, "Ended lately")).to_contain_text(["recovered"] * 2)
