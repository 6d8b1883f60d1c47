"""Labelled events as found or missed, and incidents as false, just as `evaluate` counts them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import numpy as np

from stream_outliers.charts.shapes import LabelledEvent
from stream_outliers.incident import Incident, Moment
from stream_outliers.offline.accuracy import labelled_runs, match_events
from stream_outliers.offline.evaluate import UNLABELLED_REASONS
from stream_outliers.offline.labels import LabelledRows
from stream_outliers.results.report.verdicts import Verdicts


def judge(labelled: LabelledRows, incidents: Iterable[Incident]) -> dict[str | None, Verdicts]:
    """The verdicts on one file's keys."""
    rows, positions = labelled.rows()
    keys = list(labelled.keys)
    judged = [each for each in incidents if each.reason not in UNLABELLED_REASONS]
    openings = positions.searchsorted([labelled.opening(each, rows, positions) for each in judged])
    matching = match_events(rows, np.isin(np.arange(len(positions)), openings))
    verdicts: dict[str | None, Verdicts] = defaultdict(Verdicts)
    timed = np.flatnonzero(~np.isnan(rows.times))

    def moment(row: int) -> Moment:
        """A rejected row has no time, so it is drawn at that of the next."""
        nearest = timed[min(int(timed.searchsorted(row)), len(timed) - 1)] if len(timed) else None
        return Moment(None if nearest is None else float(rows.times[nearest]), int(positions[row]))

    def note(first: int, last: int, verdict: Literal["found", "missed", "not counted"]) -> None:
        own = verdicts[keys[rows.series[first]]]
        own.labelled.append(LabelledEvent(moment(first), moment(last), verdict))
        own.counts[verdict] += 1

    counts = np.isin(np.arange(len(positions)), matching.scored)
    by_series = np.argsort(rows.series, kind="stable")
    early = by_series[~counts[by_series]]
    for first, last in zip(*labelled_runs(rows, early), strict=True):
        note(early[first], early[last], "not counted")
    for first, last, found in zip(matching.firsts, matching.lasts, matching.found, strict=True):
        note(first, last, "found" if found else "missed")
    false = set(matching.false.tolist())
    for row in false:
        verdicts[keys[rows.series[row]]].counts["false"] += 1
    for incident, row in zip(judged, openings.tolist(), strict=True):
        if counts[row]:
            verdicts[incident.key].on_incidents[incident.id] = "false" if row in false else "found"
    return verdicts
