"""Which incidents are announced. The alerts topic is the record, so any worker can learn it."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from stream_outliers.alert import Alert, digest
from stream_outliers.kafka.clients.interface import Partition

_REMEMBERED = 1_000  # finished incidents, against a stale worker's late repeats

Marks = Sequence[int]  # an offset for each partition of the alerts topic


class Entry(NamedTuple):
    """An alert, and where it stands in the alerts topic."""

    alert: Alert
    partition: int
    offset: int


def raised_at(alert: Alert) -> float:
    """The offset of its event, or the time of its window."""
    if alert.window and alert.time:
        return alert.time.timestamp()
    return -1 if alert.source.offset is None else alert.source.offset


def _order(alert: Alert) -> tuple[float, bool]:
    """A silence becomes critical with no further event."""
    return raised_at(alert), alert.severity == "critical"


def _is_last(alert: Alert) -> bool:
    return alert.status == "resolved" or alert.standalone is True


class AnnouncedIncidents:
    """The gate between one input partition's engines and the alerts topic.

    Whatever the engines remember or have lost, an incident passes as one `open`, its updates and
    one `resolved`.
    """

    def __init__(self) -> None:
        self.open: dict[str, Alert] = {}  # announced and not resolved: the latest alert of each
        self.unconfirmed: set[str] = set()  # those that no engine has shown that it knows
        self.read_to: Marks | None = None  # None if the alerts topic has not been read
        self.skipped: frozenset[Partition] = frozenset()  # of it: leaderless, and never yet read
        # What waits for those, by stream and key: each alert, and whether a replay found it open.
        self.deferred: dict[tuple[str, str | None], list[tuple[Alert, bool]]] = {}
        self._closing: set[str] = set()  # resolved by us, and not yet read back
        self._finished: dict[str, None] = {}  # read as resolved, oldest first
        self._pinned: dict[str, Entry] = {}  # what the partition's next owner must read

    def defer(self, alert: Alert, is_restored: bool) -> bool:
        """Keep an alert if a skipped partition may hold its incident, or its key already waits."""
        if not self.skipped:
            return False
        place = alert.stream, alert.key
        is_new = alert.standalone is True or (alert.status == "open" and not is_restored)
        if place not in self.deferred and (is_new or alert.incident in self.open):
            return False
        self.deferred.setdefault(place, []).append((alert, is_restored))
        return True

    def undefer(self, skipped: frozenset[Partition]) -> list[tuple[Alert, bool]]:
        """What need wait no longer, after a reading that skipped these partitions."""
        self.skipped &= skipped
        if self.skipped:
            return []
        deferred, self.deferred = self.deferred, {}
        return [each for some in deferred.values() for each in some]

    def admit(self, alert: Alert) -> Alert | None:
        """What to send for an engine's alert, if anything."""
        incident = alert.incident
        self.unconfirmed.discard(incident)
        if incident in self._closing or self._is_finished(incident):
            return None
        latest = self.open.get(incident)
        if alert.standalone is True:
            return alert
        if alert.status == "resolved":
            if self.open.pop(incident, None) is None:
                return None
            if self.read_to is not None:
                self._closing.add(incident)
            return alert
        if latest is None:
            if alert.status != "open":
                alert = replace(alert, id=digest(alert.id, "open"), status="open")
        elif alert.status == "open" or alert == latest or raised_at(alert) < raised_at(latest):
            return None
        self.open[incident] = alert
        return alert

    def learn(self, entry: Entry) -> None:
        """Take in an alert read from the topic: ours, or that of an earlier or a stale owner."""
        alert, incident = entry.alert, entry.alert.incident
        if self._is_finished(incident):
            return
        self._pinned[incident] = entry
        if _is_last(alert):
            self._finished[incident] = None
            self._closing.discard(incident)
            self.unconfirmed.discard(incident)
            self.open.pop(incident, None)
        elif incident not in self._closing:
            latest = self.open.get(incident)
            if latest is None:
                self.unconfirmed.add(incident)
            if latest is None or _order(alert) > _order(latest):
                self.open[incident] = alert

    def forget(self, before: float) -> None:
        """Let go of incidents that finished before this point, as `raised_at` measures."""
        self._pinned = {
            incident: entry
            for incident, entry in self._pinned.items()
            if not _is_last(entry.alert) or raised_at(entry.alert) >= before
        }
        for incident in list(islice(self._finished, max(len(self._finished) - _REMEMBERED, 0))):
            del self._finished[incident]

    def doubt_all(self) -> None:
        """After a replay, the engines must show anew which incidents they know."""
        self.unconfirmed.update(self.open)

    def forget_finished(self) -> None:
        """After a rewind, finished incidents are to be sent again."""
        self._pinned = {name: at for name, at in self._pinned.items() if name in self.open}
        self._finished.clear()

    def marks(self) -> tuple[int, ...] | None:
        """Where the next owner has to start reading."""
        if self.read_to is None:
            return None
        marks = list(self.read_to)
        for _, partition, offset in self._pinned.values():
            if partition < len(marks):
                marks[partition] = min(marks[partition], offset)
        return tuple(marks)

    def _is_finished(self, incident: str) -> bool:
        pinned = self._pinned.get(incident)
        return incident in self._finished or (pinned is not None and _is_last(pinned.alert))
