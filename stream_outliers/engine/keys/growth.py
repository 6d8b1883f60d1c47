"""Giving a key a larger block: when it brings a new field, and when it comes of age."""

import logging

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.detectors.contract import YOUNG_EVENTS, Runs, blank_verdicts
from stream_outliers.engine.incidents.lifecycle import INCIDENT
from stream_outliers.engine.keys.blocks import KEY_FIELD, BlockLayout, field_numbers
from stream_outliers.engine.keys.fields import ABSENT, Columns
from stream_outliers.engine.state import StreamState
from stream_outliers.engine.timing.zones import local_times

log = logging.getLogger(__name__)


def _is_sequence(history: Floats) -> Flags:
    """For each row of values: do they count upwards in one whole step?"""
    steps = np.diff(history)
    regular = (steps == steps[..., :1]) & (steps >= 1) & (history[..., 1:] % 1 == 0)
    return np.asarray(regular.all(axis=-1))


class Growth:
    """Unblocks keys, as `runs.group_by_key` describes."""

    def __init__(self, state: StreamState) -> None:
        self._timezone, self._keys, self._fields = state.stream.timezone, state.keys, state.fields
        self._blocks, self._detectors = state.blocks, state.detectors
        self._account, self._stats = state.account, state.stats
        self._sequences: set[int] = set()

    def unblock(self, slots: Ints, events: Floats, columns: Columns) -> None:
        """`events` holds the row that blocks each key."""
        records = self._keys.records[slots]
        young = self._blocks.layout_table["young"][records["layout"]] != 0
        of_age = young & (records["seen"] >= YOUNG_EVENTS)
        for layout, members in self._blocks.by_layout(slots[of_age]):
            self._come_of_age(members, layout)

        names = self._fields.names
        watched = np.flatnonzero(columns.field_of != ABSENT).tolist()
        by_name = np.array(sorted(watched, key=lambda at: names[columns.field_of[at]]), np.int64)
        for number in set(records["layout"][~of_age].tolist()):
            chosen, layout = ~of_age & (records["layout"] == number), self._blocks.layouts[number]
            known = columns.of_field[field_numbers(records["address"][chosen], layout.known)]
            is_new = np.pad(~np.isnan(events[chosen]), ((0, 0), (0, 1)))  # ABSENT indexes the pad
            np.put_along_axis(is_new, known, False, axis=1)
            is_new, members = is_new[:, by_name], slots[chosen]
            counts = is_new.sum(axis=1)
            for count in set(counts.tolist()):
                alike = counts == count
                numbers = columns.field_of[by_name][is_new[alike].nonzero()[1]]
                self._add_fields(members[alike], layout, numbers.reshape(alike.sum(), count))

    def _add_fields(self, slots: Ints, old: BlockLayout, numbers: Ints) -> None:
        """`numbers` has a row of new fields for each key."""
        added, count = np.zeros(numbers.shape, KEY_FIELD), numbers.shape[1]
        added["number"], added["last_count"], added["last_time"] = numbers, np.nan, np.nan
        added["presence"]["missed"] = np.minimum(self._keys.records["seen"][slots, None], 1 << 30)
        layout_number = self._blocks.layout_number(old.width + count, old.known + count, old.young)
        new = self._blocks.layouts[layout_number]
        blank = np.full((count if old.young else 0, YOUNG_EVENTS), np.nan).tobytes()
        split, length = old.width * KEY_FIELD.itemsize, count * KEY_FIELD.itemsize
        moves, records = self._moves(old, new), added.tobytes()

        sources = self._blocks.views(slots, old) if old.known else []
        self._blocks.allocate(slots, layout_number)
        blocks = self._blocks.views(slots, new)
        for index, block in enumerate(blocks):
            block[split : split + length] = records[index * length : (index + 1) * length]
            block[new.size - len(blank) :] = blank
        for source, block in zip(sources, blocks, strict=False):
            for start, target, size in moves:
                block[target : target + size] = source[start : start + size]

    def _moves(self, old: BlockLayout, new: BlockLayout) -> list[tuple[int, int, int]]:
        """The parts of a block that outlive a new field: from where, to where, and their size."""
        split = old.width * KEY_FIELD.itemsize
        moves = [
            (0, 0, split),
            (split, new.width * KEY_FIELD.itemsize, self._head_size(old) - split),
        ]
        if old.young:
            return [*moves, (old.states_at[0], new.states_at[0], old.record["history"].itemsize)]
        for detector, start, target in zip(
            self._detectors, old.states_at, new.states_at, strict=True
        ):
            old_end, new_end = (detector.state_type(each.width).itemsize for each in (old, new))
            own = detector.key_type.itemsize
            moves.append((start, target, old.width * detector.field_type.itemsize))
            moves += [(start + old_end - own, target + new_end - own, own)] if own else []
        return moves

    def _come_of_age(self, slots: Ints, young: BlockLayout) -> None:
        grown = self._blocks.layout_number(young.width, young.known, False)
        room = self._account.room_for(self._blocks.layouts[grown].size)
        # With no room a key starts its youth again, and tries once eviction has made some.
        self._keys.records["seen"][slots[room:]] = 0
        self._stats.evicted += len(slots[room:])
        if not len(slots := slots[:room]):
            return
        joined = bytearray().join(self._blocks.views(slots, young))
        blocks = np.frombuffer(joined, np.uint8).reshape(len(slots), -1)
        fields = blocks[:, : young.known * KEY_FIELD.itemsize].view(KEY_FIELD)
        history = blocks[:, young.states_at[0] :].view(float).reshape(len(slots), -1, YOUNG_EVENTS)

        ignored = self._sequence_numbers(fields["number"], history[:, 1:])
        order = np.argsort(ignored, axis=1, kind="stable")
        fields[:] = np.take_along_axis(fields, order, axis=1)
        values = np.take_along_axis(history[:, 1:], order[:, :, None], axis=1)
        widths = young.width - ignored.sum(axis=1)
        for width in set(widths.tolist()):
            chosen = widths == width
            layout_number = self._blocks.layout_number(width, young.known, False)
            layout, head = self._blocks.layouts[layout_number], self._head_size(young)
            self._blocks.allocate(slots[chosen], layout_number)
            views = self._blocks.views(slots[chosen], layout)
            for block, source in zip(views, blocks[chosen, :head], strict=True):
                block[:head] = source.data
            self._learn_history(slots[chosen], layout, history[chosen, 0], values[chosen, :width])

    def _sequence_numbers(self, numbers: Ints, history: Floats) -> Flags:
        """Which fields of each key to stop watching. A key always keeps one."""
        ignored = _is_sequence(history)
        for number in set(numbers[ignored].tolist()):
            if self._fields.is_asked_for(number):
                ignored[numbers == number] = False
        ignored[ignored.all(axis=1)] = False
        for number in set(numbers[ignored].tolist()) - self._sequences:
            self._sequences.add(number)
            log.info(
                "not watching %r, which counts up like a sequence number; "
                "name it among the fields to watch it",
                self._fields.names[number],
            )
        return ignored

    def _learn_history(
        self, slots: Ints, layout: BlockLayout, times: Floats, history: Floats
    ) -> None:
        values = history.transpose(0, 2, 1)
        kept = ~np.isnan(values).all(axis=2)
        times = times[kept]
        runs = Runs(
            self._keys.records["address"][slots],
            np.concatenate([[0], np.cumsum(kept.sum(axis=1))]),
            np.ascontiguousarray(values[kept]),
            times,
            local_times(times, self._timezone),
            np.ones(len(times), np.bool_),
        )
        verdicts = blank_verdicts(len(times), layout.width)
        for detector, offset in zip(self._detectors, layout.states_at, strict=True):
            detector.score(runs._replace(states=runs.states + offset), verdicts)

    def _head_size(self, layout: BlockLayout) -> int:
        return layout.known * KEY_FIELD.itemsize + len(layout.incidents_at) * INCIDENT.itemsize
