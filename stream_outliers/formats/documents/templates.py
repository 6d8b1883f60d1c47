"""Reading many messages of one shape at once, by what the general way made of one of them.

The flattener is run on placeholders. Its records are then a template, with terms for cells, that
holds for each message that answers its questions alike. So no envelope is described twice.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from itertools import chain, repeat
from operator import attrgetter, eq, is_, itemgetter
from sys import getsizeof
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.formats.batches.builder import KafkaMetadata
from stream_outliers.formats.cells.columns import Column, distinct, take
from stream_outliers.formats.documents.records import Flattener
from stream_outliers.formats.placeholders import (
    Answer,
    Call,
    Member,
    Placeholder,
    Term,
    if_null,
    joined,
    term_of,
)
from stream_outliers.formats.reasons import Problem, Unreadable

Template = list[dict[str, Any]]  # records of terms and constants
Outcome = Template | Problem  # an empty template leaves the messages unread

FEWEST_ALIKE = 16  # fewer are read sooner one by one
_NUMBERS = frozenset({int, float, NoneType})
_TERM_BYTES = 500  # roughly, for a question or a cell


class Messages:
    """Typed messages of one shape, and each term's column over them."""

    def __init__(self, items: list[Any], positions: Ints, kafka: KafkaMetadata) -> None:
        self.items, self.positions, self._kafka = items, positions, kafka
        self._columns: dict[Term, list[Any]] = {}
        self._simplest: dict[Term, Term] = {}
        self._filled: dict[Term, bool] = {}

    def take(self, rows: Ints) -> "Messages":
        return Messages(take(self.items, rows), self.positions[rows], self._kafka)

    def column(self, term: Any) -> list[Any]:
        if not isinstance(term, Term):
            return [term] * len(self.items)
        if (term := self._simplified(term)) not in self._columns:
            self._columns[term] = list(self._cells(term))
        return self._columns[term]

    def numbers(self, term: Any) -> Floats | None:
        """With NaN for null. None if any cell is text."""
        term = self._simplified(term) if isinstance(term, Term) else term
        if isinstance(term, Term) and term.kinds <= _NUMBERS:
            return np.fromiter(self._cells(term), np.float64, len(self.items))
        cells = self.column(term)
        is_numeric = _NUMBERS.issuperset(map(type, cells))
        return np.fromiter(cells, np.float64, len(cells)) if is_numeric else None

    def by_answer(self, question: Term) -> list[tuple[Any, "Messages"]]:
        if isinstance(question, Call) and self._rules_out_blanks(question):
            return [(False, self)]
        answers = self.column(question)
        if answers.count(answers[0]) == len(answers):
            return [(answers[0], self)]
        return [(answer, self.take(rows)) for answer, rows in large_groups(answers)]

    def _cells(self, term: Term) -> Iterable[Any]:
        if isinstance(term, Call):
            if term.function is joined:
                with suppress(TypeError):
                    return list(map("".join, zip(*self._arguments(term), strict=False)))
            return map(term.function, *self._arguments(term))
        if term.path is None:
            return self._kafka.keys_at(self.positions)
        if isinstance(term.path, int):
            return map(itemgetter(term.path), self.items)
        parent, _, name = term.path.rpartition(".")
        owners = self.column(Member(parent)) if parent else self.items
        return map(attrgetter(name), owners) if name else owners

    def _arguments(self, call: Call) -> list[Iterable[Any]]:
        return [self.column(it) if isinstance(it, Term) else repeat(it) for it in call.arguments]

    def _simplified(self, term: Term) -> Term:
        """Without the calls that would change none of these messages' cells."""
        if isinstance(term, Member) or not term.keeps:
            return term
        if term not in self._simplest:
            first = self._simplified(term.arguments[0])
            is_idle = first.kinds <= term.keeps or self._is_kept(first, term)
            self._simplest[term] = first if is_idle else term
        return self._simplest[term]

    def _is_kept(self, term: Term, by: Call) -> bool:
        cells = self.column(term)
        if by.keeps.issuperset(map(type, cells)):
            return isinstance(term, Member) or all(map(eq, cells, cells))
        return bool(by.keeps_all and by.keeps_all(cells))

    def _rules_out_blanks(self, question: Call) -> bool:
        """Most questions are whether a cell is null or "", and one quick pass answers them all."""
        if (question.function, question.arguments[1:]) not in ((is_, (None,)), (eq, ("",))):
            return False
        if (term := self._simplified(question.arguments[0])) not in self._filled:
            self._filled[term] = all(self.column(term))
        return self._filled[term]


def large_groups(labels: list[Any]) -> list[tuple[Any, Ints]]:
    """The labels that enough rows have, each with those rows in order."""
    found, codes = distinct(labels)
    counts, order = np.bincount(codes), np.argsort(codes, kind="stable")
    ends = np.cumsum(counts)
    large = np.flatnonzero(counts >= FEWEST_ALIKE).tolist()
    return [(found[code], order[ends[code] - counts[code] : ends[code]]) for code in large]


class Part(NamedTuple):
    template: Template
    messages: Messages
    fault: Problem | None = None  # for which they are all rejected


class _Fork(NamedTuple):
    question: Term
    branches: dict[Any, "_Fork | Outcome"]  # by answer


