"""Replicas, partitions without a leader, and a short round of chaos."""

from contextlib import closing

import pytest

from tests.apache.chaos import REPLICATED, ClusterChaos
from tests.apache.cluster import Cluster
from tests.brokers import Broker, wait_for
from tests.kafka.chaos import PARTITIONS
from tests.kafka.daemons import CLIENTS, Site, readings

pytestmark = pytest.mark.apache


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with (
        Cluster(tmp_path_factory.mktemp("kafka"), size=3) as cluster,
        closing(Broker(cluster.address, cluster)) as broker,
    ):
        yield broker


def test_the_topics_that_the_daemon_creates_have_three_replicas(site):
    site.alerts_topic, dead = f"{site.topic}.alerts", f"{site.topic}.dead"
    site.configure(kafka={"dead_letter_topic": dead})
    site.run_to_end()
    for topic in (site.alerts_topic, dead):
        assert len(site.broker.partitions(topic)[0].replicas) == 3


def test_healthy_partitions_are_served_while_an_input_and_an_alerts_partition_have_no_leader(
    broker, tmp_path
):
    sites = []
    for client in CLIENTS:
        (tmp_path / client).mkdir()
        sites.append(
            site := Site(broker, tmp_path / client, client=client, replica_assignment=[[1], [3]])
        )
        site.configure()
        # The keys a and b belong to partition 0 of the alerts topic.
        broker.send(site.topic, readings(300, "a"), partition=0)
        broker.send(site.topic, readings(300, "b", faults=[("b", [200])]), partition=1)
    with closing(sites[0]), closing(sites[1]):
        broker.faults.stop(3)
        wait_for(lambda: broker.partitions(site.topic)[1].leader < 0)
        daemons = [site.start().says("1 partition(s) of") for site in sites]
        for site, daemon in zip(sites, daemons, strict=True):
            broker.send(site.topic, readings(range(300, 301), "a", [("a", [300])]), partition=0)
            daemon.until(lambda site=site: site.committed() == 301)
            assert daemon.metric("alerts_delivered_total") == 1
            status, reason = daemon.get("/readyz")
            assert status == 503 and f"{site.topic}[1] has no leader" in reason

        broker.faults.start(3)
        for site, daemon in zip(sites, daemons, strict=True):
            broker.send(site.topic, readings(range(300, 301), "b", [("b", [300])]), partition=1)
            daemon.ready().until(lambda site=site: site.committed() == 602)
            assert site.story() == [("a", "open"), ("b", "open")]


def test_no_alert_is_missing_or_different_after_a_round_of_every_fault(broker, tmp_path):
    with closing(Site(broker, tmp_path, PARTITIONS, **REPLICATED)) as site:
        verdict = ClusterChaos(site, seed=1).run(len(ClusterChaos.FAULTS))
    assert (verdict["missing"], verdict["different"], verdict["left open"]) == (0, 0, 0)
    assert verdict["alerts"] > 20
