"""Kafka Connect's logical types, as its JSON converter and Debezium write them."""

import re
from base64 import b64decode
from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from stream_outliers.formats.cells.numbers import UNSCALED
from stream_outliers.formats.reasons import MAX_NESTING

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_MICROSECONDS = {
    "Date": 86_400_000_000,
    "Timestamp": 1000,
    "MicroTimestamp": 1,
    "NanoTimestamp": 0.001,
}
_is_base64 = re.compile(
    r"([A-Za-z0-9+/]{4}){0,31}[A-Za-z0-9+/]{2}(==|[A-Za-z0-9+/][\w+/=])"
).fullmatch


class Described(dict[str, Any]):
    """An object whose schema has been applied, so its strings are really text."""


def with_schema(value: Any, schema: Any, depth: int = 0) -> Any:
    """The value with its decimals and times decoded."""
    if not isinstance(schema, Mapping) or depth > MAX_NESTING:
        return value
    name = str(schema.get("name"))
    if isinstance(value, list):
        return [with_schema(item, schema.get("items"), depth + 1) for item in value]
    if isinstance(value, Mapping):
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
    return _moment(value, name)


def typed(document: Any) -> Any:
    """An Avro or Protobuf message. If it is a change event, its row needs no guessing."""
    if isinstance(document, dict) and isinstance(row := document.get("after"), dict):
        document["after"] = Described((name, _variable_scale(row[name])) for name in row)
    return document


def _variable_scale(value: Any) -> Any:
    is_decimal = isinstance(value, Mapping) and value.keys() == {"scale", "value"}
    return decimal(value["value"], value["scale"]) if is_decimal else value


def _moment(value: Any, logical_name: str) -> Any:
    """A count of days or parts of a second as a time. Databases give these no zone."""
    step = _MICROSECONDS.get(logical_name.rpartition(".")[2])
    if step is None or not isinstance(value, int):
        return value
    try:
        time = datetime(1970, 1, 1) + timedelta(microseconds=value * step)
    except OverflowError:
        return None
    return time.isoformat() + ("" if logical_name.startswith("io.debezium") else "Z")


def without_schema(value: Any, *, named: bool) -> Any:
    """A column of a change event, marked if it may be a decimal that cannot be decoded.

    "1234" is valid base64, and as a decimal of scale 2 it means -26,588.24.
    """
    if isinstance(value, str) and _is_base64(value) and (named or value.isdigit() or "=" in value):
        return UNSCALED
    return _variable_scale(value)


def decimal(value: Any, scale: Any) -> Any:
    """Base64 or bytes of a big-endian two's complement integer, over ten to the `scale`."""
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
