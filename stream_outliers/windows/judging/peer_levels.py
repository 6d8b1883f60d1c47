"""A member's mean or sum, which is expected to be a straight line of its group's signal.

The signal is the members' median after allowing for their sizes and offsets, so it does not jump
when one of them fails or is absent, as their plain median would.
"""

from math import expm1, inf, log1p, pi, sqrt

from stream_outliers.arrays import Floats, Ints, Record
from stream_outliers.detectors.contract import RANGE_IN_SDS
from stream_outliers.jit import kernel
from stream_outliers.windows.judging import evidence, faults
from stream_outliers.windows.judging.evidence import WARM_UP
from stream_outliers.windows.judging.members import FEWEST_PRESENT, ODD, fading, median
from stream_outliers.windows.judging.tables import (
    Settings,
    Tables,
    Windows,
    begin_trial,
    is_uneven,
    note_events,
    scarcity,
)
from stream_outliers.windows.judging.trial import MEAN

_LEAST_DOUBT = 0.002  # of the load
_ANCHOR = 0.02  # the pull that keeps the signal near the plain median
_MAD_TO_SD = 1.4826
_CLEAR_SIGNAL = 6.0  # times the variance of its noise
_UNSEEN = 5.0  # standard deviations of the signal so far
_WILD = 4.0  # times the size of the member and of its group


@kernel
def _slope(track: Record, group: Record) -> tuple[float, float]:
    """And its variance. It is about 1 until the signal has moved by more than its own noise."""
    relation, spread = track.relation, track.case.evidence.spreads[0]
    if not relation.squares > 0:
        return 1.0, 1.0
    noise = spread.errors / spread.variances if spread.variances > 0 else 0.0
    by_chance = _CLEAR_SIGNAL * group.noise * relation.weight / relation.squares
    measured = relation.products / relation.squares
    # How far from 1 it may be: a member that is clearly many times the others is believed.
    prior = max((measured - 1) ** 2 - ODD**2 * noise / relation.squares, 1.0)
    unexplained = noise / (prior * relation.squares + noise)
    unknown = max(min(by_chance, 1.0) ** 2, unexplained)
    return unknown + (1 - unknown) * measured, prior * (unknown**2 + (1 - unknown) * unexplained)


@kernel
def _relate(relation: Record, signal: float, value: float, weight: float, kept: float) -> None:
    relation.weight = kept * relation.weight + weight
    gap, share = signal - relation.signal, weight / relation.weight
    relation.signal += share * gap
    relation.value += share * (value - relation.value)
    relation.squares = kept * relation.squares + weight * gap * (signal - relation.signal)
    relation.products = kept * relation.products + weight * gap * (value - relation.value)


@kernel
def _signal(
    tables: Tables, windows: Windows, rows: Ints, field: int, group: Record, room: Floats
) -> tuple[float, float]:
    """What the healthy members say of the group; and that drawn towards their plain median."""
    least, most, usual, unknown, count = inf, -inf, 0.0, 0.0, 0
    for place, row in enumerate(rows):
        room[place] = value = windows.values[row, field]
        least, most = min(least, value), max(most, value)
    middle = median(room[: len(rows)])
    for row in rows:
        track = tables.tracks[windows.slots[row], field]
        relation, (slope, variance) = track.relation, _slope(track, group)
        if relation.weight > 0 and slope > 0 and not track.case.fault.side:
            room[count] = relation.signal + (windows.values[row, field] - relation.value) / slope
            usual, unknown, count = usual + relation.signal, unknown + variance, count + 1
    if 2 * count < len(rows) or count < FEWEST_PRESENT:
        return middle, middle
    signal = median(room[:count])
    for place in range(count):
        room[place] = abs(room[place] - signal)
    noise = pi / 2 * (_MAD_TO_SD * median(room[:count])) ** 2 / count  # that of a median
    if group.noise > 0 and group.seen > WARM_UP:
        noise = min(noise, 16 * group.noise)
    group.noise += (noise - group.noise) / min(group.seen + 1, 256)
    signal = min(max(signal, least), most)
    is_first_move = 4 * unknown > count and abs(signal - usual / count) > 8 * abs(middle - signal)
    return signal, middle if is_first_move else signal + _ANCHOR * (middle - signal)


@kernel
def _expect_level(
    trial: Record, track: Record, group: Record, signal: float, events: float
) -> float:
    """Returns the variance that the member has shown in such a window."""
    relation, (slope, slope_variance) = track.relation, _slope(track, group)
    expected = relation.value + slope * (signal - relation.signal)
    trial.low = trial.high = expected
    trial.variance = scarcity(track, events) if trial.kind == MEAN else 1.0
    trial.low_variance = trial.high_variance = trial.variance
    trial.load, trial.range = (
        abs(slope) * (signal - group.low),
        abs(slope) * (group.high - group.low),
    )
    floor = max(
        _LEAST_DOUBT * (trial.load + trial.range / 4), min(group.step / 2, abs(expected) / 50)
    )
    unknown = abs(signal - relation.signal) * sqrt(slope_variance)
    trial.doubt = max(floor, 1e-9 * abs(expected), 1e-100) + unknown
    variance = evidence.variance_of(track.case.evidence, 0, trial)
    is_known = group.seen >= 4 * WARM_UP and trial.range > 0
    trial.range = max(trial.range, RANGE_IN_SDS * sqrt(variance)) if is_known else 0.0
    return variance + trial.doubt**2


