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


class Matching(NamedTuple):
    """Labelled events beside the openings of incidents. Every number is an index of a row."""

    scored: Ints  # the rows that count, a series at a time
    firsts: Ints  # of each labelled event, as are `lasts` and `found`
    lasts: Ints
    found: Flags
    detections: Ints  # the first opening of each event that was found
    false: Ints  # openings that match no event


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


def labelled_runs(rows: Rows, among: Ints) -> tuple[Ints, Ints]:
    """Where each labelled event begins and ends in `among`, which has a series at a time."""
    marked = np.flatnonzero(rows.labelled[among])
    places = marked + rows.series[among[marked]]
    firsts = marked[np.diff(places, prepend=-2) > 1]
    return firsts, marked[np.diff(places, append=np.iinfo(np.int64).max) > 1]


def match_events(rows: Rows, opened: Flags, after: int = ROWS_AFTER) -> Matching:
    """`opened` marks the rows at which an incident opened."""
    scored = _scored(rows.series)
    # On one axis, with the series too far apart for an incident to match another's event.
    places = np.arange(len(scored)) + rows.series[scored] * (ROWS_BEFORE + after + 1)
    firsts, lasts = labelled_runs(rows, scored)
    starts, ends = places[firsts] - ROWS_BEFORE, places[lasts] + after

    openings = np.flatnonzero(opened[scored])
    earliest = np.searchsorted(places[openings], starts)
    found = earliest < np.searchsorted(places[openings], ends, side="right")
    begun = np.searchsorted(starts, places[openings], side="right")
    false = openings[begun == np.searchsorted(ends, places[openings])]
    detections = openings[earliest[found]]
    return Matching(scored, scored[firsts], scored[lasts], found, scored[detections], scored[false])


def measure(rows: Rows, opened: Flags, flagged: Flags, after: int = ROWS_AFTER) -> Accuracy:
    """`flagged` marks the rows above the line."""
    scored, firsts, _, found, detections, false = match_events(rows, opened, after)
    labelled, flagged, detected = rows.labelled[scored], flagged[scored], firsts[found]
    marked = int(np.count_nonzero(labelled))
    wrongly_flagged = int(np.count_nonzero(flagged & ~labelled))
    place = np.empty(len(opened), np.int64)
    place[scored] = np.arange(len(scored))
    return Accuracy(
        scored_rows=len(scored),
        event=_match(len(firsts), found.sum(), len(false)),
        row=_match(marked, flagged[labelled].sum(), wrongly_flagged),
        false_incidents_per_10000=_ratio(10_000 * len(false), len(scored)),
        false_alarm_rate=_ratio(wrongly_flagged, len(scored) - marked),
        time_to_detect=Delay(
            _median(place[detections] - place[detected]),
            _median(rows.times[detections] - rows.times[detected]),
        ),
    )
