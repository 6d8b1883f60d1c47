"""The wrappers that tools put around readings, described by where things lie in them."""

from base64 import b64decode
from collections.abc import Callable, Mapping
from math import inf
from typing import Any, NamedTuple

from stream_outliers.formats import reasons
from stream_outliers.formats.documents import connect
from stream_outliers.formats.documents.paths import find
from stream_outliers.formats.placeholders import apply, is_null, is_object, known
from stream_outliers.formats.reasons import Unreadable
from stream_outliers.formats.roles import Roles
from stream_outliers.formats.wire.json_text import decode_json

Document = Mapping[str, Any]


class Envelope(NamedTuple):
    """Whatever is not named here, such as a version or a radio setting, is not watched."""

    signs: tuple[str, ...] = ()  # what it is known by; a path that ends in a dot is to an object
    body: str = ""  # a message of any shape, or a list of `inner` ones
    inner: "Envelope | None" = None
    name: str = ""  # of the field that `value` belongs to, here or further in
    value: str = ""
    parts: tuple[str, ...] = ()  # further values, which become the fields NAME.PART
    time: str = ""
    series: tuple[str, ...] = ()  # texts and sets of labels, which together make the key
    outranks_kafka_key_from: float = 1  # this many texts and labels
    if_empty: str = reasons.TOMBSTONE  # the reason, if there is neither body nor value
    decode: Callable[[Document, Roles], Document | None] | None = None  # None: no envelope
    skimmed: tuple[tuple[str, tuple[str, ...]], ...] = ()  # objects, and all that is read of each


def _cloud_event(event: Document, roles: Roles) -> Document:
    if not isinstance(encoded := event.get("data_base64"), str):
        return event
    try:
        return {**event, "data": decode_json(b64decode(encoded))}
    except ValueError:
        raise Unreadable(reasons.MALFORMED, "data_base64 is not base64") from None


def _signed_integer(metric: Document, roles: Roles) -> Document:
    """Sparkplug sends its types 1 to 4, the signed integers, in unsigned fields."""
    if (kind := known(metric.get("datatype"))) not in (1, 2, 3, 4):
        return metric
    value = apply(_with_sign, find(metric, _SPARKPLUG_INTEGER), 4 << int(kind))
    return metric if is_null(value) else {**metric, "value": value}


def _with_sign(unsigned: Any, bits: int) -> int | None:
    digits, half = str(unsigned), 1 << bits - 1
    return (
        (int(digits) + half) % (2 * half) - half
        if digits.isdecimal() and len(digits) <= 20
        else None
    )


def _topic_parts(message: Document, roles: Roles) -> Document:
    """Sparkplug's topic may come as text: spBv1.0/GROUP/TYPE/NODE, and then /DEVICE."""
    topic, levels = message["topic"], ("groupId", "type", "edgeNodeId", "deviceId")
    if not (isinstance(topic, str) and apply(str.startswith, topic, "spBv1.0/")):
        return message
    parts = {name: apply(_level, topic, at) for at, name in enumerate(levels, 1)}
    return {**message, "topic": parts}


def _level(topic: str, at: int) -> str | None:
    levels = topic.split("/")
    return levels[at] if at < len(levels) else None


def _bare_values(message: Document, roles: Roles) -> Document:
    """OPC UA may wrap each value with its type, and again with its status and times."""
    if not isinstance(payload := message.get("Payload"), dict):
        return message
    values = {
        name: _FAILED if _has_bad_status(value) else find(value, _OPC_VALUE)
        for name, value in payload.items()
        if is_object(value) and _OPC_WRAPPER & value.keys()
    }
    time = find(message, "Timestamp|Payload.*.SourceTimestamp")
    return {**message, "Payload": payload | values, "Timestamp": time}


def _node_value(node: Document, roles: Roles) -> Document:
    value = node["Value"]
    return {**node, "Value": {**value, "Body": _FAILED}} if _has_bad_status(value) else node


def _has_bad_status(value: Document) -> bool:
    """Whether a value is there, though its status says not to use it."""
    return bool(apply(_is_bad, find(value, _OPC_STATUS))) and not is_null(find(value, _OPC_VALUE))


def _is_bad(status: Any) -> bool:
    """OPC UA's bad codes have the top one of 32 bits, and their names start alike."""
    if isinstance(status, str):
        return status.startswith("Bad")
    return isinstance(status, int) and status >= 1 << 31


def _tag_value(tag: Document, roles: Roles) -> Document:
    """Kepware sends a number even when it cannot reach the device."""
    return {**tag, "v": _FAILED} if tag.get("q") == 0 else tag


