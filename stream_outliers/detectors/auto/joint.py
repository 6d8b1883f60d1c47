"""The channels that look at several fields together, a group of neighbouring fields at a time."""

from math import ceil
from typing import NamedTuple

import numpy as np

from stream_outliers.detectors.auto.calibration import STRIDE
from stream_outliers.detectors.auto.density import density_bytes, judge_density
from stream_outliers.detectors.auto.evidence import Evidence, record, reported
from stream_outliers.detectors.auto.field import FIELD
from stream_outliers.detectors.auto.relation import (
    GROUP,
    find_deviations,
    judge_peer,
    learn_relations,
    relation_bytes,
)
from stream_outliers.detectors.calibration import MAX_SCORE
from stream_outliers.detectors.contract import Runs, Verdicts
from stream_outliers.detectors.neighbours.search import Search
from stream_outliers.jit import array_at, inlined, kernel, stack_array

_COUNT_BYTES = 8


class Groups(NamedTuple):
    """How the fields of one width are grouped, and where a group keeps its state."""

    size: int
    density_at: int
    bytes_each: int


def group(width: int) -> Groups:
    size = ceil(width / ceil(width / GROUP))
    density_at = _COUNT_BYTES + relation_bytes(size)
    return Groups(size, density_at, density_at + density_bytes(size))


def joint_bytes(width: int) -> int:
    if width < 2:
        return 0
    groups = group(width)
    return ceil(width / groups.size) * groups.bytes_each


@inlined
def _report(verdicts: Verdicts, row: int, column: int, found: Evidence) -> None:
    """A field that alerts by itself keeps the blame, as it upsets every relation that it is in."""
    score, alone = min(found.score, MAX_SCORE), verdicts.reason[row] != found.reason
    if score == 0 or (alone and verdicts.score[row] > 1):
        return
    verdicts.blame[row, column] = max(verdicts.blame[row, column], score * score)
    low, high = verdicts.low[row, column], verdicts.high[row, column]
    if score > 1:
        low, high = found.low, found.high
    elif max(low, found.low) < min(high, found.high):
        low, high = max(low, found.low), min(high, found.high)
    verdicts.low[row, column], verdicts.high[row, column] = low, high
    if reported(score) > verdicts.score[row]:
        record(verdicts, row, found)


@kernel
def judge_together(
    runs: Runs, run: int, row: int, verdicts: Verdicts, groups: Groups, search: Search
) -> None:
    """Add to the verdict that a row's fields have had one by one."""
    width, learn = runs.values.shape[1], runs.learn[row]
    all_fields = array_at(runs.states[run], width, FIELD)
    address = runs.states[run] + all_fields.nbytes
    for first in range(0, width, groups.size):
        fields, values = (
            all_fields[first : first + groups.size],
            runs.values[row, first : first + groups.size],
        )
        relations, seen = address + _COUNT_BYTES, array_at(address, 1, np.int64)
        deviations = stack_array(GROUP, np.float64)[: len(values)]
        complete = find_deviations(relations, values, deviations)
        for index in range(len(values)):
            found = judge_peer(relations, index, values, deviations, complete, learn)
            _report(verdicts, row, first + index, found)
        if learn:
            seen[0] += 1
            learn_relations(relations, fields, values, seen[0])
            if seen[0] % STRIDE == 0:
                found, lead = judge_density(address + groups.density_at, fields, values, search)
                _report(verdicts, row, first + lead, found)
        address += groups.bytes_each
