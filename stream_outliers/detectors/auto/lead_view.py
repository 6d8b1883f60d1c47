"""Which view gives the plainest account of an odd field. It has no say in whether to alert."""

from math import inf

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.views.table import (
    OWN_VIEWS,
    REASONS,
    View,
)
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import inlined, inner

LASTING = 7  # events
TELLING_RUN = 12  # repeats
REGULAR = 0.75  # a schedule says something if its error is under this share of the middle's

_CLEAR = 0.4  # a view this far past its line, as a logarithm, is clear enough to explain
_PLAINER = 0.008  # what each place in the table of views is worth
_OF_CALENDAR = np.isin(REASONS, (Reason.OFF_SCHEDULE, Reason.OFF_WEEK))


@inlined
def _past_line(past: Record, view: int) -> float:
    return past.logs[view] - max(past.line[view], past.gate[view])


@inlined
def _misleads(field: Record, view: int) -> bool:
    """Would this view's sentence be a poor account of this field, however far out it is?"""
    past, case = field.references, field.case
    if view == View.STUCK.value:
        return field.level.run < (TELLING_RUN if field.level.repeats > 0.05 else 3)
    if view < View.LEVEL_16.value and case.lasting >= LASTING:  # a level says more than one value
        far = max(_past_line(past, View.ABOVE.value), _past_line(past, View.BELOW.value))
        step = max(_past_line(past, View.RISE_4.value), _past_line(past, View.FALL_4.value))
        moved = max(step if case.lasting <= 16 else 0.0, _past_line(past, View.LEVEL_16.value))
        if far > 0 and moved > _CLEAR and _past_line(past, View.JUMP.value) < 2:
            return True
    on_or_off = 3 * case.stray > field.profile.range  # and so seldom at its mean
    if view == View.RUNNING_LEVEL.value:
        return not on_or_off
    if on_or_off and View.LEVEL_16.value <= view <= View.STRETCH_64.value:
        return True
    if view == View.RISE_4.value or view == View.FALL_4.value:
        return case.lasting > 16
    if view == View.CURVE.value:
        return field.readings.measured[view] != field.level.last  # it looks only now and then
    if view == View.ISOLATED.value:
        return field.level.repeats < 0.5
    return _OF_CALENDAR[view] and not case.schedule_error < REGULAR * case.stray


@inner
def plainest_view(field: Record) -> int:
    lead, best, past = View.ABOVE.value, -inf, field.references
    for view in range(OWN_VIEWS):
        if past.logs[view] > past.gate[view]:
            clarity = min(_past_line(past, view), _CLEAR) - _PLAINER * view
            clarity -= 2 * _CLEAR * _misleads(field, view)
            lead, best = (view, clarity) if clarity > best else (lead, best)
    return lead
