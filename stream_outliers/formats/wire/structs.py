"""A msgspec type for the documents that are like a sample, and placeholders for its members."""

import re
import sys
from abc import ABC
from collections.abc import Callable, Set
from contextlib import suppress
from copy import copy
from datetime import date, time
from decimal import Decimal
from functools import reduce
from operator import or_
from types import NoneType
from typing import Annotated, Any
from uuid import UUID

import msgspec
from msgspec import Meta

from stream_outliers.formats.documents import connect
from stream_outliers.formats.documents.opening import envelopes_like
from stream_outliers.formats.documents.records import is_ordinary
from stream_outliers.formats.placeholders import UNREAD, Answer, Call, Member, Placeholder, if_null
from stream_outliers.formats.reasons import MAX_NESTING, Unreadable
from stream_outliers.formats.roles import Roles
from stream_outliers.formats.wire.decoders import Decoder
from stream_outliers.formats.wire.json_text import decode_json
from stream_outliers.formats.wire.learned_json import INTEGER, is_nameable

_CONSTRAINED: dict[type, Any] = {
    int: INTEGER,
    float: Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)],
}
_VERBATIM = "schema"  # Kafka Connect's is long, and seldom changes, so it is compared as bytes
_SCHEMA_FIRST = re.compile(rb'\s*\{\s*"schema"\s*:\s*(?=\{)')
_NEXT_NAME = re.compile(rb'\s*,\s*"')
_MOST_MEMBERS, _MOST_OPTIONAL = 1024, 32
_LONGEST_SKIMMED = sys.int_info.default_max_str_digits  # skipping would pass a number too long


class _Logical(ABC):  # noqa: B024
    """The further scalars of Avro and Protobuf."""


for _kind in (date, time, Decimal, UUID, bytes):
    _Logical.register(_kind)


def _kinds_like(scalar: Any) -> frozenset[type]:
    """The types that a shape takes in this scalar's place."""
    for kinds in (str,), (bool,), (int, float), (_Logical,):
        if isinstance(scalar, kinds):
            return frozenset({*kinds, NoneType})
    return frozenset({str, bool, int, float, NoneType})


class _United(dict[str, Any]):
    """An object of several samples."""

    optional: Set[str]  # the names that some lack


class _Skimmed(dict[str, Any]):
    """The only members of an object that are read."""


def united(sample: Any, other: Any) -> Any:
    """A sample whose type takes the likes of both. Raises ValueError if they differ too much."""
    both = _united(sample, other)
    if _count_optional(both) > _MOST_OPTIONAL:  # each costs every message time
        raise ValueError("too many optional members")
    return both


def _united(one: Any, other: Any) -> Any:
    if one is None or other is None:
        return other if one is None else one
    if _structure(one) != _structure(other):
        raise ValueError("another structure")
    if not isinstance(one, dict):
        return one
    both = _United(other | one)
    both.optional = (one.keys() ^ other.keys()).union(*map(_optional_in, (one, other)))
    if any(isinstance(both[name], list) or not is_ordinary(name) for name in both.optional):
        raise ValueError("a member whose absence has a meaning")
    for name in (one.keys() & other.keys()) - {_VERBATIM}:
        both[name] = _united(one[name], other[name])
    return both


def _structure(value: Any) -> tuple[bool, int | None]:
    return isinstance(value, dict), len(value) if isinstance(value, list) else None


def _optional_in(value: Any) -> Set[str]:
    return value.optional if isinstance(value, _United) else frozenset()


def _count_optional(value: Any) -> int:
    inner = map(_count_optional, value.values()) if isinstance(value, _United) else ()
    return len(_optional_in(value)) + sum(inner)


def _skimmed(sample: Any, roles: Roles) -> Any:
    """Without what its envelope never reads. The sample itself if there is nothing such."""
    for envelope in envelopes_like(sample)[:1] if isinstance(sample, dict) else ():
        with suppress(Unreadable):
            if envelope.decode and envelope.decode(sample, roles) is None:
                break
        changed = {
            name: _Skimmed({member: sample[name][member] for member in read})
            for name, read in envelope.skimmed
            if name in sample
            and isinstance(members := sample[name] or {}, dict)
            and members.keys() >= set(read)
            and not any(name in path or "*" in path for path in roles.mentioned)
        }
        if (inner := _skimmed(body := sample.get(envelope.body), roles)) is not body:
            changed[envelope.body] = inner
        if changed:
            (sample := copy(sample)).update(changed)
    return sample


