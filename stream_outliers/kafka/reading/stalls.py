"""Noticing partitions that have messages and yield none, and failures of the consumer."""

import logging
import time

from stream_outliers.kafka.clients.interface import BrokerError, Partition
from stream_outliers.kafka.context import Context

log = logging.getLogger(__name__)

_STALL_SECONDS = 5.0
_FAILURE_COUNTS_SECONDS = 60.0


class Stalls:
    """Only empty polls show a stall: a partition may just be waiting its turn."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._since: dict[
            Partition, tuple[int, float]
        ] = {}  # a position, and when it was first seen
        self._empty_at = self._failed_at = -_FAILURE_COUNTS_SECONDS
        self._failure = ""
        self._problem: str | None = None

    def note_empty_poll(self) -> None:
        self._empty_at = time.monotonic()

    def note_failure(self, error: BrokerError) -> None:
        now = time.monotonic()
        if str(error) != self._failure or now - self._failed_at > _FAILURE_COUNTS_SECONDS:
            log.warning("Kafka consumer: %s", error)
        self._failure, self._failed_at = str(error), now

    def check(self, now: float, ends: dict[Partition, int]) -> None:
        before, self._since = self._since, {}
        for at, state in self._context.states.items():
            if state.fetching and state.position < ends.get(at, 0):
                position, since = before.get(at, (-1, now))
                self._since[at] = state.position, since if position == state.position else now
        last_chance = max(self._empty_at, self._failed_at)
        stalled = [
            at for at, (_, since) in self._since.items() if last_chance > since + _STALL_SECONDS
        ]
        problem = None
        if stalled:
            is_recent = now - self._failed_at < _FAILURE_COUNTS_SECONDS
            cause = self._failure if is_recent else "its messages do not arrive"
            problem = f"cannot read {min(stalled)}: {cause}"
            if problem != self._problem:
                log.error("%s", problem)
        self._problem = problem
        self._context.observer.condition("reading", problem)
