"""The fast way through envelopes, arrays and binary formats: a type for each shape that recurs.

A shape is a message's names, its nesting, its arrays' lengths and roughly its scalars' types. It
only saves time: a message that fits none is left for the general way.
"""

import re
import sys
from abc import ABC
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from functools import reduce
from itertools import chain, compress, repeat
from operator import attrgetter, is_, or_
from random import Random
from types import NoneType
from typing import Annotated, Any
from uuid import UUID, uuid4

import msgspec
import numpy as np
from msgspec import Meta

from stream_outliers.arrays import Ints
from stream_outliers.formats.batches.builder import KafkaMetadata
from stream_outliers.formats.cells.columns import take
from stream_outliers.formats.documents.records import Flattener
from stream_outliers.formats.documents.templates import (
    FEWEST_ALIKE,
    Answer,
    Messages,
    Part,
    Templates,
    large_groups,
)
from stream_outliers.formats.placeholders import Call, Member, Placeholder
from stream_outliers.formats.reasons import MAX_NESTING, Unreadable
from stream_outliers.formats.wire.decoders import Decoder, Steps
from stream_outliers.formats.wire.json_text import decode_json
from stream_outliers.formats.wire.learned_json import INTEGER, fit, is_nameable

_CONSTRAINED: dict[type, Any] = {
    int: INTEGER,
    float: Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)],
}
_VERBATIM = "schema"  # Kafka Connect's is long, and seldom changes, so it is compared as bytes
_SCHEMA_FIRST = re.compile(rb'\s*\{\s*"schema"\s*:\s*(?=\{)')
_SAME = f'"{uuid4()}"'.encode()  # stands for the sample's schema; no message can hold it
_ALL_BUT_OUTLINE = bytes(set(range(256)) - set(b"{}[],"))
_MOST_MEMBERS, _MOST_OUTLINES, _MOST_OF_AN_OUTLINE = 1024, 256, 6
_LONGEST = 1 << 16  # bytes; shapes and templates keep parts of messages
_MOST_TEMPLATE_BYTES = 1 << 25  # of all shapes together
_USUAL_SHARE, _PROBES = 0.6, 32
_LESSON, _MOST_CREDIT = 256, 32 * 256  # in messages read; making a type costs about so many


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


def outlines(payloads: Sequence[bytes]) -> list[bytes]:
    """Of text. Messages of one shape mostly have one outline, which is quick to find."""
    return list(map(bytes.translate, payloads, repeat(None), repeat(_ALL_BUT_OUTLINE)))


