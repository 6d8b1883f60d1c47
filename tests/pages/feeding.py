"""A live page with workers that need no broker."""

import json
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest

from stream_outliers.engine.engine import Engine
from stream_outliers.events import StreamStatus
from stream_outliers.observe.live import LiveFeed, LivePage, feed
from tests.events import batch_of, stream_of


class Worker:
    """An engine that tells a feed what the daemon's loop would."""

    def __init__(self, **settings):
        stream = stream_of(name="pumps", **settings)
        self.engine, self.feed, self.offset = Engine(stream), LiveFeed(), 0
        self.partitions = self.topic_partitions = 1
        self.lag = self.delay = 0
        self.feed.configured([stream])
        self.report_status()

    def send(self, values, keys="pump-1"):
        batch = batch_of(values, keys, first=self.offset)
        self.offset += len(batch)
        alerts, trace = self.engine.trace(batch)
        self.feed.traced("pumps", batch, trace)
        self.feed.alerted(alerts)
        self.feed.processed("pumps", batch, self.delay)
        self.report_status()
        return alerts

    def report_status(self):
        held = self.engine.stats(), self.engine.open_incidents(), self.partitions
        self.feed.status("pumps", StreamStatus(*held, self.lag, 0.0, self.topic_partitions))

    def hand_over(self):
        """The worker that takes the partition next."""
        heir = Worker()
        heir.offset, self.partitions = self.offset, 0
        heir.engine.load(0, self.engine.save(0))
        self.engine.drop(0)
        heir.report_status(), self.report_status()
        return heir


@pytest.fixture
def live(monkeypatch):
    monkeypatch.setattr(feed, "STALE_SECONDS", 1e6)  # these workers report only when told to
    live = LivePage("127.0.0.1:0", lambda: live.problems)
    live.problems = []
    with live.serving() as live.url:
        yield live


@pytest.fixture
def worker(live):
    worker = Worker()
    live.watch(worker.feed)
    return worker


def fetch(live, path, method="GET", headers=None, **query):
    connection = HTTPConnection(live.url.removeprefix("http://"), timeout=20)
    connection.request(method, f"{path}?{urlencode(query)}", headers=headers or {})
    with connection.getresponse() as response:
        return response.status, json.load(response)
