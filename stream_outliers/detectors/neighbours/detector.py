"""The `knn`, `lof` and `dbscan` detectors: all of a key's fields together, robustly scaled."""

from functools import cache, lru_cache
from math import inf, isnan, nan

import numpy as np

from stream_outliers.arrays import Floats, Reals, Record
from stream_outliers.batch import LARGEST, MAX_SENSITIVITY
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.detectors.calibration import (
    FIRST_SCORED,
    MAX_SCORE,
    Grading,
    grade,
    grading_type,
    make_grading,
)
from stream_outliers.detectors.contract import RANGE_EVENTS, RANGE_IN_SDS, Detector, Runs, Verdicts
from stream_outliers.detectors.neighbours import window as neighbours
from stream_outliers.detectors.neighbours.graph import relist
from stream_outliers.detectors.neighbours.lanes import LANES
from stream_outliers.detectors.neighbours.scale import SCALE, learn_scale, review_scale
from stream_outliers.detectors.neighbours.search import Search, coordinate, new_search
from stream_outliers.detectors.neighbours.window import DBSCAN, LOF, SAMPLE, Plan
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import array_at, inlined, kernel

# Distances are in units of each field's spread.
_LEAST_DISTANCE = 0.5  # the calibrated line, for a distance
_LEAST_STEPS = 2.5  # and the same in steps of the finest field
_LEAST_REACH = 0.2  # LOF takes nothing to be denser than this
_LEAST_FACTOR = 1.5  # the calibrated line, for LOF in many dimensions
_FEW_FIELDS_FACTOR = 4.5  # added for one field, and less for more: a thin tail has a high LOF
_USUAL_MARGIN = 2.0  # how far the usual range extends past the 5th and 95th percentiles
_MATERIAL_CHANGE = 1.5  # weights hold still until one is out by this factor


