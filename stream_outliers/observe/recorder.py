"""Turns what one worker reports into figures."""

from __future__ import annotations

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from math import isnan
from typing import TYPE_CHECKING, get_args

import numpy as np

from stream_outliers.alert import Alert, Kind, Outcome, lead_field, series_of
from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.events import Happening, Observer, StreamStatus
from stream_outliers.formats.reasons import HARMLESS, REASONS, TOMBSTONE, UNWATCHED
from stream_outliers.observe.metrics import Figures, Series
from stream_outliers.observe.worst import WorstIncidents

if TYPE_CHECKING:
    from stream_outliers.engine.engine import Trace
    from stream_outliers.engine.stats import EngineStats

DELAY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0, 300.0, float("inf"))
MAX_LABEL_LENGTH = 200
MAX_EXPORTED_FIELDS = 2000  # pairs of a listed key and a field, in one stream

# An incident that starts this long after a fleet's is a matter of its own, and pages beside it.
FLEET_ONSET = timedelta(hours=1)

# Readiness fails above this share of rejections, among about the last RECENT_MESSAGES.
NEARLY_ALL = 0.95
RECENT_MESSAGES = 200
ENOUGH_MESSAGES = 10

_BUCKET_LABELS = [(bound, str(bound).replace("inf", "+Inf")) for bound in DELAY_BUCKETS]

_COUNTED_AS: dict[Happening, Series] = {
    "alert_delivered": ("alerts_delivered_total", ()),
    "delivery_failed": ("delivery_failures_total", ()),
    "dead_letter_delivered": ("dead_letters_total", ("delivered",)),
    "dead_letter_failed": ("dead_letters_total", ("failed",)),
    "commit_failed": ("commit_failures_total", ()),
    "snapshot_saved": ("snapshots_total", ("saved",)),
    "snapshot_failed": ("snapshots_total", ("failed",)),
    "state_restored": ("recoveries_total", ("snapshot",)),
    "state_restored_from_spare": ("recoveries_total", ("spare",)),
    "state_rebuilt": ("recoveries_total", ("rebuild",)),
    "first_start": ("recoveries_total", ("first_start",)),
    "messages_skipped": ("skipped_messages_total", ()),
    "reload_applied": ("reloads_total", ("applied",)),
    "reload_refused": ("reloads_total", ("refused",)),
}


class _Watched:
    """What is remembered of one stream between reports."""

    def __init__(self, settings: Stream) -> None:
        self.settings = settings
        self.worst = WorstIncidents()
        self.bands: dict[tuple[str, str], tuple[float, float, float]] = {}
        self.levels: list[tuple[Series, float]] = []
        self.engine_totals: dict[Series, int] = {}
        self.recently_read = self.recently_rejected = 0.0

    def nameable(self, alerts: Sequence[Alert]) -> Sequence[Alert]:
        """The keys of transactions are card or account numbers, which stay out of metrics."""
        if self.settings.preset == "transaction":
            return [alert for alert in alerts if alert.reason == "fleet"]
        return alerts


