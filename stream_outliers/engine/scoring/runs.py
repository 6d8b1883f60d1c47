"""Kernels that turn a batch into runs of one key's events."""

import numpy as np

from stream_outliers.arrays import Floats, Ints, Record
from stream_outliers.batch import LARGEST
from stream_outliers.detectors.contract import YOUNG_EVENTS, Runs
from stream_outliers.engine.keys.blocks import KEY_FIELD
from stream_outliers.engine.keys.fields import ABSENT, Columns
from stream_outliers.jit import array_at, kernel


@kernel
def _has_new_field(address: int, known: int, event: Floats, columns: Columns) -> bool:
    unmatched = 0
    for column in range(len(event)):
        unmatched += columns.field_of[column] != ABSENT and not np.isnan(event[column])
    fields = array_at(address, known, KEY_FIELD)
    for index in range(known):
        column = columns.of_field[fields[index].number]
        unmatched -= column != ABSENT and not np.isnan(event[column])
    return unmatched > 0


@kernel
def group_by_key(
    records: np.ndarray,
    layouts: np.ndarray,
    columns: Columns,
    values: Floats,
    slots: Ints,
    pending: Ints,
    plan: Ints,
) -> tuple[int, int]:
    """Sort the `pending` rows into a run for each key, as far as the key's block can take them.

    A key is blocked by a row that brings a new field or ends its youth; that row and the key's
    later ones are deferred. Fills the rows of `plan` with the runs' slots, their starts, their
    blocking rows (-1 if none), the sorted rows and the deferred rows, and returns the numbers of
    runs and of deferred rows.
    """
    run_slots, starts, blockers, ordered, deferred = plan[0], plan[1], plan[2], plan[3], plan[4]
    runs = deferrals = 0
    for row in pending:
        key = records[slots[row]]
        if key.run == 0:
            run_slots[runs], starts[runs + 1], blockers[runs] = slots[row], 0, -1
            runs += 1
            key.run = runs
        layout = layouts[key.layout]
        if blockers[key.run - 1] < 0 and (
            (layout.young != 0 and key.seen + starts[key.run] >= YOUNG_EVENTS)
            or key.address == 0
            or _has_new_field(key.address, layout.known, values[row], columns)
        ):
            blockers[key.run - 1] = row
        if blockers[key.run - 1] < 0:
            starts[key.run] += 1
        else:
            deferred[deferrals] = row
            deferrals += 1

    total = starts[0] = 0
    for run in range(1, runs + 1):  # each count becomes a cursor, which ends as the next start
        starts[run], total = total, total + starts[run]
    for row in pending:
        run = records[slots[row]].run
        if not 0 <= blockers[run - 1] <= row:
            ordered[starts[run]] = row
            starts[run] += 1
    for run in range(runs):
        records[run_slots[run]].run = 0
    return runs, deferrals


@kernel
def _rate(field: Record, count: float, time: float) -> tuple[float, bool]:
    """A counter's rise per second, or per event without times; and whether it was reset.

    The rate is NaN where there is none to tell.
    """
    rise, elapsed = count - field.last_count, time - field.last_time
    if elapsed == 0:
        return np.nan, False  # the next reading covers this one's rise
    incomparable = elapsed < 0 or np.isnan(time) != np.isnan(field.last_time)
    field.last_count, field.last_time = count, time
    if incomparable or rise < 0:
        return np.nan, not incomparable
    return rise if np.isnan(elapsed) else rise / elapsed, False


@kernel
def gather(
    records: np.ndarray,
    layouts: np.ndarray,
    rules: np.ndarray,
    columns: Columns,
    events: Runs,
    run_slots: Ints,
    bounds: Ints,
    ordered: Ints,
    runs: Runs,
    numbers: Ints,
    rows: Ints,
) -> tuple[int, int]:
    """Copy each run's rows of `events` into `runs`, as that key's watched fields.

    `bounds` holds each run's start and end in `ordered`. Counters become rates, a young key's
    events join its history, and rows left without a value are dropped. Fills `numbers` with each
    run's fields, and `rows` with where each row came from. Returns the numbers of rows and of
    counter resets.
    """
    count = resets = runs.starts[0] = 0
    for run in range(len(run_slots)):
        key = records[run_slots[run]]
        layout, runs.states[run] = layouts[key.layout], key.address
        fields = array_at(key.address, layout.width, KEY_FIELD)
        for index in range(numbers.shape[1]):
            numbers[run, index] = fields[index].number if index < layout.width else ABSENT
        history = array_at(
            key.address + layout.states_at, (1 + layout.width, YOUNG_EVENTS), np.float64
        )
        for row in ordered[bounds[0, run] : bounds[1, run]]:
            time, has_value = events.times[row], False
            for index in range(layout.width):
                column = columns.of_field[fields[index].number]
                value = np.nan if column == ABSENT else events.values[row, column]
                if rules[fields[index].number].counter and not np.isnan(value):
                    value, reset = _rate(fields[index], value, time)
                    resets += reset
                if not np.isnan(value):
                    value, has_value = min(max(value, -LARGEST), LARGEST), True
                runs.values[count, index] = value
                if layout.young:
                    history[0, key.seen] = time
                    history[1 + index, key.seen] = value if events.learn[row] else np.nan
            for index in range(layout.width, numbers.shape[1]):
                runs.values[count, index] = np.nan
            key.seen += has_value
            runs.times[count], runs.local_times[count] = time, events.local_times[row]
            runs.learn[count], rows[count] = events.learn[row], row
            count += has_value
        runs.starts[run + 1] = count
    return count, resets


@kernel
def tally(records: np.ndarray, run_slots: Ints, starts: Ints, scores: Floats, young: bool) -> int:
    """Note which keys have warmed up; count the events without a verdict."""
    for run in range(0 if young else len(run_slots)):
        if starts[run + 1] > starts[run] and not np.isnan(scores[starts[run + 1] - 1]):
            records[run_slots[run]].ready = True
    warming = 0
    for score in scores:
        warming += np.isnan(score)
    return warming