@kernel
def _reweigh(
    header: Record, points: Reals, scales: Reals, weights: Floats, size: int, raw_units: bool
) -> bool:
    """Review the scales, and say whether the distances within the window have changed."""
    moved, refilled = header.seen <= SAMPLE, False
    for field in range(len(scales)):
        scale = scales[field]
        if scale.seen < FIRST_SCORED:
            continue
        if scale.spread == 0 and header.seen > 2 * scale.seen:
            # The window holds mostly stand-ins for a field that came late: give it real values.
            refilled = True
            for slot in range(min(header.seen, size)):
                points[slot // LANES, field, slot % LANES] = scale.sample[slot % FIRST_SCORED]
        review_scale(scale)
        moved |= not 1 / _MATERIAL_CHANGE < weights[field] * scale.spread < _MATERIAL_CHANGE
    if raw_units:
        return refilled
    finest = inf
    for field in range(len(scales)):
        if moved and scales[field].spread:
            weights[field] = 1 / scales[field].spread
        if scales[field].resolution.step and weights[field]:
            finest = min(finest, scales[field].resolution.step * weights[field])
    header.step = finest if finest < inf else 0.0
    return moved


@inlined
def _expect(verdicts: Verdicts, row: int, scales: Reals) -> None:
    for field in range(len(scales)):
        scale = scales[field]
        margin = _USUAL_MARGIN * scale.spread if scale.spread else nan
        verdicts.low[row, field] = scale.low - margin
        verdicts.high[row, field] = scale.high + margin


@inlined
def _explain(
    verdicts: Verdicts, row: int, values: Floats, points: Reals, weights: Floats, slot: int
) -> None:
    """Blame each field for its part of the distance to the k-th neighbour, which is at `slot`."""
    blame, low, high = verdicts.blame[row], verdicts.low[row], verdicts.high[row]
    lead, most = 0, 0.0
    for field in range(len(values)):
        offset = abs(values[field] - coordinate(points, slot, field)) * weights[field]
        blame[field] = 0.0 if isnan(offset) else min(offset, LARGEST) ** 2
        if blame[field] > most:
            lead, most = field, blame[field]
    score = verdicts.score[row]
    if score > 1 and low[lead] <= values[lead] <= high[lead]:
        # The value is usual, but not with the others: the neighbour shows what would be.
        for field in range(len(values)):
            if weights[field]:
                reach = np.sqrt(most) / score / weights[field]
                low[field] = coordinate(points, slot, field) - reach
                high[field] = coordinate(points, slot, field) + reach
    verdicts.reason[row], verdicts.span[row], detail = Reason.ISOLATED, 1, verdicts.detail[row]
    detail[0], detail[1], detail[2] = values[lead], low[lead], high[lead]


@inlined
def _size(verdicts: Verdicts, row: int, scales: Reals) -> float:
    scale, detail = scales[verdicts.blame[row].argmax()], verdicts.detail[row]
    if scale.seen < RANGE_EVENTS or scale.high == scale.low:
        return 0.0
    return abs(detail[0] - (detail[1] + detail[2]) / 2) / (RANGE_IN_SDS * scale.spread)


@inlined
def _floor(plan: Plan, header: Record, width: int, calibrated: bool) -> float:
    """The lowest that the line may lie."""
    if plan.method == LOF:
        return _LEAST_FACTOR + _FEW_FIELDS_FACTOR / width if calibrated else 1 + 1e-9
    floor = max(_LEAST_DISTANCE * calibrated, _LEAST_STEPS * header.step)
    return (plan.eps or max(floor, header.eps, 1e-9)) if plan.method == DBSCAN else floor


@kernel
def _score_runs(
    runs: Runs,
    verdicts: Verdicts,
    plan: Plan,
    grading: Grading,
    capacity: int | None,
    search: Search,
    point: Floats,
) -> None:
    width, size, calibrated = len(point), plan.size, not grading.textbook
    by_eps = plan.method == DBSCAN and (plan.eps > 0 or not calibrated)
    for run in range(len(runs.states)):
        window = neighbours.window_at(runs.states[run], plan, width)
        points, header, weights = window.points, window.header[0], window.weights
        scales_at = runs.states[run] + plan.weights_at + weights.nbytes
        scales = array_at(scales_at, width, SCALE)
        for field in range(width if plan.eps else 0):  # with a given eps, fields keep their units
            weights[field] = 1.0
        for row in range(runs.starts[run], runs.starts[run + 1]):
            values, learn, score = runs.values[row], runs.learn[row], nan
            for field in range(width):
                point[field] = values[field]
            neighbours.look(window, capacity, point, search)
            if header.seen >= FIRST_SCORED and neighbours.held(window) > plan.k:
                reach = max(_LEAST_REACH if calibrated else 1e-9, header.step)
                raw = min(neighbours.strangeness(window, capacity, search, reach), LARGEST)
                floor = _floor(plan, header, width, calibrated)
                if by_eps:
                    score = min(raw / floor, MAX_SCORE)
                else:
                    score = grade(scales_at + scales.nbytes, grading, raw, floor, learn)
            verdicts.score[row] = score
            _expect(verdicts, row, scales)
            if score * MAX_SENSITIVITY > 1:
                _explain(verdicts, row, values, points, weights, search.slots[plan.k - 1])
                verdicts.size[row] = _size(verdicts, row, scales)
            if not learn:
                continue

            neighbours.admit(window, capacity, point, search)
            for field in range(width):
                if not isnan(values[field]):
                    learn_scale(scales[field], values[field], size)
            if neighbours.is_review_due(header.seen):
                moved = _reweigh(header, points, scales, weights, size, plan.eps > 0)
                if capacity is not None and moved:
                    graph = neighbours.graph_of(window, capacity)
                    for owner in range(neighbours.held(window)):
                        relist(graph, points, header.seen, weights, search, owner)


class NeighbourDetector(Detector):
    """KNN scores the distance to the k-th neighbour, and LOF the density against the neighbours'.

    DBSCAN scores the least eps at which the event would not be noise.
    """

    def __init__(self, settings: DetectorSettings) -> None:
        self._settings, self._grading = settings, make_grading(settings)
        self._search = lru_cache(maxsize=4)(lambda width: new_search(settings.size, width))
        self._plans = cache(self._plan)

    def joint_type(self, width: int) -> np.dtype:
        return self._plans(width)[0]

    def score(self, runs: Runs, verdicts: Verdicts) -> None:
        width = runs.values.shape[1]
        (_, plan, capacity), search = self._plans(width), self._search(width)
        _score_runs(runs, verdicts, plan, self._grading, capacity, search, np.empty(width))

    def _plan(self, width: int) -> tuple[np.dtype, Plan, int | None]:
        more = {"scales": (SCALE, (width,)), "grading": grading_type(self._grading)}
        k = self._settings.neighbours(width)
        return neighbours.plan_window(self._settings, width, k, **more)
