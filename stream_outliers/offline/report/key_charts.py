"""From the spooled events to the chart of each key shown."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.charts.shapes import KeyChart, Series
from stream_outliers.incident import Incident
from stream_outliers.offline.report.layout import Layout, Tally
from stream_outliers.offline.report.spool import Spool
from stream_outliers.offline.report.thinning import Pile, Points

MOST_INCIDENTS_OF_A_KEY = 1_000


def key_charts(
    spool: Spool, tally: Tally, layout: Layout, incidents: dict[int, list[Incident]]
) -> Iterator[KeyChart]:
    timed = tally.on_time_axis
    piles: dict[str, Pile] = defaultdict(Pile)
    score_pile, row_pile, label_pile = Pile(), Pile(), Pile()
    for fields, batch in spool:
        events, ordinals, places, buckets = layout.place(batch)
        x = np.where(timed[events.key], events.time, ordinals)
        unknown = np.full(len(x), np.nan)
        for name, *columns in zip(
            fields, events.values.T, events.low.T, events.high.T, strict=True
        ):
            piles[name].add(Points(buckets, x, *columns))
        score_pile.add(Points(buckets, x, events.score.round(2), unknown, unknown))
        rows = np.where(timed[events.key], np.nan, events.position)
        row_pile.add(Points(buckets, x, rows, unknown, unknown))
        label_pile.add(Points(2 * places, x, x, unknown, unknown).take(events.labelled))
    by_field = {name: pile.thinned() for name, pile in piles.items()}
    scores, file_rows, labels = score_pile.thinned(), row_pile.thinned(), label_pile.thinned()

    def series(name: str, points: Points, key: int) -> Series:
        return Series.of(name, *points.take(layout.rows_of(key, points.bucket))[1:])

    for key in layout.shown.tolist():
        own = (series(name, points, key) for name, points in by_field.items())
        labelled = labels.take(layout.rows_of(key, labels.bucket))
        yield KeyChart(
            timed=bool(timed[key]),
            fields=[each for each in own if each.x],
            score=series("score", scores, key),
            incidents=incidents.get(key, [])[:MOST_INCIDENTS_OF_A_KEY],
            labelled=_runs(labelled.bucket // 2, labelled.x),
            thinned=bool(layout.thinned[key]),
            rows=None if timed[key] else series("row", file_rows, key),
        )


def _runs(places: Ints, x: Floats) -> list[tuple[float, float]]:
    """The extent in `x` of each run of consecutive places."""
    starts = np.flatnonzero(np.diff(places, prepend=-2) != 1)
    extents = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
    return list(zip(*(ends.tolist() for ends in extents), strict=True))
