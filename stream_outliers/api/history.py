"""What a monitor remembers for its tables and its report. All of it is bounded."""

import logging
from collections.abc import Iterable
from contextlib import closing
from math import inf

import numpy as np

from stream_outliers.api.recent import RecentRows
from stream_outliers.api.report import Report
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import EngineStats
from stream_outliers.errors import InputError
from stream_outliers.incident import Incident, Ledger
from stream_outliers.results.report.collector import Collector
from stream_outliers.results.report.piece import Piece
from stream_outliers.results.summary import Summary, counted
from stream_outliers.windows.watcher import Judged

MOST_ENDED_INCIDENTS = 10_000

log = logging.getLogger(__name__)


class History:
    def __init__(self, stream: Stream, megabytes: float) -> None:
        if not (isinstance(megabytes, int | float | np.number) and 0 <= megabytes < inf):
            raise InputError(f"history_mb must be a number, 0 or more, not {megabytes!r}")
        self._stream, self.megabytes = stream, float(megabytes)
        self.ledger, self.summary = Ledger(stream.timezone), Summary()
        self._rows = RecentRows(self.megabytes * 1e6)
        self._has_forgotten = False

    def resume(self, incidents: Iterable[Incident], has_lost_rows: bool) -> None:
        self.ledger = Ledger(self._stream.timezone, incidents)
        self._rows.is_whole = not has_lost_rows

    def make_room(self) -> None:
        """Call before new events, so that no incident is forgotten before it could be seen."""
        if self.ledger.keep_ended(MOST_ENDED_INCIDENTS) and not self._has_forgotten:
            self._has_forgotten = True
            log.warning("incidents() lists only the last %d that ended", MOST_ENDED_INCIDENTS)

    def add(self, judged: Judged) -> None:
        batch, trace, alerts = judged
        for alert in alerts:
            self.ledger.follow(alert)
        if trace and len(batch) and self.megabytes:
            self._rows.add(Piece.of(batch, trace, alerts))

    def report(self, name: str, stats: EngineStats, height: int) -> Report:
        stream, pieces = self._stream, list(self._rows)
        if not pieces:
            raise InputError(f"there is nothing to draw: {self._why_empty()}")
        count = sum(len(piece.events.key) for piece in pieces)
        rows = counted(count, "window" if stream.is_windowed else "row")
        incidents, notes = self.ledger.incidents(), self.summary.lines(stats, stream)[1:]
        if not self._rows.is_whole:
            time, row = np.fmin.reduce(pieces[0].events.time), pieces[0].events.position.min()
            incidents = [each for each in incidents if not _ended_before(each, time, row)]
            rows = f"the latest {rows}"
            notes.insert(0, f"only {rows} are drawn: those since loading that fit in history_mb")
        with closing(Collector(stream.timezone, float(stream.every or 0))) as collector:
            collector.ledgers[name] = Ledger(stream.timezone, incidents)
            for piece in pieces:
                collector.draw(name, piece)
            collector.note(name, notes, self.summary.rows_rejected)
            page = collector.page().decode()
        return Report(f"{counted(len(incidents), 'incident')} in {rows}", page, height)

    def _why_empty(self) -> str:
        if not self.megabytes:
            return "history_mb is 0"
        if self._stream.is_windowed and self.summary.events:
            return "no window has closed yet; see finish()"
        return "no row has been scored since the monitor was made or loaded"


def _ended_before(incident: Incident, time: float, row: int) -> bool:
    if not (ended := incident.ended):
        return False
    if ended.time is None or np.isnan(time):
        return (ended.position or 0) < row
    return ended.time < time