class Struct:
    """Of a document, or of the JSON `text` that gave it. Raises ValueError if it has no type.

    `decode` makes a typed message of such a document, or of such text.
    """

    def __init__(self, sample: Any, text: bytes, roles: Roles) -> None:
        self._is_text, self._room, head = bool(text), _MOST_MEMBERS, _through_schema(text)
        self.optional: list[Member] = []  # null where a message lacks them
        may_skim = text and len(text) - len(head) < _LONGEST_SKIMMED // 2
        self._sample = _skimmed(sample, roles) if may_skim else sample
        kind = self._type_of(self._sample, "", 0)
        self.decode: Callable[[Any], Any] = lambda document: msgspec.convert(document, kind)
        if text:
            self.decode = self._text_decoder(kind, head, is_skimmed=self._sample is not sample)

    def _text_decoder(self, kind: Any, head: bytes, *, is_skimmed: bool) -> Decoder:
        whole = rest = msgspec.json.Decoder(kind).decode
        if head:
            at = next(at for at, name, _ in _members(self._sample, "") if name == _VERBATIM)
            as_sample = at, msgspec.Raw, msgspec.field(name=_VERBATIM, default=b"")
            kind = msgspec.defstruct("Rest", [as_sample], bases=(kind,), kw_only=True)
            rest = msgspec.json.Decoder(kind).decode

        def decode(text: bytes) -> Any:
            read = whole
            if head and text.startswith(head):  # comparing it is quicker than skipping it
                read, text = rest, b'{"' + text[len(head) :]
            if is_skimmed and len(text) > _LONGEST_SKIMMED:
                raise ValueError("too long")
            return read(text.decode() if is_skimmed else text)  # skipping would pass any bytes

        return decode if head or is_skimmed else whole

    def stand_in(self, answer: Answer, backwards: bool, absent: Set[Member]) -> Any:
        def of(value: Any, path: str) -> Any:
            if not isinstance(value, dict | list):
                return Placeholder(_member(path, value), answer)
            unread = Placeholder(UNREAD, answer)
            members: list[tuple[Any, Any]] = [("", unread)] if type(value) is _Skimmed else []
            for at, name, item in _members(value, path):
                if _member(at, item) in absent:
                    continue
                if self._is_verbatim(name, item):
                    text = answer(Call(bytes, (Member(at),)))
                    members.append((name, decode_json(text) if text else item))
                elif type(item) is _Skimmed and not item:
                    members.append((name, unread))
                elif isinstance(item, dict) and answer(if_null(Member(at))):
                    members.append((name, None))
                else:
                    members.append((name, of(item, at)))
            if isinstance(value, list):
                return [item for _, item in members]
            kind = connect.Described if isinstance(value, connect.Described) else dict
            return kind(reversed(members) if backwards else members)

        return of(self._sample, "")

    def _is_verbatim(self, name: Any, value: Any) -> bool:
        return self._is_text and name == _VERBATIM and isinstance(value, dict)

    def _type_of(self, value: Any, path: str, depth: int) -> Any:
        self._room -= 1
        if self._room < 0 or depth > MAX_NESTING:
            raise ValueError("too large")
        if not isinstance(value, dict | list):
            return reduce(or_, (_CONSTRAINED.get(kind, kind) for kind in _kinds_like(value)))
        is_array, members = isinstance(value, list), []
        for at, name, item in _members(value, path):
            if not (is_array or is_nameable(name)):
                raise ValueError("not a name")
            kind: Any = msgspec.Raw
            if not self._is_verbatim(name, item):
                kind = self._type_of(item, at, depth + 1)
                kind = kind | None if isinstance(item, dict) else kind
            field = msgspec.field(name=str(name))
            if name in _optional_in(value):
                field = msgspec.field(name=name, default=None)
                self.optional.append(_member(at, item))
            members.append((at.rpartition(".")[2], kind, field))
        is_whole = type(value) is not _Skimmed
        return msgspec.defstruct(
            "Shape",
            members,
            array_like=is_array,
            forbid_unknown_fields=is_whole,
            kw_only=True,
            gc=False,
        )


def _members(value: dict[Any, Any] | list[Any], path: str) -> list[tuple[str, Any, Any]]:
    """Each with its path of attributes and its name."""
    named = value.items() if isinstance(value, dict) else enumerate(value)
    return [(f"{path}._{index}".lstrip("."), *each) for index, each in enumerate(named)]


def _member(path: str, value: Any) -> Member:
    return Member(path) if isinstance(value, dict | list) else Member(path, _kinds_like(value))


def _through_schema(text: bytes) -> bytes:
    """A message as far as its second name, if its schema comes first."""
    if start := _SCHEMA_FIRST.match(text):
        head = start[0] + msgspec.json.decode(text, type=dict[str, msgspec.Raw])[_VERBATIM]
        if text.startswith(head) and (gap := _NEXT_NAME.match(text, len(head))):
            return head + gap[0]
    return b""
