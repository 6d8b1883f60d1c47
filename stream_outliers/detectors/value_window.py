"""A sliding window of values whose 2T lines are exact after every arrival and eviction."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.sorted_window import count_below, quantile, slide
from stream_outliers.detectors.thresholds import (
    SD,
    Cut,
    Moments,
    is_worn,
    moments_of,
    two_stage_from,
    with_value,
)
from stream_outliers.jit import array_at, kernel, unsigned
from stream_outliers.records import record_type

HEADER = np.dtype([("seen", np.int64), *((name, np.float64) for name in Moments._fields)])
_HEADER_BYTES = HEADER.itemsize


def window_type(size: int) -> np.dtype:
    return record_type(header=HEADER, ring=("f8", (size,)), ordered=("f8", (size,)))


@kernel
def values_seen(address: int) -> int:
    return array_at(address, 1, HEADER)[0].seen


@kernel
def _moments(header: Record) -> Moments:
    return Moments(header.origin, header.total, header.squares, header.peak)


@kernel
def window_lines(address: int, size: int, cut: Cut, floor: float) -> tuple[float, float]:
    """The low and high lines of a window that holds at least one value."""
    header = array_at(address, 1, HEADER)[0]
    ordered = array_at(address + _HEADER_BYTES + 8 * size, min(header.seen, size), np.float64)
    return two_stage_from(ordered, cut, floor, _moments(header))


@kernel
def usual_range(address: int, size: int, low: float, high: float) -> float:
    """From the 1st to the 99th percentile of the values between two lines, so without a fault's."""
    ordered = array_at(
        address + _HEADER_BYTES + 8 * size, min(values_seen(address), size), np.float64
    )
    usual = ordered[count_below(ordered, low) : count_below(ordered, high)]
    return quantile(usual, 0.99) - quantile(usual, 0.01) if len(usual) else 0.0


@kernel
def learn_value(address: int, size: int, cut: Cut, value: float) -> None:
    header = array_at(address, 1, HEADER)[0]
    ring = array_at(address + _HEADER_BYTES, size, np.float64)
    ordered = array_at(address + _HEADER_BYTES + 8 * size, size, np.float64)
    slot = unsigned(header.seen) % unsigned(size)
    leaving = ring[slot]
    slide(ring, ordered, header.seen, value)
    header.seen += 1
    if cut.rule == SD:
        count = min(header.seen, size)
        moments = with_value(_moments(header), value, 1.0)
        if header.seen > size:
            moments = with_value(moments, leaving, -1.0)
        if slot == 0 or is_worn(moments, count):
            moments = moments_of(ordered[:count])
        header.origin, header.total, header.squares, header.peak = moments
