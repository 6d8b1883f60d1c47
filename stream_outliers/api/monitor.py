"""The whole pipeline from Python: keyed events in, and the alerts of `scan` out."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any, Self

import msgspec
import numpy as np

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch, Rejection
from stream_outliers.config.load import load_stream
from stream_outliers.config.mistakes import describe_mistake
from stream_outliers.config.root import Config
from stream_outliers.config.shorthand import in_full
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import EngineStats
from stream_outliers.errors import InputError
from stream_outliers.formats.objects import ObjectReader
from stream_outliers.windows.local import local_stream


class Monitor:
    """Watches many keys, and returns the alerts that `scan` gives for the same events.

    `settings` are those of a `[[stream]]` table, such as `key`, `time`, `fields` and
    `sensitivity`. `detector` is a type, a table of its settings, or a list of those.
    Alerts name their source as the file `name` and a row, counted on from call to call.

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

    def __init__(self, name: str = "python", **settings: Any) -> None:
        if "detector" in settings:
            given = settings["detector"]
            detectors = given if isinstance(given, list | tuple) else [given]
            settings["detector"] = [{"type": d} if isinstance(d, str) else d for d in detectors]
        for name in {"sum", "share"} & settings.keys():
            settings[name] = in_full(settings[name], name)
        try:
            config = msgspec.convert({"stream": [settings]}, Config)
        except msgspec.ValidationError as error:
            raise InputError(describe_mistake(str(error), None, "")) from None
        self._start(config.stream[0], name)

    @classmethod
    def from_config(cls, path: str | PathLike[str], stream: str | None = None) -> Self:
        """A monitor for a configuration file's only stream, or for the one named."""
        monitor = cls.__new__(cls)
        monitor._start(load_stream(fspath(path), stream, {}), "python")
        return monitor

    def _start(self, stream: Stream, name: str) -> None:
        self._stream, self._engine = stream, local_stream(stream, name)
        self._reader = ObjectReader(stream)
        self.rejections: list[Rejection] = []  # what the last call could not use, and why

    def process(self, events: Any) -> list[Alert]:
        """Score and learn the events, in order, and return their alerts.

        `events` is a dict, an iterable of dicts, a dict of columns, a pandas, Polars or Arrow
        table, or an array of shape (n,) or (n, d) whose columns are `fields`.
        Raises InputError if there are several events and none can be read.
        """
        batches = self._read(events)
        self.rejections = [rejection for batch in batches for rejection in batch.rejections]
        refused = [rejection for rejection in self.rejections if rejection.whole]
        if len(refused) > 1 and not any(map(len, batches)):
            raise InputError(f"no event could be read: {refused[0].detail}")
        results = (judged for batch in batches for judged in self._engine.take(batch))
        return [alert for judged in results for alert in judged.alerts]

    def finish(self) -> list[Alert]:
        """With `every` or `peers`: stop waiting for late events, as `scan` does at a file's end."""
        return [alert for judged in self._engine.finish() for alert in judged.alerts]

    def open_incidents(self) -> list[Alert]:
        """The latest alert of each incident that has not resolved."""
        return self._engine.open_incidents()

    def stats(self) -> EngineStats:
        """Counts of events, of keys that are warming up or ready, and more."""
        return self._engine.stats()

    def _read(self, events: Any) -> list[Batch]:
        if isinstance(events, str | bytes | PathLike):
            raise InputError("give events, not text or a path; `stream-outliers scan` reads files")
        if isinstance(events, Mapping):
            if events and all(_is_column(cells) for cells in events.values()):
                return self._reader.read_columns(events)
            return self._reader.read_records([events])
        if hasattr(events, "columns"):
            return self._reader.read_columns(events)
        if hasattr(events, "to_frame"):
            return self._reader.read_columns(events.to_frame(events.name or "value"))
        if not isinstance(events, np.ndarray):
            events = list(events)
            if not events or any(isinstance(event, Mapping) for event in events):
                return self._reader.read_records(events)
        return self._reader.read_columns(self._columns(np.asarray(events)))

    def _columns(self, array: np.ndarray) -> dict[str, np.ndarray]:
        if array.dtype.names:
            return {name: array[name] for name in array.dtype.names}
        array = array[:, None] if array.ndim == 1 else array
        if array.ndim != 2:
            raise InputError(f"an array must have the shape (events, fields), not {array.shape}")
        width = array.shape[1]
        numbered = ["value"] if width == 1 else [f"x{column}" for column in range(width)]
        names = self._stream.fields or numbered
        if len(names) != width:
            raise InputError(f"the array has {width} columns, but `fields` names {len(names)}")
        return dict(zip(names, array.T, strict=True))


def _is_column(cells: Any) -> bool:
    """A list of objects is an array of readings within one event, not a column."""
    if isinstance(cells, list | tuple):
        return not (cells and isinstance(cells[0], Mapping))
    return np.ndim(cells) == 1
