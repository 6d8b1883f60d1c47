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
from stream_outliers.detectors.auto.references import vectorised
from stream_outliers.detectors.auto.views.table import VIEWS
from stream_outliers.detectors.neighbours.lanes import LANES, filled, greater, load, store
from stream_outliers.jit import kernel, single, stack_array

UNITS, JOINT = LANES, 2 * LANES  # in the shared layer, and in the second
POOLED = 2 * UNITS + CIRCUMSTANCES
WEIGHTS = Path(__file__).with_name("weights.npy")

NET = np.dtype(
    [
        ("gains", "f4", (len(MEASURES), VIEWS)),  # each view's own scale for each measure, less 1
        ("shared", "f4", (len(MEASURES), UNITS)),
        ("view_biases", "f4", (VIEWS, UNITS)),
        ("circumstances", "f4", (CIRCUMSTANCES, UNITS)),
        ("joint", "f4", (POOLED, JOINT)),
        ("joint_biases", "f4", JOINT),
        ("out", "f4", JOINT),
        ("prior", "f4"),  # set so that log odds of 0 are the alert line
    ]
)
# What a net works out on the way, which teaching reads.
WORKINGS = np.dtype(
    [("responses", "f4", (VIEWS, UNITS)), ("pooled", "f4", POOLED), ("joint", "f4", JOINT)]
)

_MEASURES = len(MEASURES)
_INPUTS = _MEASURES * VIEWS
MEAN_WEIGHT = 4 / VIEWS


@cache
def shipped_nets() -> np.ndarray:
    return np.load(WEIGHTS)


def version_of(nets: np.ndarray) -> str:
    return blake2b(nets.tobytes(), digest_size=4).hexdigest()


@vectorised
def log_odds(net: Record, question: Record, workings: Record) -> float:
    inputs, pooled, zero = stack_array(_INPUTS, np.float32), workings.pooled, filled(net.out, 0.0)
    for measure in range(_MEASURES):
        for view in range(VIEWS):
            gain = single(1) + net.gains[measure, view]
            inputs[measure * VIEWS + view] = gain * question.measures[measure, view]
    base = greatest = total = zero
    for place in range(CIRCUMSTANCES):
        base = base + load(net.circumstances, place * UNITS) * question.circumstances[place]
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
    left, right = load(net.joint_biases, 0), load(net.joint_biases, UNITS)
    for place in range(POOLED):
        left = left + load(net.joint, place * JOINT) * pooled[place]
        right = right + load(net.joint, place * JOINT + UNITS) * pooled[place]
    store(workings.joint, 0, greater(left, zero))
    store(workings.joint, UNITS, greater(right, zero))
    odds = net.prior
    for unit in range(JOINT):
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
