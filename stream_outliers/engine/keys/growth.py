"""Giving a key a block for other fields: new ones, as far as there is room, or fewer."""

import logging

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.batch import MAX_FIELDS
from stream_outliers.detectors.contract import YOUNG_EVENTS
from stream_outliers.engine.keys.blocks import BlockLayout, field_numbers
from stream_outliers.engine.keys.field_kinds import (
    DERIVED,
    GAUGE,
    KEY_FIELD,
    MOST_PROVISIONAL,
    new_fields,
)
from stream_outliers.engine.keys.fields import Columns
from stream_outliers.engine.keys.youth import Youth
from stream_outliers.engine.state import StreamState

# A field that a key's last so many events lacked makes way for a new one.
PROVISIONAL_EVENTS, FIELD_EVENTS = 4096, 16_384
_CLOSED_EVENTS = 256

log = logging.getLogger(__name__)


class Growth:
    """Unblocks keys, as `runs.group_by_key` describes. No key grows at the cost of another."""

    def __init__(self, state: StreamState) -> None:
        self._state, self._keys, self._fields = state, state.keys, state.fields
        self._blocks, self._detectors, self._youth = state.blocks, state.detectors, Youth(state)

    def unblock(self, slots: Ints, events: Floats, columns: Columns) -> None:
        """`events` holds the row that blocks each key."""
        records = self._keys.records[slots]
        for slot in slots[records["needs_review"]].tolist():
            self._review(slot)
        young = self._blocks.layout_table["young"][records["layout"]] != 0
        of_age = young & (records["seen"] >= self._blocks.youth) & ~records["needs_review"]
        for layout, members in self._blocks.by_layout(slots[of_age]):
            self._youth.end(members, layout)

        growing = ~(of_age | records["needs_review"])
        names = [self._fields.names[number] for number in columns.field_of.tolist()]
        by_name = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
        for number in set(records["layout"][growing].tolist()):
            chosen, layout = growing & (records["layout"] == number), self._blocks.layouts[number]
            known = columns.of_field[field_numbers(records["address"][chosen], layout.known)]
            is_new = np.pad(~np.isnan(events[chosen]), ((0, 0), (0, 1)))  # ABSENT indexes the pad
            np.put_along_axis(is_new, known, False, axis=1)
            members = slots[chosen]
            unmoved = self._admit(members, layout, is_new, columns.limited)
            is_new, members = is_new[unmoved][:, by_name], members[unmoved]
            counts = is_new.sum(axis=1)
            for count in set(counts.tolist()) - ({0} if layout.known else set()):
                alike = counts == count
                numbers = columns.field_of[by_name][is_new[alike].nonzero()[1]]
                self._add_fields(members[alike], layout, numbers.reshape(alike.sum(), count))

    def _admit(self, slots: Ints, layout: BlockLayout, is_new: Flags, limited: Ints) -> Flags:
        """Clear in `is_new` what there is no room for. A field with a limit always has room.

        Returns which keys still have this layout; the others have made room, and will try again.
        """
        records, counts = self._keys.records, is_new.sum(axis=1)
        unmoved = np.ones(len(slots), np.bool_)
        if not layout.known:
            return unmoved
        full = (records["provisional"][slots] >= MOST_PROVISIONAL) | (
            layout.known + counts > MAX_FIELDS
        )
        sizes = {count: self._size(layout, count) for count in set(counts[~full].tolist())}
        costs = [sizes.get(count, layout.size) - layout.size for count in counts.tolist()]
        dear = np.cumsum(np.where(full, 0, costs)) > self._state.account.spare()
        for at in np.flatnonzero((full | dear) & (counts > 0)).tolist():
            unmoved[at] = not self._expire(slots[at])
            if unmoved[at]:
                records["closed_until"][slots[at]] = records["offered"][slots[at]] + _CLOSED_EVENTS
                is_new[at, np.setdiff1d(np.flatnonzero(is_new[at]), limited)] = False
        if len(closed := slots[full & unmoved]):
            log.warning(
                "new fields of key %r go unwatched: it has %d, or %d that came only once; "
                "choose with --fields",
                self._keys.names[closed[0]] if self._keys.drops_repeats else "...",
                MAX_FIELDS,
                MOST_PROVISIONAL,
            )
        if refused := np.count_nonzero(dear & ~full & unmoved):
            log.warning(
                "new fields of %d keys go unwatched: the memory budget is spent; raise memory_mb",
                refused,
            )
        return unmoved

    def _size(self, layout: BlockLayout, more: int) -> int:
        number = self._blocks.layout_number(layout.width + more, layout.known + more, layout.young)
        return self._blocks.layouts[number].size

    def _expire(self, slot: int) -> bool:
        """Drop the fields that the key has stopped sending. Returns whether there were any."""
        key, fields = self._keys.records[slot], self._blocks.record(slot)["fields"][0]
        lifetimes = np.where(
            fields["provisional"], PROVISIONAL_EVENTS * ~key["insists"], FIELD_EVENTS
        )
        key["insists"], key["refused"], key["closed_until"] = False, 0, 0
        kept = key["offered"] - fields["offered"] < lifetimes
        kept |= fields["presence"]["silent"]  # its incident is still to be resolved
        watched = np.arange(len(fields)) < self._blocks.layouts[key["layout"]].width
        kept[fields["offered"][watched].argmax()] = True  # a key always watches one
        if not kept.all():
            self._rearrange(slot, np.flatnonzero(kept & watched), np.flatnonzero(kept & ~watched))
        return not kept.all()

    def _review(self, slot: int) -> None:
        """Act on fields that have changed their kind, or have been given settings since."""
        key, fields = self._keys.records[slot], self._blocks.record(slot)["fields"][0]
        watched = np.arange(len(fields)) < self._blocks.layouts[key["layout"]].width
        recalled = ~watched & self._fields.rules["declared"][fields["number"]]
        fields["kind"][recalled], fields["changed"][recalled] = GAUGE, True
        self._youth.announce(fields[fields["changed"]])
        watched = fields["kind"] != DERIVED
        watched[0] |= not watched.any()
        self._rearrange(slot, np.flatnonzero(watched), np.flatnonzero(~watched))
        key["needs_review"] = False

    def _rearrange(self, slot: int, watched: Ints, ignored: Ints) -> None:
        """Keep these of a key's fields. Those that have changed start afresh."""
        key, old = self._keys.records[slot], self._blocks.record(slot)[0]
        young = self._blocks.layouts[key["layout"]].young
        fields = old["fields"][np.append(watched, ignored)]
        to = np.flatnonzero(~fields["changed"][: len(watched)])
        fields["changed"], key["provisional"] = False, fields["provisional"].sum()
        layout_number = self._blocks.layout_number(len(watched), len(fields), young)
        self._blocks.allocate(np.array([slot]), layout_number)
        new = self._blocks.record(slot)[0]
        for name in new.dtype.names:
            if name == "fields":
                new[name] = fields
            elif name == "incidents":
                new[name] = old[name]
                for part in "fault", "course":
                    blamed = new[name]["each"][part]["field"]
                    blamed[:] = np.searchsorted(watched, blamed).clip(0, len(watched) - 1)
            elif name == "history":
                new[name] = np.nan
                new[name][np.append(0, 1 + to)] = old[name][np.append(0, 1 + watched[to])]
            else:
                if "fields" in new[name].dtype.names and len(to):
                    new[name]["fields"][to] = old[name]["fields"][watched[to]]
                if "key" in new[name].dtype.names:
                    new[name]["key"] = old[name]["key"]

    def _add_fields(self, slots: Ints, old: BlockLayout, numbers: Ints) -> None:
        """`numbers` has a row of new fields for each key."""
        added, count = new_fields(numbers), numbers.shape[1]
        added["offered"] = self._keys.records["offered"][slots, None] + 1
        added["presence"]["missed"] = np.minimum(self._keys.records["seen"][slots, None], 1 << 30)
        self._keys.records["provisional"][slots] += count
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
            (split, new.width * KEY_FIELD.itemsize, old.head_size - split),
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
