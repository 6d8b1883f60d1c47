"""Numbers that come with a unit, such as "400 ms"."""

import re
from functools import cache, lru_cache
from typing import Any

from stream_outliers.formats.reasons import BAD_VALUE, Problem, quoted

WITH_UNIT = (
    "^\\s*([-+\u2212]?[.,]?\\d[\\d.,' ]*?)[ \xa0\u202f]?([a-zA-Zµμ°Ω][a-zA-Z/²³23]{0,11})\\s*$"
)
split_unit = re.compile(WITH_UNIT).match
# Such as 4G, 12ab and 2nd, but not 14A or 21C.
is_code = re.compile(r"\s*\d+(?![ACF]\s*$)([a-fA-G23]+|st|nd|rd|th)\s*").fullmatch
PLAIN = "count"  # the unit of numbers that have none
MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "G": 1e9, "T": 1e12}
_SCALED_BY_SENDERS = {"ms", "B", "B/s", "bit/s"}  # as in 900 ms, then 1.2 s
_MEANINGS = {
    "m": "metres, minutes or millions",
    "K": "kelvins or thousands",
    "M": "molar or millions",
    "B": "bytes or billions",
    "G": "gauss or billions",
    "T": "teslas or trillions",
}


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("@alias percent = pct")  # or it would be picocarats
    return registry


@lru_cache(maxsize=1024)
def known_unit(text: str) -> Any:
    """The unit, or None. People write kilo with a capital too, and m3 for m³."""
    if len(re.findall("[23²³]", text)) > 2:  # huge powers take for ever to work out
        return None
    text = re.sub(r"(?<=[a-z])([23])", r"**\1", text)
    for spelling in (text, re.sub("^K", "k", text)):
        try:
            return _registry().parse_units(spelling)
        except Exception:  # its parser raises many kinds
            continue
    return None


def ambiguity(parts: re.Match[str]) -> str | None:
    """What is unclear about a cell such as 2m. After a space, a letter is the unit."""
    if parts[2] in _MEANINGS and parts.end(1) == parts.start(2):
        return f"{quoted(parts.string)} could be {_MEANINGS[parts[2]]}"
    return None


def converts(unit: str, to: str) -> bool:
    source, target = known_unit(unit), known_unit(to)
    return source is not None and target is not None and bool(source.is_compatible_with(target))


@lru_cache(maxsize=1024)
def symbol(unit: str) -> str:
    """Of a known unit: the same however it is spelled."""
    return f"{known_unit(unit):~P}" or unit


@lru_cache(maxsize=1024)
def unprefixed(unit: str) -> str:
    """Of a known unit: the same for mV as for V, and for all durations."""
    registry = _registry()
    bare = registry.dimensionless
    for part, power in registry.Quantity(1, known_unit(unit)).unit_items():
        bare *= registry.Unit(registry.parse_unit_name(part)[0][1]) ** power
    return "ms" if converts(unit, "s") else f"{bare:~P}"


def first_choice(unit: str) -> str:
    """For a field that starts in this unit. Where the prefix is likely to vary, it has no say."""
    return unprefixed(unit) if unprefixed(unit) in _SCALED_BY_SENDERS else unit


def rescaled(number: float, unit: str, wanted: str) -> float | Problem:
    """As `converted`, but quicker, for units that differ only in their size."""
    if unit == wanted:
        return number
    factor = _factor(unit, wanted)
    return factor if isinstance(factor, Problem) else float(f"{number * factor:.14g}")


@lru_cache(maxsize=1024)
def _factor(unit: str, wanted: str) -> float | Problem:
    return converted(1.0, unit, wanted)


def converted(number: float, unit: str, wanted: str) -> float | Problem:
    if unit in MULTIPLES and wanted == PLAIN:
        return float(f"{number * MULTIPLES[unit]:.14g}")
    if unit == wanted:
        return number
    if unit == "m" and converts("min", wanted):
        unit = "min"
    try:
        return float(f"{_registry().convert(number, known_unit(unit), known_unit(wanted)):.14g}")
    except (TypeError, ValueError, AttributeError, ArithmeticError):
        return Problem(BAD_VALUE, f"cannot convert {quoted(unit)} to {quoted(wanted)}")
