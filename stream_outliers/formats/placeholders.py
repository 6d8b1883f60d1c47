"""Stand-ins for a message's scalars, with which the general way is run once for many messages.

Code that only moves a scalar about needs no change. Code that asks about one, with `isinstance`, a
comparison or a method, gets the answer for one sample message, and the question is noted: the
result then holds for all messages that give the same answers. `type()` and `is` cannot be noticed,
so use `is_null`, and `apply` to compute with a scalar without making its value a question.
"""

import operator
from collections.abc import Callable, Mapping
from types import NoneType
from typing import Any, NamedTuple


class Member(NamedTuple):
    """A scalar, by its path of attributes in a typed message. None is the Kafka key."""

    path: str | None
    kinds: frozenset[type] = frozenset({object})  # the types that it can have, if known


class Call(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]  # terms and constants
    keeps: frozenset[type] = (
        frozenset()
    )  # a first argument of these types, NaN aside, is the result


Term = Member | Call


def _operation(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: apply(function, *operands)


def _comparison(function: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    return lambda self, other: self.answer(apply(function, self, other).term)


class Placeholder:
    """`answer` gives a term's value in the sample. What is not defined here raises TypeError."""

    __slots__ = ("answer", "term")

    def __init__(self, term: Term, answer: Callable[[Term], Any]) -> None:
        self.term, self.answer = term, answer

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # which `isinstance` falls back on
        return self.answer(Call(type, (self.term,)))

    def __bool__(self) -> bool:
        return bool(self.answer(Call(operator.truth, (self.term,))))

    def __getattr__(self, name: str) -> Any:
        return getattr(known(self), name)

    def __str__(self) -> str:
        return str(known(self))

    def __repr__(self) -> str:
        return repr(known(self))

    __eq__, __lt__, __gt__ = map(_comparison, (operator.eq, operator.lt, operator.gt))
    __add__ = __radd__ = _operation(operator.add)  # of numbers
    __abs__ = _operation(abs)


def apply(
    function: Callable[..., Any], *arguments: Any, keeps: frozenset[type] = frozenset()
) -> Any:
    """`function(*arguments)`, or a placeholder for it. The function must not raise."""
    for argument in arguments:
        if type(argument) is Placeholder:
            return Placeholder(
                Call(function, tuple(map(term_of, arguments)), keeps), argument.answer
            )
    return function(*arguments)


def attempt(function: Callable[[Any], Any], value: Any) -> Any:
    """As `apply`, for a function that may raise. Such messages are left to the general way."""
    if type(value) is not Placeholder:
        return function(value)
    if is_null(result := apply(_or_none, function, value)):
        raise TypeError("it failed on the sample")
    return result


def _or_none(function: Callable[[Any], Any], value: Any) -> Any:
    try:
        return function(value)
    except Exception:
        return None


def term_of(value: Any) -> Any:
    return value.term if type(value) is Placeholder else value


def known(value: Any) -> Any:
    """The value itself. Messages in which it differs are then read apart."""
    if type(value) is not Placeholder:
        return value
    if not isinstance(value, str | int):  # 0.0 equals -0.0
        value.answer(Call(repr, (value.term,)))
    return value.answer(value.term)


def is_null(value: Any) -> bool:
    return isinstance(value, NoneType)


def is_object(value: Any) -> bool:
    """Unlike `isinstance`, this does not make a scalar's type a question."""
    kind = type(value)
    return kind is dict or (kind is not Placeholder and isinstance(value, Mapping))
