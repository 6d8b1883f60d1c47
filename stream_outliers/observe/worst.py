"""The short list of incidents that the metrics name by key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from statistics import median

from stream_outliers.alert import Alert, gravity, series_of

CAPACITY = 100
HOLD_SECONDS = 300.0


@dataclass(slots=True)
class _Entry:
    worst: Alert
    worst_at: float
    held_until: float


class WorstIncidents:
    """At most `CAPACITY` keys of one stream, and its fleet incident, which has no key.

    A key stays for `HOLD_SECONDS` after each alert, so that no scrape misses it, and after that
    for as long as it is open and among the worst. A mild flood hides nothing severe: warnings
    get the second half of the room only with twice the list's median, and make way for critical
    incidents. Nor do old critical incidents hide a new one: each open one has its turn.
    """

    def __init__(self) -> None:
        self._entries: dict[str | None, _Entry] = {}
        self._open: set[str] = set()
        self._shown: set[str] = set()  # open critical incidents that have had their turn

    def offer(self, alerts: Sequence[Alert], now: float) -> None:
        """Take note of incidents that opened or got worse."""
        for alert in alerts:
            if entry := self._entries.get(series_of(alert)):
                entry.held_until = now + HOLD_SECONDS
                is_stale = now > entry.worst_at + HOLD_SECONDS
                if gravity(alert) >= gravity(entry.worst) or (
                    is_stale and entry.worst.incident not in self._open
                ):
                    entry.worst, entry.worst_at = alert, now
        self._admit(alerts, now)

    def refresh(self, open_incidents: Sequence[Alert], now: float) -> None:
        """Let go of what has been held long enough, and fill the room with open incidents."""
        gravest = {series_of(alert): alert for alert in sorted(open_incidents, key=gravity)}
        self._open = {alert.incident for alert in open_incidents}
        self._shown.update(
            entry.worst.incident
            for entry in self._entries.values()
            if entry.worst.severity == "critical" and now > entry.held_until
        )
        self._shown &= self._open
        ranked = enumerate(nlargest(CAPACITY, gravest.values(), gravity))
        leaders = {
            series_of(a) for rank, a in ranked if rank < CAPACITY // 2 or a.severity == "critical"
        }
        leaders |= gravest.keys() & {None}
        for key, entry in list(self._entries.items()):
            if now > entry.held_until and key not in leaders:
                del self._entries[key]
            elif key in gravest and (
                now > entry.worst_at + HOLD_SECONDS or gravity(gravest[key]) > gravity(entry.worst)
            ):
                entry.worst = gravest[key]
        wanted = [a for key, a in gravest.items() if key in leaders or self._is_owed_a_turn(a)]
        self._admit(wanted, now)

    def __iter__(self) -> Iterator[tuple[Alert, bool]]:
        """Each key's worst alert, and whether its incident is still open."""
        return ((each.worst, each.worst.incident in self._open) for each in self._entries.values())

    def _admit(self, alerts: Sequence[Alert], now: float) -> None:
        fleet = sorted((alert for alert in alerts if series_of(alert) is None), key=gravity)[-1:]
        unlisted = [alert for alert in alerts if series_of(alert) not in self._entries]
        for alert in fleet + nlargest(CAPACITY, unlisted, self._claim):
            if series_of(alert) in self._entries:
                continue
            if series_of(alert) is not None and not self._make_room_for(alert):
                break
            self._entries[series_of(alert)] = _Entry(alert, now, now + HOLD_SECONDS)

    def _is_owed_a_turn(self, alert: Alert) -> bool:
        return alert.severity == "critical" and alert.incident not in self._shown

    def _claim(self, alert: Alert) -> tuple[bool, bool, float]:
        return self._is_owed_a_turn(alert), *gravity(alert)

    def _make_room_for(self, alert: Alert) -> bool:
        listed = [entry.worst for key, entry in self._entries.items() if key is not None]
        if len(listed) < CAPACITY // 2:
            return True
        if alert.severity == "warning":
            return len(listed) < CAPACITY and alert.peak > 2 * median(each.peak for each in listed)
        if len(listed) == CAPACITY:
            weakest = min(listed, key=self._claim)
            if self._claim(weakest) >= self._claim(alert):
                return False
            del self._entries[series_of(weakest)]
        return True
