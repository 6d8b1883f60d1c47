"""Kernels that turn a batch into runs of one key's events."""

from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints, Record
from stream_outliers.batch import LARGEST
from stream_outliers.detectors.contract import YOUNG_EVENTS, Runs
from stream_outliers.engine.keys import field_kinds
from stream_outliers.engine.keys.field_kinds import KEY_FIELD, MOST_PROVISIONAL
from stream_outliers.engine.keys.fields import ABSENT, Columns
from stream_outliers.engine.timing.order import LATE, ON_TIME
from stream_outliers.jit import array_at, inlined, kernel

LEFT_OUT, RESETS = range(2)


class Rows(NamedTuple):
    """A batch's events. `group_by_key` turns `values` into what is watched of them."""

    slots: Ints
    values: Floats
    counts: Ints  # of each row's values
    names: Ints  # a hash of their names
    times: Floats
    timing: np.ndarray  # see timing/order.py
    learn: Flags
    tallies: Ints  # of values LEFT_OUT, and of RESETS


@inlined
def _unknown_values(
    key: Record, layout: Record, rules: np.ndarray, columns: Columns, rows: Rows, row: int
) -> int:
    """How many of a row's values its key has no field for; -1 if it cannot do without one."""
    fields, unknown = array_at(key.address, layout.known, KEY_FIELD), rows.counts[row]
    limited = 0
    for column in columns.limited:
        limited += not np.isnan(rows.values[row, column])
    for index in range(layout.known):
        column, rule = columns.of_field[fields[index].number], rules[fields[index].number]
        if column != ABSENT and not np.isnan(rows.values[row, column]):
            unknown -= 1
            limited -= rule.limited
            key.needs_review |= index >= layout.width and rule.declared
    if limited or not unknown:
        return -1 if limited else 0
    insists = key.refused == rows.names[row] and key.provisional >= MOST_PROVISIONAL
    if insists or key.offered >= key.closed_until:
        key.insists = insists
        return -1
    key.refused = rows.names[row]
    return unknown


@inlined
def _prepare(
    key: Record,
    layout: Record,
    rules: np.ndarray,
    columns: Columns,
    rows: Rows,
    row: int,
    may_change: bool,
) -> None:
    """Tell the key's fields of a row. Their kinds are followed only if they `may_change`."""
    fields, values = array_at(key.address, layout.known, KEY_FIELD), rows.values[row]
    time, of_field, young = rows.times[row], columns.of_field, layout.young != 0
    key.offered += 1
    is_late = False
    for index in range(layout.known):
        field = fields[index]
        if of_field[field.number] == ABSENT or np.isnan(values[of_field[field.number]]):
            continue
        is_late |= field.latest > time
        if field.provisional and field.offered < key.offered:
            field.provisional, key.closed_until = False, 0
            key.provisional -= 1
        field.offered = key.offered
        in_doubt = key.offered <= YOUNG_EVENTS or field.kind == field_kinds.UNDECIDED
        if in_doubt and rows.timing[row] == ON_TIME and not rules[field.number].asked_for:
            field_kinds.compare_fields(key, fields, index, values, of_field)
    if rows.timing[row] == LATE and not is_late:  # its own fields are in order
        rows.timing[row] = ON_TIME
    in_order = rows.timing[row] == ON_TIME
    rows.learn[row] &= in_order
    for index in range(layout.width):
        field, column = fields[index], of_field[fields[index].number]
        if column == ABSENT or np.isnan(values[column]):
            continue
        field.latest, rule = time if in_order else field.latest, rules[field.number]
        if not may_change:
            field.kind = field_kinds.GAUGE
        if field.kind == field_kinds.GAUGE and not (rule.counter or rule.angle):
            field.previous = values[column]
            if (
                not may_change
                and field.explained >= field_kinds.FEWEST_MATCHES
                and field.explained > field_kinds.EXPLAINED_PER_UNEXPLAINED * field.unexplained
            ):
                values[column] = np.nan
            continue
        values[column], reset = field_kinds.watched_value(
            key, field, rule, values[column], time, rows.timing[row], young
        )
        rows.tallies[RESETS] += reset
    for index in range(layout.width, layout.known if in_order else 0):
        field, column = fields[index], of_field[fields[index].number]
        if field.is_sequence and column != ABSENT and not np.isnan(values[column]):
            field_kinds.follow_sequence(key, field, values[column])


@kernel
def group_by_key(
    records: np.ndarray,
    layouts: np.ndarray,
    rules: np.ndarray,
    columns: Columns,
    rows: Rows,
    youth: int,
    pending: Ints,
    plan: Ints,
) -> tuple[int, int]:
    """Sort the `pending` rows into a run for each key, as far as the key's block can take them.

    A key is blocked by a row that brings a new field, ends its `youth` or follows a change in the
    kind of a field; that row and the key's later ones are deferred. Keys that have no youth keep
    their fields' kinds. Fills the rows of `plan` with the runs' slots, their starts, their blocking
    rows (-1 if none), the sorted rows and the deferred rows, and returns the numbers of runs and of
    deferred rows.
    """
    run_slots, starts, blockers, ordered, deferred = plan[0], plan[1], plan[2], plan[3], plan[4]
    slots, runs, deferrals = rows.slots, 0, 0
    for row in pending:
        key = records[slots[row]]
        if key.run == 0:
            run_slots[runs], starts[runs + 1], blockers[runs] = slots[row], 0, -1
            runs += 1
            key.run = runs
        layout = layouts[key.layout]
        if blockers[key.run - 1] < 0:
            unknown = _unknown_values(key, layout, rules, columns, rows, row) if key.address else -1
            of_age = layout.young != 0 and key.seen + starts[key.run] >= youth
            if unknown < 0 or of_age or key.needs_review:
                blockers[key.run - 1] = row
            else:
                rows.tallies[LEFT_OUT] += unknown
                _prepare(key, layout, rules, columns, rows, row, youth > 0)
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
def gather(
    records: np.ndarray,
    layouts: np.ndarray,
    columns: Columns,
    events: Runs,
    run_slots: Ints,
    bounds: Ints,
    ordered: Ints,
    runs: Runs,
    numbers: Ints,
    rows: Ints,
) -> int:
    """Copy each run's rows of `events` into `runs`, as that key's watched fields.

    `bounds` holds each run's start and end in `ordered`. A young key's events join its history,
    and rows left without a value are dropped. Fills `numbers` with each run's fields, and `rows`
    with where each row came from. Returns the number of rows.
    """
    count = runs.starts[0] = 0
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
    return count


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
