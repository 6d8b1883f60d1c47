"""The chaos test on three brokers, with workers of both clients in one group."""

import time

from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from tests.brokers import patiently
from tests.kafka.chaos import Chaos, ChaosWithoutState
from tests.kafka.daemons import CLIENTS
from tests.kafka.windowed import WindowChaos, windows_topic

REPLICATED = {"replication_factor": 3, "config": {"min.insync.replicas": "2"}}


class ClusterChaos(Chaos):
    FAULTS = (
        "join", "kill", "suspend", "terminate", "refuse_writes", "damage_snapshots", "fill_disk",
        "kill_leader", "kill_coordinator", "restart_brokers",
    )  # fmt: skip

    def start(self):
        return self.site.start("--client", self.random.choice(CLIENTS))

    def outputs(self):
        return [self.site.alerts_topic]

    def kill_leader(self):
        topic = self.random.choice([self.site.topic, *self.outputs()])
        self._kill_broker(self.random.choice(self.site.broker.partitions(topic)).leader)

    def kill_coordinator(self):
        self._kill_broker(self._coordinator())

    def restart_brokers(self):
        cluster = self.site.broker.faults
        for node in cluster.nodes:
            cluster.stop(node)
            cluster.start(node)

    def refuse_writes(self):
        self._limit(topic := self.outputs()[self.faults["refuse_writes"] % 2 - 1], 50)
        time.sleep(1.5)
        self.kill()
        self._limit(topic, 1 << 20)

    @patiently
    def _coordinator(self):
        admin = AdminClient(self.site.broker.settings)
        [group] = admin.describe_consumer_groups([self.site.group], request_timeout=5).values()
        return group.result().coordinator.id

    def _kill_broker(self, node):
        """Half of the time, a worker dies while the cluster recovers."""
        self.site.broker.faults.kill(node)
        if self.random.random() < 0.5:
            self.kill()
        self.await_progress()
        self.site.broker.faults.start(node)

    @patiently
    def _limit(self, name, size):
        limit = ConfigEntry(
            "max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET
        )
        topic = ConfigResource("topic", name, incremental_configs=[limit])
        admin = AdminClient(self.site.broker.settings)
        admin.incremental_alter_configs([topic])[topic].result()


class ClusterChaosWithoutState(ChaosWithoutState, ClusterChaos):
    FAULTS = ("change_settings", "kill", "suspend", "terminate", "kill_leader", "kill_coordinator")


class ClusterWindowChaos(WindowChaos, ClusterChaos):
    def outputs(self):
        return [self.site.alerts_topic, windows_topic(self.site)]
