"""An incident's alerts folded into one record, for the terminal, the pages and `incidents`."""

from collections import deque
from collections.abc import Iterable
from datetime import datetime
from typing import Self, cast
from zoneinfo import ZoneInfo

from msgspec import UNSET, Struct

from stream_outliers.alert import (
    MOST_KEYS_NAMED,
    Alert,
    FieldEvidence,
    Kind,
    Outcome,
    Severity,
    Worst,
    cause_of,
    lead_field,
    series_of,
)
from stream_outliers.detectors.reasons import KINDS, MEANINGS
from stream_outliers.engine.incidents.explain import number

# These are not scored, so their peak says nothing of how much they matter.
_PRECEDENCE = {"fleet": 2, "limit": 1}
_OPENS_AS = {reason.label: cast(Kind, KINDS[meaning.kind]) for reason, meaning in MEANINGS.items()}


class Moment(Struct, frozen=True):
    """Where an alert was raised: epoch seconds if known, and the row or offset."""

    time: float | None
    position: int | None

    @classmethod
    def of(cls, alert: Alert) -> Self:
        source = alert.source
        if alert.window and alert.time and source.row is None:  # a window has no offset of its own
            return cls(alert.time.timestamp(), int(alert.time.timestamp()))
        return cls(_seconds(alert.time), source.offset if source.row is None else source.row)


class Incident(Struct, kw_only=True):
    """`kind`, `reason`, `summary` and `fields` are what opened it, and `score` is its peak.

    `story` tells it all, with times in `zone`.
    """

    id: str
    stream: str
    key: str | None
    context: dict[str, str]
    kind: Kind
    reason: str
    summary: str
    fields: dict[str, FieldEvidence]
    started: float | None
    opened: Moment
    zone: str = "UTC"
    window: int = 0  # seconds
    later_fields: tuple[str, ...] = ()  # not blamed at the opening, and most to blame since
    members: tuple[str, ...] = ()  # a fleet's keys
    severity: Severity = "warning"
    score: float = 0.0
    became: str = ""  # what it turned out to be, such as a stuck sensor
    worst: str = ""
    ending: str = ""
    ended: Moment | None = None
    outcome: Outcome | None = None
    story: str = ""

    @classmethod
    def of(cls, alert: Alert, zone: str = "UTC") -> Self:
        """The incident as its first known alert tells it, which need not be its `open`."""
        opened, cause = Moment.of(alert), cause_of(alert)
        incident = cls(
            id=alert.incident,
            stream=alert.stream,
            key=series_of(alert),
            context=alert.context,
            kind=_OPENS_AS.get(cause.reason, alert.kind) if alert.cause else alert.kind,
            reason=cause.reason,
            summary=cause.summary,
            fields=alert.fields,
            started=_seconds(alert.started),
            opened=opened,
            zone=zone,
            window=alert.window or 0,
            members=tuple(alert.keys or ()),
            ended=opened if alert.standalone is True else None,
        )
        incident.follow(alert)
        return incident

    def follow(self, alert: Alert) -> None:
        """Take in a later alert of this incident. One that is repeated changes nothing."""
        if self.outcome or (self.story and alert.status == "open"):
            return
        self.score = max(self.score, alert.peak)
        if alert.severity == "critical":
            self.severity = alert.severity
        if alert.worst and not self._opened_with(alert.worst):
            self.worst = _describe(alert.worst, self.zone)
            self._blame(alert.worst.field)
        if alert.outcome is not UNSET:
            self.ended, self.outcome, self.ending = Moment.of(alert), alert.outcome, alert.summary
        elif alert.status == "update":
            self._blame(lead_field(alert))
            if alert.kind == "collective" and alert.reason not in (self.reason, "unexpected"):
                self.became = alert.summary
        parts = {"": self.summary, "then ": self.became, "at worst, ": self.worst}
        parts["in the end, "] = self.ending.partition(" (was: ")[0]
        self.story = "; ".join(lead + part for lead, part in parts.items() if part)

    def enlist(self, alert: Alert) -> None:
        """Take in any alert of this fleet's stream. A key that alerts while it is open joins it."""
        joins = alert.status == "open" and not self.ended and len(self.members) < MOST_KEYS_NAMED
        if joins and alert.key is not None and alert.key not in self.members:
            self.members += (alert.key,)

    def gravity(self) -> tuple[bool, int, float]:
        """Sorts incidents by how much they matter."""
        return self.severity == "critical", _PRECEDENCE.get(self.reason, 0), self.score

    def _blame(self, field: str) -> None:
        if field and field not in (*self.fields, *self.later_fields):
            self.later_fields += (field,)

    def _opened_with(self, worst: Worst) -> bool:
        first = self.fields.get(worst.field)
        return first is not None and (first.value, _seconds(worst.time)) == (
            worst.value,
            self.started,
        )


class Ledger:
    """The incidents of one stream, kept up to date from its alerts."""

    def __init__(self, zone: str, incidents: Iterable[Incident] = ()) -> None:
        self._zone, self._by_id = zone, {each.id: each for each in incidents}
        self._ended = deque(each.id for each in self._by_id.values() if each.ended)
        self._fleet = next((e for e in reversed(self._by_id.values()) if e.reason == "fleet"), None)

    def incidents(self) -> list[Incident]:
        """In the order in which they opened."""
        return list(self._by_id.values())

    def follow(self, alert: Alert) -> None:
        incident = self._by_id.get(alert.incident)
        had_ended = incident and incident.ended
        if incident:
            incident.follow(alert)
        else:
            incident = self._by_id[alert.incident] = Incident.of(alert, self._zone)
        if incident.ended and not had_ended:
            self._ended.append(incident.id)
        if incident.reason == "fleet":
            self._fleet = incident
        elif self._fleet:
            self._fleet.enlist(alert)

    def keep_ended(self, most: int) -> int:
        """Forget all but so many that ended last. Returns the number forgotten."""
        excess = max(len(self._ended) - most, 0)
        for _ in range(excess):
            del self._by_id[self._ended.popleft()]
        return excess


def _describe(worst: Worst, zone: str) -> str:
    grain = min(abs(worst.value - edge) for edge in worst.expected)
    when = f" at {worst.time.astimezone(ZoneInfo(zone)):%F %T} {zone}" if worst.time else ""
    return f"{worst.field} was {number(worst.value, grain)}{when}"


def _seconds(time: datetime | None) -> float | None:
    return None if time is None else time.timestamp()
