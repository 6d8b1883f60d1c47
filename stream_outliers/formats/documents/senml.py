"""Sensor Measurement Lists in JSON (RFC 8428)."""

from collections.abc import Mapping
from operator import contains
from typing import Any

from stream_outliers.formats import names, reasons
from stream_outliers.formats.cells.columns import Cell
from stream_outliers.formats.placeholders import apply, known
from stream_outliers.formats.reasons import Unreadable

_BASES = ("bn", "bt", "bu", "bv", "bs", "bver")
_VALUES = ("v", "vs", "vb", "vd", "s")
_LABELS = {*_BASES, *_VALUES, "n", "u", "t", "ut"}
_FIRST_ABSOLUTE_TIME = 2**28
_VERSION = 10


def is_pack(items: list[Any]) -> bool:
    if not items or not all(isinstance(item, Mapping) for item in items):
        return False
    first = items[0]
    is_named = isinstance(first.get("n"), str) or "bt" in first
    return "bn" in first or (is_named and first.keys() <= _LABELS)


def records(pack: list[Mapping[str, Any]]) -> list[dict[str, Cell]]:
    """One record for each measurement. The base name is the device, and the name the field."""
    found: list[dict[str, Cell]] = []
    base: dict[str, Any] = {}
    devices = [apply(str, item["bn"]) for item in pack if "bn" in item]
    several_devices = any(other != devices[0] for other in devices[1:])
    for item in pack:
        base |= {label: item[label] for label in _BASES if label in item}
        if _number(base, "bver") > _VERSION or any(str(label).endswith("_") for label in item):
            raise Unreadable(reasons.MALFORMED, "SenML of a later version than RFC 8428")
        value: Cell
        if "v" in item:
            value = _number(base, "bv") + _number(item, "v")
        elif "s" in item:
            value = _number(base, "bs") + _number(item, "s")
        elif "vb" in item:
            value = "true" if item["vb"] else "false"
        else:
            continue
        field = known(_text(item, "n") or _text(item, "u") or _text(base, "bu") or "value")
        device = apply(str.rstrip, _text(base, "bn"), ":/.")
        time = _number(base, "bt") + _number(item, "t")
        if time < -_FIRST_ABSOLUTE_TIME:
            raise Unreadable(reasons.BAD_TIME, "a SenML time lies over eight years back")
        found.append(
            {
                "bn": device,
                field: value,
                names.METRIC: 1,
                names.SERIES if several_devices else names.SUBJECT: device,
                names.AGE if time < _FIRST_ABSOLUTE_TIME else names.SENT: time,
            }
        )
    return found


def _number(item: Mapping[str, Any], label: str) -> float:
    value = item.get(label, 0)
    if value.__class__ not in (int, float) or not abs(value) < 1e300:
        raise Unreadable(reasons.MALFORMED, f"SenML's '{label}' must be a number")
    return apply(float, value)


def _text(item: Mapping[str, Any], label: str) -> str:
    value = item.get(label, "")
    if not isinstance(value, str) or apply(len, value) > 1024 or apply(contains, value, "\0"):
        raise Unreadable(reasons.MALFORMED, f"SenML's '{label}' must be a short text")
    return value
