"""Time as the events tell it: each partition's clock, and each key's rhythm.

A partition's clock follows the second latest of its keys, so one fast device cannot move it, and
it counts only steps that fit the rhythm of the key that made them, so a pause of the whole
partition is no evidence against single keys. Wall time counts only while the consumer is caught
up and the clock stands still. Our own lag therefore silences nobody. A key that goes on alone
at its usual pace counts as wall time does. But so begins a backlog that comes key by key, and the
others therefore get a grace in which to deliver theirs.
"""

import numpy as np

from stream_outliers.arrays import Floats, Ints, Record
from stream_outliers.engine.keys.table import FREE
from stream_outliers.engine.timing import order
from stream_outliers.engine.timing.outages import shows_habit
from stream_outliers.jit import kernel

CLOCK = np.dtype(
    [
        ("time", "f8"),
        ("leader_time", "f8"),
        ("leader", "i8"),  # slot of the key with the latest time
        ("elapsed", "f8"),
        ("steps", "i8"),
        ("idle", "f8"),  # since the last step, by the wall clock or by the leader's solo
        ("solo", "f8"),  # how far the leader has steadily gone on since another key was heard
        ("grace", "f8"),  # seconds, from the start of the latest solo
        ("waited", "f8"),  # of the grace: wall time, and that of keys that go on side by side
        ("grace_from", "f8"),  # `elapsed`; keys that were overdue by then get none
        ("has_backlog", "?"),  # whether a key has come from far behind since that start
    ]
)

# What a key's last event was, noted when the key returns from a silence.
LAST_EVENT = np.dtype(
    [
        ("row", "i8"),  # of the return
        ("touched", "i8"),
        ("position", "i8"),
        ("time", "f8"),
        ("typical_gap", "f8"),
        ("patience", "f8"),
        ("unheard", "f8"),  # for how long, by the partition's clock
    ]
)

GAPS_TO_KNOW_RHYTHM = 16
_ARRIVALS_TO_KNOW_RHYTHM = 8
_STEPS_TO_PASS_OVER = 3
_UPLOAD_GAP = 0.1  # seconds; closer times may be those at which one upload was received

_DAY = 86_400.0
_PLAUSIBLE_JUMP = 2 * 366 * _DAY
_LONG_GAP_MEMORY = 14 * _DAY


def new_clocks(count: int) -> np.ndarray:
    clocks = np.zeros(count, CLOCK)
    clocks["time"], clocks["leader_time"], clocks["leader"] = -np.inf, -np.inf, FREE
    return clocks


@kernel
def _patience(key: Record, min_silence: float) -> float:
    """How long the key may go unheard."""
    return max(min_silence, 5.0 * key.typical_gap, 4.0 * key.longest_gap)


@kernel
def measure_patience(keys: np.ndarray, min_silence: float, patience: Floats) -> None:
    for index in range(len(keys)):
        patience[index] = _patience(keys[index], min_silence)


@kernel
def _knows_rhythm(key: Record, clock: Record) -> bool:
    """The readings within an upload say nothing of when the next upload is due.

    The history of a key that is alone on its partition cannot show uploads, and is trusted.
    """
    alone = clock.steps == 0 and key.typical_gap >= _UPLOAD_GAP
    return key.gaps >= GAPS_TO_KNOW_RHYTHM and (key.arrivals >= _ARRIVALS_TO_KNOW_RHYTHM or alone)


@kernel
def _unheard_for(key: Record, clock: Record, patience: float) -> bool:
    unheard = clock.elapsed + clock.idle - key.heard
    if unheard <= patience:
        return False
    behind = clock.time + clock.idle - (key.time - key.ahead)
    passed_over = clock.steps - key.heard_step >= _STEPS_TO_PASS_OVER and behind > patience
    return passed_over or clock.idle > patience


@kernel
def _is_in_grace(key: Record, clock: Record, patience: float) -> bool:
    return clock.waited < min(clock.grace, patience) and clock.grace_from - key.heard <= patience


