"""The default detector, as a river detector for one series."""

import numpy as np

from stream_outliers.api.base import RowDetector, checked_settings
from stream_outliers.arrays import Floats
from stream_outliers.batch import LARGEST
from stream_outliers.detectors.contract import Runs, blank_verdicts
from stream_outliers.detectors.registry import build_detector


class Auto(RowDetector):
    """The daemon's default detector on one series of evenly spaced events. 1.0 is the alert line.

    It is 0.0 while warming up. Units do not matter, and missing values are skipped. Events have
    no time here, so the time of day is not judged; `Monitor` does that, and explains its alerts.

    Parameters
    ----------
    baseline
        Compare with this many first events, in place of the recent ones.

    Examples
    --------
    >>> import numpy as np
    >>> from stream_outliers import Auto
    >>> auto = Auto()
    >>> for value in np.random.default_rng(0).normal(20, 0.5, 300):
    ...     auto.learn_one({"celsius": value})
    >>> auto.score_one({"celsius": 20.3}) > 1, auto.score_one({"celsius": 35}) > 1
    (False, True)
    """

    def __init__(self, baseline: int | None = None) -> None:
        super().__init__()
        self.baseline = baseline
        self._detector = build_detector(checked_settings("auto", baseline=baseline))
        self._state = np.zeros(0, np.uint8)

    def _add_fields(self, count: int) -> None:
        kept = self._state[: (len(self._fields) - count) * self._detector.field_type.itemsize]
        size = self._detector.state_type(len(self._fields)).itemsize
        self._state = np.pad(kept, (0, size - len(kept)))

    def _advance(self, rows: Floats, scores: Floats, score: bool, learn: bool) -> None:
        usable = np.isfinite(rows)
        present = usable.any(axis=1)
        values = np.where(usable, rows.clip(-LARGEST, LARGEST), np.nan)[present]
        # Even an event that is not learned counts as the latest, so only a copy may see it.
        state = self._state if learn else self._state.copy()
        times, verdicts = np.full(len(values), np.nan), blank_verdicts(*values.shape)
        states, starts = np.array([state.ctypes.data]), np.array([0, len(values)])
        runs = Runs(states, starts, values, times, times, np.ones(len(values), np.bool_))
        self._detector.score(runs, verdicts)
        scores[:] = 0.0
        scores[present] = np.fmax(verdicts.score, 0.0)
