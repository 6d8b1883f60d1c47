"""A stream's fields, numbered as they appear, and what the user has declared about them."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.config.patterns import matcher
from stream_outliers.config.reading import FieldSettings
from stream_outliers.config.stream import Stream

MAX_STREAM_FIELDS = 4096
ABSENT = -1

FIELD_RULE = np.dtype(
    [("min", "f8"), ("max", "f8"), ("min_change", "f8"), ("direction", "i4"), ("counter", "?")],
    align=True,
)
_DIRECTIONS = {"up": 1, "down": -1, "both": 0}

log = logging.getLogger(__name__)


class Columns(NamedTuple):
    """How the columns of a batch and the stream's field numbers correspond."""

    of_field: Ints  # ABSENT for a field that the batch lacks
    field_of: Ints  # ABSENT for a column past the stream's limit


class FieldTable:
    """Numbers differ from one run to the next, so nothing may depend on their order."""

    def __init__(self, stream: Stream) -> None:
        self.names: list[str] = []
        self.rules = np.zeros(MAX_STREAM_FIELDS, FIELD_RULE)
        self._numbers: dict[str, int] = {}
        self._latest: tuple[tuple[str, ...], Columns] | None = None
        self.apply(stream)

    def apply(self, stream: Stream) -> None:
        self._declared = {name.casefold(): rule for name, rule in stream.field.items()}
        self._chosen_by_user = stream.fields is not None
        rules = self._declared.values()
        self.has_limits = any(rule.limit or np.isfinite(rule.bounds()).any() for rule in rules)
        self._by_key = [  # the first that matches is applied last
            (name, matcher(limit.keys), rule.bounds(limit))
            for name, rule in self._declared.items()
            for limit in reversed(rule.limit)
        ]
        self.has_excuses = any(rule.direction != "both" or rule.min_change for rule in rules)
        for number, name in enumerate(self.names):
            self.rules[number] = self._rule(name)

    def number(self, name: str) -> int:
        if name not in self._numbers:
            if len(self.names) == MAX_STREAM_FIELDS:
                log.warning("%r is not watched: a stream has at most %d", name, MAX_STREAM_FIELDS)
                return ABSENT
            self._numbers[name] = len(self.names)
            self.rules[len(self.names)] = self._rule(name)
            self.names.append(name)
            self._latest = None
        return self._numbers[name]

    def columns(self, batch_fields: tuple[str, ...]) -> Columns:
        if self._latest is None or self._latest[0] != batch_fields:
            field_of = np.array([self.number(name) for name in batch_fields], np.int64)
            of_field = np.full(len(self.names), ABSENT)
            of_field[field_of[field_of != ABSENT]] = np.flatnonzero(field_of != ABSENT)
            self._latest = batch_fields, Columns(of_field, field_of)
        return self._latest[1]

    def limits(self, numbers: Ints, keys: Iterable[str | None]) -> tuple[np.ndarray, Ints]:
        """Rules with these keys' own limits, and the index among them of each of `numbers`."""
        if not self._by_key:
            return self.rules, numbers
        rules, keys = self.rules[numbers], list(keys)
        for field, matches, (low, high) in self._by_key:
            is_field = np.array([name.casefold() == field for name in self.names])[numbers]
            chosen = is_field & np.fromiter(map(matches, keys), np.bool_, len(keys))[:, None]
            rules["min"][chosen], rules["max"][chosen] = low, high
        return rules.ravel(), np.arange(numbers.size).reshape(numbers.shape)

    def is_asked_for(self, number: int) -> bool:
        return self._chosen_by_user or self.names[number].casefold() in self._declared

    def _rule(self, name: str) -> tuple[float, float, float, int, bool]:
        rule = self._declared.get(name.casefold(), FieldSettings())
        return (
            *rule.bounds(),
            rule.min_change,
            _DIRECTIONS[rule.direction],
            rule.type == "counter",
        )
