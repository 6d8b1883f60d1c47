"""Labelled files through the engine, at several sensitivities. No engine sees the labels."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_outliers.alert import Alert
from stream_outliers.arrays import Flags, Ints
from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.errors import InputError
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.interleaving import interleaved
from stream_outliers.incident import Incident
from stream_outliers.offline.accuracy import Accuracy, Rows, measure
from stream_outliers.offline.labels import LabelledRows, read_labelled
from stream_outliers.windows.disorder import look_for_disorder
from stream_outliers.windows.local import local_stream
from stream_outliers.windows.watcher import Judged

SWEEP = (0.5, 0.7, 1.0, 1.4, 2.0)

UNLABELLED_REASONS = ("silent", "fleet")  # no label covers absent rows


class Replay(NamedTuple):
    """A file's rows, and for each sensitivity which opened an incident and which were flagged."""

    rows: Rows
    opened: Flags
    flagged: Flags


def is_opening(alert: Alert) -> bool:
    return alert.status == "open" and alert.reason not in UNLABELLED_REASONS


class _Trial:
    """What one sensitivity makes of a file."""

    def __init__(self, stream: Stream, is_unsorted: bool) -> None:
        self.engine, self._every = local_stream(stream, "", is_unsorted), float(stream.every or 0)
        self._incidents: list[Incident] = []
        self._rows: list[Ints] = [np.zeros(0, np.int64)]
        self._window_ends: dict[str | None, list[float]] = defaultdict(list)

    def note(self, results: Iterator[Judged]) -> None:
        for batch, trace, alerts in results:
            self._incidents += map(Incident.of, filter(is_opening, alerts))
            rows = np.flatnonzero(trace.score > 1) if trace else np.zeros(0, np.int64)
            if not self._every:
                self._rows.append(batch.positions[rows])
            for row in rows.tolist() if self._every else ():
                self._window_ends[batch.keys[batch.key_codes[row]]].append(batch.times[row])

    def opened(self, labelled: LabelledRows, rows: Rows, positions: Ints) -> Flags:
        return np.isin(positions, [labelled.opening(it, rows, positions) for it in self._incidents])

    def flagged(self, labelled: LabelledRows, rows: Rows, positions: Ints) -> Flags:
        """A flagged window flags all of its events."""
        flags = np.isin(positions, np.concatenate(self._rows))
        for key, ends in self._window_ends.items():
            own = np.flatnonzero(rows.series == labelled.keys.get(key, -1))
            next_end = np.append(ends, np.inf)[np.searchsorted(ends, rows.times[own], "right")]
            flags[own] = next_end - rows.times[own] <= self._every
        return flags


def replay(
    path: str,
    stream: Stream,
    label: str,
    sensitivities: Sequence[float],
    choices: Choices | None = None,
    progress: Callable[[int], None] | None = None,
) -> Replay:
    """Read a file once, and give each batch to an engine for each sensitivity."""
    labelled = LabelledRows()

    def unlabelled() -> Iterator[Batch]:
        for batch, labels in read_labelled(path, stream, label, choices, progress):
            labelled.add(batch, labels)
            yield batch

    batches = interleaved(stream, unlabelled(), choices or Choices(), path)
    batches, is_unsorted = look_for_disorder(stream, batches, choices or Choices())
    trials = [_Trial(replace(stream, sensitivity=each), is_unsorted) for each in sensitivities]
    for batch in filter(len, batches):
        for trial in trials:
            trial.note(trial.engine.take(batch, trace=True))
    for trial in trials:
        trial.note(trial.engine.finish(trace=True))
    if not labelled.keys:
        raise InputError(f"{path}: no row could be read; `scan` says why")
    rows, positions = labelled.rows()
    return Replay(
        rows,
        np.array([trial.opened(labelled, rows, positions) for trial in trials]),
        np.array([trial.flagged(labelled, rows, positions) for trial in trials]),
    )


def accuracies(replays: Sequence[Replay]) -> list[Accuracy]:
    """For each sensitivity, the counts summed over all the files' series."""
    offsets = np.cumsum([0, *(each.rows.series.max() + 1 for each in replays)])
    shifted = (
        each.rows._replace(series=each.rows.series + offset)
        for each, offset in zip(replays, offsets, strict=False)
    )
    rows = Rows(*map(np.concatenate, zip(*shifted, strict=True)))
    opened = np.hstack([each.opened for each in replays])
    flagged = np.hstack([each.flagged for each in replays])
    return [measure(rows, *marks) for marks in zip(opened, flagged, strict=True)]
