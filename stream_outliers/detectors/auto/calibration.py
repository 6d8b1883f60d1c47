"""How high each channel's scores must be to alert.

A channel's line starts from 2T over its own past peaks, and rises with every reason for doubt:
a short history, a far larger peak in it, a field that drifts anyway, and many fields that may
each be unlucky.
"""

from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.detectors.alert_line import BLOCK_CUT, LINE, is_ready, learn_score
from stream_outliers.jit import inlined, kernel

STRIDE = 8  # histories are updated and searched once in this many events

# Peaks that come in more than a tenth of such blocks are normal. Overlapping views have fewer
# independent scores, and need longer blocks.
_EVENT_BLOCK, _STRETCH_BLOCK = 512, 2048
_RECORD_MARGIN = 1.35
_MOST_HABIT = 1.5
_LUCK = 1.2
_MATURE, _AGE = 8192, 0.08  # most of a key's life comes after this, so lines rise a little
_CROWD = 0.28
_EPISODE_HEAD = 16
_EPISODE_GAP = 24  # calm events that end a spell above the line
_LONGEST_EPISODE = 256  # a longer one is the new normal

CHANNEL = np.dtype([("episode", "i4"), ("cooling", "i4"), ("line", LINE)])
# A channel that judges every event needs only this between strides.
GATE = np.dtype([("height", "f8"), ("peak", "f8")])


class Rule(NamedTuple):
    margin: float  # the line, as a multiple of 2T
    floor: float = 0.0  # the lowest line, as a share of the field's range
    steps: float = 0.0  # the lowest line on a quantised field, in its routine steps
    youth: float = 240.0  # a line drawn from this many events is doubled
    most_youth: float = 6.0  # but youth never raises it more than this many times
    drift: float = 0.0  # how much of the field's drift is added to the line
    relief: float = 1.0  # a new record alerts from this share of the line
    habit: float = 0.0  # how far, from 0 to 1, the line rises towards a record above it


@inlined
def doubt(rule: Rule, profile: Record, seen: int) -> float:
    youth = min(1 + rule.youth / seen + _LUCK / sqrt(seen), rule.most_youth)
    age = 1 + _AGE * min(max(seen / _MATURE - 1, 0.0), 1.0)
    return youth * age * (1 + rule.drift * profile.drift) * profile.crowd


@kernel
def height(channel: Record, rule: Rule, profile: Record, least: float) -> float:
    """A channel's line, at least `least`; infinite until it has seen enough."""
    line = channel.line
    if not is_ready(line):
        return inf
    level = rule.margin * line.level
    level = min(level, max(_RECORD_MARGIN * line.record, rule.relief * level))
    if rule.habit and line.record > level > 0:
        level *= min((line.record / level) ** rule.habit, _MOST_HABIT)
    level = max(level, rule.floor * profile.range, least) * doubt(rule, profile, line.seen)
    return max(level, rule.steps * profile.step)


@kernel
def teach(
    channel: Record, score: float, level: float, events: int, longest_block: int = _STRETCH_BLOCK
) -> None:
    """Learn a score. Only the start of a spell above the line counts, or it would hide the next."""
    above = score > level
    channel.cooling = _EPISODE_GAP if above else max(channel.cooling - events, 0)
    channel.episode = min(channel.episode + events, _LONGEST_EPISODE) if channel.cooling else 0
    repeated = above and _EPISODE_HEAD < channel.episode < _LONGEST_EPISODE
    learn_score(channel.line, 0.0 if repeated else score, longest_block, BLOCK_CUT, events)


@inlined
def judge(channel: Record, rule: Rule, profile: Record, score: float, events: int) -> float:
    """The line that a score is held against. The score is then learned."""
    level = height(channel, rule, profile, 0.0)
    teach(channel, score, level, events)
    return level


@kernel
def renew_gate(gate: Record, channel: Record, rule: Rule, profile: Record) -> None:
    """Learn the stride's peak, if the channel has spoken, and set the next stride's line."""
    if gate.peak > 0:
        teach(channel, gate.peak, gate.height or inf, STRIDE, _EVENT_BLOCK)
    gate.height, gate.peak = height(channel, rule, profile, 0.0), 0.0


@inlined
def pass_gate(gate: Record, distance: float, learn: bool) -> float:
    """The distance as a score."""
    if learn:
        gate.peak = max(gate.peak, distance, 1e-300)
    return distance / gate.height if gate.height else 0.0


def crowd_allowance(width: int) -> float:
    """How much lines rise when each of `width` fields has its own chance to cross one."""
    return 1 + _CROWD * log(width)
