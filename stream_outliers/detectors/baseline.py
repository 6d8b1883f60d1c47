"""The frozen baseline: every event against a key's first events, which are known to be good.

Each field has three views: a quick mean, a slow mean and its roughness. An event's distance from
a baseline moment is that of its worst view, so one faulty field is not diluted by healthy ones.
"""

from math import inf, isnan, nan

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.detectors.alert_line import BLOCK_CUT
from stream_outliers.detectors.contract import Detector, Runs, Verdicts
from stream_outliers.detectors.reasons import Reason
from stream_outliers.detectors.resolution import ROUNDING
from stream_outliers.detectors.sorted_window import slide
from stream_outliers.detectors.thresholds import two_stage
from stream_outliers.jit import array_at, inlined, kernel, stack_array, unsigned

_MOMENTS = 512
_QUICK, _SLOW, _ROUGH = range(_VIEWS := 3)
_QUICK_RATE, _SLOW_RATE = 0.4, 0.12
_NEIGHBOUR = 3
_MARGIN = 1.78
_LOWEST_LINE = 3.0  # in standard deviations of a view
_LEAST_TRUST = 0.04
_CYCLIC = 12  # swings between low and high that show a field's whole range

_FIELD = np.dtype(
    [
        ("age", "i8"),  # the key's events since the field first came
        ("count", "i8"),
        ("last", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("mean", "f8"),
        ("squares", "f8"),
        ("squared_steps", "f8"),
        ("views", "f8", _VIEWS),
        ("weights", "f8", _VIEWS),
        ("moments", "f8", (_VIEWS, _MOMENTS)),
    ]
)
_JOINT = np.dtype([("frozen", "i8"), ("line", "f8")])


@inlined
def _follow(field: Record, value: float) -> None:
    views = field.views
    if field.count == 0:
        views[_QUICK] = views[_SLOW] = field.last = field.low = field.high = value
    views[_QUICK] += _QUICK_RATE * (value - views[_QUICK])
    views[_SLOW] += _SLOW_RATE * (value - views[_SLOW])
    views[_ROUGH] += _SLOW_RATE * (abs(value - field.last) - views[_ROUGH])


@inlined
def _learn(field: Record, value: float) -> None:
    field.count += 1
    deviation = value - field.mean
    field.mean += deviation / field.count
    field.squares += deviation * (value - field.mean)
    field.squared_steps += (value - field.last) ** 2
    field.low, field.high = min(field.low, value), max(field.high, value)


@kernel
def _freeze(field: Record, moments: int) -> None:
    """A field that wandered through its baseline will wander on, and so counts for little."""
    slow, side, swings = field.moments[_SLOW, :moments], 0.0, 0
    middle, swing = slow.mean(), slow.std() / 2
    for value in slow:
        if abs(value - middle) > swing and side * (value - middle) <= 0:
            side, swings = np.sign(value - middle), swings + 1
    steadiness = field.squared_steps / (2 * field.squares) if field.squares > 0 else 1.0
    trust = min(max(steadiness, (swings / _CYCLIC) ** 4, _LEAST_TRUST), 1.0)
    least = max(ROUNDING * abs(middle), 1e-3 * (field.high - field.low), 1e-150)
    for view in range(_VIEWS):
        weight = 0.6 * trust**0.5 if view == _ROUGH else trust
        field.weights[view] = weight / max(field.moments[view, :moments].std(), least)


@kernel
def _measure(fields: np.ndarray, moment: int, gaps: Floats) -> None:
    """Distances to the baseline's moments from one of them, or from the present if it is -1."""
    gaps[:] = 0.0
    for field in fields:
        for view in range(_VIEWS):
            past, weight = field.moments[view], field.weights[view]
            point = field.views[view] if moment < 0 else past[moment]
            for index in range(len(gaps)):
                at = unsigned(index)
                gap = weight * abs(past[at] - point)
                gaps[at] = gap if gap > gaps[at] else gaps[at]


@kernel
def _neighbour(gaps: Floats) -> tuple[int, float]:
    for _ in range(_NEIGHBOUR - 1):
        gaps[gaps.argmin()] = inf
    nearest = gaps.argmin()
    return int(nearest), gaps[nearest]


@kernel
def _draw_line(fields: np.ndarray, gaps: Floats, apart: int) -> float:
    """2T over how far each moment of the baseline is from the others, but those next to it."""
    scores, ordered = stack_array(_MOMENTS, np.float64), stack_array(_MOMENTS, np.float64)
    for moment in range(len(gaps)):
        _measure(fields, moment, gaps)
        gaps[max(moment - apart, 0) : moment + apart + 1] = inf
        slide(scores, ordered, moment, _neighbour(gaps)[1])
    return max(_MARGIN * two_stage(ordered[: len(gaps)], BLOCK_CUT, 0.0)[1], _LOWEST_LINE)


@inlined
def _judge(
    fields: np.ndarray, values: Floats, gaps: Floats, line: float, verdicts: Verdicts, row: int
) -> None:
    _measure(fields, -1, gaps)
    (nearest, gap), furthest = _neighbour(gaps), -1.0
    for column, field in enumerate(fields):
        verdicts.blame[row, column] = 0.0
        for view in range(_VIEWS):
            if field.weights[view] == 0 or isnan(values[column]):
                continue
            usual, reach = field.moments[view, nearest], line / field.weights[view]
            apart = min(abs(field.views[view] - usual) / reach, 1e9)
            verdicts.blame[row, column] = max(verdicts.blame[row, column], apart * apart)
            if apart > furthest:
                furthest, rough = apart, view == _ROUGH
                reason = Reason.SPREAD_CHANGE.value if rough else Reason.OFF_BASELINE.value
                low = max(usual - reach, 0.0) if rough else usual - reach
                score = min(gap / line, apart)
                # Healthy scores crowd below the line. Squaring them makes sensitivity gentle.
                verdicts.score[row] = score * score if score < 1 else score
                verdicts.reason[row], verdicts.span[row], detail = reason, 1, verdicts.detail[row]
                detail[0], detail[1], detail[2] = field.views[view], low, usual + reach
                moved, extent = abs(field.views[view] - usual), field.high - field.low
                verdicts.size[row] = moved / extent if extent > 0 else 0.0


@kernel
def _score_runs(runs: Runs, verdicts: Verdicts, length: int) -> None:
    width, settling = runs.values.shape[1], min(length // 8, 32)
    spacing = -(-(length - settling) // _MOMENTS)
    moments = (length - settling) // spacing
    gaps = stack_array(_MOMENTS, np.float64)[:moments]
    for run in range(len(runs.states)):
        fields = array_at(runs.states[run], width, _FIELD)
        joint = array_at(runs.states[run] + fields.nbytes, 1, _JOINT)[0]
        for row in range(runs.starts[run], runs.starts[run + 1]):
            values, frozen, verdicts.score[row] = runs.values[row], 0, nan
            for column, field in enumerate(fields):
                value, ready = values[column], field.age == length
                learning = runs.learn[row] and not ready
                verdicts.low[row, column] = field.low if ready else nan
                verdicts.high[row, column] = field.high if ready else nan
                frozen += ready
                if not isnan(value) and (ready or learning):
                    _follow(field, value)
                    if learning:
                        _learn(field, value)
                    field.last = value
                if learning and field.count:
                    if field.age >= settling:
                        for view in range(_VIEWS):
                            moment = min((field.age - settling) // spacing, moments - 1)
                            field.moments[view, moment] = field.views[view]
                    field.age += 1
                    if field.age == length:
                        _freeze(field, moments)
            if frozen != joint.frozen:
                apart = min(length // 8, 48) // spacing
                joint.frozen, joint.line = frozen, _draw_line(fields, gaps, apart)
            if frozen:
                _judge(fields, values, gaps, joint.line, verdicts, row)


class FrozenBaseline(Detector):
    """Learns a key's first `length` events and nothing after, so a fault never becomes normal."""

    field_type = _FIELD

    def __init__(self, length: int) -> None:
        self._length = length

    def joint_type(self, width: int) -> np.dtype:
        return _JOINT

    def score(self, runs: Runs, verdicts: Verdicts) -> None:
        _score_runs(runs, verdicts, self._length)
