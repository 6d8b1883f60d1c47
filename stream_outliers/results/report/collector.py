"""Collects what was scored, and makes the page."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from typing import Self

import msgspec
import numpy as np

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch
from stream_outliers.charts.page import check_writable, render_page, write_page
from stream_outliers.charts.shapes import SCORE_DECIMALS, KeyChart
from stream_outliers.engine.engine import Trace
from stream_outliers.incident import Incident, Ledger
from stream_outliers.results.report.key_charts import KeyCharts
from stream_outliers.results.report.layout import Layout, Tally
from stream_outliers.results.report.piece import Piece
from stream_outliers.results.report.spool import Spool
from stream_outliers.results.report.verdicts import Verdicts
from stream_outliers.text import natural

Judge = Callable[[list[Incident]], dict[str | None, Verdicts]]


class Collector:
    """Takes the scored rows and the incidents of any streams. Close it."""

    def __init__(self, zone: str = "UTC", window: float = 0.0) -> None:
        self._zone, self._window = zone, window
        self._groups: dict[int, int] = {}  # of peers, by member
        self._spool = Spool()
        self._numbers: dict[tuple[str, str | None], int] = {}
        self.ledgers: dict[str, Ledger] = defaultdict(lambda: Ledger(zone))  # by stream
        self._verdicts: dict[int, Verdicts] = defaultdict(Verdicts)
        self._has_labels = False
        self._notes: list[tuple[str, str]] = []
        self._failures: list[str] = []
        self._rejected = 0

    def close(self) -> None:
        self._spool.close()

    def add(self, stream: str, batch: Batch, trace: Trace, alerts: list[Alert]) -> None:
        for alert in alerts:
            self.ledgers[stream].follow(alert)
        if len(batch):
            self.draw(stream, Piece.of(batch, trace, alerts))

    def draw(self, stream: str, piece: Piece) -> None:
        for member, group in piece.groups.items():
            self._groups[self._number(stream, member)] = self._number(stream, group)
        codes, inverse = np.unique(piece.events.key, return_inverse=True)
        numbers = np.array([self._number(stream, piece.keys[code]) for code in codes.tolist()])
        self._spool.append(piece.fields, piece.events._replace(key=numbers[inverse]))

    def compare(self, stream: str, judge: Judge) -> None:
        """Hold a whole file's incidents against its labels."""
        self._has_labels = True
        for key, verdicts in judge(self.ledgers[stream].incidents()).items():
            self._verdicts[self._number(stream, key)] = verdicts

    def note(self, stream: str, notes: list[str], rejected: int) -> None:
        """What else a reader should know of a file, and how many of its rows were rejected."""
        self._notes += [(stream, note) for note in notes]
        self._rejected += rejected

    def note_failure(self, why: str) -> None:
        """A file could not be scanned to its end."""
        self._failures.append(why)

    def _number(self, stream: str, key: str | None) -> int:
        return self._numbers.setdefault((stream, key), len(self._numbers))

    def page(self) -> bytes:
        incidents: dict[int, list[Incident]] = {}  # of each key, worst first
        for stream, ledger in self.ledgers.items():
            for incident in sorted(ledger.incidents(), key=Incident.gravity, reverse=True):
                incidents.setdefault(self._number(stream, incident.key), []).append(incident)
        names = list(self._numbers)
        tally = Tally(self._spool, len(names))
        # A column for each key, to sort by: whether it has incidents, then its gravity.
        rank = np.zeros((4, len(names)))
        rank[-1] = np.nan_to_num(tally.peak.round(SCORE_DECIMALS), nan=-1)
        for key, own in incidents.items():
            rank[:, key] = True, *own[0].gravity()
        is_group = np.isin(np.arange(len(names)), list(self._groups.values()))
        layout = Layout(tally, np.lexsort([*-rank[:0:-1], ~is_group, -rank[0]]))
        shown = sorted(
            layout.shown.tolist(),
            key=lambda key: ((-rank[:, key]).tolist(), natural(names[key][1] or names[key][0])),
        )

        def entry(key: int) -> dict[str, object]:
            own = incidents.get(key, [])
            return {
                "stream": names[key][0],
                "key": names[key][1],
                "events": int(tally.events[key]),
                "score": max((each.score for each in own), default=float(tally.peak[key])),
                "kinds": Counter(each.kind for each in own),
                "worst": own[0] if own else None,
                "verdicts": self._verdicts[key].counts,
            }

        verdicts = sum((each.counts for each in self._verdicts.values()), Counter[str]())
        overview = {
            "streams": list(dict.fromkeys(stream for stream, _ in names)),
            "events": int(tally.events.sum()),
            "noun": "window" if self._window or self._groups else "event",
            "rejected": self._rejected,
            "notes": self._notes,
            "failures": self._failures,
            "key_count": int(np.count_nonzero(tally.events)),
            "keys_with_incidents": int(np.count_nonzero(tally.events[list(incidents)])),
            "keys_left_out": len(names) - len(shown),
            "kinds": Counter(each.kind for own in incidents.values() for each in own),
            "verdicts": verdicts if self._has_labels else None,
            "keys": list(map(entry, shown)),
        }
        drawn = KeyCharts(self._spool, tally, layout, self._zone)
        medians = lru_cache(maxsize=64)(drawn.fields)

        def chart(key: int) -> KeyChart:
            made = drawn.chart(key, incidents.get(key, []), self._verdicts[key])
            made.window = self._window
            made.set_against(medians(self._groups[key]) if key in self._groups else [])
            return made

        return render_page("scan", overview, map(msgspec.json.encode, map(chart, shown)))


class ScanReport(Collector):
    """A context manager that writes the page to a file on a normal exit."""

    def __init__(self, path: str, zone: str = "UTC", window: float = 0.0) -> None:
        check_writable(path)
        super().__init__(zone, window)
        self._path = path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with closing(self):
            if failure is None:
                write_page(self._path, self.page())
