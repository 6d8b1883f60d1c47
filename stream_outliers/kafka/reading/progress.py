"""Once a second: how far behind we are, which keys are silent, and what to tell the observer."""

import logging
import math
import time
from concurrent.futures import Future

from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine
from stream_outliers.events import StreamStatus
from stream_outliers.kafka.clients.broker_lookups import Inputs, look_at_inputs
from stream_outliers.kafka.clients.interface import BrokerError, Browser, Commit, Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.delivery.announcer import Announcer
from stream_outliers.kafka.processes.settings import read_topics, windows_topics
from stream_outliers.kafka.reading.stalls import Stalls
from stream_outliers.kafka.reading.windows import WindowTraffic
from stream_outliers.windows.watcher import with_splitters

log = logging.getLogger(__name__)

# Only a recent word from the brokers shows that nothing is waiting: an outage silences nobody.
_FRESH_SECONDS = 3.0


def _look(
    browser: Browser, topics: list[str], ours: set[Partition], others: list[Partition]
) -> tuple[Inputs, dict[Partition, Commit]]:
    return look_at_inputs(browser, topics, ours), browser.committed(others) if others else {}


class Progress:
    def __init__(
        self, context: Context, announcer: Announcer, windows: WindowTraffic, until_end: bool
    ) -> None:
        self._context, self._announcer, self._windows = context, announcer, windows
        self.until_end = until_end
        first_ends = Inputs(0.0, context.first_seen, []).ends()
        self._goals = first_ends if until_end else {}  # those not yet reached
        self._input_goals = dict(self._goals)
        self._windows_ended_at = math.inf  # when this worker had sent its last partial windows
        self._has_window_goals = False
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
        if self._goals or not (topics := windows_topics(self._context.config)):
            return not self._goals
        # The windows topics end only now, with what was sent from the ends of the input.
        if not self._windows.has_ended():
            self._windows_ended_at, self._has_window_goals = math.inf, False
        elif not self._has_window_goals:
            self._windows_ended_at = min(self._windows_ended_at, time.monotonic())
            ends, wanted = self._seen.ends(), [Partition(topic, 0) for topic in topics]
            if self._seen.taken_at > self._windows_ended_at and ends.keys() >= set(wanted):
                self._goals, self._has_window_goals = {at: ends[at] for at in wanted}, True
        return self._has_window_goals and not self._goals

    def tick(self, now: float, may_wait: bool = True) -> None:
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
        self._windows.tick(now, ends, self._input_goals)
        for pipeline in context.pipelines.values():
            if isinstance(pipeline.engine, Engine):
                self._tick_engine(pipeline.engine, ends, now, may_wait)
        for stream in context.config.stream:
            self._tell_status(stream, now)
        for state in context.states.values():
            self._announcer.settle(state)
        self._announcer.expire_silences(now)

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

    def _tick_engine(
        self, engine: Engine, ends: dict[Partition, int], now: float, may_wait: bool
    ) -> None:
        states = self._context.states_of(engine.stream.topic)
        caught_up = [
            state.partition.number
            for state in states
            if state.fetching and state.position >= ends.get(state.partition, state.position + 1)
        ]
        alerts = engine.tick(now, caught_up, may_wait=may_wait)
        self._announcer.publish(engine.stream.topic, alerts)
        touched = {alert.source.partition for alert in alerts}
        for state in states:
            if state.partition.number in touched:
                state.note_change()

    def _tell_status(self, stream: Stream, now: float) -> None:
        context = self._context
        own = [each for each in context.pipelines.values() if each.stream.name == stream.name]
        states = [state for each in own for state in context.states_of(each.topic)]
        stats = [each.engine.stats() for each in own]
        seen = (self._seen.topics or context.first_seen).get(stream.topic)
        status = StreamStatus(
            stats=with_splitters(stats[1], stats[0]) if stream.is_windowed else stats[0],
            open_incidents=[
                alert
                for state in states
                for alert in state.announced.open.values()
                if alert.stream == stream.name
            ],
            partitions=len(context.states_of(stream.topic)),
            lag=sum(max(state.end - state.position, 0) for state in states),
            snapshot_age=max((now - c.saved_at for c in states if c.changed), default=0.0),
            topic_partitions=len(seen.topic.partitions) if seen else 0,
        )
        self._context.observer.status(stream.name, status)
        self._tell_of_cold_keys(stream.name, status.stats.never_warmed)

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
                for name, seen in self._seen.topics.items():
                    context.partition_counts[name] = len(seen.topic.partitions)
                for partition, end in self._seen.ends().items():
                    if state := context.states.get(partition):
                        state.note_end(end)
        others = [partition for partition in self._goals if partition not in context.states]
        topics, wanted = read_topics(context.config), set(context.states)
        for stream in context.config.stream:
            windows = Partition(context.config.kafka.windows_topic(stream.name), 0)
            if stream.is_windowed and windows in context.states:  # its watcher looks for idle ones
                count = context.partition_counts.get(stream.topic, 0)
                wanted.update(Partition(stream.topic, number) for number in range(count))
            wanted.add(windows)
        self._looking = context.lookups.ask(_look, topics, wanted, others)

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
