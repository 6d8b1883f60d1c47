"""Each incident's events, from before it opened until after it ended, in bounded memory.

A key's ring is not enough: a busy key's soon forgets how an incident began.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from stream_outliers.batch import Batch
from stream_outliers.engine.engine import Trace
from stream_outliers.incident import Incident
from stream_outliers.observe.live.excerpt import POSITION, TIME, Excerpt
from stream_outliers.observe.live.history import SHALLOWEST

MOST_RECORDINGS = 200
EVENTS_BEFORE, EVENTS_AFTER = 170, 100
# Past LONGEST events, all but the first and the last are thinned.
LONGEST, _WHOLE_AT_FIRST, _WHOLE_AT_LAST, _THINNED_TO = 1024, 256, 192, 384
_MOST_FIELDS_KEPT_EXTREME = 4
_MOST_BYTES_WAITING = 4 << 20


@dataclass(slots=True)
class _Recording:
    incident: Incident
    excerpt: Excerpt


class Recordings:
    """One stream's. Not safe for several threads at once."""

    def __init__(self, budget_bytes: int) -> None:
        self._budget, self._bytes = budget_bytes, 0
        # By incident, oldest first. Those that have ended are the first to make room.
        self._open: dict[str, _Recording] = {}
        self._ended: dict[str, _Recording] = {}
        self._running: dict[str | None, dict[str, _Recording]] = {}  # by key too
        # Python's time for each key is spent once a second, and not for each batch.
        self._waiting: list[tuple[list[str | None], Excerpt]] = []
        self._bytes_waiting = 0
        self._latest: tuple[Batch, Trace] | None = None

    def __contains__(self, incident: str) -> bool:
        return incident in self._open

    def record(self, batch: Batch, trace: Trace) -> None:
        self._latest = batch, trace
        if not self._running:
            return
        is_followed = np.fromiter(map(self._running.__contains__, batch.keys), bool)
        if len(rows := np.flatnonzero(is_followed[batch.key_codes])):
            keys = [batch.keys[code] for code in batch.key_codes[rows].tolist()]
            self._waiting.append((keys, excerpt := Excerpt.of(batch, trace, rows)))
            self._bytes_waiting += excerpt.events.nbytes
            if self._bytes_waiting > _MOST_BYTES_WAITING:
                self.catch_up()

    def start(self, incident: Incident, ring: Excerpt) -> None:
        """Begin with what the key's ring holds, or go on with an incident that has come back."""
        earlier = self._ended.pop(incident.id, None)
        recording = self._open[incident.id] = earlier or _Recording(incident, Excerpt.empty())
        self._running.setdefault(incident.key, {})[incident.id] = recording
        if not earlier:
            self._extend(recording, self._beginning(incident, ring))
        self._make_room()

    def follow(self, incident: Incident) -> None:
        """Take note of what is now known of an incident. One that has ended soon stops."""
        if incident.outcome in ("expired", "reset"):  # no event marks such an end
            self.abandon(incident.id)
        elif recording := self._open.get(incident.id):
            recording.incident = incident
            if incident.ended:
                self._ended[incident.id] = self._open.pop(incident.id)

    def abandon(self, incident: str) -> None:
        """Stop at once, and keep what there is."""
        if recording := self._open.pop(incident, None):
            self._ended[incident] = recording
            self._stop(recording.incident)

    def excerpt(self, incident: str | None, key: str | None) -> Excerpt | None:
        self.catch_up()
        recording = self._open.get(incident or "") or self._ended.get(incident or "")
        return recording.excerpt if recording and recording.incident.key == key else None

    def catch_up(self) -> None:
        """Add the waiting events to their recordings."""
        waiting, self._waiting, self._bytes_waiting = self._waiting, [], 0
        parts = defaultdict(list)
        for _, alike in groupby(waiting, lambda each: each[1].fields):
            keys, excerpts = zip(*alike, strict=True)
            events, rows = Excerpt.joined(excerpts), defaultdict(list)
            for row, key in enumerate(key for some in keys for key in some):
                rows[key].append(row)
            for key, own in rows.items():
                parts[key].append(events.take(np.array(own)))
        for key, own_parts in parts.items():
            more = Excerpt.joined(own_parts)
            for recording in list(self._running.get(key, {}).values()):
                self._extend(recording, more.without_replays(recording.excerpt))
        self._make_room()

    def _beginning(self, incident: Incident, ring: Excerpt) -> Excerpt:
        def before(excerpt: Excerpt) -> int:
            opened = incident.opened.position or 0
            return int(np.count_nonzero(excerpt.events[:, POSITION] < opened))

        if self._latest and len(ring) >= SHALLOWEST > 2 * before(ring):
            # One batch can hold more of a key's events than its ring does.
            batch, trace = self._latest
            is_own = np.fromiter((key == incident.key for key in batch.keys), bool)
            if len(rows := np.flatnonzero(is_own[batch.key_codes])) > len(ring):
                ring = Excerpt.of(batch, trace, rows)
        if incident.opened.time != incident.started:  # first heard of long after its opening
            return ring
        return ring.take(slice(max(before(ring) - EVENTS_BEFORE, 0), None))

    def _extend(self, recording: _Recording, more: Excerpt) -> None:
        excerpt = Excerpt.joined([recording.excerpt, more])
        if end := recording.incident.ended:
            # A stream without keys mixes partitions, whose offsets alone would mislead.
            is_earlier = excerpt.events[:, TIME] < (end.time or -np.inf)
            is_further = excerpt.events[:, POSITION] > (end.position or 0)
            after = np.flatnonzero(is_further & ~is_earlier)
            if len(after) > EVENTS_AFTER:
                excerpt = excerpt.take(slice(after[EVENTS_AFTER]))
                self._stop(recording.incident)
        if len(excerpt) > LONGEST:
            blamed = [*recording.incident.later_fields[-2:], *recording.incident.fields]
            fields = (blamed or list(excerpt.fields))[:_MOST_FIELDS_KEPT_EXTREME]
            middle = slice(_WHOLE_AT_FIRST, -_WHOLE_AT_LAST)
            excerpt = excerpt.thinned(middle, _THINNED_TO, fields)
        self._bytes += excerpt.events.nbytes - recording.excerpt.events.nbytes
        recording.excerpt = excerpt

    def _stop(self, incident: Incident) -> None:
        own = self._running.get(incident.key, {})
        if own.pop(incident.id, None) and not own:
            del self._running[incident.key]

    def _make_room(self) -> None:
        while len(self._open) + len(self._ended) > MOST_RECORDINGS or self._bytes > self._budget:
            recordings = self._ended or self._open
            oldest = recordings.pop(next(iter(recordings)))
            self._bytes -= oldest.excerpt.events.nbytes
            self._stop(oldest.incident)
