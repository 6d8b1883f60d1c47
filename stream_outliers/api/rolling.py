"""SD, MAD and IQR with 2T over a sliding window, as a river detector."""

import numpy as np

from stream_outliers.api.base import RowDetector, checked_settings, usable
from stream_outliers.arrays import Bytes, Floats
from stream_outliers.config.detector import DEFAULT_WINDOW, ThresholdRule
from stream_outliers.detectors.calibration import MAX_SCORE
from stream_outliers.detectors.resolution import RESOLUTION, learn_step
from stream_outliers.detectors.rolling import textbook_band
from stream_outliers.detectors.thresholds import Cut, make_cut
from stream_outliers.detectors.value_window import learn_value, values_seen, window_type
from stream_outliers.jit import address_of, array_at, kernel

_RESOLUTION_BYTES = RESOLUTION.itemsize
_FEWEST = 4


@kernel
def _advance(
    states: Bytes, size: int, rule: tuple, rows: Floats, scores: Floats, score: bool, learn: bool
) -> None:
    cut = Cut(*rule)
    for row in range(len(rows)):
        scores[row] = 0.0
        for field in range(len(states)):
            address, value = address_of(states[field]), usable(rows[row, field])
            resolution, window = array_at(address, 1, RESOLUTION)[0], address + _RESOLUTION_BYTES
            if np.isnan(value):
                continue
            if score and values_seen(window) >= _FEWEST:
                middle, reach = textbook_band(window, size, cut, resolution.step)
                scores[row] = max(scores[row], min(abs(value - middle) / reach, MAX_SCORE))
            if learn:
                learn_step(resolution, value)
                learn_value(window, size, cut, value)


class Rolling(RowDetector):
    """Each field against the textbook lines of its last `window` values, with two-sided 2T.

    The score is the most extreme field's distance from the middle of its two lines, with 1.0 on
    a line. It is 0.0 until a field has four values. The lines admit one and a half of a quantised
    field's steps, even if its MAD is zero. Missing values are skipped.

    Parameters
    ----------
    rule
        "sd", "mad" or "iqr".
    window
        How many values of each field are kept.
    passes
        1 is the classic rule. By default 2T runs until it settles.
    multiplier
        By default 3 for "sd" and "mad", and 1.5 for "iqr".

    Examples
    --------
    >>> from stream_outliers import Rolling
    >>> rolling = Rolling(rule="iqr", window=100)
    >>> for value in range(1, 10):
    ...     rolling.learn_one({"x": value})
    >>> rolling.score_one({"x": 13}), rolling.score_one({"x": 21})
    (1.0, 2.0)
    """

    def __init__(
        self,
        rule: ThresholdRule = "mad",
        window: int = DEFAULT_WINDOW,
        passes: int | None = None,
        multiplier: float | None = None,
    ) -> None:
        super().__init__()
        self.rule, self.window, self.passes, self.multiplier = rule, window, passes, multiplier
        # numba takes a plain tuple several times faster than a named one.
        self._rule = tuple(make_cut(rule, multiplier, passes, two_sided=True))
        self._size = checked_settings(rule, window=window).size
        self._states = np.zeros((0, _RESOLUTION_BYTES + window_type(self._size).itemsize), np.uint8)

    def _add_fields(self, count: int) -> None:
        self._states = np.pad(self._states, ((0, count), (0, 0)))

    def _advance(self, rows: Floats, scores: Floats, score: bool, learn: bool) -> None:
        _advance(self._states, self._size, self._rule, rows, scores, score, learn)