@kernel
def _doubt_of_size(track: Record, group: Record, signal: float, value: float) -> float:
    """Until its group has moved, as before a first dawn, a member may be of any size."""
    relation = track.relation
    move, own_move = signal - relation.signal, value - relation.value
    seen = max(relation.squares / relation.weight, group.noise)
    if move**2 <= _UNSEEN**2 * seen or move * own_move < 0:
        return 0.0
    return abs(own_move) * sqrt(_slope(track, group)[1])


@kernel
def _note_signal(group: Record, signal: float, kept: float) -> None:
    low, high = (group.low, group.high) if group.seen else (signal, signal)
    group.low = min(signal, signal + kept * (low - signal))
    group.high = max(signal, signal + kept * (high - signal))
    group.seen += 1


@kernel
def _is_wild(value: float, expected: float, group: Record, usual_error: float) -> bool:
    """Is either out of all scale, as an error code is? This needs no knowledge of the noise."""
    size = max(min(abs(value), abs(expected)), abs(group.low), abs(group.high), usual_error)
    return abs(value - expected) > _WILD * size


@kernel
def _follow_member(
    track: Record, trial: Record, note: Record, is_amount: bool, settings: Settings
) -> None:
    """An amount's long upper tail is drawn in, by a logarithm, for as long as it is judged."""
    value, expected = trial.value, trial.high
    base = max(expected, note.error) if is_amount and note.error > 0 and is_uneven(track) else 0.0
    if base and value > expected:
        trial.value = expected + base * log1p((value - expected) / base)
    if faults.follow(track.case, trial, note, True, settings.sensitivity, settings.may_settle):
        track.relation.weight = track.relation.squares = track.relation.products = 0.0
    if base:
        note.high = expected + base * expm1(min((note.high - expected) / base, 20))
        if note.measured > expected:
            note.measured = expected + base * expm1((note.measured - expected) / base)
    note.low = max(note.low, 0.0) if is_amount and note.low < 0 else note.low


@kernel
def _survey(
    tables: Tables,
    windows: Windows,
    rows: Ints,
    field: int,
    group: Record,
    signal: float,
    room: Floats,
) -> tuple[float, float, int]:
    """The members' median error, the same in their usual ones, and how many are far off."""
    trial, errors, odd = tables.trial[0], room[len(rows) : 2 * len(rows)], 0
    trial.kind = tables.kinds[field]
    for place, row in enumerate(rows):
        track, value = tables.tracks[windows.slots[row], field], windows.values[row, field]
        variance = _expect_level(trial, track, group, signal, windows.notes[row, field].events)
        errors[place] = abs(value - trial.low)
        room[place] = errors[place] / sqrt(variance)
        odd += room[place] > ODD and not track.case.fault.side
    return median(errors), median(room[: len(rows)]) * _MAD_TO_SD / 2, odd


@kernel
def judge_levels(
    tables: Tables,
    windows: Windows,
    rows: Ints,
    field: int,
    group: Record,
    settings: Settings,
    room: Floats,
) -> float:
    """Returns the group's own value."""
    trial, kind, kept = tables.trial[0], tables.kinds[field], fading(windows, rows[0])
    signal, level = _signal(tables, windows, rows, field, group, room)
    _note_signal(group, signal, kept)
    usual_error, discord, odd = _survey(tables, windows, rows, field, group, signal, room)
    for row in rows:
        track, value = tables.tracks[windows.slots[row], field], windows.values[row, field]
        relation, note, case = track.relation, windows.notes[row, field], track.case
        begin_trial(trial, windows, row, kind)
        trial.value, trial.events, is_learned = value, note.events, trial.learn
        group.is_signed |= value < 0
        if relation.weight > 0:
            deviation = sqrt(_expect_level(trial, track, group, signal, note.events))
            # If most are off, none of them is. And until a member has shown its own noise at such
            # a level, that of the others stands in.
            borrowed = 3 * usual_error * min(8 * evidence.novelty(case.evidence, 0, trial), 1.0)
            trial.doubt += max(deviation * (discord - 1), borrowed)
            trial.doubt += _doubt_of_size(track, group, signal, value)
            slack, slope = ODD * max(deviation, trial.doubt), _slope(track, group)[0]
            departure, had_departed = value - trial.low, relation.departed or case.fault.side != 0
            relation.departed = abs(departure) > slack
            # Members report in turn, so some see the whole group's change a window early or late.
            ends = slope * (group.low - signal), slope * (group.high - signal)
            may_be_groups = odd > 1 or min(ends) - slack <= departure <= max(ends) + slack
            is_first = relation.departed and not had_departed and case.evidence.seen >= WARM_UP
            if case.evidence.seen < WARM_UP and _is_wild(value, trial.low, group, usual_error):
                # It may be the earlier values that were wrong, so the relation starts again.
                relation.weight = relation.value = relation.squares = relation.products = 0.0
                is_learned, case.evidence.seen = False, case.evidence.seen + 1
            elif is_first and may_be_groups and not settings.every:
                faults.note_routine(case, trial)
                is_learned, note.score, note.usual = False, 0.99, trial.low
                note.low, note.high = min(trial.low - slack, value), max(trial.low + slack, value)
            else:
                _follow_member(track, trial, note, not group.is_signed, settings)
        if is_learned and not case.fault.side:
            weight = 1 / scarcity(track, note.events) if kind == MEAN else 1.0
            _relate(relation, level, value, weight * evidence.trust(case.evidence), kept)
            note_events(track, note.events)
        if value != track.last and case.evidence.seen:
            group.step = min(group.step or inf, abs(value - track.last))
        track.last = value
    return level
