"""Noticing that a file or a table is not in the order of time, which windows need."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.formats.batches.merging import merged
from stream_outliers.formats.choices import Choices
from stream_outliers.windows import clock
from stream_outliers.windows.grid import Grid

_LOOK_AHEAD_VALUES = 20_000_000
_UNSORTED = 0.1  # of the events are late


def look_for_disorder(
    stream: Stream, batches: Iterator[Batch], choices: Choices
) -> tuple[Iterator[Batch], bool]:
    """The same batches, and whether they are in some other order than that of time, as by key."""
    if not stream.is_windowed:
        return batches, False
    grid, state, held = Grid(stream), clock.new_clock(), list[Batch]()
    events = late = values = 0
    while values < _LOOK_AHEAD_VALUES and (batch := next(batches, None)) is not None:
        held.append(batch)
        _, _, is_late = clock.place(state, batch, grid)
        events, late = events + len(batch), late + int(np.count_nonzero(is_late))
        values += len(batch) * (4 + len(batch.fields))
    if is_unsorted := late > _UNSORTED * events:
        choices.tell("the rows are not in the order of time, so all are read before any is judged")
    return chain(held, batches), is_unsorted


def in_time_order(stream: Stream, batches: list[Batch]) -> list[Batch]:
    """For a table that is not the last, so that its windows cannot all wait for the end."""
    if not look_for_disorder(stream, iter(batches), Choices(quiet=True))[1]:
        return batches
    whole = merged(batches)
    return [whole.take(np.argsort(whole.times, kind="stable"))]
