"""What an engine has seen and holds, for metrics and summaries."""

from collections import Counter
from dataclasses import dataclass, field, fields, replace
from itertools import takewhile
from typing import Self

from msgspec import Struct


class Totals(Struct, frozen=True):
    """The part of `EngineStats` that adds up, as it is stored."""

    counts: dict[str, int] = {}
    held_back: dict[tuple[str, str], int] = {}


@dataclass
class EngineStats:
    """Totals since the engine was made, but for the last six, which describe the present."""

    events: int = 0
    warming_events: int = 0  # got no verdict, as their key was warming up
    implausible_times: int = 0  # scored as if they had no time
    counter_resets: int = 0
    late: int = 0  # judged, but not learned
    repeats: int = 0  # dropped
    values_left_out: int = 0  # of new fields that their key or the budget had no room for
    evicted: int = 0
    unwatched: int = 0  # of those, the keys that had warmed up or were about to
    expired: int = 0
    windows: int = 0  # with every or peers: those of all keys, empty ones included
    too_late: int = 0  # events left out of windows that had closed
    crowded_out: int = 0  # and those that there was no room for
    windows_skipped: int = 0  # not judged, as some of their events could not be had
    never_warmed: int = 0  # evicted or expired while still warming up
    # Flagged events and silences that were kept quiet, by one of `mutes.CAUSES` and by reason.
    held_back: Counter[tuple[str, str]] = field(default_factory=Counter)

    keys_warming: int = 0
    keys_ready: int = 0
    open_incidents: int = 0
    in_open_windows: int = 0  # events, once the input has ended
    memory_bytes: int = 0
    scores: dict[str, float] = field(default_factory=dict)  # of open incidents that have events

    def totals(self) -> Totals:
        names = takewhile(lambda name: name != "held_back", (each.name for each in fields(self)))
        return Totals({name: int(getattr(self, name)) for name in names}, dict(self.held_back))

    def after(self, earlier: Totals) -> Self:
        """These figures, counted on from those of an engine that went before."""
        stats = replace(self, held_back=self.held_back + Counter(earlier.held_back))
        for name, count in self.totals().counts.items():
            setattr(stats, name, count + earlier.counts.get(name, 0))
        return stats
