"""Settings as people plainly type them, put into the one form that validation knows."""

import re
from typing import Any

_NAME_LISTS = ("fields", "ignore", "context", "categories", "sum", "export_keys", "days")
_FREE_TABLES = ("options", "registry_options", "params")
_HOUR_AND_MINUTE = re.compile(r"\d\d?:\d\d")


def in_full(value: Any, name: str = "") -> Any:
    """The value of the setting or table called `name`. Mistakes are left for validation."""
    if isinstance(value, dict):
        if name in _FREE_TABLES:
            return value
        return {inner: in_full(item, inner) for inner, item in value.items()}
    if isinstance(value, list):
        if name == "brokers" and all(isinstance(item, str) for item in value):
            return ",".join(value)
        if name == "daily":
            return [_with_seconds(item) for item in value]
        return [in_full(item) for item in value]
    if name in _NAME_LISTS and isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return [value] if name in ("missing", "share") else value


def _with_seconds(time: Any) -> Any:
    return f"{time:0>5}:00" if isinstance(time, str) and _HOUR_AND_MINUTE.fullmatch(time) else time
