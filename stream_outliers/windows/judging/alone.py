"""A key that has no peers: its tallies against its calendar, and its means by their events."""

from math import floor, hypot, isnan, nan, sqrt

from stream_outliers.arrays import Reals, Record
from stream_outliers.jit import kernel
from stream_outliers.windows.judging import calendar as calendars
from stream_outliers.windows.judging import evidence, faults
from stream_outliers.windows.judging.calendar import KEPT_DAYS
from stream_outliers.windows.judging.tables import (
    Settings,
    Tables,
    Windows,
    begin_trial,
    is_uneven,
    note_events,
    scarcity,
)
from stream_outliers.windows.judging.trial import (
    BAND,
    COUNT,
    MEAN,
    SHARE,
    SUM,
    nearest,
    settle_variance,
)

_DAY = 86_400.0
_FROZEN_AFTER = 14 * _DAY  # a longer fault would push all that was normal out of the diary
_LEVEL_EVENTS = 200  # that a count's level rests on, until it has a calendar
_DAY_TO_DAY, _LEAST_DOUBT = 0.2, 0.01  # how far days may differ until they have shown it


@kernel
def _chance(trial: Record, expected: float) -> float:
    return max(expected * (1 - expected / trial.events) if trial.kind == SHARE else expected, 1e-9)


@kernel
def _expect(trial: Record, calendar: Record, case: Record, exposure: float, in_slot: float) -> None:
    trial.low, trial.high = calendar.low * exposure, calendar.high * exposure
    part = exposure / calendar.basis
    expected = max(nearest(trial), part / 2)
    trial.load = min(expected, trial.events - expected) if trial.kind == SHARE else expected
    trial.low_variance = max(_chance(trial, trial.low), part / 2) * (1 + part)
    trial.high_variance = max(_chance(trial, trial.high), part / 2) * (1 + part)
    settle_variance(trial)
    doubt = _DAY_TO_DAY / calendar.days if calendar.days else _DAY_TO_DAY / 4
    # The windows of one slot share its error.
    shared = sqrt(_chance(trial, trial.high) * part) * max(1 - 1 / in_slot, 0.0)
    trial.doubt = hypot(max(doubt, _LEAST_DOUBT) * trial.load, shared)
    if trial.kind == SHARE or calendar.weeks or evidence.is_regular(case.evidence):
        trial.range = 1.0
    else:  # a day that fails to start may be a closing day; one that breaks off is none
        before = case.evidence.pools[evidence.LONGEST]
        was_busy = before.value * trial.seconds > before.seconds * expected / 2
        trial.range = calendar.days > 0 and (case.fault.size > 0 if case.fault.side else was_busy)


@kernel
def _judge_tally(
    tables: Tables, windows: Windows, row: int, field: int, settings: Settings
) -> None:
    slot, trial, note = windows.slots[row], tables.trial[0], windows.notes[row, field]
    case, calendar = tables.tracks[slot, field].case, tables.calendars[slot, field]
    diary, fault = tables.diaries[slot, field], case.fault
    begin_trial(trial, windows, row, tables.kinds[field])
    is_share, per_day = trial.kind == SHARE, len(diary) // KEPT_DAYS
    members = note.members
    exposure = note.events if is_share else note.exposure * trial.seconds / settings.every
    trial.value = windows.values[row, field] * (exposure if is_share else members)
    trial.events, at = exposure, floor(windows.local_times[row] / _DAY * per_day)
    is_frozen = fault.side != 0 and trial.time - fault.since > _FROZEN_AFTER
    calendars.turn(calendar, diary, at, is_frozen)
    if calendar.exposure > 0:
        one, several = evidence.dispersion(case.evidence, 0), evidence.dispersion(case.evidence, 2)
        dispersions = max(one, 1.0), max(one, several, 1.0)
        calendars.suggest(calendar, diary, at, fault.side != 0, is_share, dispersions)
        _expect(trial, calendar, case, exposure, _DAY / per_day / settings.every)
        if faults.follow(case, trial, note, False, settings.sensitivity, settings.may_settle):
            calendars.adopt(calendar, diary, int((trial.time - fault.since) / _DAY * per_day))
        note.low, note.high = note.low / members, note.high / members
        note.usual, note.measured = note.usual / members, note.measured / members
    if trial.learn and not is_frozen:
        calendars.write(diary, at, trial.value, exposure, fault.side != 0 or trial.is_odd)
    if trial.learn and not fault.side:
        note_events(tables.tracks[slot, field], note.events)
        case.evidence.is_even = not is_uneven(tables.tracks[slot, field])
        rate = calendar.hits / calendar.exposure if calendar.exposure else 0.0
        kept = 1 - max(0.0 if is_share else min(rate / _LEVEL_EVENTS, 1 / 16), 1 / 1024)
        calendar.hits = kept * calendar.hits + trial.value
        calendar.exposure = kept * calendar.exposure + exposure


@kernel
def _note_gain(track: Record, value: float, note: Record, learn: bool) -> None:
    note.centre = track.centre if track.events > 0 else value
    note.gain = 1 / sqrt(scarcity(track, note.events))
    if learn:
        note_events(track, note.events)
        rate = max(note.gain**2 / 16, note.events / track.events)
        track.centre = note.centre + rate * (value - note.centre)


@kernel
def _follow_count(track: Record, value: float, notes: Reals, field: int, in_fault: bool) -> None:
    """A sum that is off only because its count is off is no news of its own."""
    note, count = notes[field], notes[0]
    note.withheld = in_fault and track.events > 0
    if note.withheld:
        ends = count.low * track.centre, count.high * track.centre
        note.low, note.high, note.usual = min(ends), max(ends), count.usual * track.centre
        note.condition, note.score = count.condition, count.score / 2 if count.score > 1 else nan
        return
    if count.high > count.usual:  # the count strays too
        note.error = hypot(note.error, track.centre * (count.high - count.usual) / BAND)
    if note.events:
        note_events(track, note.events)
        track.centre += (value - note.events * track.centre) / track.events
    note.centre = track.centre * (count.usual if count.usual >= 0 else note.events)


@kernel
def judge_field(tables: Tables, windows: Windows, row: int, field: int, settings: Settings) -> None:
    value, note = windows.values[row, field], windows.notes[row, field]
    if isnan(value):
        return
    tracks, kind = tables.tracks[windows.slots[row]], tables.kinds[field]
    note.withheld = kind <= SHARE and settings.judges_tallies
    if note.withheld:
        _judge_tally(tables, windows, row, field, settings)
        return
    note.is_uneven = is_uneven(tracks[field])
    if kind == SUM:
        in_fault = tables.kinds[0] == COUNT and tracks[0].case.fault.side != 0
        _follow_count(tracks[field], value, windows.notes[row], field, in_fault)
    elif kind in (MEAN, SHARE):
        _note_gain(tracks[field], value, note, windows.learn[row])


@kernel
def judge_alone(tables: Tables, windows: Windows, settings: Settings) -> None:
    for row in range(len(windows.slots)):
        for field in range(len(tables.kinds)):
            judge_field(tables, windows, row, field, settings)
