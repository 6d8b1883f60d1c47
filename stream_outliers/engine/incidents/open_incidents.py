"""The open incidents of a stream, and the alerts that start, change and end them."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from msgspec.structs import replace

from stream_outliers.alert import (
    Alert,
    FieldEvidence,
    Outcome,
    Severity,
    Source,
    cause_of,
    closed,
    digest,
    escalated,
    instant,
    lead_field,
)
from stream_outliers.arrays import Record
from stream_outliers.batch import OFFSET_BITS
from stream_outliers.detectors.reasons import KINDS
from stream_outliers.engine.incidents.explain import (
    Explanation,
    Finding,
    duration,
    explain,
    explain_ending,
    explain_lasting,
    number,
    worst_moment,
)
from stream_outliers.engine.incidents.lifecycle import Change, Transition
from stream_outliers.engine.incidents.severity import is_critical_at_once

SILENCE = "silence"


class Event(NamedTuple):
    """Where and when an event happened."""

    slot: int
    key: str | None
    partition: int
    position: int
    time: float
    part: int = 0  # its place among the events of one message
    context: dict[str, str] | None = None


class OpenIncidents:
    """Keeps the latest alert of each open incident, by key and then by id or silent field."""

    def __init__(self, stream: str, topic: str, file: str | None, of_windows: bool) -> None:
        self._stream, self._topic, self._file, self._of_windows = stream, topic, file, of_windows
        self._open: dict[int, dict[tuple[str, str], Alert]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._open.values()))

    def latest(self, partition: int | None = None) -> list[Alert]:
        alerts = [alert for incidents in self._open.values() for alert in incidents.values()]
        if self._of_windows:  # they are all judged as partition 0, wherever their events lay
            return [] if partition else alerts
        return [alert for alert in alerts if partition in (None, alert.source.partition or 0)]

    def __iter__(self) -> Iterator[tuple[int, Alert]]:
        """Each latest alert, after its key's slot."""
        return ((slot, alert) for slot, each in self._open.items() for alert in each.values())

    def of_detector(self, slot: int, detector: str) -> list[Alert]:
        """Oldest first."""
        return [alert for alert in self._open[slot].values() if alert.detector == detector]

    def is_silent(self, slot: int, field: str = "") -> bool:
        return (SILENCE, field) in self._open.get(slot, ())

    def keep(self, slot: int, alert: Alert) -> Alert:
        field = lead_field(alert) if alert.reason == "silent" else alert.incident
        self._open.setdefault(slot, {})[alert.detector, field] = alert
        return alert

    def close(self, slots: Iterable[int], outcome: Outcome) -> list[Alert]:
        """Forget the keys' incidents, and return a `resolved` for each."""
        latest = (alert for slot in slots for alert in self._open.pop(slot, {}).values())
        return [closed(alert, outcome) for alert in latest]

    def standalone(self, event: Event, detector: str, kind: int, finding: Finding) -> Alert:
        alert = self._opening(event, detector, explain(finding), KINDS[kind], _score(finding))
        critical = is_critical_at_once(finding.verdicts, finding.row)
        context = alert.context | dict([finding.category] if finding.category else [])
        return replace(alert, standalone=True, severity=_severity(critical), context=context)

    def record(
        self, event: Event, detector: str, transition: Transition, finding: Finding, course: Record
    ) -> Alert:
        """The alert for a change that `lifecycle.follow_incidents` found."""
        change, kind, older = transition
        score, critical = _score(finding), course["severity"]["critical"]
        if change == Change.OPEN:
            alert = self._opening(event, detector, explain(finding), KINDS[kind], score)
            return self.keep(event.slot, replace(alert, severity=_severity(critical)))
        latest = self.of_detector(event.slot, detector)[older]
        if course["peak"]:
            peak, worst = max(latest.peak, _rounded(course["peak"])), worst_moment(finding, course)
            latest = replace(latest, severity=_severity(critical), peak=peak, worst=worst)
            latest = replace(latest, events_outside=int(course["events_outside"]))
        if change == Change.UPDATE:
            details: dict[str, Any] = {"kind": KINDS[kind], "score": _rounded(course["score"])}
            if course["score"] > 1:
                details |= explain(finding)._asdict()
            else:  # it has lasted, though the detector has got used to it
                details |= explain_lasting(finding, course, latest)._asdict()
            return self.keep(event.slot, self._sequel(latest, event, "update", **details))
        self._take(event.slot, detector, latest.incident)
        outcome = Change(change).name.lower()
        details = explain_ending(finding, course, latest, outcome)._asdict()
        return self._sequel(
            latest, event, "resolved", outcome=outcome, score=min(score, 1.0), **details
        )

    def fall_silent(self, last: Event, typical_gap: float) -> Alert:
        """Made from the key's last event alone, so it is the same whenever it is noticed."""
        summary = f"has stopped reporting; it usually reports every {duration(typical_gap)}"
        explanation = Explanation("silent", {}, f"{last.key or 'the stream'} {summary}")
        return self.keep(last.slot, self._opening(last, SILENCE, explanation, "collective", 1.0))

    def prolong_silence(self, slot: int, seconds: float) -> list[Alert]:
        """The update for a silence that has lasted, unless it is critical already."""
        latest = self._open[slot][SILENCE, ""]
        if latest.severity == "critical":
            return []
        time = latest.started and latest.started + timedelta(seconds=seconds)
        summary = f"{latest.key or 'the stream'} has not reported for {duration(seconds)}"
        return [self.keep(slot, escalated(latest, time, summary))]

    def end_silence(self, event: Event) -> Alert:
        summary = f"{event.key or 'the stream'} is reporting again"
        latest = self._take(event.slot, SILENCE)
        return self._sequel(
            latest, event, "resolved", outcome="recovered", score=0.0, summary=summary
        )

    def miss_field(self, event: Event, name: str, last: float, missed: int) -> Alert:
        """A field has stopped while its key reports on, or has now been missing for long."""
        summary = f"{name} has stopped: the last {missed:,} events lack it"
        if self.is_silent(event.slot, name):
            latest = self._take(event.slot, SILENCE, name)
            alert = self._sequel(latest, event, "update", severity="critical", summary=summary)
        else:
            explanation = Explanation("silent", _lone_field(name, last), summary)
            alert = self._opening(event, SILENCE, explanation, "collective", 1.0, name)
        return self.keep(event.slot, alert)

    def end_missing(self, event: Event, name: str, value: float, is_back: bool) -> Alert:
        summary, outcome = f"{name} is reported again, and is now {number(value)}", "recovered"
        if not is_back:
            summary, outcome = f"{name} is no longer awaited", "expired"
        details = {"score": 0.0, "summary": summary, "fields": _lone_field(name, value)}
        latest = self._take(event.slot, SILENCE, name)
        return self._sequel(latest, event, "resolved", outcome=outcome, **details)

    def _take(self, slot: int, detector: str, field: str = "") -> Alert:
        latest = self._open[slot].pop((detector, field))
        if not self._open[slot]:
            del self._open[slot]
        return latest

    def _source(self, event: Event) -> Source:
        if self._file is not None:
            return Source(file=self._file, row=event.position)
        partition, offset = event.partition, event.position
        if self._of_windows:
            partition, offset = divmod(event.position, 1 << OFFSET_BITS)
        return Source(topic=self._topic, partition=partition, offset=offset)

    def _part(self, event: Event) -> float:
        """What tells apart the events of one source. Empty windows share their key's last one."""
        return event.time if self._of_windows else event.part

    def _opening(
        self,
        event: Event,
        detector: str,
        explanation: Explanation,
        kind: Any,
        score: float,
        *field: str,
    ) -> Alert:
        source, time = self._source(event), instant(event.time)
        incident = digest(
            self._stream, event.key, detector, source, self._part(event), time, *field
        )
        return Alert(
            id=digest(incident, "open"),
            incident=incident,
            status="open",
            stream=self._stream,
            key=event.key,
            kind=kind,
            detector=detector,
            score=score,
            peak=score,
            time=time,
            started=time,
            context=event.context or {},
            source=source,
            **explanation._asdict(),
        )

    def _sequel(self, latest: Alert, event: Event, status: str, **details: Any) -> Alert:
        source = self._source(event)
        identity = digest(latest.incident, status, source, self._part(event))
        details |= {"time": instant(event.time), "cause": cause_of(latest)}
        return replace(latest, id=identity, status=status, source=source, **details)


def _lone_field(name: str, value: float) -> dict[str, FieldEvidence]:
    return {name: FieldEvidence(value, (value, value), 1.0)}


def _severity(critical: bool) -> Severity:
    return "critical" if critical else "warning"


def _score(finding: Finding) -> float:
    return _rounded(finding.verdicts.score[finding.row])


def _rounded(score: float) -> float:
    # Five digits hide rounding that may differ between processors.
    return float(f"{score:.5g}")
