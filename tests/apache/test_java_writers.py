"""Messages as the Java producer and Kafka Connect write them, and schemas from Apicurio."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.apache import java
from tests.apache.cluster import free_port
from tests.brokers import wait_for
from tests.formats.reading import NOON, Event, from_messages
from tests.kafka.daemons import readings

pytestmark = pytest.mark.apache

APICURIO = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


def test_alerts_are_placed_as_the_java_producer_places_their_keys(site):
    site.topic, site.alerts_topic = (site.broker.topic(partitions=7) for _ in range(2))
    site.configure(
        [{"topic": site.topic, "field": {"x": {"max": 0}}, "detector": [{"type": "mad"}]}]
    )
    keys = [f"pump-{number}" for number in range(30)]
    producer = java.kafka_command(
        "org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", site.broker.address,
        "--topic", site.topic, "--property", "parse.key=true", "--compression-codec", "snappy",
    )  # fmt: skip
    java.run(producer, "".join(f'{key}\t{{"x": 1}}\n' for key in keys))
    site.run_to_end()
    placed = {message.key(): message.partition() for message in site.broker.messages(site.topic)}
    alerts = {
        message.key(): message.partition() for message in site.broker.messages(site.alerts_topic)
    }
    assert len(placed) == 30 and placed.items() <= alerts.items()


def test_what_kafka_connects_converter_writes():
    source = Path(__file__).with_name("ConnectJson.java")
    key, value = java.run(java.kafka_command(source)).encode().splitlines()
    expected = Event(0, "pump-7", NOON, {"cost": -12.34, "motor.rpm": 9})
    assert from_messages(value, keys=[key]).events == [expected]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("apicurio"), free_port()
    java.maven("copy", artifact=APICURIO, outputDirectory=folder)
    java.run(["tar", "-xf", next(folder.glob("*.tar.gz")), "-C", folder])
    listener = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    command = java.java(*listener, "-jar", next(folder.rglob("*runner.jar")))
    address = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    client = SchemaRegistryClient({"url": address, "max.retries": 0})

    def answers():
        with suppress(Exception):
            return client.get_subjects() == []

    with java.running(command, folder / "log"):
        wait_for(answers, "Apicurio", pause=0.5)
        yield address, client


def serializer(client, schema, topic, part):
    context, serialize = (
        SerializationContext(topic, part),
        AvroSerializer(client, json.dumps(schema)),
    )
    return lambda value: serialize(value, context)


@pytest.mark.parametrize("site", ["confluent"], indirect=True)
def test_avro_with_framed_and_long_keys_and_ids_that_the_registry_lacks(site, registry):
    address, client = registry
    members = [{"name": "ts", "type": "long"}, {"name": "x", "type": "double"}]
    reading = {"type": "record", "name": "Reading", "fields": members}
    value = serializer(client, reading, site.topic, MessageField.VALUE)
    framed = serializer(client, "string", site.topic, MessageField.KEY)("p7")
    # As a long, this is a number like any other. As a framed key, it would fit a stranger's schema.
    lookalike = serializer(client, "long", "another-topic", MessageField.KEY)(10_000)
    keys = {"a": framed, "b": lookalike, "c": (2**55 + 1).to_bytes(8)}
    for junk in (b"\0\x7f\0\0\1data", b"\0\xff\0\0\1data", b"\1" + bytes(range(20))):
        site.broker.producer.produce(site.topic, junk)
    for event in readings(301, keys, faults=[(key, [300]) for key in keys]):
        site.broker.producer.produce(site.topic, value(event), keys[event["device"]])
    site.broker.producer.flush()
    site.configure([{"topic": site.topic, "registry": address, "detector": [{"type": "mad"}]}])
    site.run_to_end()
    assert {key for key, _ in site.story()} == {
        "p7",
        f"0x{lookalike.hex()}",
        f"0x{keys['c'].hex()}",
    }


def test_protobuf(registry):
    from google.type.latlng_pb2 import LatLng

    address, client = registry
    context = SerializationContext("places", MessageField.VALUE)
    message = ProtobufSerializer(LatLng, client)(LatLng(latitude=1.5, longitude=2.5), context)
    assert from_messages(message, registry=address).values == [{"latitude": 1.5, "longitude": 2.5}]
