"""Which columns are watched, and their values: missing codes and ratios applied."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from math import isnan, nan
from typing import Literal

import numpy as np

from stream_outliers.config.reading import FieldSettings
from stream_outliers.formats import names
from stream_outliers.formats.batches.shown_units import Sender, ShownUnits
from stream_outliers.formats.cells.columns import Column, take
from stream_outliers.formats.cells.numbers import NumberParser
from stream_outliers.formats.cells.parsed import Parsed
from stream_outliers.formats.reasons import BAD_VALUE, Problem
from stream_outliers.formats.roles import Roles

SenderAt = Callable[[int], Sender]  # by row

_NO_SETTINGS = FieldSettings()
_MOST_REMEMBERED = 4096
_parser = lru_cache(maxsize=256)(NumberParser)


class ValueReader:
    """Picks the watched fields out of columns. A table has settled which of them have units."""

    def __init__(self, roles: Roles, *, of_tables: bool) -> None:
        self._roles, self._reading = roles, roles.reading
        self._ratios = {name for name, field in roles.reading.field.items() if field.ratio}
        self._declared = {names.folded(name): name for name in roles.reading.field}
        self._unwatched = roles.identity | set(map(names.folded, roles.reading.ignore))
        self._units = {names.folded(n): unit for n, unit in (roles.reading.units or {}).items()}
        self._other_unit = "" if of_tables else None
        self._lead: dict[str, int] = {}  # a field's numbers less its words
        self.shown = ShownUnits()

    def read(self, table: Mapping[str, Column], sender_at: SenderAt) -> dict[str, Parsed]:
        """Every watched field for which the table has columns."""
        # A field with settings goes by their spelling, under which the engine looks it up.
        free = (self._declared.get(names.folded(n), n) for n in table if self._use(n) == "value")
        wanted = self._reading.fields or sorted({*free, *self._ratios})
        found: dict[str, Parsed] = {}
        for name in wanted:
            if (numbers := self._field(name, table, sender_at)) is not None:
                for own, part in self._by_unit(name, numbers, sender_at).items():
                    found[own] = found[own].otherwise(part) if own in found else part
        return found

    def identifiers(self, present: Collection[str]) -> list[str]:
        """The columns that are left out because of their names."""
        return [] if self._reading.fields else sorted(n for n in present if self._use(n) == "id")

    def is_plain(self, name: str) -> bool:
        """Whether a column is watched, and its name has no bearing on how it is read."""
        is_special = self._reading.fields or self._units or self._roles.has_role(name)
        return not is_special and self._use(name) == "value"

    def _use(self, name: str) -> Literal["value", "id", "other"]:
        """A column with a usual name for the time is never a value, unless it is a duration."""
        word = names.folded(name)
        is_time = names.time_rank(name) and not (word == "time" and self._reading.time_names)
        if is_time or name in names.SUPPLIED or word in self._unwatched:
            return "other"
        return "id" if names.is_identifier(name) and word not in self._declared else "value"

    def _by_unit(self, name: str, numbers: Parsed, sender_at: SenderAt) -> dict[str, Parsed]:
        """A field for each unit, whose name says so, and one for the rest."""
        if names.folded(name) in self._roles.fields:  # the settings know it by its plain name
            return {name: self._in_one_unit(name, numbers, sender_at)}
        if not (numbers.units or name in self.shown.fields):
            return {name: numbers}
        fields = {name: Parsed(np.full(len(numbers.values), nan), numbers.problems)}
        rows = np.flatnonzero(~np.isnan(numbers.values))
        for row, number in zip(rows.tolist(), numbers.values[rows].tolist(), strict=True):
            own, value = self.shown.placed(name, sender_at(row), number, numbers.units.get(row, ""))
            if own not in fields:
                fields[own] = Parsed(np.full(len(numbers.values), nan), {})
            if isinstance(value, Problem):
                numbers.problems[row] = value
            else:
                fields[own].values[row] = value
        return fields

    def _in_one_unit(self, name: str, numbers: Parsed, sender_at: SenderAt) -> Parsed:
        for row, unit in sorted(numbers.units.items()):
            if isnan(numbers.values[row]):  # a code for a missing value
                continue
            if why := self.shown.doubt(name, sender_at(row), unit):
                numbers.values[row], numbers.problems[row] = nan, why
        return Parsed(numbers.values, numbers.problems)

    def _field(self, name: str, table: Mapping[str, Column], sender_at: SenderAt) -> Parsed | None:
        if not (self._reading.fields or name in self._reading.field):
            return self._unnamed(name, table[name])
        numbers = None if name in self._ratios else self._named(name, table, sender_at)
        if not (operands := self._roles.ratio_of(name)):
            return numbers
        over, under = (self._named(operand, table, sender_at) for operand in operands)
        if over is None or under is None:
            return numbers
        ratio = _divide(over, under, operands)
        return ratio if numbers is None else numbers.otherwise(ratio)

    def _unnamed(self, name: str, column: Column) -> Parsed:
        """Text is reported once a field has mostly held numbers. That changes no value."""
        numbers = self.parser(name, named=False).parse(column)
        found = len(column) - int(np.count_nonzero(np.isnan(numbers.values)))
        if not (found or name in self._lead):
            return numbers
        strict = numbers
        if found < len(column) and not isinstance(column, np.ndarray):
            rows = np.flatnonzero(np.isnan(numbers.values))
            cells = take(column, rows)
            problems = self.parser(name, named=True).parse(cells).problems
            strict = numbers._replace(problems={int(rows[at]): it for at, it in problems.items()})
        lead = self._lead.pop(name, 0) + found - len(strict.problems)
        if lead <= 0:
            return numbers
        if len(self._lead) < _MOST_REMEMBERED:
            self._lead[name] = lead
        return strict

    def _named(self, name: str, table: Mapping[str, Column], sender_at: SenderAt) -> Parsed | None:
        numbers = None
        for column in names.matches(name, table):
            # Where T and t are both asked for, neither stands in for the other.
            if column == name or column not in (self._reading.fields or ()):
                more = self.parser(name, named=True).parse(table[column])
                numbers = more if numbers is None else numbers.otherwise(more)
        return numbers and self._in_one_unit(name, numbers, sender_at)

    def parser(self, name: str, *, named: bool) -> NumberParser:
        missing = self._reading.missing + self._reading.field.get(name, _NO_SETTINGS).missing
        unit = self._units.get(names.folded(name), self._other_unit)
        return _parser(self._reading.decimal, missing, unit, named=named)


def _divide(over: Parsed, under: Parsed, operands: tuple[str, str]) -> Parsed:
    with np.errstate(all="ignore"):
        values = over.values / under.values
    undefined = ~np.isfinite(values) & ~np.isnan(over.values) & ~np.isnan(under.values)
    values[undefined] = nan
    problem = Problem(BAD_VALUE, f"cannot divide, as {operands[1]} is 0")
    problems = dict.fromkeys(np.flatnonzero(undefined).tolist(), problem)
    return Parsed(values, problems | under.problems | over.problems)
