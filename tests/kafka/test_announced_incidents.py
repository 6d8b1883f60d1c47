"""Whatever engines say and forget, the alerts topic tells each incident's story once."""

import random

import pytest

from stream_outliers.alert import Alert, Source, closed, digest
from stream_outliers.kafka.delivery.announced_incidents import AnnouncedIncidents, Entry
from stream_outliers.kafka.recovery.commit_metadata import CommitMetadata, read_metadata


def alert(incident, status, offset):
    return Alert(
        id=digest(incident, status, offset), incident=incident, status=status, stream="s", key="k",
        kind="point", reason="spike", detector="mad", score=2.0, time=None, started=None,
        fields={}, summary="", source=Source("t", 0, offset),
    )  # fmt: skip


def read(announced, topic, start):
    for offset in range(start, len(topic)):
        announced.learn(Entry(topic[offset], 0, offset))
    announced.read_to = [len(topic)]
    return announced


@pytest.mark.parametrize("seed", range(50))
def test_crashes_at_any_moment_leave_the_topic_as_one_run_would(seed):
    chance, story, running = random.Random(seed), [], []
    for offset in range(200):
        incident = chance.choice([*running, f"new-{offset}"])
        status = chance.choice(["update", "resolved"]) if incident in running else "open"
        running = [each for each in running if each != incident] + [incident] * (
            status != "resolved"
        )
        story.append(alert(incident, status, offset))

    topic, position, committed = [], 0, (0, 0)
    announced = read(AnnouncedIncidents(), topic, 0)
    while position < len(story):
        if admitted := announced.admit(story[position]):
            topic.append(admitted)
        position += 1
        step = chance.random()
        if step < 0.2:
            read(announced, topic, announced.read_to[0])
        elif step < 0.4:
            announced.forget(before=position)
            committed = position, announced.marks()[0]
        elif step < 0.5:
            position, announced = committed[0], read(AnnouncedIncidents(), topic, committed[1])
    assert topic == story


def test_an_incident_first_met_halfway_gets_an_open_and_an_unknown_end_is_dropped():
    announced = AnnouncedIncidents()
    assert announced.admit(alert("a", "resolved", 1)) is None
    assert announced.admit(alert("b", "update", 2)).status == "open"
    assert announced.admit(alert("b", "update", 3)).status == "update"


def test_a_stale_workers_open_is_noticed_but_its_repeat_of_a_finished_one_is_not():
    announced, ours, stray = (
        read(AnnouncedIncidents(), [], 0),
        alert("ours", "open", 1),
        alert("stray", "open", 2),
    )
    topic = [announced.admit(ours), announced.admit(closed(ours, "recovered")), ours, stray]
    read(announced, topic, 0).forget(before=10)
    assert announced.unconfirmed == {"stray"} and announced.marks() == (3,)


def test_commit_metadata_of_format_1_is_read_and_none_outgrows_the_brokers_limit():
    stored = (
        '{"format":1,"fingerprint":"f","origin":7,"founders":2,"snapshots":["b","a"],'
        '"alerts_topic":"alerts","marks":[4,0]}'
    )
    usual = {"fingerprint": "f", "origin": 7, "initial_partitions": 2, "alerts_topic": "alerts"}
    assert read_metadata(stored) == CommitMetadata(**usual, snapshots=("b", "a"), marks=(4, 0))
    assert read_metadata(stored + "\0}\ufffd") == read_metadata(stored)
    assert len(CommitMetadata(**usual, marks=(10**12,) * 1_000).encode()) <= 4096
    assert read_metadata("") is read_metadata("another program's") is None
