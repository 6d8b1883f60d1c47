"""The keys and groups that windows are kept for, each in a slot, with all that is known of them."""

from collections.abc import Iterator
from itertools import repeat

import msgspec
import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.batch import MAX_FIELDS
from stream_outliers.config.reading import COUNT
from stream_outliers.config.stream import Stream
from stream_outliers.engine.snapshots.frames import SLICE_BYTES, Records
from stream_outliers.formats.names import folded
from stream_outliers.windows.cells import restored_records
from stream_outliers.windows.judging import trial
from stream_outliers.windows.judging.calendar import CALENDAR, KEPT_DAYS, slots_per_day
from stream_outliers.windows.judging.tables import TRACK, Tables

ABSENT = -1

HEAD = np.dtype(
    [
        ("busy", "i8"),  # its windows with events; 0 for a free slot, and for one about to be used
        ("last", "i8"),  # the latest of those, and its last event's position
        ("position", "i8"),
        ("expires", "i8"),  # after this window
        ("is_group", "?"),
    ],
    align=True,
)


class Slice(msgspec.Struct, tag=True):
    names: list[str | None]
    texts: dict[str, list[str]]
    heads: Records
    tracks: Records
    calendars: Records
    diaries: bytes


class Series:
    """Fields are numbered as they appear, after the tallies."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        ignores_count = COUNT in map(folded, stream.ignore)
        self.fields = [*stream.tallies[ignores_count:]]  # as alerts name them
        self._kinds = [trial.COUNT if name == COUNT else trial.SHARE for name in self.fields]
        self._numbers = {name: number for number, name in enumerate(self.fields) if name != COUNT}
        self.names: list[str | None] = []
        self._slots: dict[str | None, int] = {}
        self._free: list[int] = []
        self._by_name: Ints | None = None
        tallies, slots = len(self.fields), KEPT_DAYS * slots_per_day(float(stream.every or 1))
        self.heads = np.zeros(0, HEAD)
        self.texts: dict[str, np.ndarray] = {}
        self._tracks, self._calendars = (
            np.zeros((0, tallies), TRACK),
            np.zeros((0, tallies), CALENDAR),
        )
        self._diaries = np.zeros((0, tallies, slots, 2), np.float32)

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def groups(self) -> int:
        return int(np.count_nonzero(self.heads["is_group"]))

    @property
    def counts(self) -> bool:
        """Whether field 0 is the count."""
        return self._kinds[:1] == [trial.COUNT]

    @property
    def key_bytes(self) -> int:
        tallies, slots = self._diaries.shape[1:3]
        return 300 + len(self.fields) * TRACK.itemsize + tallies * (CALENDAR.itemsize + 8 * slots)

    @property
    def source_fields(self) -> list[str]:
        """The fields as cells name them, in order."""
        return list(self._numbers)

    def tables(self) -> Tables:
        kinds, scratch = np.array(self._kinds, np.int64), np.zeros(2, trial.TRIAL)
        return Tables(kinds, self._tracks, self._calendars, self._diaries, scratch)

    def numbers(self, fields: tuple[str, ...]) -> Ints:
        """Of these fields of cells; ABSENT for those that there is no room for."""
        for name in fields:
            if name not in self._numbers and len(self.fields) < MAX_FIELDS:
                self._add_field(name)
        if more := len(self.fields) - self._tracks.shape[1]:
            self._tracks = np.hstack([self._tracks, np.zeros((len(self._tracks), more), TRACK)])
        return np.array([self._numbers.get(name, ABSENT) for name in fields], np.int64)

    def slots(self, names: list[str | None], most: int) -> Ints:
        """New names get one while there are fewer than `most` in all, and ABSENT after that."""
        slots = np.fromiter(map(self._slots.get, names, repeat(ABSENT)), np.int64, len(names))
        for at in np.flatnonzero(slots == ABSENT).tolist():
            if names[at] in self._slots or len(self) < most:
                slots[at] = self._slot(names[at])
        self._reserve()
        return slots

    def by_name(self) -> Ints:
        """The slots of all keys, in an order that does not depend on how they came."""
        if self._by_name is None:
            ordered = sorted(self._slots, key=lambda name: name or "")
            self._by_name = np.array([self._slots[name] for name in ordered], np.int64)
        return self._by_name[~self.heads["is_group"][self._by_name]]

    def expire(self, before: int) -> list[str | None]:
        """Forget those that expired before this window, and return their names."""
        slots = np.flatnonzero((self.heads["busy"] > 0) & (self.heads["expires"] < before))
        names = [self.names[slot] for slot in slots.tolist()]
        for name in names:
            self._free.append(self._slots.pop(name))
            self._by_name = None
        for table in self.heads, self._tracks, self._calendars, self._diaries:
            table[slots] = np.zeros(1, table.dtype)
        return sorted(names, key=lambda name: name or "")

    def note_texts(self, slots: Ints, texts: dict[str, np.ndarray]) -> None:
        for name in texts.keys() - self.texts.keys():
            self.texts[name] = np.full(len(self.heads), "", object)
        for name, column in self.texts.items():
            column[slots] = texts.get(name, "")

    def slices(self) -> Iterator[Slice]:
        slots = np.array(list(self._slots.values()), np.int64)
        for start in range(0, len(slots), count := SLICE_BYTES // self.key_bytes + 1):
            some = slots[start : start + count]
            yield Slice(
                [self.names[slot] for slot in some.tolist()],
                {name: column[some].tolist() for name, column in self.texts.items()},
                Records.of(self.heads[some]),
                Records.of(self._tracks[some]),
                Records.of(self._calendars[some]),
                self._diaries[some].astype("<f4", copy=False).tobytes(),
            )

    def restore(self, piece: Slice) -> None:
        slots = self.slots(piece.names, len(self) + len(piece.names))
        self.note_texts(slots, {name: np.array(it, object) for name, it in piece.texts.items()})
        for table, rows in (
            (self.heads, restored_records(piece.heads, HEAD, "series")),
            (self._tracks, restored_records(piece.tracks, TRACK, "track")),
            (self._calendars, restored_records(piece.calendars, CALENDAR, "calendar")),
            (self._diaries, np.frombuffer(piece.diaries, "<f4")),
        ):
            table[slots] = rows.reshape(len(slots), *table.shape[1:])

    def _add_field(self, name: str) -> None:
        stream, word = self._stream, folded(name)
        is_counter = name in stream.field and stream.field[name].type == "counter"
        is_sum = word in map(folded, stream.sum)
        self._numbers[name] = len(self.fields)
        self._kinds.append(trial.SUM if is_sum else trial.RATE if is_counter else trial.MEAN)
        is_taken = stream.every and name.casefold() == COUNT
        self.fields.append(f"{name} ({'sum' if is_sum else 'mean'})" if is_taken else name)

    def _slot(self, name: str | None) -> int:
        if name not in self._slots:
            if not self._free:
                self._free.append(len(self.names))
                self.names.append(None)
            self._slots[name] = slot = self._free.pop()
            self.names[slot], self._by_name = name, None
        return self._slots[name]

    def _reserve(self) -> None:
        if len(self.names) <= (known := len(self.heads)):
            return

        def grown(old: np.ndarray) -> np.ndarray:
            new = np.zeros((len(self.names) + known // 4, *old.shape[1:]), old.dtype)
            new[:known] = old
            return new

        tables = self.heads, self._tracks, self._calendars, self._diaries
        self.heads, self._tracks, self._calendars, self._diaries = map(grown, tables)
        self.texts = {name: grown(column) for name, column in self.texts.items()}
        for column in self.texts.values():
            column[known:] = ""
