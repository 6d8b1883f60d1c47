"""What the scan report and the live page draw. The live page serves the same as JSON."""

from math import ceil, log10
from typing import Self

import numpy as np
from msgspec import Struct

from stream_outliers.arrays import Floats
from stream_outliers.incident import Incident

_DIGITS_OF_A_STEP = 2
_FEW_POINTS = 50  # too few to tell a usual step from a spike


class Series(Struct, omit_defaults=True):
    """A field's values, with the expected range where one is known. NaN is sent as null."""

    name: str
    x: list[float]
    value: list[float]
    low: list[float] | None = None
    high: list[float] | None = None

    @classmethod
    def of(cls, name: str, x: Floats, value: Floats, low: Floats, high: Floats) -> Self:
        """The points in the order of `x`, without digits that no chart could show."""
        order = np.argsort(x, kind="stable")
        x, value, low, high = x[order], value[order], low[order], high[order]
        steps = np.abs(np.diff(value))
        exact = len(value) <= _FEW_POINTS
        series = cls(name, x.round(6).tolist(), _rounded(value, steps, _DIGITS_OF_A_STEP, exact))
        if not (np.isnan(low) & np.isnan(high)).all():
            # Rounding must not move a value from one side of its range to the other.
            series.low = _rounded(low, steps, 1, keep=value < low, toward=np.floor)
            series.high = _rounded(high, steps, 1, keep=value > high, toward=np.ceil)
        return series


class KeyChart(Struct, kw_only=True):
    """One key. Each `x` is in epoch seconds if `timed`, and is otherwise an offset or, where
    `rows` gives the file's row for it, the event's number within the key.
    """

    timed: bool
    fields: list[Series]
    score: Series
    incidents: list[Incident]
    labelled: list[tuple[float, float]] = []
    thinned: bool = False
    rows: Series | None = None


def _rounded(
    numbers: Floats,
    steps: Floats,
    digits: int,
    keep: np.ndarray | bool = False,
    toward: np.ufunc = np.rint,
) -> list[float]:
    """`numbers` to `digits` significant digits more than the series' smaller steps have."""
    steps = steps[steps > 0]
    if len(steps):
        small_step = np.partition(steps, len(steps) // 4)[len(steps) // 4]
        scale = 10.0 ** min(max(digits + 1 - ceil(log10(small_step)), 0), 22)
        with np.errstate(over="ignore"):
            scaled = numbers * scale
        numbers = np.where(keep | (np.abs(scaled) > 1e15), numbers, toward(scaled) / scale)
    return numbers.tolist()
