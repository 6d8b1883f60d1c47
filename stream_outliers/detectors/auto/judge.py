"""The judge: a few small nets from a question to the log odds of a fault.

One layer is shared by all views, so what is learned of one carries over to the others. The views'
greatest and mean responses then pass a second layer.
"""

from functools import cache
from hashlib import blake2b
from pathlib import Path

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.question import CIRCUMSTANCES, MEASURES
from stream_outliers.detectors.auto.views.table import VIEWS
from stream_outliers.detectors.neighbours.lanes import LANES, filled, greater, load, store
from stream_outliers.jit import inlined, kernel, single, stack_array

UNITS = LANES
POOLED = 2 * UNITS + CIRCUMSTANCES
WEIGHTS = Path(__file__).with_name("weights.npy")

NET = np.dtype(
    [
        ("gains", "f4", (len(MEASURES), VIEWS)),  # each view's own scale for each measure, less 1
        ("shared", "f4", (len(MEASURES), UNITS)),
        ("view_biases", "f4", (VIEWS, UNITS)),
        ("circumstances", "f4", (CIRCUMSTANCES, UNITS)),
        ("joint", "f4", (POOLED, UNITS)),
        ("joint_biases", "f4", UNITS),
        ("out", "f4", UNITS),
        ("prior", "f4"),  # set so that log odds of 0 are the alert line
    ]
)
# What a net works out on the way, which teaching reads.
WORKINGS = np.dtype(
    [("responses", "f4", (VIEWS, UNITS)), ("pooled", "f4", POOLED), ("joint", "f4", UNITS)]
)

_MEASURES = len(MEASURES)
_INPUTS = _MEASURES * VIEWS
MEAN_WEIGHT = 4 / VIEWS


@cache
def shipped_nets() -> np.ndarray:
    return np.load(WEIGHTS)


def version_of(nets: np.ndarray) -> str:
    return blake2b(nets.tobytes(), digest_size=4).hexdigest()


@inlined
def _weighted_rows(total: Reals, rows: Reals, weights: Reals, count: int) -> Reals:
    for row in range(count):
        total = total + load(rows, row * UNITS) * weights[row]
    return total


@kernel
def log_odds(net: Record, question: Record, workings: Record) -> float:
    inputs, pooled, zero = stack_array(_INPUTS, np.float32), workings.pooled, filled(net.out, 0.0)
    for measure in range(_MEASURES):
        for view in range(VIEWS):
            gain = single(1) + net.gains[measure, view]
            inputs[measure * VIEWS + view] = gain * question.measures[measure, view]
    base = _weighted_rows(zero, net.circumstances, question.circumstances, CIRCUMSTANCES)
    greatest = total = zero
    for view in range(VIEWS):
        response = base + load(net.view_biases, view * UNITS)
        for measure in range(_MEASURES):
            response = response + load(net.shared, measure * UNITS) * inputs[measure * VIEWS + view]
        response = greater(response, zero)
        store(workings.responses, view * UNITS, response)
        greatest, total = greater(greatest, response), total + response
    store(pooled, 0, greatest)
    store(pooled, UNITS, total * MEAN_WEIGHT)
    for place in range(CIRCUMSTANCES):
        pooled[2 * UNITS + place] = question.circumstances[place]
    joint = _weighted_rows(load(net.joint_biases, 0), net.joint, pooled, POOLED)
    store(workings.joint, 0, greater(joint, zero))
    odds = net.prior
    for unit in range(UNITS):
        odds += workings.joint[unit] * net.out[unit]
    return odds


@kernel
def mean_log_odds(nets: Reals, question: Record, workings: Record) -> float:
    total = 0.0
    for net in nets:
        total += log_odds(net, question, workings)
        if total < -6.0:  # the others would not overturn this
            return total
    return total / max(len(nets), 1)
