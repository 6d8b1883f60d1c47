"""The latest values against those just before them, at five scales, and against long ago."""

import numpy as np

from stream_outliers.arrays import Reals, Record
from stream_outliers.detectors.auto.frame import from_frame
from stream_outliers.detectors.auto.history import COARSE, LENGTH, SLOW, latest
from stream_outliers.detectors.auto.views.table import STRIDE, View, report, report_move
from stream_outliers.detectors.sorted_window import slide_few
from stream_outliers.jit import inlined, inner, kernel_with, pasted, unsigned

SHORT, LONG = 5, 17

STATE = np.dtype(
    [
        ("short", "f8", (2, SHORT)),  # a sorted window: the ring, and the ascending copy
        ("long", "f8", (2, LONG)),
        ("medians", "f8", STRIDE),  # of the long window, after each of the last events
        ("before", "f8"),  # the mean of the 64 values before the long window
    ]
)


@inner
def restart(field: Record, value: float) -> None:
    state = field.steps
    state.short[:], state.long[:], state.medians[:], state.before = value, value, value, value


@inlined
def learn(field: Record, value: float) -> None:
    state, seen = field.steps, unsigned(field.seen)
    slide_few(state.short[0], state.short[1], field.seen, value)
    slide_few(state.long[0], state.long[1], field.seen, value)
    short, long = state.short[1, SHORT // 2], state.long[1, LONG // 2]
    just_before = state.medians[(seen + unsigned(STRIDE - 2)) % unsigned(STRIDE)]
    before_short = state.medians[(seen + unsigned(STRIDE - 6)) % unsigned(STRIDE)]
    state.medians[seen % unsigned(STRIDE)] = long
    report_move(field, View.RISE.value, value, just_before)
    report_move(field, View.FALL.value, value, just_before)
    report_move(field, View.RISE_4.value, short, before_short)
    report_move(field, View.FALL_4.value, short, before_short)
    report_move(field, View.STEP_16.value, long, state.before)
    report(field, View.LEVEL_16.value, long, field.profile.middle)


@kernel_with(fastmath={"reassoc"})
def _mean(frame: Record, points: Reals) -> float:
    total = 0.0
    for index in range(len(points)):
        total += points[unsigned(index)]
    return from_frame(frame, total / len(points))


@inlined
def _compare(field: Record, view: int, points: Reals, length: int) -> None:
    """The last `length` points against those before, of which there are at least half as many."""
    if 2 * len(points) >= 3 * length:
        now, before = _mean(field.frame, points[-length:]), _mean(field.frame, points[:-length])
        report_move(field, view, now, before)


@pasted
def end_stride(field: Record) -> None:
    coarse, slow = latest(field.coarse, 320 // COARSE), field.slow
    if len(coarse) > 16 // COARSE:
        field.steps.before = _mean(field.frame, coarse[-80 // COARSE : -16 // COARSE])
    _compare(field, View.STEP_64.value, coarse, 64 // COARSE)
    if field.seen % SLOW == 0:
        _compare(field, View.STEP_256.value, latest(slow, 2304 // SLOW), 256 // SLOW)
    if field.seen % (4 * SLOW) == 0:
        _compare(field, View.DRIFT.value, latest(slow, LENGTH), 1024 // SLOW)
