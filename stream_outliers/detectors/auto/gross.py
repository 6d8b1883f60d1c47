"""The plain rule beside the judge."""

from math import exp, inf, log

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.batch import MAX_SENSITIVITY
from stream_outliers.detectors.auto.lead_view import LASTING
from stream_outliers.detectors.auto.views.table import STRIDE, View
from stream_outliers.detectors.contract import RANGE_EVENTS
from stream_outliers.jit import inlined

GROSS = 3.0  # times the greater of the range and the line, past the usual values

_SHARP_VIEWS = (View.JUMP.value, View.RELATION.value)
_NARROW = 0.4  # from the typical peak to the line, as a logarithm, for Gaussian errors
_FINE = 6  # floors; smaller errors are mostly rounding, and show no tail
_FAR_LONGER = 16.0  # times the longest run of repeats so far
_LONG_PAST = 96  # strides


@inlined
def _gross_miss(past: Record, view: int, width: int) -> float:
    """The lighter the tail of a forecast's errors, the less far past them is no chance."""
    level, line = past.logs[view], past.line[view]
    spread = line - past.typical[view]
    if level < line or past.strides[view] < _LONG_PAST:
        return 0.0
    if exp(np.float64(past.typical[view])) < _FINE * past.floor[view]:
        return 0.0
    margin = 1.3 * spread + 5 * max(spread - _NARROW, 0.0)
    bar = max(line + margin, past.runner_up[view] + 0.4, past.gate[view] + 0.4)
    return exp(level - bar) / width**0.1


@inlined
def _gross_repeats(field: Record, value: float) -> float:
    """At 0, or at either end of its range, a field may only be at rest, or at its limit."""
    past, view, inside = field.references, View.STUCK.value, field.profile.low < value != 0
    if not (field.level.run > STRIDE and inside and value < field.profile.high):
        return 0.0
    known = past.strides[view] >= _LONG_PAST
    return exp(np.float64(past.logs[view] - past.record[view])) / _FAR_LONGER if known else 0.0


@inlined
def with_gross_rule(
    field: Record, value: float, score: float, lead: int, width: int, is_judged: bool
) -> tuple[float, int]:
    """A gross value, miss of a close forecast or run of repeats alerts whatever the judge says."""
    profile, reaches = field.profile, field.case.reaches
    below = value < profile.middle
    line = reaches[np.int64(below)] if field.seen >= RANGE_EVENTS and reaches[0] < inf else 0.0
    usual = max(profile.range, profile.least, line)
    gross = max(value - profile.upper, profile.lower - value) / (GROSS * usual)
    if gross > max(score, 1 / MAX_SENSITIVITY):
        view = View.BELOW.value if below else View.ABOVE.value
        routine = exp(np.float64(field.references.runner_up[view])) if reaches[0] < inf else 0.0
        gross *= usual / max(usual, routine) / (1 + log(width))  # each field has its own chance
        lead = view if gross > score and not (score > 1 and field.case.lasting > LASTING) else lead
        score = max(score, gross)
    for view in _SHARP_VIEWS:
        miss = _gross_miss(field.references, view, width)
        lead = view if miss > score and not is_judged else lead
        score = max(score, miss)
    repeats = _gross_repeats(field, value)
    lead = View.STUCK.value if repeats > score else lead
    return max(score, repeats), lead