class Recorder(Observer):
    """The observer behind the metrics. Any thread may call `figures`."""

    def __init__(self) -> None:
        self._totals = defaultdict(float, dict.fromkeys(_COUNTED_AS.values(), 0.0))
        self._streams: dict[str, _Watched] = {}
        self._problems = {"startup": "starting"}
        self._last_heartbeat: float | None = None

    def figures(self) -> Figures:
        """The figures as they stand. Each copy is one step, so the loop needs no lock."""
        return Figures(
            totals=list(self._totals.copy().items()),
            levels=[level for watched in self._streams.values() for level in watched.levels],
            problems=list(self._problems.copy().values()),
            last_heartbeat=self._last_heartbeat,
        )

    def configured(self, streams: Sequence[Stream]) -> None:
        before = self._streams
        self._streams = {each.name: before.get(each.name) or _Watched(each) for each in streams}
        for name in before.keys() - self._streams.keys():
            self.condition(f"rejections {name}", None)
        for stream in streams:
            watched = self._streams[stream.name]
            watched.settings = stream
            watched.bands = {
                pair: band for pair, band in watched.bands.items() if pair[0] in stream.export_keys
            }
            # A counter that first appears above zero hides its first rise from Prometheus.
            self._totals["events_total", (stream.name,)] += 0
            for name in ("tombstones_total", "keys_unwatched_total", "values_left_out_total"):
                self._totals[name, (stream.name,)] += 0
            if stream.preset == "transaction":
                self._totals["critical_transactions_total", (stream.name,)] += 0
            for reason in sorted(set(REASONS) - set(HARMLESS)):
                self._totals["rejections_total", (stream.name, reason)] += 0
            for kind in get_args(Kind):
                self._totals["incidents_total", (stream.name, kind)] += 0
            for outcome in get_args(Outcome):
                self._totals["incidents_resolved_total", (stream.name, outcome)] += 0

    def processed(self, stream: str, batch: Batch, delay: float | None) -> None:
        self._totals["events_total", (stream,)] += len(batch)
        rejected, reason = 0, ""
        for rejection in batch.rejections:
            if rejection.reason == TOMBSTONE:
                self._totals["tombstones_total", (stream,)] += 1
            elif rejection.reason == UNWATCHED:
                self._totals["unwatched_total", (stream,)] += 1
            elif rejection.whole:
                rejected, reason = rejected + 1, rejection.reason
                self._totals["rejections_total", (stream, reason)] += 1
            else:
                self._totals["unusable_values_total", (stream, rejection.reason)] += 1
        self._judge_rejections(stream, len(batch) + rejected, rejected, reason)
        if delay is not None:
            self._record_delay(stream, max(delay, 0.0))

    def wants_trace(self, stream: str) -> bool:
        return bool(self._streams[stream].settings.export_keys)

    def traced(self, stream: str, batch: Batch, trace: Trace) -> None:
        watched = self._streams[stream]
        listed = set(watched.settings.export_keys)
        is_listed = np.fromiter((key in listed for key in batch.keys), bool, len(batch.keys))
        rows = np.flatnonzero(is_listed[batch.key_codes])
        for column, field in enumerate(trace.fields):
            with_value = rows[~np.isnan(trace.values[rows, column])]
            keys = [batch.keys[code] for code in batch.key_codes[with_value].tolist()]
            for key, row in dict(zip(keys, with_value.tolist(), strict=True)).items():
                pair, at = (str(key), field), (row, column)
                if pair in watched.bands or len(watched.bands) < MAX_EXPORTED_FIELDS:
                    watched.bands[pair] = trace.values[at], trace.low[at], trace.high[at]

    def alerted(self, alerts: Sequence[Alert]) -> None:
        raised = defaultdict(list)
        for alert in alerts:
            if alert.status == "resolved":
                self._totals["incidents_resolved_total", (alert.stream, str(alert.outcome))] += 1
                continue
            raised[alert.stream].append(alert)
            if alert.status == "open":
                self._totals["incidents_total", (alert.stream, alert.kind)] += 1
            if alert.standalone and alert.severity == "critical":
                self._totals["critical_transactions_total", (alert.stream,)] += 1
        for stream in raised.keys() & self._streams.keys():
            watched = self._streams[stream]
            watched.worst.offer(watched.nameable(raised[stream]), time.monotonic())

    def status(self, stream: str, status: StreamStatus) -> None:
        watched = self._streams[stream]
        for series, total in _engine_totals(stream, status.stats):
            earlier = watched.engine_totals.get(series, 0)
            # A reload may have replaced the engine, which then counts from zero again.
            self._totals[series] += total - earlier if total >= earlier else total
            watched.engine_totals[series] = total
        watched.worst.refresh(watched.nameable(status.open_incidents), time.monotonic())
        watched.levels = [*_stream_levels(stream, status), *_key_levels(stream, watched, status)]

    def happened(self, what: Happening, count: int = 1) -> None:
        self._totals[_COUNTED_AS[what]] += count

    def heartbeat(self, busy: bool = False) -> None:
        self._last_heartbeat = None if busy else time.monotonic()

    def condition(self, name: str, problem: str | None) -> None:
        if problem is None:
            self._problems.pop(name, None)
        else:
            self._problems[name] = problem

    def _judge_rejections(self, stream: str, read: int, rejected: int, reason: str) -> None:
        watched = self._streams[stream]
        kept = (1 - 1 / RECENT_MESSAGES) ** read
        watched.recently_read = watched.recently_read * kept + read
        watched.recently_rejected = watched.recently_rejected * kept + rejected
        if watched.recently_rejected < max(ENOUGH_MESSAGES, NEARLY_ALL * watched.recently_read):
            self.condition(f"rejections {stream}", None)
        elif rejected:
            problem = f"nearly every message of stream {stream} is rejected ({reason})"
            self.condition(f"rejections {stream}", problem)

    def _record_delay(self, stream: str, delay: float) -> None:
        totals, labels = self._totals, (stream,)
        added: dict[Series, float] = {
            ("processing_delay_seconds_bucket", (stream, label)): delay <= bound
            for bound, label in _BUCKET_LABELS
        }
        added["processing_delay_seconds_count", labels] = 1
        added["processing_delay_seconds_sum", labels] = delay
        # In one step, so that no scrape sees half an observation.
        totals.update({series: totals.get(series, 0.0) + step for series, step in added.items()})


