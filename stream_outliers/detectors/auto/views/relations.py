"""Each field against what the others of its group suggest.

Linearly, from the inverse of their covariance; and by the nearest earlier event, which also
follows curves. Wider events are cut into groups, so that the cost stays linear.
"""

from functools import cache
from math import ceil, isnan, sqrt

import numpy as np

from stream_outliers.arrays import Floats, Reals, Record
from stream_outliers.detectors.auto.algebra import invert
from stream_outliers.detectors.auto.frame import from_frame, to_frame
from stream_outliers.detectors.auto.profile import clip
from stream_outliers.detectors.auto.views.table import STRIDE, View, report
from stream_outliers.detectors.neighbours.lanes import LANES
from stream_outliers.detectors.neighbours.search import (
    Search,
    coordinate,
    measure,
    put_point,
    select,
)
from stream_outliers.jit import array_at, as_int, inner, kernel_with, stack_array, unsigned
from stream_outliers.records import NOTHING, record_type

GROUP = 40
POINTS = 256

_CELLS = GROUP * GROUP
_MEMORY = 4096
_REFIT = 64
_BROKEN = 8.0  # usual errors, past which an event teaches little
_UNSEEN = 4  # the newest points are no neighbours

# In the field's own record, so that it outlives a new field.
STATE = np.dtype(
    [
        ("miss", "f8"),  # smoothed
        ("error", "f8"),  # its usual size
        ("absent", "i8"),  # the group's events since the last with this field
    ]
)
_HEAD = np.dtype([("seen", "i8"), ("stored", "i8"), ("frames", "f8")])
_HEAD_BYTES = _HEAD.itemsize


