"""The envelopes of monitoring and industrial tools give their measurements, and nothing else."""

import pytest

from tests.formats.reading import NOON, Event, from_messages

TIME, MILLIS, NANOS = "2027-01-15T12:00:00Z", int(NOON) * 1000, str(int(NOON) * 10**9)


def attributes(**texts):
    return [{"key": name, "value": {"stringValue": text}} for name, text in texts.items()]


def points(*values):
    return {"dataPoints": [{"timeUnixNano": NANOS, "flags": 0, **each} for each in values]}


METRICS = [
    {"name": "load", "gauge": points({"asDouble": 0.5})},
    {"name": "sent", "sum": {"aggregationTemporality": 2, **points({"asInt": "7"})}},
    {"name": "wait", "histogram": points({"count": "3", "sum": 1.5, "bucketCounts": ["1", "2"]})},
    {"name": "used", "gauge": points({"asInt": "9", "attributes": attributes(disk="a")})},
]
OTEL = {
    "resourceMetrics": [
        {
            "resource": {"attributes": attributes(host=host, **{"service.version": "1.2"})},
            "scopeMetrics": [{"scope": {"version": "3"}, "metrics": metrics}],
        }
        for host, metrics in (("one", METRICS), ("two", METRICS[:1]))
    ]
}
UPLINK = {
    "end_device_ids": {"device_id": "well"},
    "received_at": TIME,
    "uplink_message": {
        "f_cnt": 12,
        "decoded_payload": {"level": 2.5},
        "rx_metadata": [{"timestamp": 5, "rssi": -80}, {"timestamp": 9, "rssi": -99}],
    },
}
CHIRP = {"time": TIME, "deviceInfo": {"devEui": "0a"}, "rxInfo": [{"snr": 7}], "dr": 5}
SPARKPLUG = {
    "timestamp": MILLIS,
    "seq": 3,
    "metrics": [
        {"name": "rpm", "alias": 1, "dataType": "Float", "value": 9.5, "properties": {"q": 192}},
        {"alias": 2, "datatype": 3, "intValue": 2**32 - 4},
        {"name": "off", "dataType": "Float", "isNull": True},
    ],
}
DATA_SET = {
    "DataSetWriterId": 4,
    "SequenceNumber": 8,
    "MetaDataVersion": {"MajorVersion": 1},
    "Payload": {
        "a": {"Value": 1.5, "SourceTimestamp": TIME, "StatusCode": {"Code": 1 << 30}},
        "b": {"Value": {"Type": 11, "Body": 2}},
        "c": 3,
        "broken": {"StatusCode": {"Code": 1 << 31}},
    },
}
SHAPES = {
    "The Things Stack": (UPLINK, "well", {"level": 2.5}),
    "its storage": ({"result": UPLINK}, "well", {"level": 2.5}),
    "ChirpStack": (CHIRP | {"object": {"level": 2.5}}, "0a", {"level": 2.5}),
    "Prometheus": (
        {"labels": {"job": "j", "__name__": "up", "at": "h"}, "timestamp": TIME, "value": "1"},
        "at=h,job=j",
        {"up": 1},
    ),
    "Sparkplug B": (SPARKPLUG, None, {"rpm": 9.5, "metric_2": -4}),
    "with its topic": (
        {"topic": {"groupId": "g", "edgeNodeId": "n"}, "payload": SPARKPLUG},
        "g,n",
        {"rpm": 9.5, "metric_2": -4},
    ),
    "with its topic as text": (
        {"topic": "spBv1.0/g/DDATA/n/d", "payload": SPARKPLUG},
        "g,n,d",
        {"rpm": 9.5, "metric_2": -4},
    ),
    "OPC UA": (
        {"MessageType": "ua-data", "PublisherId": "p", "Messages": [DATA_SET]},
        "p,4",
        {"a": 1.5, "b": 2, "c": 3},
    ),
    "one data set": (DATA_SET, "4", {"a": 1.5, "b": 2, "c": 3}),
    "one node": (
        {"NodeId": "ns=2;s=x", "Value": {"Value": 5, "SourceTimestamp": TIME, "StatusCode": 0}},
        None,
        {"ns=2;s=x": 5},
    ),
    "Kepware": ({"values": [{"id": "x", "v": 5, "q": True, "t": MILLIS}]}, None, {"x": 5}),
    "any list of pairs": (
        {"ts": TIME, "fwVersion": 2, "tags": [{"alias": 7, "value": 5, "status": 192}]},
        None,
        {"metric_7": 5},
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_only_the_measurements_are_read(name):
    message, key, values = SHAPES[name]
    expected = [Event(n, key, NOON, values) for n in range(40)]
    assert from_messages(*[message] * 40) == (expected, [])


def test_open_telemetry_has_a_key_for_each_resource_and_set_of_attributes():
    assert from_messages(OTEL, keys=[b"shard"]).events == [
        Event(0, "host=one", NOON, {"load": 0.5, "sent": 7, "wait.count": 3, "wait.sum": 1.5}),
        Event(0, "host=one,disk=a", NOON, {"used": 9}),
        Event(0, "host=two", NOON, {"load": 0.5}),
    ]
    read = from_messages(OTEL, key="host", fields=["load"])
    assert (read.keys, read.rejections) == (["one", "two"], [])


def test_whole_paths_reach_what_an_envelope_leaves_out():
    read = from_messages(UPLINK, fields=["level", "uplink_message.rx_metadata.*.rssi"])
    assert list(read.values[0].values()) == [2.5, -80]


def test_messages_without_a_reading_say_why():
    join = {"end_device_ids": {"device_id": "well"}, "join_accept": {"session": 5}}
    undecoded = UPLINK | {"uplink_message": {"f_cnt": 1}}
    read = from_messages(join, undecoded, {"MessageType": "ua-metadata", "MetaData": {"a": 1}})
    assert read.reasons == [(0, "unwatched"), (1, "no_value"), (2, "unwatched")]
    assert "decoded_payload" in read.rejections[1].detail


def kepware(value, good):
    return {"values": [{"id": "rpm", "v": value, "q": good, "t": NOON}]}


def node(value, status):
    return {"NodeId": "rpm", "Value": {"Value": value, "StatusCode": status}}


def data_set(value, status):
    return {"DataSetWriterId": 1, "Payload": {"rpm": {"Value": value, "Status": status}}}


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize(
    ("message", "good", "bad"),
    [
        (kepware, True, False),
        (node, 0, 0x80310000),
        (node, {"Symbol": "Good"}, {"Symbol": "BadNoCommunication"}),
        (data_set, {"Code": 0x40000000}, {"Code": 0x80000000}),  # the first is only uncertain
        (data_set, "Good", "Bad"),
    ],
)
def test_a_value_that_its_sender_marks_as_bad_is_no_reading(message, good, bad, count):
    read = from_messages(*[message(1450, good), message(0, bad)] * count)
    assert read.values == [{"rpm": 1450}] * count
    assert read.reasons == [(at, "bad_value") for at in range(1, 2 * count, 2)]
