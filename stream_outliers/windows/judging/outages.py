"""Counts that drop together are one fault, the stream's.

Each key is judged alone, and the stream's total against the sum of what they expected. Its fault
only ever stands in for those of keys, and a key that falls further than the rest keeps its own.
"""

from math import hypot, log, nan, sqrt

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints, Record
from stream_outliers.jit import kernel, stack_array
from stream_outliers.windows.judging import evidence, faults
from stream_outliers.windows.judging.alone import judge_field
from stream_outliers.windows.judging.evidence import STEP, WARM_UP
from stream_outliers.windows.judging.members import FEWEST_MEMBERS, ODD
from stream_outliers.windows.judging.tables import Settings, Tables, Windows, begin_trial
from stream_outliers.windows.judging.trial import COUNT, nearest, poisson_deviance, settle_variance

_MOST_PER_KEY, _TOGETHER = 3.0, 10.0  # log odds, so it takes four keys at least
_APART = 5.0  # standard deviations, for a key that went with the rest so far
_CALM_WINDOWS = 128  # more than the engine takes to resolve an incident
_SUMS = 2 * STEP  # for each span, the keys' events and then those expected


@kernel
def _case(tables: Tables, windows: Windows, row: int) -> Record:
    return tables.tracks[windows.slots[row], 0].case


@kernel
def _has_just_dropped(fault: Record) -> bool:
    return fault.side < 0 and fault.windows == 0


@kernel
def _add(total: Record, trial: Record) -> None:
    total.value, total.load = total.value + trial.value, total.load + trial.load
    total.low, total.high = total.low + trial.low, total.high + trial.high
    total.low_variance += trial.low_variance
    total.high_variance += trial.high_variance
    total.doubt = hypot(total.doubt, trial.doubt)
    total.range += trial.low if trial.range else -trial.low


@kernel
def _sum_spans(tables: Tables, keys: Windows, rows: Ints, sums: Floats) -> None:
    sums[:] = 0.0
    for row in rows:
        pools = _case(tables, keys, row).evidence.pools
        for span in range(STEP):
            sums[span] += pools[span].value
            sums[STEP + span] += pools[span].low


@kernel
def _drop_together(tables: Tables, keys: Windows, rows: Ints, sums: Floats) -> bool:
    """Do the keys favour a drop of all alike over none? No key has much say, however busy."""
    for span in range(STEP):
        left, odds = (sums[span] + 0.5) / (sums[STEP + span] + 0.5), 0.0
        for row in rows:
            own = _case(tables, keys, row).evidence
            pool, dispersion = own.pools[span], max(evidence.dispersion(own, 0), 1.0)
            vote = (pool.value * log(left) + (1 - left) * pool.low) / dispersion
            odds += min(max(vote, -_MOST_PER_KEY), _MOST_PER_KEY)
        if left < 1 and odds > _TOGETHER:
            return True
    return False


@kernel
def _falls_further(own: Record, sums: Floats, line: float) -> bool:
    """Than the least that the others can have left, by `line` standard deviations."""
    for span in range(STEP):
        pool = own.pools[span]
        others = max(sqrt(max(sums[span] - pool.value, 0.0)) - ODD / 2, 0.0) ** 2
        expected = pool.low * min(others / max(sums[STEP + span] - pool.low, 1e-9), 1.0)
        if pool.value < expected:
            unexplained = poisson_deviance(pool.value, expected)
            by_chance = line**2 * max(evidence.dispersion(own, 0), 1.0)
            if unexplained > max(by_chance, poisson_deviance(pool.value, nearest(pool)) / 4):
                return True
    return False


@kernel
def _stand_in(tables: Tables, keys: Windows, rows: Ints, outage: Record, sums: Floats) -> None:
    """Take the flags off the keys whose fault is the stream's."""
    for row in rows:
        case, note = _case(tables, keys, row), keys.notes[row, 0]
        fault = case.fault
        if _has_just_dropped(fault):
            fault.is_shared = outage.side != 0 and not _falls_further(case.evidence, sums, ODD)
            fault.since = outage.since if fault.is_shared else fault.since
        elif fault.side and not outage.adopted and _falls_further(case.evidence, sums, _APART):
            fault.is_shared, fault.shown = False, 0
        if fault.side and fault.is_shared:
            note.score = min(note.score, 0.99)
            note.ongoing = note.size = note.condition = 0


@kernel
def _start_again(tables: Tables, keys: Windows, rows: Ints) -> None:
    """The outage is over, and is no evidence against any key. One that stays down shows anew."""
    for row in rows:
        case = _case(tables, keys, row)
        if case.fault.is_shared or not case.fault.side:
            case.fault.side = 0
            evidence.forget(case.evidence)


@kernel
def _judge_total(
    tables: Tables, keys: Windows, rows: Ints, track: Record, note: Record, settings: Settings
) -> None:
    total, outage, sums = tables.trial[1], track.case.fault, stack_array(_SUMS, np.float64)
    any_drop, was_out = False, outage.side != 0
    for row in rows:
        any_drop |= _case(tables, keys, row).fault.side != 0
    if any_drop:
        _sum_spans(tables, keys, rows, sums)
    is_heard = was_out or (
        any_drop and total.value < total.low and _drop_together(tables, keys, rows, sums)
    )
    total.events, total.range = 1.0, total.range > 0
    settle_variance(total)
    adopts = faults.follow(
        track.case, total, note, False, settings.sensitivity * is_heard, settings.may_settle
    )
    if any_drop:
        _stand_in(tables, keys, rows, outage, sums)
    if was_out and not (outage.side or adopts):
        _start_again(tables, keys, rows)
    track.group.to_show = _CALM_WINDOWS if outage.side else max(track.group.to_show - 1, 0)


@kernel
def judge_keys(
    tables: Tables,
    keys: Windows,
    edges: Ints,
    totals: Windows,
    may_join: Flags,
    settings: Settings,
    joined: Ints,
) -> None:
    """Row `i` of `totals` is for the keys from `edges[i]` to the next edge. Field 0 is the count.

    It has a value only in an outage and for a while after. `joined` is to work in.
    """
    trial, total = tables.trial[0], tables.trial[1]
    for index, slot in enumerate(totals.slots):
        track, count = tables.tracks[slot, 0], 0
        begin_trial(total, totals, index, COUNT)
        total.value = total.low = total.high = total.load = total.doubt = total.range = 0.0
        total.low_variance = total.high_variance = 0.0
        for row in range(edges[index], edges[index + 1]):
            case = _case(tables, keys, row)
            is_known = case.evidence.seen >= min(max(track.case.evidence.seen, 1), WARM_UP)
            judge_field(tables, keys, row, 0, settings)
            is_own = case.fault.side and not (case.fault.is_shared or _has_just_dropped(case.fault))
            if may_join[row] and is_known and not is_own:
                _add(total, trial)
                joined[count], count = row, count + 1
        totals.values[index] = nan
        if count >= (1 if track.group.to_show else FEWEST_MEMBERS):
            _judge_total(tables, keys, joined[:count], track, totals.notes[index, 0], settings)
            totals.values[index, 0] = total.value if track.group.to_show else nan
        for row in range(edges[index], edges[index + 1]):
            for field in range(1, len(tables.kinds)):
                judge_field(tables, keys, row, field, settings)
