"""Snapshots and commits, and the order between them."""

import logging
import time
from collections.abc import Sequence

from stream_outliers.kafka.clients.interface import BrokerError, Commit, Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.partition_state import PartitionState, Phase
from stream_outliers.kafka.recovery import snapshot
from stream_outliers.kafka.recovery.commit_metadata import read_metadata
from stream_outliers.kafka.recovery.snapshot import SnapshotError, State
from stream_outliers.kafka.recovery.store import Store
from stream_outliers.kafka.tasks import Task, complete, pause, result_of

log = logging.getLogger(__name__)

_RECOMMIT_SECONDS = 60.0  # an idle partition's commit is renewed, in case a stale one replaced it
_REPLAY_SECONDS = 4.0  # the longest that a worker's restart should spend replaying
_WORK_PER_SNAPSHOT = 10  # a snapshot may cost a tenth of the scoring that it saves
_ROUTINE_FAILURES = 2  # a rebalance fails the commits that it meets
_SAVE_RETRY_SECONDS = 10.0
_HAND_OVER_SNAPSHOT_SECONDS = 15.0
_HAND_OVER_DELIVERY_SECONDS = 5.0


class Checkpoints:
    """A snapshot is durable before a commit names it, and counts only from then on."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._failures = 0  # of commits, in a row

    def commit(self, states: Sequence[PartitionState], wait: bool = False) -> Task:
        """The order that the delivery guarantee rests on."""
        context = self._context
        # 1. Fix what is to be committed. Scoring goes on, but adds only later alerts.
        cuts, posted = {state: state.next_commit() for state in states}, context.send_queue.posted
        # 2. Wait until the brokers have acknowledged every alert and dead letter before the cut.
        while not context.send_queue.has_delivered(posted):
            yield
        # 3. Commit the offsets, with the names of the snapshots. The group refuses a stale member.
        commits = {state.partition: cut for state, cut in cuts.items() if self._is_due(state, cut)}
        if not commits:
            return
        try:
            yield from result_of(context.member.commit(commits, wait))
        except BrokerError as error:
            return self._note_failure(error, is_last_try=wait)
        self._failures = 0
        # 4. Only now delete the snapshots that no commit names any more.
        for state, cut in cuts.items():
            if state.partition in commits:
                self._prune(state, cut)
                state.note_commit(cut)

    def save_due(self) -> Task:
        """Snapshot one partition at a time, with polls in between, until none is due."""
        while state := self._most_due():
            yield from self._save(state)
            if state.save_now:
                yield from pause(min(_SAVE_RETRY_SECONDS, self._interval))

    def hand_over(self, states: Sequence[PartitionState]) -> None:
        """Snapshot and commit now, as far as that succeeds in bounded time."""

        def wait() -> None:
            self._context.send_queue.pump(0.002)

        deadline = time.monotonic() + _HAND_OVER_SNAPSHOT_SECONDS
        for state in states:
            if state.changed and state.is_live and time.monotonic() < deadline:
                complete(self._save(state), deadline, wait)
        if self._context.send_queue.brokers_reachable:
            deadline = time.monotonic() + _HAND_OVER_DELIVERY_SECONDS
            complete(self.commit(states, wait=True), deadline, wait)

    @property
    def _interval(self) -> float:
        return self._context.config.state.snapshot_interval

    def _note_failure(self, error: BrokerError, is_last_try: bool) -> None:
        self._context.observer.happened("commit_failed")
        self._failures += 1
        if is_last_try or self._failures > _ROUTINE_FAILURES:
            log.warning("could not commit offsets, which loses nothing: %s", error)

    def _is_due(self, state: PartitionState, cut: Commit) -> bool:
        is_old = time.monotonic() - state.committed_at > _RECOMMIT_SECONDS
        return state.phase is not Phase.RELEASED and (cut != state.committed or is_old)

    def _most_due(self) -> PartitionState | None:
        if self._context.store is None:
            return None
        states, now = self._context.states.values(), time.monotonic()
        is_slow = sum(state.replay_seconds for state in states) > _REPLAY_SECONDS
        due = [
            state
            for state in states
            if state.changed
            and state.is_live
            and (
                state.save_now
                or now - state.saved_at > self._interval
                or (is_slow and state.replay_seconds > _WORK_PER_SNAPSHOT * state.save_seconds)
            )
            # While commits fail, nothing is pruned, and more snapshots would only fill the disk.
            and state.metadata.snapshots == _named_in(state.committed)
        ]
        return max(due, key=lambda state: state.replay_seconds, default=None)

    def _save(self, state: PartitionState) -> Task:
        context, (topic, number) = self._context, state.partition
        if context.store is None:
            return
        began, offset, name = time.monotonic(), state.position, snapshot.new_name(state.position)
        streams = {
            each.stream.name: State(each.engine.fingerprint, each.engine.save(number))
            for each in context.pipelines_of(topic)
        }
        covered = state.begin_snapshot()
        writing = context.store_thread.submit(
            _write, context.store, state.partition, name, offset, streams
        )
        del streams
        try:
            yield from result_of(writing)
        except SnapshotError as error:
            context.observer.happened("snapshot_failed")
            log.error("could not save a snapshot of %s; alerts go on: %s", state.partition, error)
            state.note_change(save_now=True)
            return
        except GeneratorExit:
            state.note_change()
            raise
        context.observer.happened("snapshot_saved")
        state.note_snapshot(name, began, covered)

    def _prune(self, state: PartitionState, cut: Commit) -> None:
        store, keep = self._context.store, _named_in(cut)
        if store is not None and keep and keep != _named_in(state.committed):
            self._context.store_thread.submit(_prune, store, state.partition, keep)


def _named_in(commit: Commit | None) -> tuple[str, ...]:
    metadata = commit and read_metadata(commit.metadata)
    return metadata.snapshots if metadata else ()


def _write(
    store: Store, partition: Partition, name: str, offset: int, streams: dict[str, State]
) -> None:
    store.write(partition, name, snapshot.encode(offset, streams))


def _prune(store: Store, partition: Partition, keep: tuple[str, ...]) -> None:
    try:
        store.prune(partition, keep)
    except SnapshotError as error:
        log.warning("could not delete old snapshots of %s: %s", partition, error)
