"""Every view: how it is compared, how many events it rests on, and the reason that it gives."""

from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.contract import (
    CALMER,
    LONG_MISSHAPEN,
    MISSHAPEN,
    OFF_DUTY,
    OFF_LEVEL,
    OVERSTAYS,
    ROUGHER,
)
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import inlined

STRIDE = 8


class View(IntEnum):
    """The plainest come first: of those that are clearly past their lines, the first explains."""

    STUCK = 0
    ABOVE = auto()
    BELOW = auto()
    UNLIKE_DAYS = auto()
    UNLIKE_WEEKS = auto()
    UNLIKE_WEEKS_4 = auto()
    RELATION = auto()
    JUMP = auto()
    LOCAL_JUMP = auto()
    OFF_SCHEDULE = auto()
    RISE = auto()
    FALL = auto()
    ISOLATED = auto()
    RELATION_16 = auto()
    CURVE = auto()
    UNLIKE_DAYS_8 = auto()
    OFF_SCHEDULE_8 = auto()
    LEVEL_16 = auto()
    RISE_4 = auto()
    FALL_4 = auto()
    STEP_16 = auto()
    SCHEDULE_STEP = auto()
    STRETCH_16 = auto()
    STEP_64 = auto()
    STRETCH_64 = auto()
    RUNNING_LEVEL = auto()
    SWITCHES = auto()
    HIGH_SPELL = auto()
    LOW_SPELL = auto()
    DUTY = auto()
    CALM_64 = auto()
    ROUGH_16 = auto()
    CYCLE = auto()
    STEP_256 = auto()
    DRIFT = auto()
    SHAPE_16 = auto()
    SHAPE_64 = auto()
    SHAPE_256 = auto()
    TOGETHER = auto()
    TOGETHER_LASTING = auto()


class Manner(NamedTuple):
    reason: Reason
    span: int = 1  # how many of the latest events it rests on
    side: int = 0  # 1 if only more than usual is odd, and -1 if only less
    unbroken: int = 0  # how many events it needs without a gap in time; 0 if it needs no others
    scale: float = 0.0  # a large amount of what it measures; 0 for the field's own range
    by_novelty: bool = False  # it looks for anything like the present, and so is high at first
    shows: int = 0  # the field's condition while it is raised, in which a fault is not over
    compared: int = 0  # the events before its span that a step is measured from


