"""A static member, one of whose topics is missing."""

from tests.kafka.daemons import readings


def test_a_static_member_reads_a_topic_that_appears_after_its_start(site):
    late, static = f"{site.topic}-late", {"options": {"group.instance.id": "worker-0"}}
    site.configure([site.stream(), site.stream(topic=late)], kafka=static)
    daemon = site.start().ready()
    site.broker.create(late, 1)
    site.broker.send(late, readings(301, faults=[("a", [300])]), key="device")
    daemon.until(lambda: site.story() == [("a", "open")])
