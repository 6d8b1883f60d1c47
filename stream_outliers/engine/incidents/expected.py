"""Recognising the repeats of expected incidents. Python runs for their keys' flagged events."""

from collections.abc import Iterable
from math import isnan

from msgspec import Struct

from stream_outliers.detectors.reasons import Reason
from stream_outliers.engine.incidents.expectation import Expectation
from stream_outliers.engine.incidents.explain import Finding
from stream_outliers.engine.incidents.open_incidents import Event

_PAUSE_ROUNDS = 8  # this many of each field's events without a departure end a repeat
_ECHO_EVENTS = 96  # for this long afterwards, a stretch of events may look strange for it
_DISTINCT = {"stuck", "limit", "burst", "spend", "category"}  # like no other reason


class Repeat(Struct):
    """The latest stretch of a key's flagged events, as it compares with one expectation."""

    key: str | None
    detector: str
    incident: str
    ranges: dict[str, tuple[float, float]]  # as expected when it began: a detector may follow it
    last: int = 0  # the number, within its key, of its latest event
    events: int = 0
    is_larger: bool = False


class Expected:
    """A stream's expectations. The repeats are part of a snapshot; the expectations are not."""

    def __init__(self) -> None:
        self.by_key: dict[str | None, list[Expectation]] = {}
        self.repeats: dict[int, dict[tuple[str, str], Repeat]] = {}  # by slot

    def replace(self, expectations: Iterable[Expectation]) -> None:
        self.by_key = {}
        for expectation in expectations:
            self.by_key.setdefault(expectation.key, []).append(expectation)

    def keep(self, slot: int, repeat: Repeat) -> Repeat:
        self.repeats.setdefault(slot, {})[repeat.detector, repeat.incident] = repeat
        return repeat

    def silence(self, last: Event) -> float:
        """For how many seconds the key may be unheard after this event."""
        return max((each.silence for each in self._applying(last)), default=0.0)

    def fields(self, event: Event, number: int, detector: str, finding: Finding) -> set[str]:
        """The fields that do as expected in a flagged event, which is the key's `number`th."""
        expectations = [each for each in self._applying(event) if not each.silence]
        return {
            name
            for expectation in expectations
            for name in self._compare(expectation, event, number, detector, finding)
        }

    def _applying(self, event: Event) -> list[Expectation]:
        own = self.by_key.get(event.key, ())
        return [each for each in own if each.applies(event.partition, event.position, event.time)]

    def _compare(
        self, expectation: Expectation, event: Event, number: int, detector: str, finding: Finding
    ) -> list[str]:
        names, values, verdicts, row, *_ = finding
        lead, reason = int(verdicts.blame[row].argmax()), Reason(verdicts.reason[row]).label
        is_unlike = reason in _DISTINCT and reason not in expectation.reasons
        if is_unlike or names[lead] not in expectation.departures:
            return []
        repeat = self.repeats.get(event.slot, {}).get((detector, expectation.incident))
        if repeat and not repeat.is_larger and reason not in _DISTINCT:
            is_recent = 0 <= number - repeat.last <= _ECHO_EVENTS + verdicts.span[row]
            usual = repeat.ranges.get(names[lead])
            if reason == "shape_change":  # which lasts long enough for the usual values to move on
                usual = verdicts.low[row, lead], verdicts.high[row, lead]
            if is_recent and _is_within(values[lead], usual, 0.0):
                return [names[lead]]
        if not (repeat and 0 <= number - repeat.last <= _PAUSE_ROUNDS * len(names)):
            repeat = self.keep(event.slot, Repeat(event.key, detector, expectation.incident, {}))
        lows, highs = verdicts.low[row].tolist(), verdicts.high[row].tolist()
        for name, low, high in zip(names, lows, highs, strict=False):
            if name in expectation.departures and not isnan(high - low):
                repeat.ranges.setdefault(name, (low, high))
        alike = [
            name
            for name, value in zip(names, values, strict=True)
            if _is_within(value, repeat.ranges.get(name), expectation.departures.get(name, 0.0))
        ]
        repeat.last, repeat.events = number, repeat.events + 1
        repeat.is_larger |= names[lead] not in alike or repeat.events > expectation.events
        if _is_within(values[lead], repeat.ranges.get(names[lead]), 0.0):  # so no size to go by
            is_alike = reason in expectation.reasons and verdicts.score[row] <= expectation.score
            repeat.is_larger |= not is_alike
        return [] if repeat.is_larger else alike


def _is_within(value: float, expected: tuple[float, float] | None, departure: float) -> bool:
    if expected is None:
        return False
    furthest = (expected[0] + expected[1]) / 2 + departure
    return min(expected[0], furthest) <= value <= max(expected[1], furthest)
