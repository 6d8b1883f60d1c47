"""A batch on its way through the engine."""

from functools import cached_property
from zlib import crc32

import numpy as np

from stream_outliers.alert import Alert
from stream_outliers.arrays import Ints
from stream_outliers.batch import Batch
from stream_outliers.detectors.contract import Runs
from stream_outliers.engine.incidents.open_incidents import Event
from stream_outliers.engine.keys.context import context_at
from stream_outliers.engine.scoring.runs import Rows
from stream_outliers.engine.state import StreamState
from stream_outliers.engine.timing.clock import LAST_EVENT, keep_time
from stream_outliers.engine.timing.order import summarise
from stream_outliers.engine.timing.zones import local_times

# An alert, and where it belongs among the stream's events, counted from the engine's first.
PlacedAlert = tuple[int, Alert]


class Arrivals:
    """A batch, with what has been worked out about each of its events."""

    def __init__(self, state: StreamState, batch: Batch) -> None:
        """Notes the arrivals in `state`, and settles the batch's times."""
        self.batch, self.events_before = batch, state.stats.events
        self.slots = slots = state.keys.slots_of(batch)
        state.before_change(slots)
        self.columns = state.fields.columns(batch.fields)
        summaries, timing = np.empty((3, len(batch)), np.int64), np.zeros(len(batch), np.int8)
        salts = state.fields.rules["salt"][self.columns.field_of]
        summarise(batch.values, batch.values.view(np.int64), salts, summaries)
        returns = np.empty(len(batch), LAST_EVENT)
        returned, implausible = keep_time(
            state.keys.records, state.keys.recent, state.clocks, slots, batch.positions,
            batch.times, batch.times if batch.second_times is None else batch.second_times,
            summaries, float(state.stream.min_silence), self.events_before, returns, timing,
        )  # fmt: skip
        self.returns = returns[:returned]
        state.stats.events += len(batch)
        state.stats.implausible_times += implausible

        local = local_times(batch.times, state.stream.timezone)
        self._held, learn = None, np.ones(len(batch), np.bool_)
        if state.mutes:
            self._held, learn = state.mutes.apply(batch.keys, batch.key_codes, batch.times, local)
        self._field_mutes = [
            (rule, rule.covers(batch.keys, batch.key_codes, batch.times, local))
            for rule in state.mutes.of_fields
        ]
        values = batch.values.copy()
        for rule, covered in self._field_mutes:
            if not rule.mute.learn:  # neither judged nor learned, as if it were missing
                values[np.outer(covered, rule.fields_among(batch.fields))] = np.nan
                summaries[0] = np.count_nonzero(~np.isnan(values), axis=1)
        self.rows = Rows(
            slots,
            values,
            summaries[0],
            summaries[1],
            batch.times,
            timing,
            learn,
            np.zeros(2, np.int64),
        )
        self.events = Runs(slots, slots, values, batch.times, local, learn)
        self._state = state

    def held(self, rows: Ints, starts: Ints, numbers: Ints) -> Ints:
        """What mutes each field of these runs' rows. Empty if nothing does."""
        if self._held is None and not self._field_mutes:
            return np.zeros((0, 0), np.int64)
        held = np.zeros((len(rows), numbers.shape[1]), np.int64)
        if self._held is not None:
            held[:] = self._held[rows, None]
        for rule, covered in self._field_mutes:
            named = rule.fields_among(self._state.fields.names)[numbers]
            held[np.repeat(named, np.diff(starts), axis=0) & covered[rows, None]] = rule.cause
        return held

    def context(self, row: int) -> dict[str, str]:
        return context_at(self.batch.texts, self._state.stream.context_names, row)

    def categories(self, rows: Ints) -> Ints:
        """`Runs.categories`. The hash of no text is 0, and snapshots rest on the others."""
        names = self._state.stream.categories
        codes = np.zeros((len(rows), len(names)), np.int64)
        for index, name in enumerate(names):
            if (texts := self.batch.texts.get(name)) is not None:
                codes[:, index] = list(map(crc32, map(str.encode, texts[rows].tolist())))
        return codes

    def event(self, row: int) -> Event:
        batch = self.batch
        return Event(
            int(self.slots[row]),
            batch.keys[batch.key_codes[row]],
            int(batch.partitions[row]),
            int(batch.positions[row]),
            float(batch.times[row]),
            row - int(self._message_starts[row]),
            self.context(row),
        )

    @cached_property
    def _message_starts(self) -> Ints:
        partitions, positions = self.batch.partitions, self.batch.positions
        starts = np.arange(len(positions))
        starts[1:] *= (partitions[1:] != partitions[:-1]) | (positions[1:] != positions[:-1])
        return np.maximum.accumulate(starts)
