"""A source's clock, which closes its windows. It follows from the events' times alone.

An ordinary step needs two events in a row. A jump needs most of the last 64, so a few wild
timestamps close nothing, and a few stale ones hold nothing up. Nor does one key's burst, and a
jump much longer than the source's usual pauses must first be proved by the events that follow it.
"""

from math import inf, nan
from time import time as wall_time
from zlib import crc32

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints, Record
from stream_outliers.batch import Batch
from stream_outliers.jit import inlined, kernel
from stream_outliers.windows.grid import Grid

_RECENT = 64
_SHORTEST_BURST, _LONGEST_BURST = _RECENT // 4, 1024
_FAR_FUTURE = 86_400.0  # further ahead of the wall clock than any time zone
_HALF_AN_HOUR = 1800.0
_PAUSE_FADING = 1 / 8  # of the time that passes
_FEWEST_PROVING_STEPS = 8

CLOCK = np.dtype(
    [
        ("time", "f8"),
        ("step", "f8"),  # its last one
        ("stride", "f8"),  # the smaller of its last two
        ("events", "i8"),
        ("recent", "f8", _RECENT),
        ("last_in_step", "f8"),  # the time of the last event that was not far ahead
        ("sender", "i8"),  # a hash of the key that was last ahead, or of the first key
        (
            "alone_ahead",
            "i8",
        ),  # its events from ahead, since time last jumped or another key's were
        ("has_several_keys", "i8"),
        ("pause", "f8"),  # its longest step, which fades as time passes
        ("proof", "f8"),  # from 0 to 1: that the events from far ahead are no mere burst
        ("furthest", "f8"),  # of their times
    ]
)


def new_clock() -> np.ndarray:
    clock = np.zeros(1, CLOCK)
    clock["time"] = clock["recent"] = -inf
    return clock


@kernel
def _move(clock: Record, time: float) -> None:
    step = time - clock.time if clock.time > -inf else 0.0
    clock.time, clock.step, clock.stride = time, step, min(step, clock.step)
    clock.pause = max(step, clock.pause - _PAUSE_FADING * step)


@inlined
def _horizon(clock: Record, lateness: float) -> float:
    """The latest time that the clock can jump to without proof."""
    gap = max(lateness, 2 * clock.pause, _HALF_AN_HOUR)
    return clock.time + gap if clock.time > -inf else inf


@inlined
def _weigh_proof(clock: Record, time: float, lateness: float) -> None:
    """A burst is soon over. After a real pause, events keep coming and their times move on."""
    if time <= _horizon(clock, lateness):
        clock.proof = max(clock.proof - 1 / _LONGEST_BURST, 0.0)
        return
    furthest = clock.furthest if clock.proof else time
    progress = 2 * max(time - furthest, 0.0) / (time - clock.time)
    gain = 1 / _LONGEST_BURST + min(progress, 1 / _FEWEST_PROVING_STEPS)
    clock.proof, clock.furthest = min(clock.proof + gain, 1.0), max(furthest, time)


@kernel
def _catch_up(clock: Record, lateness: float) -> None:
    """Step through the recent times, as far as enough of them lie ahead."""
    while True:
        ahead, nearest = 0, inf
        for time in clock.recent:
            ahead += time > clock.time
            nearest = min(nearest, time if time > clock.time else inf)
        is_ordinary = nearest <= clock.time + max(lateness, 2 * clock.stride)
        if ahead <= (1 if is_ordinary else _RECENT // 2):
            return
        if nearest > _horizon(clock, lateness) and clock.proof < 1:
            return
        _move(clock, nearest)
        clock.alone_ahead *= is_ordinary
        clock.proof *= is_ordinary


@kernel
def _is_lone_burst(clock: Record, sender: int, time: float, lateness: float) -> bool:
    """One key's clock may be wrong. It is believed only once no other has been heard for long."""
    gap = max(lateness, 8 * clock.stride, _HALF_AN_HOUR)
    is_ahead = time > max(clock.time, clock.last_in_step) + gap
    is_same = sender == clock.sender
    clock.has_several_keys |= clock.events > 0 and not is_same
    if is_ahead:
        clock.sender, clock.alone_ahead = sender, clock.alone_ahead * is_same + 1
    else:
        clock.last_in_step, clock.alone_ahead = time, min(clock.alone_ahead, _SHORTEST_BURST)
    is_burst = _SHORTEST_BURST < clock.alone_ahead < _LONGEST_BURST
    return is_ahead and is_burst and clock.has_several_keys != 0


@kernel
def _keep_time(
    clocks: np.ndarray,
    times: Floats,
    second_times: Floats,
    senders: Ints,
    lateness: float,
    now: float,
    shown: Floats,
) -> None:
    """Fill `shown` with the clock's time as each event came. Settle or blank the events' times."""
    clock = clocks[0]
    for row in range(len(times)):
        time, shown[row] = times[row], clock.time
        if second_times[row] > time and time < clock.time - _HALF_AN_HOUR:  # the hour came twice
            time = times[row] = second_times[row]
        credible = max(now, clock.time) + max(_FAR_FUTURE, 2 * clock.stride)
        if -inf < clock.time < now + _FAR_FUTURE and time > credible:  # however many say so
            times[row] = nan
            continue
        _weigh_proof(clock, time, lateness)
        if _is_lone_burst(clock, senders[row], time, lateness):
            continue
        both = min(time, clock.recent[(clock.events - 1) % _RECENT])
        clock.recent[clock.events % _RECENT] = time
        clock.events += 1
        ordinary = clock.time + max(lateness, 2 * clock.stride)
        if clock.time < both <= ordinary:
            _move(clock, both)
        elif time > ordinary:
            _catch_up(clock, lateness)


def _senders(batch: Batch) -> Ints:
    hashes = np.bincount(batch.key_codes, minlength=len(batch.keys))
    used = np.flatnonzero(hashes).tolist()
    hashes[used] = [crc32((batch.keys[code] or "").encode(errors="replace")) for code in used]
    return hashes[batch.key_codes]


def place(clock: np.ndarray, batch: Batch, grid: Grid) -> tuple[Floats, Ints, Flags]:
    """Move the clock. Returns each event's time (NaN if wild), its window, and if it is late."""
    times, shown = np.array(batch.times, np.float64), np.empty(len(batch))
    second = times if batch.second_times is None else np.array(batch.second_times, np.float64)
    _keep_time(clock, times, second, _senders(batch), grid.lateness, wall_time(), shown)
    windows = grid.indexes(np.nan_to_num(times))
    return times, windows, (windows < grid.indexes(shown - grid.lateness)) & ~np.isnan(times)


def reach(clock: Record, least_gap: float, if_ended: bool = False) -> tuple[float, float]:
    """The latest recent time that no wild jump leads to, and the usual step between them.

    With `if_ended`, no proof of a jump can come any more, so most of the recent times suffice.
    """
    recent = np.sort(clock["recent"][clock["recent"] > -inf])
    if len(recent) < 3:
        return -inf, 0.0
    gaps = np.diff(np.unique(recent))
    stride = float(np.sort(gaps)[(len(gaps) - 1) // 2] if len(gaps) > 1 else clock["stride"])
    start = max(clock["time"], recent[(len(recent) - 1) // 2])
    if clock["proof"] and not if_ended:  # most of the recent times may be a burst's
        start = clock["time"]
    ahead = np.append(start, recent[recent > start])
    is_wild = np.append(np.diff(ahead) > max(least_gap, 8 * stride), True)
    return float(ahead[is_wild.argmax()]), stride
