"""One field of many, judged as one of two.

The judge asks more of a field the more there are, since in many keys one or another is always in
trouble. In a key where none has been, one field's trouble is news.
"""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.jit import inlined

WIDTH = 2

_BLOCK = 64  # events; a score joins the record one to two of these later
_FADING = 0.985  # each block
_YOUTH = 8 * _BLOCK
_FEW_STEPS = 4  # in a range; the next one is then a rare chance that many fields often have
_MARGIN = 3.0  # times the record of all the key's fields

# Of the field's scores as one of two: this block's highest, the last block's, and all before.
STATE = np.dtype([(name, "f4") for name in ("peak", "waiting", "record")])


@inlined
def against_record(field: Record, score: float, record: float, learn: bool) -> float:
    """What a field's score as one of two counts for, in a key whose fields have this record."""
    if learn:
        field.pair.peak = max(field.pair.peak, score)
    if field.seen < _YOUTH or _FEW_STEPS * field.profile.resolution.step > field.profile.range:
        return 0.0
    return score / max(_MARGIN * record, 1.0)


@inlined
def end_stride(field: Record) -> None:
    state = field.pair
    if field.seen % _BLOCK == 0:
        state.record = max(_FADING * state.record, state.waiting)
        state.waiting, state.peak = state.peak, 0.0
