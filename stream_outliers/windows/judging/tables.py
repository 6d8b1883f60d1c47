"""What the judging kernels work on."""

from math import floor
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints, Reals, Record
from stream_outliers.jit import kernel
from stream_outliers.windows.judging.faults import CASE

RELATION = np.dtype(  # of a member to its group; see peer_levels.py and peer_tallies.py
    [
        *((name, "f8") for name in ("weight", "signal", "value", "squares", "products")),
        ("rest", "f8"),  # of a share: as `value` and `signal`, for the events without the value
        ("rest_signal", "f8"),
        ("departed", "?"),  # in its last window
    ],
    align=True,
)
GROUP = np.dtype(
    [
        ("most", "i8"),  # members in one window
        ("seen", "i8"),
        ("low", "f8"),  # of its signal
        ("high", "f8"),
        ("noise", "f8"),  # the variance that it has from the members' own
        ("step", "f8"),  # the smallest by which a member has moved
        ("surplus", "f8"),  # of a share: a fading sum of events with the value, less those without
        ("to_show", "i8"),  # windows for which the engine is still to get a stream's total
        ("is_signed", "?"),  # a member has been below 0
    ],
    align=True,
)

# One field of one key, or of a group.
TRACK = np.dtype(
    [
        ("windows", "i8"),  # that had a value
        ("last", "f8"),
        ("reading", "f8"),  # a counter's last one
        ("read_at", "f8"),
        ("centre", "f8"),  # of its events' values
        ("weight", "f8"),  # fading sums: of windows, of their events, and of the squares of those
        ("events", "f8"),
        ("squared_events", "f8"),
        ("scatter", "f8"),  # and of the squared distances within windows, and of their number
        ("freedom", "f8"),
        ("relation", RELATION),
        ("group", GROUP),
        ("case", CASE),
    ]
)


class Tables(NamedTuple):
    """By slot and field. The tallies come first, and only they have calendars."""

    kinds: Ints
    tracks: Reals
    calendars: Reals
    diaries: Reals
    trial: Reals  # two, to work in


class Windows(NamedTuple):
    """A row for each window of a key. A key's rows are in order."""

    slots: Ints
    ends: Floats
    seconds: Floats
    local_times: Floats  # of their middles
    learn: Flags
    values: Floats
    notes: Reals  # whose `events` are filled in


class Settings(NamedTuple):
    every: float
    sensitivity: float
    may_settle: bool
    judges_tallies: bool  # or they are left to the detectors


@kernel
def begin_trial(trial: Record, windows: Windows, row: int, kind: int) -> None:
    trial.kind, trial.time, trial.seconds = kind, windows.ends[row], windows.seconds[row]
    trial.hour, trial.learn = floor(windows.local_times[row] / 3600), windows.learn[row]
    trial.is_odd = False


@kernel
def scarcity(track: Record, events: float) -> float:
    """How many times fewer events these are than the window that an event is usually in has."""
    return max(track.squared_events / track.events / events, 1.0) if track.events > 0 else 1.0


@kernel
def is_uneven(track: Record) -> bool:
    """Do its windows differ in their number of events by more than a fifth or so?"""
    return track.squared_events * track.weight > 1.04 * track.events**2


@kernel
def note_events(track: Record, events: float) -> None:
    track.weight += 1 - track.weight / 256
    track.events += events - track.events / 256
    track.squared_events += events * events - track.squared_events / 256
