import base64
import io
import json
import threading
import uuid
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import fastavro
import msgspec
import numpy as np
import pytest
from google.protobuf import descriptor_pb2, message_factory, text_format, timestamp_pb2

from stream_outliers.config.stream import Stream
from stream_outliers.errors import InputError
from stream_outliers.formats.messages import MessageReader
from stream_outliers.formats.reasons import RegistryUnavailable
from stream_outliers.formats.wire import protobuf
from tests.formats.reading import NOON, Event, batches_of, from_messages, settings_of, unpacked
from tests.kafka.daemons import Site, readings


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, address = self.server, urlsplit(self.path)
        registry.requests.append(self)
        if registry.failure == "drop":
            return
        status, body = 404, {"error_code": 40403, "message": "Schema not found"}
        subject = parse_qs(address.query).get("subject", [""])[0]
        entry = registry.entries.get((address.path, subject)) or registry.entries.get(address.path)
        if isinstance(entry, tuple):
            status, body = entry
        elif entry:
            status, body = 200, dict(entry)
            binary = body.pop("serialized", None)
            if binary and parse_qs(address.query).get("format") == ["serialized"]:
                body["schema"] = base64.b64encode(binary.SerializeToString()).decode()
        status, text = registry.failure or (status, json.dumps(body))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.entries, server.requests, server.failure = {}, [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def framed(data, schema_id=42):
    return b"\0" + schema_id.to_bytes(4) + data


def record(name, **members):
    fields = [{"name": member, "type": kind} for member, kind in members.items()]
    return {"type": "record", "name": name, "fields": fields}


def avro(schema, value, named=None):
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, fastavro.parse_schema(schema, named), value)
    return buffer.getvalue()


SIMPLE = record("Simple", device="string", x="double")
MESSAGE = framed(avro(SIMPLE, {"device": "a", "x": 1.5}))
FORBIDDEN = 403, {"error_code": 40301}


def test_avro_with_logical_types_a_reference_and_an_avro_key(registry):
    motor = record("plant.Motor", rpm=["null", "int"])
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    moment = {"type": "long", "logicalType": "timestamp-micros"}
    schema = record("Reading", ts=moment, cost=money, motor="plant.Motor")
    reference = {"name": "plant.Motor", "subject": "motor", "version": 1}
    registry.entries = {
        "/schemas/ids/42": {"schema": json.dumps(schema), "references": [reference]},
        "/subjects/motor/versions/1": {"schema": json.dumps(motor), "id": 1, "version": 1},
        "/schemas/ids/7": {"schema": '"string"'},
    }
    named = {}
    fastavro.parse_schema(motor, named)
    value = {"ts": datetime.fromtimestamp(NOON, UTC), "cost": Decimal("1.25"), "motor": {"rpm": 9}}
    message, key = framed(avro(schema, value, named)), framed(avro("string", "pump-7"), 7)
    read = from_messages(*[message] * 50, keys=[key] * 50, registry=registry.url)
    assert read.events == [
        Event(n, "pump-7", NOON, {"cost": 1.25, "motor.rpm": 9}) for n in range(50)
    ]
    assert len(registry.requests) == 3


def test_json(registry):
    registry.entries["/schemas/ids/42"] = {"schema": "{}", "schemaType": "JSON"}
    assert from_messages(framed(b'{"x":1}'), registry=registry.url).values == [{"x": 1}]


MOTOR_SOURCE = 'syntax = "proto3"; message Motor { double rpm = 1; }'
MOTOR = """name: "motor.proto" syntax: "proto3"
  message_type { name: "Motor" field { name: "rpm" number: 1 type: TYPE_DOUBLE } }"""
PLANT_SOURCE = """syntax = "proto3"; package plant;
  import "google/protobuf/timestamp.proto"; import "motor.proto";
  message First { sint32 x = 1; }
  message Outer { message Inner {
    google.protobuf.Timestamp ts = 1; Motor motor = 2; double x = 3; } }"""
PLANT = """name: "plant.proto" syntax: "proto3" package: "plant"
  dependency: ["google/protobuf/timestamp.proto", "motor.proto"]
  message_type { name: "First" field { name: "x" number: 1 type: TYPE_SINT32 } }
  message_type { name: "Outer" nested_type { name: "Inner"
    field { name: "ts" number: 1 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
    field { name: "motor" number: 2 type: TYPE_MESSAGE type_name: ".Motor" }
    field { name: "x" number: 3 type: TYPE_DOUBLE } } }"""


def test_protobuf_maps_lists_enums_wrappers_and_a_type_that_holds_itself(registry):
    source = """syntax = "proto3"; import "google/protobuf/wrappers.proto";
      enum State { OK = 0; }
      message M { map<string, int32> by = 1; repeated int32 tilt = 2; State state = 3;
        google.protobuf.Int32Value x = 4; M next = 5; optional int32 unset = 6; }"""
    registry.entries["/schemas/ids/42"] = {"schema": source, "schemaType": "PROTOBUF"}
    data = bytes.fromhex("00 0a050a01611007 12020304 1809 22020805 2a04 22020806")
    read = from_messages(framed(data), key=["state", "next.state"], registry=registry.url)
    values = {"by.a": 7, "tilt.0": 3, "tilt.1": 4, "x": 5, "next.x": 6}
    assert read.events == [Event(0, "unknown 9|OK", None, values)]


