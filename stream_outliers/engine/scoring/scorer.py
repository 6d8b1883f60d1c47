"""Running groups of events through their keys' detectors, and on to alerts."""

from collections.abc import Iterator

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.detectors.contract import STRAYS, Verdicts, blank_verdicts
from stream_outliers.detectors.reasons import KIND_OF_REASON, Reason
from stream_outliers.engine.incidents.course import COURSE, wind_back_course
from stream_outliers.engine.incidents.explain import Finding
from stream_outliers.engine.incidents.lifecycle import Transition, follow_incidents
from stream_outliers.engine.incidents.passing import DISPLACED
from stream_outliers.engine.keys.fields import ABSENT
from stream_outliers.engine.scoring import window_notes
from stream_outliers.engine.scoring.arrivals import Arrivals, PlacedAlert
from stream_outliers.engine.scoring.field_rules import (
    enforce_limits,
    excuse_changes,
    mark_strays,
    wind_back,
)
from stream_outliers.engine.scoring.grouper import Group, Grouper
from stream_outliers.engine.scoring.holding import hold_back
from stream_outliers.engine.scoring.runs import LEFT_OUT, RESETS, tally
from stream_outliers.engine.scoring.trace import Trace
from stream_outliers.engine.state import StreamState
from stream_outliers.engine.timing.missing_fields import (
    FIELD_CHANGE,
    FIELD_LIFETIME,
    Step,
    follow_fields,
)
from stream_outliers.engine.timing.mutes import CAUSES, EXPECTED
from stream_outliers.engine.timing.order import LATE, REPEAT, weigh_late


