"""Stand-ins for a message's scalars, with which the general way is run once for many messages.

Code that only moves a scalar about needs no change. Code that asks about one, with `isinstance`, a
comparison or a method, gets the answer for one sample message, and the question is noted: the
result then holds for all messages that give the same answers. `type()` and `is` cannot be noticed,
so use `is_null`, and `apply` to compute with a scalar without making its value a question.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Kinds = frozenset[type]
_ANY: Kinds = frozenset({object})


class Member(NamedTuple):
    """A scalar of a typed message, by its path of attributes or index. None is the Kafka key."""

    path: str | int | None
    kinds: Kinds = _ANY  # the types that it can have, if known; it is never NaN


class Call(NamedTuple):
    """All but the first two members only save time."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]  # terms and constants
    kinds: Kinds = _ANY  # as for a member
    keeps: Kinds = frozenset()  # a first argument of these types, NaN aside, is the result
    keeps_all: Callable[[list[Any]], bool] | None = None  # a quick sign that a whole column is


Term = Member | Call
Answer = Callable[[Term], Any]  # gives a term's value in the sample
# Of what was skipped. It cannot be hashed, so to ask about it or to keep it raises TypeError.
UNREAD = Member([])  # type: ignore[arg-type]


def _operation(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: apply(function, *operands)


def _comparison(function: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    return lambda self, other: self.answer(apply(function, self, other).term)


class Placeholder:
    """What is not defined here raises TypeError."""

    __slots__ = ("answer", "term")

    def __init__(self, term: Term, answer: Answer) -> None:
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


def apply(function: Callable[..., Any], *arguments: Any, **hints: Any) -> Any:
    """`function(*arguments)`, or a placeholder for that `Call`. The function must not raise."""
    for argument in arguments:
        if type(argument) is Placeholder:
            term = Call(function, tuple(map(term_of, arguments)), **hints)
            return Placeholder(term, argument.answer)
    return function(*arguments)


def joined(*parts: Any) -> str:
    """For `apply`, which joins columns of text sooner than any other function could."""
    return "".join(map(str, parts))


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
    return value.answer(if_null(value.term)) if type(value) is Placeholder else value is None


def if_null(term: Term) -> Call:
    return Call(operator.is_, (term, None))


def is_object(value: Any) -> bool:
    """Unlike `isinstance`, this does not make a scalar's type a question."""
    kind = type(value)
    return kind is dict or (kind is not Placeholder and isinstance(value, Mapping))
