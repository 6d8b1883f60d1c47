"""What the scan report and the live page draw. The live page serves the same as JSON."""

from math import ceil, log10, nan
from typing import Literal, Self

import numpy as np
from msgspec import Struct

from stream_outliers.arrays import Flags, Floats
from stream_outliers.incident import Incident, Moment

SCORE_DECIMALS = 2


class Series(Struct, omit_defaults=True):
    """A field's values, with the expected range where one is known. NaN is sent as null."""

    name: str
    x: list[float]
    value: list[float]
    low: list[float] | None = None
    high: list[float] | None = None
    peers: list[float] | None = None  # the value of its group, at the same points

    @classmethod
    def of(cls, name: str, x: Floats, value: Floats, low: Floats, high: Floats) -> Self:
        """The points in the order of `x`. Values are exact, and the range is rounded outward."""
        order = np.argsort(x, kind="stable")
        x, value, low, high = x[order], value[order], low[order], high[order]
        series = cls(name, x.round(6).tolist(), value.tolist())
        if not (np.isnan(low) & np.isnan(high)).all():
            steps = np.abs(np.diff(value))
            # Rounding must not move a value from one side of its range to the other.
            series.low = _rounded(low, steps, keep=value < low, toward=np.floor)
            series.high = _rounded(high, steps, keep=value > high, toward=np.ceil)
        return series


class LabelledEvent(Struct):
    """A run of labelled rows. One in its series' first rows is not counted."""

    first: Moment
    last: Moment
    verdict: Literal["found", "missed", "not counted"]


class KeyChart(Struct, kw_only=True):
    """One key. Each `x` is in epoch seconds if `timed`, and is otherwise an offset or, where
    `rows` gives the file's row for it, the event's number within the key.
    """

    timed: bool
    zone: str
    fields: list[Series]
    score: Series
    incidents: list[Incident]
    labelled: list[LabelledEvent] = []
    verdicts: dict[str, Literal["found", "false"]] = {}  # on the incidents that count, by id
    thinned: bool = False
    rows: Series | None = None
    of_incident: bool = False  # the events of one incident, in place of the latest
    window: float = 0.0  # the seconds before its `x` that a value is of, if it is a window's

    def set_against(self, group: list[Series]) -> None:
        """Add what the key's peers did, for as long as these series of their group reach."""
        medians = {series.name: series for series in group if series.x}
        for series in self.fields:
            if median := medians.get(series.name):
                series.peers = np.interp(series.x, median.x, median.value, nan, nan).tolist()


def _rounded(numbers: Floats, steps: Floats, keep: Flags, toward: np.ufunc) -> list[float]:
    """`numbers` to one significant digit more than the series' smaller steps have."""
    steps = steps[steps > 0]
    if len(steps):
        small_step = np.partition(steps, len(steps) // 4)[len(steps) // 4]
        scale = 10.0 ** min(max(2 - ceil(log10(small_step)), 0), 22)
        with np.errstate(over="ignore"):
            scaled = numbers * scale
        numbers = np.where(keep | (np.abs(scaled) > 1e15), numbers, toward(scaled) / scale)
    return numbers.tolist()
