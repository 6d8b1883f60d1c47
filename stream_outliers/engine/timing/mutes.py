"""Maintenance windows and mutes: which events may alert, and which may be learned."""

import re
from collections.abc import Sequence
from datetime import datetime, time
from fnmatch import translate
from functools import lru_cache
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.config.stream import Mute, Stream, Weekday

# What holds an event's alert back. A window is a mute with times.
NOT_HELD, MUTE, MAINTENANCE = range(3)
CAUSES = ("", "mute", "maintenance")

_DAY = 86_400
_EPOCH_WEEKDAY = 3  # a Thursday


def _seconds_into_day(moment: time) -> int:
    return 3600 * moment.hour + 60 * moment.minute + moment.second


class _CompiledMute:
    def __init__(self, mute: Mute, zone: str) -> None:
        self.mute, self._zone = mute, ZoneInfo(zone)
        patterns = [mute.keys] if isinstance(mute.keys, str) else mute.keys
        expression = re.compile("|".join(map(translate, patterns)) or "(?!)")
        self.matches = lru_cache(1 << 17)(lambda key: expression.match(key or "") is not None)
        self.cause = MAINTENANCE if mute.start or mute.end or mute.daily or mute.days else MUTE

    def covers(self, times: Floats, local_times: Floats) -> Flags:
        mute, covered = self.mute, np.ones(len(times), np.bool_)
        if mute.start:
            covered &= times >= self._timestamp(mute.start)
        if mute.end:
            covered &= times < self._timestamp(mute.end)
        opens, closes = map(_seconds_into_day, mute.daily) if mute.daily else (0, 0)
        # A window that runs past midnight belongs to the day on which it opens.
        days, seconds = np.divmod(local_times - opens, _DAY)
        if mute.daily:
            covered &= seconds < (closes - opens) % _DAY
        if mute.days:
            weekdays = [get_args(Weekday).index(day) for day in mute.days]
            covered &= np.isin((days + _EPOCH_WEEKDAY) % 7, weekdays)
        return covered

    def _timestamp(self, moment: datetime) -> float:
        return moment.replace(tzinfo=moment.tzinfo or self._zone).timestamp()


class Mutes:
    """Windows go by the events' own times, so a replay mutes the same events."""

    def __init__(self, stream: Stream) -> None:
        self._rules = [_CompiledMute(mute, stream.timezone) for mute in stream.mute]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def apply(
        self, keys: Sequence[str | None], codes: Ints, times: Floats, local_times: Floats
    ) -> tuple[Ints, Flags]:
        """For each event, what holds its alert back, and whether it is learned."""
        held, learn = np.full(len(times), NOT_HELD), np.ones(len(times), np.bool_)
        for rule in self._rules:
            covered = rule.covers(times, local_times)
            if covered.any():
                covered &= np.fromiter(map(rule.matches, keys), np.bool_, len(keys))[codes]
                learn[covered] &= rule.mute.learn
                if not rule.mute.alert:
                    held[covered] = rule.cause
        return held, learn
