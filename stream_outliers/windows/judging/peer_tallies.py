"""A member's count or share, which is expected to be a multiple of that of the others."""

from math import inf, sqrt

from stream_outliers.arrays import Floats, Ints
from stream_outliers.jit import kernel
from stream_outliers.windows.judging import evidence, faults
from stream_outliers.windows.judging.members import ODD, fading, median
from stream_outliers.windows.judging.tables import (
    Settings,
    Tables,
    Windows,
    begin_trial,
)
from stream_outliers.windows.judging.trial import SHARE

_LEAST_DOUBT = 0.01  # of what is expected


@kernel
def _tally(tables: Tables, windows: Windows, row: int, field: int) -> tuple[float, float, float]:
    """A member's hits, its exposure, and how many times the group's rate it usually has."""
    relation = tables.tracks[windows.slots[row], field].relation
    exposure = windows.notes[row, field].events if tables.kinds[field] == SHARE else 1.0
    multiple = (relation.value + 1) / (relation.signal + 1)
    return windows.values[row, field] * exposure, exposure, multiple


@kernel
def _choose_healthy(
    tables: Tables, windows: Windows, rows: Ints, field: int, room: Floats
) -> tuple[float, float]:
    """Set `room` to 1 for the members that go with the rest. Returns their hits and weight."""
    for place, row in enumerate(rows):
        hits, exposure, multiple = _tally(tables, windows, row, field)
        room[place] = (hits + 0.25) / (exposure * multiple)
    rate, hit_total, weight = median(room[: len(rows)]), 0.0, 0.0
    for attempt in range(3):
        hit_total, weight, count = 0.0, 0.0, 0
        for place, row in enumerate(rows):
            hits, exposure, multiple = _tally(tables, windows, row, field)
            case = tables.tracks[windows.slots[row], field].case
            gap = 2 * (sqrt(hits + 0.25) - sqrt(rate * exposure * multiple + 0.25))
            is_odd = gap**2 > ODD**2 * max(evidence.dispersion(case.evidence, 0), 1.0)
            room[place] = attempt == 2 or not (is_odd or case.fault.side)
            if room[place]:
                hit_total, weight, count = hit_total + hits, weight + exposure * multiple, count + 1
        if 2 * count > len(rows):
            rate = hit_total / weight
            if attempt:
                break
    return hit_total, weight


@kernel
def judge_tallies(
    tables: Tables, windows: Windows, rows: Ints, field: int, settings: Settings, room: Floats
) -> float:
    """Returns the group's rate, as if all its members were healthy."""
    trial, kind, kept = tables.trial[0], tables.kinds[field], fading(windows, rows[0])
    all_hits, all_weight = _choose_healthy(tables, windows, rows, field, room)
    events = weight = 0.0
    for row in rows:
        _, exposure, multiple = _tally(tables, windows, row, field)
        events, weight = events + exposure, weight + exposure * multiple
    rate = all_hits * (weight / all_weight) / events
    rate = min(rate, 1.0) if kind == SHARE else rate
    for place, row in enumerate(rows):
        track, note = tables.tracks[windows.slots[row], field], windows.notes[row, field]
        relation, (hits, exposure, multiple) = track.relation, _tally(tables, windows, row, field)
        others, own = all_hits - room[place] * hits, exposure * multiple
        part = own / max(all_weight - room[place] * own, 1e-9)
        begin_trial(trial, windows, row, kind)
        most = exposure * 0.9999 if kind == SHARE else inf
        trial.value, trial.events, trial.range = hits, exposure, 1.0
        trial.low, trial.high = min(others * part, most), min((others + 0.5) * part, most)
        trial.load = min(trial.high, exposure - trial.low) if kind == SHARE else trial.high
        chance = trial.high * (1 - trial.low / exposure) if kind == SHARE else trial.high
        trial.variance = trial.low_variance = trial.high_variance = chance * (1 + part)
        trial.doubt = trial.load * max(1 / sqrt(relation.value + 1), _LEAST_DOUBT)
        if relation.weight > 0 and faults.follow(
            track.case, trial, note, True, settings.sensitivity, settings.may_settle
        ):
            relation.value = relation.signal = 0.0
        if trial.learn and not track.case.fault.side:
            relation.weight, relation.value = 1.0, kept * relation.value + hits
            relation.signal = kept * relation.signal + exposure * rate
    return rate
