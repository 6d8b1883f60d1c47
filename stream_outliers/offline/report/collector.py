"""Collects what `scan` saw, and writes the page."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import Self

import msgspec
import numpy as np

from stream_outliers.alert import Alert
from stream_outliers.arrays import Flags, Floats
from stream_outliers.batch import Batch
from stream_outliers.charts.page import check_writable, render_page, write_page
from stream_outliers.engine.engine import Trace
from stream_outliers.incident import Incident
from stream_outliers.offline.report.key_charts import key_charts
from stream_outliers.offline.report.layout import Layout, Tally
from stream_outliers.offline.report.spool import Events, Spool


class ScanReport:
    """A context manager that takes scored batches, and writes the page on a normal exit."""

    def __init__(self, path: str) -> None:
        check_writable(path)
        self._path = path
        self._spool = Spool()
        self._numbers: dict[tuple[str, str | None], int] = {}
        self._incidents: dict[tuple[str, str], Incident] = {}
        self._has_labels = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with closing(self._spool):
            if failure is None:
                write_page(self._path, self._page())

    def add(
        self,
        stream: str,
        batch: Batch,
        trace: Trace,
        alerts: Iterable[Alert],
        labels: Flags | Floats | None = None,
    ) -> None:
        """Take a batch with its trace and alerts. `labels` is above 0 for each known anomaly."""
        rows = []
        for alert in alerts:
            if known := self._incidents.get((stream, alert.incident)):
                known.follow(alert)
            else:
                self._incidents[stream, alert.incident] = Incident.of(alert)
            if alert.status != "resolved" and alert.source.row is not None:
                rows.append(alert.source.row)
        codes, inverse = np.unique(batch.key_codes, return_inverse=True)
        numbers = [self._number(stream, batch.keys[code]) for code in codes.tolist()]
        self._has_labels |= labels is not None
        events = Events(
            key=np.array(numbers, np.int64)[inverse],
            time=batch.times,
            position=batch.positions,
            score=trace.score,
            alerted=np.isin(batch.positions, rows),
            labelled=np.zeros(len(batch), bool) if labels is None else labels > 0,
            values=trace.values,
            low=trace.low,
            high=trace.high,
        )
        self._spool.append(trace.fields, events)

    def _number(self, stream: str, key: str | None) -> int:
        return self._numbers.setdefault((stream, key), len(self._numbers))

    def _page(self) -> bytes:
        incidents: dict[int, list[Incident]] = defaultdict(list)
        for (stream, _), incident in self._incidents.items():
            incidents[self._number(stream, incident.key)].append(incident)
        names = list(self._numbers)
        tally = Tally(self._spool, len(names))
        worst, critical = np.zeros(len(names)), np.zeros(len(names), np.bool_)
        for key, own in incidents.items():
            own.sort(key=Incident.gravity, reverse=True)
            critical[key], worst[key] = own[0].gravity()
        peak = np.fmax(tally.peak, np.where(worst > 0, worst, np.nan))
        layout = Layout(tally, np.lexsort((-peak, worst == 0, ~critical)))
        overview = {
            "streams": list(dict.fromkeys(stream for stream, _ in names)),
            "events": int(tally.events.sum()),
            "key_count": int(np.count_nonzero(tally.events)),
            "keys_with_incidents": len(incidents),
            "kinds": Counter(incident.kind for incident in self._incidents.values()),
            "labels": self._has_labels,
            "keys": [
                {
                    "stream": names[key][0],
                    "key": names[key][1],
                    "events": int(tally.events[key]),
                    "score": round(float(peak[key]), 3),
                    "kinds": Counter(incident.kind for incident in incidents.get(key, ())),
                    "summary": incidents[key][0].story if key in incidents else None,
                }
                for key in layout.shown.tolist()
            ],
        }
        charts = key_charts(self._spool, tally, layout, incidents)
        blocks = [zlib.compress(msgspec.json.encode(chart), level=4) for chart in charts]
        return render_page("scan", overview, blocks)
