"""The wrappers around a reading: Kafka Connect, Debezium, CloudEvents, Telegraf and dumps."""

from base64 import b64decode
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from stream_outliers.formats import names, reasons
from stream_outliers.formats.documents import connect
from stream_outliers.formats.reasons import Unreadable
from stream_outliers.formats.roles import Roles
from stream_outliers.formats.wire.json_text import decode_json

Document = Mapping[str, Any]


class Opened(NamedTuple):
    """What an envelope holds, and what it says of the key and the time."""

    body: Any
    supplied: dict[str, Any]
    in_place: dict[str, Any]  # members of the envelope that had to be decoded


class Envelopes:
    """Recognises an envelope by its names, and opens it."""

    def __init__(self, roles: Roles) -> None:
        self._identity, self._fields, reading = roles.identity, roles.fields, roles.reading
        self._scales = {
            name: rule.scale for name, rule in reading.field.items() if rule.scale is not None
        }

    def may_open(self, present: Collection[str]) -> bool:
        """Whether an object with these names may need more than flattening."""
        return (
            "specversion" in present
            or "metrics" in present
            or ("payload" in present and "schema" in present)
            or ("op" in present and ("after" in present or "before" in present))
            or ("fields" in present and ("name" in present or "measurement" in present))
            or ("payload" in present and "tstype" in present)
            or bool(self._scales)
        )

    def open(self, document: Document) -> Opened | None:
        """None if the document only looks like an envelope."""
        if "specversion" in document and "source" in document:
            return _cloud_event(document)
        if document.keys() == {"schema", "payload"}:
            payload = connect.with_schema(document["payload"], document["schema"])
            return Opened(payload, {}, {"payload": payload})
        if document.keys() >= {"tstype", "payload"}:
            return _dumped_record(document)
        is_change = "before" in document or "source" in document or "ts_ms" in document
        if is_change and document.get("op") in ("c", "r", "u", "d", "t", "m"):
            return self._change(document)
        if _is_metric(document):
            return self._metric(document)
        metrics = document.get("metrics")
        if isinstance(metrics, list) and len(document) == 1 and all(map(_is_metric, metrics)):
            return Opened(metrics, {}, {})
        return None

    def with_scales(self, row: Document) -> Document:
        """The row with the base64 decimals decoded whose scale the settings give."""
        if not self._scales:
            return row
        return {
            name: connect.decimal(value, self._scales[name]) if name in self._scales else value
            for name, value in row.items()
        }

    def _change(self, document: Document) -> Opened | None:
        """A row that Debezium saw written."""
        if document["op"] in ("d", "t", "m"):
            raise Unreadable(reasons.TOMBSTONE, "a change event that writes no row")
        row = document.get("after")
        if isinstance(row, str):  # the MongoDB connector sends the row as JSON text
            row = decode_json(row.encode(errors="replace"))
        if not isinstance(row, Mapping):
            return None
        if not isinstance(row, connect.Described):
            row = {
                name: connect.without_schema(value, named=self._is_field(name))
                if not self._has_role(name)
                else value
                for name, value in self.with_scales(row).items()
            }
        sent = at_path(document, "source.ts_ms") or document.get("ts_ms")
        return Opened(row, {names.SENT: sent}, {"after": row})

    def _is_field(self, name: str) -> bool:
        return any(names.folded(path + name) in self._fields for path in ("", "after."))

    def _has_role(self, name: str) -> bool:
        named = any(names.folded(path + name) in self._identity for path in ("", "after."))
        return named or (names.is_identifier(name) and not self._is_field(name))

    def _metric(self, document: Document) -> Opened:
        """A Telegraf metric, or a line of InfluxDB's protocol."""
        name = str(document.get("name", document.get("measurement")))
        tags = document.get("tags")
        tags = tags if isinstance(tags, Mapping) else {}
        body = {tag: text for tag, text in tags.items() if names.folded(tag) in self._identity}
        body |= document["fields"]
        if "value" in body and "value" not in self._fields:
            body[name] = body.pop("value")
        sent = document.get("timestamp", document.get("time"))
        series = ",".join([name, *(f"{tag}={tags[tag]}" for tag in sorted(tags))])
        # With one tag, a Kafka key can tell the series apart just as well.
        role = names.SUBJECT if len(tags) <= 1 else names.SERIES
        return Opened(body, {names.SENT: sent, role: series, names.METRIC: 1}, {})


def at_path(document: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    for step in path.split("."):
        if not isinstance(document, Mapping):
            return None
        document = document.get(step)
    return document


def _is_metric(document: Any) -> bool:
    return (
        isinstance(document, Mapping)
        and isinstance(document.get("fields"), Mapping)
        and isinstance(document.get("name", document.get("measurement")), str)
    )


def _dumped_record(document: Document) -> Opened:
    """A Kafka record as `kcat -J` prints it."""
    body = document["payload"]
    if isinstance(body, str):
        body = decode_json(body.encode(errors="replace"))
    return Opened(body, {names.SENT: document.get("ts"), names.SUBJECT: document.get("key")}, {})


def _cloud_event(document: Document) -> Opened:
    data = document.get("data")
    if isinstance(encoded := document.get("data_base64"), str):
        try:
            data = decode_json(b64decode(encoded))
        except ValueError:
            raise Unreadable(reasons.MALFORMED, "data_base64 is not base64") from None
    elif isinstance(data, str) and data.lstrip().startswith(("{", "[")):
        data = decode_json(data.encode(errors="replace"))
    if data is None:
        raise Unreadable(reasons.NO_VALUE, "a CloudEvent without data")
    subject = document.get("subject") or document["source"]
    return Opened(data, {names.SENT: document.get("time"), names.SUBJECT: subject}, {"data": data})
