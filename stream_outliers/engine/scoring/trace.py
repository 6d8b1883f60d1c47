"""What the detectors made of every event, for charts, score files and exported keys."""

from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Flags, Floats
from stream_outliers.batch import Batch
from stream_outliers.detectors.contract import Verdicts
from stream_outliers.engine.keys.fields import ABSENT, Columns
from stream_outliers.engine.scoring.grouper import Group


class Trace(NamedTuple):
    """A row for each event of a batch, in the batch's order."""

    fields: tuple[str, ...]
    values: Floats  # as watched, so a counter's rate; NaN if missing or not watched
    score: Floats  # the highest of the detectors' scores; NaN while warming up
    low: Floats  # (events, fields): the range that the first detector expected
    high: Floats
    repeated: Flags = np.zeros(0, np.bool_)  # dropped as an exact repeat, and so without a score

    @classmethod
    def blank(cls, batch: Batch) -> "Trace":
        values, low, high = np.full((3, *batch.values.shape), np.nan)
        return cls(
            batch.fields,
            values,
            np.full(len(batch), np.nan),
            low,
            high,
            np.zeros(len(batch), np.bool_),
        )

    def fill(self, group: Group, verdicts: Verdicts, columns: Columns) -> None:
        """Note a group's values and expected ranges."""
        targets = np.where(group.numbers == ABSENT, ABSENT, columns.of_field[group.numbers])
        targets = np.repeat(targets, np.diff(group.runs.starts), axis=0)
        present = targets != ABSENT
        cells = (group.rows[:, None] * len(self.fields) + targets)[present]
        self.values.reshape(-1)[cells] = group.runs.values[present]
        self.low.reshape(-1)[cells] = verdicts.low[present]
        self.high.reshape(-1)[cells] = verdicts.high[present]
