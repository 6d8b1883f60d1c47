"""The topic of expectations: a compacted one beside the alerts, which every worker reads whole."""

import logging
import time
from concurrent.futures import Future
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import msgspec

from stream_outliers.config.kafka import KafkaSettings
from stream_outliers.engine.incidents.expectation import Expectation
from stream_outliers.kafka.clients.interface import (
    BrokerError,
    Browser,
    Client,
    DeniedError,
    MissingTopicError,
    Outgoing,
    Partition,
)

if TYPE_CHECKING:
    from stream_outliers.kafka.context import Context

log = logging.getLogger(__name__)

POLL_SECONDS = 2.0
_DENIED_POLL_SECONDS = 60.0  # a broker logs each refusal
_SEND_SECONDS = 20.0
_LONGEST_STEM = 240

_decode = msgspec.json.Decoder(Expectation).decode

Logs = dict[Partition, range]


def topic_of(settings: KafkaSettings) -> str:
    return f"{str(settings.alerts_topic)[:_LONGEST_STEM]}.expected"


def read_expectations(browser: Browser, topic: str) -> dict[str, Expectation]:
    """By incident, with those that were taken back."""
    return _read_if_changed(browser, topic, None)[1] or {}


def _read_if_changed(
    browser: Browser, topic: str, known: Logs | None
) -> tuple[Logs, dict[str, Expectation] | None]:
    try:
        logs = browser.spans(browser.partitions(topic))
    except MissingTopicError:
        logs = {}
    if logs == known:
        return logs, None
    found: list[Expectation] = []
    for records in browser.read(logs):
        for payload in records.payloads():
            with suppress(msgspec.DecodeError):
                found.append(_decode(payload or b""))
    # By time, as a topic that gained partitions may hold an incident on two.
    return logs, {each.incident: each for each in sorted(found, key=lambda each: each.made)}


def write_expectation(client: Client, browser: Browser, expectation: Expectation) -> None:
    """Returns once the brokers have it."""
    topic, reports = topic_of(client.settings), list[BrokerError | None]()
    browser.create_topic(topic, compacted=True)
    message = Outgoing(topic, expectation.incident.encode(), msgspec.json.encode(expectation), [])
    with closing(client.sender()) as sender:
        sender.send(message, reports.append)
        deadline = time.monotonic() + _SEND_SECONDS
        while not reports and time.monotonic() < deadline:
            sender.poll(0.1)
        if error := (reports[0] if reports else BrokerError(f"'{topic}' did not answer")):
            raise error


class ExpectationFeed:
    """Keeps a worker's engines told. Without the topic, or the right to it, nothing is expected."""

    def __init__(self, context: "Context") -> None:
        self._context, self._topic = context, topic_of(context.config.kafka)
        self._reading: Future[tuple[Logs, dict[str, Expectation] | None]] | None = None
        self._logs: Logs | None = None
        self._expectations: dict[str, Expectation] = {}
        self._told: object = None  # the pipelines that have them; a reload makes others
        self._due, self._problem = 0.0, ""
        self.has_looked = False  # until then, a replay would not hold back what was held back

    def step(self) -> None:
        context = self._context
        if self._reading is None and time.monotonic() >= self._due:
            self._reading = context.lookups.ask(_read_if_changed, self._topic, self._logs)
        elif self._reading is not None and self._reading.done():
            self._due, self.has_looked = time.monotonic() + POLL_SECONDS, True
            try:
                self._take(*self._reading.result())
            except BrokerError as error:
                self._note(error)
            self._reading = None
        if self._told is not context.pipelines:
            self._told = context.pipelines
            for judge in filter(None, (each.judge for each in context.pipelines.values())):
                judge.expect(self._expectations.values())

    def _take(self, logs: Logs, found: dict[str, Expectation] | None) -> None:
        self._logs, self._problem = logs, ""
        if found is not None and found != self._expectations:
            self._expectations, self._told = found, None
            log.info("%d incident(s) are expected", sum(e.stop is None for e in found.values()))

    def _note(self, error: BrokerError) -> None:
        is_denied = isinstance(error, DeniedError)
        self._due += _DENIED_POLL_SECONDS * is_denied
        is_news, self._problem = self._problem != str(error), str(error)
        if is_news and is_denied:  # as it is wherever the command is not used
            log.info("`expected` takes effect only with Read on the topic '%s'", self._topic)
        elif is_news:
            log.warning("cannot read which incidents are expected: %s", error)
