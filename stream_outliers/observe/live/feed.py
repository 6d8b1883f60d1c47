"""Listens to one worker's loop, and remembers what the live page shows of it."""

import heapq
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import isnan
from threading import Lock

from msgspec.structs import replace

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch
from stream_outliers.charts.shapes import KeyChart
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Trace
from stream_outliers.events import Observer, StreamStatus
from stream_outliers.formats.reasons import HARMLESS
from stream_outliers.incident import Incident
from stream_outliers.observe.live.answers import (
    MOST_LISTED,
    KeyRow,
    LiveIncident,
    Overview,
    StreamRow,
    key_order,
)
from stream_outliers.observe.live.history import History, compile_recording
from stream_outliers.observe.live.incidents import Incidents
from stream_outliers.observe.live.recordings import MOST_RECORDINGS, Recordings
from stream_outliers.windows.groups import groups_in

HISTORY_BYTES = 64 << 20
RECORDING_BYTES = 16 << 20
UNWATCHED_SECONDS = 600.0
STALE_SECONDS = 5.0  # a status is due each second


@dataclass
class _Stream:
    row: StreamRow
    incidents: Incidents
    history: History
    recordings: Recordings
    window: float = 0.0
    groups: dict[str | None, str] = field(default_factory=dict)  # of peers, by member

    def record(self, incident: Incident) -> None:
        if incident.reason != "fleet":  # which has no events of its own
            self.history.insist_on(incident.key)
            self.recordings.start(incident, self.history.excerpt(incident.key))


class LiveFeed(Observer):
    """The loop's thread tells it things; any thread may ask for `overview` and `chart`."""

    def __init__(self, history_bytes: int = HISTORY_BYTES) -> None:
        self._lock = Lock()
        self._history_bytes = history_bytes
        self._streams: dict[str, _Stream] = {}
        self._status_at: float | None = None
        self._cut_off_at = 0.0  # when the brokers last could not be reached
        compile_recording()

    def configured(self, streams: Sequence[Stream]) -> None:
        with self._lock:
            before, self._streams = self._streams, {}
            is_same = before.keys() == {stream.name for stream in streams}
            for stream in streams:
                name, zone = stream.name, stream.timezone
                history = History(self._history_bytes // len(streams))
                recordings = Recordings(RECORDING_BYTES // len(streams))
                new = _Stream(StreamRow(name, zone), Incidents(zone), history, recordings)
                own = self._streams[name] = before.get(name, new)
                own.row.zone = own.incidents.zone = zone
                own.window = float(stream.every or 0)
                if not is_same:  # memory is shared out anew
                    own.history, own.recordings = history, recordings

    def processed(self, stream: str, batch: Batch, delay: float | None) -> None:
        if delay is not None:  # history is no sign of life
            row = self._streams[stream].row
            row.rejected += sum(r.whole and r.reason not in HARMLESS for r in batch.rejections)
            if len(batch):
                row.last_data, row.delay = time.time(), delay

    def wants_trace(self, stream: str) -> bool:
        return True

    def traced(self, stream: str, batch: Batch, trace: Trace) -> None:
        with self._lock:
            own = self._streams[stream]
            own.history.record(batch, trace)
            own.recordings.record(batch, trace)
            if groups := groups_in(batch):
                for group in set(groups.values()):
                    own.history.insist_on(group)
                own.groups.update(groups)
                if len(own.groups) > 2 * len(own.history.slots) + len(groups):
                    own.groups = {k: g for k, g in own.groups.items() if k in own.history.slots}

    def alerted(self, alerts: Sequence[Alert]) -> None:
        with self._lock:
            for alert in alerts:
                if own := self._streams.get(alert.stream):
                    incident = own.incidents.follow(alert)
                    if alert.status == "open":
                        own.record(incident)
                    own.recordings.follow(incident)

    def condition(self, name: str, problem: str | None) -> None:
        if name == "broker" and problem:
            self._cut_off_at = time.time()

    def status(self, stream: str, status: StreamStatus) -> None:
        with self._lock:
            self._status_at, own = time.monotonic(), self._streams[stream]
            own.recordings.catch_up()
            came, went = own.incidents.reconcile(status.open_incidents)
            for incident in went:
                own.recordings.abandon(incident.id)
            for incident in reversed(heapq.nlargest(MOST_RECORDINGS, came, key=Incident.gravity)):
                own.record(incident)
            if status.partitions == status.topic_partitions > 0:
                own.incidents.unwatched.clear()  # any that is not back has ended meanwhile
            elif (long_ago := time.time() - UNWATCHED_SECONDS) > self._cut_off_at:
                own.incidents.forget_unwatched(long_ago)
            own.row = replace(
                own.row,
                topic_partitions=status.topic_partitions,
                events=status.stats.events,
                keys_ready=status.stats.keys_ready,
                keys_warming=status.stats.keys_warming,
                partitions=status.partitions,
                lag=status.lag,
            )

    def overview(self, search: str) -> Overview:
        """The worker's streams, and its incidents and keys whose key contains `search`."""
        overview, wanted = Overview(), search.casefold()

        def matches(key: str | None) -> bool:
            return wanted in (key or "").casefold()

        def worst(incidents: Iterable[LiveIncident]) -> list[LiveIncident]:
            return heapq.nlargest(MOST_LISTED, incidents, key=Incident.gravity)

        with self._lock:
            streams = list(self._streams.values())
        for own in streams:
            with self._lock:
                names, incidents = list(own.history.slots), own.incidents.all()
                row = replace(
                    own.row,
                    keys_charted=own.history.keys_with_events,
                    open_incidents=len(own.incidents.open),
                    unwatched_incidents=len(own.incidents.unwatched),
                )
            found = [e for e in incidents if any(map(matches, (e.key, *e.members)))]
            overview.streams.append(row)
            overview.open += worst(e for e in found if e.watched and not e.ended)
            overview.unwatched += worst(e for e in found if not e.watched)
            overview.ended += [each for each in found if each.ended][-MOST_LISTED:]
            first = heapq.nsmallest(MOST_LISTED, filter(matches, names), key=key_order(search))
            with self._lock:
                scores = {k: own.history.latest_score(k) for k in first if own.history.events_of(k)}
            overview.keys += [
                KeyRow(row.name, k, None if isnan(x) else x) for k, x in scores.items()
            ]
        if self._status_at and time.monotonic() - self._status_at > STALE_SECONDS:
            overview.problems.append("a worker is held up, and is not reading")
        return overview

    def chart(self, stream: str, key: str | None, incident: str | None) -> KeyChart | None:
        """A key's latest events, or those of one of its incidents."""
        with self._lock:
            if (own := self._streams.get(stream)) is None:
                return None
            chosen = own.incidents.open.get(incident or "")
            if chosen and chosen.id not in own.recordings:  # it had to make room for later ones
                own.record(chosen)
            recorded = own.recordings.excerpt(incident, key)
            if not recorded:
                own.history.insist_on(key)
            excerpt, everyones = recorded or own.history.excerpt(key), own.incidents.all()
            group = own.history.excerpt(own.groups[key]) if key in own.groups else None
        incidents: list[Incident] = [each for each in everyones if each.key == key]
        if not (excerpt or incidents):
            return None
        chart = excerpt.chart(incidents, own.row.zone)
        chart.set_against(group.chart([], own.row.zone).fields if group else [])
        return replace(chart, of_incident=bool(recorded), window=own.window)
