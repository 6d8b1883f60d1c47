"""The `sd`, `mad` and `iqr` detectors: each field against the 2T lines of its own window."""

from math import isnan, log, nan

from stream_outliers.arrays import Record
from stream_outliers.batch import MAX_SENSITIVITY
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.detectors.alert_line import BLOCK_CUT, MARGIN, alert_line
from stream_outliers.detectors.calibration import (
    CALIBRATION,
    FIRST_SCORED,
    MAX_SCORE,
    Grading,
    learn_episode,
)
from stream_outliers.detectors.contract import RANGE_EVENTS, YOUNG_EVENTS, Detector, Runs, Verdicts
from stream_outliers.detectors.reasons import Reason
from stream_outliers.detectors.resolution import RESOLUTION, ROUNDING, learn_step
from stream_outliers.detectors.thresholds import MULTIPLIERS, Cut, make_cut
from stream_outliers.detectors.value_window import (
    learn_value,
    usual_range,
    values_seen,
    window_lines,
    window_type,
)
from stream_outliers.jit import array_at, inlined, kernel
from stream_outliers.records import record_type

_BEFORE_WINDOW = record_type(resolution=RESOLUTION, calibration=CALIBRATION)
_WINDOW_AT = _BEFORE_WINDOW.itemsize

LEAST_STEPS = 1.5  # the textbook lines admit a routine step either way
LEAST_HEIGHT = 1.5  # the calibrated lines lie at least this many times as far out


@kernel
def textbook_band(window: int, size: int, cut: Cut, step: float) -> tuple[float, float]:
    """The middle of a window's two lines, and their positive distance from it."""
    low, high = window_lines(window, size, cut, LEAST_STEPS * step)
    middle = (low + high) / 2
    return middle, max(high - middle, ROUNDING * abs(middle), 1e-150)


@inlined
def _height(line: Record, least: float, many_fields: float) -> float:
    """Each of many fields has its own chance to alert, so lines rise: more for a heavier tail."""
    tail = min(max(line.level / max(line.typical, 1e-150) - 1, 0.25), 3.0) if many_fields else 0.0
    return alert_line(line, least) + many_fields * tail * MARGIN * line.level


@kernel
def _size(window: int, size: int, value: float, low: float, high: float) -> float:
    known = values_seen(window) >= min(size, RANGE_EVENTS)
    usual = usual_range(window, size, low, high) if known else 0.0
    return abs(value - (low + high) / 2) / usual if usual > 0 else 0.0


@kernel
def _score_runs(
    runs: Runs,
    verdicts: Verdicts,
    stride: int,
    grading: Grading,
    many_fields: float,
    stretch: float,
) -> None:
    textbook, size, cut = grading
    least = LEAST_HEIGHT * (1 + YOUNG_EVENTS / size)  # a short window's spread is erratic
    first_scored, first_judged = min(FIRST_SCORED, size // 2), min(YOUNG_EVENTS, size)
    values, scores = runs.values, verdicts.score
    for run in range(len(runs.states)):
        for row in range(runs.starts[run], runs.starts[run + 1]):
            scores[row], verdicts.reason[row], verdicts.span[row] = nan, Reason.EXTREME, 1
        for column in range(values.shape[1]):
            address = runs.states[run] + column * stride
            field, window = array_at(address, 1, _BEFORE_WINDOW)[0], address + _WINDOW_AT
            for row in range(runs.starts[run], runs.starts[run + 1]):
                value, seen = values[row, column], values_seen(window)
                low, high, score = nan, nan, 0.0
                if seen >= first_scored and not isnan(value):
                    middle, reach = textbook_band(window, size, cut, field.resolution.step)
                    raw = min(abs(value - middle) / reach, MAX_SCORE)
                    height = (
                        1.0 if textbook else _height(field.calibration.line, least, many_fields)
                    )
                    if seen >= first_judged:
                        low, high = middle - height * reach, middle + height * reach
                        score = raw / height
                        if not score <= scores[row]:
                            scores[row], detail = score, verdicts.detail[row]
                            detail[0], detail[1], detail[2] = value, low, high
                            if score * MAX_SENSITIVITY > 1:
                                verdicts.size[row] = _size(window, size, value, low, high)
                    if runs.learn[row] and not textbook:
                        learn_episode(field.calibration, stretch * raw, height, size, BLOCK_CUT)
                verdicts.low[row, column], verdicts.high[row, column] = low, high
                verdicts.blame[row, column] = score * score
                if runs.learn[row] and not isnan(value):
                    learn_step(field.resolution, value)
                    learn_value(window, size, cut, value)


class RollingDetector(Detector):
    """An event's score is that of its most extreme field."""

    def __init__(self, settings: DetectorSettings) -> None:
        cut = make_cut(settings.type, settings.multiplier, settings.passes, two_sided=True)
        self._grading = Grading(bool(settings.textbook), settings.size, cut)
        self.warm_up = min(YOUNG_EVENTS, settings.size)
        # Calibration would undo another multiplier, so it learns scores at the textbook's.
        self._stretch = cut.multiplier / MULTIPLIERS[settings.type]
        self.field_type = record_type(
            resolution=RESOLUTION, calibration=CALIBRATION, window=window_type(settings.size)
        )

    def score(self, runs: Runs, verdicts: Verdicts) -> None:
        many_fields = log(runs.values.shape[1]) / 4
        _score_runs(
            runs, verdicts, self.field_type.itemsize, self._grading, many_fields, self._stretch
        )
