"""Decoded messages to batches: the general way, which takes any shape."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.batch import MAX_FIELDS, Batch, Rejection
from stream_outliers.config.reading import Reading
from stream_outliers.formats import reasons
from stream_outliers.formats.batches.builder import NO_METADATA, BatchBuilder, KafkaMetadata
from stream_outliers.formats.batches.merging import cut, merged
from stream_outliers.formats.cells.columns import Columns, Record, columns_of, rows_of
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.documents.records import Flattener
from stream_outliers.formats.documents.templates import Part, Table
from stream_outliers.formats.reasons import MAX_CELLS, MAX_NAMES, Unreadable, too_many_cells
from stream_outliers.formats.roles import Roles

_FEW_NAMES = 16
_NEIGHBOUR = 8  # the weight of a row that is already read, which these names would only widen
_NOTHING_LOST = (reasons.NO_VALUE, reasons.UNWATCHED)


@dataclass(slots=True)
class _Group:
    """Successive messages with few enough names between them to share columns."""

    start: int
    records: list[Record] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    rejections: list[Rejection] = field(default_factory=list)


class DocumentReader:
    """Reads messages one by one into records, and records together into batches."""

    def __init__(self, reading: Reading, choices: Choices) -> None:
        self.roles = Roles(reading)
        self.flattener = Flattener(self.roles, choices)
        self.builder = BatchBuilder(self.roles, choices)

    def read_columns(self, table: Columns, positions: Ints) -> list[Batch]:
        """The events that a table's rows would give as messages."""
        if self.roles.pair(table) is None:
            return [self.builder.build(table, positions, is_table=True)]
        rows = dict(zip(positions.tolist(), rows_of(table), strict=True))
        return self.read(rows, rows.__getitem__)

    def read_parts(self, parts: list[Part], kafka: KafkaMetadata) -> tuple[Batch, Ints]:
        """The events of as many parts as can share columns, and the positions of their messages."""
        chosen: list[Part] = []
        names: set[str] = set()
        rows = filled = 0
        for part in sorted(parts, key=lambda part: -len(part.messages.items)):
            own, count = names.union(*part.template), len(part.messages.items)
            longer = rows + count * len(part.template)
            fuller = filled + count * sum(map(len, part.template))
            if len(own) <= MAX_FIELDS and len(own) * longer <= MAX_CELLS + 2 * fuller:
                chosen.append(part)
                names, rows, filled = own, longer, fuller
        table = Table(chosen, self.roles.is_wanted, self.builder.is_plain_field)
        batch = self.builder.build(table, table.positions, kafka)
        refused = [
            Rejection(0, position, *part.fault)
            for part in chosen
            if part.fault
            for position in part.messages.positions.tolist()
        ]
        batch.rejections = sorted(refused + _by_message(batch))
        return batch, np.append(table.positions, [one.position for one in refused]).astype(int)

    def read(
        self,
        positions: Iterable[int],
        document_at: Callable[[int], Any],
        kafka: KafkaMetadata = NO_METADATA,
        others: Batch | None = None,
    ) -> list[Batch]:
        """The messages at these ascending positions, merged with `others` that are already read.

        `document_at` may raise Unreadable.
        """
        groups = list(self._groups(positions, document_at, kafka))
        batches = [self._build(group, kafka) for group in groups]
        if others is None:
            return batches
        starts = [group.start for group in groups[1:]]
        return [merged(pair) for pair in zip(batches, cut(others, starts), strict=True)]

    def _groups(
        self, positions: Iterable[int], document_at: Callable[[int], Any], kafka: KafkaMetadata
    ) -> Iterator[_Group]:
        group = _Group(0)
        for position in positions:
            try:
                records = self.flattener.records(
                    document_at(position), partial(kafka.key_at, position)
                )
                if not records:
                    raise Unreadable(reasons.NO_VALUE, "the message holds no reading")
                names: Set[str] = records[0].keys()
                if len(records) > 1 or len(names) > MAX_FIELDS:
                    names = self._names(records)
            except Unreadable as error:
                group.rejections.append(Rejection(0, position, error.reason, error.detail))
                continue
            width = len(group.names) + (0 if group.names.issuperset(names) else len(names))
            between = max(position - group.start - len(group.records), 0)
            rows = len(group.records) + _NEIGHBOUR * between
            if group.records and (width > MAX_NAMES or width * rows > MAX_CELLS):
                yield group
                group = _Group(position)
            group.names.update(names)
            group.records += records
            group.positions += [position] * len(records)
        yield group

    def _names(self, records: list[Record]) -> Set[str]:
        names: set[str] = set().union(*records)
        if len(names) > MAX_FIELDS:
            names = set(filter(self.roles.is_wanted, names))
        if len(names) > MAX_NAMES:
            detail = f"more than {MAX_NAMES:,} names; choose some with --fields"
            raise Unreadable(reasons.OVER_LIMIT, detail)
        if len(names) * len(records) > MAX_CELLS:
            raise too_many_cells()
        return names

    def _build(self, group: _Group, kafka: KafkaMetadata) -> Batch:
        positions = np.array(group.positions, np.int64)
        wanted, records, rare = set(filter(self.roles.is_wanted, group.names)), group.records, []
        if len(wanted) > _FEW_NAMES:  # a column for each would be nearly empty
            uses = Counter(chain.from_iterable(records))
            seldom = {name for name in wanted if uses[name] * _FEW_NAMES < len(records)}
            seldom = set(filter(self.builder.is_plain_field, seldom))
            rare = [(row, n, it[n]) for row, it in enumerate(records) for n in it if n in seldom]
            wanted -= seldom
        batch = self.builder.build(columns_of(records, sorted(wanted)), positions, kafka, rare)
        batch.rejections = sorted(group.rejections + _by_message(batch))
        return batch


def _by_message(batch: Batch) -> list[Rejection]:
    """A message is wholly rejected at most once, and only if none of its readings was kept."""
    if not batch.rejections:
        return []
    settled = set(batch.positions.tolist())
    rejections = []
    for rejection in sorted(batch.rejections, key=lambda one: one.reason in _NOTHING_LOST):
        if rejection.position not in settled:
            settled.add(rejection.position)
            rejections.append(rejection)
        elif rejection.reason not in _NOTHING_LOST:
            rejections.append(rejection._replace(whole=False))
    return rejections
