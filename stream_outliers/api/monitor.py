"""The whole pipeline from Python: keyed events in, and the alerts of `scan` out."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import msgspec

from stream_outliers.alert import Alert
from stream_outliers.api import saved
from stream_outliers.api.frames import FrameKind, as_frame
from stream_outliers.api.history import History
from stream_outliers.api.inputs import Inputs
from stream_outliers.api.report import Report
from stream_outliers.api.settings import checked_name, stream_of
from stream_outliers.api.tables import incidents_table, scores_table
from stream_outliers.batch import Rejection
from stream_outliers.config.load import load_stream
from stream_outliers.config.reading import Reading
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import EngineStats
from stream_outliers.engine.stats import Totals
from stream_outliers.errors import InputError
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.interleaving import interleaved
from stream_outliers.windows.disorder import in_time_order
from stream_outliers.windows.local import local_stream
from stream_outliers.windows.local_snapshot import restore, snapshot_of
from stream_outliers.windows.watcher import Judged

_HISTORY_MB = 100.0


class Monitor:
    """Watches many keys, and returns the alerts that `scan` gives for the same events.

    `settings` are those of a `[[stream]]` table, such as `key`, `time`, `fields` and
    `sensitivity`. `detector` is a type, a table of its settings, or a list of those.
    Alerts name their source as the file `name` and a row, counted on from call to call.
    `history_mb` bounds the latest rows that are kept for `report`.

    Examples
    --------
    >>> from stream_outliers import Monitor
    >>> monitor = Monitor(key="pump", detector="mad")
    >>> monitor.process({"pump": "a", "bar": 2 + step % 7 / 10} for step in range(200))
    []
    >>> [alert] = monitor.process({"pump": "a", "bar": 9.5})
    >>> alert.key, alert.status, alert.kind, alert.source.row
    ('a', 'open', 'point', 200)
    """

    def __init__(
        self,
        name: str | PathLike[str] = "python",
        *,
        history_mb: float = _HISTORY_MB,
        **settings: Any,
    ) -> None:
        self._start(stream_of(settings), checked_name(name), history_mb)

    @classmethod
    def from_config(
        cls,
        path: str | PathLike[str],
        stream: str | None = None,
        *,
        history_mb: float = _HISTORY_MB,
    ) -> Self:
        """A monitor for a configuration file's only stream, or for the one named."""
        monitor = cls.__new__(cls)
        monitor._start(load_stream(fspath(path), stream, {}), "python", history_mb)
        return monitor

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The monitor that `save` wrote, in this release or an earlier one. It runs no code."""
        monitor = cls.__new__(cls)
        monitor._resume(saved.read(Path(path)), fspath(path))
        return monitor

    def _start(self, stream: Stream, name: str, history_mb: float) -> None:
        self._name, self._history = name, History(stream, history_mb)
        self._stream, self._engine = stream, local_stream(stream, name)
        self._inputs, self._earlier = Inputs(stream, 0, {}), Totals()
        self._kind: FrameKind = "columns"  # of the latest events
        self.rejections: list[Rejection] = []  # what the last call could not use, and why
        self.alerts: list[Alert] = []  # of the last call

    def process(self, events: Any) -> list[Alert]:
        """Score and learn the events, in order, and return their alerts.

        `events` is a dict, an iterable of dicts, a dict of columns, a pandas, Polars or Arrow
        table, a lazy frame, or an array of shape (n,) or (n, d) whose columns are `fields`.
        Raises InputError if there are several events and none can be read.
        """
        self._note(self._take(events, trace=bool(self._history.megabytes)))
        return self.alerts

    def score_and_learn(self, events: Any, *, finish: bool = False) -> Any:
        """`process`, but it returns each row's score, state and bands, as the caller's frame.

        With `every` or `peers`, the rows are the windows that closed, and `finish` closes the
        rest. The call's alerts are in `alerts`.
        """
        first = self._inputs.rows
        results = list(self._take(events, trace=True))
        results += self._engine.finish(trace=True) if finish else ()
        self._note(results)
        frame = as_frame(scores_table(results, self._stream), self._kind)
        if self._kind == "pandas" and not self._stream.is_windowed:
            frame.index = events.index.take(frame["row"].to_numpy() - first)
        return frame

    def finish(self) -> list[Alert]:
        """With `every` or `peers`: stop waiting for late events, as `scan` does at a file's end."""
        self._note(self._engine.finish(trace=bool(self._history.megabytes)))
        return self.alerts

    def incidents(self) -> Any:
        """A row for each incident so far, in the latest events' kind of frame."""
        return as_frame(incidents_table(self._history.ledger.incidents(), self._stream), self._kind)

    def report(self, height: int = 720) -> Report:
        """The report of `scan`, for the latest rows. A notebook shows it, so many pixels high."""
        return self._history.report(self._name, self.stats(), height)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings, all that was learned, and the incidents to a file, for `load`."""
        saved.write(Path(path), self._encoded())

    def open_incidents(self) -> list[Alert]:
        """The latest alert of each incident that has not resolved."""
        return self._engine.open_incidents()

    def stats(self) -> EngineStats:
        """Counts of events, of keys that are warming up or ready, and more."""
        return self._engine.stats().after(self._earlier)

    def __getstate__(self) -> bytes:
        return bytes(self._encoded())

    def __setstate__(self, state: bytes) -> None:
        self._resume(state, "the pickled monitor")

    def _encoded(self) -> bytearray:
        whole = saved.Saved(
            name=self._name,
            settings=saved.settings_of(self._stream),
            history_mb=self._history.megabytes,
            kind=self._kind,
            rows=self._inputs.rows,
            incidents=self._history.ledger.incidents(),
            totals=self.stats().totals(),
            snapshot=snapshot_of(self._engine),
            shown=self._inputs.shown,
            units=self._inputs.units.save(0),
        )
        return saved.encode(whole)

    def _resume(self, data: bytes, source: str) -> None:
        with saved.refusal_named(source):
            whole = saved.decode(data)
            stream = msgspec.convert(whole.settings, Stream)
            self._start(stream, whole.name, whole.history_mb)
            restore(self._engine, whole.snapshot)
            settled = msgspec.convert(whole.shown, Reading)
        shown = {name: getattr(settled, name) for name in whole.shown}
        self._inputs = Inputs(stream, whole.rows, shown)
        self._inputs.units.load(0, whole.units)
        self._kind, self._earlier = whole.kind, whole.totals
        self._history.resume(whole.incidents, has_lost_rows=whole.rows > 0)

    def _take(self, events: Any, trace: bool) -> Iterable[Judged]:
        self.alerts = []
        batches, self._kind = self._inputs.read(events)
        self.rejections = [rejection for batch in batches for rejection in batch.rejections]
        refused = [rejection for rejection in self.rejections if rejection.whole]
        if len(refused) > 1 and not any(map(len, batches)):
            raise InputError(f"no event could be read: {refused[0].detail}")
        self._history.make_room()
        for batch in batches:
            self._history.summary.add_events(batch)
        if self._kind != "records":
            batches = list(interleaved(self._stream, iter(batches), Choices(quiet=True)))
        batches = in_time_order(self._stream, batches)
        return (judged for batch in batches for judged in self._engine.take(batch, trace))

    def _note(self, results: Iterable[Judged]) -> None:
        self.alerts = []
        for judged in results:
            self.alerts += judged.alerts
            self._history.add(judged)
