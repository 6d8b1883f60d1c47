"""An incident's alerts folded into one record, for the terminal, the pages and `incidents`."""

from datetime import datetime
from typing import Self

from msgspec import UNSET, Struct

from stream_outliers.alert import Alert, FieldEvidence, Kind, Outcome, Severity, Worst, cause_of
from stream_outliers.engine.incidents.explain import number


class Moment(Struct, frozen=True):
    """Where an alert was raised: epoch seconds if known, and the row or offset."""

    time: float | None
    position: int | None

    @classmethod
    def of(cls, alert: Alert) -> Self:
        source = alert.source
        return cls(_seconds(alert.time), source.offset if source.row is None else source.row)


class Incident(Struct, kw_only=True):
    """`reason` and `summary` are what opened it, and `score` is its peak. `story` tells it all."""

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
    severity: Severity = "warning"
    score: float = 0.0
    became: str = ""  # what it turned out to be, such as a stuck sensor
    worst: str = ""
    ending: str = ""
    ended: Moment | None = None
    outcome: Outcome | None = None
    story: str = ""

    @classmethod
    def of(cls, alert: Alert) -> Self:
        """The incident as its first known alert tells it, which need not be its `open`."""
        opened, cause = Moment.of(alert), cause_of(alert)
        incident = cls(
            id=alert.incident,
            stream=alert.stream,
            key=alert.key,
            context=alert.context,
            kind=alert.kind,
            reason=cause.reason,
            summary=cause.summary,
            fields=alert.fields,
            started=_seconds(alert.started),
            opened=opened,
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
            self.worst = _describe(alert.worst)
        if alert.outcome is not UNSET:
            self.ended, self.outcome, self.ending = Moment.of(alert), alert.outcome, alert.summary
        elif alert.status == "update":
            self.kind, self.fields = alert.kind, alert.fields | self.fields
            if alert.kind == "collective" and alert.reason not in (self.reason, "unexpected"):
                self.became = alert.summary
        parts = {"": self.summary, "then ": self.became, "at worst, ": self.worst}
        parts["in the end, "] = self.ending.partition(" (was: ")[0]
        self.story = "; ".join(lead + part for lead, part in parts.items() if part)

    def gravity(self) -> tuple[bool, float]:
        return self.severity == "critical", self.score

    def _opened_with(self, worst: Worst) -> bool:
        first = self.fields.get(worst.field)
        return first is not None and (first.value, _seconds(worst.time)) == (
            worst.value,
            self.started,
        )


def _describe(worst: Worst) -> str:
    grain = min(abs(worst.value - edge) for edge in worst.expected)
    when = f" at {worst.time:%Y-%m-%d %H:%M:%S} UTC" if worst.time else ""
    return f"{worst.field} was {number(worst.value, grain)}{when}"


def _seconds(time: datetime | None) -> float | None:
    return None if time is None else time.timestamp()
