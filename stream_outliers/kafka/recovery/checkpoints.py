"""Snapshots and commits, and the order between them."""

import logging
import math
import time
from collections.abc import Sequence

from stream_outliers.kafka.clients.interface import BrokerError, Commit, Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.partition_state import PartitionState, Phase
from stream_outliers.kafka.recovery import snapshot, transfer
from stream_outliers.kafka.recovery.commit_metadata import read_metadata
from stream_outliers.kafka.recovery.snapshot import SnapshotError
from stream_outliers.kafka.recovery.store import Store
from stream_outliers.kafka.tasks import Task, complete, pause, result_of

log = logging.getLogger(__name__)

_RECOMMIT_SECONDS = 60.0  # an idle partition's commit is renewed, in case a stale one replaced it
_REPLAY_SECONDS = 4.0  # the longest that a worker's restart should spend replaying
_WORK_PER_SNAPSHOT = 10  # a snapshot may cost a tenth of the scoring that it saves
_ROUTINE_FAILURES = 2  # a rebalance fails the commits that it meets
_SAVE_RETRY_SECONDS = 10.0
_DELIVERY_SECONDS = 0.5
_HAND_OVER_SNAPSHOT_SECONDS = 15.0
_HAND_OVER_DELIVERY_SECONDS = 5.0


class Checkpoints:
    """A snapshot is durable before a commit names it, and counts only from then on."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._failures = 0  # of commits, in a row
        self._cuts: dict[PartitionState, tuple[Commit, int]] = {}  # and the messages posted before

    def commit(self, states: Sequence[PartitionState], wait: bool = False) -> Task:
        """The order that the delivery guarantee rests on."""
        context = self._context
        # Deferred alerts are in memory alone, so the next owner must come upon them again.
        states = [state for state in states if not state.announced.deferred]
        # 1. Fix what is to be committed. Scoring goes on, but adds only later alerts.
        posted = context.send_queue.posted
        self._cuts = {
            at: self._cuts.get(at) or (at.next_commit(context.reached(at)), posted) for at in states
        }
        # 2. Wait until the brokers have acknowledged every alert and dead letter before the cut.
        #    A partition whose alerts are held up keeps its cut for later, and delays no other.
        deadline = time.monotonic() + (_HAND_OVER_DELIVERY_SECONDS if wait else _DELIVERY_SECONDS)
        while len(ready := self._delivered()) < len(states) and time.monotonic() < deadline:
            yield
        cuts = {state: self._cuts.pop(state)[0] for state in ready}
        # 3. Commit the offsets, with the names of the snapshots. The group refuses a stale member.
        if not (cuts := {state: cut for state, cut in cuts.items() if self._is_due(state, cut)}):
            return
        try:
            commits = {state.partition: cut for state, cut in cuts.items()}
            yield from result_of(context.member.commit(commits, wait))
        except BrokerError as error:
            return self._note_failure(error, is_last_try=wait)
        self._failures = 0
        # 4. Only now copy the commit, and delete the snapshots that no commit names any more.
        for state, cut in cuts.items():
            if context.store and (
                not state.committed or _named_in(cut) != _named_in(state.committed)
            ):
                context.store_thread.submit(
                    _tidy, context.store, state.partition, cut, state.inherited
                )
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
            self._cuts.clear()
            complete(self.commit(states, wait=True), math.inf, wait)

    def _delivered(self) -> list[PartitionState]:
        waiting = self._context.send_queue.oldest_waiting()
        cuts = self._cuts.items()
        return [at for at, (_, posted) in cuts if waiting.get(at.partition, math.inf) > posted]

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
        context = self._context
        # The store thread must be free, or a batch might have to wait for it.
        yield from result_of(context.store_thread.submit(lambda: None))
        if context.store is None or not state.is_live:
            return
        began, name = time.monotonic(), snapshot.new_name(state.position)
        covered = state.begin_snapshot()
        try:
            yield from transfer.save(context, context.store, state.partition, name)
        except SnapshotError as error:
            if not state.is_live:  # it was lost or reloaded meanwhile
                return
            context.observer.happened("snapshot_failed")
            log.error("could not save a snapshot of %s; alerts go on: %s", state.partition, error)
            state.note_change(save_now=True)
            return
        except GeneratorExit:
            state.note_change()
            raise
        context.observer.happened("snapshot_saved")
        state.note_snapshot(name, began, covered)


def _named_in(commit: Commit | None) -> tuple[str, ...]:
    metadata = commit and read_metadata(commit.metadata)
    return metadata.snapshots if metadata else ()


def _tidy(store: Store, partition: Partition, commit: Commit, inherited: tuple[str, ...]) -> None:
    try:
        store.copy_commit(partition, commit)
        if keep := _named_in(commit):
            store.prune(partition, keep, inherited)
    except SnapshotError as error:
        log.warning("could not tidy the saved state of %s: %s", partition, error)
