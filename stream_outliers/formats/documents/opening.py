"""Recognising an envelope, and taking out what its description points to."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from stream_outliers.formats import names
from stream_outliers.formats.cells.columns import Record, cell
from stream_outliers.formats.documents.envelopes import ENVELOPES, Document, Envelope
from stream_outliers.formats.documents.paths import find, has, steps_of
from stream_outliers.formats.placeholders import apply, is_null, joined, known
from stream_outliers.formats.reasons import Unreadable
from stream_outliers.formats.roles import Roles
from stream_outliers.formats.wire.json_text import decode_json

FIRST_STEPS = {steps[0] for one in ENVELOPES.values() for steps in steps_of(one.signs[0])}
# Labels that describe a series, and may change while it goes on.
_is_incidental = re.compile(r"__name__$|telemetry\.|process\.(command|runtime)|\w+\.version$").match


class Opened(NamedTuple):
    """What an envelope holds, and the cells that go with every reading in it."""

    body: Any  # None if the cells are the whole reading
    cells: Record
    inner: Envelope | None = None
    name: str = ""
    series: tuple[tuple[str, Any], ...] = ()  # each part of the key, after any label


def envelopes_like(document: Document) -> list[Envelope]:
    """Those whose signs the message has."""
    if FIRST_STEPS.isdisjoint(document):
        return []
    likely = _with_first_steps(tuple(document))
    return [one for one, deeper in likely if all(map(has, repeat(document), deeper))]


@lru_cache(maxsize=64)
def _with_first_steps(present: tuple[str, ...]) -> list[tuple[Envelope, list[str]]]:
    """Each with the signs that these names alone do not settle."""
    return [
        (one, [sign for sign in one.signs if "." in sign])
        for one in ENVELOPES.values()
        if all(any(steps[0] in present for steps in steps_of(sign)) for sign in one.signs)
    ]


def open_envelope(document: Document, roles: Roles, outer: Opened | None) -> Opened | None:
    """None if the message is in none. `outer` is the envelope whose `inner` one this is."""
    for envelope in [outer.inner] if outer and outer.inner else envelopes_like(document):
        decoded = envelope.decode(document, roles) if envelope.decode else document
        if decoded is not None:
            opened = _open(envelope, decoded, roles, outer)
            for name in roles.mentioned:  # the settings may name a member by its whole path
                if (first := name.partition(".")[0]) in document or first in decoded:
                    found = cell(find(document, name)), cell(find(decoded, name))
                    opened.cells.update((name, one) for one in found if not is_null(one))
            return opened
    return None


def _open(envelope: Envelope, document: Document, roles: Roles, outer: Opened | None) -> Opened:
    cells: Record = {}
    name, series = (outer.name, [*outer.series]) if outer else ("", [])
    for found in map(find, repeat(document), envelope.series):
        if not isinstance(found, dict | list):
            series += [] if found is None else [("", found)]
            continue
        for label, value in _labels(found):
            series += [] if _is_incidental(label) else [(f"{label}=", value)]
            if names.folded(label) in roles.identity:
                cells[label] = apply(str, value)
    if series:
        outranks = len(series) >= envelope.outranks_kafka_key_from
        pieces = [piece for label, part in series for piece in (f",{label}", part)]
        key = apply(joined, pieces[0][1:], *pieces[1:])
        cells[names.SERIES if outranks else names.SUBJECT] = key
    if not is_null(time := cell(find(document, envelope.time))):
        cells[names.SENT] = time

    name = names.field_name(known(cell(find(document, envelope.name)))) if envelope.name else name
    body = find(document, envelope.body)
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        body = decode_json(body.encode(errors="replace"))
    own_name = name if name and "value" not in roles.fields else "value"
    values: Record = {}
    for path in (envelope.value, *envelope.parts) if envelope.value else ():
        if not is_null(value := cell(find(document, path))):
            values[f"{name}.{path}" if path in envelope.parts else own_name] = value
    if body is None and not values:
        detail = f"nothing in {envelope.body or envelope.value}".replace("|", " or ")
        raise Unreadable(envelope.if_empty, detail if envelope.body else "it holds no reading")
    if name:
        cells[names.METRIC] = 1
        if isinstance(body, dict) and "value" in body:
            body = {own_name if field == "value" else field: body[field] for field in body}
    return Opened(body, cells | values, envelope.inner, name, tuple(series))


def _labels(found: Mapping[Any, Any] | list[Any]) -> list[tuple[str, Any]]:
    """Scalars by name. OpenTelemetry lists them, each under the name of its type."""
    if isinstance(found, list):
        found = {str(find(item, "key")): find(item, "value.*") for item in found}
    scalars = (name for name in found if not is_null(cell(found[name])))
    return [(str(name), found[name]) for name in sorted(scalars, key=str)]
