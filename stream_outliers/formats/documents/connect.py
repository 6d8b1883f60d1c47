"""Kafka Connect's logical types, as its JSON converter and Debezium write them."""

import re
from base64 import b64decode
from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from operator import contains
from types import NoneType
from typing import Any

from stream_outliers.formats import names
from stream_outliers.formats.cells.numbers import UNSCALED
from stream_outliers.formats.placeholders import apply, is_object
from stream_outliers.formats.reasons import MAX_NESTING, TOMBSTONE, Unreadable
from stream_outliers.formats.roles import Roles
from stream_outliers.formats.wire.json_text import decode_json

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_MICROSECONDS = {
    "Date": 86_400_000_000,
    "Timestamp": 1000,
    "MicroTimestamp": 1,
    "NanoTimestamp": 0.001,
}
_NOT_TEXT = frozenset[type]({int, float, bool, NoneType})
_is_base64 = re.compile(
    r"([A-Za-z0-9+/]{4}){0,31}[A-Za-z0-9+/]{2}(==|[A-Za-z0-9+/][\w+/=])"
).fullmatch


class Described(dict[str, Any]):
    """An object whose schema has been applied, so its strings are really text."""


def with_own_schema(message: Mapping[str, Any], roles: Roles) -> Mapping[str, Any] | None:
    is_envelope = len(message) == 2
    return {"payload": with_schema(message["payload"], message["schema"])} if is_envelope else None


def change(event: Mapping[str, Any], roles: Roles) -> Mapping[str, Any] | None:
    """A change event of Debezium's, with the row that it writes decoded."""
    writes = bool(apply(contains, ("c", "r", "u"), event["op"]))
    if not writes and apply(contains, ("d", "t", "m"), event["op"]):
        raise Unreadable(TOMBSTONE, "a change event that writes no row")
    row = event.get("after")
    if isinstance(row, str) and row.startswith("{"):  # from the MongoDB connector
        row = decode_json(row.encode(errors="replace"))
    if not (writes and isinstance(row, Mapping)):
        return None
    if not isinstance(row, Described):
        row = {
            name: _untyped(name, value, roles) for name, value in with_scales(row, roles).items()
        }
    return {**event, "after": row}


def with_scales(row: Mapping[str, Any], roles: Roles) -> Mapping[str, Any]:
    """The row with the base64 decimals decoded whose scale the settings give."""
    scaled = roles.scales and {
        name: decimal(row[name], scale) for name, scale in roles.scales.items() if name in row
    }
    return {**row, **scaled} if scaled else row


def with_schema(value: Any, schema: Any, depth: int = 0) -> Any:
    """The value with its decimals and times decoded."""
    if not isinstance(schema, Mapping) or depth > MAX_NESTING:
        return value
    name = str(schema.get("name"))
    if type(value) is list:
        return [with_schema(item, schema.get("items"), depth + 1) for item in value]
    if is_object(value):
        if name.endswith(".VariableScaleDecimal"):
            return decimal(value.get("value"), value.get("scale"))
        members = schema.get("fields")
        schemas = {
            str(member.get("field")): member
            for member in (members if isinstance(members, list) else ())
            if isinstance(member, Mapping)
        }
        return Described(
            (field, with_schema(item, schemas.get(field), depth + 1))
            for field, item in value.items()
        )
    if name == _DECIMAL:
        parameters = schema.get("parameters")
        return decimal(value, parameters.get("scale") if isinstance(parameters, Mapping) else None)
    if step := _MICROSECONDS.get(name.rpartition(".")[2]):
        return apply(_moment, value, step, "" if name.startswith("io.debezium") else "Z")
    return value


def typed(document: Any) -> Any:
    """An Avro or Protobuf message. If it is a change event, its row needs no guessing."""
    if isinstance(document, dict) and isinstance(row := document.get("after"), dict):
        document["after"] = Described((name, _variable_scale(row[name])) for name in row)
    return document


def _variable_scale(value: Any) -> Any:
    is_decimal = is_object(value) and value.keys() == {"scale", "value"}
    return decimal(value["value"], value["scale"]) if is_decimal else value


def _moment(value: Any, step: float, zone: str) -> Any:
    """A count of days or parts of a second as a time. Databases give these no zone."""
    if not isinstance(value, int):
        return value
    try:
        time = datetime(1970, 1, 1) + timedelta(microseconds=value * step)
    except OverflowError:
        return None
    return time.isoformat() + zone


def _untyped(name: str, value: Any, roles: Roles) -> Any:
    """A column of a change event, marked if it may be a decimal that cannot be decoded.

    "1234" is valid base64, and as a decimal of scale 2 it means -26,588.24.
    """
    if is_object(value) or type(value) in _NOT_TEXT:
        return _variable_scale(value)
    spellings = {names.folded(str(name)), names.folded(f"after.{name}")}
    is_named = not spellings.isdisjoint(roles.fields)
    if spellings & roles.identity or (names.is_identifier(str(name)) and not is_named):
        return value
    return apply(
        _marked, value, is_named, keeps=_NOT_TEXT, keeps_all=None if is_named else _are_words
    )


def _marked(value: Any, is_named: bool) -> Any:
    is_likely = isinstance(value, str) and (is_named or value.isdigit() or "=" in value)
    return UNSCALED if is_likely and _is_base64(value) else value


def _are_words(values: list[Any]) -> bool:
    try:
        texts = list(filter(None, values))
        return "=" not in "".join(texts) and not any(map(str.isdigit, texts))
    except TypeError:
        return False


def decimal(value: Any, scale: Any) -> Any:
    """Base64 or bytes of a big-endian two's complement integer, over ten to the `scale`."""
    return apply(_decimal, value, scale)


def _decimal(value: Any, scale: Any) -> Any:
    if isinstance(value, str) and _is_base64(value):
        try:
            value = b64decode(value)
        except ValueError:
            return value
    if not isinstance(value, bytes):
        return value
    try:
        return float(Decimal(int.from_bytes(value[:128], signed=True)).scaleb(-int(scale)))
    except (TypeError, ValueError, ArithmeticError):
        return UNSCALED