@pytest.mark.parametrize("nanos", [0, 250_000_000, 1000, 999_999_999])
def test_a_protobuf_timestamp_is_written_as_its_library_would(nanos):
    stamp = timestamp_pb2.Timestamp(seconds=int(NOON), nanos=nanos)
    assert protobuf._timestamp(stamp) == stamp.ToJsonString()


@pytest.mark.parametrize("sends_descriptors", [True, False])
def test_protobuf_with_imports_and_message_indexes(registry, sends_descriptors):
    file = descriptor_pb2.FileDescriptorProto
    motor, plant = (text_format.Parse(text, file()) for text in (MOTOR, PLANT))
    reference = {"name": "motor.proto", "subject": "motor", "version": 1}
    registry.entries = {
        "/schemas/ids/42": {"schema": PLANT_SOURCE, "serialized": plant, "references": [reference]},
        "/subjects/motor/versions/1": {"schema": MOTOR_SOURCE, "serialized": motor},
    }
    for entry in registry.entries.values():
        entry["schemaType"] = "PROTOBUF"
        if not sends_descriptors:
            del entry["serialized"]
    kinds = message_factory.GetMessages(
        [file.FromString(timestamp_pb2.DESCRIPTOR.serialized_pb), motor, plant]
    )
    inner = kinds["plant.Outer"].Inner(ts={"seconds": int(NOON)}, motor={"rpm": 9}, x=0)
    read = from_messages(
        framed(b"\0" + kinds["plant.First"](x=-3).SerializeToString()),
        framed(b"\4\2\0" + inner.SerializeToString()),
        framed(b"\2\x10"),
        framed(b"\0\xff"),
        registry=registry.url,
    )
    assert read.events == [
        Event(0, None, None, {"x": -3}),
        Event(1, None, NOON, {"motor.rpm": 9, "x": 0}),
    ]
    assert read.reasons == [(2, "malformed"), (3, "malformed")]


@pytest.mark.parametrize(
    "failure",
    [
        "drop",
        (500, '{"error_code": 50001, "message": "store"}'),
        (429, ""),
        (401, '{"error_code": 401}'),
        (404, "<html>a proxy</html>"),
        (200, "<html>a login page</html>"),
        (200, ""),
        (200, "{}"),
    ],
)
def test_an_outage_rejects_nothing_and_the_retry_reads_all(registry, failure):
    registry.entries["/schemas/ids/42"] = {"schema": json.dumps(SIMPLE)}
    url = registry.url.replace("//", "//user:hunter2@")
    reader = MessageReader(settings_of(key="device", registry=url))
    registry.failure = failure
    with pytest.raises(RegistryUnavailable, match=registry.url) as raised:
        batches_of(reader, [MESSAGE])
    assert "hunter2" not in str(raised.value)
    registry.failure = None
    assert unpacked(batches_of(reader, [MESSAGE])) == ([Event(0, "a", None, {"x": 1.5})], [])
    registry.failure = failure
    assert len(unpacked(batches_of(reader, [MESSAGE])).events) == 1


def test_the_daemon_waits_out_an_outage_and_dead_letters_nothing(registry, broker, tmp_path):
    schema = record("Reading", device="string", ts="long", x="double")
    registry.entries["/schemas/ids/42"] = {"schema": json.dumps(schema)}
    registry.failure = (503, "")
    with closing(Site(broker, tmp_path, partitions=1)) as site:
        dead = broker.topic("dead")
        site.configure(kafka={"dead_letter_topic": dead}, registry=registry.url)
        site.send(framed(avro(schema, event)) for event in readings(400, faults=[("b", [300])]))
        daemon = site.start("--from-beginning", "--until-end").says("HTTP 503")
        assert site.committed() == 0
        registry.failure = None
        daemon.ends()
        assert site.story() == [("b", "open"), ("b", "recovered")]
        assert (site.committed(), broker.messages(dead)) == (1600, [])


def test_unknown_schemas_and_damaged_data_are_rejected(registry):
    registry.entries["/schemas/ids/42"] = {"schema": json.dumps(SIMPLE)}
    registry.entries["/schemas/ids/8"] = {"schema": '"no such type"'}
    messages = [
        framed(b"", 7),
        framed(b"", 7),
        framed(b"", 8),
        MESSAGE[:-3],
        MESSAGE + b"!",
        MESSAGE,
    ]
    read = from_messages(*messages, registry=registry.url)
    assert [reason for _, reason in read.reasons] == ["schema"] * 3 + ["malformed"] * 2
    assert (read.values, len(registry.requests)) == ([{"x": 1.5}], 3)


