"""Collective anomalies: a run of values whose shape, offset aside, has not been seen before."""

from math import sqrt

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.calibration import CHANNEL, Rule, judge
from stream_outliers.detectors.auto.evidence import NOTHING, Evidence
from stream_outliers.detectors.auto.level import mean_and_spread
from stream_outliers.detectors.auto.pace import is_unbroken
from stream_outliers.detectors.auto.search import LONGEST_SEARCH, least_of
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import inlined, kernel, kernel_with, move_items, stack_array, unsigned

PIECE = 16  # shapes are compared this many points at a time, which the compiler unrolls
COARSE, SLOW = 4, 16  # events to a point of the longer histories, each 4 times the last
FINE_RULE = Rule(
    margin=1.15, floor=0.008, steps=0.65, youth=360.0, drift=0.06, habit=0.3, relief=0.75
)
COARSE_RULE = Rule(
    margin=1.2, floor=0.02, steps=0.25, youth=360.0, drift=0.06, habit=0.3, relief=0.75
)
SLOW_RULE = Rule(
    margin=1.3, floor=0.02, steps=0.25, youth=1000.0, drift=0.06, habit=0.3, relief=0.75
)

_OUTGROWN = 4  # blocks
_DROPPED = 64  # the oldest points leave this many at a time

SHAPES = np.dtype(
    [
        ("channel", CHANNEL),
        ("count", "i4"),
        ("judged", "i4"),
        ("swing", "f8"),  # the usual SD within a run
        ("points", "f4", LONGEST_SEARCH),  # framed, oldest first
    ]
)


@inlined
def add_point(shapes: Record, framed: float) -> None:
    if shapes.count == LONGEST_SEARCH:
        shapes.count -= _DROPPED
        move_items(shapes.points, 0, _DROPPED, shapes.count)
    shapes.points[shapes.count] = framed
    shapes.count += 1


@inlined
def add_mean(shapes: Record, finer: Record) -> None:
    add_point(shapes, finer.points[finer.count - COARSE : finer.count].mean())


@kernel_with(fastmath={"contract", "reassoc"})
def nearest_run(points: Reals, length: int) -> float:
    """The RMS distance from the last `length` points to the nearest earlier run, less offset."""
    starts = len(points) - 2 * length + 1
    sums = stack_array(LONGEST_SEARCH, np.float32)[:starts]
    gaps = stack_array(LONGEST_SEARCH, np.float32)[:starts]
    for start in range(starts):
        sums[unsigned(start)] = gaps[unsigned(start)] = 0
    latest = points[len(points) - length :]
    for piece in range(0, length, PIECE):
        earlier, query = points[piece:], latest[piece:]
        for start in range(starts):
            at = unsigned(start)
            total, squares, offset = sums[at], gaps[at], points[at] - latest[0]
            for point in range(PIECE):
                gap = earlier[unsigned(start + point)] - query[unsigned(point)] - offset
                total += gap
                squares += gap * gap
            sums[at], gaps[at] = total, squares
    share = np.float32(1 / length)
    for start in range(starts):
        at = unsigned(start)
        gaps[at] = abs(gaps[at] - sums[at] * sums[at] * share)
    return sqrt(gaps[least_of(gaps)] / length)


@kernel
def judge_shape(
    shapes: Record, rule: Rule, field: Record, length: int, grain: int, events: int
) -> Evidence:
    """Score the last `length` points, of `grain` events each. Called every `events`."""
    span = length * grain
    if shapes.count < 3 * length or not is_unbroken(field.pace, field.seen, span):
        return NOTHING
    points = shapes.points[: shapes.count]
    swing = field.frame.unit * mean_and_spread(points[-length:])[1]
    shapes.judged = min(shapes.judged + 1, 256)
    shapes.swing += (swing - shapes.swing) / shapes.judged
    distance = field.frame.unit * nearest_run(points, length)
    if shapes.swing > 0:  # lively runs never match as closely as calm ones
        distance *= 2 * shapes.swing / (swing + shapes.swing)
    line = shapes.channel.line
    doublings = line.doublings
    reach = judge(shapes.channel, rule, field.profile, distance, events)
    if line.doublings > doublings:
        # To a short history every shape is new, so the oldest peaks give way to the next.
        move_items(line.log_maxima, 0, _OUTGROWN, _OUTGROWN)
    reason = Reason.SHAPE_CHANGE.value
    return Evidence(distance / reach, reason, span + events, float(span), 0.0, 0.0)
