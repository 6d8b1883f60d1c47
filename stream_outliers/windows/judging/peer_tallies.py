"""A member's count or share, which is expected to be a multiple of that of the others.

Of a share above a half it is the rest that is a multiple, as 99% has no double.
"""

from math import inf, sqrt

from stream_outliers.arrays import Floats, Ints, Record
from stream_outliers.jit import kernel
from stream_outliers.windows.judging import evidence, faults
from stream_outliers.windows.judging.evidence import WARM_UP
from stream_outliers.windows.judging.members import FEWEST_PRESENT, ODD, fading, median
from stream_outliers.windows.judging.tables import Settings, Tables, Windows, begin_trial
from stream_outliers.windows.judging.trial import SHARE

_LEAST_DOUBT = 0.01  # of what is expected


@kernel
def _tally(
    tables: Tables, windows: Windows, row: int, field: int, of_rest: bool
) -> tuple[float, float, float]:
    """A member's hits, its exposure, and how many times the group's rate it usually has."""
    relation = tables.tracks[windows.slots[row], field].relation
    exposure = windows.notes[row, field].events if tables.kinds[field] == SHARE else 1.0
    hits = windows.values[row, field] * exposure
    if of_rest:
        return exposure - hits, exposure, (relation.rest + 1) / (relation.rest_signal + 1)
    return hits, exposure, (relation.value + 1) / (relation.signal + 1)


@kernel
def _choose_healthy(
    tables: Tables, windows: Windows, rows: Ints, field: int, group: Record, room: Floats
) -> tuple[float, float]:
    """Set `room` to 1 for the members that go with the rest. Returns their hits and weight."""
    of_rest, least_seen, known = group.surplus > 0, min(group.seen // 2, WARM_UP), 0
    for row in rows:  # a new member has no say, as its multiple is still unsure
        known += tables.tracks[windows.slots[row], field].case.evidence.seen >= least_seen
    least_seen, known = least_seen * (known >= FEWEST_PRESENT), 0
    for row in rows:
        hits, exposure, multiple = _tally(tables, windows, row, field, of_rest)
        room[known] = (hits + 0.25) / (exposure * multiple)
        known += tables.tracks[windows.slots[row], field].case.evidence.seen >= least_seen
    rate, hit_total, weight = median(room[:known]), 0.0, 0.0
    basis = inf  # the weight that the rate rests on
    for attempt in range(3):
        hit_total, weight, count = 0.0, 0.0, 0
        for place, row in enumerate(rows):
            hits, exposure, multiple = _tally(tables, windows, row, field, of_rest)
            case = tables.tracks[windows.slots[row], field].case
            gap = 2 * (sqrt(hits + 0.25) - sqrt(rate * exposure * multiple + 0.25))
            variance = 1 + exposure * multiple / basis
            is_odd = gap**2 > ODD**2 * variance * max(evidence.dispersion(case.evidence, 0), 1.0)
            is_healthy = attempt == 2 or not (is_odd or case.fault.side)
            room[place] = is_healthy and case.evidence.seen >= least_seen
            if room[place]:
                hit_total, weight, count = hit_total + hits, weight + exposure * multiple, count + 1
        if 2 * count > known:
            rate, basis = hit_total / weight, weight
            if attempt:
                break
    return hit_total, weight


@kernel
def _expect(trial: Record, others: float, part: float, known_hits: float, of_rest: bool) -> None:
    """A member should have this `part` of the others' hits. Its multiple rests on `known_hits`."""
    is_share, exposure = trial.kind == SHARE, trial.events
    most = exposure * 0.9999 if is_share else inf
    low, high = min(others * part, most), min((others + 0.5) * part, most)
    trial.load = min(high, exposure - low) if is_share else high
    chance = high * (1 - low / exposure) if is_share else high
    trial.variance = trial.low_variance = trial.high_variance = chance + high * part
    trial.doubt = trial.load * max(1 / sqrt(known_hits + 1), _LEAST_DOUBT)
    trial.low, trial.high = (exposure - high, exposure - low) if of_rest else (low, high)


@kernel
def _relate(relation: Record, trial: Record, signal: float, kept: float) -> None:
    relation.weight, relation.value = 1.0, kept * relation.value + trial.value
    relation.signal = kept * relation.signal + trial.events * signal
    if trial.kind == SHARE:
        relation.rest = kept * relation.rest + trial.events - trial.value
        relation.rest_signal = kept * relation.rest_signal + trial.events * (1 - signal)


@kernel
def judge_tallies(
    tables: Tables,
    windows: Windows,
    rows: Ints,
    field: int,
    group: Record,
    own: Record,
    settings: Settings,
    room: Floats,
) -> float:
    """Returns the group's rate, as if all its members were healthy, and adds to its `own` note."""
    trial, kind, kept = tables.trial[0], tables.kinds[field], fading(windows, rows[0])
    of_rest = group.surplus > 0
    all_hits, all_weight = _choose_healthy(tables, windows, rows, field, group, room)
    events, weight, group.seen = 0.0, 0.0, group.seen + 1
    for row in rows:
        _, exposure, multiple = _tally(tables, windows, row, field, of_rest)
        events, weight = events + exposure, weight + exposure * multiple
    signal = all_hits / all_weight
    rate = signal * weight / events
    if kind == SHARE:
        signal = rate = max(1 - rate, 0.0) if of_rest else min(rate, 1.0)
        group.surplus = kept * group.surplus + events * (2 * rate - 1)
    else:
        own.members, own.exposure = len(rows) * all_weight / weight, all_weight
    for place, row in enumerate(rows):
        track, note = tables.tracks[windows.slots[row], field], windows.notes[row, field]
        hits, exposure, multiple = _tally(tables, windows, row, field, of_rest)
        relation, size = track.relation, exposure * multiple
        begin_trial(trial, windows, row, kind)
        trial.value, trial.events, trial.range = exposure - hits if of_rest else hits, exposure, 1.0
        part = size / max(all_weight - room[place] * size, 1e-9)
        known_hits = relation.rest if of_rest else relation.value
        _expect(trial, all_hits - room[place] * hits, part, known_hits, of_rest)
        if relation.weight > 0 and faults.follow(
            track.case, trial, note, True, settings.sensitivity, settings.may_settle
        ):
            relation.value = relation.signal = relation.rest = relation.rest_signal = 0.0
        if trial.learn and not track.case.fault.side:
            _relate(relation, trial, signal, kept)
    return rate
