"""What the judge is taught on: the simulator, and public sets whose licences allow it."""

from pathlib import Path

import numpy as np

from benchmarks.quality.series import Series, lateness, load
from benchmarks.teaching.descent import Course, teach
from benchmarks.teaching.lessons import Lesson, lesson_of
from benchmarks.teaching.simulate import FAMILIES, injected, simulated
from stream_outliers.offline.accuracy import probation

PUBLIC = {
    "nab": 1.0, "cloud": 2.5, "motes": 1.0, "smd": 1.0, "jumpstarter": 1.0, "logan": 1.0,
    "mitbih": 1.0, "oil3w": 1.0, "tep": 0.5,
}  # fmt: skip
# Simulated faults are also put into these: how often over, and the rows of a beat.
_BACKGROUNDS = {
    "nab": (2, 0),
    "cloud": (2, 0),
    "logan": (1, 0),
    "mitbih": (2, 100),
    "smd": (1, 0),
    "jumpstarter": (1, 0),
}
_SIMULATED_LATE = 16
_SLOW_TO_SHOW = {"waveform": 80, "telemetry": 40, "textbook": 32}
_URGENCY = {"nab": 4.0}  # its own scoring counts a miss as far worse than a false alarm

NETS = 4
LINE = -0.25  # the log odds above which the judge alerts

Curriculum = list[tuple[str, Lesson]]  # by the public set or the family that each comes from


def _past_probation(series: Series) -> Series:
    labels = series.labels.copy()
    labels[: probation(len(labels))] = -1
    return series._replace(labels=labels)


def public_lessons(name: str, several: list[Series], seed: int) -> Curriculum:
    lessons = [lesson_of(map(_past_probation, several), lateness(name), PUBLIC[name])]
    lessons[0] = lessons[0]._replace(urgency=_URGENCY.get(name, 1.0))
    if name in _BACKGROUNDS:
        times, period = _BACKGROUNDS[name]
        late = max(lateness(name) // 2, _SIMULATED_LATE)
        lessons.append(lesson_of(injected(times * several, period, seed), late, 0.5))
    return [(name, lesson) for lesson in lessons]


def prepare(data: Path, seed: int) -> Curriculum:
    lessons = [
        (name, lesson_of(simulated(name, seed), _SLOW_TO_SHOW.get(name, _SIMULATED_LATE), weight))
        for name, (_, _, weight) in FAMILIES.items()
    ]
    for name in PUBLIC:
        lessons += public_lessons(name, load(data, name), seed)
    return lessons


def taught(curriculum: Curriculum, seed: int, without: str = "") -> np.ndarray:
    lessons = [lesson for name, lesson in curriculum if name != without]
    nets = np.concatenate([teach(lessons, seed + net, Course()) for net in range(NETS)])
    nets["prior"] -= LINE
    return nets
