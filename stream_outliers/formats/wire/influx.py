"""InfluxDB line protocol."""

import re
from functools import cache
from typing import Any

from stream_outliers.errors import InputError, import_extra
from stream_outliers.formats import reasons
from stream_outliers.formats.reasons import Unreadable

# No registry's frame. Any comments, then a measurement with its tags, a space, and a field's name.
looks_like_lines = re.compile(
    rb'(?![\0\1])\s*+(?:#.*+\s*+)*+[^\s{\["](?:\\.|[^\s\\]++)*+ (?:\\.|[^\s=\\]++)++=[-+.\d"tTfF]'
).match

_parser = cache(lambda: import_extra("line_protocol_parser", "influx"))


def decode_lines(payload: bytes) -> list[dict[str, Any] | Unreadable] | None:
    """The points of a message, each with its measurement, tags, fields and time, or its fault.

    None if it is not line protocol.
    """
    if not looks_like_lines(payload):
        return None
    try:
        parser = _parser()
    except InputError as error:
        raise Unreadable(reasons.MALFORMED, f"InfluxDB line protocol: {error}") from None
    points = []
    for untrimmed in payload.split(b"\n"):
        if (line := untrimmed.strip()) and line[:1] != b"#":
            try:  # given bytes that are not UTF-8, the parser can crash the process
                points.append(parser.parse_line(line.decode()))
            except (parser.LineFormatError, ValueError, OverflowError) as error:
                points.append(Unreadable(reasons.MALFORMED, f"not valid line protocol: {error}"))
    return points
