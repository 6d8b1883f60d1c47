"""The catalogue of metrics, and a worker's figures as plain data."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct
from prometheus_client.metrics_core import Metric

from stream_outliers.text import printable

PREFIX = "stream_outliers_"

# A sample's name without the prefix, and its label values. Other labels follow as name, value.
Series = tuple[str, tuple[str, ...]]


class Spec(NamedTuple):
    """One metric. Where workers report the same series, `largest` takes the top, not the sum."""

    type: Literal["counter", "gauge", "histogram"]
    labels: tuple[str, ...]
    help: str
    largest: bool = False


def _counter(labels: str, help: str) -> Spec:
    return Spec("counter", tuple(labels.split()), help)


def _gauge(labels: str, help: str, largest: bool = False) -> Spec:
    return Spec("gauge", tuple(labels.split()), help, largest)


_INCIDENT = "stream key kind reason field status severity context"

CATALOGUE = {
    "events_total": _counter("stream", "Events read."),
    "rejections_total": _counter("stream reason", "Messages that gave no event."),
    "unusable_values_total": _counter("stream reason", "Values left out of an event."),
    "tombstones_total": _counter("stream", "Messages with no value, which are not errors."),
    "unwatched_total": _counter("stream", "Messages about fields that are not watched."),
    "field_resets_total": _counter("stream", "Restarts of counters and running totals."),
    "late_events_total": _counter("stream", "Events older than their key's latest, not learned."),
    "repeated_events_total": _counter("stream", "Exact repeats of a reading, which are dropped."),
    "values_left_out_total": _counter("stream", "Values of new fields that there was no room for."),
    "implausible_times_total": _counter("stream", "Events scored without their time."),
    "windows_total": _counter("stream", "Windows judged, of all keys, with the empty ones."),
    "windows_skipped_total": _counter("stream", "Windows passed over as incomplete."),
    "events_left_out_total": _counter("stream reason", "Events that are in no window."),
    "skipped_messages_total": _counter("", "Messages that left retention before being read."),
    "incidents_total": _counter("stream kind", "Incidents opened."),
    "critical_transactions_total": _counter("stream", "Alerts on transactions that are critical."),
    "incidents_resolved_total": _counter("stream outcome", "Incidents resolved."),
    "held_back_total": _counter("stream by reason", "Findings that were muted or expected."),
    "open_incidents": _gauge("stream kind", "Incidents open now."),
    "incident_score": _gauge(
        _INCIDENT, "Present score of the worst incidents, each held for five minutes.", largest=True
    ),
    "incident_peak": _gauge(_INCIDENT, "Highest score of the same incidents.", largest=True),
    "keys": _gauge("stream state", "Keys that are warming up or ready."),
    "keys_evicted_total": _counter("stream", "Keys dropped to stay within the memory budget."),
    "keys_unwatched_total": _counter("stream", "Evicted keys that had warmed up, or were due to."),
    "keys_expired_total": _counter("stream", "Keys dropped after they had long been idle."),
    "keys_never_warmed_total": _counter("stream", "Keys dropped before they had warmed up."),
    "state_bytes": _gauge("stream", "Memory held by the state of keys."),
    "key_value": _gauge("stream key field", "Latest value of a listed key.", largest=True),
    "key_expected_low": _gauge("stream key field", "Bottom of its expected band.", largest=True),
    "key_expected_high": _gauge("stream key field", "Top of its expected band.", largest=True),
    "partitions": _gauge("stream", "Partitions held."),
    "lag_messages": _gauge("stream", "Messages not yet read, on the partitions held."),
    "processing_delay_seconds": Spec(
        "histogram", ("stream",), "Time from producing a batch's oldest message to scoring it."
    ),
    "snapshot_age_seconds": _gauge("stream", "Age of the oldest current snapshot.", largest=True),
    "alerts_delivered_total": _counter("", "Alerts that the broker acknowledged."),
    "delivery_failures_total": _counter("", "Attempts to deliver an alert that failed."),
    "dead_letters_total": _counter("result", "Rejected messages sent to the dead-letter topic."),
    "commit_failures_total": _counter("", "Offset commits that failed."),
    "snapshots_total": _counter("result", "Attempts to save a partition's state."),
    "recoveries_total": _counter("source", "Partitions taken on, by the source of their state."),
    "reloads_total": _counter("result", "Reloads of the configuration."),
    "workers": _gauge("", "Workers behind this endpoint."),
    "healthy": _gauge("", "1 while /healthz passes."),
    "ready": _gauge("", "1 while /readyz passes."),
}


class Figures(Struct):
    """All that one worker has to say, at one moment."""

    totals: list[tuple[Series, float]]  # these only grow
    levels: list[tuple[Series, float]]
    problems: list[str]
    last_heartbeat: float | None  # on the machine's monotonic clock; None during long work


def _family(sample: str) -> str:
    return sample if sample in CATALOGUE else sample.rpartition("_")[0]


def merge(samples: Iterable[tuple[Series, float]]) -> dict[Series, float]:
    """The samples of several workers, as one worker's."""
    merged: dict[Series, float] = {}
    for series, value in samples:
        if series not in merged:
            merged[series] = value
        elif CATALOGUE[_family(series[0])].largest:
            merged[series] = max(merged[series], value)
        else:
            merged[series] += value
    return merged


def families(samples: dict[Series, float]) -> Iterator[Metric]:
    """The samples, as prometheus-client exposes them."""
    metrics = {
        name: Metric(PREFIX + name.removesuffix("_total"), spec.help, spec.type)
        for name, spec in CATALOGUE.items()
    }
    for (sample, values), value in samples.items():
        name = _family(sample)
        labels = CATALOGUE[name].labels + (("le",) if sample.endswith("_bucket") else ())
        values = tuple(map(printable, values))
        further = values[len(labels) :]
        pairs = *zip(labels, values, strict=False), *zip(further[::2], further[1::2], strict=True)
        metrics[name].add_sample(PREFIX + sample, dict(pairs), value)
    yield from metrics.values()
