import json
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.kafka.daemons import Site, readings
from tests.pages.looking import dots, painted


@pytest.mark.parametrize("workers", [1, 2])
def test_a_fault_sent_to_kafka_shows_on_the_daemons_page(page, broker, tmp_path, workers):
    with closing(Site(broker, tmp_path)) as site:
        site.send(readings(400, faults=[("c", [399])]))
        daemon = site.start("--from-beginning", "--live", "0", "--workers", workers).ready()
        [url] = re.findall(r'"live": (".*?")', daemon.log)
        page.goto(json.loads(url))

        expect(page.locator(".entry.calm b")).to_have_text(list("abcd"))
        page.locator(".entry.point").click()
        expect(page.locator(".heading")).to_contain_text("x is 90")
        expect(page.locator("h2")).to_have_text("c")
        expect(page.locator(".incidents")).to_contain_text("x is 90")
        assert dots(painted(page, "Chart of x"), "point")
        assert [daemon.get(path)[0] for path in ("/", "/api/overview")] == [404, 404]
        daemon.stop()
