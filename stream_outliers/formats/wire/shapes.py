"""The fast way through envelopes, arrays and binary formats: a type for each shape that recurs.

A shape is a message's names, its nesting, its arrays' lengths and roughly its scalars' types. It
only saves time: a message that fits none is left for the general way.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, repeat
from operator import attrgetter, length_hint
from random import Random
from typing import Any, NamedTuple

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.formats.batches.builder import KafkaMetadata
from stream_outliers.formats.cells.columns import take
from stream_outliers.formats.documents.reader import DocumentReader
from stream_outliers.formats.documents.templates import (
    FEWEST_ALIKE,
    Messages,
    Part,
    Templates,
    large_groups,
)
from stream_outliers.formats.reasons import Unreadable
from stream_outliers.formats.wire.decoders import Decoder, Format, Layout, Sifted, fit
from stream_outliers.formats.wire.json_text import decode_json
from stream_outliers.formats.wire.structs import Struct, united

_ALL_BUT_OUTLINE = bytes(set(range(256)) - set(b"{}[],"))
_MOST_OUTLINES, _MOST_OF_AN_OUTLINE = 256, 6
_LONGEST = 1 << 16  # bytes; shapes and templates keep parts of messages
_MOST_TEMPLATE_BYTES = 1 << 25  # of all shapes together
_USUAL_SHARE, _PROBES = 0.6, 32
_LESSON, _MOST_CREDIT = 256, 32 * 256  # in messages read; making a type costs about so many
_FEW_LEFT = 1 / 32  # for the general way; optional members would cost the others more
_MOST_PATIENCE = 1 << 18  # messages left, between two tries at a shape with optional members
_UNLEARNABLE = (Unreadable, ValueError, RecursionError)


def outlines(payloads: Sequence[bytes]) -> list[bytes]:
    """Of text. Messages of one shape mostly have one outline, which is quick to find."""
    return list(map(bytes.translate, payloads, repeat(None), repeat(_ALL_BUT_OUTLINE)))


@dataclass(eq=False)
class Shape:
    templates: Templates
    sift: Callable[[Sequence[Any]], Sifted]
    takes_payloads: bool = True  # or else their documents
    fewest: int = 0
    sample: Any = None  # of JSON text


class _Found(NamedTuple):
    shape: Shape
    typed: list[Any]
    positions: Ints


class _Pile:
    """Messages that have no shape yet. Those that get one move to `found`."""

    def __init__(self, items: list[Any], positions: Ints, found: list[_Found]) -> None:
        self.items, self.positions, self._found = items, positions, found

    def part(self, rows: Ints) -> "_Pile":
        return _Pile(take(self.items, rows), self.positions[rows], self._found)

    def offer(self, shape: Shape) -> int:
        """Returns how many fit. Too few stay where they are."""
        if len(self.items) < shape.fewest:
            return 0
        typed, misfits = shape.sift(self.items)
        if len(typed) < FEWEST_ALIKE:
            return len(typed)
        self._found.append(_Found(shape, typed, np.delete(self.positions, misfits)))
        self.items, self.positions = take(self.items, misfits), self.positions[misfits]
        return len(typed)

    def decode(self, decoder: Decoder) -> None:
        self.items, misfits = fit(self.items, decoder)
        self.positions = np.delete(self.positions, misfits)


class LearnedShapes:
    """Sorts a poll's messages by shape, and learns the shapes that many of them have.

    `outlines` tells apart at least the messages of different schemas. `is_taken` says whether
    another fast way is better for some JSON.
    """

    def __init__(
        self,
        documents: DocumentReader,
        outlines: Callable[[Sequence[bytes]], list[bytes]],
        format_of: Callable[[bytes], Format | None],
        is_taken: Callable[[Any], object],
    ) -> None:
        self._flattener, self._roles = documents.flattener, documents.roles
        self._outlines, self._format_of, self._is_taken = outlines, format_of, is_taken
        self._shapes: dict[tuple[bytes, str], list[Shape]] = {}
        self._usual: Shape | None = None  # if most messages have it, they need no sorting
        self._loose: Shape | None = None  # takes most of the others, as its members are optional
        self._credit, self._chance = _MOST_CREDIT, Random(0)
        self._wait, self._patience = 0, _LESSON

    def sort(
        self, payloads: list[Any], positions: Ints, kafka: KafkaMetadata
    ) -> tuple[list[Part], dict[int, Any]]:
        """Parts of the messages at these positions, and the documents that were decoded for it."""
        self._credit = min(self._credit + len(positions), _MOST_CREDIT)
        texts = payloads if len(positions) == len(payloads) else take(payloads, positions)
        sizes = np.fromiter(map(length_hint, texts), np.int64, len(texts))  # 0 for None
        if len(rows := np.flatnonzero((sizes > 0) & (sizes <= _LONGEST))) < len(texts):
            texts, positions = take(texts, rows), positions[rows]
        found: list[_Found] = []
        pile, documents = _Pile(texts, positions, found), dict[int, Any]()
        if self._usual:
            pile.offer(self._usual)
        self._offer_loose(pile)
        groups = large_groups(self._outlines(pile.items))
        self._chance.shuffle(groups)  # or one that can never be learned might take all the credit
        for outline, rows in groups:
            with suppress(Unreadable):
                documents |= self._by_format(outline, pile.part(rows))
        left = len(texts) - sum(len(one.typed) for one in found)
        if left >= max(FEWEST_ALIKE, _FEW_LEFT * len(texts)):
            taken = np.concatenate([positions[:0], *(one.positions for one in found)])
            self._unite(pile.part(np.flatnonzero(~np.isin(pile.positions, taken))))
        parts = [
            part
            for shape, typed, taken in found
            for part in shape.templates.sort(Messages(typed, taken, kafka))
        ]
        self._usual = _usual_among(found, texts)
        if self._loose and (self._loose is self._usual or not self._loose.templates.is_sound):
            self._loose = None
        self._limit_templates()
        return parts, documents

    def _offer_loose(self, pile: _Pile) -> None:
        if self._loose and (offered := len(pile.items)) >= FEWEST_ALIKE:
            taken = pile.offer(self._loose)
            self._loose = self._loose if taken > _USUAL_SHARE * offered else None

    def _unite(self, pile: _Pile) -> None:
        """Of messages that got no shape. They may never get one, so the tries grow rarer."""
        self._wait -= len(pile.items)
        if self._wait <= 0:
            self._wait, self._patience = self._patience, min(2 * self._patience, _MOST_PATIENCE)
            if shape := self._united(pile.items):
                self._loose = shape
                pile.offer(shape)

    def _united(self, texts: list[bytes]) -> Shape | None:
        """One shape for as many of some samples as can share it, and for those taken so far."""
        samples = []
        for text in self._chance.sample(texts, min(len(texts), _PROBES)):
            with suppress(*_UNLEARNABLE):
                if not (self._format_of(text) or self._is_taken(sample := decode_json(text))):
                    samples.append((sample, text))
        if not samples:
            return None
        sample, text = samples[0]
        earlier = [shape.sample for shape in (self._loose, self._usual) if shape]
        for other in [other for other, _ in samples] + earlier:
            with suppress(*_UNLEARNABLE):
                sample = united(sample, other)
        with suppress(*_UNLEARNABLE):
            return self._typed(sample, text)
        return None

    def _by_format(self, outline: bytes, pile: _Pile) -> dict[int, Any]:
        """Returns the documents that it had to decode."""
        if (ways := self._format_of(pile.items[0])) is None:
            self._by_shape((outline, "text"), pile, self._of_text)
            return {}
        layout, layout_like, decode = ways
        if layout:
            self._by_shape((outline, "schema"), pile, lambda _: self._laid_out(layout), turns=1)
        if layout_like:
            self._by_shape((outline, "line"), pile, lambda it: self._laid_out(layout_like(it)))
        if not decode:
            return {}
        pile.decode(decode)
        documents = dict(zip(pile.positions.tolist(), pile.items, strict=True))
        self._by_shape((outline, "document"), pile, self._of_document)
        return documents

    def _by_shape(
        self,
        kind: tuple[bytes, str],
        pile: _Pile,
        learn: Callable[[Any], Shape | None],
        turns: int = _MOST_OF_AN_OUTLINE,
    ) -> None:
        known, taken_by = self._shapes.pop(kind, []), {}
        for turn in range(turns):
            if len(pile.items) < FEWEST_ALIKE:
                break
            sample = pile.items[len(pile.items) * (turn + 1) // (turns + 1)]
            if shape := known.pop(0) if known else self._paid_for(learn, sample):
                taken_by[shape] = pile.offer(shape)
        # Each shape that a message does not fit costs it time, so the commonest come first.
        useful = [it for it in taken_by if turns == 1 or taken_by[it] > len(pile.items) / 16]
        self._shapes[kind] = sorted(useful, key=taken_by.__getitem__, reverse=True) + known
        if len(self._shapes) > _MOST_OUTLINES:
            del self._shapes[next(iter(self._shapes))]

    def _paid_for(self, learn: Callable[[Any], Shape | None], sample: Any) -> Shape | None:
        """A sample that is turned down before any type is made costs nothing."""
        if self._credit < _LESSON:
            return None
        try:
            if (shape := learn(sample)) is None:
                return None
        except Unreadable:
            return None
        except _UNLEARNABLE:
            shape = None
        self._credit -= _LESSON
        return shape

    def _laid_out(self, layout: Layout | None) -> Shape | None:
        if layout is None:
            return None
        templates = Templates(self._flattener, lambda answer, *_: layout.stand_in(answer))
        return Shape(templates, layout.sift, fewest=layout.fewest)

    def _of_text(self, text: bytes) -> Shape | None:
        return None if self._is_taken(sample := decode_json(text)) else self._typed(sample, text)

    def _typed(self, sample: Any, text: bytes) -> Shape:
        struct = Struct(sample, text, self._roles)
        templates = Templates(self._flattener, struct.stand_in, struct.optional)
        return Shape(templates, lambda texts: fit(texts, struct.decode), sample=sample)

    def _of_document(self, document: Any) -> Shape | None:
        if document is None:
            return None
        struct = Struct(document, b"", self._roles)
        templates = Templates(self._flattener, struct.stand_in)
        return Shape(templates, lambda items: fit(items, struct.decode), takes_payloads=False)

    def _limit_templates(self) -> None:
        shapes = {self._usual, self._loose, *chain.from_iterable(self._shapes.values())}
        templates = [shape.templates for shape in shapes if shape]
        while sum(each.bytes for each in templates) > _MOST_TEMPLATE_BYTES:
            max(templates, key=attrgetter("bytes")).forget()


def _usual_among(found: list[_Found], texts: list[bytes]) -> Shape | None:
    """The shape that most messages fit. Objects may be null, so a rarer shape may take more."""
    found = [one for one in found if one.shape.takes_payloads and one.shape.templates.is_sound]
    largest = sorted(found, key=lambda one: -len(one.typed))[:2]
    if not largest or len(largest[0].typed) <= _USUAL_SHARE * len(texts):
        return None
    if len(largest) == 1:
        return largest[0].shape
    probes = texts[:: len(texts) // _PROBES + 1]
    return max((one.shape for one in largest), key=lambda it: len(it.sift(probes)[0]))
