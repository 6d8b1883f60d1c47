"""Collective anomalies: a field that repeats one value for far longer than it usually does."""

from math import inf

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.auto.calibration import CHANNEL, STRIDE, Rule, height, teach
from stream_outliers.detectors.auto.evidence import Evidence
from stream_outliers.detectors.reasons import Reason
from stream_outliers.jit import kernel

_RULE = Rule(margin=1.8, youth=100.0)
_SHORTEST = 32.0
_HIGHEST_SCORE = 3.0  # staying stuck is not getting worse
_FADING = 0.999  # each stride
_TELLING_RUN = 8

STUCK = np.dtype([("reach", "f8"), ("last_run", "f8"), ("longest", "f8"), ("channel", CHANNEL)])


@kernel
def judge_run(stuck: Record, profile: Record, scheduled: bool) -> Evidence:
    """A run that alerts is learned only when it ends, so it cannot make itself normal."""
    run = float(profile.run)
    stuck.longest = max(_FADING * stuck.longest, stuck.last_run if run < stuck.last_run else 0.0)
    if scheduled or not run > stuck.reach > 0:
        # A field that often rests may well rest for a few times as long as it ever has.
        rests = profile.repeats - run / 256 > 0.1
        least = 3 * (run if scheduled else stuck.longest if rests else 0.0)
        stuck.reach = max(height(stuck.channel, _RULE, profile, _SHORTEST), least)
    if run <= stuck.reach:
        teach(stuck.channel, max(run, stuck.last_run), inf, STRIDE)
    stuck.last_run = run
    score = min(run / stuck.reach, _HIGHEST_SCORE)
    return Evidence(score, Reason.STUCK.value, 1, run + 1, 0.0, stuck.reach)


@kernel
def as_stuck(stuck: Record, profile: Record, found: Evidence) -> Evidence:
    """If a field that usually moves looks strange while it repeats one value, that is why."""
    unheard_of = profile.run >= max(_TELLING_RUN, stuck.channel.line.record, 3 * stuck.longest)
    if not (found.score > 1 and unheard_of and profile.repeats < 0.25):
        return found
    stuck.reach = min(stuck.reach, profile.run - 1.0)
    return Evidence(found.score, Reason.STUCK.value, 1, profile.run + 1.0, 0.0, stuck.reach)
