"""A monitor's arguments as the settings of a stream."""

from collections.abc import Mapping
from datetime import timedelta
from os import PathLike, fspath
from typing import Any

import msgspec

from stream_outliers.config.mistakes import describe_mistake
from stream_outliers.config.root import Config
from stream_outliers.config.shorthand import in_full
from stream_outliers.config.stream import Stream
from stream_outliers.errors import InputError
from stream_outliers.text import encodable


def stream_of(arguments: dict[str, Any]) -> Stream:
    settings = in_full(_plain(arguments))
    if "detector" in settings:
        given = settings["detector"]
        detectors = given if isinstance(given, list) else [given]
        settings["detector"] = [{"type": d} if isinstance(d, str) else d for d in detectors]
    try:
        return msgspec.convert({"stream": [settings]}, Config).stream[0]
    except msgspec.ValidationError as error:
        raise InputError(describe_mistake(str(error), None, "")) from None


def checked_name(name: str | PathLike[str]) -> str:
    if not isinstance(name, str | PathLike):
        raise InputError(f"name must be text or a path, not {name!r}")
    return encodable(fspath(name))


def _plain(value: Any) -> Any:
    """With the types that a configuration file would give, in place of numpy's and pandas'."""
    match value:
        case str():
            return encodable(value)
        case timedelta():
            return value.total_seconds()
        case Mapping():
            return {_plain(name): _plain(item) for name, item in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
    return _plain(value.tolist()) if hasattr(value, "tolist") else value
