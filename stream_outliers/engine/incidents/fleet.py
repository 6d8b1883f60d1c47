"""One alert for the fleet, when many keys alert or fall silent together."""

from collections import Counter, OrderedDict

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stream_outliers.alert import MOST_KEYS_NAMED, Alert, closed, digest, escalated
from stream_outliers.engine.keys.table import KeyTable
from stream_outliers.engine.scoring.arrivals import PlacedAlert

_LEAST_KEYS = 10
_LEAST_SHARE = 0.2
_TOGETHER_ROUNDS = 32  # openings are together within this many events for each key
_REGULAR_EVENTS = 16  # a key with fewer may be a one-off, which is no part of the fleet


class SavedFleet(Struct):
    recent: list[PlacedAlert]  # placed from the moment of saving
    recent_keys: dict[str | None, int]
    members: set[str]
    critical: set[str]
    ends_below: float
    open: Alert | None


class Fleet:
    """Watches a worker's alerts go by. It spans partitions, so the daemon saves none of it."""

    def __init__(self, keys: KeyTable) -> None:
        self._keys = keys
        self._recent: OrderedDict[str, PlacedAlert] = OrderedDict()
        self._recent_keys: Counter[str | None] = Counter()
        self._members: set[str] = set()
        self._critical: set[str] = set()  # among the members
        self._ends_below = 0.0
        self.open: Alert | None = None

    def watch(self, raised: list[PlacedAlert]) -> list[Alert]:
        """The alerts, with the fleet's own among them."""
        alerts, size = [], 0
        for place, alert in raised:
            alerts.append(alert)
            if alert.status == "resolved":
                alerts += self.forget([alert])
            elif alert.status == "open" and self.open:
                self._members.add(alert.incident)
            elif alert.status == "open" and not alert.standalone:
                size = size or self._size()
                alerts += self._note(place, alert, size)
            if alert.severity == "critical" and alert.status != "resolved":
                alerts += self._note_critical(alert)
        return alerts

    def forget(self, endings: list[Alert]) -> list[Alert]:
        """Take these `resolved` alerts into account; the fleet's own may follow from them."""
        for alert in endings:
            self._drop_recent(alert.incident)
            self._members.discard(alert.incident)
            self._critical.discard(alert.incident)
        if not self.open or len(self._members) >= self._ends_below:
            return []
        latest, last = self.open, endings[-1]
        self.open, self._members = None, set()
        time = max(filter(None, [latest.time, last.time]), default=None)
        return [replace(closed(latest, last.outcome or "recovered"), time=time)]

    def saved(self, now: int) -> SavedFleet:
        recent = [(int(place) - now, alert) for place, alert in self._recent.values()]
        members, critical = set(self._members), set(self._critical)
        keys = dict(self._recent_keys)
        return SavedFleet(recent, keys, members, critical, self._ends_below, self.open)

    def restore(self, saved: SavedFleet, now: int) -> None:
        self._recent = OrderedDict((a.incident, (now + place, a)) for place, a in saved.recent)
        self._recent_keys = Counter(saved.recent_keys)
        self._members, self._critical = saved.members, saved.critical
        self._ends_below, self.open = saved.ends_below, saved.open

    def _note_critical(self, alert: Alert) -> list[Alert]:
        if alert.incident in self._members:
            self._critical.add(alert.incident)
        elif alert.incident in self._recent:
            self._recent[alert.incident] = self._recent[alert.incident][0], alert
        if not self.open or self.open.severity == "critical" or not self._is_critical():
            return []
        summary = f"{len(self._critical)} of the keys that alerted together are critical"
        time = max(filter(None, [self.open.time, alert.time]), default=None)
        self.open = escalated(self.open, time, summary)
        return [self.open]

    def _is_critical(self) -> bool:
        return 2 * len(self._critical) > len(self._members)

    def _size(self) -> int:
        regular = int(np.count_nonzero(self._keys.records["seen"] >= _REGULAR_EVENTS))
        return regular if regular >= _LEAST_KEYS else len(self._keys)

    def _note(self, place: int, alert: Alert, size: int) -> list[Alert]:
        self._recent[alert.incident] = place, alert
        self._recent_keys[alert.key] += 1
        earliest = place - _TOGETHER_ROUNDS * len(self._keys)
        while (oldest := next(iter(self._recent.values())))[0] < earliest:
            self._drop_recent(oldest[1].incident)
        enough = len(self._recent_keys) >= max(_LEAST_KEYS, _LEAST_SHARE * size)
        return [self._announce(alert, size)] if enough else []

    def _drop_recent(self, incident: str) -> None:
        if placed := self._recent.pop(incident, None):
            key = placed[1].key
            self._recent_keys[key] -= 1
            if not self._recent_keys[key]:
                del self._recent_keys[key]

    def _announce(self, last: Alert, size: int) -> Alert:
        self._members, self._ends_below = set(self._recent), len(self._recent) / 2
        members = [alert for _, alert in self._recent.values()]
        self._critical = {alert.incident for alert in members if alert.severity == "critical"}
        silent = sum(alert.reason == "silent" for alert in members)
        what = "fell silent" if 2 * silent > len(self._recent) else "alerted"
        affected, incident = len(self._recent_keys), digest("fleet", last.incident)
        keys = [key for key in self._recent_keys if key is not None][:MOST_KEYS_NAMED]
        self._recent.clear()
        self._recent_keys.clear()
        self.open = replace(
            last,
            id=digest(incident, "open"),
            incident=incident,
            key=None,
            kind="collective",
            reason="fleet",
            detector="fleet",
            severity="critical" if self._is_critical() else "warning",
            score=1.0,
            peak=1.0,
            fields={},
            keys=keys,
            context={
                name: text
                for name, text in last.context.items()
                if all(member.context.get(name) == text for member in members)
            },
            summary=f"at least {affected} of {max(size, affected)} keys {what} together",
        )
        return self.open
