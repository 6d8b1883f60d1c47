"""Named columns to a Batch. Every format ends here, so all make the same choices.

What a row gives depends on that row, the settings and the units that its key has shown before.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.batch import (
    MAX_CONTEXT_LENGTH,
    MAX_FIELDS,
    MAX_KEY_LENGTH,
    Batch,
    RareValues,
    Rejection,
    WideBatch,
)
from stream_outliers.formats import names, reasons
from stream_outliers.formats.batches.shown_units import Sender
from stream_outliers.formats.batches.time_columns import TimeFinder
from stream_outliers.formats.batches.values import SenderAt, ValueReader
from stream_outliers.formats.cells import keys
from stream_outliers.formats.cells.columns import Cell, Columns, distinct
from stream_outliers.formats.cells.keys import Keys
from stream_outliers.formats.cells.parsed import Parsed
from stream_outliers.formats.choices import Choices, listing
from stream_outliers.formats.reasons import Problem
from stream_outliers.formats.roles import Roles

RareCells = Sequence[tuple[int, str, Cell]]  # of plain fields that have no column: row, name, cell
Flaws = list[tuple[int, Problem]]  # unusable values, by row


class KafkaMetadata(NamedTuple):
    """What Kafka knows of the messages at some positions. Asked only when needed."""

    keys: Callable[[Ints], Keys] | None = None
    times: Callable[[Ints], Floats] | None = None
    partitions: Ints | None = None

    def keys_at(self, positions: Ints) -> list[str]:
        texts, codes = self.keys(positions) if self.keys else keys.no_keys(len(positions))
        return list(map(texts.__getitem__, codes.tolist()))

    def key_at(self, position: int) -> str:
        return self.keys_at(np.array([position]))[0]


NO_METADATA = KafkaMetadata()


class BatchBuilder:
    """Finds the key, the time and the values of each row."""

    def __init__(self, roles: Roles, choices: Choices) -> None:
        self.times = TimeFinder(roles.reading, choices)
        self._values = ValueReader(roles, of_tables=False)
        self._table_values = ValueReader(roles, of_tables=True)
        self.shown_units = self._values.shown
        self.is_plain_field = lru_cache(maxsize=1 << 14)(self._values.is_plain)
        self._roles, self._reading, self._choices = roles, roles.reading, choices
        self._text_names = *roles.reading.context_names, *roles.reading.categories

    def build(
        self,
        table: Columns,
        positions: Ints,
        kafka: KafkaMetadata = NO_METADATA,
        rare: RareCells = (),
        *,
        is_table: bool = False,
    ) -> Batch:
        """The events of these rows, and a whole rejection for each row that gives none."""
        faults: dict[int, Problem] = {}
        if not len(positions):
            return Batch.empty()
        texts, codes = self._keys(table, positions, kafka, faults)
        times = self.times.find(table, positions, kafka.times, faults)
        if self._reading.is_windowed:
            for row in np.flatnonzero(np.isnan(times)).tolist():
                faults.setdefault(row, Problem(reasons.BAD_TIME, "it has no time, so no window"))

        def sender_at(row: int) -> Sender:
            partition = 0 if kafka.partitions is None else kafka.partitions.item(positions[row])
            return partition, "" if row in faults else texts[codes[row]]

        self.shown_units.start_part()
        watched = (self._table_values if is_table else self._values).read(table, sender_at)
        for name, (field, value) in self._reading.shares.items():
            watched[name] = Parsed(_has_value(_named_keys(field, table, len(times)), value), {})
        fields = sorted(name for name, found in watched.items() if not np.isnan(found.values).all())
        values = np.empty((len(positions), len(fields)))
        for at, name in enumerate(fields):
            values[:, at] = watched[name].values
        self._choices.tell(
            "not watching {}, named like an identifier, a code or a time; --fields overrides this",
            self._values.identifiers(table),
        )

        flaws = [(row, _about(n, why)) for n in watched for row, why in watched[n].problems.items()]
        more = self._parse_rare(rare, sender_at, flaws) if rare else None
        self._check_counts(values, more, flaws, faults)
        if faults and self._reading.fields and names.METRIC in table:
            self._excuse_other_metrics(table, faults)
        for row, detail in enumerate(table.get(names.FAULT, ())):
            if isinstance(detail, str):
                faults[row] = Problem(reasons.MALFORMED, detail)
        batch = Batch(
            tuple(fields),
            values,
            times,
            [text or None for text in texts] if "" in texts else texts,
            codes,
            np.zeros(len(positions), np.int64),
            positions,
        )
        batch.texts = {name: _texts(name, table, len(batch)) for name in self._text_names}
        if self.times.parser.met_repeated_hour:
            batch.second_times = self.times.find(table, positions, kafka.times, {}, fold=1)
        batch = WideBatch.of(batch, more) if more else batch
        if faults:
            batch = _without(batch, list(faults))
        self._choices.tell("watching {}", dict.fromkeys((*self._reading.tallies, *batch.fields)))
        batch.rejections = [
            *(Rejection(0, int(positions[row]), *fault) for row, fault in faults.items()),
            *(
                Rejection(0, int(positions[row]), *flaw, whole=False)
                for row, flaw in flaws
                if row not in faults
            ),
        ]
        batch.rejections.sort()
        return batch

    def _parse_rare(self, rare: RareCells, sender_at: SenderAt, flaws: Flaws) -> RareValues:
        rows, named, cells = zip(*rare, strict=True)
        numbers, problems, units = self._values.parser("", named=False).parse(list(cells))
        fields, shown = list(named), self.shown_units
        for at in np.flatnonzero(~np.isnan(numbers)).tolist() if units or shown.fields else ():
            sender, unit = sender_at(rows[at]), units.get(at, "")
            fields[at], value = shown.placed(named[at], sender, numbers[at], unit)
            if isinstance(value, Problem):
                problems[at], value = value, np.nan
            numbers[at] = value
        flaws += [(rows[at], _about(named[at], problem)) for at, problem in problems.items()]
        found = ~np.isnan(numbers)
        more, codes = distinct(list(compress(fields, found.tolist())))
        return RareValues(more, np.array(rows)[found], codes, numbers[found])

    def _check_counts(
        self, values: Floats, rare: RareValues | None, flaws: Flaws, faults: dict[int, Problem]
    ) -> None:
        """Reject the rows with too many values, or with none unless they are to be counted."""
        absent = np.isnan(values)
        if 0 < values.shape[1] <= MAX_FIELDS and not (rare or absent.any()):
            return
        counts = values.shape[1] - absent.sum(axis=1)
        counts += np.bincount(rare.rows, minlength=len(counts)) if rare else 0
        wanted = self._reading.fields
        detail = f"no value for {listing(wanted)}" if wanted else "no value to watch"
        nothing = Problem(reasons.NO_VALUE, detail)
        first_flaws = dict(reversed(flaws))
        for row in () if self._reading.every else np.flatnonzero(counts == 0).tolist():
            faults.setdefault(row, first_flaws.get(row, nothing))
        detail = f"more than {MAX_FIELDS} numeric fields; choose some with --fields"
        for row in np.flatnonzero(counts > MAX_FIELDS).tolist():
            faults.setdefault(row, Problem(reasons.OVER_LIMIT, detail))

    def _excuse_other_metrics(self, table: Columns, faults: dict[int, Problem]) -> None:
        """A topic of many metrics is not at fault for holding more than was asked for."""
        asked = [table[name] for name in table if names.folded(name) in self._roles.fields]
        other = Problem(reasons.UNWATCHED, f"not about {listing(self._reading.fields or ())}")
        is_metric = table[names.METRIC]
        for row in faults:
            if is_metric[row] and all(column[row] is None for column in asked):
                faults[row] = other

    def _keys(
        self, table: Columns, positions: Ints, kafka: KafkaMetadata, faults: dict[int, Problem]
    ) -> Keys:
        if wanted := self._reading.key_names:
            self._choices.tell("the key is {}", wanted)
            found = keys.combined([_named_keys(name, table, len(positions)) for name in wanted])
        else:
            found = self._default_keys(table, positions, kafka)
        if (wanted and "" in found.texts) or max(map(len, found.texts), default=0) > MAX_KEY_LENGTH:
            absent = Problem(reasons.BAD_KEY, f"no value for the key, {listing(wanted)}")
            long = Problem(reasons.OVER_LIMIT, f"the key is over {MAX_KEY_LENGTH} characters")
            sizes = np.array(list(map(len, found.texts)))[found.codes]
            for row in np.flatnonzero((sizes > MAX_KEY_LENGTH) | (sizes < bool(wanted))).tolist():
                faults[row] = long if sizes[row] else absent
        return found

    def _default_keys(self, table: Columns, positions: Ints, kafka: KafkaMetadata) -> Keys:
        series = keys.keys_in(table[names.SERIES]) if names.SERIES in table else None
        if series and all(series.texts):
            found = series
        else:
            found = kafka.keys(positions) if kafka.keys else keys.no_keys(len(positions))
            found = series.otherwise(found) if series else found
        if names.SUBJECT in table and "" in found.texts:
            found = found.otherwise(keys.keys_in(table[names.SUBJECT]))
        if names.SERIES in table:
            self._choices.tell("the key is the series that each message names")
        elif not any(found.texts):
            self._choices.tell("no key, so all events are one series; --key names one")
        elif names.SUBJECT in table:
            self._choices.tell("the key is the Kafka key, or else the event's subject or source")
        else:
            self._choices.tell("the key is the Kafka key")
        return found


def _without(batch: Batch, rows: list[int]) -> Batch:
    """The other events, with only the fields that they have."""
    batch = batch.take(np.delete(np.arange(len(batch)), rows))
    used = np.logical_or.reduce(~np.isnan(batch.values), axis=0)
    if not used.all():
        batch.fields = tuple(compress(batch.fields, used))
        batch.values = np.ascontiguousarray(batch.values[:, used])
    return batch


def _named_keys(name: str, table: Columns, rows: int) -> Keys:
    found = [keys.keys_in(table[column]) for column in names.matches(name, table)]
    return reduce(Keys.otherwise, found) if found else keys.no_keys(rows)


def _texts(name: str, table: Columns, rows: int) -> np.ndarray:
    texts, codes = _named_keys(name, table, rows)
    return np.array([text[:MAX_CONTEXT_LENGTH] for text in texts], object)[codes]


def _has_value(found: Keys, value: str) -> Floats:
    """1 for the rows that have it, whatever its letter case, and however a number is written."""
    wanted = _plainly(value)
    return np.array([_plainly(text) == wanted for text in found.texts], float)[found.codes]


def _plainly(text: str) -> str:
    return re.sub(r"(?<=\d)\.0+$", "", text.casefold())


def _about(field: str, problem: Problem) -> Problem:
    return Problem(problem.reason, f"{listing([field])}: {problem.detail}")
