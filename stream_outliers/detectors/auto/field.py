"""One field of one key: the state of every view, and the order in which they see a value."""

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto import codes, excursion, grace, pair, references, shifts
from stream_outliers.detectors.auto.diary import DIARY
from stream_outliers.detectors.auto.frame import FRAME, is_outgrown, reframe
from stream_outliers.detectors.auto.history import HISTORY, reframe_history, remember_stride
from stream_outliers.detectors.auto.profile import PROFILE, SAMPLE, clip, follows_gap, learn_values
from stream_outliers.detectors.auto.views import (
    calendar,
    duty,
    forecast,
    level,
    relations,
    shapes,
    steps,
    stretches,
    together,
)
from stream_outliers.detectors.auto.views.table import READINGS, STRIDE, View
from stream_outliers.detectors.neighbours.search import Search
from stream_outliers.detectors.resolution import learn_step
from stream_outliers.jit import inlined, inner, pasted

_GLITCH = 1.2  # ranges from the last few values, past which one is clipped for the longer views

# What the judge is told of the field's habits, and its last answer.
CASE = np.dtype(
    [
        *((name, "f8") for name in ("stray", "schedule_error", "wander", "shift")),
        ("reaches", "f8", 4),  # of the views that draw the expected range
        *((name, "f4") for name in ("sudden", "excess", "unrest", "earlier_unrest")),
        *((name, "f4") for name in ("last_unrest", "often", "badly", "lasting", "score")),
        ("on_schedule", "f4"),  # the weekly share of the event that began the unrest
        ("lead", "i4"),
    ]
)
BAND_VIEWS = (View.ABOVE.value, View.BELOW.value, View.JUMP.value, View.OFF_SCHEDULE.value)

# What every event touches comes first.
FIELD = np.dtype(
    [
        ("seen", "i8"),
        ("frame", FRAME),
        ("profile", PROFILE),
        ("case", CASE),
        ("excursion", excursion.STATE),
        ("codes", codes.STATE),
        ("pair", pair.STATE),
        ("shift", shifts.STATE),
        ("grace", grace.STATE),
        ("level", level.STATE),
        ("duty", duty.STATE),
        ("together", together.STATE),
        ("relation", relations.STATE),
        ("forecast", forecast.STATE),
        ("steps", steps.STATE),
        ("calendar", calendar.STATE),
        ("recent", "f8", 2 * STRIDE),  # the last stride, then the one that is gathering
        ("tamed", "f8", STRIDE),
        ("readings", READINGS),
        ("references", references.REFERENCES),
        ("fit", forecast.FIT),
        ("shapes", shapes.STATE),
        ("sample", SAMPLE),
        ("fine", HISTORY),
        ("coarse", HISTORY),
        ("slow", HISTORY),
        ("short_stretches", stretches.STATE),
        ("long_stretches", stretches.STATE),
        ("diary", DIARY),
    ]
)


@inner
def _start(field: Record, value: float) -> None:
    field.frame.origin = field.forecast.slow = value
    field.profile.lower = field.profile.middle = field.profile.upper = value
    field.readings.deviation[:] = field.codes.known[:] = np.nan
    field.case.reaches[:] = np.inf
    references.start(field.references)


@inner
def _refresh_frame(field: Record) -> None:
    frame, median, size = field.frame, field.profile.middle, field.profile.range
    scale, shift = frame.unit / size, (frame.origin - median) / size
    frame.origin, frame.unit, frame.changes = median, size, frame.changes + 1
    for history in (field.fine, field.coarse, field.slow):
        reframe_history(history, scale, shift)
    for state in (field.short_stretches, field.long_stretches):
        for block in state.points:
            reframe(block[0], scale, shift)
            reframe(block[1], scale, 0.0)
    calendar.reframe_days(field, scale, shift)


@inlined
def _learn_habits(field: Record, value: float) -> None:
    """How far the field usually is from its middle and its schedule, and whether it wanders."""
    case, profile, readings = field.case, field.profile, field.readings
    rate = 1 / min(field.seen // STRIDE, 256)
    stray = min(abs(value - profile.middle), profile.range)
    case.stray += rate * (stray - case.stray)
    missed = min(readings.deviation[View.OFF_SCHEDULE.value], profile.range)
    case.schedule_error += (
        4 * min(rate, 0.25) * ((missed if missed >= 0 else stray) - case.schedule_error)
    )
    case.wander += rate * (
        min(readings.deviation[View.LEVEL_16.value], profile.range) - case.wander
    )
    case.shift += rate * (min(readings.deviation[View.STEP_16.value], profile.range) - case.shift)
    case.often += (min(case.earlier_unrest, 1) - case.often) / min(field.seen // STRIDE + 32, 512)
    severe = max(case.earlier_unrest - 2, 0.0)
    case.badly += (severe - case.badly) / min(field.seen // STRIDE + 32, 512)
    case.earlier_unrest, case.last_unrest = case.last_unrest, case.unrest


@inner
def _end_stride(field: Record, sparing: bool, search: Search) -> None:
    profile = field.profile
    learn_values(profile, field.sample, field.recent[STRIDE:], field.seen)
    if is_outgrown(field.frame, profile.middle, profile.range):
        _refresh_frame(field)
    if field.seen == STRIDE:  # until now there was no telling a glitch
        for event in range(STRIDE):
            field.tamed[event] = clip(field.tamed[event], profile.middle, _GLITCH * profile.range)
        field.references.peak[:] = references.SILENT
    remember_stride(field)
    forecast.end_stride(field)
    steps.end_stride(field)
    stretches.end_stride(field, search)
    shapes.end_stride(field, sparing)
    _learn_habits(field, field.recent[-1])
    pair.end_stride(field)
    references.end_stride(field, sparing)
    if field.references.filled == 0:
        for place, view in enumerate(BAND_VIEWS):
            field.case.reaches[place] = references.reach(field.references, view)
    for event in range(STRIDE):
        field.recent[event] = field.recent[STRIDE + event]


@inlined
def observe(field: Record, value: float, time: float, local_time: float, learn: bool) -> None:
    """Have the views report."""
    if learn:
        if field.seen == 0:
            _start(field, value)
        if follows_gap(field.profile, time, local_time, field.seen) or field.seen == 0:
            forecast.restart(field, value)
            steps.restart(field, value)
        field.frame.unit = field.frame.unit or abs(value - field.frame.origin)
    level.look(field, value)
    calendar.look(field, value, local_time, learn)
    if not learn:
        return
    forecast.look(field, value)
    forecast.learn(field, value)
    level.learn(field, value)
    steps.learn(field, value)
    duty.learn(field, value)
    middle, reach = field.steps.short[1, steps.SHORT // 2], _GLITCH * field.profile.range
    field.tamed[field.seen % STRIDE] = clip(value, middle, reach) if reach else value
    together.learn(field, value, field.tamed[field.seen % STRIDE])
    calendar.learn(field, value)


@pasted
def absorb(field: Record, value: float, sparing: bool, search: Search) -> None:
    """Make a value, now judged, part of the past. If `sparing`, the costliest views look less."""
    references.note_peaks(field.references)
    learn_step(field.profile.resolution, value)
    field.recent[STRIDE + field.seen % STRIDE] = value
    field.seen += 1
    if field.seen % STRIDE == 0:
        _end_stride(field, sparing, search)
