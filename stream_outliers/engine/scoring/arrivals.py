"""A batch on its way through the engine."""

from functools import cached_property

import numpy as np

from stream_outliers.alert import Alert
from stream_outliers.arrays import Ints
from stream_outliers.batch import Batch
from stream_outliers.detectors.contract import Runs
from stream_outliers.engine.incidents.open_incidents import Event
from stream_outliers.engine.state import StreamState
from stream_outliers.engine.timing.zones import local_times

# An alert, and where it belongs among the stream's events, counted from the engine's first.
PlacedAlert = tuple[int, Alert]


class Arrivals:
    """A batch, with what has been worked out about each of its events."""

    def __init__(self, state: StreamState, batch: Batch, slots: Ints, events_before: int) -> None:
        self.batch, self.slots, self.events_before = batch, slots, events_before
        self.columns = state.fields.columns(batch.fields)
        local = local_times(batch.times, state.stream.timezone)
        self.held, learn = None, np.ones(len(batch), np.bool_)
        if state.mutes:
            self.held, learn = state.mutes.apply(batch.keys, batch.key_codes, batch.times, local)
        self.events = Runs(slots, slots, batch.values, batch.times, local, learn)

    def event(self, row: int) -> Event:
        batch = self.batch
        return Event(
            int(self.slots[row]),
            batch.keys[batch.key_codes[row]],
            int(batch.partitions[row]),
            int(batch.positions[row]),
            float(batch.times[row]),
            row - int(self._message_starts[row]),
        )

    @cached_property
    def _message_starts(self) -> Ints:
        partitions, positions = self.batch.partitions, self.batch.positions
        starts = np.arange(len(positions))
        starts[1:] *= (partitions[1:] != partitions[:-1]) | (positions[1:] != positions[:-1])
        return np.maximum.accumulate(starts)
