"""The consumer loop."""

import logging
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress

from stream_outliers.config.root import Config
from stream_outliers.engine.engine import MemoryBudget
from stream_outliers.errors import RunError
from stream_outliers.formats.reasons import RegistryUnavailable
from stream_outliers.kafka.clients.interface import BrokerError, Partition, Records
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.delivery.announcer import Announcer
from stream_outliers.kafka.expectations import ExpectationFeed
from stream_outliers.kafka.partition_state import Phase
from stream_outliers.kafka.processes.reload import reload
from stream_outliers.kafka.processes.settings import read_topics
from stream_outliers.kafka.processes.signals import Requests
from stream_outliers.kafka.reading.intake import Intake
from stream_outliers.kafka.reading.progress import Progress
from stream_outliers.kafka.reading.subscription import Subscription
from stream_outliers.kafka.reading.windows import WindowTraffic
from stream_outliers.kafka.recovery.checkpoints import Checkpoints
from stream_outliers.kafka.recovery.takeover import Takeover
from stream_outliers.kafka.tasks import Tasks

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_AUDIT_SECONDS = 10.0
_IDLE_POLL_SECONDS = 0.25
_BUSY_POLL_SECONDS = 0.01
_DELIVERY_POLL_SECONDS = 0.002
_REGISTRY_RETRY_SECONDS = 2.0
_SUSPECT_SHARE_OF_SESSION = 0.75


