"""From a window's totals to the values that are watched."""

from math import floor, log10, nan, sqrt

import numpy as np

from stream_outliers.arrays import Floats, Record
from stream_outliers.jit import kernel
from stream_outliers.windows.cells import NUMBER, SQUARES, TOTAL
from stream_outliers.windows.judging.tables import Tables, Windows
from stream_outliers.windows.judging.trial import COUNT, MEAN, RATE, SUM

_DIGITS = 11
_ROUNDING = 1e-12
_OUTLIER = 100  # variances that one event may add


@kernel
def rounded(value: float, digits: int) -> float:
    """The last digits of a total depend on how its events were spread over partitions."""
    if not 1e-10 < abs(value) < 1e10:
        return value
    scale = 10.0 ** (digits - 1 - floor(log10(abs(value))))
    return np.rint(value * scale) / scale


@kernel
def _note_scatter(track: Record, events: float, total: float, squares: float) -> None:
    """How far the events within a window lie apart."""
    scatter = squares - total * total / events
    scatter = scatter if scatter > _ROUNDING * squares else 0.0
    if track.freedom > 32 and track.scatter > 0:
        scatter = min(scatter, (events + _OUTLIER) * track.scatter / track.freedom * 2)
    track.scatter += scatter - track.scatter / 256
    track.freedom += events - 1 - track.freedom / 256


@kernel
def fill_values(tables: Tables, windows: Windows, sums: Floats) -> None:
    for row in range(len(windows.slots)):
        for field in range(len(tables.kinds)):
            track, kind = tables.tracks[windows.slots[row], field], tables.kinds[field]
            events, value = sums[row, field, NUMBER], sums[row, field, TOTAL]
            if kind in (MEAN, SUM) and track.freedom > 0:
                variance = track.scatter / track.freedom
                variance *= max(events, 1.0) if kind == SUM else 1 / max(events, 1.0)
                windows.notes[row, field].error = sqrt(variance)
            if kind in (MEAN, SUM) and events > 1 and windows.learn[row]:
                _note_scatter(track, events, value, sums[row, field, SQUARES])
            if kind == SUM:
                value = rounded(value, _DIGITS) if events or track.windows else nan
            elif kind != COUNT and events != 1:
                value = rounded(value / events, _DIGITS) if events else nan
            if kind == RATE and events:
                rise, elapsed = value - track.reading, windows.ends[row] - track.read_at
                track.reading, track.read_at = value, windows.ends[row]
                value = rise / elapsed if track.windows and rise >= 0 and elapsed > 0 else nan
            track.windows += events > 0
            windows.values[row, field], windows.notes[row, field].events = value, events
