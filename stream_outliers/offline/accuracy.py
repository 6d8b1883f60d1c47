"""Incidents and flagged rows against labels, by event and by row."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from stream_outliers.arrays import Flags, Floats, Ints

ROWS_BEFORE, ROWS_AFTER = 3, 10  # how far from a labelled event its incident may open
_PROBATION_SHARE, _LONGEST_PROBATION = 0.15, 750


class Rows(NamedTuple):
    """Labelled rows, in order within each series. Series may be interleaved."""

    series: Ints
    labelled: Flags
    times: Floats


class Match(Struct):
    """Counts, and the ratios that follow from them. A ratio of nothing is None."""

    labelled: int
    found: int
    false: int
    precision: float | None
    recall: float | None
    f1: float | None


class Delay(Struct):
    """Medians over the events that were found, from their first row."""

    rows: float | None
    seconds: float | None


class Accuracy(Struct):
    scored_rows: int
    event: Match
    row: Match
    false_incidents_per_10000: float | None
    false_alarm_rate: float | None  # the share of normal rows that were flagged
    time_to_detect: Delay


def probation(rows: Ints | int) -> Ints:
    """How many of a series' first rows count for nothing."""
    return np.minimum(_PROBATION_SHARE * np.asarray(rows), _LONGEST_PROBATION).astype(np.int64)


def _ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None


def _match(labelled: int, found: int, false: int) -> Match:
    f1 = _ratio(2 * found, labelled + found + false)
    ratios = _ratio(found, found + false), _ratio(found, labelled), f1
    return Match(int(labelled), int(found), int(false), *ratios)


def _median(values: Floats | Ints) -> float | None:
    known = values[~np.isnan(values)]
    return float(np.median(np.maximum(known, 0))) if len(known) else None


def _scored(series: Ints) -> Ints:
    """The rows past their series' probation, a series at a time."""
    order = np.argsort(series, kind="stable")
    _, starts, lengths = np.unique(series[order], return_index=True, return_counts=True)
    return order[np.arange(len(order)) >= np.repeat(starts + probation(lengths), lengths)]


def measure(rows: Rows, opened: Flags, flagged: Flags, after: int = ROWS_AFTER) -> Accuracy:
    """`opened` marks the rows at which an incident opened, and `flagged` those above the line."""
    scored = _scored(rows.series)
    series, labelled, times = rows.series[scored], rows.labelled[scored], rows.times[scored]
    opened, flagged = opened[scored], flagged[scored]
    # On one axis, with the series too far apart for an incident to match another's event.
    places = np.arange(len(scored)) + series * (ROWS_BEFORE + after + 1)
    marked = np.flatnonzero(labelled)
    firsts = marked[np.diff(places[marked], prepend=-2) > 1]
    lasts = marked[np.diff(places[marked], append=np.iinfo(np.int64).max) > 1]
    starts, ends = places[firsts] - ROWS_BEFORE, places[lasts] + after

    openings = np.flatnonzero(opened)
    earliest = np.searchsorted(places[openings], starts)
    found = earliest < np.searchsorted(places[openings], ends, side="right")
    begun = np.searchsorted(starts, places[openings], side="right")
    false = int(np.count_nonzero(begun == np.searchsorted(ends, places[openings])))
    detections, detected = openings[earliest[found]], firsts[found]

    wrongly_flagged = int(np.count_nonzero(flagged & ~labelled))
    return Accuracy(
        scored_rows=len(scored),
        event=_match(len(firsts), found.sum(), false),
        row=_match(len(marked), flagged[marked].sum(), wrongly_flagged),
        false_incidents_per_10000=_ratio(10_000 * false, len(scored)),
        false_alarm_rate=_ratio(wrongly_flagged, len(scored) - len(marked)),
        time_to_detect=Delay(
            _median(detections - detected), _median(times[detections] - times[detected])
        ),
    )
