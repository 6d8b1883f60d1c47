"""Labelled files through the engine, at several sensitivities. No engine sees the labels."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_outliers.alert import Alert
from stream_outliers.arrays import Flags, Ints
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine
from stream_outliers.errors import InputError
from stream_outliers.formats.choices import Choices
from stream_outliers.offline.accuracy import Accuracy, Rows, measure
from stream_outliers.offline.labels import LabelledRows, read_labelled

SWEEP = (0.5, 0.7, 1.0, 1.4, 2.0)

UNLABELLED_REASONS = ("silent", "fleet")  # no label covers absent rows


class Replay(NamedTuple):
    """A file's rows, and for each sensitivity which opened an incident and which were flagged."""

    rows: Rows
    opened: Flags
    flagged: Flags


def opening_rows(alerts: Iterable[Alert]) -> list[int]:
    """The rows of a file at which incidents opened."""
    return [
        alert.source.row or 0
        for alert in alerts
        if alert.status == "open" and alert.reason not in UNLABELLED_REASONS
    ]


def replay(
    path: str,
    stream: Stream,
    label: str,
    sensitivities: Sequence[float],
    choices: Choices | None = None,
    progress: Callable[[int], None] | None = None,
) -> Replay:
    """Read a file once, and give each batch to an engine for each sensitivity."""
    engines = [Engine(replace(stream, sensitivity=each), file="") for each in sensitivities]
    opened: list[list[int]] = [[] for _ in engines]
    flagged: list[list[Ints]] = [[] for _ in engines]
    labelled = LabelledRows()
    for batch, labels in read_labelled(path, stream, label, choices, progress):
        labelled.add(batch, labels)
        if not len(batch):
            continue
        for index, engine in enumerate(engines):
            alerts, trace = engine.trace(batch)
            opened[index] += opening_rows(alerts + engine.tick(0.0, ()))
            flagged[index].append(batch.positions[trace.score > 1])
    if not labelled.keys:
        raise InputError(f"{path}: no row could be read; `scan` says why")
    rows, positions = labelled.rows()
    return Replay(
        rows,
        np.array([np.isin(positions, each) for each in opened]),
        np.array([np.isin(positions, np.concatenate(each)) for each in flagged]),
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
