"""What the settings make of each name: part of the key, the time, a watched field or nothing."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from stream_outliers.config.reading import Reading
from stream_outliers.formats import names

_PAIR_NAMES = ("name", "metric", "measurement", "field", "parameter", "variable", "alias")


class Pair(NamedTuple):
    """The columns of a name/value pair."""

    name: str
    value: str


class Roles:
    """`identity` and `fields` are folded names. Fields include those that a ratio divides."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        fields = [*(reading.fields or ()), *reading.field, *reading.sum]
        fields += [part for name in fields for part in self.ratio_of(name) or ()]
        identity = (*reading.key_names, *reading.time_names, *reading.text_names)
        self.mentioned = (*identity, *fields)
        self.identity = set(map(names.folded, identity))
        self.fields = set(map(names.folded, fields))
        self.scales = {n: it.scale for n, it in reading.field.items() if it.scale is not None}
        self.identifies = lru_cache(maxsize=4096)(self._identifies)

    def ratio_of(self, name: str) -> tuple[str, str] | None:
        """The two fields that a name divides, by its settings or by being written as `a/b`."""
        if name in self.reading.field and (declared := self.reading.field[name].ratio):
            return declared
        over, slash, under = (part.strip() for part in name.partition("/"))
        return (over, under) if slash and over and under else None

    def is_wanted(self, name: str) -> bool:
        """Whether a column can matter to the key, the time or the values."""
        return not self.reading.fields or self.has_role(name)

    def has_role(self, name: str) -> bool:
        """Whether the settings ask for a column, or it is part of the key or the time."""
        return names.folded(name) in self.fields or self.identifies(name)

    def is_time(self, name: str) -> bool:
        return bool(names.time_rank(name)) or name in self.reading.time_names

    def _identifies(self, name: str) -> bool:
        """Whether a name is part of the key, the time or the context."""
        word = names.folded(name)
        return word in (*self.identity, "date") or self.is_time(name) or name in names.SUPPLIED

    def pair(self, present: Collection[str]) -> Pair | None:
        """Where the name and the value are, if these are name/value pairs."""
        found = pairs(tuple(present))
        if not found or "value" in self.fields:
            return None
        return None if any(names.folded(one.name) in self.identity for one in found) else found[0]


@lru_cache(maxsize=64)
def pairs(present: tuple[str, ...]) -> list[Pair]:
    """The ways to read these columns as a pair, the likeliest first."""
    values = names.matches("value", present)
    if not values:
        return []
    if "_field" in present:  # InfluxDB's, whose _measurement is a group of fields
        return [Pair("_field", values[0])]
    return [Pair(name, values[0]) for word in _PAIR_NAMES for name in names.matches(word, present)]
