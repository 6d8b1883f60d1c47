"""Users' text on its way to a reader."""

import re

# Controls, line separators and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_DIGITS = re.compile("[0-9]+")


def natural(text: str) -> str:
    """A sort key that ignores case, and puts numbers in their order.

    >>> sorted(["pump-10", "Pump-2", "pump-1"], key=natural)
    ['pump-1', 'Pump-2', 'pump-10']
    """
    return _DIGITS.sub(lambda found: found[0].zfill(20), text.casefold())


def printable(text: str) -> str:
    """The text on one line, with whatever could steer a terminal written as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def encodable(text: str) -> str:
    """With lone surrogates, which UTF-8 cannot hold, written as escapes."""
    return text.encode(errors="backslashreplace").decode()
