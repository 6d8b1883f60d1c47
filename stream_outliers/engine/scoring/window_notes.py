"""What `windows` says of each value that it gives the engine, and how verdicts take that in.

It has judged some values itself, and those are withheld from the detectors. A mean of few events
reaches them drawn in towards its centre, so that it strays no more than one of many.
"""

import numpy as np

from stream_outliers.arrays import Floats
from stream_outliers.batch import MAX_SENSITIVITY
from stream_outliers.detectors.contract import BY_CALENDAR, Detector, Runs, Verdicts
from stream_outliers.detectors.reasons import ENDS_BY, ENDS_BY_PATTERN, Reason
from stream_outliers.engine.keys.fields import ABSENT
from stream_outliers.engine.scoring.arrivals import Arrivals
from stream_outliers.engine.scoring.grouper import Group

_CHANCE = 4.5  # standard errors
_QUIET = 1 / MAX_SENSITIVITY

NOTE = np.dtype(
    [
        ("events", "f8"),  # that the value rests on
        ("error", "f8"),  # the standard error of a mean or a sum of so many
        ("centre", "f8"),
        ("gain", "f8"),  # a detector sees this much of the value's distance from the centre
        # A group's count rests on the events of so many members of its present average size, or of
        # so many of the size that it began with. The second stays true as members come and go.
        ("members", "f8"),
        ("exposure", "f8"),
        # The rest is the verdict on a withheld value. Its score includes the sensitivity.
        ("score", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("usual", "f8"),
        ("measured", "f8"),  # the value or, if that is within its range, its level of late
        ("ongoing", "f4"),  # the score of a fault that is no news, and so leaves room for others
        ("size", "f4"),
        ("peers", "i4"),
        ("reason", "i1"),
        ("span", "i1"),
        ("condition", "u2"),
        ("is_uneven", "?"),  # its key's windows differ in their number of events
        ("withheld", "?"),
    ],
    align=True,
)


def blank_notes(rows: int, width: int) -> np.ndarray:
    notes = np.zeros((rows, width), NOTE)
    notes["gain"] = notes["members"] = notes["exposure"] = 1.0
    notes["withheld"] = True
    notes["score"] = notes["low"] = notes["high"] = notes["usual"] = np.nan
    return notes


def of_group(group: Group, arrivals: Arrivals) -> np.ndarray | None:
    """The notes on a group's values, if its rows are windows."""
    if (batch := arrivals.batch).notes is None:
        return None
    columns = np.repeat(
        arrivals.columns.of_field[group.numbers], np.diff(group.runs.starts), axis=0
    )
    notes = batch.notes[group.rows[:, None], columns]
    notes[columns == ABSENT] = blank_notes(1, 1)[0]
    # A running total is watched by its rate, which has another centre.
    is_rate = group.runs.values != batch.values[group.rows[:, None], columns]
    notes["gain"][is_rate], notes["error"][is_rate] = 1.0, 0.0
    return notes


def _drawn_in(values: Floats, centre: Floats, gain: Floats) -> Floats:
    """A gain that is 1 but for rounding would turn a night's zeros into values that drift."""
    return np.where(np.abs(gain - 1) < 1e-9, values, centre + gain * (values - centre))


def _chance(usual: Floats, error: Floats) -> tuple[Floats, Floats]:
    """How far below and above chance alone may take a value. Amounts have a long upper tail."""
    with np.errstate(all="ignore"):
        skewed = usual * np.expm1(_CHANCE * np.sqrt(np.log1p((error / usual) ** 2)))
    return _CHANCE * error, np.fmax(_CHANCE * error, np.where(usual > error / 4, skewed, 0.0))


def score_unjudged(detector: Detector, runs: Runs, notes: np.ndarray, verdicts: Verdicts) -> None:
    """Have a detector judge what is left to it, and put its verdicts back on the real scale."""
    centre, gain, error = notes["centre"], notes["gain"], notes["error"]
    shown = _drawn_in(runs.values, centre, gain)
    shown[notes["withheld"]] = np.nan
    detector.score(runs._replace(values=shown), verdicts)
    verdicts.score[notes["withheld"].all(axis=1)] = np.nan

    low, high = (_drawn_in(bound, centre, 1 / gain) for bound in (verdicts.low, verdicts.high))
    usual = np.clip(centre, low, high)
    below, above = _chance(usual, error)
    low, verdicts.high[:] = np.minimum(low, usual - below), np.maximum(high, usual + above)
    verdicts.low[:] = np.where((verdicts.low >= 0) & (runs.values >= 0), np.maximum(low, 0), low)

    # Where the number of events varies, so does the noise, and its patterns mean nothing.
    leads = verdicts.blame.argmax(axis=1)
    blamed = np.arange(len(shown)), leads
    is_relation = verdicts.reason == Reason.RELATION
    is_pattern = (ENDS_BY[verdicts.reason] == ENDS_BY_PATTERN) | is_relation
    is_empty = notes["events"][blamed] == 0  # which the count tells of
    is_void = (is_pattern | (is_empty & (verdicts.reason == Reason.STUCK))) & notes["is_uneven"][
        blamed
    ]
    is_void |= is_relation & (np.count_nonzero(~np.isnan(shown), axis=1) < 2)
    verdicts.score[is_void & (verdicts.score > _QUIET)] = _QUIET

    # Where a verdict is on one value, that must be further off than chance would take it.
    rows = np.flatnonzero(verdicts.detail[:, 0] == shown[blamed])
    lead = rows, leads[rows]
    detail = _drawn_in(verdicts.detail[rows], centre[lead][:, None], 1 / gain[lead][:, None])
    verdicts.detail[rows] = detail
    middle = np.where(
        np.isnan(verdicts.usual[rows]), detail[:, 1:].mean(axis=1), verdicts.usual[rows]
    )
    departure, (below, above) = runs.values[lead] - middle, _chance(middle, error[lead])
    with np.errstate(all="ignore"):
        most = (departure / np.where(departure > 0, above, below)) ** 2
    verdicts.score[rows] = np.where(most < verdicts.score[rows], most, verdicts.score[rows])


def add_verdicts(notes: np.ndarray, verdicts: Verdicts) -> None:
    """An event's score is that of its strangest field, whoever judged it."""
    own, scores = notes["withheld"], np.nan_to_num(notes["score"], nan=-1.0)
    for name in "low", "high", "condition":
        np.copyto(getattr(verdicts, name), notes[name], where=own)
    np.copyto(verdicts.steady[:, :, BY_CALENDAR], notes["usual"], where=own)
    fields = scores.argmax(axis=1)
    highest = scores[np.arange(len(notes)), fields]
    leads = (highest >= 0) & ~(verdicts.score >= highest)
    # Detectors blame on scales of their own, so bring theirs to that of the squared score.
    most = verdicts.blame.max(axis=1, initial=1e-300)
    verdicts.blame[:] *= (np.nan_to_num(verdicts.score) ** 2 / most)[:, None]
    np.copyto(verdicts.blame, np.maximum(scores, 0) ** 2, where=own)

    rows = np.flatnonzero(leads)
    lead = notes[rows, fields[rows]]
    for name in "score", "reason", "span", "size", "usual":
        getattr(verdicts, name)[rows] = lead[name]
    verdicts.rest[rows] = np.nan
    reach = np.minimum(lead["high"] - lead["low"], abs(lead["measured"] - lead["usual"])) / 2
    verdicts.detail[rows] = np.column_stack(
        [lead["measured"], lead["usual"] - reach, lead["usual"] + reach]
    )
