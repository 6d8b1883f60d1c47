"""The unit in which each key's field has come so far, where no setting names one."""

import json
from dataclasses import dataclass, field
from itertools import islice

from stream_outliers.formats.cells import units
from stream_outliers.formats.reasons import AMBIGUOUS_NUMBER, Problem

_MOST_REMEMBERED = 1 << 18
Sender = tuple[int, str]  # a partition and a key, since state follows its partition
Series = tuple[str, bool, Sender]  # a field, whether it must keep its name, and whose it is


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

    So nothing is silently rescaled if all this is forgotten.
    """

    def __init__(self) -> None:
        self._units: dict[Series, str] = {}  # the least recently used first
        self._poll: _Poll | None = None
        self.fields: set[str] = set()

    def doubt(self, name: str, sender: Sender, unit: str) -> Problem | None:
        """Why a field that must keep its name cannot take a cell in this unit."""
        shown = self._units.get(series := (name, True, sender), unit)
        self._note(series, shown)
        if units.symbol(unit) == units.symbol(shown):
            return None
        advice = f"say which to convert to, such as --units NAME={shown}"
        return Problem(AMBIGUOUS_NUMBER, f"it is in {unit}, but was in {shown} before; {advice}")

    def placed(
        self, name: str, sender: Sender, number: float, unit: str
    ) -> tuple[str, float | Problem]:
        """The field that a number belongs in, and its value there. Zero needs no unit."""
        shown = self._units.get(series := (name, False, sender), "")
        if unit and not (shown and units.unprefixed(shown) == units.unprefixed(unit)):
            shown = units.first_choice(unit)
        elif not unit and number:
            shown = ""
        self._note(series, shown)
        if not shown:
            return name, number
        return f"{name} ({units.symbol(shown)})", units.rescaled(number, unit or shown, shown)

    def save(self, partition: int) -> str:
        """Empty if its keys have shown none. It is JSON, which can hold any name."""
        self._undo()
        rows = [
            (name, keeps_name, key, unit)
            for (name, keeps_name, (own, key)), unit in self._units.items()
            if own == partition
        ]
        return json.dumps(rows) if rows else ""

    def load(self, partition: int, saved: str) -> None:
        """Replace a partition's units with what `save` gave."""
        self._undo()
        self._units = {it: unit for it, unit in self._units.items() if it[2][0] != partition}
        for name, keeps_name, key, unit in json.loads(saved or "[]"):
            self._note((name, keeps_name, (partition, key)), unit)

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
            self.fields = {series[0] for series in self._units}
