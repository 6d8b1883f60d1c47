"""Events as columns: what every reader produces and the engine consumes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Self

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints

MAX_FIELDS = 512
MAX_KEY_LENGTH = 1024
MAX_CONTEXT_LENGTH = 256  # longer text is cut
MAX_SENSITIVITY = 4.0
OFFSET_BITS = 48  # a window's position is its last event's offset, with the partition above that
LARGEST = 1e100  # a finite value past this counts as this, so that its square is finite too


class Rejection(NamedTuple):
    """A message or row that gave no event, or one unusable value in an event that was kept."""

    partition: int
    position: int
    reason: str  # from a small fixed set, since it becomes a metric label
    detail: str
    whole: bool = True


@dataclass(slots=True)
class Batch:
    """Events in arrival order. The events of one message are adjacent and share a batch.

    Columns are matched by name, so `fields` may differ from one batch to the next.
    """

    fields: tuple[str, ...]
    values: Floats  # (events, fields); finite, or NaN where missing
    times: Floats  # seconds since the epoch; NaN where an event has no time
    keys: Sequence[str | None]  # may repeat; None is the series of events without a key
    key_codes: Ints  # per event, an index into `keys`
    partitions: Ints  # 0 for files
    positions: Ints  # the offset, or the data row counted from 0
    rejections: list[Rejection] = field(default_factory=list)
    texts: dict[str, np.ndarray] = field(default_factory=dict)  # unwatched; per event, a str or ""
    # Where clocks go back, a local time has a second meaning. The engine chooses by each key's
    # order, and writes its choice into `times`.
    second_times: Floats | None = None
    # Where the rows are windows: for each value, a record of engine/scoring/window_notes.py.
    notes: np.ndarray | None = None

    @classmethod
    def empty(cls) -> Self:
        none = np.empty(0, np.int64)
        return cls((), np.empty((0, 0)), np.empty(0), [], none, none, none)

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Ints | Flags | slice) -> Self:
        """The chosen events, without the rejections."""
        return replace(
            self,
            values=self.values[rows],
            times=self.times[rows],
            key_codes=self.key_codes[rows],
            partitions=self.partitions[rows],
            positions=self.positions[rows],
            rejections=[],
            texts={name: column[rows] for name, column in self.texts.items()},
            second_times=None if self.second_times is None else self.second_times[rows],
            notes=None if self.notes is None else self.notes[rows],
        )


class RareValues(NamedTuple):
    """The values of fields that few events have. `codes` index into `fields`."""

    fields: Sequence[str]
    rows: Ints
    codes: Ints
    values: Floats


class WideBatch(Batch):
    """A batch and its rare values. Their columns are nearly empty and would fill memory while the
    batch waits its turn, so `values` is laid out anew for each use.
    """

    __slots__ = ("_common", "_rare")

    @classmethod
    def of(cls, batch: Batch, rare: RareValues) -> Self:
        wide = cls(**{member.name: getattr(batch, member.name) for member in fields(batch)})
        wide.fields, wide._rare = (*batch.fields, *rare.fields), rare
        return wide

    @property
    def values(self) -> Floats:
        if self._rare is None:
            return self._common
        values, width = np.full((len(self), len(self.fields)), np.nan), self._common.shape[1]
        values[:, :width] = self._common
        values[self._rare.rows, width + self._rare.codes] = self._rare.values
        return values

    @values.setter
    def values(self, values: Floats) -> None:
        self._common = values
        self._rare: RareValues | None = None