@kernel
def _start_grace(clock: Record) -> None:
    """Beside a slow key, a fast one has solo after solo. Only backlogs join them into one wait."""
    if not (clock.has_backlog and clock.waited < clock.grace):
        clock.grace_from = clock.elapsed
    clock.grace, clock.waited, clock.has_backlog = clock.solo, clock.idle, False


@kernel
def _is_plausible(key: Record, time: float) -> bool:
    """A huge jump is believed only when the key's next event confirms it."""
    jump = max(_PLAUSIBLE_JUMP, 100.0 * key.typical_gap)
    if abs(time - key.time) > jump:
        if not abs(time - key.doubted_time) <= jump:
            key.doubted_time = time
            return False
        key.time = key.latest = key.doubted_time  # its clock was set, which is no gap
    key.doubted_time = np.nan
    return True


@kernel
def _learn_gap(key: Record, clock: Record, time: float, patience: float) -> None:
    own_gap = time - key.time
    gap = max(own_gap, clock.elapsed + clock.idle - key.heard)
    if gap > patience and _knows_rhythm(key, clock):
        # One outage teaches nothing; a second may show a habit, such as resting at night.
        if shows_habit(key.outages, gap, time, key.typical_gap, key.longest_gap):
            key.longest_gap = max(key.longest_gap, min(gap, key.last_outage))
        key.last_outage = gap
        return
    key.gaps = min(key.gaps + 1, 64)
    key.typical_gap += (own_gap - key.typical_gap) / key.gaps
    fading = 1.0 - min(gap / max(_LONG_GAP_MEMORY, 2000.0 * key.typical_gap), 0.5)
    key.longest_gap = max(key.longest_gap * fading, gap)
    key.last_outage *= fading
    key.outages.recent *= fading


@kernel
def _advance(clock: Record, slot: int, time: float, patience: float) -> None:
    runner_up = clock.time
    if slot == clock.leader:
        clock.leader_time = time
        if time < clock.time - patience:  # the clock had followed times that were wrong
            clock.time = runner_up = time
    elif time > clock.leader_time:
        runner_up, clock.leader, clock.leader_time = clock.leader_time, slot, time
    else:
        runner_up = time
    step = runner_up - clock.time
    if step > 0:
        clock.elapsed += max(step if step <= patience else 0.0, clock.idle)
        clock.time, clock.idle = runner_up, 0.0
        clock.steps += _STEPS_TO_PASS_OVER if clock.solo > patience else 1  # a solo had many


@kernel
def _go_on_alone(key: Record, clock: Record, own_gap: float, gain: float, patience: float) -> None:
    """The leader's steps show time passing. A jump does not, and nor does its backlog."""
    if clock.steps > key.heard_step:
        clock.solo = min(own_gap - (clock.elapsed - key.heard), 0.0)  # what it has to catch up
        clock.waited = min(clock.waited + gain, clock.grace)
    elif own_gap <= patience:
        clock.solo += own_gap
    if clock.solo > patience and key.arrivals >= _ARRIVALS_TO_KNOW_RHYTHM:
        if clock.idle <= patience:
            _start_grace(clock)
        clock.idle = max(clock.idle, clock.solo)


@kernel
def _compare_clocks(key: Record, clock: Record, time: float, patience: float) -> None:
    """A key that twice leads the partition's running clock by as much has a wrong one."""
    lead = time - clock.time
    key.ahead = lead if lead > patience and abs(lead - key.lead) <= patience else 0.0
    key.lead = lead


@kernel
def _note_time(
    key: Record, clock: Record, slot: int, time: float, timing: int, position: int, patience: float
) -> None:
    was_ahead, own_gap = key.ahead, time - key.time
    waited = clock.elapsed + clock.idle > key.heard
    if waited and clock.steps > key.heard_step and timing != order.LATE:
        _compare_clocks(key, clock, time, patience)
    unheard = clock.elapsed + clock.idle - key.heard
    alone_ahead = own_gap - unheard > patience and time - clock.time > patience
    if timing == order.LATE or (timing == order.AHEAD and alone_ahead):
        key.time += unheard if unheard <= patience else 0.0  # its arrival stands in for its time
        return
    if own_gap > 0:
        lead = time - key.ahead - clock.leader_time
        if lead < -patience:
            clock.has_backlog = True
        _advance(clock, slot, time - key.ahead, patience)
        if key.ahead - was_ahead <= patience:  # setting a clock is no gap
            _learn_gap(key, clock, time, patience)
        if waited or (clock.steps > key.heard_step and position > key.position + 1):
            key.arrivals = min(key.arrivals + 1, _ARRIVALS_TO_KNOW_RHYTHM)
        if slot == clock.leader:
            _go_on_alone(key, clock, own_gap, abs(lead), patience)
    key.time = time


