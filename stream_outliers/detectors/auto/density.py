"""Contextual anomalies: fields that keep to a curve together, and have left it.

Fields whose dependence is not linear are picked out, and their latest point is compared with its
nearest earlier ones.
"""

from math import inf, isnan, sqrt

import numpy as np

from stream_outliers.arrays import Floats, Reals, Record
from stream_outliers.detectors.auto.calibration import CHANNEL, STRIDE, Rule, height, teach
from stream_outliers.detectors.auto.evidence import NOTHING, Evidence
from stream_outliers.detectors.auto.frame import from_frame, to_frame
from stream_outliers.detectors.auto.profile import clip
from stream_outliers.detectors.auto.relation import GROUP
from stream_outliers.detectors.auto.search import least_of
from stream_outliers.detectors.neighbours.lanes import LANES
from stream_outliers.detectors.neighbours.search import (
    Search,
    coordinate,
    measure,
    new_search,
    put_point,
)
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import array_at, inlined, kernel, kernel_with, stack_array

_RULE = Rule(margin=1.3, drift=1.0, relief=0.75)

_POINTS = 256
_RECENT = 8  # the newest points are no neighbours
_REVIEW = 32  # points between looks for curves
_CURVED = 0.55  # the correlation that a linear relation must leave unexplained
_LEAST_GAP = 0.08  # in ranges

DENSITY = np.dtype(
    [
        ("stored", "i8"),
        ("frames", "f8"),  # a sum that changes when any field's frame does
        ("curved", "i8"),  # a bit for each field
        ("channel", CHANNEL),
    ]
)
_DENSITY_BYTES, _CHANNEL_BYTES = DENSITY.itemsize, CHANNEL.itemsize
_CHANNEL_AT = _DENSITY_BYTES - _CHANNEL_BYTES


def search_room() -> Search:
    return new_search(_POINTS, GROUP, np.float32)


def density_bytes(size: int) -> int:
    return _DENSITY_BYTES + 4 * _POINTS * size


@kernel_with(fastmath={"contract", "reassoc"})
def _standardise(values: Reals) -> None:
    mean, squares = np.float32(0), np.float32(0)
    for index in range(len(values)):
        mean += values[index] / np.float32(len(values))
    for index in range(len(values)):
        values[index] -= mean
        squares += values[index] * values[index]
    for index in range(len(values)):
        values[index] *= np.float32(1 / sqrt(squares)) if squares > 0 else np.float32(0)


@kernel_with(fastmath={"contract", "reassoc"})
def _correlation(first: Reals, second: Reals) -> float:
    total = np.float32(0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return float(total)


_SCRATCH = 2 * GROUP * _POINTS


@kernel
def _curved_fields(points: Reals, count: int, fields: np.ndarray) -> int:
    """Fields where one's distance from its middle foretells another's, or the other itself."""
    size, curved = len(fields), 0
    room = stack_array(_SCRATCH, np.float32)
    views = array_at(room.ctypes.data, (2, size, count), np.float32)
    for index in range(size):
        values, distances = views[0, index], views[1, index]
        steady = fields[index].profile.drift < 0.5 and fields[index].profile.repeats < 0.5
        for slot in range(count):
            values[slot] = coordinate(points, slot, index) if steady else 0
        _standardise(values)
        for slot in range(count):
            distances[slot] = abs(values[slot])
        _standardise(distances)
    for one in range(size):
        for other in range(size):
            linear = abs(_correlation(views[0, one], views[0, other]))
            bent = abs(_correlation(views[1, one], views[0, other]))
            closed = -_correlation(views[1, one], views[1, other])
            if max(bent, closed) - linear > _CURVED + 4 / count:
                curved |= 1 << one | 1 << other
    return curved


@inlined
def _judge(
    density: Record, points: Reals, fields: np.ndarray, point: Floats, search: Search
) -> tuple[Evidence, int]:
    size, count = len(fields), min(density.stored, _POINTS)
    weights, squares = stack_array(GROUP, np.float64)[:size], search.squares
    for index in range(size):
        usual_range = fields[index].profile.range
        used = density.curved >> index & 1 and usual_range > 0
        weights[index] = fields[index].frame.unit / usual_range if used else 0.0
    measure(points, count, point, weights, search)
    for back in range(_RECENT):
        squares[(density.stored - 1 - back) % _POINTS] = inf
    squares[least_of(squares[:count])] = inf
    nearest, lead, furthest = least_of(squares[:count]), 0, -1.0
    for index in range(size):
        apart = weights[index] * abs(point[index] - coordinate(points, nearest, index))
        if apart > furthest:
            lead, furthest = index, apart
    gap, field = sqrt(squares[nearest]), fields[lead]
    reach = height(density.channel, _RULE, field.profile, _LEAST_GAP)
    teach(density.channel, gap, reach, STRIDE)
    if gap == 0 or reach == inf:
        return NOTHING, lead
    value = from_frame(field.frame, point[lead])
    expected = from_frame(field.frame, coordinate(points, nearest, lead))
    spread = abs(value - expected) * reach / gap
    found = Evidence(
        gap / reach, Reason.RELATION.value, 2 * STRIDE, value, expected - spread, expected + spread
    )
    return found, lead


@kernel
def judge_density(
    address: int, fields: np.ndarray, values: Floats, search: Search
) -> tuple[Evidence, int]:
    """Once a stride: score and learn a group's latest point. Also names the field most at fault."""
    size, frames, density = len(fields), 0.0, array_at(address, 1, DENSITY)[0]
    points = array_at(address + _DENSITY_BYTES, (_POINTS // LANES, size, LANES), np.float32)
    point, found, lead = stack_array(GROUP, np.float64)[:size], NOTHING, 0
    for index in range(size):
        field = fields[index]
        if isnan(values[index]) and density.curved >> index & 1:
            return found, lead
        point[index] = to_frame(field.frame, clip(field.profile, field.profile.last, 1.0))
        frames += field.frame.origin + field.frame.unit
    if frames != density.frames:
        density.frames, density.stored, density.curved = frames, 0, 0
    if density.curved:
        found, lead = _judge(density, points, fields, point, search)
    put_point(points, density.stored % _POINTS, point)
    density.stored += 1
    if density.stored % (_REVIEW if density.stored < _POINTS else 4 * _REVIEW) == 0:
        curved = _curved_fields(points, min(density.stored, _POINTS), fields)
        if curved & ~density.curved:  # distances grow with each field, so the line starts afresh
            array_at(address + _CHANNEL_AT, _CHANNEL_BYTES, np.uint8)[:] = 0
        density.curved = curved
    return found, lead
