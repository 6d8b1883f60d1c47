"""Static and idle members, and both group protocols."""

from contextlib import closing
from threading import Event, Thread

import pytest
from confluent_kafka.admin import NewPartitions

from stream_outliers.config.kafka import KafkaSettings
from stream_outliers.kafka.clients.connect import open_client
from tests.brokers import wait_for
from tests.kafka.daemons import Site, by_id, in_one_go, readings
from tests.kafka.joined import Joined

pytestmark = pytest.mark.apache


def static(site):
    options = {
        "confluent": {"group.instance.id": "worker-0", "topic.metadata.refresh.interval.ms": 500},
        "kafka-python": {"group_instance_id": "worker-0", "metadata_max_age_ms": 500},
    }
    return {"session_timeout": 10, "options": options[site.client]}


def test_a_static_member_that_restarts_with_one_more_topic_reads_it(site):
    site.configure(kafka=static(site))
    site.start().ready().stop()
    added = site.broker.topic()
    site.configure([site.stream(), site.stream(topic=added)], kafka=static(site))
    daemon = site.start().ready()
    site.broker.send(added, readings(301, faults=[("a", [300])]), key="device")
    daemon.until(lambda: site.story() == [("a", "open")])


def test_a_worker_without_partitions_is_ready(site):
    site.topic = site.broker.topic()
    site.configure()
    site.start().ready()
    site.start().ready()


def test_a_static_members_successor_takes_over_without_waiting_for_the_session(site):
    site.configure(kafka=static(site) | {"session_timeout": 300})
    site.send(readings(300))
    site.start().ready().kill()
    site.send(readings(range(300, 301), faults=[("a", [300])]))
    site.start().until(lambda: site.story() == [("a", "open")])


@pytest.mark.parametrize("is_running", [False, True], ids=["before its start", "as it runs"])
def test_a_static_members_successor_reads_an_added_partition(site, is_running):
    site.configure(kafka=static(site) | {"session_timeout": 300})
    site.start().ready().kill()
    daemon = is_running and site.start().ready()
    site.broker.admin.create_partitions([NewPartitions(site.topic, 3)])[site.topic].result()
    wait_for(lambda: len(site.broker.partitions(site.topic)) == 3)
    site.broker.reconnect()
    site.broker.send(site.topic, readings(301, faults=[("a", [300])]), partition=2)
    (daemon or site.start()).until(lambda: site.story() == [("a", "open")])


def test_a_static_members_successor_is_not_left_with_its_empty_share(site):
    late = f"{site.topic}-late"
    settings = KafkaSettings(
        brokers=site.broker.address,
        client="kafka-python",
        session_timeout=300,
        options={"group_instance_id": "worker-0"},
    )
    with closing(Joined(open_client(settings, site.group), late)) as predecessor:
        predecessor.until(lambda: predecessor.joins)
    site.topic = site.broker.create(late, 1)
    site.configure(kafka=static(site) | {"session_timeout": 300, "from_beginning": True})
    site.send(readings(301, faults=[("a", [300])]))
    site.start().until(lambda: site.story() == [("a", "open")])


def test_a_static_member_stops_when_another_takes_its_name(site):
    site.configure(kafka=static(site))
    first = site.start().ready()
    site.start().ready()
    first.ends(1).says("failed for good")


@pytest.mark.parametrize(
    ("clients", "options"),
    [(["confluent", "kafka-python"], {}), (["confluent"] * 2, {"group.protocol": "consumer"})],
    ids=["classic, with both clients", "consumer"],
)
def test_members_join_and_leave_under_load(broker, tmp_path, clients, options):
    keys, done = [f"pump-{number}" for number in range(12)], Event()

    def feed():
        for step in range(200, 1_000_000, 20):
            site.send(readings(range(step, step + 20), keys, [(keys[step // 20 % 12], [step])]))
            if done.wait(0.1):
                return

    with closing(Site(broker, tmp_path, partitions=4)) as site:
        site.configure(kafka={"from_beginning": True, "options": options})
        site.send(readings(200, keys))
        feeder = Thread(target=feed)
        feeder.start()
        try:
            older = site.start("--client", clients[0]).ready()
            for client, leave in zip([clients[1], *clients], ["stop", "kill", "stop"], strict=True):
                newer = site.start("--client", client).says("partition(s) of")
                getattr(older, leave)()
                older = newer
        finally:
            done.set()
            feeder.join()
        sent = len(broker.messages(site.topic))
        older.until(lambda: site.committed() == sent)
        [group] = broker.admin.describe_consumer_groups([site.group]).values()
        assert group.result().type.name.lower() == options.get("group.protocol", "classic")
        expected = [alert for alert in in_one_go(site) if alert["reason"] != "fleet"]
        assert by_id(site.alerts()) == by_id(expected) != {}
        assert not any("rebuilt" in daemon.log for daemon in site.daemons)
