"""Purchases: events that come at once, as an invoice's lines do, and what a key's are like."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.jit import kernel

PURCHASE = np.dtype(
    [
        ("time", "f8"),  # of its latest line
        ("total", "f8"),
        ("lines", "i4"),  # 0 before the key's first
        # The key's earlier purchases: their number, and averages.
        ("earlier", "i4"),
        ("further_lines", "f4"),
        ("log_total", "f4"),
        ("log_total_variance", "f4"),
        ("log_pause", "f4"),
    ]
)
PURCHASE_POOL = np.dtype([("purchases", "f8"), ("itemised", "f8")])  # the share with several lines

_KEY_MEMORY, _POOL_MEMORY = 64, 2000
_ROUTINELY_ITEMISED = 0.01
_MOST_LINES = 10_000  # a key that never pauses must not overflow the count


@kernel
def is_further_line(
    purchase: Record, pool: Record, time: float, resolution: float, learn: bool
) -> bool:
    """Where hardly any events come at once, those that do are purchases of their own."""
    is_simultaneous = abs(time - purchase.time) < resolution or time == purchase.time
    if learn and purchase.lines == 1:
        pool.purchases = min(pool.purchases + 1, _POOL_MEMORY)
        pool.itemised += (is_simultaneous - pool.itemised) / pool.purchases
    is_routine = pool.itemised >= _ROUTINELY_ITEMISED
    return is_simultaneous and is_routine and 0 < purchase.lines < _MOST_LINES


@kernel
def begin_purchase(purchase: Record, time: float, resolution: float, learn: bool) -> None:
    """The one before it is now complete, and can be learned."""
    if learn and 0 < abs(purchase.total) < np.inf:
        purchase.earlier = count = min(purchase.earlier + 1, _KEY_MEMORY)
        purchase.further_lines += (purchase.lines - 1 - purchase.further_lines) / count
        excess = np.log(abs(purchase.total)) - purchase.log_total
        purchase.log_total += excess / count
        square = excess**2 * (1 - 1 / count)
        purchase.log_total_variance += (square - purchase.log_total_variance) / count
        pause = abs(time - purchase.time) + max(resolution, 1.0)
        purchase.log_pause += (np.log(pause) - purchase.log_pause) / count
    purchase.total, purchase.lines = 0.0, 0


@kernel
def add_line(purchase: Record, value: float, time: float) -> None:
    purchase.time = time
    purchase.total += value
    purchase.lines += 1