class Scorer:
    """Python runs here for each batch and each alert, never for each event."""

    def __init__(self, state: StreamState) -> None:
        grouper, ordered = Grouper(state), any(each.in_arrival_order for each in state.detectors)
        self._state = state
        self._groups = grouper.in_arrival_order if ordered else grouper.by_key

    def score(self, arrivals: Arrivals, trace: Trace | None) -> list[PlacedAlert]:
        alerts: list[PlacedAlert] = []
        for group in self._groups(arrivals):
            if len(group.rows):
                alerts += self._score_group(group, arrivals, trace)
        stats, rows = self._state.stats, arrivals.rows
        stats.values_left_out += int(rows.tallies[LEFT_OUT])
        stats.counter_resets += int(rows.tallies[RESETS])
        stats.late += int(np.count_nonzero(rows.timing == LATE))
        stats.repeats += int(np.count_nonzero(rows.timing == REPEAT))
        if trace is not None:
            trace.repeated[:] = rows.timing == REPEAT
        return alerts

    def _score_group(
        self, group: Group, arrivals: Arrivals, trace: Trace | None
    ) -> Iterator[PlacedAlert]:
        state, held = self._state, arrivals.held(group.rows, group.runs.starts, group.numbers)
        if state.stream.preset == "sensor":
            yield from self._missing_fields(group, held, arrivals)
        notes = window_notes.of_group(group, arrivals)
        for index in range(len(state.detectors)):
            verdicts, displaced = self._verdicts(group, index, notes)
            if index == 0:
                highest = verdicts.score.copy()
                if trace is not None:
                    trace.fill(group, verdicts, arrivals.columns)
                if state.fields.has_limits:  # a key can come back within them while warming up
                    verdicts.score[np.isnan(highest)] = 0.0
            else:
                np.fmax(highest, verdicts.score, out=highest)
            if len(held) and len(flagged := np.flatnonzero(verdicts.score > 1)):
                self._hold_back(group, verdicts, flagged, held[flagged])
            if state.keys.drops_repeats:
                weigh_late(
                    state.keys.records, state.keys.recent, group.slots, group.runs.starts,
                    group.runs.times, arrivals.rows.timing[group.rows], verdicts, index == 0,
                )  # fmt: skip
            if state.expected.by_key:
                self._hold_expected(group, index, verdicts, arrivals, held)
            yield from self._alerts(group, index, verdicts, displaced, arrivals)
        state.stats.warming_events += tally(
            state.keys.records, group.slots, group.runs.starts, highest, group.layout.young
        )
        if trace is not None:
            if notes is not None and not state.fields.has_excuses:
                np.maximum(highest, notes["ongoing"].max(axis=1), out=highest)
            trace.score[group.rows] = highest

    def _verdicts(
        self, group: Group, index: int, notes: np.ndarray | None
    ) -> tuple[Verdicts, np.ndarray]:
        """Also those that limits have displaced."""
        state, layout = self._state, group.layout
        detector, verdicts = state.detectors[index], blank_verdicts(len(group.rows), layout.width)
        sensitivity = float(state.stream.sensitivity)
        if layout.young or (notes is not None and notes["withheld"].all()):
            verdicts.score[:] = verdicts.low[:] = verdicts.high[:] = np.nan
        else:
            records, states_at = state.keys.records, layout.states_at[index]
            if detector.in_arrival_order:  # its keys differ in layout
                states_at = state.blocks.states_at[records["layout"][group.slots], index]
            runs = group.runs._replace(states=group.runs.states + states_at)
            if (shared := state.shared[index]).is_used:
                partitions = records["partition"][group.slots]
                runs = runs._replace(shared=shared.addresses(partitions, group.numbers))
            if notes is None:
                detector.score(runs, verdicts)
            else:
                window_notes.score_unjudged(detector, runs, notes, verdicts)
            verdicts.score[:] *= sensitivity
        if notes is not None and index == 0:
            window_notes.add_verdicts(notes, verdicts)
        if state.fields.has_excuses:
            excuse_changes(state.fields.rules, group.numbers, group.runs, verdicts, sensitivity)
        if notes is None and layout.width > 1 and not detector.standalone_alerts:
            mark_strays(state.fields.rules, group.numbers, group.runs, verdicts)
        displaced = np.zeros(0, DISPLACED)
        if state.fields.has_limits and index == 0:
            displaced = np.zeros(len(group.rows), DISPLACED)
            keys = (state.keys.names[slot] for slot in group.slots)
            enforce_limits(
                *state.fields.limits(group.numbers, keys), group.runs, verdicts, displaced
            )
        np.minimum(verdicts.score, detector.highest_score, out=verdicts.score)
        return verdicts, displaced

    def _hold_back(self, group: Group, verdicts: Verdicts, rows: Ints, held: Ints) -> None:
        verdicts.condition[rows] &= ~(STRAYS * (held != 0)).astype(np.uint16)
        causes = zip(*hold_back(group.runs.values, verdicts, rows, held), strict=True)
        self._state.stats.held_back.update((CAUSES[c], Reason(r).label) for c, r in causes)

    def _hold_expected(
        self, group: Group, index: int, verdicts: Verdicts, arrivals: Arrivals, muted: Ints
    ) -> None:
        state, starts, rows = self._state, group.runs.starts, np.flatnonzero(verdicts.score > 1)
        held, runs = (
            np.zeros((len(rows), group.layout.width), np.int64),
            starts.searchsorted(rows, "right") - 1,
        )
        for at, (row, run) in enumerate(zip(rows.tolist(), runs.tolist(), strict=True)):
            if state.keys.names[slot := group.slots[run]] in state.expected.by_key:
                own = np.flatnonzero(group.slots[run:] == slot) + run  # in arrival order, several
                later = int((starts[own + 1] - np.maximum(starts[own], row + 1)).sum())
                number = int(state.keys.records["seen"][slot]) - later
                event, finding = (
                    arrivals.event(int(group.rows[row])),
                    self._finding(group, row, verdicts, arrivals),
                )
                alike = state.expected.fields(event, number, state.labels[index], finding)
                held[at, : len(finding.names)] = [
                    EXPECTED * (name in alike) for name in finding.names
                ]
        if held.any():
            held = np.where(held, held, muted[rows]) if len(muted) else held
            self._hold_back(group, verdicts, rows, held)

    def _missing_fields(
        self, group: Group, held: Ints, arrivals: Arrivals
    ) -> Iterator[PlacedAlert]:
        state, changes = self._state, np.empty(group.runs.values.size, FIELD_CHANGE)
        min_silence = float(state.stream.min_silence) if state.stream.reports_silence else np.inf
        lifetime = float(state.stream.expire_after or FIELD_LIFETIME)
        count = follow_fields(
            group.runs, arrivals.rows.timing[group.rows], held, min_silence, lifetime, changes
        )
        for row, index, step, value, missed in changes[:count].tolist():
            at, name = int(group.rows[row]), self._names(group, row)[index]
            event, place = arrivals.event(at), arrivals.events_before + at
            if step in (Step.RETURNED, Step.EXPIRED):
                if state.incidents.is_silent(event.slot, name):
                    yield (
                        place,
                        state.incidents.end_missing(event, name, value, step == Step.RETURNED),
                    )
            elif name.casefold() not in map(str.casefold, state.stream.context):  # after a reload
                yield place, state.incidents.miss_field(event, name, value, missed)

    def _alerts(
        self,
        group: Group,
        index: int,
        verdicts: Verdicts,
        displaced: np.ndarray,
        arrivals: Arrivals,
    ) -> Iterator[PlacedAlert]:
        state, label = self._state, self._state.labels[index]
        if state.detectors[index].standalone_alerts:
            for row in np.flatnonzero(verdicts.score > 1).tolist():
                at, kind = int(group.rows[row]), KIND_OF_REASON[verdicts.reason[row]]
                finding = self._finding(group, row, verdicts, arrivals)
                alert = state.incidents.standalone(arrivals.event(at), label, kind, finding)
                yield arrivals.events_before + at, alert
            return
        changes, courses = (
            np.empty((len(group.rows), 4), np.int64),
            np.empty(len(group.rows), COURSE),
        )
        incident_at, settle = group.layout.incidents_at[index], state.stream.new_baseline
        count = follow_incidents(
            group.runs, incident_at, verdicts, displaced, settle, changes, courses
        )
        for (row, *change), course in zip(changes[:count].tolist(), courses, strict=False):
            at, finding = int(group.rows[row]), self._finding(group, row, verdicts, arrivals)
            if state.fields.rules["angle"][state.fields.number(finding.names[course["field"]])]:
                wind_back_course(course, finding.values[course["field"]])
            alert = state.incidents.record(
                arrivals.event(at), label, Transition(*change), finding, course
            )
            yield arrivals.events_before + at, alert

    def _names(self, group: Group, row: int) -> list[str]:
        numbers = group.numbers[group.runs.starts.searchsorted(row, "right") - 1].tolist()
        return [self._state.fields.names[number] for number in numbers if number != ABSENT]

    def _finding(self, group: Group, row: int, verdicts: Verdicts, arrivals: Arrivals) -> Finding:
        names, fields = self._names(group, row), self._state.fields
        values = group.runs.values[row, : len(names)].tolist()
        for index, number in enumerate(map(fields.number, names) if fields.has_angles else ()):
            if fields.rules["angle"][number] and values[index] == values[index]:
                column = arrivals.columns.of_field[number]
                sent = float(arrivals.batch.values[group.rows[row], column])
                wind_back(verdicts, row, index, values[index] - sent)
                values[index] = sent
        if (notes := arrivals.batch.notes) is not None:
            columns = arrivals.columns.of_field[list(map(fields.number, names))]
            return Finding(names, values, verdicts, row, notes=notes[group.rows[row], columns])
        if verdicts.reason[row] != Reason.CATEGORY:
            return Finding(names, values, verdicts, row)
        name = self._state.stream.categories[int(verdicts.detail[row, 0])]
        return Finding(
            names, values, verdicts, row, (name, arrivals.batch.texts[name][group.rows[row]])
        )
