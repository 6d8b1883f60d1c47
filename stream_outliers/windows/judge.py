"""From rows of windows to the batch that the engine gets, with rows for groups and outages."""

from math import inf

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.batch import Batch
from stream_outliers.config.reading import COUNT
from stream_outliers.config.stream import Stream
from stream_outliers.engine.scoring.window_notes import blank_notes
from stream_outliers.engine.timing.mutes import NOT_HELD, Mutes
from stream_outliers.engine.timing.zones import local_times
from stream_outliers.formats.cells.columns import distinct
from stream_outliers.formats.names import folded
from stream_outliers.windows.groups import GROUP, group_key
from stream_outliers.windows.judging.alone import judge_alone
from stream_outliers.windows.judging.outages import judge_keys
from stream_outliers.windows.judging.peers import judge_peers
from stream_outliers.windows.judging.tables import Settings, Windows
from stream_outliers.windows.judging.values import fill_values
from stream_outliers.windows.rows import Rows
from stream_outliers.windows.series import ABSENT, Series


class Judge:
    def __init__(self, stream: Stream, series: Series) -> None:
        self._stream, self._series, self._mutes = stream, series, Mutes(stream)
        every, sensitivity = float(stream.every or 0), float(stream.sensitivity)
        self._settings = Settings(
            every, sensitivity, stream.new_baseline, stream.has_default_detector
        )
        # An upper limit is meant for one key's count, and the total of all would break it.
        is_capped = any(
            rule.bounds(limit)[1] < inf
            for name, rule in stream.field.items()
            for limit in (None, *rule.limit)
            if folded(name) == COUNT
        )
        self._has_total = series.counts and stream.has_default_detector and not is_capped

    def batch(self, rows: Rows, most_keys: int) -> Batch:
        """In the order of time. Rows that have no value are left out."""
        series, groups = self._series, self._groups(rows, most_keys)
        order = np.lexsort((groups, rows.ends))
        members = self._windows(rows.slots[order], rows.starts[order], rows.ends[order])
        fill_values(series.tables(), members, rows.sums[order])
        texts = {name: column[order] for name, column in rows.texts.items()}
        positions, everyone = rows.positions[order], members
        if len(order) and (self._stream.peers or self._has_total):
            of_groups, firsts = self._compare(members, groups[order])
            everyone = Windows._make(map(np.concatenate, zip(members, of_groups, strict=True)))
            positions = np.append(positions, positions[firsts])
            if self._stream.peers:
                texts[GROUP] = np.array([*series.names, ""], object)[groups[order]]
            for name, column in texts.items():
                is_shared = name == self._stream.group_name
                texts[name] = np.append(column, column[firsts] if is_shared else [""] * len(firsts))
        else:
            judge_alone(series.tables(), members, self._settings)
        used, codes = np.unique(everyone.slots, return_inverse=True)
        batch = Batch(
            tuple(series.fields), everyone.values, everyone.ends,
            [series.names[slot] if slot != ABSENT else None for slot in used.tolist()], codes,
            np.zeros(len(codes), np.int64), positions, texts=texts, notes=everyone.notes,
        )  # fmt: skip
        kept = np.flatnonzero(~np.isnan(batch.values).all(axis=1))
        return batch.take(kept[np.argsort(batch.times[kept], kind="stable")])

    def _groups(self, rows: Rows, most_keys: int) -> Ints:
        """The slot of each row's group, or ABSENT. Without peers, all keys are the stream's."""
        stream, series = self._stream, self._series
        if not (stream.peers or self._has_total) or not len(rows.slots):
            return np.full(len(rows.slots), ABSENT)
        values, codes = [""], np.zeros(len(rows.slots), np.int64)
        if stream.group_name:
            values, codes = distinct(rows.texts[stream.group_name].tolist())
        named = [at for at, value in enumerate(values) if value or not stream.group_name]
        slots = np.full(len(values), ABSENT)
        # Groups have room of their own, so that keys never crowd them out.
        names: list[str | None] = [group_key(stream.group_name, values[at]) for at in named]
        slots[named] = series.slots(names, len(series) - series.groups + most_keys // 4 + 1)
        groups, heads = slots[codes], series.heads
        known = groups != ABSENT
        heads["is_group"][groups[known]], heads["busy"][groups[known]] = True, 1
        np.maximum.at(heads["expires"], groups[known], heads["expires"][rows.slots[known]])
        return groups

    def _compare(self, members: Windows, groups: Ints) -> tuple[Windows, Ints]:
        """Judge members with their groups. Returns the groups' rows, and a member's for each."""
        changes = (np.diff(groups) != 0) | (np.diff(members.ends) != 0)
        edges = np.concatenate([[0], 1 + np.flatnonzero(changes), [len(groups)]])
        firsts, ends = edges[:-1], members.ends[edges[:-1]]
        of_groups = self._windows(groups[firsts], ends - members.seconds[firsts], ends)
        present, room = np.empty(len(groups), np.int64), np.empty(2 * len(groups))
        tables, settings = self._series.tables(), self._settings
        if self._stream.peers:
            judge_peers(tables, members, edges, of_groups, settings, present, room)
            judge_alone(tables, of_groups, settings)
        else:
            may_join = self._unmuted(members) & np.repeat(self._unmuted(of_groups), np.diff(edges))
            judge_keys(tables, members, edges, of_groups, may_join, settings, present)
        return of_groups, firsts

    def _unmuted(self, windows: Windows) -> Flags:
        """Whether each one's count may alert."""
        unmuted = np.ones(len(windows.slots), np.bool_)
        if self._stream.mute:
            local = local_times(windows.ends, self._stream.timezone)
            rows = self._series.names, windows.slots, windows.ends, local
            unmuted &= self._mutes.apply(*rows)[0] == NOT_HELD
            for rule in self._mutes.of_fields:
                unmuted &= ~(rule.covers(*rows) & rule.fields_among([COUNT]))
        return unmuted

    def _windows(self, slots: Ints, starts: Floats, ends: Floats) -> Windows:
        zone, width = self._stream.timezone, len(self._series.fields)
        learn = np.ones(len(slots), np.bool_)
        if self._mutes:
            learn = self._mutes.apply(self._series.names, slots, ends, local_times(ends, zone))[1]
        values, notes = np.empty((len(slots), width)), blank_notes(len(slots), width)
        local = local_times((starts + ends) / 2, zone)
        return Windows(slots, ends, ends - starts, local, learn, values, notes)
