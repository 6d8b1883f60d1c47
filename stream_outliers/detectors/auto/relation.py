"""Contextual anomalies: a value that the other fields do not account for.

Each field is predicted linearly from the rest of its group, all at once, from the inverse of
their covariance.
"""

from math import inf, isnan, sqrt

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.detectors.auto.algebra import invert
from stream_outliers.detectors.auto.calibration import (
    CHANNEL,
    GATE,
    STRIDE,
    Rule,
    pass_gate,
    renew_gate,
)
from stream_outliers.detectors.auto.evidence import NOTHING, Evidence
from stream_outliers.detectors.auto.profile import clip
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import array_at, inlined, kernel, kernel_with, stack_array, unsigned

GROUP = 32  # fields; wider events are cut into groups, so that cost stays linear
_RULE = Rule(margin=1.4, floor=0.03, steps=3.0, drift=1.0, habit=0.4)
_LASTING_RULE = Rule(margin=1.3, floor=0.03, steps=1.0, drift=1.0)

_CELLS = GROUP * GROUP
_SMOOTHING = 8  # events
_MEMORY = 2048
_REFIT = 64
_TIGHT = 0.7  # a relation counts if its errors are at most this share of the field's own swings

PEER = np.dtype(
    [
        ("mean", "f8"),
        ("excess", "f8"),  # the smoothed error, with its sign
        ("errors", "f8"),
        ("swings", "f8"),
        ("gate", GATE),
        ("lasting_gate", GATE),
        ("channel", CHANNEL),
        ("lasting_channel", CHANNEL),
    ]
)
_PEER_BYTES = PEER.itemsize


def relation_bytes(size: int) -> int:
    """A PEER for each field, then the coefficients, then the covariances."""
    return size * _PEER_BYTES + 2 * 8 * size * size


@kernel_with(fastmath={"contract", "reassoc"})
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(second)):
        total += first[unsigned(index)] * second[unsigned(index)]
    return total


@inlined
def _judge(peer: Record, value: float, error: float, slack: float, learn: bool) -> Evidence:
    """`slack` is how much of the error the missing fields could account for."""
    expected, error = value - error, np.copysign(max(abs(error) - slack, 0.0), error)
    sudden = pass_gate(peer.gate, abs(error), learn)
    bound = peer.gate.height or inf
    peer.excess += (min(max(error, -bound), bound) - peer.excess) / _SMOOTHING
    lasting = pass_gate(peer.lasting_gate, abs(peer.excess), learn)
    if not (peer.errors < _TIGHT * peer.swings and 0 < peer.lasting_gate.height < inf):
        return NOTHING
    lasting = min(lasting, abs(error) / peer.lasting_gate.height)
    score, span, reach = sudden, 1, peer.gate.height + slack
    if lasting > max(sudden, 1) and sudden <= 1:
        score, span, reach = lasting, 2 * _SMOOTHING, peer.lasting_gate.height + slack
    score = max(score, lasting)
    return Evidence(score, Reason.RELATION.value, span, value, expected - reach, expected + reach)


@inlined
def find_deviations(address: int, values: Floats, deviations: Floats) -> bool:
    """Each value's distance from its mean, 0 if it is missing. Returns whether none is."""
    peers, complete = array_at(address, len(values), PEER), True
    for index, value in enumerate(values):
        deviations[index] = 0.0 if isnan(value) else value - peers[index].mean
        complete &= not isnan(value)
    return complete


@inlined
def judge_peer(
    address: int, index: int, values: Floats, deviations: Floats, complete: bool, learn: bool
) -> Evidence:
    """Score one value of a group, given all their deviations from their means."""
    size = len(values)
    peer = array_at(address, size, PEER)[index]
    matrices = array_at(address + size * _PEER_BYTES, (2, size, size), np.float64)
    coefficients, slack = matrices[0, index], 0.0
    if coefficients[index] == 0 or isnan(values[index]):
        return NOTHING
    if not complete:
        for other in range(size):
            if isnan(values[other]):
                slack += 3 * abs(coefficients[other]) * sqrt(matrices[1, other, other])
    error = _dot(coefficients, deviations)
    if learn:
        swing = abs(deviations[index])
        peer.swings += (swing - peer.swings) / _MEMORY
        peer.errors += (min(abs(error), 4 * swing + peer.swings) - peer.errors) / _MEMORY
    return _judge(peer, values[index], error, slack, learn)


@kernel
def _refit(coefficients: np.ndarray, covariances: np.ndarray, seen: int) -> None:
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
            coefficients[row, column] = (
                inverse[row * size + column] * scales[column] / own if own else 0
            )


@kernel
def learn_relations(address: int, fields: np.ndarray, values: Floats, seen: int) -> None:
    """Learn a group's event, its `seen`-th."""
    size = len(values)
    peers, deviations = array_at(address, size, PEER), stack_array(GROUP, np.float64)
    matrices = array_at(address + size * _PEER_BYTES, (2, size, size), np.float64)
    thinning = 1 if seen < _MEMORY // 4 else 3
    if seen > STRIDE and seen % thinning == 0:
        rate, covariances = thinning / min(seen - STRIDE, _MEMORY), matrices[1]
        for row in range(size):
            peer, profile = peers[row], fields[row].profile
            if rate == 1 or profile.range > 0:
                peer.mean = clip(profile, peer.mean, 0.0) if rate < 1 else profile.median
            deviation = clip(profile, values[row], 0.5) - peer.mean
            deviations[row] = 0.0 if isnan(values[row]) else deviation
            peer.mean += rate * deviations[row]
        for row in range(size):
            cells, deviation = covariances[row], deviations[row]
            for column in range(size):
                at = unsigned(column)
                cells[at] += rate * (deviation * deviations[at] - cells[at])
    if seen % STRIDE == 0:
        for row in range(size):
            peer, profile = peers[row], fields[row].profile
            renew_gate(peer.gate, peer.channel, _RULE, profile)
            renew_gate(peer.lasting_gate, peer.lasting_channel, _LASTING_RULE, profile)
    if seen % _REFIT == 0 and seen >= 4 * size:
        _refit(matrices[0], matrices[1], seen)
