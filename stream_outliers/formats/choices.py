"""Telling the user which key, time and fields were chosen."""

import logging
from collections.abc import Iterable

from stream_outliers.batch import MAX_FIELDS
from stream_outliers.text import printable

log = logging.getLogger(__name__)

_LISTED = 20


class Choices:
    """Logs each choice once, when it is first made."""

    def __init__(self, source: str = "", *, quiet: bool = False) -> None:
        self._prefix = f"{source}: " if source else ""
        self._quiet = quiet
        self._told: set[tuple[str, str]] = set()

    def tell(self, sentence: str, names: Iterable[str] = ("",)) -> None:
        """Log `sentence`, with the names that it has not yet been said of in place of {}."""
        if self._quiet or len(self._told) >= 4 * MAX_FIELDS:
            return
        if new := [name for name in names if (sentence, name) not in self._told]:
            self._told.update((sentence, name) for name in new)
            log.info("%s%s", self._prefix, sentence.format(listing(new)))


def listing(names: Iterable[str]) -> str:
    """Names for a message: the first few, cut short, with control characters escaped."""
    shown = [printable(name[:200]) for name in names]
    more = f" and {len(shown) - _LISTED} more" if len(shown) > _LISTED else ""
    return ", ".join(shown[:_LISTED]) + more
