"""Whether the outages of a key or a field are its habit, or separate faults."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.jit import kernel

OUTAGES = np.dtype([("ended", "u4"), ("recent", "f4")])  # the last one's time, and a fading count

_DAY, _TIME_SPAN = 86_400.0, 2.0**32
_SAME_TIME_OF_DAY = 3600.0
_RESTING_SHARE = 0.25  # of the time since the last outage, as for a machine that works in spells
_STEADY = 5.0  # typical gaps; what has longer ones reports when it likes
_FREQUENT = 3.0


@kernel
def shows_habit(
    outages: Record, seconds: float, time: float, typical_gap: float, longest_gap: float
) -> bool:
    """Take note of an outage that ends at `time`. Without one, faults cannot be told apart."""
    if np.isnan(time):
        return True
    ended = time % _TIME_SPAN
    apart, is_frequent = abs(ended - outages.ended), outages.recent > _FREQUENT
    outages.ended, outages.recent = ended, outages.recent + 1
    days = max(np.rint(apart / _DAY), 1.0)
    is_daily = abs(apart - days * _DAY) <= min(seconds, _SAME_TIME_OF_DAY)
    is_resting = seconds >= _RESTING_SHARE * apart
    return is_daily or is_resting or is_frequent or longest_gap > _STEADY * typical_gap
