"""What an operator has called normal for a key: incidents like one that happened, and no larger."""

from collections.abc import Sequence
from datetime import datetime
from math import copysign, inf

from msgspec import Struct

from stream_outliers.alert import Alert, cause_of, series_of
from stream_outliers.errors import InputError

MARGIN = 1.5  # on a length, a count or a score: a repeat is never quite the same
_EXCESS_MARGIN, _NOISE_MARGIN = 0.3, 0.25  # of the way past the expected range, and of half of that
_SPARE_EVENTS = 4

BY_TIME = -1  # in place of a partition: windows have no offsets, so their times stand in


class Expectation(Struct, frozen=True, kw_only=True):
    """It holds from one offset of its key's partition to another, so a replay holds the same."""

    incident: str
    stream: str
    key: str | None
    summary: str
    comment: str = ""
    made: datetime
    partition: int
    start: int
    stop: int | None = None  # set when it is taken back
    reasons: frozenset[str]
    # For each field, how far from the middle of its expected range it may go, and to which side.
    departures: dict[str, float] = {}
    events: int = 0
    score: float = 0.0
    silence: float = 0.0  # seconds

    def applies(self, partition: int, position: int, time: float) -> bool:
        if self.partition not in (partition, BY_TIME):  # the key has moved
            return self.stop is None
        place = time if self.partition == BY_TIME else position
        return self.start <= place and (self.stop is None or place < self.stop)


def partition_of(alert: Alert) -> int:
    return BY_TIME if alert.window else alert.source.partition or 0


def expectation_of(
    alerts: Sequence[Alert], start: int, made: datetime, comment: str
) -> Expectation:
    """From an incident's alerts so far, in order."""
    last, silence = alerts[-1], 0.0
    if last.reason == "fleet":
        raise InputError("a fleet incident has no key; mark those of its keys, or add a mute")
    if last.reason == "category":
        raise InputError("a category's value alerts only once for a key, so it needs no marking")
    if last.reason == "silent":
        if last.fields:
            raise InputError("a field's absence cannot be expected; add a mute with its `fields`")
        if not (last.outcome == "recovered" and last.time and last.started):
            raise InputError("the key has not reported again, so the silence has no length yet")
        silence = (last.time - last.started).total_seconds()
    return Expectation(
        incident=last.incident,
        stream=last.stream,
        key=series_of(last),
        summary=cause_of(last).summary,
        comment=comment,
        made=made,
        partition=partition_of(last),
        start=start,
        reasons=frozenset({cause_of(last).reason, *(alert.reason for alert in alerts)}),
        departures=_departures(alerts),
        events=int(MARGIN * (last.events_outside or 1)) + _SPARE_EVENTS,
        score=MARGIN * last.peak,
        silence=MARGIN * silence,
    )


def _departures(alerts: Sequence[Alert]) -> dict[str, float]:
    """Only the blamed field's worst is known. The opening's others are taken to grow with it."""
    worst, told = alerts[-1].worst, [alert.fields for alert in alerts if alert.status != "resolved"]
    ranges = {name: each.expected for fields in told[:1] for name, each in fields.items()}
    if worst:
        ranges.setdefault(worst.field, worst.expected)
    moments = [
        {
            name: each.value - sum(ranges[name]) / 2
            for name, each in fields.items()
            if name in ranges
        }
        for fields in told
    ]
    offsets = moments[0] if moments else {}
    if worst:
        furthest = worst.value - sum(worst.expected) / 2
        nearest = max(moments, key=lambda each: each.get(worst.field, 0) * furthest, default={})
        for moment in offsets, nearest:
            growth = max(furthest / (moment.get(worst.field) or inf), 1.0)
            offsets = offsets | {name: growth * offset for name, offset in moment.items()}
        offsets[worst.field] = furthest
    is_limit = cause_of(alerts[0]).reason == "limit"
    return {name: _with_margin(offset, ranges[name], is_limit) for name, offset in offsets.items()}


def _with_margin(offset: float, expected: tuple[float, float], is_limit: bool) -> float:
    half = (expected[1] - expected[0]) / 2
    margin = _EXCESS_MARGIN * max(abs(offset) - half, 0.0) + _NOISE_MARGIN * half * (not is_limit)
    return offset + copysign(margin, offset)
