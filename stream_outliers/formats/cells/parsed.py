"""The result of reading a column as numbers or as times."""

from collections.abc import Callable, Mapping
from math import nan
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.formats.cells import columns
from stream_outliers.formats.reasons import Problem


class Measure(float):
    """A number in a unit that no setting names."""

    unit: str

    @classmethod
    def of(cls, number: float, unit: str) -> "Measure":
        measure = cls(number)
        measure.unit = unit
        return measure


class Parsed(NamedTuple):
    """A column's values, NaN where there is none, and the rows that hold something unusable."""

    values: Floats
    problems: dict[int, Problem]
    units: Mapping[int, str] = {}  # of the rows that hold measures

    def otherwise(self, fallback: "Parsed") -> "Parsed":
        """These values, and the fallback's for the rows that hold nothing at all."""
        absent = np.isnan(self.values)
        absent[list(self.problems)] = False
        problems = {row: why for row, why in fallback.problems.items() if absent[row]}
        units = {row: unit for row, unit in fallback.units.items() if absent[row]}
        values = np.where(absent, fallback.values, self.values)
        return Parsed(values, self.problems | problems, {**self.units, **units})

    def fill(
        self, rows: Ints, texts: columns.Texts, parse: Callable[[str], float | Problem]
    ) -> "Parsed":
        """Read the `texts` of these rows one by one, each different text once. Adds `units`."""
        cells, codes = columns.distinct(texts)
        results = list(map(parse, cells))
        self.values[rows] = np.array([nan if type(r) is Problem else r for r in results])[codes]
        bad = np.array([type(result) is Problem for result in results], bool)[codes]
        for row, code in zip(rows[bad].tolist(), codes[bad].tolist(), strict=True):
            self.problems[row] = results[code]
        units = np.array([getattr(result, "unit", "") for result in results], object)[codes]
        measured = np.flatnonzero(units)
        return self._replace(units=dict(zip(rows[measured].tolist(), units[measured], strict=True)))
