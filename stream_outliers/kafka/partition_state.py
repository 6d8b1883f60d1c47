"""Where this worker stands on one partition."""

import time
from enum import Enum, auto

from msgspec.structs import replace

from stream_outliers.kafka.clients.interface import Commit, Member, Partition
from stream_outliers.kafka.delivery.announced_incidents import AnnouncedIncidents
from stream_outliers.kafka.recovery.commit_metadata import CommitMetadata
from stream_outliers.kafka.recovery.start_points import StartPoint


class Phase(Enum):
    LOADED = auto()  # nothing is read until a first commit proves that the partition is ours
    REPLAYING = auto()  # messages only build state: they were scored before, or are history
    LIVE = auto()  # until a reload asks for another replay
    RELEASED = auto()


class PartitionState:
    """Others read its attributes, and only its methods change them."""

    def __init__(
        self, point: StartPoint, metadata: CommitMetadata, announced: AnnouncedIncidents
    ) -> None:
        self.partition: Partition = point.partition
        self.metadata, self.announced = metadata, announced
        self.phase, self.fetching = Phase.LOADED, False
        self.position = self.alerts_from = point.alerts_from  # position: the next offset to score
        self.end = point.end  # of the log, when last looked up
        self.starts: dict[str, int] = {}  # of each stream's replay
        self.inherited = point.metadata.snapshots if point.metadata else ()
        self.committed: Commit | None = None
        self.committed_at = 0.0

        self.changed = False  # since the last snapshot
        self.save_now = False  # the last snapshot would not lead to the present state
        self.replay_seconds = 0.0  # that the messages since the last snapshot took to score
        self.save_seconds = 0.0  # that the last snapshot took
        self.loaded_at = self.saved_at = time.monotonic()

    @property
    def offset(self) -> int:
        """Every message before it has been scored, by this worker or an earlier one."""
        return max(self.position, self.alerts_from)

    @property
    def is_live(self) -> bool:
        return self.phase is Phase.LIVE

    def replay(self, starts: dict[str, int], fingerprint: str) -> None:
        """Have each stream read on from its own offset, muted as far as the present one."""
        self.alerts_from, self.position, self.starts = self.offset, min(starts.values()), starts
        self.metadata = replace(self.metadata, fingerprint=fingerprint)
        if self.is_live:
            self.phase = Phase.REPLAYING

    def go_live(self) -> None:
        self.phase, self.position, self.starts = Phase.LIVE, self.offset, {}

    def release(self) -> None:
        self.phase = Phase.RELEASED

    def fetch(self, member: Member) -> None:
        """Raises BrokerError if that is not possible yet."""
        if not self.fetching:
            member.start(self.partition, self.position)
            self.fetching = True

    def hold(self, member: Member) -> None:
        if self.fetching:
            member.hold([self.partition])
            self.fetching = False

    def advance(self, position: int, seconds: float = 0.0) -> None:
        if position > self.position:
            self.position, self.changed = position, True
            self.replay_seconds += seconds

    def note_end(self, end: int) -> None:
        self.end = end

    def note_change(self, save_now: bool = False) -> None:
        self.changed = True
        self.save_now |= save_now

    def next_commit(self, reached: float) -> Commit:
        """The commit that is right once all alerts raised so far are delivered."""
        self.announced.forget(before=reached)
        return Commit(self.offset, replace(self.metadata, marks=self.announced.marks()).encode())

    def note_commit(self, commit: Commit) -> None:
        self.committed, self.committed_at = commit, time.monotonic()
        if self.phase is Phase.LOADED:
            self.phase = Phase.REPLAYING

    def begin_snapshot(self) -> float:
        """Returns the seconds of replay that the snapshot will save."""
        self.changed = self.save_now = False
        return self.replay_seconds

    def note_snapshot(self, name: str, began: float, covered: float) -> None:
        self.metadata = replace(self.metadata, snapshots=(name, *self.metadata.snapshots[:1]))
        self.replay_seconds -= covered
        self.saved_at = time.monotonic()
        self.save_seconds = self.saved_at - began
