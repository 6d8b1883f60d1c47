"""Which keys a report shows, and in how much detail. The worst keys get the most."""

import numpy as np

from stream_outliers.arrays import Flags, Ints
from stream_outliers.charts.thinning import POINTS_PER_BUCKET
from stream_outliers.results.report.spool import Events, Spool

MAX_KEYS = 5_000
POINTS = 1_000_000
MOST_POINTS_OF_A_KEY = 400_000  # which are unpacked and drawn at once
FEWEST_POINTS_IN_A_SERIES = 100
EVENTS_AROUND_AN_ALERT = 150


class Tally:
    """Each key's totals."""

    def __init__(self, spool: Spool, keys: int) -> None:
        self.events = np.zeros(keys, np.int64)
        self.width = np.zeros(keys, np.int64)
        self.peak = np.full(keys, np.nan)
        self.timed = np.zeros(keys, np.int64)
        self.first, self.last = np.full(keys, np.nan), np.full(keys, np.nan)
        alerts = [np.empty((2, 0), np.int64)]
        for fields, events in spool:
            ordinals = _count_on(self.events, events.key)
            alerts.append(np.stack([events.key, ordinals])[:, events.alerted])
            np.maximum.at(self.width, events.key, len(fields))
            np.fmax.at(self.peak, events.key, events.score)
            np.add.at(self.timed, events.key, (~np.isnan(events.time)).astype(np.int64))
            np.fmin.at(self.first, events.key, events.time)
            np.fmax.at(self.last, events.key, events.time)
        self.alert_keys, self.alert_ordinals = np.concatenate(alerts, axis=1)

    @property
    def on_time_axis(self) -> Flags:
        return (self.timed == self.events) & ((self.last > self.first) | (self.events <= 1))


class Layout:
    """Puts each event of the keys shown in a bucket. Near an alert, each has one of its own.

    An event's place counts through the events of key 0, then of key 1, and so on.
    """

    def __init__(self, tally: Tally, worst_first: Ints) -> None:
        series = tally.width[worst_first[:MAX_KEYS]] + 1
        events = tally.events[worst_first[:MAX_KEYS]]
        least_cost = np.cumsum(np.minimum(events, FEWEST_POINTS_IN_A_SERIES) * series)
        count = np.searchsorted(least_cost, 2 * POINTS) + 1
        self.shown = worst_first[: min(count, MAX_KEYS)]
        allowance = np.zeros(len(tally.events), np.int64)
        allowance[self.shown] = _share_out(events[:count], series[:count])
        self.thinned = allowance < tally.events

        alerts = np.bincount(tally.alert_keys, minlength=len(allowance))
        reach = np.minimum(
            (allowance // np.maximum(2 * alerts, 1) - 1) // 2, EVENTS_AROUND_AN_ALERT
        )
        room = allowance - alerts * np.maximum(2 * reach + 1, 0)
        buckets = np.maximum(room // POINTS_PER_BUCKET, 1)
        self._stride = np.where(self.thinned, -(-tally.events // buckets), 1)
        self._reach, self._is_shown = reach, allowance > 0
        self._starts = np.cumsum(tally.events) - tally.events
        self._ends = self._starts + tally.events
        self._seen = np.zeros_like(self._starts)
        alert_places = np.sort(self._starts[tally.alert_keys] + tally.alert_ordinals)
        self._alert_places = np.append(alert_places, np.iinfo(np.int64).max)

    def place(self, events: Events) -> tuple[Events, Ints, Ints]:
        """Those of the next events whose key is shown, with their ordinals and buckets."""
        events = Events._make(column[self._is_shown[events.key]] for column in events)
        key = events.key
        ordinals = _count_on(self._seen, key)
        places = self._starts[key] + ordinals
        earliest = np.maximum(places - self._reach[key], self._starts[key])
        latest = np.minimum(places + self._reach[key], self._ends[key] - 1)
        near = self._alert_places[np.searchsorted(self._alert_places, earliest)] <= latest
        alone = near | (ordinals == 0) | (places == self._ends[key] - 1)
        buckets = np.where(alone, 2 * places + 1, 2 * (places - ordinals % self._stride[key]))
        return events, ordinals, buckets

    def rows_of(self, key: int, buckets: Ints) -> slice:
        """Where a key's points lie among ascending `buckets`."""
        return slice(*np.searchsorted(buckets, (2 * self._starts[key], 2 * self._ends[key])))


def _count_on(counts: Ints, keys: Ints) -> Ints:
    """Each event's ordinal within its key, going on from `counts`, which is advanced."""
    order = np.argsort(keys, kind="stable")
    ascending = keys[order]
    ordinals = np.empty_like(keys)
    ordinals[order] = counts[ascending] + np.arange(len(keys)) - ascending.searchsorted(ascending)
    np.add.at(counts, keys, 1)
    return ordinals


def _share_out(events: Ints, series: Ints) -> Ints:
    """Points for each series of each key, worst key first, that add up to about POINTS."""
    weights = np.arange(1, len(events) + 1) ** -0.6
    most = np.minimum(events, MOST_POINTS_OF_A_KEY // series)
    level = float(MOST_POINTS_OF_A_KEY * MAX_KEYS)
    while True:
        points = np.minimum(np.maximum(level * weights, FEWEST_POINTS_IN_A_SERIES), most)
        if points @ series <= POINTS or level < 10 * FEWEST_POINTS_IN_A_SERIES:
            return points.astype(np.int64)
        level *= 0.95
