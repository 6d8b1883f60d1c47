"""When evidence is a fault, and when that is over.

Nothing is learned while a fault lasts, so it is always measured against what was expected before
it. It ends when the windows since then favour that over half of the fault. A night, or any window
that could not have shown it, favours neither.
"""

from math import ceil, nan, sqrt

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import ADOPTED, BRIEF, OFF_LEVEL
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import kernel
from stream_outliers.windows.judging import evidence as weighing
from stream_outliers.windows.judging import routines
from stream_outliers.windows.judging.evidence import EVIDENCE, STEP, WARM_UP
from stream_outliers.windows.judging.routines import ROUTINES
from stream_outliers.windows.judging.trial import COUNT, SHARE, band, deviance, nearest

_DAY = 86_400.0
_HIGHEST_SCORE = 100.0
_OVER, _SURE, _MOST_PER_WINDOW = 6.0, 12.0, 3.0  # log odds
_SHOWN, _ODD = 6.0, 16.0  # deviances: of a fault's last few windows, and of any one
_FIRST = 8  # windows that show a fault, and so tell what it is like
_NEWS_SECONDS, _REMINDER = 4 * 3600.0, 64  # it is flagged for this long, and then once in so many
_LASTING_SECONDS, _LASTING_WINDOWS = 10 * _DAY, 1200
_ROUTINE_SECONDS = 20 * 3600.0  # what has gone on for longer is not something that comes daily
_STOPPED = 0.05  # of the expected count
_FULL_STOP = 3.0  # the size of a tally that falls to nothing

FAULT = np.dtype(
    [
        ("side", "i8"),  # -1 or 1 while there is one
        ("since", "f8"),
        ("windows", "i8"),
        ("shown", "i8"),  # windows, since it began or got much worse
        ("shown_seconds", "f8"),
        ("unflagged", "i8"),
        *((name, "f8") for name in ("value", "expected", "load", "events", "first")),  # its first
        *((name, "f8") for name in ("recent_value", "recent_expected", "size")),
        ("total", "f8"),
        ("total_expected", "f8"),
        ("level", "f8"),  # of the day on which it began, over the expectation
        ("over", "f8"),  # the log odds that it is
        ("against", "f8"),  # and that it has gone on since it was found
        ("adopted", "i8"),  # windows for which the engine is still to be told of a new baseline
        ("is_shared", "i8"),  # the stream's fault stands in for it; see outages.py
    ]
)
CASE = np.dtype([("evidence", EVIDENCE), ("fault", FAULT), ("routines", ROUTINES)])


@kernel
def _begin(fault: Record, trial: Record, side: int) -> None:
    fault.side, fault.since, fault.level = side, trial.time, 1.0
    fault.against = fault.total = fault.total_expected = 0.0
    fault.windows = fault.shown = fault.unflagged = fault.adopted = fault.is_shared = 0
    fault.value = fault.expected = fault.load = fault.events = fault.first = 0.0
    fault.shown_seconds = fault.recent_value = fault.recent_expected = fault.size = fault.over = 0.0


@kernel
def _is_of_rest(fault: Record, trial: Record) -> bool:
    """Of a share above a half, it is the rest that tells."""
    return trial.kind == SHARE and 2 * fault.expected > fault.events


@kernel
def _halfway_tally(fault: Record, trial: Record, expected: float) -> float:
    value, usual, of_rest = fault.value, fault.expected, _is_of_rest(fault, trial)
    if of_rest:
        value, usual, expected = fault.events - value, fault.events - usual, trial.events - expected
    halfway = expected * min(max(sqrt(max(value, 0.0) / max(usual, 1e-9)), 0.25), 3)
    if (fault.side > 0) != of_rest:  # where next to nothing is expected, no multiple would tell
        exposure = trial.events / fault.events if trial.kind == SHARE else 1 / fault.first
        halfway = max(halfway, min(value * exposure / 4, expected + 1))
    halfway = min(halfway, 0.999 * trial.events) if trial.kind == SHARE else halfway
    return trial.events - halfway if of_rest else halfway


