"""Once a second: how far behind we are, which keys are silent, and what to tell the observer."""

import logging
import math
from concurrent.futures import Future

from stream_outliers.events import StreamStatus
from stream_outliers.kafka.clients.broker_lookups import Inputs, look_at_inputs
from stream_outliers.kafka.clients.interface import BrokerError, Browser, Commit, Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.delivery.announcer import Announcer
from stream_outliers.kafka.processes.settings import input_topics
from stream_outliers.kafka.reading.pipeline import Pipeline
from stream_outliers.kafka.reading.stalls import Stalls

log = logging.getLogger(__name__)

# Only a recent word from the brokers shows that nothing is waiting: an outage silences nobody.
_FRESH_SECONDS = 3.0


def _look(
    browser: Browser, topics: list[str], ours: set[Partition], others: list[Partition]
) -> tuple[Inputs, dict[Partition, Commit]]:
    return look_at_inputs(browser, topics, ours), browser.committed(others) if others else {}


class Progress:
    def __init__(self, context: Context, announcer: Announcer, until_end: bool) -> None:
        self._context, self._announcer = context, announcer
        self.until_end = until_end
        first_ends = Inputs(0.0, context.first_seen, []).ends()
        self._goals = first_ends if until_end else {}  # those not yet reached
        self._looking: Future[tuple[Inputs, dict[Partition, Commit]]] | None = None
        self._seen = Inputs(-math.inf, {}, [])
        self._watermarks: dict[Partition, int] = {}  # at the last tick
        self.stalls = Stalls(context)
        self._problem: str | None = None
        self._is_read = False
        self._cold_keys_told: dict[str, int] = {}

    def has_just_read_to_end(self) -> bool:
        """True once, so that the last commit need not wait for its turn."""
        states = self._context.states
        if self._is_read or not self._goals:
            return False
        self._is_read = all(
            at in states and states[at].position >= goal for at, goal in self._goals.items()
        )
        return self._is_read

    def has_reached_end(self) -> bool:
        """Whether the group has committed the ends that were seen at the start."""
        states = self._context.states.items()
        self._cross_off({at: state.committed for at, state in states if state.committed})
        return not self._goals

    def tick(self, now: float) -> None:
        context = self._context
        self._look_around()
        reading = [partition for partition, state in context.states.items() if state.fetching]
        for partition, position in context.member.positions(reading).items():
            context.states[partition].advance(position)  # past transaction markers
        ends = self._seen.ends() if now - self._seen.taken_at < _FRESH_SECONDS else {}
        self.stalls.check(now, ends)
        # What waits behind an open transaction is not read yet, but its keys are not silent.
        ends = {at: max(end, self._watermarks.get(at, 0)) for at, end in ends.items()}
        self._watermarks = {at: context.member.high_watermark(at) for at in reading}
        for pipeline in context.pipelines.values():
            self._tick_stream(pipeline, ends, now)
        for state in context.states.values():
            self._announcer.settle(state)
        self._announcer.expire_silences(now)

    def existing(self, topics: list[str]) -> list[str]:
        """Those that were there at the latest look."""
        seen = self._seen.topics or self._context.first_seen
        return [topic for topic in topics if topic in seen]

    def made_anew(self) -> set[Partition]:
        """Those of our partitions whose topic has another id by now."""
        seen = self._seen.topics
        return {
            at
            for at, state in self._context.states.items()
            if at.topic in seen
            and state.loaded_at < self._seen.taken_at
            and seen[at.topic].topic.replaces(state.metadata.topic_id)
        }

    def _tick_stream(self, pipeline: Pipeline, ends: dict[Partition, int], now: float) -> None:
        states = self._context.states_of(pipeline.stream.topic)
        caught_up = [
            state.partition.number
            for state in states
            if state.fetching and state.position >= ends.get(state.partition, state.position + 1)
        ]
        alerts = pipeline.engine.tick(now, caught_up)
        self._announcer.publish(pipeline.stream.topic, alerts)
        touched = {alert.source.partition for alert in alerts}
        for state in states:
            if state.partition.number in touched:
                state.note_change()
        seen = (self._seen.topics or self._context.first_seen).get(pipeline.stream.topic)
        status = StreamStatus(
            stats=pipeline.engine.stats(),
            open_incidents=[
                alert
                for state in states
                for alert in state.announced.open.values()
                if alert.stream == pipeline.stream.name
            ],
            partitions=len(states),
            lag=sum(max(state.end - state.position, 0) for state in states),
            snapshot_age=max((now - c.saved_at for c in states if c.changed), default=0.0),
            topic_partitions=len(seen.topic.partitions) if seen else 0,
        )
        self._context.observer.status(pipeline.stream.name, status)
        self._tell_of_cold_keys(pipeline.stream.name, status.stats.never_warmed)

    def _tell_of_cold_keys(self, stream: str, count: int) -> None:
        if count > 2 * self._cold_keys_told.get(stream, 0):
            self._cold_keys_told[stream] = count
            log.warning(
                "%s: %d key(s) expired or were evicted before they finished warming up; if they "
                "report rarely, raise expire_after or memory_mb",
                stream, count,
            )  # fmt: skip

    def _look_around(self) -> None:
        context = self._context
        if self._looking is not None:
            if not self._looking.done():
                return
            try:
                self._seen, commits = self._looking.result()
            except BrokerError as error:
                context.send_queue.brokers_reachable = False
                self._report(str(error))
            else:
                context.send_queue.brokers_reachable = True
                self._report("; ".join(map(str, self._seen.problems)) or None)
                self._cross_off(commits)
                for partition, end in self._seen.ends().items():
                    if state := context.states.get(partition):
                        state.note_end(end)
        others = [partition for partition in self._goals if partition not in context.states]
        topics = input_topics(context.config)
        self._looking = context.lookups.ask(_look, topics, set(context.states), others)

    def _cross_off(self, commits: dict[Partition, Commit]) -> None:
        for partition, commit in commits.items():
            if partition in self._goals and commit.offset >= self._goals[partition]:
                del self._goals[partition]

    def _report(self, problem: str | None) -> None:
        if problem is not None and self._problem is None:
            log.error("%s; waiting", problem)
        elif problem is None and self._problem is not None:
            log.info("the brokers and the topics can be reached again")
        self._problem = problem
        self._context.observer.condition("broker", problem)
