"""The questions that a data set puts to the judge, in bags: a fault, or a block of healthy rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from benchmarks.quality.series import Series, verdicts_on
from stream_outliers.arrays import Flags, Ints
from stream_outliers.detectors.auto.court import new_court
from stream_outliers.detectors.auto.detector import AutoDetector
from stream_outliers.detectors.auto.judge import NET
from stream_outliers.detectors.auto.views.table import OWN_VIEWS, SPANS
from stream_outliers.offline.accuracy import ROWS_BEFORE

_BLOCK = 128
_ECHO = 24  # rows after a fault in which an incident would still be open
_ROOM = 1_500_000


class Lesson(NamedTuple):
    questions: np.ndarray
    starts: Ints  # bag `i` is `questions[starts[i]:starts[i + 1]]`
    faulty: Flags
    faults: int  # with those that raised no question
    weight: float = 1.0
    urgency: float = 1.0  # how many false incidents a missed fault is as bad as


def _bags(labels: Ints, late: int) -> tuple[Ints, int]:
    """Each row's bag, or -1. The faults' bags come first; also returns their number."""
    edges = np.flatnonzero(np.diff(labels == 1, prepend=False, append=False)).reshape(-1, 2)
    bags = len(edges) + np.arange(len(labels)) // _BLOCK
    for end in np.flatnonzero(np.diff(labels != 0, append=False) & (labels != 0)):
        bags[end : end + late + _ECHO] = -1
    bags[labels != 0] = -1
    for number, (first, end) in enumerate(edges):
        bags[max(first - ROWS_BEFORE, 0) : end + late] = number
    return bags, len(edges)


def _echoes(questions: np.ndarray, rows: Ints, labels: Ints) -> Flags:
    """Does a question's highest view still hold a fault? No incident opens on that."""
    last_fault = np.maximum.accumulate(np.where(labels != 0, np.arange(len(labels)), -10_000))
    spans = SPANS[questions["measures"][:, 1, :OWN_VIEWS].argmax(axis=1)]
    return (spans > _ECHO) & (rows - last_fault[rows] < spans + _ECHO)


def _telling(questions: np.ndarray, bags: Ints) -> Ints:
    """Only each bag's highest question for each view, and for all views together, is kept."""
    order = np.flatnonzero(bags >= 0)
    order = order[np.argsort(bags[order], kind="stable")]
    if not len(order):
        return order
    over_typical, over_line = questions["measures"][order, :2].transpose(1, 0, 2)
    heights = np.c_[
        np.where(over_typical > 0.15, over_line, -9)[:, :OWN_VIEWS], over_line.clip(-0.5).sum(1)
    ]
    heights = heights + np.linspace(1e-4, 0, len(order))[:, None]  # the first of equals
    starts = np.flatnonzero(np.diff(bags[order], prepend=-1))
    highest = np.repeat(np.maximum.reduceat(heights, starts), np.diff(starts, append=len(order)), 0)
    return order[((heights == highest) & (heights > -8)).any(1) | (heights == highest)[:, -1]]


def lesson_of(several: Iterable[Series], late: int, weight: float = 1.0) -> Lesson:
    """`late` is how many rows after a fault an alert still finds it."""
    court = new_court(np.zeros(0, NET), _ROOM)
    detector, kept, sizes, faulty, faults = AutoDetector(court), [], [], [], 0
    for series in several:
        court.asked[0] = 0
        rows, _ = verdicts_on(series, detector)
        assert court.asked[0] <= _ROOM
        bags, count = _bags(series.labels, late)
        questions, at = (
            court.questions[: court.asked[0]],
            rows[court.asked_about[: court.asked[0], 0]],
        )
        bags = np.where((bags[at] >= count) & _echoes(questions, at, series.labels), -1, bags[at])
        chosen = _telling(questions, bags)
        numbers, counts = np.unique(bags[chosen], return_counts=True)
        kept.append(questions[chosen])
        sizes.append(counts)
        faulty.append(numbers < count)
        faults += count
    starts = np.r_[0, np.cumsum(np.concatenate(sizes))]
    return Lesson(np.concatenate(kept), starts, np.concatenate(faulty), faults, weight)
