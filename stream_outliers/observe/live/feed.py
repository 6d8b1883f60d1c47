"""Listens to one worker's loop, and remembers what the live page shows of it."""

import heapq
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from math import isnan
from threading import Lock

from stream_outliers.alert import Alert, gravity
from stream_outliers.batch import Batch
from stream_outliers.charts.shapes import KeyChart
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Trace
from stream_outliers.events import Observer, StreamStatus
from stream_outliers.incident import Incident
from stream_outliers.observe.live.answers import MOST_LISTED, KeyRow, Overview, StreamRow
from stream_outliers.observe.live.history import Excerpt, History, compile_recording

HISTORY_BYTES = 64 << 20
EXCERPT_BYTES = 16 << 20
EXCERPT_EVENTS = 512
REMEMBERED_INCIDENTS = 200


@dataclass(slots=True)
class _Remembered:
    """An incident, with its key's events from that time: a busy key's ring soon forgets them."""

    incident: Incident
    excerpt: Excerpt
    events_at_opening: int
    settled: bool = False  # the ring has moved on, and the excerpt is final


class LiveFeed(Observer):
    """The loop's thread tells it things; any thread may ask for `overview` and `chart`."""

    def __init__(self, history_bytes: int = HISTORY_BYTES) -> None:
        self._lock = Lock()
        self._history_bytes = history_bytes
        self._histories: dict[str, History] = {}
        self._statuses: dict[str, StreamStatus] = {}
        self._remembered: dict[str, _Remembered] = {}
        self._excerpt_bytes = 0
        compile_recording()

    def configured(self, streams: Sequence[Stream]) -> None:
        names = [stream.name for stream in streams]
        with self._lock:
            if set(names) != set(self._histories):
                share = self._history_bytes // max(len(names), 1)
                self._histories = {name: History(share) for name in names}
                self._statuses = {}
                for each in self._remembered.values():
                    each.settled = True

    def wants_trace(self, stream: str) -> bool:
        return True

    def traced(self, stream: str, batch: Batch, trace: Trace) -> None:
        with self._lock:
            self._histories[stream].record(batch, trace)

    def alerted(self, alerts: Sequence[Alert]) -> None:
        with self._lock:
            for alert in alerts:
                if known := self._remembered.get(alert.incident):
                    known.incident.follow(alert)
                elif alert.status != "resolved" and alert.stream in self._histories:
                    self._remember(Incident.of(alert))

    def status(self, stream: str, status: StreamStatus) -> None:
        with self._lock:
            self._statuses[stream] = status
            own = [each for each in self._remembered.values() if each.incident.stream == stream]
            unended = {each.incident.id for each in own if each.incident.ended is None}
            if unended:
                unended.difference_update(alert.incident for alert in status.open_incidents)
            for each in own:
                if each.incident.id in unended:  # its partition went to another worker
                    self._forget(each.incident.id)
                elif not each.settled:
                    self._settle(each)

    def overview(self, search: str) -> Overview:
        """The worker's streams, and its incidents and keys whose key contains `search`."""
        search = search.casefold()

        def matches(key: str | None) -> bool:
            return search in (key or "").casefold()

        with self._lock:
            histories, statuses = self._histories, dict(self._statuses)
            names = {stream: list(history.slots) for stream, history in histories.items()}
            incidents = {name: copy(each.incident) for name, each in self._remembered.items()}
        keys = []
        for stream, history in histories.items():
            first = heapq.nsmallest(MOST_LISTED, filter(matches, names[stream]), key=str)
            with self._lock:
                scores = {key: history.latest_score(key) for key in first if history.events_of(key)}
            keys += [KeyRow(stream, key, None if isnan(x) else x) for key, x in scores.items()]
        for status in statuses.values():
            alerts = (alert for alert in status.open_incidents if matches(alert.key))
            for alert in heapq.nlargest(MOST_LISTED, alerts, key=gravity):
                incidents.setdefault(alert.incident, Incident.of(alert))
        found = [incident for incident in reversed(incidents.values()) if matches(incident.key)]
        return Overview(
            streams=[_row(stream, statuses.get(stream)) for stream in histories],
            open=[incident for incident in found if incident.ended is None],
            ended=[incident for incident in found if incident.ended is not None],
            keys=keys,
        )

    def chart(self, stream: str, key: str | None, incident: str | None) -> KeyChart | None:
        """A key's latest events, or those around the opening of one of its incidents."""
        with self._lock:
            if stream not in self._histories:
                return None
            history, status = self._histories[stream], self._statuses.get(stream)
            own = {
                name: each
                for name, each in self._remembered.items()
                if (each.incident.stream, each.incident.key) == (stream, key)
            }
            if incident in own and own[incident].settled and len(own[incident].excerpt.events):
                excerpt = own[incident].excerpt
            else:
                history.insist_on(key)
                excerpt = history.excerpt(key)
            incidents = {name: copy(each.incident) for name, each in own.items()}
        for alert in status.open_incidents if status else ():
            if alert.key == key:
                incidents.setdefault(alert.incident, Incident.of(alert))
        known = len(excerpt.events) or incidents
        return excerpt.chart(list(incidents.values())) if known else None

    def _remember(self, incident: Incident) -> None:
        history = self._histories[incident.stream]
        if incident.reason != "fleet":
            history.insist_on(incident.key)
        excerpt = history.excerpt(incident.key, EXCERPT_EVENTS)
        self._remembered[incident.id] = _Remembered(
            incident, excerpt, history.events_of(incident.key)
        )
        self._excerpt_bytes += excerpt.events.nbytes
        while len(self._remembered) > REMEMBERED_INCIDENTS or self._excerpt_bytes > EXCERPT_BYTES:
            self._forget(next(iter(self._remembered)))

    def _forget(self, incident: str) -> None:
        self._excerpt_bytes -= self._remembered.pop(incident).excerpt.events.nbytes

    def _settle(self, each: _Remembered) -> None:
        """Once enough has followed the opening, copy the events again, to show the sequel too."""
        history, key = self._histories[each.incident.stream], each.incident.key
        length = min(EXCERPT_EVENTS, history.depth)
        sequel = history.events_of(key) - each.events_at_opening
        if 0 <= sequel < length // 3:
            return
        each.settled = True
        excerpt = history.excerpt(key, EXCERPT_EVENTS)
        growth = excerpt.events.nbytes - each.excerpt.events.nbytes
        if 0 <= sequel < 3 * length // 4 and self._excerpt_bytes + growth <= EXCERPT_BYTES:
            each.excerpt = excerpt
            self._excerpt_bytes += growth


def _row(stream: str, status: StreamStatus | None) -> StreamRow:
    if status is None:
        return StreamRow(stream)
    stats = status.stats
    return StreamRow(
        stream,
        stats.events,
        stats.keys_ready,
        stats.keys_warming,
        len(status.open_incidents),
        status.partitions,
        status.lag,
    )