class Templates:
    """The templates of one shape, at the ends of a tree of questions.

    `stand_in` makes the shape's document of placeholders, with its members in order or reversed,
    and without some. The `optional` ones are null in the messages that lack them.
    """

    def __init__(
        self,
        flattener: Flattener,
        stand_in: Callable[[Answer, bool, Set[Member]], Any],
        optional: Sequence[Member] = (),
    ) -> None:
        self._flattener, self._stand_in, self._optional = flattener, stand_in, optional
        self.is_sound = True  # unless a shape with no optional members might have done better
        self.forget()

    def forget(self) -> None:
        self._root: dict[Any, _Fork | Outcome] = {}
        self.bytes = 0

    def sort(self, messages: Messages) -> Iterator[Part]:
        """Messages that have few like them are in no part."""
        pending = [(self._root, None, messages)]
        while pending:
            branches, answer, alike = pending.pop()
            if answer not in branches:
                self._learn(alike.take(np.zeros(1, int)))
            if isinstance(step := branches[answer], _Fork):
                pending += [(step.branches, *each) for each in alike.by_answer(step.question)]
            elif isinstance(step, Problem):
                yield Part([], alike, step)
            elif step:
                yield Part(step, alike)

    def _learn(self, sample: Messages) -> None:
        answers, outcome = self._trace(sample)
        # A typed message forgets the order of its members, so nothing may rest on that.
        if (answers, outcome) != self._trace(sample, backwards=True):
            outcome = []
        if self._optional and not (outcome and self._holds_if_absent(sample, answers, outcome)):
            outcome, self.is_sound = [], False
        branches, answer = self._root, None
        for question, next_answer in answers.items():
            fork: Any = branches.setdefault(answer, _Fork(question, {}))
            branches, answer = fork.branches, next_answer
        branches[answer] = outcome
        cells = sum(map(len, outcome)) if isinstance(outcome, list) else 1
        self.bytes += _TERM_BYTES * (len(answers) + cells)
        self.bytes += sum(map(getsizeof, answers.values()))  # which may be a message's whole text

    def _holds_if_absent(
        self, sample: Messages, answers: dict[Term, Any], outcome: Outcome
    ) -> bool:
        """Whether the outcome holds with none of the optional members, and with each alone.

        Those that a question is about stay unless they are null, which is added to the answers.
        """
        asked, absent = set(chain.from_iterable(map(_members_in, answers))), set()
        for member in self._optional:
            question = if_null(member)
            if member not in asked or answers.setdefault(question, sample.column(question)[0]):
                absent.add(member)
        for lacking in (absent, *(absent - {member} for member in absent)):
            own_answers, own = self._trace(sample, absent=lacking)
            is_alike = _without(own, lacking) == _without(outcome, lacking)
            if not (is_alike and own_answers.items() <= answers.items()):
                return False
        return True

    def _trace(
        self, sample: Messages, backwards: bool = False, absent: Set[Member] = frozenset()
    ) -> tuple[dict[Term, Any], Outcome]:
        answers: dict[Term, Any] = {}

        def answer(question: Term) -> Any:
            return answers.setdefault(question, sample.column(question)[0])

        with suppress(Unreadable, TypeError):
            kafka_key: Any = Placeholder(Member(None), answer)
            document = self._stand_in(answer, backwards, absent)
            try:
                records = self._flattener.records(document, lambda: kafka_key)
            except Unreadable as error:
                return answers, Problem(error.reason, error.detail)
            template = [{name: term_of(record[name]) for name in record} for record in records]
            hash(tuple(tuple(record.values()) for record in template))  # as `column` will
            return answers, template
        return answers, []


def _members_in(term: Any) -> Iterable[Member]:
    if isinstance(term, Call):
        return chain.from_iterable(map(_members_in, term.arguments))
    return [term] if isinstance(term, Member) else []


def _without(outcome: Outcome, absent: Set[Member]) -> Outcome:
    """With no cell that is null if these members are."""

    def is_null(term: Any) -> bool:
        if isinstance(term, Call):
            return NoneType in term.keeps and is_null(term.arguments[0])
        return term is None or term in absent

    if isinstance(outcome, Problem):
        return outcome
    return [{name: it for name, it in record.items() if not is_null(it)} for record in outcome]


class Table(Mapping[str, Column]):
    """The parts' records as columns, in order of position. Many a column is never asked for."""

    def __init__(
        self, parts: list[Part], is_wanted: Callable[[str], bool], is_plain: Callable[[str], bool]
    ) -> None:
        records = [(record, part.messages) for part in parts for record in part.template]
        positions = np.concatenate(
            [np.zeros(0, np.int64), *(each.positions for _, each in records)]
        )
        order = np.argsort(positions, kind="stable")
        self.positions, rows, start = positions[order], np.empty_like(order), 0
        rows[order] = np.arange(len(order))
        self._pieces: dict[str, list[tuple[Ints, Messages, Any]]] = {}
        for record, messages in records:
            own, start = rows[start : start + len(messages.items)], start + len(messages.items)
            for name in filter(is_wanted, record):
                self._pieces.setdefault(name, []).append((own, messages, record[name]))
        self._is_plain = is_plain

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._pieces))

    def __len__(self) -> int:
        return len(self._pieces)

    def __contains__(self, name: object) -> bool:
        return name in self._pieces

    def __getitem__(self, name: str) -> Column:
        length = len(self.positions)
        if self._is_plain(name):  # as numbers, a column that is mostly empty costs little
            numbers = np.full(length, np.nan)
            for rows, messages, term in self._pieces[name]:
                if (piece := messages.numbers(term)) is None:
                    break
                numbers[rows] = piece
            else:
                return numbers
        pieces = [(rows, messages.column(term)) for rows, messages, term in self._pieces[name]]
        if len(pieces[0][0]) == length:
            return pieces[0][1]
        column = np.empty(length, object)
        for rows, cells in pieces:
            column[rows] = np.fromiter(cells, object, len(cells))
        return column.tolist()