@kernel
def _halfway(fault: Record, trial: Record, expected: float) -> float:
    """What this window would hold if half of the fault were left."""
    if trial.kind <= SHARE:
        return _halfway_tally(fault, trial, expected)
    offset, load = (fault.value - fault.expected) / fault.first, fault.load / fault.first
    if load > abs(offset) / 2:  # it may be a share of the load
        return expected + offset * min(trial.load / load, 1.0) / 2
    if fault.side > 0:  # or it may run while the others rest
        return expected + min(max(fault.value / fault.first - expected, 0.0), offset) / 2
    return expected + offset / 2


@kernel
def _odds_that_over(fault: Record, trial: Record, variance: float) -> float:
    expected = trial.low if fault.side < 0 else trial.high
    halfway = _halfway(fault, trial, expected)
    if trial.kind > SHARE:
        odds = (halfway - expected) * ((halfway + expected) / 2 - trial.value) / variance
    else:  # each on the same footing, so that only the values' distances from the two count
        own, zero = trial.variance, trial.events if _is_of_rest(fault, trial) else 0.0
        times = max(abs(halfway - zero), 1e-9) / max(abs(expected - zero), 1e-9)
        odds = -deviance(trial, expected, variance) / 2
        trial.variance = own * times
        bursts = max(variance - own, 0.0)
        odds += deviance(trial, halfway, (variance - bursts) * times + bursts * times**2) / 2
        trial.variance = own
    return min(max(odds, -_MOST_PER_WINDOW), _MOST_PER_WINDOW)


@kernel
def _size(fault: Record, trial: Record) -> float:
    if not trial.range > 0:
        return 0.0
    if trial.kind > SHARE:
        return abs(trial.value - nearest(trial)) / trial.range
    value, expected = fault.recent_value, fault.recent_expected
    return _FULL_STOP * ((value - expected) / max(value, expected, 1e-9)) ** 2


@kernel
def _note_recent(fault: Record, trial: Record) -> None:
    value, expected = trial.value, nearest(trial)
    if trial.kind == SHARE and trial.low + trial.high > trial.events:  # the rarer side tells
        value, expected = trial.events - value, trial.events - expected
    fault.total, fault.total_expected = fault.total + value, fault.total_expected + expected
    fault.recent_value = 0.75 * fault.recent_value + value
    fault.recent_expected = 0.75 * fault.recent_expected + expected


@kernel
def _note_shown(fault: Record, trial: Record) -> bool:
    """Take in a window that shows the fault. Is it to be flagged?"""
    value, expected = trial.value, nearest(trial)
    if fault.first < _FIRST:
        fault.value, fault.expected = fault.value + value, fault.expected + expected
        fault.load, fault.events = fault.load + trial.load, fault.events + trial.events
        fault.first += 1
    size = _size(fault, trial)
    if size > 1.5 * fault.size + 0.1:
        fault.shown, fault.shown_seconds, fault.size = 0, 0.0, size
    fault.shown, fault.shown_seconds = fault.shown + 1, fault.shown_seconds + trial.seconds
    return (
        fault.shown <= _FIRST or fault.shown_seconds <= _NEWS_SECONDS or fault.unflagged > _REMINDER
    )


@kernel
def _describe(note: Record, case: Record, trial: Record, span: int, reason: int) -> None:
    """`reason` is for a value outside its range, and the next for one that is part of a run."""
    pool, unit = case.evidence.pools[span], trial.events if trial.kind == SHARE else 1.0
    note.low, note.high = band(trial, case.evidence.spreads[0].latest)
    note.measured, note.usual, note.reason = trial.value / unit, nearest(trial) / unit, reason
    if note.low <= note.measured <= note.high and span and pool.seconds > 0:
        departure = pool.value - nearest(pool)
        if trial.kind == COUNT:
            departure *= max(note.usual, 1e-9) / max(nearest(pool), 1e-9)
        else:
            departure /= pool.events if trial.kind == SHARE else pool.seconds / trial.seconds
        note.measured, note.reason = note.usual + departure, reason + 1
    note.span = 1 if case.fault.windows <= 1 else BRIEF + 1


