"""The result of reading a column as numbers or as times."""

from collections.abc import Callable
from math import nan
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.formats.cells import columns
from stream_outliers.formats.reasons import Problem


class Measure(float):
    """A number in a unit that no setting names."""

    unit: str


class Parsed(NamedTuple):
    """A column's values, NaN where there is none, and the rows that hold something unusable."""

    values: Floats
    problems: dict[int, Problem]
    units: tuple[tuple[str, Ints], ...] = ()  # of its measures, each with their rows

    def by_unit(self, name: str) -> dict[str, "Parsed"]:
        """A field for the measures in each unit, whose name says so, and one for the rest."""
        if not self.units:
            return {name: self}
        fields = {name: Parsed(self.values.copy(), self.problems)}
        for unit, rows in self.units:
            fields[with_unit(name, unit)] = own = Parsed(np.full(len(self.values), nan), {})
            own.values[rows], fields[name].values[rows] = self.values[rows], nan
        return fields

    def otherwise(self, fallback: "Parsed") -> "Parsed":
        """These values, and the fallback's for the rows that hold nothing at all."""
        absent = np.isnan(self.values)
        absent[list(self.problems)] = False
        problems = {row: why for row, why in fallback.problems.items() if absent[row]}
        return Parsed(np.where(absent, fallback.values, self.values), self.problems | problems)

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
        units = [result.unit if type(result) is Measure else "" for result in results]
        found = (
            (unit, rows[np.array([one == unit for one in units])[codes]])
            for unit in set(units) - {""}
        )
        return self._replace(units=tuple(found))


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})"
