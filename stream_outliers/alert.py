"""The alert, as it is written to the topic and to standard output."""

from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from math import isnan
from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import force_setattr

Status = Literal["open", "update", "resolved"]
Severity = Literal["warning", "critical"]
Kind = Literal["point", "contextual", "collective"]
Outcome = Literal["recovered", "new_baseline", "expired", "reset"]

MOST_KEYS_NAMED = 100

GROUP_SUFFIX = "\xa0(group)"  # no key that is read has this kind of space

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class FieldEvidence(Struct, frozen=True):
    """A field's value, the range expected of it, and its share of the anomaly."""

    value: float
    expected: tuple[float, float]
    share: float


class Source(Struct, frozen=True, omit_defaults=True):
    """The event that raised an alert: topic, partition and offset, or file and row."""

    topic: str | None = None
    partition: int | None = None
    offset: int | None = None
    file: str | None = None
    row: int | None = None


class Cause(Struct, frozen=True):
    """What opened an incident."""

    reason: str
    summary: str


class Worst(Struct, frozen=True):
    """The blamed field at its furthest, and the range expected of it when it was first blamed."""

    time: datetime | None
    field: str
    value: float
    expected: tuple[float, float]


class Alert(Struct, frozen=True, kw_only=True):
    """One step in the life of an incident. It follows from the input and the settings alone."""

    schema: Literal[1] = 1
    id: str
    incident: str
    status: Status
    stream: str
    key: str | None
    kind: Kind
    reason: str
    detector: str
    severity: Severity = "warning"
    score: float
    peak: float = 0.0
    time: datetime | None
    started: datetime | None
    fields: dict[str, FieldEvidence]
    summary: str
    context: dict[str, str] = {}
    source: Source
    window: int | UnsetType = UNSET  # the seconds before `time` that the values are of
    group: str | UnsetType = UNSET  # of peers, if the incident is the whole group's
    cause: Cause | UnsetType = UNSET  # on all but the `open`
    worst: Worst | UnsetType = UNSET  # the same, where a value is to blame
    events_outside: int | UnsetType = UNSET  # flagged events outside the range in `worst`
    outcome: Outcome | UnsetType = UNSET
    standalone: bool | UnsetType = UNSET  # true on an `open` that no `resolved` will follow
    keys: list[str] | UnsetType = UNSET  # of a fleet: those that opened it, up to MOST_KEYS_NAMED

    def __post_init__(self) -> None:
        if self.peak < self.score:  # the alerts of 0.1.0 have no peak
            force_setattr(self, "peak", self.score)


_ENDINGS: dict[Outcome, str] = {
    "recovered": "recovered",
    "new_baseline": "settled at a new baseline",
    "expired": "closed, as the key is no longer tracked",
    "reset": "closed, as the key's state was reset",
}


def digest(*parts: object) -> str:
    """A stable identifier for JSON-encodable parts."""
    return blake2b(msgspec.json.encode(parts), digest_size=8).hexdigest()


def instant(seconds: float) -> datetime | None:
    """Epoch seconds as a UTC time; None for NaN."""
    return None if isnan(seconds) else _EPOCH + timedelta(seconds=seconds)


def series_of(alert: Alert) -> str | None:
    """The key, or the name by which an engine and a chart know the alert's group."""
    return alert.group + GROUP_SUFFIX if alert.group else alert.key


def lead_field(alert: Alert) -> str:
    """The field with the largest share, or "" where there is none."""
    return max(alert.fields, key=lambda name: alert.fields[name].share, default="")


def gravity(alert: Alert) -> tuple[bool, float]:
    """Sorts incidents by how much they matter."""
    return alert.severity == "critical", alert.peak


def cause_of(alert: Alert) -> Cause:
    """What opened the alert's incident."""
    return alert.cause or Cause(alert.reason, alert.summary)


def escalated(latest: Alert, time: datetime | None, summary: str) -> Alert:
    """The `update` for an incident that becomes critical without an event of its own."""
    return msgspec.structs.replace(
        latest,
        id=digest(latest.incident, "critical"),
        status="update",
        severity="critical",
        time=time,
        summary=summary,
        cause=cause_of(latest),
    )


def closed(latest: Alert, outcome: Outcome) -> Alert:
    """The `resolved` for an incident that ends without an event of its own."""
    return msgspec.structs.replace(
        latest,
        id=digest(latest.incident, outcome),
        status="resolved",
        outcome=outcome,
        score=0.0,
        summary=f"{_ENDINGS[outcome]} (was: {latest.summary})",
        cause=cause_of(latest),
    )