class Daemon:
    """One member of the group: it polls, scores and sends, and steps all that waits."""

    def __init__(
        self, context: Context, budget: MemoryBudget, load: Callable[[], Config], until_end: bool
    ) -> None:
        self._context, self._budget, self._load = context, budget, load
        self._announcer = Announcer(context)
        windows = WindowTraffic(context, self._announcer)
        self._intake = Intake(context, self._announcer, windows)
        self._progress = Progress(context, self._announcer, windows, until_end)
        self._checkpoints = Checkpoints(context)
        self._takeover = Takeover(context)
        self._expectations = ExpectationFeed(context)
        self._tasks = Tasks()
        self._subscription = Subscription(context, self)
        self._ready = False
        self._out_of_range: set[Partition] = set()
        self._resume_at: dict[str, float] = {}  # for topics whose registry is unavailable
        self._turned_at = self._ticked_at = self._audited_at = time.monotonic()

    def run(self, requests: Requests) -> None:
        with closing(self._tasks):  # the store thread would wait for ever for half a snapshot
            while not requests.stop and not self._is_finished():
                self._turn(requests)
        self._stop()

    def assigned(self, partitions: list[Partition]) -> None:
        self._subscription.note_join(partitions)
        watched = read_topics(self._context.config)
        if wanted := [at for at in partitions if at.topic in watched]:
            self._takeover.add(wanted)
            log.info("assigned %d more partition(s)", len(wanted))

    def revoked(self, partitions: list[Partition]) -> None:
        self._release(partitions, save=not self._was_suspended())

    def lost(self, partitions: list[Partition]) -> None:
        log.warning("lost %d partition(s): the group no longer counts us in", len(partitions))
        self._release(partitions, save=False)

    def out_of_range(self, partition: Partition) -> None:
        self._out_of_range.add(partition)

    def failed(self, error: BrokerError) -> None:
        self._progress.stalls.note_failure(error)

    def _turn(self, requests: Requests) -> None:
        context = self._context
        self._subscription.step()
        self._read()
        self._check_membership()
        context.send_queue.pump()
        self._restart(self._out_of_range, save=True)
        self._out_of_range.clear()
        if requests.reload and "reload" not in self._tasks:
            requests.reload = False
            self._tasks.start("reload", reload(context, self._load, self._budget, self._retire))
        self._schedule()
        self._tasks.step()
        self._expectations.step()
        self._steer()
        context.observer.heartbeat()

    def _patience(self) -> float:
        if self._context.send_queue.is_queued_behind:
            return _DELIVERY_POLL_SECONDS
        is_busy = self._tasks or self._context.send_queue or not self._ready
        return _BUSY_POLL_SECONDS if is_busy else _IDLE_POLL_SECONDS

    def _read(self) -> None:
        context = self._context
        polled = context.member.poll(self._patience(), context.pacing.limit)
        if not polled:
            return self._progress.stalls.note_empty_poll()
        began = time.monotonic()
        for records in polled:
            self._take(records)
        has_river = any(
            each.type == "river" for stream in context.config.stream for each in stream.detector
        )
        context.pacing.note(sum(map(len, polled)), time.monotonic() - began, has_river)

    def _take(self, records: Records) -> None:
        context, topic = self._context, records.topic
        try:
            self._intake.take(records)
        except RegistryUnavailable as error:
            log.error("reading '%s' is paused: %s", topic, error)
            context.observer.condition(f"registry {topic}", str(error))
            self._resume_at[topic] = time.monotonic() + _REGISTRY_RETRY_SECONDS
            self._steer()
        else:
            if self._resume_at.get(topic, float("inf")) < time.monotonic():
                del self._resume_at[topic]
                context.observer.condition(f"registry {topic}", None)

    def _schedule(self) -> None:
        context, tasks, now = self._context, self._tasks, time.monotonic()
        if self._takeover.pending and self._expectations.has_looked:
            tasks.start("recover", self._takeover.run())
        if now - self._ticked_at >= _TICK_SECONDS or self._progress.has_just_read_to_end():
            self._ticked_at = now
            self._progress.tick(now)
            context.observer.condition("deferred", self._announcer.hindrance())
            self._restart(self._progress.made_anew(), save=False)
            tasks.start("commit", self._checkpoints.commit(list(context.states.values())))
            tasks.start("save", self._checkpoints.save_due())
        elif self._takeover.has_loaded and "commit" not in tasks:
            self._takeover.has_loaded = False  # a first commit is not kept waiting; its retries are
            tasks.start("commit", self._checkpoints.commit(list(context.states.values())))
        if now - self._audited_at >= _AUDIT_SECONDS and context.send_queue.brokers_reachable:
            self._audited_at = now
            tasks.start("audit", self._announcer.audit())

    def _steer(self) -> None:
        """Read the partitions that may be read, and hold the others."""
        context, now = self._context, time.monotonic()
        is_full = context.send_queue.full
        if is_full and any(state.fetching for state in context.states.values()):
            log.warning(
                "reading is paused until %d messages are delivered", len(context.send_queue)
            )
        for partition, state in context.states.items():
            if state.phase is Phase.REPLAYING and state.position >= state.alerts_from:
                self._announcer.end_replay(state)
            is_paused = is_full or now < self._resume_at.get(partition.topic, 0.0)
            if is_paused or state.phase is Phase.LOADED:
                state.hold(context.member)
            else:
                with suppress(BrokerError):
                    state.fetch(context.member)
        if not self._ready and self._is_settled():
            self._ready = True
            context.observer.condition("startup", None)
            log.info("ready: alerts go to '%s'", context.config.kafka.alerts_topic)

    def _is_settled(self) -> bool:
        states = self._context.states.values()
        is_live = all(state.is_live and not state.announced.deferred for state in states)
        return self._subscription.is_settled and is_live and not self._takeover.pending

    def _is_finished(self) -> bool:
        return self._progress.until_end and self._is_settled() and self._progress.has_reached_end()

    def _was_suspended(self) -> bool:
        session = self._context.config.kafka.session_timeout
        return time.monotonic() - self._turned_at > _SUSPECT_SHARE_OF_SESSION * session

    def _check_membership(self) -> None:
        """After a long pause the partitions may have moved, and we may not have been told yet."""
        context = self._context
        commits = {at: state.committed for at, state in context.states.items() if state.committed}
        if commits and self._was_suspended():
            self._tasks.cancel("commit")
            if error := context.member.commit(commits, wait=True).exception():
                log.warning("our partitions may have moved during a pause (%s)", error)
                self._restart(set(context.states), save=False)
        self._turned_at = time.monotonic()

    def _restart(self, partitions: set[Partition], save: bool) -> None:
        """Take partitions over anew, as if they had just been assigned."""
        if partitions and (ours := [at for at in partitions if at in self._context.states]):
            self._context.member.hold(ours)
            self._release(ours, save)
            self._takeover.add(ours)

    def _retire(self, topic: str) -> None:
        """A topic is no longer watched: its incidents end here."""
        states = self._context.states_of(topic)
        for state in states:
            self._announcer.close_all(state)
        self._context.member.hold([state.partition for state in states])
        self._release([state.partition for state in states], save=True)

    def _release(self, partitions: Collection[Partition], save: bool) -> None:
        context = self._context
        self._takeover.remove(partitions)
        states = [context.states[at] for at in partitions if at in context.states]
        if save and states:
            self._tasks.cancel("commit")
            self._tasks.cancel("save")
            self._checkpoints.hand_over(states)
            self._turned_at = time.monotonic()
        context.send_queue.discard(set(partitions))
        context.release(partitions)

    def _stop(self) -> None:
        context = self._context
        context.observer.condition("startup", "stopping")
        self._progress.tick(time.monotonic(), may_wait=not self._progress.until_end)
        self._checkpoints.hand_over(list(context.states.values()))
        undelivered = len(context.send_queue)
        if undelivered:
            raise RunError(
                f"stopped with {undelivered} message(s) undelivered; nothing was committed past "
                "them, so the next start sends them"
            )
        log.info("stopped")