class Shape:
    """Of JSON `text`, or of what `decoder` gives. Raises ValueError if the sample has no type."""

    def __init__(
        self, sample: Any, text: bytes, decoder: Decoder | None, flattener: Flattener
    ) -> None:
        self.from_payload: Decoder
        self.from_item: tuple[Any, ...]  # a function of the text or the document, and its options
        if isinstance(decoder, Steps):  # one shape takes all, and its templates tell them apart
            self.from_payload, self.from_item = decoder.parse, (decoder.parse,)
            self.templates = Templates(
                flattener, lambda answer, _: decoder.read(Placeholder(Member(""), answer))
            )
            return
        self._is_text, self._room = not decoder, _MOST_MEMBERS
        kind = self._type_of(sample, 0)
        if decoder:
            self.from_payload = lambda payload: msgspec.convert(decoder(payload), kind)
            self.from_item = msgspec.convert, kind
        else:
            self.from_payload = _sparing_schema(msgspec.json.Decoder(kind).decode, text)
            self.from_item = (self.from_payload,)
        self.templates = Templates(
            flattener, lambda answer, backwards: self._stand_in(sample, "", answer, backwards)
        )

    def _is_verbatim(self, name: Any, value: Any) -> bool:
        return self._is_text and name == _VERBATIM and isinstance(value, dict)

    def _type_of(self, value: Any, depth: int) -> Any:
        self._room -= 1
        if self._room < 0 or depth > MAX_NESTING:
            raise ValueError("too large")
        if not isinstance(value, dict | list):
            return reduce(or_, (_CONSTRAINED.get(kind, kind) for kind in _kinds_like(value)))
        is_array, members = isinstance(value, list), []
        for index, (name, item) in enumerate(_members(value)):
            if not (is_array or is_nameable(name)):
                raise ValueError("not a name")
            kind = msgspec.Raw if self._is_verbatim(name, item) else self._type_of(item, depth + 1)
            kind = kind | None if isinstance(item, dict) and kind is not msgspec.Raw else kind
            members.append((f"_{index}", kind, msgspec.field(name=str(name))))
        return msgspec.defstruct(
            "Shape", members, array_like=is_array, forbid_unknown_fields=True, gc=False
        )

    def _stand_in(self, value: Any, path: str, answer: Answer, backwards: bool) -> Any:
        if not isinstance(value, dict | list):
            return Placeholder(Member(path, _kinds_like(value)), answer)
        members = []
        for index, (name, item) in enumerate(_members(value)):
            at = f"{path}._{index}".lstrip(".")
            if self._is_verbatim(name, item):
                text = answer(Call(bytes, (Member(at),)))
                members.append((name, item if text == _SAME else decode_json(text)))
            elif isinstance(item, dict) and answer(Call(is_, (Member(at), None))):
                members.append((name, None))
            else:
                members.append((name, self._stand_in(item, at, answer, backwards)))
        if isinstance(value, list):
            return [item for _, item in members]
        return type(value)(reversed(members) if backwards else members)


Found = tuple[Shape, list[Any], Ints]  # the typed messages of a shape, and their positions


def _sparing_schema(decode: Decoder, sample: bytes) -> Decoder:
    """Comparing the sample's schema at the start of a message is quicker than skipping it."""
    if not (start := _SCHEMA_FIRST.match(sample)):
        return decode
    schema = msgspec.json.decode(sample, type=dict[str, msgspec.Raw])[_VERBATIM]
    head, short = start[0] + schema, start[0] + _SAME
    if not sample.startswith(head):  # it has two
        return decode
    return lambda text: decode(short + text[len(head) :] if text.startswith(head) else text)


def _members(value: dict[Any, Any] | list[Any]) -> Any:
    return value.items() if isinstance(value, dict) else enumerate(value)


