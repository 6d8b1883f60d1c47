"""`auto`: every channel, over a batch of runs."""

from math import isnan, nan

import numpy as np

from stream_outliers.batch import MAX_SENSITIVITY
from stream_outliers.detectors.auto import joint
from stream_outliers.detectors.auto.calibration import crowd_allowance
from stream_outliers.detectors.auto.density import search_room
from stream_outliers.detectors.auto.evidence import NOTHING, record
from stream_outliers.detectors.auto.field import FIELD, step
from stream_outliers.detectors.calibration import MAX_SCORE
from stream_outliers.detectors.contract import RANGE_EVENTS, Detector, Runs, Verdicts
from stream_outliers.detectors.neighbours.search import Search
from stream_outliers.jit import array_at, kernel


@kernel
def _score_runs(
    runs: Runs, verdicts: Verdicts, crowd: float, groups: joint.Groups, search: Search
) -> None:
    values = runs.values
    for run in range(len(runs.states)):
        fields = array_at(runs.states[run], values.shape[1], FIELD)
        for row in range(runs.starts[run], runs.starts[run + 1]):
            lead, ready = NOTHING, False
            for column in range(values.shape[1]):
                field, value = fields[column], values[row, column]
                low, high, score = nan, nan, 0.0
                if not isnan(value):
                    field.profile.crowd = crowd
                    times = runs.times[row], runs.local_times[row]
                    found, low, high = step(field, value, times[0], times[1], runs.learn[row])
                    ready, score = ready or not isnan(low), min(found.score, MAX_SCORE)
                    lead = found if score >= lead.score else lead
                verdicts.low[row, column], verdicts.high[row, column] = low, high
                verdicts.blame[row, column] = score * score
            record(verdicts, row, lead)
            if values.shape[1] > 1:
                joint.judge_together(runs, run, row, verdicts, groups, search)
            if not ready:
                verdicts.score[row] = nan
            if verdicts.score[row] * MAX_SENSITIVITY > 1:
                at = verdicts.blame[row].argmax()
                usual = fields[at].profile.range if fields[at].seen >= RANGE_EVENTS else 0.0
                off = abs(values[row, at] - (verdicts.low[row, at] + verdicts.high[row, at]) / 2)
                verdicts.size[row] = off / usual if usual > 0 and off > 0 else 0.0


class AutoDetector(Detector):
    """An event's score is that of its strangest field, in the channel that finds it strangest."""

    field_type = FIELD

    def __init__(self) -> None:
        self._search = search_room()

    def joint_type(self, width: int) -> np.dtype:
        return np.dtype(("u1", (joint.joint_bytes(width),)))

    def score(self, runs: Runs, verdicts: Verdicts) -> None:
        width = runs.values.shape[1]
        _score_runs(runs, verdicts, crowd_allowance(width), joint.group(width), self._search)
