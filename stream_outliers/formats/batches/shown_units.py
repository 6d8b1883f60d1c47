"""The unit in which each key's field has come so far, where no setting names one."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice

from stream_outliers.formats.cells import units
from stream_outliers.formats.reasons import AMBIGUOUS_NUMBER, Problem

_MOST_REMEMBERED = 1 << 18
Sender = tuple[int, str]  # a partition and a key, since state follows its partition
Series = tuple[str, bool, int, str]  # a field, whether it must keep its name, and its sender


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
        # By partition, the least recently used first.
        self._units: defaultdict[int, dict[Series, str]] = defaultdict(dict)
        self._poll: _Poll | None = None
        self._replaced: dict[Series, str] = {}  # by the last poll
        self.fields: set[str] = set()

    def doubt(self, name: str, sender: Sender, unit: str) -> Problem | None:
        """Why a field that must keep its name cannot take a cell in this unit."""
        partition, key = sender
        shown = self._units[partition].get(series := (name, True, partition, key), unit)
        self._note(series, shown)
        if units.symbol(unit) == units.symbol(shown):
            return None
        advice = f"say which to convert to, such as --units NAME={shown}"
        return Problem(AMBIGUOUS_NUMBER, f"it is in {unit}, but was in {shown} before; {advice}")

    def placed(
        self, name: str, sender: Sender, number: float, unit: str
    ) -> tuple[str, float | Problem]:
        """The field that a number belongs in, and its value there. Zero needs no unit."""
        partition, key = sender
        shown = self._units[partition].get(series := (name, False, partition, key), "")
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
        own = self._units[partition].items()
        rows = [(name, keeps_name, key, unit) for (name, keeps_name, _, key), unit in own]
        return json.dumps(rows) if rows else ""

    def load(self, partition: int, saved: str) -> None:
        """Replace a partition's units with what `save` gave."""
        self._undo()
        self._units[partition] = {
            (name, keeps_name, partition, key): unit
            for name, keeps_name, key, unit in json.loads(saved or "[]")
        }
        self.fields.update(series[0] for series in self._units[partition])
        self._make_room()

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

    def order_may_have_mattered(self) -> bool:
        """That of the poll's parts. It must then be started and read anew, in order."""
        if (poll := self._poll) is None or poll.parts < 2:
            return False
        return poll.has_new_field or not poll.scattered.isdisjoint(poll.earlier)

    def end_poll(self) -> None:
        self._replaced, self._poll = self._poll.earlier if self._poll else {}, None

    def take_back_poll(self) -> None:
        """For one that has just ended, but will be read again."""
        self._poll = _Poll(earlier=self._replaced)
        self._undo()

    def _undo(self) -> None:
        poll, self._poll = self._poll, None
        for series, unit in poll.earlier.items() if poll else ():
            self._note(series, unit)

    def _note(self, series: Series, unit: str) -> None:
        own = self._units[series[2]]
        earlier = own.pop(series, "")
        if poll := self._poll:
            if poll.first_parts.setdefault(series, poll.parts) != poll.parts:
                poll.scattered.add(series)
            if earlier != unit:
                poll.earlier.setdefault(series, earlier)
                poll.has_new_field |= series[0] not in self.fields
        if unit:
            own[series] = unit
            self.fields.add(series[0])
            if not earlier:
                self._make_room()

    def _make_room(self) -> None:
        if max(sum(map(len, self._units.values())), len(self.fields)) > _MOST_REMEMBERED:
            for partition, own in self._units.items():
                self._units[partition] = dict(islice(own.items(), len(own) // 2, None))
            self.fields = {series[0] for own in self._units.values() for series in own}