def _engine_totals(stream: str, stats: EngineStats) -> Iterator[tuple[Series, int]]:
    yield ("keys_evicted_total", (stream,)), stats.evicted
    yield ("keys_unwatched_total", (stream,)), stats.unwatched
    yield ("values_left_out_total", (stream,)), stats.values_left_out
    yield ("late_events_total", (stream,)), stats.late
    yield ("repeated_events_total", (stream,)), stats.repeats
    yield ("keys_never_warmed_total", (stream,)), stats.never_warmed
    yield ("field_resets_total", (stream,)), stats.counter_resets
    yield ("keys_expired_total", (stream,)), stats.expired
    yield ("implausible_times_total", (stream,)), stats.implausible_times
    yield ("windows_total", (stream,)), stats.windows
    yield ("windows_skipped_total", (stream,)), stats.windows_skipped
    yield ("events_left_out_total", (stream, "late")), stats.too_late
    yield ("events_left_out_total", (stream, "too_many_keys")), stats.crowded_out
    for (held_by, reason), count in stats.held_back.items():
        yield ("held_back_total", (stream, held_by, reason)), count


def _stream_levels(stream: str, status: StreamStatus) -> Iterator[tuple[Series, float]]:
    yield ("keys", (stream, "warming")), status.stats.keys_warming
    yield ("keys", (stream, "ready")), status.stats.keys_ready
    yield ("state_bytes", (stream,)), status.stats.memory_bytes
    yield ("partitions", (stream,)), status.partitions
    yield ("lag_messages", (stream,)), status.lag
    yield ("snapshot_age_seconds", (stream,)), status.snapshot_age
    open_by_kind = Counter(alert.kind for alert in status.open_incidents)
    for kind in get_args(Kind):
        yield ("open_incidents", (stream, kind)), open_by_kind[kind]


def _context_labels(context: dict[str, str], names: Sequence[str]) -> Iterator[str]:
    """The first field as the value of `context`, by which pages are grouped; then each by name."""
    texts = {name: text[:MAX_LABEL_LENGTH] for name, text in context.items()}
    yield f"{names[0]}={texts[names[0]]}" if names and names[0] in texts else ""
    for name, text in texts.items():
        yield from ("context_" + re.sub(r"[^a-z0-9]", "_", name.lower()), text)


def _starts_after(fleet: Alert | None, alert: Alert) -> bool:
    if fleet is None or fleet.started is None or alert.started is None:
        return False
    return alert.started - fleet.started > FLEET_ONSET


def _key_levels(
    stream: str, watched: _Watched, status: StreamStatus
) -> Iterator[tuple[Series, float]]:
    fleet = next((alert for alert, _ in watched.worst if alert.reason == "fleet"), None)
    for alert, is_open in watched.worst:
        labels = (
            (series_of(alert) or "")[:MAX_LABEL_LENGTH],
            alert.kind,
            alert.reason,
            lead_field(alert)[:MAX_LABEL_LENGTH],
            "open" if is_open else "resolved",
            alert.severity,
            *_context_labels(alert.context, watched.settings.context_names),
            *(("after_fleet", "true") if _starts_after(fleet, alert) else ()),
        )
        present = status.stats.scores.get(alert.incident, alert.score) if is_open else 0.0
        yield ("incident_score", (stream, *labels)), present
        yield ("incident_peak", (stream, *labels)), max(alert.peak, present)
    for (key, field), band in watched.bands.items():
        for name, value in zip(("value", "expected_low", "expected_high"), band, strict=True):
            if not isnan(value):
                yield (f"key_{name}", (stream, key, field[:MAX_LABEL_LENGTH])), float(value)
