"""What the live page asks of a worker, and the answers, which it also serves as JSON."""

import heapq
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from math import nan
from operator import attrgetter
from typing import Protocol, cast

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from stream_outliers.charts.shapes import KeyChart, Series
from stream_outliers.incident import Incident
from stream_outliers.text import natural

MOST_LISTED = 100

_natural = lru_cache(maxsize=1 << 15)(natural)  # every key is compared at every refresh


class LiveIncident(Incident, kw_only=True):
    heard: float = 0.0  # when the worker last had news of it, in epoch seconds
    watched: bool = True  # false if it was open when its partition left the worker


class StreamRow(Struct):
    name: str
    zone: str
    last_data: float | None = None  # when a new event was last read, in epoch seconds
    delay: float = 0.0  # the seconds for which it had waited in the topic
    topic_partitions: int = 0
    # The rest add up over workers.
    events: int = 0
    rejected: int = 0
    keys_ready: int = 0
    keys_warming: int = 0
    keys_charted: int = 0
    open_incidents: int = 0
    unwatched_incidents: int = 0
    partitions: int = 0
    lag: int = 0


_SUMS = StreamRow.__struct_fields__[StreamRow.__struct_fields__.index("events") :]


class KeyRow(Struct):
    stream: str
    key: str | None
    score: float | None  # of its latest event; None while warming up


class Overview(Struct, kw_only=True):
    """The streams, the worst open incidents, the latest ended ones, and the first keys by name."""

    streams: list[StreamRow] = []
    open: list[LiveIncident] = []
    unwatched: list[LiveIncident] = []
    ended: list[LiveIncident] = []
    keys: list[KeyRow] = []
    problems: list[str] = []  # why this may not be the truth
    silent_workers: int = 0  # did not answer, so their part is missing
    now: float = 0.0


class Source(Protocol):
    """A worker, in this process or another. None is no answer."""

    def overview(self, search: str) -> Overview | None: ...

    def chart(self, stream: str, key: str | None, incident: str | None) -> KeyChart | None: ...


def key_order(search: str) -> Callable[[str | None], tuple[bool, str]]:
    """A sort key: the very name that is sought, then the others as a person would count."""
    return lambda key: (key != search, _natural(key or ""))


def merged(parts: list[Overview | None], search: str, problems: list[str]) -> Overview:
    """The overviews of several workers as one, in order and cut to length."""
    known = [part for part in parts if part is not None]
    streams = _summed(row for part in known for row in part.streams)
    told = [each for part in known for each in (*part.open, *part.unwatched, *part.ended)]
    incidents = _best_informed(told)
    for each in told:
        if each.ended is None and incidents[each.id] is not each:  # counted by two workers
            streams[each.stream].open_incidents -= each.watched
            streams[each.stream].unwatched_incidents -= not each.watched
    for row in streams.values():
        if not row.partitions:  # nobody here knows better, so they still count as open
            row.open_incidents += row.unwatched_incidents
        if not 0 < row.partitions < row.topic_partitions:
            row.unwatched_incidents = 0
    unended = [each for each in incidents.values() if each.ended is None]
    unended.sort(key=Incident.gravity, reverse=True)
    still_open = [e for e in unended if e.watched or not streams[e.stream].partitions]
    moved = [e for e in unended if not e.watched and streams[e.stream].unwatched_incidents]
    ended = (each for each in incidents.values() if each.ended)
    keys = {(row.key, row.stream): row for part in known for row in part.keys}
    order = key_order(search)
    return Overview(
        streams=list(streams.values()),
        open=still_open[:MOST_LISTED],
        unwatched=moved[:MOST_LISTED],
        ended=heapq.nlargest(MOST_LISTED, ended, key=attrgetter("heard")),
        keys=heapq.nsmallest(MOST_LISTED, keys.values(), key=lambda row: order(row.key)),
        problems=list(dict.fromkeys([*problems, *(p for part in known for p in part.problems)])),
        silent_workers=len(parts) - len(known),
        now=time.time(),
    )


def combined(charts: Iterable[KeyChart | None]) -> KeyChart | None:
    """One chart from the workers that have held a key.

    An incident's events are joined, as each may have seen a part. Otherwise the latest are taken.
    """

    def freshness(chart: KeyChart) -> tuple[bool, list[float]]:
        return chart.of_incident, max((series.x[-1:] for series in chart.fields), default=[])

    ranked = sorted(filter(None, charts), key=freshness)
    if not ranked:
        return None
    incidents = _best_informed(each for chart in ranked for each in chart.incidents)
    whole = replace(ranked[-1], incidents=list(incidents.values()))
    parts = [chart for chart in ranked if chart.of_incident and chart.timed == whole.timed]
    if len(parts) > 1:
        fields = [series for chart in parts for series in chart.fields]
        names = dict.fromkeys(series.name for series in fields)
        whole.fields = [_joined([each for each in fields if each.name == name]) for name in names]
        whole.score = _joined([chart.score for chart in parts])
        whole.thinned = any(chart.thinned for chart in parts)
    return whole


def _summed(rows: Iterable[StreamRow]) -> dict[str, StreamRow]:
    streams: dict[str, StreamRow] = {}
    for row in rows:
        total = streams.setdefault(row.name, StreamRow(row.name, row.zone))
        total.last_data = max(filter(None, [total.last_data, row.last_data]), default=None)
        total.delay = max(total.delay, row.delay)
        total.topic_partitions = max(total.topic_partitions, row.topic_partitions)
        for name in _SUMS:
            setattr(total, name, getattr(total, name) + getattr(row, name))
    return streams


def _best_informed(incidents: Iterable[Incident]) -> dict[str, LiveIncident]:
    """Each incident as the worker tells it that saw it end, or else as the one that watches it."""
    told = cast(Iterable[LiveIncident], incidents)
    ranked = sorted(told, key=lambda each: (each.ended is not None, each.watched, each.heard))
    return {each.id: each for each in ranked}


def _joined(parts: list[Series]) -> Series:
    points: dict[float, tuple[float, float, float]] = {}
    for part in reversed(parts):
        unknown = [nan] * len(part.x)
        bands = zip(part.value, part.low or unknown, part.high or unknown, strict=True)
        points.update(zip(part.x, bands, strict=True))
    value, low, high = np.array(list(points.values())).reshape(-1, 3).T
    return Series.of(parts[0].name, np.array(list(points)), value, low, high)
