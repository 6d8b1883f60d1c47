"""Snapshots in a directory, and in a real S3 server."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, suppress

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from stream_outliers.errors import InputError
from stream_outliers.kafka.clients.interface import Partition
from stream_outliers.kafka.recovery import snapshot
from stream_outliers.kafka.recovery.snapshot import SnapshotError, State
from stream_outliers.kafka.recovery.store import open_store
from tests.brokers import wait_for
from tests.kafka.daemons import readings
from tests.programs import program

PARTITION = Partition("pumps", 3)
PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


@pytest.fixture(scope="module")
def s3_endpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    with ExitStack() as held:
        sockets = {
            name: held.enter_context(socket.create_server(("127.0.0.1", 0))) for name in PORTS
        }
        ports = {name: each.getsockname()[1] for name, each in sockets.items()}
    identity = {"name": "test", "actions": ["Admin", "Read", "Write", "List"]}
    identity["credentials"] = [{"accessKey": "dummy", "secretKey": "dummy"}]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = {
        "dir": folder, "ip": "127.0.0.1", "s3": "true", "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0, "master.peers": "none", "master.telemetry": "false",
        "master.volumeSizeLimitMB": 16, "volume.max": 32, "volume.minFreeSpace": "1MiB",
        "filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock",
    } | ports  # fmt: skip
    command = [program("weed"), "server", *(f"-{name}={value}" for name, value in flags.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id="dummy",
        aws_secret_access_key="dummy", config=Config(retries={"total_max_attempts": 1}),
    )  # fmt: skip

    def takes_objects():
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket="state")
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket="state", Key="ready", Body=b"yes")

    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(takes_objects, "the S3 server")
        yield endpoint
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def s3(s3_endpoint, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {"ENDPOINT_URL": s3_endpoint, "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
    settings |= {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)


def check_contract(location):
    store, other = (open_store(location, "brokers", group) for group in ("../a group", ".."))
    names = [snapshot.new_name(offset) for offset in (5, 10, 10, 200, 3000)]
    for name in names:
        store.write(PARTITION, name, [b"state of ", memoryview(name.encode())])
    other.write(PARTITION, names[0], [b"another group's"])

    store.prune(PARTITION, keep=(names[3], names[1]))
    for name in (names[1], names[3], names[4]):  # the last may be a successor's
        assert store.read(PARTITION, name) == b"state of " + name.encode()
    for name in (names[0], names[2]):
        with pytest.raises(SnapshotError):
            store.read(PARTITION, name)
    assert other.read(PARTITION, names[0]) == b"another group's"


def test_a_directory_keeps_and_prunes_snapshots_inside_itself(tmp_path):
    check_contract(str(tmp_path / "state"))
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_a_bucket_keeps_snapshots_for_a_daemon_and_names_what_is_wrong(s3, site, monkeypatch):
    check_contract("s3://state/a/prefix/")

    site.configure(state={"location": "s3://state/daemon", "history": 0})
    faults = [("a", range(299, 303))]
    site.send(readings(300, faults=faults))
    site.run_to_end()
    site.send(readings(range(300, 400), faults=faults))
    site.run_to_end().says("2 partition(s) of").says("restored from a snapshot")
    assert site.story() == [("a", "open"), ("a", "recovered")]

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    with pytest.raises(InputError, match="SignatureDoesNotMatch") as refusal:
        open_store("s3://state", "brokers", "group")
    assert "a-wrong-secret" not in str(refusal.value)


def test_any_damage_to_a_snapshot_is_noticed():
    states = {"a": State("first", b"windows"), "b": State("second", b"")}
    whole = b"".join(snapshot.encode(42, states))
    assert snapshot.decode(whole, 42) == states
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in flipped + [whole[:at] for at in range(len(whole))]:
        with pytest.raises(SnapshotError):
            snapshot.decode(damaged, 42)
    with pytest.raises(SnapshotError, match="not 43"):
        snapshot.decode(whole, 43)
