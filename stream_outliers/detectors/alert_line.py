"""The calibrated alert line: 2T over the maxima of blocks of past scores.

Textbook lines flag a fixed share of clean scores. A line over block maxima instead asks how
high the scores routinely peak, whatever their distribution.
"""

from math import exp, expm1, log, log1p

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.thresholds import SD, UNTIL_SETTLED, Cut, two_stage
from stream_outliers.jit import kernel, move_items, stack_array, unsigned

BLOCKS = 64
FIRST_BLOCK = 8
LONGEST_BLOCK = 256
MARGIN = 1.25
DOUBLED_AT = 64  # a line drawn from this many scores is doubled

LINE = np.dtype(
    [
        ("seen", np.int64),
        ("level", np.float64),
        ("typical", np.float64),  # the median of the maxima
        ("record", np.float64),  # and the highest
        ("peak", np.float64),
        ("filled", np.int32),
        ("blocks", np.int16),
        ("doublings", np.int16),
        ("log_maxima", np.float32, (BLOCKS,)),  # as logarithms, any units fit single precision
    ]
)
BLOCK_CUT = Cut(SD, 3.0, UNTIL_SETTLED, False)


@kernel
def alert_line(line: Record, floor: float) -> float:
    """The height above which a score alerts. It is positive, and higher while the line is young."""
    return max(MARGIN * line.level, floor, 1e-150) * (1 + DOUBLED_AT / max(line.seen, 1))


@kernel
def _draw(line: Record, cut: Cut) -> None:
    count, maxima = np.int64(line.blocks), line.log_maxima
    ordered = stack_array(BLOCKS, np.float64)[:count]
    for block in range(count):
        place = block
        while place and ordered[unsigned(place - 1)] > maxima[block]:
            ordered[unsigned(place)] = ordered[unsigned(place - 1)]
            place -= 1
        ordered[unsigned(place)] = maxima[block]
    line.typical, line.record = exp(ordered[count // 2]), exp(ordered[count - 1])
    log_unit = ordered[3 * count // 4]
    line.level = exp(ordered[int(0.9 * (count - 1))])
    if log_unit > -np.inf:
        for block in range(count):  # the logarithm tames heavy tails
            ordered[block] = log1p(exp(min(ordered[block] - log_unit, 50.0)))
        tamed = min(two_stage(ordered, cut, 0.0)[1], 50.0)
        line.level = max(line.level, exp(log_unit) * expm1(tamed))


@kernel
def _close_block(line: Record, longest_block: int, cut: Cut) -> None:
    maxima, length = line.log_maxima, FIRST_BLOCK << line.doublings
    if line.blocks == BLOCKS:
        move_items(maxima, 0, 1, BLOCKS - 1)
        line.blocks -= 1
    maxima[line.blocks] = log(line.peak) if line.peak > 0 else -np.inf
    line.blocks += 1
    line.peak, line.filled = 0.0, 0
    # Drawing costs as much as dozens of events, and one short block among many barely moves it.
    if line.blocks <= 16 or (line.blocks * length) % 64 == 0:
        _draw(line, cut)
    if line.blocks == BLOCKS and length < longest_block:
        for block in range(BLOCKS // 2):
            maxima[block] = max(maxima[2 * block], maxima[2 * block + 1])
        line.blocks = BLOCKS // 2
        line.doublings += 1


@kernel
def learn_score(line: Record, score: float, longest_block: int, cut: Cut, events: int = 1) -> None:
    """Add a score >= 0, which may stand for several `events`.

    Blocks double in length, by merging pairs, up to `longest_block`.
    """
    line.seen += events
    line.peak = max(line.peak, score)
    line.filled += events
    if line.filled >= FIRST_BLOCK << line.doublings:
        _close_block(line, longest_block, cut)
