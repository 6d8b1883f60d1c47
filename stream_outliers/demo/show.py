"""The demo from start to end, and the simulator on its own."""

import logging
import time
from collections import Counter
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from stream_outliers.alert import Alert
from stream_outliers.config.kafka import KafkaSettings, StateSettings
from stream_outliers.config.observe import ObserveSettings
from stream_outliers.config.root import Config
from stream_outliers.config.stream import Stream
from stream_outliers.demo.child import ChildDaemon
from stream_outliers.demo.feeds import Feed, FleetFeed
from stream_outliers.demo.fleet import step_at
from stream_outliers.demo.screen import Screen
from stream_outliers.demo.topics import AlertReader, EventWriter
from stream_outliers.errors import InputError
from stream_outliers.kafka.clients.connect import open_client, sample
from stream_outliers.kafka.clients.interface import Client
from stream_outliers.kafka.delivery.announced_incidents import raised_at
from stream_outliers.kafka.embedded import EmbeddedBroker
from stream_outliers.kafka.processes.signals import Requests

log = logging.getLogger(__name__)

_TURN_SECONDS = 0.04
_GROUP = "stream-outliers-demo"


class _Show:
    """A broker, a daemon and a screen, which all end with `parts`."""

    def __init__(self, feed: Feed, observe: ObserveSettings, parts: ExitStack) -> None:
        self._feed = feed
        self._screen = parts.enter_context(Screen())
        self._opened: list[Alert] = []
        self._open: set[str] = set()
        topic, alerts_topic = feed.stream.topic, f"{feed.stream.topic}.alerts"
        broker = parts.enter_context(EmbeddedBroker())
        broker.create_topic(topic, feed.partitions)
        broker.create_topic(alerts_topic)
        self._kafka_address = f"{broker.address}, topics {topic} and {alerts_topic}"

        kafka = KafkaSettings(
            brokers=broker.address,
            group=_GROUP,
            alerts_topic=alerts_topic,
            options={"fetch.wait.max.ms": 10},  # this broker lets an empty fetch run its full time
        )
        self._topics_read = [topic]
        if feed.stream.is_windowed:
            self._topics_read.append(kafka.windows_topic(feed.stream.name))
            broker.create_topic(self._topics_read[-1])
        client = open_client(kafka, _GROUP)
        self._writer = parts.enter_context(closing(EventWriter(client, topic)))
        self._browser = parts.enter_context(closing(client.browser()))
        self._alerts = parts.enter_context(closing(AlertReader(broker.address, alerts_topic)))
        feed.send_history(self._writer)

        folder = Path(parts.enter_context(TemporaryDirectory(prefix="stream-outliers-demo-")))
        state = StateSettings(location=str(folder / "state"))
        config = Config(kafka=kafka, state=state, observe=observe, stream=(feed.stream,))
        self._daemon = parts.enter_context(closing(ChildDaemon(config, folder, self._screen.note)))

    def play(self, seconds: float | None, requests: Requests) -> None:
        """Run for `seconds` once ready, or else until the feed ends."""
        feed, screen, daemon = self._feed, self._screen, self._daemon
        while not daemon.is_ready():
            if requests.stop:
                return
            daemon.check()
            time.sleep(_TURN_SECONDS)
        addresses = {"live page": daemon.live_url, "metrics": daemon.metrics_url}
        screen.welcome(feed.introduction, addresses | {"Kafka": self._kafka_address})

        started = time.monotonic()
        deadline = started + (seconds or float("inf"))
        while not (requests.stop or feed.is_finished) and time.monotonic() < deadline:
            for remark in feed.advance(self._writer, time.monotonic() - started, self._read_so_far):
                screen.remark(*remark)
            self._turn()
        # An offset is committed only once the alerts before it are in their topic.
        for topic in self._topics_read:
            while not requests.stop and not self._is_committed(topic):
                self._turn()
        self._show(self._alerts.read_rest())
        while seconds and not requests.stop and time.monotonic() < deadline:
            screen.status("the live page and the metrics stay up; Ctrl-C stops")
            time.sleep(_TURN_SECONDS)
        screen.farewell(f"{self._tally()} {feed.conclusion(self._opened)}")

    def _turn(self) -> None:
        self._daemon.check()
        self._show(self._alerts.read(_TURN_SECONDS))
        self._screen.status(f"{self._writer.sent:,} events, {len(self._open)} open; Ctrl-C stops")

    def _show(self, alerts: list[Alert]) -> None:
        # The topic keeps only each key's alerts in order.
        for alert in sorted(alerts, key=raised_at):
            self._screen.alert(self._feed.when(alert), alert, self._feed.recent_values(alert))
            if alert.status == "open":
                self._opened.append(alert)
            if alert.status == "resolved" or alert.standalone:
                self._open.discard(alert.incident)
            else:
                self._open.add(alert.incident)

    def _read_so_far(self) -> int:
        metrics = self._daemon.metrics()
        return sum(metrics[f"{name}_total"] for name in ("events", "rejections", "unwatched"))

    def _is_committed(self, topic: str) -> bool:
        ends = self._browser.ends(self._browser.partitions(topic))
        commits = self._browser.committed(ends)
        return sum(commit.offset for commit in commits.values()) >= sum(ends.values())

    def _tally(self) -> str:
        kinds = Counter(alert.kind for alert in self._opened)
        by_kind = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items()) or "none"
        return f"{self._writer.sent:,} events. Incidents: {by_kind}."


def play(feed: Feed, observe: ObserveSettings, seconds: float | None, requests: Requests) -> None:
    """Send the feed through an embedded broker and the daemon, and show the incidents."""
    with ExitStack() as parts:
        _Show(feed, observe, parts).play(seconds, requests)


def simulate(
    kafka: KafkaSettings, stream: Stream, seconds: float | None, requests: Requests
) -> None:
    """Send the fleet's events to a cluster, going on from where its topic ends."""
    client = open_client(kafka, _GROUP)
    with closing(client.browser()) as browser:
        browser.create_topic(stream.topic)
    feed = FleetFeed(stream, _next_step(client, stream.topic))
    with closing(EventWriter(client, stream.topic)) as writer:
        feed.send_history(writer)
        log.info("sending the fleet's events to '%s' at %s", stream.topic, kafka.brokers)
        started = time.monotonic()
        while not requests.stop and (elapsed := time.monotonic() - started) < (seconds or 1e18):
            for when, what in feed.advance(writer, elapsed, lambda: writer.sent):
                log.info("%s  %s", when, what)
            time.sleep(_TURN_SECONDS)


class _PumpEvent(msgspec.Struct, forbid_unknown_fields=True):
    ts: datetime
    device: str
    temperature: float
    pressure: float


def _next_step(client: Client, topic: str) -> int:
    latest = [payload for records in sample(client, topic, 100) for payload in records.payloads()]
    try:
        events = [msgspec.json.decode(payload or b"", type=_PumpEvent) for payload in latest]
        return max((step_at(event.ts) + 1 for event in events), default=0)
    except (msgspec.DecodeError, TypeError):
        raise InputError(f"'{topic}' holds other data: give the simulator its own topic") from None
