"""Lengths of time, as people write them."""

import re

_UNITS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86_400),
}
_PART = r"\s*(\d{1,9}(?:\.\d{1,9})?)\s*([a-z]+)\s*"


def seconds_in(setting: str, given: str | float) -> float:
    """A number is in seconds, and text names its units.

    >>> seconds_in("every", "1h 30m")
    5400.0
    """
    if not isinstance(given, str):
        return float(given)
    parts = re.findall(_PART, given) if re.fullmatch(f"(?:{_PART}){{1,5}}", given) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(
            f"{setting} is {given!r}; give a number with a unit, such as 30s, 15m or 1h"
        )
    return sum(float(number) * _UNITS[unit] for number, unit in parts)