@kernel
def _has_lasted(case: Record, trial: Record) -> bool:
    """A count that has stopped is no baseline. Its key expires in the end."""
    fault = case.fault
    if trial.kind == COUNT and fault.total < _STOPPED * fault.total_expected:
        return False
    is_long = trial.time - fault.since >= _LASTING_SECONDS and fault.windows >= _FIRST
    return is_long or fault.windows >= max(_LASTING_WINDOWS, case.evidence.seen // 2)


@kernel
def _rescale(trial: Record, level: float) -> None:
    trial.low, trial.high, trial.load = level * trial.low, level * trial.high, level * trial.load


@kernel
def note_routine(case: Record, trial: Record) -> None:
    """Remember a departure, which may turn out to be routine."""
    evidence, fault = case.evidence, case.fault
    routines.turn(case.routines, trial.hour)
    variance = weighing.variance_of(evidence, 0, trial) + trial.doubt**2
    if trial.learn and not (fault.side and trial.time - fault.since > _ROUTINE_SECONDS):
        surprise = deviance(trial, nearest(trial), variance)
        trial.is_odd = surprise > _ODD
        before = evidence.pools[2]
        lately = abs(before.value - nearest(before)) * trial.seconds / max(before.seconds, 1.0)
        is_sudden = surprise > _ODD / 2 and abs(trial.value - nearest(trial)) > 3 * lately
        if is_sudden or fault.side * (trial.value - nearest(trial)) > 0:
            routines.note(case.routines, trial, sqrt(variance))


@kernel
def follow(
    case: Record, trial: Record, note: Record, of_peers: bool, sensitivity: float, may_settle: bool
) -> bool:
    """Give a window its verdict. Returns whether a fault has just become the new baseline."""
    evidence, fault, shows, flagged, adopts = case.evidence, case.fault, False, False, False
    if fault.side and fault.level != 1:
        _rescale(trial, 1 + (fault.level - 1) * max(1 - (trial.time - fault.since) / _DAY, 0.0))
    note_routine(case, trial)
    if not fault.side:
        routines.allow(case.routines, trial)
    surprise, span = weighing.weigh(evidence, trial)
    score, side = min(sensitivity * surprise**2, _HIGHEST_SCORE), 1 if surprise > 0 else -1
    is_ready, variance = evidence.seen >= WARM_UP, evidence.spreads[0].latest
    if fault.side:
        odds = _odds_that_over(fault, trial, variance)
        fault.over, fault.windows = max(fault.over + odds, 0.0), fault.windows + 1
        fault.against = max(fault.against - odds, 0.0)
        departure = fault.side * (trial.value - nearest(trial))
        _note_recent(fault, trial)
        last = evidence.pools[1]
        is_off = deviance(last, nearest(last), evidence.spreads[1].latest) > _SHOWN
        shows = fault.over == 0 and departure > 0 and is_off
        flagged = shows and _note_shown(fault, trial)
        score = score if side == fault.side else 0.0
        adopts = may_settle and not flagged and fault.over == 0 and _has_lasted(case, trial)
    elif is_ready and score > 1:
        level = evidence.level if span == STEP else 1.0
        flagged = side * (trial.value - level * (trial.high if side > 0 else trial.low)) > 0
        if flagged:
            _begin(fault, trial, side)
            _rescale(trial, level)
            fault.level = level
            _note_recent(fault, trial)
            _note_shown(fault, trial)
    reason = Reason.RATE.value if trial.kind == COUNT else Reason.SHARE.value
    _describe(note, case, trial, span, Reason.PEERS.value if of_peers else reason)
    lasting = min(1.01 + fault.against / _SURE, 3.0)
    note.score = max(score, lasting) if flagged else min(score, 0.99)
    note.ongoing = max(score, lasting) if shows else 0.0
    note.size = _size(fault, trial) if flagged else 0.0
    fault.unflagged = 0 if flagged else fault.unflagged + 1

    if fault.side and (adopts or fault.over >= _OVER):
        fault.side, fault.adopted = 0, adopts * (32 + min(ceil(28_800 / trial.seconds), 96))
        weighing.forget(evidence)
    elif not fault.side and trial.learn:
        weighing.learn(evidence, surprise, trial.seconds)
    note.condition = OFF_LEVEL if fault.side else OFF_LEVEL | ADOPTED if fault.adopted else 0
    if not (is_ready or fault.adopted):
        note.score = note.low = note.high = note.usual = nan
    fault.adopted -= fault.adopted > 0
    return adopts