@kernel
def keep_time(
    records: np.ndarray,
    recent: np.ndarray,
    clocks: np.ndarray,
    slots: Ints,
    positions: Ints,
    times: Floats,
    second_times: Floats,
    summaries: Ints,
    min_silence: float,
    events_before: int,
    returns: np.ndarray,
    timing: np.ndarray,
) -> tuple[int, int]:
    """Note each event's arrival, settle its time or blank an implausible one, and fill `timing`.

    Without `recent`, every event counts as on time.

    Fills `returns` for the events that end a silence, noticed before or not. Returns their number
    and that of the implausible times.
    """
    returned = implausible = 0
    for row in range(len(slots)):
        key = records[slots[row]]
        clock, time = clocks[key.partition], times[row]
        patience, names = _patience(key, min_silence), summaries[1, row]
        if second_times[row] > time and order.is_second_pass(key, time, second_times[row], names):
            time = times[row] = second_times[row]
        fingerprint = order.fingerprint_of(time, summaries[2, row])
        may_repeat = len(recent) > 0 and not np.isnan(time)
        if may_repeat and order.is_repeat(key, recent[slots[row]], time, fingerprint):
            timing[row] = order.REPEAT  # and no sign of life
            continue
        # A key whose own times show no gap was not silent: its events were only held up.
        if key.silent or (
            not time - key.time <= patience
            and _knows_rhythm(key, clock)
            and _unheard_for(key, clock, patience)
        ):
            last = returns[returned]
            last.row, last.touched, last.position = row, key.touched, key.position
            last.time, last.typical_gap, last.patience = key.time, key.typical_gap, patience
            last.unheard = clock.elapsed + clock.idle - key.heard
            returned += 1
            key.silent = key.long_silent = False
        if not np.isnan(time) and not _is_plausible(key, time):
            time = times[row] = np.nan
            implausible += 1
        if not np.isnan(time):
            placed = order.place(key, time, names)
            timing[row] = placed if may_repeat else order.ON_TIME
            if may_repeat:
                order.remember(key, recent[slots[row]], fingerprint, placed)
            _note_time(key, clock, slots[row], time, placed, positions[row], patience)
        if slots[row] != clock.leader:
            clock.solo = min(clock.solo, 0.0)
        key.heard, key.heard_step = clock.elapsed + clock.idle, clock.steps
        key.position, key.touched = positions[row], events_before + row
    return returned, implausible


@kernel
def find_idle(
    records: np.ndarray,
    clocks: np.ndarray,
    min_silence: float,
    silence: bool,
    may_wait: bool,
    expire_after: float,
    expiry_in_patiences: float,
    found: Ints,
    due: Floats,
) -> tuple[int, int]:
    """Fill `found` with the slots newly silent, and those expired; return the two counts.

    Lowers each partition's `due` to the elapsed time at which one of its keys may next be either.
    """
    silent = expired = 0
    for slot in range(len(records)):
        key = records[slot]
        if key.partition == FREE:
            continue
        clock, patience = clocks[key.partition], _patience(key, min_silence)
        lifetime = max(expire_after, expiry_in_patiences * patience)
        due[key.partition] = min(due[key.partition], key.heard + lifetime)
        is_awaited = may_wait and _is_in_grace(key, clock, patience)
        if silence and not key.silent and _knows_rhythm(key, clock):
            due[key.partition] = min(due[key.partition], key.heard + patience)
            if not is_awaited and _unheard_for(key, clock, patience):
                found[0, silent] = slot
                silent += 1
        if not is_awaited and _unheard_for(key, clock, lifetime):
            found[1, expired] = slot
            expired += 1
    return silent, expired
