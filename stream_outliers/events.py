"""What the daemon tells those who watch it: per batch or per second, never per event."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from stream_outliers.alert import Alert
    from stream_outliers.batch import Batch
    from stream_outliers.config.stream import Stream
    from stream_outliers.engine.engine import Trace
    from stream_outliers.engine.stats import EngineStats

Happening = Literal[
    "alert_delivered",
    "delivery_failed",
    "dead_letter_delivered",
    "dead_letter_failed",
    "commit_failed",
    "snapshot_saved",
    "snapshot_failed",
    "state_restored",
    "state_restored_from_spare",
    "state_rebuilt",
    "first_start",
    "messages_skipped",
    "reload_applied",
    "reload_refused",
]


class StreamStatus(NamedTuple):
    """Where a worker stands on one stream, over the partitions that it holds."""

    stats: EngineStats
    open_incidents: Sequence[Alert]  # the latest alert of each
    partitions: int
    lag: int  # messages
    snapshot_age: float  # seconds since the oldest partition's last snapshot, or its assignment
    topic_partitions: int = 0  # that the topic has, whoever holds them


class Observer:
    """Hears from the daemon's loop, on its thread. Override what is of interest."""

    def configured(self, streams: Sequence[Stream]) -> None:
        """These are the streams from now on: at the start, and after a reload."""

    def processed(self, stream: str, batch: Batch, delay: float | None) -> None:
        """A batch was scored, `delay` seconds after its oldest message was produced.

        Its rejections come with it. The delay is None where it is unknown, and for history.
        """

    def wants_trace(self, stream: str) -> bool:
        """Whether `traced` should be called for the next batch, which costs a little more."""
        return False

    def traced(self, stream: str, batch: Batch, trace: Trace) -> None:
        """The scores and expected bands of a batch. Called before its alerts are reported.

        History and replays are traced too, so an event may come more than once.
        """

    def alerted(self, alerts: Sequence[Alert]) -> None:
        """These alerts were handed to the producer. Muted replays are left out."""

    def status(self, stream: str, status: StreamStatus) -> None:
        """Called about once a second for each stream."""

    def happened(self, what: Happening, count: int = 1) -> None:
        """Something to count."""

    def heartbeat(self, busy: bool = False) -> None:
        """The loop turned. With `busy`, long work follows, and the next heartbeat may be late."""

    def condition(self, name: str, problem: str | None) -> None:
        """Set or clear one reason for not being ready. "startup" is set until it is cleared."""


class Observers(Observer):
    """Several observers as one."""

    def __init__(self, *members: Observer) -> None:
        self._members = members

    def configured(self, streams: Sequence[Stream]) -> None:
        for member in self._members:
            member.configured(streams)

    def processed(self, stream: str, batch: Batch, delay: float | None) -> None:
        for member in self._members:
            member.processed(stream, batch, delay)

    def wants_trace(self, stream: str) -> bool:
        return any(member.wants_trace(stream) for member in self._members)

    def traced(self, stream: str, batch: Batch, trace: Trace) -> None:
        for member in self._members:
            if member.wants_trace(stream):
                member.traced(stream, batch, trace)

    def alerted(self, alerts: Sequence[Alert]) -> None:
        for member in self._members:
            member.alerted(alerts)

    def status(self, stream: str, status: StreamStatus) -> None:
        for member in self._members:
            member.status(stream, status)

    def happened(self, what: Happening, count: int = 1) -> None:
        for member in self._members:
            member.happened(what, count)

    def heartbeat(self, busy: bool = False) -> None:
        for member in self._members:
            member.heartbeat(busy)

    def condition(self, name: str, problem: str | None) -> None:
        for member in self._members:
            member.condition(name, problem)
