"""Kafka forgets a group's commits when their topic is deleted, and when they expire."""

import signal

import pytest

from tests.kafka.daemons import CLIENTS, readings

FAULTS = [("a", [200]), ("b", [230]), ("c", [260])]
STORY = [(key, step) for key in "abc" for step in ("open", "recovered")]

pytestmark = pytest.mark.parametrize("client", CLIENTS)


@pytest.mark.parametrize("before", [100, 1_000], ids=["a longer log", "a shorter log"])
def test_the_backlog_of_a_topic_made_anew_during_a_stop_alerts(site, client, before):
    site.configure(kafka={"client": client})
    site.send(readings(before))
    site.start("--until-end").ends()
    old_snapshots = set(site.snapshots())
    site.broker.make_anew(site.topic, 3)
    site.send(readings(400, faults=FAULTS))
    site.start("--until-end").ends().says("made anew")
    assert site.story() == STORY
    assert old_snapshots and old_snapshots.isdisjoint(site.snapshots())


@pytest.mark.apache
def test_a_new_log_that_has_passed_the_old_offset_is_not_entered_in_the_middle(site, client):
    site.configure(kafka={"client": client, "session_timeout": 30})
    site.send(readings(300))
    daemon = site.start().ready()
    daemon.signal(signal.SIGSTOP)
    site.broker.make_anew(site.topic, 2)
    site.send(readings(400, faults=FAULTS))
    daemon.signal(signal.SIGCONT)
    daemon.says("made anew").until(lambda: site.story() == STORY)


@pytest.mark.apache
def test_after_its_offsets_expire_a_group_goes_on_from_its_saved_state(site, client):
    site.configure(kafka={"client": client}, state={"history": 1_000})
    faults = [("d", [100]), ("a", range(198, 201)), *FAULTS]
    site.send(readings(199, faults=faults))
    site.start("--until-end").ends()
    assert site.story() == [("a", "open")]

    # Expiry removes the group in the same way, after a minute at the least.
    site.broker.admin.delete_consumer_groups([site.group])[site.group].result()
    site.send(readings(range(199, 400), faults=faults))
    site.start("--until-end").ends().says("has expired").says("restored from a snapshot")
    assert site.story() == STORY


def test_a_backlog_waits_for_saved_state_that_cannot_be_read(site, client):
    site.configure(kafka={"client": client})
    site.send(readings(100))
    site.start("--until-end").ends()
    site.broker.make_anew(site.topic, 2)
    site.send(readings(400, faults=FAULTS))
    folder = site.state / site.group
    aside = folder.rename(site.folder / "aside")
    folder.symlink_to(folder)  # a loop, which not even root can read
    daemon = site.start()
    daemon.until(lambda: "cannot be read" in daemon.get("/readyz")[1] or site.committed())
    assert daemon.get("/readyz")[0] == 503 and site.committed() == 0

    (link := site.folder / "link").symlink_to(aside)
    link.replace(folder)
    daemon.ready().until(lambda: site.story() == STORY)
