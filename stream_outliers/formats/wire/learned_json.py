"""The fast way through plain JSON: decoding straight into a type learned from recent messages.

It only saves time. A message gives the same columns here as it does once flattened, and
one that does not fit the type is left for that general way.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta

from stream_outliers.batch import MAX_FIELDS
from stream_outliers.formats.cells.columns import Column
from stream_outliers.formats.documents.records import Flattener
from stream_outliers.formats.names import folded
from stream_outliers.formats.roles import Roles
from stream_outliers.formats.wire.decoders import Sifted, fit

# An object's names, each with its members or the types of scalar seen there.
Tree: TypeAlias = dict[str, "Tree | frozenset[type]"]

_MISSES_BEFORE_LEARNING = 16
_LESSONS = 4  # in one call, as each costs as much as a thousand messages
_DEEPEST = 4
_LONGEST_NAME = 256
INTEGER = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_CONSTRAINED: dict[type, Any] = {
    int: INTEGER,
    # Tags and the like, none of which can be a number.
    list: Annotated[list[Annotated[str, Meta(pattern=r"^[A-Za-z_]")]], Meta(max_length=32)],
}


def is_nameable(name: Any) -> bool:
    """msgspec takes no quote, backslash or control character in a name."""
    return type(name) is str and name.isprintable() and not {*name} & {*'"\\'}


class LearnedDecoder:
    """Decodes the objects that have only the learned names, with the learned types."""

    def __init__(self, flattener: Flattener, roles: Roles) -> None:
        self._flattener, self._roles = flattener, roles
        self._exact = set(map(folded, (*roles.reading.key_names, *roles.reading.text_names)))
        self._tree: Tree = {}
        self._leaves: list[tuple[str, str, frozenset[type]]] = []
        self._decode: Callable[[Any], Any] | None = None
        self._misses, self._lessons_left = _MISSES_BEFORE_LEARNING, _LESSONS
        self._missed: set[str] = set()
        self._may_forget = True  # an odd sender must not displace the type of the others

    @property
    def is_blank(self) -> bool:
        return self._decode is None

    def decode(self, payloads: Sequence[bytes | None]) -> Sifted:
        fitting, misfits = (
            fit(payloads, self._decode) if self._decode else ([], np.arange(len(payloads)))
        )
        self._lessons_left, self._may_forget = _LESSONS, len(misfits) > len(fitting)
        return fitting, misfits

    def columns(self, fitting: list[Any]) -> dict[str, Column]:
        table: dict[str, Column] = {}
        numbers = [(name, at) for name, at, kinds in self._leaves if kinds == {float}]
        if numbers:
            # A message at a time, which visits each only once however many fields it has.
            cells = map(attrgetter(*(at for _, at in numbers)), fitting)
            flat = chain.from_iterable(cells) if len(numbers) > 1 else cells
            values = np.fromiter(flat, np.float64, len(fitting) * len(numbers))
            by_name = values.reshape(len(fitting), len(numbers)).T.copy()
            table = {name: column for (name, _), column in zip(numbers, by_name, strict=True)}
        for name, at, kinds in self._leaves:
            if bool in kinds:
                table[name] = [
                    ("true" if cell else "false") if type(cell) is bool else cell
                    for cell in map(attrgetter(at), fitting)
                ]
            elif kinds != {float}:
                table[name] = list(map(attrgetter(at), fitting))
        return table

    def learn(self, document: Any) -> None:
        """Take note of a message that did not fit. Now and then, make room for its like."""
        if type(document) is not dict or not self._lessons_left:
            return
        recurs = self.is_blank or self._missed.issuperset(document)  # one-off names only slow it
        self._missed = self._missed if len(self._missed) < 4 * MAX_FIELDS else set()
        self._missed.update(document)
        self._misses += 1
        if self._misses < _MISSES_BEFORE_LEARNING or not recurs:
            return
        self._misses = 0
        if not (own := self.plain_tree(document)):
            return
        self._lessons_left -= 1
        # Many names that this message lacks would slow down the decoding of its like.
        room = min(2 * len(list(_leaves(own))) + 32, MAX_FIELDS)
        for tree in (_union(self._tree, own), own)[: 1 + self._may_forget]:
            leaves = list(_leaves(tree))
            if len(leaves) <= room and self._flattener.is_plain(tree) and _are_distinct(leaves):
                self._tree = tree
                self._leaves = [
                    leaf
                    for leaf in leaves
                    if list not in leaf[2] and self._roles.is_wanted(leaf[0])
                ]
                self._decode = msgspec.json.Decoder(_struct(tree)).decode
                return

    def plain_tree(self, document: Any) -> Tree | None:
        """None if the message is not one for this way."""
        is_plain = type(document) is dict and self._flattener.is_plain(document)
        return self._tree_of(document, "", 0) if is_plain else None

    def _passes_over(self, name: str) -> bool:
        """Whether an array of words under this name has no bearing on any event."""
        mentioned = any(folded(other).startswith(folded(name)) for other in self._roles.mentioned)
        return not (mentioned or self._roles.identifies(name))

    def _tree_of(self, document: dict[str, Any], prefix: str, depth: int) -> Tree | None:
        tree: Tree = {}
        for name, value in document.items():
            kind = type(value)
            if len(prefix + name) > _LONGEST_NAME or not is_nameable(name):
                return None
            if kind is list:
                if not (_are_words(value) and self._passes_over(prefix + name)):
                    return None
                tree[name] = frozenset({list})
            elif kind is dict:
                members = depth < _DEEPEST and self._tree_of(value, f"{prefix}{name}.", depth + 1)
                if members is None or members is False:
                    return None
                tree[name] = members
            elif value is None:
                tree[name] = frozenset()
            else:
                # A long number that is a key must keep all its digits.
                exact = kind in (int, float) and folded(prefix + name) in self._exact
                tree[name] = frozenset({int, float} if exact else {float if kind is int else kind})
        return tree


def _union(old: Tree, new: Tree) -> Tree:
    tree = dict(old)
    for name, member in new.items():
        known = old.get(name)
        tree[name] = member
        if isinstance(member, dict) and isinstance(known, dict):
            tree[name] = _union(known, member)
        elif isinstance(member, frozenset) and isinstance(known, frozenset):
            kinds = known | member  # an array shares its place with nothing but null
            tree[name] = member if list in kinds and len(kinds) > 1 else kinds
    return tree


def _are_words(items: list[Any]) -> bool:
    try:
        msgspec.convert(items, _CONSTRAINED[list])
    except ValueError:
        return False
    return True


def _are_distinct(leaves: list[tuple[str, str, frozenset[type]]]) -> bool:
    """Whether no two members can come to have the same dotted name."""
    paths = [path for path, _, _ in leaves]
    arrays = tuple(path + "." for path, _, kinds in leaves if list in kinds)
    return len(set(paths)) == len(paths) and not any(path.startswith(arrays) for path in paths)


def _leaves(tree: Tree) -> Iterator[tuple[str, str, frozenset[type]]]:
    """Each scalar's dotted name, its path of attributes, and its types."""
    for index, (name, member) in enumerate(tree.items()):
        if isinstance(member, dict):
            for path, attributes, kinds in _leaves(member):
                yield f"{name}.{path}", f"_{index}.{attributes}", kinds
        else:
            yield name, f"_{index}", member


def _struct(tree: Tree) -> type:
    members = []
    for index, (name, member) in enumerate(tree.items()):
        kind: Any = None
        if isinstance(member, dict):
            kind = _struct(member)
            default = kind()
        else:
            default = None
            for scalar in member:
                kind |= _CONSTRAINED.get(scalar, scalar)
        members.append((f"_{index}", kind, msgspec.field(default=default, name=name)))
    return msgspec.defstruct("Message", members, forbid_unknown_fields=True, frozen=True, gc=False)