# fmt: off
_FAILED = "error"  # counted as a bad value
_OPC_STATUS = "StatusCode.Code|StatusCode.Symbol|StatusCode|Status.Code|Status.Symbol|Status"
_OPC_VALUE = "Value.Body|Value.Value|Value|Body"
_OPC_WRAPPER = {"Value", "Body", "Status", "StatusCode", "SourceTimestamp"}
_OPC_DATA_SET = Envelope(
    ("Payload.", "DataSetWriterId|MetaDataVersion"), "Payload", decode=_bare_values,
    time="Timestamp", series=("PublisherId", "DataSetWriterId"),
)
_SPARKPLUG_INTEGER = "intValue|longValue|int_value|long_value"
_SPARKPLUG_METRIC = Envelope(
    name="name|alias", time="timestamp", decode=_signed_integer,
    value=f"value|doubleValue|floatValue|double_value|float_value|{_SPARKPLUG_INTEGER}",
)
_OTEL_METRIC = Envelope(
    name="name", body="*.dataPoints",
    inner=Envelope(
        value="asDouble|asInt", parts=("count", "sum"), time="timeUnixNano", series=("attributes",)
    ),
)

ENVELOPES = {
    "CloudEvents": Envelope(
        ("specversion", "source"), "data", time="time", series=("subject|source",),
        outranks_kafka_key_from=inf, if_empty=reasons.NO_VALUE, decode=_cloud_event,
    ),
    "Kafka Connect": Envelope(("schema", "payload"), "payload", decode=connect.with_own_schema),
    "kcat": Envelope(
        ("tstype", "payload"), "payload", time="ts", series=("key",), outranks_kafka_key_from=inf
    ),
    "Debezium": Envelope(
        ("op", "after|before", "before|source|ts_ms"), "after", time="source.ts_ms|ts_ms",
        decode=connect.change, skimmed=(("before", ()), ("source", ("ts_ms",))),
    ),
    # With one tag, a Kafka key can tell the series apart just as well.
    "Telegraf, and line protocol": Envelope(
        ("fields.", "name|measurement"), "fields", name="name|measurement", time="timestamp|time",
        series=("name|measurement", "tags"), outranks_kafka_key_from=3,
    ),
    "a Telegraf batch": Envelope(("metrics.*.fields.", "metrics.*.name"), "metrics"),
    "the Prometheus adapter": Envelope(
        ("labels.__name__", "value"), name="labels.__name__", value="value", time="timestamp",
        series=("labels",),
    ),
    "OpenTelemetry": Envelope(
        ("resourceMetrics",), "resourceMetrics",
        Envelope(
            body="scopeMetrics", series=("resource.attributes",),
            inner=Envelope(body="metrics", inner=_OTEL_METRIC),
        ),
    ),
    "Sparkplug B": Envelope(
        ("metrics.*.dataType|metrics.*.datatype|metrics.*.alias",), "metrics", _SPARKPLUG_METRIC,
        time="timestamp|time|ts",
    ),
    "Sparkplug B with its topic": Envelope(
        ("topic", "payload.metrics.*.timestamp|payload.metrics.*.alias|payload.metrics.*.dataType"),
        "payload", series=("topic.groupId", "topic.edgeNodeId", "topic.deviceId"),
        decode=_topic_parts,
    ),
    "OPC UA PubSub": Envelope(
        ("Messages", "MessageType|MessageId"), "Messages", _OPC_DATA_SET, series=("PublisherId",)
    ),
    "an OPC UA data set": _OPC_DATA_SET,
    "OPC UA metadata": Envelope(("MessageType", "MetaData."), if_empty=reasons.UNWATCHED),
    "an OPC UA node": Envelope(
        ("NodeId", "Value."), name="DisplayName|NodeId", value=_OPC_VALUE,
        time="Value.SourceTimestamp|Timestamp", series=("ApplicationUri|EndpointUrl",),
        decode=_node_value,
    ),
    "Kepware": Envelope(
        ("values.*.q", "values.*.v", "values.*.id"), "values",
        Envelope(name="id", value="v", time="t", decode=_tag_value), time="timestamp",
    ),
    "The Things Stack": Envelope(
        ("end_device_ids.", "uplink_message"), "uplink_message.decoded_payload", time="received_at",
        series=("end_device_ids.device_id",), if_empty=reasons.NO_VALUE,
    ),
    "The Things Stack's storage": Envelope(("result.end_device_ids.",), "result"),
    "The Things Stack's joins and downlinks": Envelope(
        ("end_device_ids.", "join_accept|correlation_ids"), if_empty=reasons.UNWATCHED
    ),
    "ChirpStack": Envelope(
        ("deviceInfo.devEui|devEUI", "rxInfo"), "object|objectJSON", time="time|rxInfo.*.time",
        series=("deviceInfo.devEui|devEUI",), if_empty=reasons.NO_VALUE,
    ),
}
