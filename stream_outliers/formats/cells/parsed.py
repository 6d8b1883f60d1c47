"""The result of reading a column as numbers or as times."""

from collections.abc import Callable
from math import nan
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.formats.cells import columns
from stream_outliers.formats.reasons import Problem


class Parsed(NamedTuple):
    """A column's values, NaN where there is none, and the rows that hold something unusable."""

    values: Floats
    problems: dict[int, Problem]

    def otherwise(self, fallback: "Parsed") -> "Parsed":
        """These values, and the fallback's for the rows that hold nothing at all."""
        absent = np.isnan(self.values)
        absent[list(self.problems)] = False
        problems = {row: why for row, why in fallback.problems.items() if absent[row]}
        return Parsed(np.where(absent, fallback.values, self.values), self.problems | problems)

    def fill(
        self, rows: Ints, texts: columns.Texts, parse: Callable[[str], float | Problem]
    ) -> None:
        """Read the `texts` of these rows one by one, each different text once."""
        cells, codes = columns.distinct(texts)
        results = list(map(parse, cells))
        self.values[rows] = np.array([nan if type(r) is Problem else r for r in results])[codes]
        bad = np.array([type(result) is Problem for result in results], bool)[codes]
        for row, code in zip(rows[bad].tolist(), codes[bad].tolist(), strict=True):
            self.problems[row] = results[code]
