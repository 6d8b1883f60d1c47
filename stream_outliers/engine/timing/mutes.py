"""Maintenance windows and mutes: which events may alert, and which may be learned."""

from collections.abc import Sequence
from datetime import datetime, time
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.config.patterns import matcher
from stream_outliers.config.stream import Mute, Stream, Weekday

# What holds an event's alert back. A window is a mute with times.
NOT_HELD, MUTE, MAINTENANCE, EXPECTED = range(4)
CAUSES = ("", "mute", "maintenance", "expected")

_DAY = 86_400
_EPOCH_WEEKDAY = 3  # a Thursday


def _seconds_into_day(moment: time) -> int:
    return 3600 * moment.hour + 60 * moment.minute + moment.second


class CompiledMute:
    def __init__(self, mute: Mute, zone: str) -> None:
        self.mute, self._zone = mute, ZoneInfo(zone)
        self._has_key, self._has_field = matcher(mute.keys), matcher(mute.fields or "*", True)
        self.cause = MAINTENANCE if mute.start or mute.end or mute.daily or mute.days else MUTE

    def fields_among(self, names: Sequence[str]) -> Flags:
        return np.fromiter(map(self._has_field, names), np.bool_, len(names))

    def covers(
        self, keys: Sequence[str | None], codes: Ints, times: Floats, local_times: Floats
    ) -> Flags:
        covered = self._in_window(times, local_times)
        if covered.any():
            covered &= np.fromiter(map(self._has_key, keys), np.bool_, len(keys))[codes]
        return covered

    def _in_window(self, times: Floats, local_times: Floats) -> Flags:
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
        rules = [CompiledMute(mute, stream.timezone) for mute in stream.mute]
        self._rules = [rule for rule in rules if not rule.mute.fields]  # of whole events
        self.of_fields = [rule for rule in rules if rule.mute.fields]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def apply(
        self, keys: Sequence[str | None], codes: Ints, times: Floats, local_times: Floats
    ) -> tuple[Ints, Flags]:
        """For each event, what holds its alert back, and whether it is learned."""
        held, learn = np.full(len(times), NOT_HELD), np.ones(len(times), np.bool_)
        for rule in self._rules:
            covered = rule.covers(keys, codes, times, local_times)
            learn[covered] &= rule.mute.learn
            if not rule.mute.alert:
                held[covered] = rule.cause
        return held, learn
