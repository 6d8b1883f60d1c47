"""A column of known anomalies, read beside the events and kept out of them."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from stream_outliers.arrays import Floats, Ints
from stream_outliers.batch import Batch
from stream_outliers.config.reading import Reading
from stream_outliers.errors import InputError
from stream_outliers.formats import names
from stream_outliers.formats.batches.order import oldest_first
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.files import FileReader
from stream_outliers.formats.messages import MessageReader
from stream_outliers.formats.roles import Roles
from stream_outliers.formats.tables import conventions
from stream_outliers.incident import Incident
from stream_outliers.offline.accuracy import Rows


class LabelledRows:
    """Gathers what `read_labelled` yields, to compare incidents with."""

    def __init__(self) -> None:
        self.keys: dict[str | None, int] = {}  # the number of each one's series
        self._events: list[tuple[Ints, Ints, Floats]] = []
        self._labels: list[Floats] = []

    def add(self, batch: Batch, labels: Floats) -> None:
        self._labels.append(labels)
        if len(batch):
            codes = np.array([self.keys.setdefault(key, len(self.keys)) for key in batch.keys])
            self._events.append((batch.positions, codes[batch.key_codes], batch.times))

    def rows(self) -> tuple[Rows, Ints]:
        """The rows that belong to a series, and the position of each in the file."""
        labelled = np.concatenate(self._labels) > 0
        # A rejected row still counts, if there is only one series for it to belong to.
        series = np.full(len(labelled), 0 if len(self.keys) == 1 else -1)
        times = np.full(len(labelled), np.nan)
        for positions, codes, event_times in self._events:
            series[positions], times[positions] = codes, event_times
        kept = np.flatnonzero(series >= 0)
        return Rows(series[kept], labelled[kept], times[kept]), kept

    def opening(self, incident: Incident, rows: Rows, positions: Ints) -> int:
        """The position at which an incident counts as opened. A window stands for all its rows."""
        if incident.window and incident.started is not None:
            age = incident.started - rows.times
            inside = rows.labelled & (age > 0) & (age <= incident.window)
            if incident.key in self.keys:  # as a group's is not
                inside &= rows.series == self.keys[incident.key]
            if inside.any():
                return int(positions[inside.argmax()])
        return incident.opened.position or 0


def read_labelled(
    path: str,
    reading: Reading,
    label: str,
    choices: Choices | None = None,
    progress: Callable[[int], None] | None = None,
) -> Iterator[tuple[Batch, Floats]]:
    """Batches without the label, each beside the labels of the next data rows, NaN where absent.

    Rejected rows have labels too: joined end to end, the labels are indexed by `positions`.
    """
    if names.matches(label, Roles(reading).mentioned):
        raise InputError(f"'{label}' is the label, so it cannot be a field, the key or the time")
    unlabelled, choices = replace(reading, ignore=(*reading.ignore, label)), choices or Choices()
    reader = MessageReader(Reading(fields=(label,), time="none"), Choices(quiet=True))
    labels: list[Floats] = []

    def in_file_order() -> Iterator[Batch]:
        for chunk, batches in FileReader(path, unlabelled, choices, progress):
            if not isinstance(chunk.content, list):
                conventions.require_column(label, chunk.content, f"the label of {path}")
            labels.append(np.full(chunk.size, np.nan))
            for batch in filter(len, chunk.read(reader)):
                labels[-1][batch.positions - chunk.first] = batch.values[:, 0]
            yield from batches

    found = False
    for batch in oldest_first(in_file_order(), path, choices):
        more = np.concatenate([np.empty(0), *labels])
        found = found or not np.isnan(more).all()
        labels.clear()
        yield batch, more
    if not found:
        raise InputError(f"{path}: no row has 0, 1, true or false for the label, '{label}'")
