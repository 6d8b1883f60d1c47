"""Keys that stop reporting: silence incidents, and expiry in the end."""

from collections.abc import Collection
from math import inf

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.engine.incidents.open_incidents import Event
from stream_outliers.engine.incidents.severity import long_silence
from stream_outliers.engine.keys.context import context_at
from stream_outliers.engine.scoring.arrivals import Arrivals, PlacedAlert
from stream_outliers.engine.state import StreamState
from stream_outliers.engine.timing.clock import GAPS_TO_KNOW_RHYTHM, find_idle, measure_patience
from stream_outliers.engine.timing.mutes import CAUSES, EXPECTED
from stream_outliers.engine.timing.zones import local_times

_DAY = 86_400.0
_DEFAULT_EXPIRY = {"sensor": 30 * _DAY, "transaction": 400 * _DAY}
_STALL = 5.0  # seconds between two ticks, past which nobody was listening
_MUTE_PROBES = 64


class Silence:
    """Finds the keys that the clocks say are overdue.

    A silence is placed just after the key's last event, so that keys which stop together are
    seen together however large the batches are.
    """

    def __init__(self, state: StreamState) -> None:
        self._state = state
        self._standing_since: dict[int, tuple[float, int]] = {}  # last tick, and clock steps then
        self._ticked_at = inf
        self._may_have_waited = False  # at the last tick
        self._due = np.empty(0)  # for each partition, the time before which no key can be idle

    def reconsider(self) -> None:
        """Call when keys or settings have changed, other than by events."""
        self._due = np.empty(0)

    def on_return(self, arrivals: Arrivals, returns: np.ndarray) -> list[PlacedAlert]:
        """Resolve silences; one that began and ended between two sweeps is opened first."""
        state, alerts = self._state, []
        for row, touched, position, time, typical_gap, patience, unheard in returns.tolist():
            event = arrivals.event(row)
            if not state.incidents.is_silent(event.slot):
                if not self._wanted or state.keys.twins(event.slot):
                    continue
                held = self._held_throughout(event.key, time + patience, event.time, patience)
                if unheard <= state.expected.silence(event._replace(position=position)):
                    held = EXPECTED
                if held:
                    state.stats.held_back[CAUSES[held], "silent"] += 1
                    continue
                before = touched - arrivals.events_before
                context = arrivals.context(before) if before >= 0 else self._context(event.slot)
                last = event._replace(position=position, time=time, part=0, context=context)
                alerts.append((touched + 1, state.incidents.fall_silent(last, typical_gap)))
            place, long = arrivals.events_before + row, long_silence(patience)
            if unheard > long and not self._held_throughout(
                event.key, time + long, event.time, patience
            ):
                alerts += [(place, a) for a in state.incidents.prolong_silence(event.slot, long)]
            alerts.append((place, state.incidents.end_silence(event)))
        return alerts

    def tick(self, now: float, caught_up: Collection[int], may_wait: bool) -> list[PlacedAlert]:
        self._add_wall_time(now, caught_up)
        state, ends_wait = self._state, self._may_have_waited and not may_wait
        self._may_have_waited = may_wait
        readings = state.clocks["elapsed"] + state.clocks["idle"]
        if len(self._due) == len(readings) and (readings < self._due).all():
            return []
        min_silence, expiry = float(state.stream.min_silence), self._expiry()
        self._due = readings + min(min_silence if self._wanted else inf, expiry[0])
        found = np.empty((2, len(state.keys)), np.int64)
        silent, expired = find_idle(
            state.keys.records, state.clocks, min_silence, self._wanted, may_wait, *expiry, found,
            self._due,
        )  # fmt: skip
        slots = self._unexpected(self._unmuted(found[0, :silent], ends_wait), readings)
        alerts = [self._announce(slot) for slot in slots.tolist() if not self._has_moved(slot)]
        alerts += self._prolong(readings)
        if expired:
            state.stats.expired += expired
            closed = state.give_up(self._oldest_first(found[1, :expired]))
            alerts += [(state.stats.events, alert) for alert in closed]
        return alerts

    @property
    def _wanted(self) -> bool:
        return self._state.stream.reports_silence

    def _expiry(self) -> tuple[float, float]:
        """A key's lifetime when idle, in seconds and in multiples of its patience."""
        stream = self._state.stream
        if stream.expire_after is not None:
            return float(stream.expire_after), 0.0
        return _DEFAULT_EXPIRY[stream.preset] if self._state.file is None else inf, 4.0

    def _add_wall_time(self, now: float, caught_up: Collection[int]) -> None:
        clocks, standing = self._state.clocks, {}
        stall = max(self._state.stream.min_silence, _STALL)
        for partition in caught_up:
            if partition < len(clocks):
                steps = int(clocks["steps"][partition])
                since, steps_then = self._standing_since.get(partition, (now, steps))
                if steps == steps_then and now - since < stall:
                    clocks["idle"][partition] += now - since
                standing[partition] = now, steps
        waited = clocks["waited"] + max(now - self._ticked_at, 0.0)
        clocks["waited"] = np.minimum(waited, clocks["grace"])
        self._standing_since, self._ticked_at = standing, now

    def _prolong(self, readings: Floats) -> list[PlacedAlert]:
        """Make the silences that have lasted critical, and note when the others will have."""
        state, records = self._state, self._state.keys.records
        slots = self._oldest_first(np.flatnonzero(records["silent"] & ~records["long_silent"]))
        keys, patience = records[slots], np.empty(len(slots))
        measure_patience(keys, float(state.stream.min_silence), patience)
        long = np.array([long_silence(each) for each in patience.tolist()])
        np.minimum.at(self._due, keys["partition"], keys["heard"] + long)
        lasted = self._unmuted(slots[readings[keys["partition"]] - keys["heard"] > long])
        records["long_silent"][lasted] = True
        return [
            (state.stats.events, alert)
            for slot, seconds in zip(lasted.tolist(), long[np.isin(slots, lasted)], strict=True)
            for alert in state.incidents.prolong_silence(slot, seconds)
        ]

    def _oldest_first(self, slots: Ints) -> Ints:
        """By their last events, since loading a snapshot can change the order of slots."""
        return slots[np.argsort(self._state.keys.records["touched"][slots])]

    def _has_moved(self, slot: int) -> bool:
        """Has the key reported since, on another partition? Then it is not awaited here."""
        records = self._state.keys.records
        key = records[slot]
        if not any(records["time"][twin] > key["time"] for twin in self._state.keys.twins(slot)):
            return False
        key["gaps"] = GAPS_TO_KNOW_RHYTHM - 1
        return True

    def _announce(self, slot: int) -> PlacedAlert:
        state, key = self._state, self._state.keys.records[slot]
        key["silent"], last = True, self._last_event(slot)._replace(context=self._context(slot))
        stands_still = state.clocks["idle"][last.partition] > 0
        place = state.stats.events if stands_still else int(key["touched"]) + 1
        return place, state.incidents.fall_silent(last, float(key["typical_gap"]))

    def _last_event(self, slot: int) -> Event:
        key, name = self._state.keys.records[slot], self._state.keys.names[slot]
        return Event(slot, name, int(key["partition"]), int(key["position"]), float(key["time"]))

    def _unexpected(self, slots: Ints, readings: Floats) -> Ints:
        keys, expected = self._state.keys.records[slots], self._state.expected
        allowed = [expected.silence(self._last_event(slot)) for slot in slots.tolist()]
        return slots[readings[keys["partition"]] - keys["heard"] > allowed]

    def _context(self, slot: int) -> dict[str, str]:
        texts = self._state.contexts.of(np.array([slot]))
        return context_at(texts, self._state.stream.context_names, 0)

    def _unmuted(self, slots: Ints, ends_wait: bool = False) -> Ints:
        """A silence that was put off by a wait is not lost to a mute that began meanwhile."""
        state = self._state
        if not state.mutes or not len(slots):
            return slots
        keys = state.keys.records[slots]
        clocks = state.clocks[keys["partition"]]
        now = keys["time"] + clocks["elapsed"] + clocks["idle"] - keys["heard"]
        names = [state.keys.names[slot] for slot in slots.tolist()]
        patience = np.empty(len(slots))
        measure_patience(keys, float(state.stream.min_silence), patience)
        held = self._held(names, np.arange(len(slots)), now, patience)
        for at in np.flatnonzero(held * (clocks["waited"] < clocks["grace"])) if ends_wait else ():
            due = keys["time"][at] + patience[at]
            held[at] = self._held_throughout(names[at], due, now[at], patience[at])
        return slots[held == 0]

    def _held_throughout(self, name: str | None, start: float, end: float, patience: float) -> int:
        if not self._state.mutes:
            return 0
        times = np.linspace(start, np.fmax(start, end), _MUTE_PROBES)
        return int(self._held([name], np.zeros(len(times), np.int64), times, patience).min())

    def _held(
        self, names: list[str | None], codes: Ints, times: Floats, patience: Floats | float
    ) -> Ints:
        """What mutes each silence. After a window, a key has its usual time to report again."""
        mutes, zone = self._state.mutes, self._state.stream.timezone
        now, before = (
            mutes.apply(names, codes, moments, local_times(moments, zone))[0]
            for moments in (times, times - patience)
        )
        return np.maximum(now, before)
