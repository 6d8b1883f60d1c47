"""Alerts, partial windows and dead letters on their way to the brokers."""

import logging
import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from stream_outliers.events import Observer
from stream_outliers.kafka.clients.interface import BrokerError, Outgoing, Partition, Sender

log = logging.getLogger(__name__)

MAX_MESSAGES = 10_000
MAX_BYTES = 32 << 20
_RETRY_SECONDS = 0.5
_DEAD_LETTER_ATTEMPTS = 3


@dataclass(eq=False, slots=True)
class _Pending:
    number: int
    message: Outgoing
    partition: Partition
    dead_at: int | None  # for a dead letter, the offset of the original
    failures: int = 0

    @property
    def lane(self) -> tuple[str, bytes | None]:
        return self.message.topic, self.message.key


class SendQueue:
    """Sends each alert until it is acknowledged.

    A key has one alert in flight at a time. A refusal can therefore never let a `resolved`
    overtake its `open`.
    """

    def __init__(self, sender: Sender, observer: Observer) -> None:
        self._sender, self._observer = sender, observer
        self.posted = 0
        self.brokers_reachable = True  # if not, a dead letter's failures are not held against it
        self._clear()

    def _clear(self) -> None:
        self._pending: dict[int, _Pending] = {}
        self._lanes: dict[tuple[str, bytes | None], deque[_Pending]] = {}
        self._ready: list[_Pending] = []
        self._refused: list[_Pending] = []
        self._failing: set[_Pending] = set()
        self._retry_at = 0.0
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._pending)

    @property
    def full(self) -> bool:
        """Reading must stop. What the last poll brings is still taken."""
        return len(self._pending) >= MAX_MESSAGES or self._bytes >= MAX_BYTES

    @property
    def is_queued_behind(self) -> bool:
        """Whether messages wait only for the reports of earlier ones."""
        return len(self._pending) > len(self._lanes) and not self._failing

    def post(self, message: Outgoing, partition: Partition, dead_at: int | None = None) -> None:
        self.posted += 1
        self._enqueue(_Pending(self.posted, message, partition, dead_at))

    def oldest_waiting(self) -> dict[Partition, int]:
        """For each input partition, the value that `posted` took with its oldest undelivered."""
        return {entry.partition: entry.number for entry in reversed(self._pending.values())}

    def pump(self, wait: float = 0.0) -> None:
        """Take the delivery reports, and send what they make possible."""
        if not self._pending:
            if wait:
                time.sleep(wait)
            return
        self._send_ready()
        self._sender.poll(wait)
        if self._refused and time.monotonic() >= self._retry_at:
            self._ready += self._refused
            self._refused, self._retry_at = [], time.monotonic() + _RETRY_SECONDS
        self._send_ready()

    def discard(self, partitions: Collection[Partition]) -> None:
        """Stop sending for these partitions. Their next owner raises the same alerts."""
        if any(entry.partition in partitions for entry in self._pending.values()):
            self._sender.abandon()
            kept = [each for each in self._pending.values() if each.partition not in partitions]
            self._clear()
            self._observer.condition("delivery", None)
            for entry in kept:
                self._enqueue(entry)

    def _enqueue(self, entry: _Pending) -> None:
        self._pending[entry.number] = entry
        self._bytes += len(entry.message.value or b"")
        if entry.dead_at is None:
            lane = self._lanes.setdefault(entry.lane, deque())
            lane.append(entry)
            if len(lane) > 1:
                return
        self._ready.append(entry)

    def _send_ready(self) -> None:
        ready, self._ready = self._ready, []
        for entry in ready:
            report = self._report_alert if entry.dead_at is None else self._report_dead_letter
            self._sender.send(entry.message, partial(report, entry))

    def _report_alert(self, entry: _Pending, error: BrokerError | None) -> None:
        if error is not None:
            what = "partial windows" if entry.message.is_internal else "alerts"
            problem = f"cannot deliver {what} to '{entry.message.topic}': {error}"
            log.error("%s; trying again, and committing nothing past them", problem)
            self._observer.happened("delivery_failed")
            self._observer.condition("delivery", problem)
            self._failing.add(entry)
            self._refused.append(entry)
            return
        self._finish(entry)
        if not entry.message.is_internal:
            self._observer.happened("alert_delivered")
        lane = self._lanes[entry.lane]
        lane.popleft()
        if lane:
            self._ready.append(lane[0])
        else:
            del self._lanes[entry.lane]
        if entry in self._failing:
            self._failing.remove(entry)
            if not self._failing:
                log.info("alerts are being delivered again")
                self._observer.condition("delivery", None)

    def _report_dead_letter(self, entry: _Pending, error: BrokerError | None) -> None:
        if error is None:
            self._finish(entry)
            self._observer.happened("dead_letter_delivered")
            return
        entry.failures += self.brokers_reachable
        if entry.failures < _DEAD_LETTER_ATTEMPTS:
            (self._ready if self.brokers_reachable else self._refused).append(entry)
            return
        self._finish(entry)
        self._observer.happened("dead_letter_failed")
        log.error(
            "gave up on the dead letter for %s offset %d, which '%s' refused: %s",
            entry.partition, entry.dead_at, entry.message.topic, error,
        )  # fmt: skip

    def _finish(self, entry: _Pending) -> None:
        del self._pending[entry.number]
        self._bytes -= len(entry.message.value or b"")
