"""The `context` of each key's last event, for alerts that have no event of their own."""

from collections.abc import Mapping, Sequence

import numpy as np

from stream_outliers.arrays import Ints

Texts = Mapping[str, Sequence[str] | np.ndarray]


def context_at(texts: Texts, names: Sequence[str], row: int) -> dict[str, str]:
    """One row of columns of text, without what it lacks."""
    return {name: texts[name][row] for name in names if name in texts and texts[name][row]}


class LastContexts:
    """A column of text for each name, with a row for each slot."""

    def __init__(self) -> None:
        self.texts: dict[str, np.ndarray] = {}
        self._room = 0

    def note(self, slots: Ints, texts: Texts) -> None:
        """Take events' texts, in order. A name that they lack is forgotten for their keys."""
        if not (texts or self.texts):
            return
        if (needed := int(slots.max()) + 2) > self._room:
            more = np.full(2 * needed - self._room, "", object)
            self.texts = {name: np.append(column, more) for name, column in self.texts.items()}
            self._room = 2 * needed
        for name in texts.keys() - self.texts.keys():
            self.texts[name] = np.full(self._room, "", object)
        for name, column in self.texts.items():
            column[slots] = texts.get(name, "")

    def of(self, slots: Ints) -> dict[str, list[str]]:
        known = np.minimum(slots, self._room - 1)  # the last row is spare, and so empty
        return {name: column[known].tolist() for name, column in self.texts.items()}
