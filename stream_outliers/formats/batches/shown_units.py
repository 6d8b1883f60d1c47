"""The unit in which each key's field has come so far, where no setting names one."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

from stream_outliers.formats.cells import units
from stream_outliers.formats.reasons import AMBIGUOUS_NUMBER, Problem

_MOST_REMEMBERED = 1 << 18
_split_name = re.compile(r"(.+) \(([a-zA-Zµμ°Ω\u2126%/²³]{1,16})\)").fullmatch
Series = tuple[str, str]  # a field and a key
# Given a test of names: the keys with such a field, each with when it last sent each of its fields.
LastSent = Callable[[Callable[[str], object]], Iterable[tuple[str | None, dict[str, int]]]]


@dataclass
class _Poll:
    """Its messages are read in parts, by their shapes, and so not in order."""

    parts: int = 0
    first_parts: dict[Series, int] = field(default_factory=dict)
    scattered: set[Series] = field(default_factory=set)  # over several parts
    earlier: dict[Series, str] = field(default_factory=dict)  # the units that it has changed
    has_new_field: bool = False  # whose bare numbers an earlier part may have passed over


class ShownUnits:
    """Numbers stay as they were sent, unless a field's name can say what they were converted to.

    So nothing is silently rescaled if all this is forgotten, and the names can bring it back.
    """

    def __init__(self) -> None:
        self._units: dict[Series, str] = {}  # the least recently used first
        self._poll: _Poll | None = None
        self.fields: set[str] = set()

    def doubt(self, name: str, key: str, unit: str) -> Problem | None:
        """Why a field that must keep its name cannot take a cell in this unit."""
        shown = self._units.get((name, key), unit)
        self._note((name, key), shown)
        if units.symbol(unit) == units.symbol(shown):
            return None
        advice = f"say which to convert to, such as --units NAME={shown}"
        return Problem(AMBIGUOUS_NUMBER, f"it is in {unit}, but was in {shown} before; {advice}")

    def placed(self, name: str, key: str, number: float, unit: str) -> tuple[str, float | Problem]:
        """The field that a number belongs in, and its value there. Zero needs no unit."""
        shown = self._units.get((name, key), "")
        if unit and not (shown and units.unprefixed(shown) == units.unprefixed(unit)):
            shown = units.first_choice(unit)
        elif not unit and number:
            shown = ""
        self._note((name, key), shown)
        if not shown:
            return name, number
        return f"{name} ({units.symbol(shown)})", units.rescaled(number, unit or shown, shown)

    def recall(self, last_sent: LastSent) -> None:
        """Go on in the fields that restored keys have, which would otherwise seem to stop."""
        self._undo()
        for key, turns in last_sent(_split_name):
            for own in sorted(turns, key=turns.__getitem__):
                if (parts := _split_name(own)) and _can_be_shown(parts[2]):
                    is_bare = turns.get(parts[1], -1) >= turns[own]
                    self._note((parts[1], key or ""), "" if is_bare else parts[2])

    def go_on_from(self, other: "ShownUnits") -> None:
        """For a reader that takes another's place."""
        other._undo()
        self._units, self.fields = other._units, other.fields

    def start_poll(self) -> None:
        self._undo()  # one that failed is read again
        self._poll = _Poll()

    def start_part(self) -> None:
        if self._poll:
            self._poll.parts += 1

    def end_poll(self) -> bool:
        """False if the order of its parts may have mattered. It must then be read anew."""
        poll = self._poll
        if poll and poll.parts > 1 and (poll.has_new_field or poll.scattered & poll.earlier.keys()):
            self._undo()
            return False
        self._poll = None
        return True

    def _undo(self) -> None:
        poll, self._poll = self._poll, None
        for series, unit in poll.earlier.items() if poll else ():
            self._note(series, unit)

    def _note(self, series: Series, unit: str) -> None:
        earlier = self._units.pop(series, "")
        if poll := self._poll:
            if poll.first_parts.setdefault(series, poll.parts) != poll.parts:
                poll.scattered.add(series)
            if earlier != unit:
                poll.earlier.setdefault(series, earlier)
                poll.has_new_field |= series[0] not in self.fields
        if unit:
            self._units[series] = unit
            self.fields.add(series[0])
        if max(len(self._units), len(self.fields)) > _MOST_REMEMBERED:
            self._units = dict(islice(self._units.items(), len(self._units) // 2, None))
            self.fields = {name for name, _ in self._units}


def _can_be_shown(symbol: str) -> bool:
    """Senders put brackets in names too."""
    return units.known_unit(symbol) is not None and (
        units.symbol(units.first_choice(symbol)) == symbol
    )
