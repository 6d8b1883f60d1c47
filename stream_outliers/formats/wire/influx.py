"""InfluxDB line protocol."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from stream_outliers.batch import MAX_FIELDS
from stream_outliers.errors import InputError, import_extra
from stream_outliers.formats import reasons
from stream_outliers.formats.placeholders import Answer, Member, Placeholder, apply
from stream_outliers.formats.reasons import Unreadable
from stream_outliers.formats.wire.decoders import Format, Layout, fit

# No registry's frame. Any comments, then a measurement with its tags, a space, and a field's name.
looks_like_lines = re.compile(
    rb'(?![\0\1])\s*+(?:#.*+\s*+)*+[^\s{\["](?:\\.|[^\s\\]++)*+ (?:\\.|[^\s=\\]++)++=[-+.\d"tTfF]'
).match

# The usual spellings, with no escapes and nothing out of range.
_TAG, _TIME = r'([^\0- ,="\\]++)', r" ([1-8]?\d{1,18})"
_FIELDS: dict[type, tuple[str, Callable[[str], Any]]] = {
    float: (r"(-?\d{1,99}+(?:\.\d++)?+(?:[eE][-+]?\d\d?)?+)", float),
    int: (r"(\d{1,18}+(?=u)|-?\d{1,18}+(?=i)).", int),
    bool: ("([tT](?:rue)?|[fF](?:alse)?|TRUE|FALSE)", lambda word: word[0] in "tT"),
    str: (r'"([^\0-\x1f"\\]*+)"', str),
}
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


def _layout_like(sample: bytes) -> Layout | None:
    """Of messages of one line with this one's names, as a pattern with a group for each value."""
    points = decode_lines(sample)
    if not points or len(points) > 1 or isinstance(point := points[0], Unreadable):
        return None
    if b"\\" in sample or len(point["tags"]) + len(point["fields"]) > MAX_FIELDS:
        return None
    tags, fields = ([*reversed(point[part])] for part in ("tags", "fields"))  # as they are written
    kinds = {name: type(value) for name, value in point["fields"].items()}
    pattern = ",".join([re.escape(point["measurement"]), *(f"{re.escape(n)}={_TAG}" for n in tags)])
    pattern += " " + ",".join(f"{re.escape(name)}={_FIELDS[kinds[name]][0]}" for name in fields)
    pattern += _TIME * (point["time"] is not None) + r"\s*"
    match = re.compile(pattern, re.ASCII).fullmatch
    if not match(sample.decode(errors="replace")):
        return None

    def stand_in(answer: Answer) -> Any:
        def value(index: int, kind: type) -> Any:
            text = Placeholder(Member(index, frozenset({str})), answer)
            return text if kind is str else apply(_FIELDS[kind][1], text, kinds=frozenset({kind}))

        own = {name: value(tags.index(name), str) for name in point["tags"]}
        values = {name: value(len(tags) + fields.index(name), kinds[name]) for name in kinds}
        time = None if point["time"] is None else value(len(tags) + len(fields), int)
        return [point | {"tags": own, "fields": values, "time": time}]

    return Layout(lambda lines: fit(lines, bytes.decode, match, re.Match.groups), stand_in)


LINES = Format(layout_like=_layout_like, decode=decode_lines)
