"""Which topics this worker asks the group for."""

import time
from collections.abc import Collection

from stream_outliers.kafka.clients.broker_lookups import look_at_inputs
from stream_outliers.kafka.clients.interface import BrokerError, Browser, Listener, Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.processes.settings import read_topics
from stream_outliers.kafka.tasks import Task, pause, result_of

_RETRY_SECONDS = 1.0


class Subscription:
    """Kafka hands a static member its old partitions, whatever has changed since (KAFKA-12759).

    Only a change of subscription has the group share them out anew. If that is needed, we make a
    detour: for one join we ask for the alerts topic too, and read nothing of it.
    """

    def __init__(self, context: Context, listener: Listener) -> None:
        self._context, self._listener = context, listener
        self._topics: list[str] = []
        self._has_joined = False
        self._review: Task | None = None
        self._detour_ends = 0.0  # at the latest

    @property
    def is_settled(self) -> bool:
        return self._has_joined and not self._review and time.monotonic() > self._detour_ends

    def step(self) -> None:
        if self._review and next(self._review, True):
            self._review = None
        config = self._context.config
        topics = read_topics(config)
        if time.monotonic() < self._detour_ends:
            topics = [*topics, str(config.kafka.alerts_topic)]
        if topics != self._topics:
            self._topics = topics
            self._context.member.subscribe(topics, self._listener)

    def note_join(self, partitions: list[Partition]) -> None:
        kafka = self._context.config.kafka
        is_inherited = kafka.is_static and kafka.has_classic_groups and not self._has_joined
        self._review = self._review_inherited(set(partitions)) if is_inherited else None
        self._has_joined, self._detour_ends = True, 0.0

    def _review_inherited(self, partitions: set[Partition]) -> Task:
        context = self._context
        while True:
            try:
                asking = context.lookups.ask(_is_outdated, partitions, self._topics)
                if (yield from result_of(asking)):
                    self._detour_ends = time.monotonic() + context.config.kafka.session_timeout
                return
            except BrokerError:
                yield from pause(_RETRY_SECONDS)


def _is_outdated(browser: Browser, ours: set[Partition], topics: Collection[str]) -> bool:
    found = look_at_inputs(browser, topics, only=()).topics
    if found.keys() != {partition.topic for partition in ours}:
        return True
    # Whoever is given a partition commits it at once, so one without a commit has no owner.
    others = {at for each in found.values() for at in each.topic.partitions} - ours
    return bool(others) and len(browser.committed(others)) < len(others)
