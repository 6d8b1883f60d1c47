"""Apache Kafka on loopback. Each node is a broker and a controller."""

import base64
import random
import socket
import uuid
from contextlib import suppress

import trustme
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from cryptography.hazmat.primitives import serialization

from tests.apache import java
from tests.brokers import wait_for

_MODULES = "org.apache.kafka.common.security"
_SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "OPEN",
    "listener.security.protocol.map": "OPEN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
    "auto.create.topics.enable": "false",
    # Whoever does not log in, as the tests themselves, may do anything. Others need access rules.
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
    "ssl.keystore.type": "PEM",
    "listener.name.secure.sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
    "listener.name.secure.scram-sha-512.sasl.jaas.config": (
        f"{_MODULES}.scram.ScramLoginModule required;"
    ),
    "listener.name.secure.oauthbearer.sasl.jaas.config": (
        f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker";'
    ),
    # The rest makes it small, and quick to notice things.
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.cleaner.backoff.ms": 500,
    "log.index.size.max.bytes": 1 << 20,
    "log.initial.task.delay.ms": 0,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1_000,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.min.session.timeout.ms": 4_000,
    "group.consumer.session.timeout.ms": 4_000,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4_000,
}


def free_port():
    """Below the range from which clients get theirs, so that it is still free after a restart."""
    while True:
        port = random.SystemRandom().randrange(10_000, 30_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)) as probe:
            return probe.getsockname()[1]


class Cluster:
    def __init__(self, folder, size=1, java_options=()):
        self._java_options = java_options
        self.folder, self.nodes, self._processes = folder, range(1, size + 1), {}
        self._ports = {
            node: {name: free_port() for name in ("OPEN", "SECURE", "CONTROLLER")}
            for node in self.nodes
        }
        self.address, self.secure_address = (
            ",".join(f"127.0.0.1:{ports[name]}" for ports in self._ports.values())
            for name in ("OPEN", "SECURE")
        )
        self.authority_file = folder / "authority.pem"

    def __enter__(self):
        self._issue_certificate()
        name = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        try:
            for node in self.nodes:
                arguments = ["format", "--cluster-id", name, "--config", self._configure(node)]
                java.run(java.kafka_command("kafka.tools.StorageTool", *arguments))
            self.start(*self.nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for node in list(self._processes):
            self.kill(node)

    def start(self, *nodes):
        """Returns once the cluster is whole, with every replica in step."""
        for node in nodes:
            settings = self.folder / f"{node}.properties"
            command = java.kafka_command(*self._java_options, "kafka.Kafka", settings)
            self._processes[node] = java.start(command, self.folder / f"{node}.log")
        wait_for(self._is_whole, "the brokers", pause=0.3)

    def kill(self, node):
        self._processes[node].kill()
        self._processes.pop(node).wait()

    def stop(self, node):
        self._processes[node].terminate()
        self._processes[node].wait()
        del self._processes[node]

    def _is_whole(self):
        for node, process in self._processes.items():
            assert process.poll() is None, (self.folder / f"{node}.log").read_text()
        for ports in self._ports.values():
            admin = AdminClient({"bootstrap.servers": f"127.0.0.1:{ports['OPEN']}", "log_level": 0})
            try:
                found = admin.list_topics(timeout=1)
            except KafkaException:
                return False
            partitions = [at for topic in found.topics.values() for at in topic.partitions.values()]
            is_behind = any(at.leader < 0 or len(at.isrs) < len(at.replicas) for at in partitions)
            if is_behind or len(found.brokers) < len(self.nodes):
                return False
        return True

    def _configure(self, node):
        listeners = [f"{name}://127.0.0.1:{port}" for name, port in self._ports[node].items()]
        voters = [f"{other}@127.0.0.1:{at['CONTROLLER']}" for other, at in self._ports.items()]
        own = {
            "node.id": node,
            "listeners": ",".join(listeners),
            "controller.quorum.voters": ",".join(voters),
            "log.dirs": self.folder / f"data-{node}",
            "ssl.keystore.location": self.folder / "broker.pem",
            "offsets.topic.replication.factor": len(self.nodes),
            "transaction.state.log.replication.factor": len(self.nodes),
        }
        return java.write_properties(self.folder / f"{node}.properties", _SETTINGS | own)

    def _issue_certificate(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority_file)
        issued = authority.issue_cert("127.0.0.1")
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        as_java_wants = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        (self.folder / "broker.pem").write_bytes(as_java_wants + issued.cert_chain_pems[0].bytes())
