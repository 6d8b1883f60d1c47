"""What the live page asks of a worker, and the answers, which it also serves as JSON."""

import heapq
from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from stream_outliers.charts.shapes import KeyChart
from stream_outliers.incident import Incident

MOST_LISTED = 100


class StreamRow(Struct):
    name: str
    events: int = 0
    keys_ready: int = 0
    keys_warming: int = 0
    open_incidents: int = 0
    partitions: int = 0
    lag: int = 0


class KeyRow(Struct):
    stream: str
    key: str | None
    score: float | None  # of its latest event; None while warming up


class Overview(Struct):
    """The streams, the worst open incidents, the latest ended ones, and the first keys by name."""

    streams: list[StreamRow]
    open: list[Incident]
    ended: list[Incident]
    keys: list[KeyRow]
    silent_workers: int = 0  # did not answer, so their part is missing


class Source(Protocol):
    """A worker, in this process or another. None is no answer."""

    def overview(self, search: str) -> Overview | None: ...

    def chart(self, stream: str, key: str | None, incident: str | None) -> KeyChart | None: ...


def merged(parts: Iterable[Overview | None]) -> Overview:
    """The overviews of several workers as one, in order and cut to length."""
    whole = Overview([], [], [], [])
    streams: dict[str, StreamRow] = {}
    for part in parts:
        if part is None:
            whole.silent_workers += 1
            continue
        for row in part.streams:
            total = streams.setdefault(row.name, StreamRow(row.name))
            for name in StreamRow.__struct_fields__[1:]:
                setattr(total, name, getattr(total, name) + getattr(row, name))
        whole.open += part.open
        whole.ended += part.ended
        whole.keys += part.keys
    whole.streams = list(streams.values())
    whole.open = heapq.nlargest(MOST_LISTED, whole.open, key=Incident.gravity)
    whole.ended = heapq.nlargest(MOST_LISTED, whole.ended, key=lambda each: each.opened.time or 0)
    keys = {(row.key or "", row.stream): row for row in whole.keys}
    whole.keys = [keys[name] for name in heapq.nsmallest(MOST_LISTED, keys)]
    return whole


def freshest(charts: Iterable[KeyChart | None], incident: str | None) -> KeyChart | None:
    """Of the workers that have held a key, the one that saw the incident, or the latest event.

    It gets the others' incidents too, as a key's new worker has none of its earlier events.
    """

    def merit(chart: KeyChart) -> tuple[bool, list[float]]:
        knows = any(each.id == incident for each in chart.incidents)
        return knows and bool(chart.fields), max(
            (series.x[-1:] for series in chart.fields), default=[]
        )

    ranked = sorted(filter(None, charts), key=merit)
    if not ranked:
        return None
    incidents = {each.id: each for chart in ranked for each in chart.incidents}
    return replace(ranked[-1], incidents=list(incidents.values()))