MANNERS = {
    View.STUCK: Manner(Reason.STUCK, 1, 1, 1, 64.0),
    View.ABOVE: Manner(Reason.EXTREME, side=1),
    View.BELOW: Manner(Reason.EXTREME, side=-1),
    View.UNLIKE_DAYS: Manner(Reason.OFF_SCHEDULE),
    View.UNLIKE_WEEKS: Manner(Reason.OFF_WEEK),
    View.UNLIKE_WEEKS_4: Manner(Reason.OFF_WEEK, 4, 0, 1),
    View.RELATION: Manner(Reason.RELATION),
    View.JUMP: Manner(Reason.UNEXPECTED, 1, 0, 4),
    View.LOCAL_JUMP: Manner(Reason.UNEXPECTED, 1, 0, 4),
    View.OFF_SCHEDULE: Manner(Reason.OFF_SCHEDULE),
    View.RISE: Manner(Reason.UNEXPECTED, 1, 1, 4),
    View.FALL: Manner(Reason.UNEXPECTED, 1, -1, 4),
    View.ISOLATED: Manner(Reason.NEW_STATE, by_novelty=True),
    View.RELATION_16: Manner(Reason.RELATION, 16, 0, 1),
    View.CURVE: Manner(Reason.RELATION, 4, 0, 1, by_novelty=True),
    View.UNLIKE_DAYS_8: Manner(Reason.OFF_SCHEDULE, 16, 0, 1),
    View.OFF_SCHEDULE_8: Manner(Reason.OFF_SCHEDULE, 16, 0, 1),
    View.LEVEL_16: Manner(Reason.LEVEL_SHIFT, 16, 0, 8, shows=OFF_LEVEL),
    View.RISE_4: Manner(Reason.LEVEL_SHIFT, 4, 1, 8),
    View.FALL_4: Manner(Reason.LEVEL_SHIFT, 4, -1, 8),
    View.STEP_16: Manner(Reason.LEVEL_SHIFT, 16, 0, 80, compared=80),
    View.SCHEDULE_STEP: Manner(Reason.OFF_SCHEDULE, 4, 0, 8),
    View.STRETCH_16: Manner(Reason.LEVEL_SHIFT, 24, 0, 24, by_novelty=True),
    View.STEP_64: Manner(Reason.LEVEL_SHIFT, 72, 0, 80, compared=256),
    View.STRETCH_64: Manner(Reason.LEVEL_SHIFT, 96, 0, 96, by_novelty=True),
    View.RUNNING_LEVEL: Manner(Reason.DRIFT, 64, 0, 1),
    View.SWITCHES: Manner(Reason.CHATTER, 48, 1, 1, 12.0, shows=OFF_DUTY),
    View.HIGH_SPELL: Manner(Reason.LONG_SPELL, 8, 1, 1, 160.0, by_novelty=True, shows=OVERSTAYS),
    View.LOW_SPELL: Manner(Reason.LONG_SPELL, 8, 1, 1, 160.0, by_novelty=True, shows=OVERSTAYS),
    View.DUTY: Manner(Reason.DUTY_CYCLE, 192, 0, 1, 100.0, shows=OFF_DUTY),
    View.CALM_64: Manner(Reason.SPREAD_FALLS, 72, -1, 1, shows=CALMER),
    View.ROUGH_16: Manner(Reason.ERRATIC, 24, 1, 1, shows=ROUGHER),
    View.CYCLE: Manner(Reason.CYCLE, 16, 0, 1, 160.0, by_novelty=True),
    View.STEP_256: Manner(Reason.LEVEL_SHIFT, 272, 0, 1),
    View.DRIFT: Manner(Reason.DRIFT, 1024, 0, 1),
    View.SHAPE_16: Manner(Reason.SHAPE_CHANGE, 24, 1, 32, by_novelty=True, shows=MISSHAPEN),
    View.SHAPE_64: Manner(Reason.SHAPE_CHANGE, 72, 1, 104, by_novelty=True, shows=LONG_MISSHAPEN),
    View.SHAPE_256: Manner(Reason.SHAPE_CHANGE, 272, 1, 272, by_novelty=True),
    View.TOGETHER: Manner(Reason.NONE, 1, 1, 1, 8.0),
    View.TOGETHER_LASTING: Manner(Reason.NONE, 16, 1, 1, 8.0),
}

VIEWS = len(View)
OWN_VIEWS = int(View.TOGETHER)  # the rest are about the other fields, and explain nothing
REASONS, SPANS, SIDES, UNBROKEN, SCALES, BY_NOVELTY, SHOWS, _COMPARED = map(
    np.array, zip(*(MANNERS[view] for view in View), strict=True)
)
ECHOES = SPANS + _COMPARED  # how long a fault can show in each view after it has passed

# `measured` is NaN while a view has nothing to say. `deviation` is how far it is from `usual`.
READINGS = np.dtype(
    [("deviation", "f8", VIEWS), ("measured", "f8", OWN_VIEWS), ("usual", "f8", OWN_VIEWS)]
)


@inlined
def report(field: Record, view: int, measured: float, usual: float, gain: float = 1.0) -> None:
    """`gain` scales the deviation, for a view that weighs it by the circumstances."""
    readings, gap = field.readings, measured - usual
    readings.measured[view], readings.usual[view] = measured, usual
    readings.deviation[view] = gain * (gap * SIDES[view] if SIDES[view] else abs(gap))


@inlined
def is_rare_level(profile: Record, level: float) -> bool:
    width = profile.upper - profile.lower
    return not profile.lower - width <= level <= profile.upper + width


@inlined
def report_move(field: Record, view: int, measured: float, before: float) -> None:
    """Coming home from a level at which the field seldom is surprises nobody."""
    home = field.profile.middle
    returns = abs(measured - home) < abs(measured - before) and is_rare_level(field.profile, before)
    report(field, view, measured, home if returns else before)
