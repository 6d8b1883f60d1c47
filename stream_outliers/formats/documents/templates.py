"""Reading many messages of one shape at once, by what the general way made of one of them.

The flattener is run on placeholders. Its records are then a template, with terms for cells, that
holds for each message that answers its questions alike. So no envelope is described twice.
"""

from array import array
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from operator import attrgetter, eq
from sys import getsizeof
from typing import Any, NamedTuple

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.formats.batches.builder import KafkaMetadata
from stream_outliers.formats.cells.columns import Column, distinct, take
from stream_outliers.formats.documents.records import Flattener
from stream_outliers.formats.placeholders import Call, Member, Placeholder, Term, term_of
from stream_outliers.formats.reasons import Problem, Unreadable

Template = list[dict[str, Any]]  # records of terms and constants
Outcome = Template | Problem  # an empty template leaves the messages unread
Answer = Callable[[Term], Any]

FEWEST_ALIKE = 16  # fewer are read sooner one by one
_TERM_BYTES = 500  # roughly, for a question or a cell


class Messages:
    """Typed messages of one shape, and each term's column over them."""

    def __init__(self, items: list[Any], positions: Ints, kafka: KafkaMetadata) -> None:
        self.items, self.positions, self._kafka = items, positions, kafka
        self._columns: dict[Term, list[Any]] = {}

    def take(self, rows: Ints) -> "Messages":
        return Messages(take(self.items, rows), self.positions[rows], self._kafka)

    def column(self, term: Any) -> list[Any]:
        if not isinstance(term, Term):
            return [term] * len(self.items)
        if (column := self._columns.get(term)) is None:
            column = self._columns[term] = self._evaluate(term)
        return column

    def _evaluate(self, term: Term) -> list[Any]:
        if isinstance(term, Member):
            if term.path is None:
                return self._kafka.keys_at(self.positions)
            parent, _, name = term.path.rpartition(".")
            return list(map(attrgetter(name), self.column(Member(parent)))) if name else self.items
        if term.keeps and self._is_among(term.keeps, term.arguments[0]):
            return self.column(term.arguments[0])
        each = (
            self.column(one) if isinstance(one, Term) else repeat(one) for one in term.arguments
        )
        return list(map(term.function, *each))

    def _is_among(self, kinds: frozenset[type], term: Term) -> bool:
        """Whether each cell has one of these types, and none is NaN, as a member never is."""
        if isinstance(term, Member):
            return term.kinds <= kinds or kinds.issuperset(self.column(Call(type, (term,))))
        cells = self.column(term)
        return kinds.issuperset(map(type, cells)) and all(map(eq, cells, cells))

    def by_answer(self, question: Term) -> list[tuple[Any, "Messages"]]:
        answers = self.column(question)
        if answers.count(answers[0]) == len(answers):
            return [(answers[0], self)]
        return [(answer, self.take(rows)) for answer, rows in large_groups(answers)]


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

    `stand_in` makes the shape's document of placeholders, with its members in order or reversed.
    """

    def __init__(self, flattener: Flattener, stand_in: Callable[[Answer, bool], Any]) -> None:
        self._flattener, self._stand_in = flattener, stand_in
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
        answers, outcome = self._trace(sample, False)
        # A typed message forgets the order of its members, so nothing may rest on that.
        if (answers, outcome) != self._trace(sample, True):
            outcome = []
        branches, answer = self._root, None
        for question, next_answer in answers.items():
            fork: Any = branches.setdefault(answer, _Fork(question, {}))
            branches, answer = fork.branches, next_answer
        branches[answer] = outcome
        cells = sum(map(len, outcome)) if isinstance(outcome, list) else 1
        self.bytes += _TERM_BYTES * (len(answers) + cells)
        self.bytes += sum(map(getsizeof, answers.values()))  # which may be a message's whole text

    def _trace(self, sample: Messages, backwards: bool) -> tuple[dict[Term, Any], Outcome]:
        answers: dict[Term, Any] = {}

        def answer(question: Term) -> Any:
            return answers.setdefault(question, sample.column(question)[0])

        with suppress(Unreadable, TypeError):
            kafka_key: Any = Placeholder(Member(None), answer)
            document = self._stand_in(answer, backwards)
            try:
                records = self._flattener.records(document, lambda: kafka_key)
            except Unreadable as error:
                return answers, Problem(error.reason, error.detail)
            template = [{name: term_of(record[name]) for name in record} for record in records]
            hash(tuple(tuple(record.values()) for record in template))  # as `column` will
            return answers, template
        return answers, []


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
        pieces = [(rows, messages.column(term)) for rows, messages, term in self._pieces[name]]
        length = len(self.positions)
        if self._is_plain(name):
            with suppress(TypeError):  # as numbers, a column that is mostly empty costs little
                numbers = np.full(length, np.nan)
                for rows, cells in pieces:
                    numbers[rows] = array("d", cells)
                return numbers
        if len(pieces[0][0]) == length:
            return pieces[0][1]
        column = np.empty(length, object)
        for rows, cells in pieces:
            column[rows] = np.fromiter(cells, object, len(cells))
        return column.tolist()
