"""Turning a classic detector's raw scores into scores on which 1.0 is the alert line."""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.detectors.alert_line import (
    DOUBLED_AT,
    LINE,
    LONGEST_BLOCK,
    alert_line,
    learn_score,
)
from stream_outliers.detectors.thresholds import Cut, make_cut
from stream_outliers.detectors.value_window import (
    learn_value,
    values_seen,
    window_lines,
    window_type,
)
from stream_outliers.jit import array_at, kernel

FIRST_SCORED = 16  # fewer values give scores too erratic to calibrate on
MAX_SCORE = 1e9
EPISODE_GAP = 8  # this many scores in a row under the line end an episode

ROUTINE_EPISODES = 5  # with this many in about a thousand events, they are learned in full
LASTING = 3  # an episode this long may have moved the key to values that the window hardly knows

_FADING = 1 - 1 / 1024

CALIBRATION = np.dtype(
    [
        ("episode", np.int32),  # its length so far
        ("cooling", np.int32),
        ("episodes", np.float64),  # a fading count
        ("moved_at", np.int64),  # `line.seen`, at the last high score of a lasting episode
        ("line", LINE),
    ]
)


@kernel
def learn_episode(
    calibration: Record, score: float, height: float, patience: int, cut: Cut
) -> None:
    """Teach the line a score, counting a spell above `height` once, by its first score.

    Otherwise one lasting fault would fill the blocks and hide the next. For the same reason a
    rare spell counts as no more than `height`. One that outlasts `patience` events is learned.
    """
    above = score > height
    repeated = above and calibration.cooling > 0
    calibration.cooling = EPISODE_GAP if above else max(calibration.cooling - 1, 0)
    calibration.episode = min(calibration.episode + 1, patience) if calibration.cooling else 0
    if calibration.episodes:
        calibration.episodes = (
            calibration.episodes * _FADING if calibration.episodes > 0.01 else 0.0
        )
    if above and not repeated:
        calibration.episodes += 1
        score = score if calibration.episodes >= ROUTINE_EPISODES else height
    if above and calibration.episode >= LASTING:
        calibration.moved_at = calibration.line.seen
    if not repeated or calibration.episode == patience:
        learn_score(calibration.line, score, LONGEST_BLOCK, cut)


class Grading(NamedTuple):
    """How the line over a detector's own scores is drawn."""

    textbook: bool  # over the last `size` scores themselves, and not over block maxima
    size: int
    cut: Cut


def make_grading(settings: DetectorSettings) -> Grading:
    rule = settings.threshold or ("mad" if settings.textbook else "sd")
    cut = make_cut(rule, settings.multiplier, settings.passes)
    return Grading(bool(settings.textbook), settings.size, cut)


def grading_type(grading: Grading) -> np.dtype:
    return window_type(grading.size) if grading.textbook else CALIBRATION


@kernel
def grade(address: int, grading: Grading, raw: float, floor: float, learn: bool) -> float:
    """A raw score >= 0 as a multiple of its line, which is at least `floor`; NaN at first."""
    textbook, size, cut = grading
    if textbook:
        seen = values_seen(address)
        height = max(window_lines(address, size, cut, 0.0)[1], floor, 1e-150) if seen else nan
        if learn:
            learn_value(address, size, cut, raw)
    else:
        calibration = array_at(address, 1, CALIBRATION)[0]
        seen, height = calibration.line.seen, alert_line(calibration.line, floor)
        # Youth widens only the gap above the routine scores, which with many fields are far from 0.
        height -= min(calibration.line.typical, calibration.line.level) * DOUBLED_AT / max(seen, 1)
        if calibration.moved_at and not calibration.cooling:  # few neighbours are there yet
            height *= 1 + DOUBLED_AT / (seen - calibration.moved_at + FIRST_SCORED)
        if learn:
            learn_episode(calibration, raw, height if seen >= FIRST_SCORED else inf, size, cut)
    return min(raw / height, MAX_SCORE) if seen >= FIRST_SCORED else nan
