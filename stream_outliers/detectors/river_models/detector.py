"""The `river` detector: a river model for each key, under our own lines.

A key's state holds raw events, never a model. Models come in generations, each built afresh from
the window before it, so the one that is rebuilt after a restart equals the one that was lost.
"""

import ctypes
import logging
from math import nan

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.batch import LARGEST
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.detectors.calibration import (
    CALIBRATION,
    FIRST_SCORED,
    MAX_SCORE,
    Grading,
    grade,
    make_grading,
)
from stream_outliers.detectors.contract import (
    RANGE_EVENTS,
    RANGE_IN_SDS,
    YOUNG_EVENTS,
    Detector,
    Runs,
    Verdicts,
)
from stream_outliers.detectors.reasons import Reason
from stream_outliers.detectors.resolution import ROUNDING
from stream_outliers.detectors.river_models.models import Model, Recipe
from stream_outliers.detectors.thresholds import MAD_TO_SD, make_cut
from stream_outliers.detectors.value_window import (
    learn_value,
    values_seen,
    window_lines,
    window_type,
)
from stream_outliers.jit import kernel
from stream_outliers.records import record_type

MAX_MODELS = 1000  # they lie outside the memory budget, at up to a megabyte each

_USUAL_DEVIATIONS = 3.5
_LEAST_SPREAD = 1e-120
_CALIBRATION_BYTES = CALIBRATION.itemsize
_ROUTINE = make_cut("iqr", passes=1)

log = logging.getLogger(__name__)


@kernel
def _grade_any(window: int, grading: Grading, score: float, learn: bool) -> float:
    """`grade`, for scores of any offset: it takes how far they lie above the recent ones."""
    graded, size, cut = nan, grading.size, grading.cut if grading.textbook else _ROUTINE
    if values_seen(window) >= FIRST_SCORED:
        low, high = window_lines(window, size, cut, 0.0)
        middle = (low + high) / 2
        excess, reach = max(score - middle, 0.0), max(high - middle, 1e-9 * abs(middle), 1e-150)
        if grading.textbook:
            graded = min(excess / reach, MAX_SCORE)
        else:
            graded = grade(window - _CALIBRATION_BYTES, grading, excess, reach, learn)
    if learn:
        learn_value(window, size, cut, score)
    return graded


def _scaling(events: Floats) -> tuple[list[float], list[float]]:
    centres, spreads = [], []
    for column in events.T:
        values = column[~np.isnan(column)]
        centre = float(np.median(values)) if len(values) else 0.0
        deviations = np.abs(values - centre)
        moved = deviations[deviations > 0]  # the MAD of all is 0 for a coarsely quantised field
        spread = MAD_TO_SD * float(np.median(moved)) if len(moved) > 2 else 0.0
        centres.append(centre)
        spreads.append(
            max(spread, ROUNDING * abs(centre), _LEAST_SPREAD) if len(values) else np.inf
        )
    return centres, spreads


class RiverDetector(Detector):
    """A state is the count of events, two windows of them, the line, and recent scores."""

    def __init__(self, settings: DetectorSettings) -> None:
        self._recipe, self._size = Recipe(settings), settings.size
        self._grading = make_grading(settings)
        self._first = min(max(YOUNG_EVENTS, self._recipe.silent_for), self._size)
        self._models: dict[int, Model] = {}  # by address, the least recently used first
        self._warned = False

    def joint_type(self, width: int) -> np.dtype:
        events, scores = ("f8", (2 * self._size, width)), window_type(self._size)
        return record_type(seen="i8", events=events, calibration=CALIBRATION, scores=scores)

    def forget(self, states: Ints) -> None:
        for address in states.tolist():
            self._models.pop(address, None)

    def score(self, runs: Runs, verdicts: Verdicts) -> None:
        for run, address in enumerate(runs.states.tolist()):
            self._score_run(address, slice(runs.starts[run], runs.starts[run + 1]), runs, verdicts)
            if len(self._models) > MAX_MODELS:
                del self._models[next(iter(self._models))]
                if not self._warned:
                    self._warned = True
                    log.warning("over %d keys use a river model, so some are rebuilt often; "
                                "use more workers or a built-in detector", MAX_MODELS)  # fmt: skip

    def _generation_start(self, seen: int) -> int:
        """Generations double in length, up to the window. Needs `seen` >= the first's start."""
        if seen >= self._size:
            return seen - seen % self._size
        return self._first << (seen // self._first).bit_length() - 1

    def _rebuild(self, ring: Floats, seen: int) -> Model:
        start = self._generation_start(seen)
        events = ring[np.arange(max(start - self._size, 0), seen) % len(ring)]
        model = Model(self._recipe, *_scaling(events[: min(start, self._size)]))
        for values in events.tolist():
            model.learn(values)
        return model

    def _score_run(self, address: int, rows: slice, runs: Runs, verdicts: Verdicts) -> None:
        width, seen = runs.values.shape[1], ctypes.c_int64.from_address(address)
        room = (ctypes.c_double * (2 * self._size * width)).from_address(address + 8)
        ring = np.frombuffer(room).reshape(-1, width)
        scores_at = address + 8 + ring.nbytes + _CALIBRATION_BYTES
        model = self._models.pop(address, None)
        verdicts.score[rows] = verdicts.low[rows] = verdicts.high[rows] = nan
        verdicts.reason[rows], verdicts.span[rows] = Reason.ISOLATED, 1
        scalings = np.full((2, rows.stop - rows.start, width), nan)
        knows_range = np.zeros(rows.stop - rows.start, np.bool_)
        for index, values in enumerate(runs.values[rows].tolist()):
            learn = bool(runs.learn[rows.start + index])
            if seen.value >= self._first:
                model = model or self._rebuild(ring, seen.value)
                scalings[:, index] = model.centres, model.spreads
                knows_range[index] = seen.value >= RANGE_EVENTS
                raw = model.score(values)
                verdicts.score[rows.start + index] = _grade_any(
                    scores_at, self._grading, raw, learn
                )
            if learn:
                ring[seen.value % len(ring)] = values
                seen.value += 1
                if model and self._generation_start(seen.value) == seen.value:
                    model = None
                elif model:
                    model.learn(values)
        if model:
            self._models[address] = model
        centres, spreads = scalings[0], np.where(np.isinf(scalings[1]), nan, scalings[1])
        verdicts.low[rows] = centres - _USUAL_DEVIATIONS * spreads
        verdicts.high[rows] = centres + _USUAL_DEVIATIONS * spreads
        deviations = np.minimum(np.abs(runs.values[rows] - centres) / spreads, LARGEST)
        verdicts.blame[rows] = np.nan_to_num(deviations) ** 2
        lead = np.arange(len(deviations)), verdicts.blame[rows].argmax(axis=1)
        knows_range &= spreads[lead] > np.maximum(ROUNDING * np.abs(centres[lead]), _LEAST_SPREAD)
        verdicts.size[rows] = np.where(knows_range, deviations[lead] / RANGE_IN_SDS, 0.0)
