"""A stream's fields, numbered as they appear, and what the user has declared about them."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.config.patterns import matcher
from stream_outliers.config.reading import FieldSettings
from stream_outliers.config.stream import Stream

ABSENT = -1

FIELD_RULE = np.dtype(
    [
        ("min", "f8"),
        ("max", "f8"),
        ("min_change", "f8"),
        ("salt", "i8"),  # a hash of its name
        ("direction", "i4"),
        ("counter", "?"),
        ("angle", "?"),
        ("limited", "?"),  # for some keys at least
        ("declared", "?"),  # it has settings of its own, so its type is not guessed
        ("asked_for", "?"),
        ("withheld", "?"),  # from the detectors, as windows judge it themselves
    ],
    align=True,
)
_FEWEST_TO_SWEEP = 4096
_UNDECLARED, _GAUGE = FieldSettings(), FieldSettings()
_DIRECTIONS = {"up": 1, "down": -1, "both": 0}


class Columns(NamedTuple):
    """How the columns of a batch and the stream's field numbers correspond."""

    of_field: Ints  # ABSENT for a field that the batch lacks
    field_of: Ints
    limited: Ints  # the columns of fields that have a limit


def _is_limited(rule: FieldSettings) -> bool:
    return bool(rule.limit) or rule.min is not None or rule.max is not None


class FieldTable:
    """Numbers differ from one run to the next, so nothing may depend on their order."""

    def __init__(self, stream: Stream) -> None:
        self.names: list[str] = []
        self.rules = np.zeros(64, FIELD_RULE)
        self._free: list[int] = []
        self._sweep_at = _FEWEST_TO_SWEEP
        self._numbers: dict[str, int] = {}
        self._latest: tuple[tuple[str, ...], Columns] | None
        self.apply(stream)

    def apply(self, stream: Stream) -> None:
        self._declared = {name.casefold(): rule for name, rule in stream.field.items()}
        self._chosen_by_user = stream.fields is not None
        # What windows count or compare is taken as it is, and they turn counters into rates.
        self._declared = {name.casefold(): _GAUGE for name in stream.tallies} | self._declared
        self._otherwise = _GAUGE if stream.peers else _UNDECLARED
        self._is_windowed = stream.is_windowed
        self._judged_tallies = stream.tallies if stream.has_default_detector else ()
        rules = self._declared.values()
        self.has_limits = any(map(_is_limited, rules))
        self._by_key = [  # the first that matches is applied last
            (name, matcher(limit.keys), rule.bounds(limit))
            for name, rule in self._declared.items()
            for limit in reversed(rule.limit)
        ]
        self.has_angles = any(rule.type == "angle" for rule in rules)
        self.has_excuses = any(rule.direction != "both" or rule.min_change for rule in rules)
        self._latest = None
        for number, name in enumerate(self.names):
            self.rules[number] = self._rule(name)

    def number(self, name: str) -> int:
        if name not in self._numbers:
            if not self._free:
                self._free.append(len(self.names))
                self.names.append("")
            if len(self.names) > len(self.rules):
                self.rules = np.resize(self.rules, 2 * len(self.rules))
            number = self._numbers[name] = self._free.pop()
            self.names[number], self.rules[number], self._latest = name, self._rule(name), None
        return self._numbers[name]

    def columns(self, batch_fields: tuple[str, ...]) -> Columns:
        if self._latest is None or self._latest[0] != batch_fields:
            field_of = np.array(list(map(self.number, batch_fields)), np.int64)
            of_field = np.full(len(self.names), ABSENT)
            of_field[field_of] = np.arange(len(field_of))
            limited = np.flatnonzero(self.rules["limited"][field_of])
            self._latest = batch_fields, Columns(of_field, field_of, limited)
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

    @property
    def needs_sweep(self) -> bool:
        return len(self._numbers) >= self._sweep_at

    def keep_only(self, numbers: set[int]) -> set[str]:
        """Forget the other names, and return them. Their numbers will be used again."""
        gone = {name for name, number in self._numbers.items() if number not in numbers}
        for name in gone:
            self._free.append(self._numbers.pop(name))
            self.names[self._free[-1]] = ""
        self._sweep_at, self._latest = 2 * len(self._numbers) + _FEWEST_TO_SWEEP, None
        return gone

    def _rule(self, name: str) -> tuple[float | bool, ...]:
        rule = self._declared.get(name.casefold(), self._otherwise)
        return (
            *rule.bounds(),
            rule.min_change,
            zlib.crc32(name.encode(errors="replace")),
            _DIRECTIONS[rule.direction],
            rule.type == "counter" and not self._is_windowed,
            rule.type == "angle",
            _is_limited(rule),
            rule is not _UNDECLARED,
            rule is not _UNDECLARED or self._chosen_by_user,
            self._otherwise is _GAUGE or name in self._judged_tallies,
        )