class LearnedShapes:
    """Sorts a poll's messages by shape, and learns the shapes that many of them have.

    `outlines` tells apart at least the messages of different schemas. `decoder_for` gives the
    decoder of a message's format, which refuses or makes None of any other, or no decoder for JSON
    text. `is_taken` says whether another fast way is better for such text.
    """

    def __init__(
        self,
        flattener: Flattener,
        outlines: Callable[[Sequence[bytes]], list[bytes]],
        decoder_for: Callable[[bytes], Decoder | None],
        is_taken: Callable[[Any], object],
    ) -> None:
        self._flattener, self._is_taken = flattener, is_taken
        self._outlines, self._decoder_for = outlines, decoder_for
        self._shapes: dict[tuple[bytes, bool], list[Shape]] = {}
        self._usual: Shape | None = None  # if most messages have it, they need no sorting
        self._credit, self._chance = _MOST_CREDIT, Random(0)

    def sort(
        self, payloads: Sequence[Any], positions: Ints, kafka: KafkaMetadata
    ) -> tuple[list[Part], dict[int, Any]]:
        """Parts of the messages at these positions, and the documents that were decoded for it."""
        self._credit = min(self._credit + len(positions), _MOST_CREDIT)
        found: list[Found] = []
        documents: dict[int, Any] = {}
        texts = take(list(payloads), positions)
        if not all(texts) or max(map(len, texts)) > _LONGEST:
            is_usable = [0 < len(text or b"") <= _LONGEST for text in texts]
            positions, texts = positions[is_usable], list(compress(texts, is_usable))
        every = texts
        if self._usual:
            typed, taken, texts, positions = _offer(texts, positions, self._usual.from_payload)
            found.append((self._usual, typed, taken))
        groups = large_groups(self._outlines(texts))
        self._chance.shuffle(groups)  # or one that can never be learned might take all the credit
        for outline, rows in groups:
            items, places = take(texts, rows), positions[rows]
            try:
                decoder = self._decoder_for(items[0])
            except Unreadable:
                continue
            if decoder and not isinstance(decoder, Steps):
                items, places, _, _ = _offer(items, places, decoder)
                documents.update(zip(places.tolist(), items, strict=True))
            found += self._by_shape(outline, decoder, items, places)
        self._usual = _usual_among(found, every)
        parts = [
            part
            for shape, typed, taken in found
            if len(typed) >= FEWEST_ALIKE
            for part in shape.templates.sort(Messages(typed, taken, kafka))
        ]
        self._limit_templates()
        return parts, documents

    def _limit_templates(self) -> None:
        shapes = {self._usual, *chain.from_iterable(self._shapes.values())}
        templates = [shape.templates for shape in shapes if shape]
        while sum(each.bytes for each in templates) > _MOST_TEMPLATE_BYTES:
            max(templates, key=attrgetter("bytes")).forget()

    def _by_shape(
        self, outline: bytes, decoder: Decoder | None, items: list[Any], positions: Ints
    ) -> Iterator[Found]:
        kind = outline, not decoder
        known, taken_by = self._shapes.pop(kind, []), {}
        for turn in range(_MOST_OF_AN_OUTLINE):
            if len(items) < FEWEST_ALIKE:
                break
            sample = items[len(items) * (turn + 1) // (_MOST_OF_AN_OUTLINE + 1)]
            shape = known.pop(0) if known else self._learn(sample, decoder)
            if shape is None:
                continue
            typed, taken, items, positions = _offer(items, positions, *shape.from_item)
            taken_by[shape] = len(typed)
            yield shape, typed, taken
        # Each shape that a message does not fit costs it time, so the commonest come first.
        useful = [shape for shape in taken_by if taken_by[shape] > len(items) / 16]
        self._shapes[kind] = sorted(useful, key=taken_by.__getitem__, reverse=True) + known
        if len(self._shapes) > _MOST_OUTLINES:
            del self._shapes[next(iter(self._shapes))]

    def _learn(self, item: Any, decoder: Decoder | None) -> Shape | None:
        with suppress(Unreadable, ValueError, RecursionError):
            if self._credit >= _LESSON:
                sample, text = (item, b"") if decoder else (decode_json(item), item)
                is_another_ways = sample is None if decoder else self._is_taken(sample)
                if not is_another_ways:
                    self._credit -= _LESSON
                    return Shape(sample, text, decoder, self._flattener)
        return None


def _usual_among(found: list[Found], texts: list[bytes]) -> Shape | None:
    """The shape that most messages fit. Objects may be null, so a rarer shape may take more."""
    largest = sorted(found, key=lambda one: -len(one[1]))[:2]
    if not largest or len(largest[0][1]) <= _USUAL_SHARE * len(texts):
        return None
    if len(largest) == 1:
        return largest[0][0]
    probes = texts[:: len(texts) // _PROBES + 1]
    shapes = (shape for shape, _, _ in largest)
    return max(shapes, key=lambda shape: len(fit(shape.from_payload, probes)[0]))


def _offer(
    items: list[Any], positions: Ints, decode: Callable[..., Any], *options: Any
) -> tuple[list[Any], Ints, list[Any], Ints]:
    """What `decode` makes of the items that fit, their positions, the others, and theirs."""
    typed, misfits = fit(decode, items, *options)
    rows = np.array(misfits, np.int64)
    return typed, np.delete(positions, rows), take(items, rows), positions[rows]
