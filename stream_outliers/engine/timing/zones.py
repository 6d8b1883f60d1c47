"""Wall-clock time in the stream's zone, for daily patterns and maintenance windows."""

from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from stream_outliers.arrays import Floats

_QUARTER_HOUR = 900  # clocks change only on these


@lru_cache(maxsize=4096)
def _offset(quarter: float, zone: str) -> float:
    try:
        offset = datetime.fromtimestamp(quarter * _QUARTER_HOUR, ZoneInfo(zone)).utcoffset()
    except (ValueError, OverflowError):  # NaN, or a date beyond the calendar
        return 0.0
    return offset.total_seconds() if offset else 0.0


def local_times(times: Floats, zone: str) -> Floats:
    """Epoch seconds shifted so that they read as the zone's wall clock does."""
    if zone == "UTC":
        return times
    quarters, inverse = np.unique(np.floor(times / _QUARTER_HOUR), return_inverse=True)
    return times + np.array([_offset(quarter, zone) for quarter in quarters.tolist()])[inverse]
