"""A copy of some of a key's events, and its chart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.batch import Batch
from stream_outliers.charts.shapes import SCORE_DECIMALS, KeyChart, Series
from stream_outliers.charts.thinning import Points, extremes
from stream_outliers.engine.engine import Trace
from stream_outliers.incident import Incident

# An event's cells: these, then the value and the two ends of the band for each field.
TIME, POSITION, SCORE, FIRST_FIELD = range(4)


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Events in the order in which they were scored. After a replay, some are there twice."""

    fields: tuple[str, ...]
    events: Floats
    is_thinned: bool = False

    @classmethod
    def empty(cls) -> Self:
        return cls((), np.empty((0, FIRST_FIELD)))

    @classmethod
    def of(cls, batch: Batch, trace: Trace, rows: Ints) -> Self:
        bands = np.stack([trace.values[rows], trace.low[rows], trace.high[rows]], axis=2)
        cells = batch.times[rows], batch.positions[rows], trace.score[rows]
        return cls(trace.fields, np.column_stack([*cells, bands.reshape(len(rows), -1)]))

    def __len__(self) -> int:
        return len(self.events)

    def take(self, rows: Ints | Flags | slice) -> Self:
        """These events, without the fields that none of them has."""
        events = self.events[rows]
        is_known = ~np.isnan(events[:, FIRST_FIELD::3]).all(axis=0)
        fields = tuple(self.fields[index] for index in np.flatnonzero(is_known))
        return replace(self, fields=fields, events=events[:, self._cells(fields)])

    def without_replays(self, known: Self) -> Self:
        """Those that follow the `known` events, in their offset or else in time."""
        if not len(known):
            return self
        columns = [TIME, POSITION]
        reached = known.events[:, columns].max(axis=0)
        return self.take((self.events[:, columns] > reached).any(axis=1))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        fields = tuple(dict.fromkeys(name for part in parts for name in part.fields))
        events = np.full((sum(map(len, parts)), FIRST_FIELD + 3 * len(fields)), np.nan)
        whole, start = cls(fields, events, any(part.is_thinned for part in parts)), 0
        for part in parts:
            events[start : start + len(part), whole._cells(part.fields)] = part.events
            start += len(part)
        return whole

    def thinned(self, stretch: slice, most: int, fields: Iterable[str]) -> Self:
        """With at most `most` events of the stretch: the extremes of these fields and the score.

        Its buckets span equal numbers of offsets, so that what was thinned before loses no more
        than what is new.
        """
        events, keep = self.events[stretch], np.ones(len(self), bool)
        offsets = np.maximum.accumulate(events[:, POSITION]) - events[0, POSITION]
        if not offsets[-1]:  # they came in one message
            offsets = np.arange(len(events))
        measures = [self._score(events)]
        measures += [self._band(events, name) for name in fields if name in self.fields]
        buckets = (offsets * (most // (3 * len(measures))) / (offsets[-1] + 1)).astype(np.int64)
        keep[stretch] = np.any([extremes(Points(buckets, offsets, *m)) for m in measures], axis=0)
        return replace(self.take(keep), is_thinned=True)

    def chart(self, incidents: list[Incident], zone: str) -> KeyChart:
        timed = not np.isnan(self.events[:, TIME]).any()
        x = self.events[:, TIME if timed else POSITION]
        identity = self.events[:, POSITION] + 1j * x

        def series(name: str, value: Floats, low: Floats, high: Floats) -> Series:
            known = np.flatnonzero(~np.isnan(value))
            rows = known[np.unique(identity[known], return_index=True)[1]]
            return Series.of(name, x[rows], value[rows], low[rows], high[rows])

        fields = [series(name, *self._band(self.events, name)) for name in self.fields]
        return KeyChart(
            timed=timed,
            zone=zone,
            fields=[field for field in fields if field.x],
            score=series("score", *self._score(self.events)),
            incidents=incidents,
            thinned=self.is_thinned,
        )

    def _cells(self, fields: Iterable[str]) -> list[int]:
        """The columns of an excerpt that has only these fields."""
        firsts = (FIRST_FIELD + 3 * self.fields.index(name) for name in fields)
        return [*range(FIRST_FIELD), *(first + cell for first in firsts for cell in range(3))]

    def _band(self, events: Floats, field: str) -> Floats:
        return events[:, self._cells([field])[FIRST_FIELD:]].T

    @staticmethod
    def _score(events: Floats) -> Floats:
        unknown = np.full(len(events), np.nan)
        return np.array([events[:, SCORE].round(SCORE_DECIMALS), unknown, unknown])
