"""2T lines over scores: for a static array, and as a river filter."""

from collections.abc import Iterable, Sized
from math import inf
from typing import Any

import numpy as np
from river import base

from stream_outliers.api.base import checked_settings
from stream_outliers.batch import LARGEST
from stream_outliers.config.detector import DEFAULT_WINDOW, ThresholdRule
from stream_outliers.detectors.calibration import FIRST_SCORED
from stream_outliers.detectors.thresholds import make_cut, two_stage
from stream_outliers.detectors.value_window import learn_value, window_lines, window_type
from stream_outliers.errors import InputError


def threshold(
    scores: Iterable[float],
    rule: ThresholdRule = "mad",
    passes: int | None = None,
    multiplier: float | None = None,
) -> float:
    """The line above which a score is an outlier. Scores that are not finite are left out.

    Each pass drops the scores above the line and draws it again. `passes=1` is the classic rule,
    and the default runs until nothing more is dropped.

    >>> scores = [1, 2, 3, 6, 8, 16, 17, 18, 18, 60, 300, 500, 1000, 1500]
    >>> threshold(scores, "iqr", passes=1), threshold(scores, "iqr")
    (590.25, 38.0)
    """
    cut = make_cut(rule, multiplier, passes)
    values = np.asarray(scores if isinstance(scores, Sized) else [*scores], np.float64).ravel()
    ordered = np.sort(values[np.isfinite(values)].clip(-LARGEST, LARGEST))
    if not len(ordered):
        raise InputError("a threshold needs at least one finite score")
    return two_stage(ordered, cut, 0.0)[1]


class TwoStageFilter(base.AnomalyFilter):
    """Flags the scores of any river detector that lie above the 2T line of its recent scores.

    Scores of exactly 0 that come first are a detector warming up, and are left out. Nothing is
    flagged until 16 more have been learned.

    Parameters
    ----------
    anomaly_detector
        A detector, or a pipeline that ends in one.
    rule, window, passes, multiplier
        As for `Rolling`, over scores and on the high side only.
    protect_anomaly_detector
        Whether flagged events are kept from the detector. The line learns every score.

    Examples
    --------
    >>> from stream_outliers import KNN, TwoStageFilter
    >>> model = TwoStageFilter(KNN(k=3), rule="iqr")
    >>> for step in range(100):
    ...     model.learn_one({"x": step * 0.618 % 1})
    >>> [model.classify(model.score_one({"x": x})) for x in (0.5, 3.0)]
    [False, True]
    """

    def __init__(
        self,
        anomaly_detector: Any,
        rule: ThresholdRule = "mad",
        window: int = DEFAULT_WINDOW,
        passes: int | None = None,
        multiplier: float | None = None,
        protect_anomaly_detector: bool = True,
    ) -> None:
        super().__init__(anomaly_detector, protect_anomaly_detector)
        self.rule, self.window, self.passes, self.multiplier = rule, window, passes, multiplier
        self._cut = make_cut(rule, multiplier, passes)
        self._size = checked_settings(rule, window=window).size
        self._scores = np.zeros(1, window_type(self._size))
        self._seen, self._line = 0, inf

    @property
    def line(self) -> float:
        """The present line; infinite while warming up."""
        return self._line

    def classify(self, score: float) -> bool:
        return bool(score > self._line)

    def learn_one(self, *args: Any, **learn_kwargs: Any) -> None:
        score = float(self.score_one(*args))
        if not (self.protect_anomaly_detector and self.classify(score)):
            self.anomaly_detector.learn_one(*args, **learn_kwargs)
        if np.isfinite(score) and (score or self._seen):
            address = self._scores.ctypes.data
            learn_value(address, self._size, self._cut, min(max(score, -LARGEST), LARGEST))
            self._seen += 1
            if self._seen >= FIRST_SCORED:
                self._line = window_lines(address, self._size, self._cut, 0.0)[1]
