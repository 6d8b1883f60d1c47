"""Widening a line that a whole population keeps coming near.

Transactions are not log-normal or evenly paced: item counts jump from 1 to 3, and people pay in
sessions. What many keys do is no reason to suspect one of them.
"""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.jit import kernel

WIDENING = np.dtype([("events", "f8"), ("extra", "f8")])  # the line is 1 + `extra` times as far

_SLOWEST_STEP = 0.002  # so a wave of fraud needs hundreds of alerts to pass for a habit


@kernel
def learn_widening(widening: Record, is_near: bool, share: float) -> None:
    """Move the line until at most `share` of events are near it. It never moves inwards of 1."""
    widening.events += 1
    step = max(12 / (widening.events + 30), _SLOWEST_STEP)
    widening.extra = max(widening.extra + (1 + widening.extra) * step * (is_near - share), 0.0)