def group_type(size: int) -> np.dtype:
    return record_type(
        head=_HEAD,
        means=("f8", (size,)),
        coefficients=("f8", (size, size)),
        covariances=("f8", (size, size)),
        points=("f4", (POINTS // LANES, size, LANES)),
    )


@cache
def group_layout(width: int) -> tuple[int, int]:
    """The fields in each group, and its bytes."""
    size = ceil(width / ceil(width / GROUP))
    return size, group_type(size).itemsize


def joint_type(width: int) -> np.dtype:
    """The groups are of one size, so the last may overlap the one before."""
    size = group_layout(width)[0]
    return np.dtype((group_type(size), (ceil(width / size),))) if width > 1 else NOTHING


@kernel_with(fastmath={"contract", "reassoc"})
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(second)):
        total += first[unsigned(index)] * second[unsigned(index)]
    return total


@inner
def _refit(coefficients: Reals, covariances: Reals, seen: int) -> None:
    size = len(covariances)
    scales, inverse = stack_array(GROUP, np.float64), stack_array(_CELLS, np.float64)
    for row in range(size):
        scales[row] = 1 / sqrt(covariances[row, row]) if covariances[row, row] > 1e-280 else 0.0
    for row in range(size):
        for column in range(size):
            inverse[row * size + column] = covariances[row, column] * scales[row] * scales[column]
        inverse[row * size + row] = 1.001 + size / min(seen, _MEMORY) / 2
    invert(inverse, size)
    for row in range(size):
        own = inverse[row * size + row] * scales[row]
        for column in range(size):
            cell = inverse[row * size + column] * scales[column]
            coefficients[row, column] = cell / own if own else 0.0


@inner
def _learn(fields: Reals, values: Floats, means: Floats, covariances: Reals, rate: float) -> None:
    deviations = stack_array(GROUP, np.float64)
    for row in range(len(values)):
        profile = fields[row].profile
        means[row] = (
            profile.middle if rate == 1 else min(max(means[row], profile.low), profile.high)
        )
        deviation = clip(values[row], profile.middle, 1.5 * profile.range) - means[row]
        deviations[row] = 0.0 if isnan(values[row]) else deviation
        means[row] += rate * deviations[row]
    for row in range(len(values)):
        cells, deviation = covariances[row], deviations[row]
        for column in range(len(values)):
            at = unsigned(column)
            cells[at] += rate * (deviation * deviations[at] - cells[at])


@inner
def _follow_curve(
    head: Record, points: Reals, fields: Reals, values: Floats, search: Search
) -> None:
    size, frames = len(values), 0.0
    point, weights = stack_array(GROUP, np.float64)[:size], stack_array(GROUP, np.float64)[:size]
    for index in range(size):
        field = fields[index]
        known = field.profile.range > 0 and not isnan(values[index])
        point[index] = to_frame(field.frame, values[index] if known else field.profile.middle)
        weights[index] = min(field.frame.unit / field.profile.range, 1e3) if known else 0.0
        frames += field.frame.changes
    if frames != head.frames:
        head.frames, head.stored = frames, 0
    count = min(head.stored, POINTS)
    if count > 2 * _UNSEEN:
        measure(points, count, point, weights, search)
        for back in range(1, _UNSEEN + 1):
            search.squares[(head.stored - back) % POINTS] = np.finfo(np.float32).max
        select(search, count, as_int(1))
        for index in range(size):
            usual = from_frame(fields[index].frame, coordinate(points, search.slots[0], index))
            report(fields[index], View.CURVE.value, values[index], usual)
    if head.seen % (STRIDE if head.stored < POINTS else 2 * STRIDE) == 0:
        put_point(points, head.stored % POINTS, point)
        head.stored += 1


@inner
def _awaits_field(fields: Reals, values: Floats, skip: int, seen: int) -> bool:
    """Is a usual field away for a spell? To learn without it would weaken its relations."""
    awaits = False
    for index in range(len(values)):
        state = fields[index].relation
        if index >= skip:
            state.absent = state.absent + 1 if isnan(values[index]) else 0
        awaits |= STRIDE < state.absent < _MEMORY and 2 * fields[index].seen > seen - state.absent
    return awaits


@inner
def relate(
    address: int, fields: Reals, event: Floats, skip: int, learn: bool, search: Search
) -> None:
    """Report on a group's event and learn it. Its first `skip` fields are the last group's."""
    size, head = len(event), array_at(address, 1, _HEAD)[0]
    means = array_at(address + _HEAD_BYTES, size, np.float64)
    matrices = array_at(address + _HEAD_BYTES + 8 * size, (2, size, size), np.float64)
    deviations, complete, broken = stack_array(GROUP, np.float64)[:size], True, False
    values = stack_array(GROUP, np.float64)[:size]
    for index in range(size):
        values[index] = np.nan if fields[index].excursion.is_set_aside else event[index]
        deviations[index] = 0.0 if isnan(values[index]) else values[index] - means[index]
        complete &= not isnan(values[index])
    for index in range(skip, size):
        field, value, coefficients = fields[index], values[index], matrices[0, index]
        miss, slack = _dot(coefficients, deviations) if coefficients[index] else np.nan, 0.0
        for other in range(0 if complete else size):  # what the missing could account for
            if isnan(values[other]):
                slack += 3 * abs(coefficients[other]) * sqrt(matrices[1, other, other])
        miss -= clip(miss, 0.0, slack)
        report(field, View.RELATION.value, value, value - miss)
        if learn and not isnan(value + miss):
            state, usual = field.relation, field.relation.error + field.profile.least
            state.miss += (clip(miss, 0.0, field.profile.range) - state.miss) / 12
            report(field, View.RELATION_16.value, value, value - state.miss)
            young = head.seen < 8 * _REFIT
            broken |= abs(miss) > _BROKEN * usual and not young
            error = min(abs(miss), field.profile.range if young else _BROKEN * usual) + slack
            state.error += (error - state.error) / (_REFIT if young else _MEMORY)
    if not learn:
        return
    head.seen += 1
    thinning = 1 if head.seen < _MEMORY // 8 else 3
    awaits = _awaits_field(fields, values, skip, head.seen) and thinning > 1
    if head.seen > STRIDE and head.seen % thinning == 0 and not awaits:
        rate = thinning / min(head.seen - STRIDE, _MEMORY) / (8 if broken else 1)
        _learn(fields, values, means, matrices[1], rate)
    if head.seen % (_REFIT if head.seen < _MEMORY // 4 else 4 * _REFIT) == 0:
        _refit(matrices[0], matrices[1], head.seen)
    if head.seen % 4 == 0:
        points_at = address + _HEAD_BYTES + 8 * size + matrices.nbytes
        points = array_at(points_at, (POINTS // LANES, size, LANES), np.float32)
        _follow_curve(head, points, fields, values, search)
