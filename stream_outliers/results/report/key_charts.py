"""From the spooled events to the chart of each key shown."""

from collections import defaultdict

import numpy as np

from stream_outliers.charts.shapes import SCORE_DECIMALS, KeyChart, Series
from stream_outliers.charts.thinning import Pile, Points
from stream_outliers.incident import Incident
from stream_outliers.results.report.layout import Layout, Tally
from stream_outliers.results.report.spool import Spool
from stream_outliers.results.report.verdicts import Verdicts

MOST_INCIDENTS_OF_A_KEY = 1_000


class KeyCharts:
    """Reads the spool once, and thins every series as the layout says."""

    def __init__(self, spool: Spool, tally: Tally, layout: Layout, zone: str) -> None:
        self._layout, self._zone, self._timed = layout, zone, tally.on_time_axis
        piles: dict[str, Pile] = defaultdict(Pile)
        scores, rows = Pile(), Pile()
        for fields, batch in spool:
            events, ordinals, buckets = layout.place(batch)
            timed = self._timed[events.key]
            x, unknown = np.where(timed, events.time, ordinals), np.full(len(timed), np.nan)
            for name, *columns in zip(
                fields, events.values.T, events.low.T, events.high.T, strict=True
            ):
                piles[name].add(Points(buckets, x, *columns))
            scores.add(Points(buckets, x, events.score.round(SCORE_DECIMALS), unknown, unknown))
            rows.add(Points(buckets, x, np.where(timed, np.nan, events.position), unknown, unknown))
        self._fields = {name: pile.thinned() for name, pile in piles.items()}
        self._scores, self._rows = scores.thinned(), rows.thinned()

    def fields(self, key: int) -> list[Series]:
        each = (self._series(key, name, points) for name, points in self._fields.items())
        return [series for series in each if series.x]

    def _series(self, key: int, name: str, points: Points) -> Series:
        return Series.of(name, *points.take(self._layout.rows_of(key, points.bucket))[1:])

    def chart(self, key: int, worst_first: list[Incident], verdicts: Verdicts) -> KeyChart:
        return KeyChart(
            timed=bool(self._timed[key]),
            zone=self._zone,
            fields=self.fields(key),
            score=self._series(key, "score", self._scores),
            incidents=worst_first[:MOST_INCIDENTS_OF_A_KEY],
            labelled=verdicts.labelled,
            verdicts=verdicts.on_incidents,
            thinned=bool(self._layout.thinned[key]),
            rows=None if self._timed[key] else self._series(key, "row", self._rows),
        )
