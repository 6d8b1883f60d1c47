"""A decoded message to flat records, one for each reading that it holds."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from stream_outliers.batch import MAX_FIELDS
from stream_outliers.formats import names, reasons
from stream_outliers.formats.cells.columns import Cell, Record, cell
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.documents import connect, senml
from stream_outliers.formats.documents.opening import (
    FIRST_STEPS,
    Opened,
    envelopes_like,
    open_envelope,
)
from stream_outliers.formats.placeholders import apply, is_null, is_object, known
from stream_outliers.formats.reasons import (
    MAX_CELLS,
    MAX_NESTING,
    MAX_READINGS,
    Unreadable,
    too_deep,
    too_many_cells,
)
from stream_outliers.formats.roles import Roles, pairs
from stream_outliers.formats.wire.json_text import decode_json

_SAMPLE_NAMES = ("value", "values", "readings", "samples", "measurements")
_LONGEST_VECTOR = 32  # past this, an array of numbers is a waveform or the like
_LONG_ARRAY = (
    f"not watching {{}}, with over {_LONGEST_VECTOR} numbers; --fields NAME takes them as "
    "successive readings, and --fields NAME.0,NAME.1 as fields"
)


class Flattener:
    """Opens envelopes, joins nested names with dots, and splits arrays into readings."""

    def __init__(self, roles: Roles, choices: Choices) -> None:
        self._roles, self._choices = roles, choices
        only = roles.reading.fields or ()
        self._bare_name = only[0] if len(only) == 1 else "value"

    def records(self, document: Any, kafka_key: Callable[[], str]) -> list[Record]:
        """Raises Unreadable if the message is past a limit, or is no reading at all."""
        if type(document) is dict and self._is_flat(document):
            return [document]
        found = [self._pivoted(record, kafka_key) for record in self._records(document, 0)]
        return self._merged(_limited(found)) if len(found) > 1 else found

    def _is_flat(self, document: dict[str, Any]) -> bool:
        """Whether a message is one record as it stands."""
        for value in document.values():
            kind = type(value)
            if not (kind is str or ((kind is float or kind is int) and -1e300 < value < 1e300)):
                return False
        return all(map(is_ordinary, document)) and not self._roles.scales

    def is_plain(self, document: Mapping[str, Any]) -> bool:
        """Whether any object with only these names and no arrays just has its names joined."""
        is_pair = pairs(tuple(document)) and "value" not in self._roles.fields
        return not (is_pair or self._roles.scales or envelopes_like(document))

    def _records(self, document: Any, depth: int, outer: Opened | None = None) -> list[Record]:
        if depth > MAX_NESTING:
            raise too_deep()
        if isinstance(document, list):
            if senml.is_pack(_limited(document)) and not outer:
                return senml.records(document)
            found = []
            for item in document:
                try:
                    found += self._records(item, depth + 1, outer)
                except Unreadable as error:
                    if error.reason == reasons.OVER_LIMIT:
                        raise
                    if error.reason not in reasons.HARMLESS:  # the other readings are still good
                        found.append({names.FAULT: error.detail})
            return found
        if isinstance(document, Unreadable):
            raise document
        if is_null(document):
            raise Unreadable(reasons.TOMBSTONE, "the message is null")
        if not isinstance(document, Mapping):
            return [{self._bare_name: cell(document)}]
        if not (opened := open_envelope(document, self._roles, outer)):
            return self._split(connect.with_scales(document, self._roles), "", depth)
        if opened.body is None:
            return [opened.cells]
        found = self._records(opened.body, depth + 1, opened if opened.inner else None)
        return [opened.cells | record for record in found]

    def _split(self, document: Mapping[str, Any], path: str, depth: int) -> list[Record]:
        own: Record = {}
        arrays: dict[str, list[Any]] = {}
        _flatten(document, "", own, arrays, depth)
        readings = self._readings(own, arrays, path, depth) if arrays else []
        if path:
            own |= {path + name: own[name] for name in own if path + name in self._roles.mentioned}
        if path and (pair := self._roles.pair(own)):  # its other members describe the value
            own = {name: own[name] for name in own if name in pair or self._roles.has_role(name)}
        if not readings:
            return [own]
        # The message's own numbers count once. What identifies it goes with every reading.
        shared = {name: value for name, value in own.items() if self._roles.identifies(name)}
        if len(shared) * len(readings) > MAX_CELLS:
            raise too_many_cells()
        records = [own] + [shared] * (len(readings) - 1)
        return [_within(outer, inner) for outer, inner in zip(records, readings, strict=True)]

    def _readings(
        self, own: Record, arrays: dict[str, list[Any]], path: str, depth: int
    ) -> list[Record]:
        readings: list[Record] = []
        samples: dict[str, list[Any]] = {}
        timed = any(self._roles.is_time(name) for name in arrays)
        for name, items in arrays.items():
            if items and type(items[0]) is list and not self._roles.reading.fields:
                self._choices.tell("not watching {}, as arrays in arrays are left out", [name])
            if any(map(is_object, items)):
                for item in filter(is_object, _limited(items)):
                    readings += self._split(item, f"{path}{name}.", depth + 1)
            elif timed or names.folded(name) in (*_SAMPLE_NAMES, *self._roles.fields):
                samples[name] = _limited(items)
            elif len(items) <= _LONGEST_VECTOR or any(
                n.startswith(name + ".") for n in self._roles.mentioned
            ):
                _flatten(dict(enumerate(items)), name + ".", own, {}, depth + 1)
            elif not self._roles.reading.fields and isinstance(items[0], int | float):
                self._choices.tell(_LONG_ARRAY, [name])
        for index in range(max(map(len, samples.values()), default=0)):
            samples = {name: items for name, items in samples.items() if index < len(items)}
            readings.append({name: cell(items[index]) for name, items in samples.items()})
        return readings

    def _merged(self, found: list[Record]) -> list[Record]:
        """Neighbours that give different fields of one key at one time are one event."""
        merged = found[:1]
        for record in found[1:]:
            last = merged[-1]
            if record.keys() - last.keys() and self._agree(last, record):
                last.update(record)
            else:
                merged.append(record)
        return merged

    def _agree(self, one: Record, other: Record) -> bool:
        for name, value in other.items():
            if self._roles.identifies(name):
                if one.get(name) != value:
                    return False
            elif name in one and not self._is_remark(name, value):
                return False
        lacking = one.keys() - other.keys()
        return len(one) < MAX_FIELDS and not any(map(self._roles.identifies, lacking))

    def _is_remark(self, name: str, value: Cell) -> bool:
        """Text that is not watched, such as a unit."""
        return names.folded(name) not in self._roles.fields and bool(apply(_is_words, value))

    def _pivoted(self, record: Record, kafka_key: Callable[[], str]) -> Record:
        """A name/value pair as a field of that name, unless the name is just the key again."""
        pair = self._roles.pair(record)
        if not pair or not (isinstance(record[pair.name], str) or pair.name == "alias"):
            return record
        name = names.field_name(known(record[pair.name]))
        if name and (self._roles.reading.key_names or name != kafka_key()):
            del record[pair.name]
            value = record.pop(pair.value)
            record |= {name: value, names.METRIC: 1}
        return record


def _is_words(value: Cell) -> bool:
    return isinstance(value, str) and not any(map(str.isdigit, value))


@lru_cache(maxsize=1 << 14)
def is_ordinary(name: Any) -> bool:
    """Whether a name is usable, and no sign of an envelope or a pair."""
    usable = type(name) is str and len(name) <= names.LONGEST and not name.startswith("\0")
    return usable and name not in FIRST_STEPS and names.folded(name) != "value"


def flat_record(payload: bytes) -> Record:
    """A message's scalars by their dotted names, with no envelope opened."""
    record: Record = {}
    with suppress(Unreadable):
        found = decode_json(payload)
        _flatten(found if isinstance(found, dict) else {"value": found}, "", record, {}, 0)
    return record


def _flatten(
    document: Mapping[Any, Any], prefix: str, own: Record, arrays: dict[str, list[Any]], depth: int
) -> None:
    if depth >= MAX_NESTING:
        raise too_deep()
    for name, value in document.items():
        path = f"{prefix}{name}"
        if len(path) > names.LONGEST or path.startswith("\0"):
            raise Unreadable(reasons.OVER_LIMIT, f"the name {reasons.quoted(path)} is not usable")
        kind = type(value)
        if kind is str or (kind is float and value == value):
            own[path] = value
        elif kind is list or kind is tuple:
            arrays[path] = value
        elif kind is not int and is_object(value):
            _flatten(value, path + ".", own, arrays, depth + 1)
        else:
            own[path] = cell(value)


def _limited(readings: list[Any]) -> list[Any]:
    if len(readings) > MAX_READINGS:
        raise Unreadable(reasons.OVER_LIMIT, f"more than {MAX_READINGS:,} readings in one message")
    return readings


def _within(outer: Record, inner: Record) -> Record:
    """A reading with what its message says of it. Its own time comes before the message's."""
    if any(names.time_rank(name) and not is_null(inner[name]) for name in inner):
        outer = {name: value for name, value in outer.items() if not names.time_rank(name)}
    return outer | inner
