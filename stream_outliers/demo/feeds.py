"""Where the demo's events come from: the simulated fleet, or a file."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain

import msgspec
import numpy as np

from stream_outliers.alert import Alert, lead_field
from stream_outliers.arrays import Floats
from stream_outliers.config.stream import Stream
from stream_outliers.demo.fleet import (
    FIELDS,
    HEALTHY_STEPS,
    STEPS_AN_HOUR,
    Fleet,
    Injection,
    step_at,
    time_of,
)
from stream_outliers.demo.topics import EventWriter, Message

STEPS_A_SECOND = 2 * STEPS_AN_HOUR
FLEET_STREAM = {"name": "pumps", "topic": "pumps", "key": "device", "time": "ts"}

_RECENT_VALUES = 48
# Far enough back to show what is usual: for the time of day, that takes two days.
_STEPS_A_VALUE = {"point": 1, "collective": 2, "contextual": STEPS_AN_HOUR}
CLOCK = "%a %H:%M"

# The embedded broker keeps 5 MiB a partition and drops the rest unread, so stay well within that.
_PIECE_BYTES = 512 << 10
_UNREAD_PIECES = 4
_BYTES_OF_FRAMING = 32

Remark = tuple[str, str]  # when, and what


def score_line(found: int, faults: int, young: int, false: int) -> str:
    return (
        f"Found {found} of {faults - young} simulated faults"
        + (f" ({young} more had only just begun)" if young else "")
        + f". False incidents: {false}."
    )


class Feed(ABC):
    """A source of events, and what it can add to an alert on the screen."""

    stream: Stream
    introduction: str
    partitions = 1
    is_finished = False

    def send_history(self, writer: EventWriter) -> None:  # noqa: B027
        """Send what the daemon is to learn from before it alerts."""

    @abstractmethod
    def advance(self, writer: EventWriter, elapsed: float, read: Callable[[], int]) -> list[Remark]:
        """Send what is due after `elapsed` seconds. `read` asks how much the daemon has read."""

    @abstractmethod
    def when(self, alert: Alert) -> str:
        """The place of an alert in the input."""

    def recent_values(self, alert: Alert) -> Floats | None:
        """The values that led up to an alert."""
        return None

    @abstractmethod
    def conclusion(self, opened: list[Alert]) -> str:
        """A closing sentence, given the incidents that opened."""


class FleetFeed(Feed):
    """The pumps, at two simulated hours a second."""

    partitions = 4

    def __init__(self, stream: Stream, next_step: int = 0) -> None:
        self.stream, self._fleet = stream, Fleet()
        self._next_step, self._first_live_step = next_step, max(next_step, HEALTHY_STEPS)
        self._injected: deque[Injection] = deque(maxlen=100_000)
        self.introduction = (
            f"{len(self._fleet.names)} simulated pumps report to Kafka. The daemon has read "
            f"{HEALTHY_STEPS // (24 * STEPS_AN_HOUR)} days of their history, with no labels and "
            "no tuning. Now two hours pass each second, and faults begin."
        )

    def send_history(self, writer: EventWriter) -> None:
        writer.send(self._messages(until=self._first_live_step))

    def advance(self, writer: EventWriter, elapsed: float, read: Callable[[], int]) -> list[Remark]:
        due = self._first_live_step + int(elapsed * STEPS_A_SECOND)
        steps = range(self._next_step, min(due, self._next_step + 10 * STEPS_A_SECOND))
        begun = [each for at in steps for each in self._fleet.injections(at) if each.steps[0] == at]
        self._injected += begun
        writer.send(self._messages(until=steps.stop))
        return [
            (f"{time_of(steps[0]):{CLOCK}}", f"{self._fleet.names[pump]} {fault.story}")
            for fault, pump, steps in begun
        ]

    def when(self, alert: Alert) -> str:
        return f"{alert.time:{CLOCK}}" if alert.time else ""

    def recent_values(self, alert: Alert) -> Floats | None:
        field = lead_field(alert)
        if alert.time is None or alert.key is None or field not in FIELDS:
            return None
        last, at = step_at(alert.time), (self._fleet.names.index(alert.key), FIELDS.index(field))
        stride = _STEPS_A_VALUE[alert.kind]
        steps = range(last, -1, -stride)[:_RECENT_VALUES][::-1]
        return np.array([self._fleet.readings(step)[at] for step in steps])

    def conclusion(self, opened: list[Alert]) -> str:
        causes = [self._cause(alert) for alert in opened]
        found = len(set(causes) - {None})
        young = sum(
            each not in causes for each in self._injected if each.steps.stop > self._next_step
        )
        return score_line(found, len(self._injected), young, causes.count(None))

    def _cause(self, alert: Alert) -> Injection | None:
        """The fault on that pump, from just before it to ten readings after it."""
        step = step_at(alert.time) if alert.time else -1
        for each in chain(self._fleet.injections(step), self._fleet.injections(step - 10)):
            is_during = each.steps.start - 3 <= step < each.steps.stop + 10
            is_alike = (each.fault.field is None) == (alert.reason == "silent")
            if is_during and is_alike and self._fleet.names[each.pump] == alert.key:
                return each
        return None

    def _messages(self, until: int) -> Iterator[Message]:
        steps, self._next_step = range(self._next_step, until), max(until, self._next_step)
        for event in chain.from_iterable(map(self._fleet.events, steps)):
            yield str(event["device"]).encode(), msgspec.json.encode(event)


class FileFeed(Feed):
    """A file's rows, as fast as the daemon reads them.

    They share one partition, so a message's offset is its row, and the alerts are those of `scan`.
    """

    def __init__(self, path: str, stream: Stream) -> None:
        from stream_outliers.demo.file_messages import file_messages

        reading, self._messages = file_messages(path, stream)
        settings = msgspec.structs.asdict(reading) | {
            "topic": "replay",
            "name": stream.name or path,
        }
        self.stream = msgspec.structs.replace(stream, **settings)
        self.introduction = f"The rows of {path} go through Kafka and the daemon."
        self._piece_ends: deque[int] = deque([0] * _UNREAD_PIECES, maxlen=_UNREAD_PIECES)

    def advance(self, writer: EventWriter, elapsed: float, read: Callable[[], int]) -> list[Remark]:
        already_read = read()
        while not self.is_finished and self._piece_ends[0] <= already_read:
            writer.send(self._piece())
            self._piece_ends.append(writer.sent)
        return []

    def when(self, alert: Alert) -> str:
        time = f"{alert.time:%Y-%m-%d %H:%M:%S}  " if alert.time else ""
        return f"{time}row {alert.source.offset:<6}"

    def conclusion(self, opened: list[Alert]) -> str:
        return (
            "The whole file was read." if self.is_finished else "The file was not read to its end."
        )

    def _piece(self) -> Iterator[Message]:
        size = 0
        for key, payload in self._messages:
            yield key, payload
            size += len(key or b"") + len(payload) + _BYTES_OF_FRAMING
            if size >= _PIECE_BYTES:
                return
        self.is_finished = True
