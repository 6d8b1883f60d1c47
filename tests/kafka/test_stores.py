"""Snapshots in a directory, and in a real S3 server."""

import io
import json
import os
import socket
import subprocess
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from stream_outliers.errors import InputError
from stream_outliers.kafka.clients.interface import Commit, Partition
from stream_outliers.kafka.recovery import snapshot
from stream_outliers.kafka.recovery.snapshot import Chunk, SnapshotError
from stream_outliers.kafka.recovery.storage import open_storage
from stream_outliers.kafka.recovery.store import Store
from tests.brokers import Broker, wait_for
from tests.kafka.daemons import readings
from tests.mock_broker import MockBroker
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
    use_endpoint(monkeypatch, s3_endpoint)


def use_endpoint(monkeypatch, endpoint):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
    settings |= {"DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)


def read(store, name):
    with store.reading(PARTITION, name) as source:
        return source(3) + source(None)


def write(store, name):
    with store.writing(PARTITION, name) as file:
        file.write(name.encode())


def check_contract(location):
    storage = open_storage(location, "brokers", "group")
    store = Store(storage, "../a group", "cluster")
    others = Store(storage, "..", "cluster"), Store(storage, "../a group", "another cluster")
    names = [snapshot.new_name(offset) for offset in (9000, 5, 10, 10, 200, 3000)]
    for name in names:
        write(store, name)
    for other in others:
        write(other, names[1])
    store.copy_commit(PARTITION, Commit(7, "metadata"))

    store.prune(PARTITION, keep=(names[4], names[2]), inherited=())
    for name in (names[2], names[4], names[5]):  # the last may be a successor's
        assert read(store, name) == name.encode()
    for name in (names[0], names[1], names[3]):  # the first is of a log that is gone
        with pytest.raises(SnapshotError):
            read(store, name)
    assert all(read(other, names[1]) and not other.earlier_run([PARTITION]) for other in others)
    assert store.earlier_run([PARTITION, Partition("pumps", 0)]) == {PARTITION: (7, "metadata")}

    ours, theirs = (snapshot.new_name(offset) for offset in (1, 2))
    for name in (ours, theirs):  # as release 0.1 placed them
        with storage.writing(f"..%2Fa%20group/pumps/3/{name}") as file:
            file.write(b"released")
    assert read(store, ours) == b"released" and others[1].earlier_run([PARTITION])
    store.prune(PARTITION, keep=names[4:], inherited=[ours])
    assert storage.names("..%2Fa%20group/pumps/3/") == [theirs]


def test_a_directory_keeps_and_prunes_snapshots_inside_itself(tmp_path):
    check_contract(str(tmp_path / "state"))
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


@pytest.mark.mock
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
        open_storage("s3://state", "brokers", "group")
    assert "a-wrong-secret" not in str(refusal.value)


def test_only_its_owner_can_read_what_is_kept_in_an_open_directory(site):
    site.state.mkdir(mode=0o755)
    site.send(readings(10))
    site.run_to_end()
    assert {path.stat().st_mode & 0o777 for path in site.state.rglob("*.*")} == {0o600}


@pytest.mark.mock
def test_two_clusters_share_a_directory_and_a_topics_name(site):
    faults = [("a", range(299, 303))]
    with MockBroker() as mock, closing(Broker(mock.address, mock)) as second:
        second.create(site.topic, 2)
        second.send(site.topic, readings(1_000), key="device")
        site.configure(state={"history": 0})
        site.send(readings(300, faults=faults))
        site.run_to_end()
        site.run_to_end("--brokers", second.address)
    site.send(readings(range(300, 400), faults=faults))
    site.run_to_end().says("restored from a snapshot")
    assert site.story() == [("a", "open"), ("a", "recovered")]


class Throttling(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.paths.append(self.path)
        self.send_response(429 if len(self.server.paths) <= self.server.refusals else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_DELETE = do_PUT

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize(("refusals", "warns"), [(1, False), (1_000, True)])
def test_a_throttled_start_is_tried_again_and_is_no_mistake(monkeypatch, caplog, refusals, warns):
    with ThreadingHTTPServer(("127.0.0.1", 0), Throttling) as server:
        server.paths, server.refusals = [], refusals
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        use_endpoint(monkeypatch, f"http://127.0.0.1:{server.server_port}")
        assert open_storage("s3://state", "brokers", "group")
        server.shutdown()
    assert len(server.paths) == 3 and ("cannot be reached" in caplog.text) == warns


def test_any_damage_to_a_snapshot_is_noticed():
    def read_all(data, offset=42):
        fingerprints, found, units = snapshot.read(io.BytesIO(data).read, offset)
        return fingerprints, list(found), units

    streams = {"a": "first", "b": "second"}
    chunks = [Chunk("a", b"windows"), Chunk("b", b"others"), Chunk("a", b"more")]
    snapshot.write(file := io.BytesIO(), 42, streams, chunks, {"b": "units"})
    whole = file.getvalue()
    assert read_all(whole) == (streams, chunks, {"b": "units"})
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in flipped + [whole[:at] for at in range(len(whole))]:
        with pytest.raises(SnapshotError):
            read_all(damaged)
    with pytest.raises(SnapshotError, match="not 43"):
        read_all(whole, 43)