def test_options_reach_the_client(registry):
    options = {"basic_auth_user_info": "user:secret", "timeout": "9"}
    from_messages(MESSAGE, registry=registry.url, registry_options=options)
    expected = "Basic " + base64.b64encode(b"user:secret").decode()
    assert registry.requests[0].headers["Authorization"] == expected
    with pytest.raises(InputError, match="colour"):
        from_messages(registry=registry.url, registry_options={"colour": "red"})


def read_topic(registry, payloads, keys=None, headers=None):
    stream = msgspec.convert({"topic": "pumps", "registry": registry.url}, Stream)
    places = np.zeros(len(payloads), np.int64), np.arange(len(payloads))
    columns = keys and (lambda: keys), None, headers and (lambda: headers)
    return unpacked(MessageReader(stream).read(payloads, *places, *columns))


def test_binary_keys_are_keys_and_cost_few_requests(registry):
    registry.entries["/schemas/ids/42"] = {"schema": json.dumps(SIMPLE)}
    registry.entries["/schemas/ids/7"] = {"schema": '"string"'}
    longs = [(number << 24).to_bytes(8) for number in range(100, 600)]
    uuids = [b"\0\x80" + bytes(14), b"\0\x7f" + bytes(14)]
    keys = [*longs, *uuids, framed(avro("string", "pump-7"), 7)]
    read = read_topic(registry, [MESSAGE] * len(keys), keys)
    assert read.keys == [*("0x" + key.hex() for key in keys[:-1]), "pump-7"]
    assert len(registry.requests) < 15


@pytest.mark.parametrize(
    ("entries", "is_framed"),
    [
        ({"/schemas/ids/7/versions": (200, [{"subject": "pumps-key", "version": 1}])}, True),
        ({}, True),
        ({"/schemas/ids/7/versions": (200, [{"subject": "orders-key", "version": 1}])}, False),
        ({"/schemas/ids/7": FORBIDDEN}, False),
        ({"/schemas/ids/7/versions": FORBIDDEN}, True),
    ],
)
def test_a_long_that_fits_another_topics_schema_stays_a_long(registry, entries, is_framed):
    registry.entries["/schemas/ids/42"] = {"schema": json.dumps(SIMPLE)}
    registry.entries |= {"/schemas/ids/7": {"schema": '"string"'}} | entries
    key = framed(avro("string", "p7"), 7)
    assert read_topic(registry, [MESSAGE], [key]).keys == ["p7" if is_framed else "0x" + key.hex()]


def test_keys_whose_lookalike_ids_are_forbidden_stall_nothing(registry):
    guid = uuid.UUID(int=7)
    registry.entries["/schemas/ids/42"] = {"schema": json.dumps(SIMPLE)}
    registry.entries["/schemas/ids/7"] = registry.entries[f"/schemas/guids/{guid}"] = FORBIDDEN
    keys = [framed(bytes(11), 7), b"\1" + guid.bytes + bytes(3)]
    assert read_topic(registry, [MESSAGE] * 2, keys).keys == ["0x" + key.hex() for key in keys]


def test_a_forbidden_value_is_rejected_only_if_the_topics_own_subject_is_allowed(registry):
    registry.entries["/schemas/ids/42"] = {"schema": json.dumps(SIMPLE)}
    registry.entries["/schemas/ids/7"] = FORBIDDEN
    registry.entries["/subjects/pumps-value/versions"] = 200, [1]
    read = read_topic(registry, [framed(b"", 7), MESSAGE])
    assert (read.reasons, read.values) == ([(0, "schema")], [{"x": 1.5}])
    registry.entries["/subjects/pumps-value/versions"] = FORBIDDEN
    with pytest.raises(RegistryUnavailable, match="HTTP 403"):
        read_topic(registry, [framed(b"", 7), MESSAGE])


def test_an_id_that_a_working_registry_refuses_without_its_own_code_stalls_nothing(registry):
    registry.entries["/schemas/ids/42"] = {"schema": json.dumps(SIMPLE)}
    registry.entries["/schemas/types"] = 200, ["AVRO"]
    registry.entries["/schemas/ids/9"] = registry.entries[f"/schemas/ids/{2**31}"] = 404, {}
    read = read_topic(registry, [framed(b"", 9), framed(b"", 2**31), MESSAGE])
    assert (read.reasons, read.values) == ([(0, "schema"), (1, "malformed")], [{"x": 1.5}])


def test_the_subject_finds_schemas_in_other_contexts_and_ids_may_be_in_headers(registry):
    guid, simple = uuid.uuid4(), {"schema": json.dumps(SIMPLE)}
    registry.entries = {
        ("/schemas/ids/42", "pumps-value"): simple,
        ("/schemas/ids/42", "pumps-key"): {"schema": '"string"'},
        f"/schemas/guids/{guid}": simple,
    }
    key = avro("string", "pump-7")
    in_headers = [("__value_schema_id", b"\1" + guid.bytes), ("__key_schema_id", framed(b""))]
    read = read_topic(registry, [MESSAGE, MESSAGE[5:]], [framed(key), key], [None, in_headers])
    assert (read.keys, read.values) == (["pump-7"] * 2, [{"x": 1.5}] * 2)
