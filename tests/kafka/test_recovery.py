"""Restarts, with the state at hand, damaged or gone."""

import shutil
import signal

import pytest
from confluent_kafka import TopicPartition

from tests.kafka.daemons import by_id, in_one_go, readings, unresolved

# The first is open at the first stop, the second at the second.
FAULTS = [("a", range(298, 305)), ("b", range(398, 405)), ("c", [450])]


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_damaged_snapshots_give_way_to_the_spare_and_then_to_history(site):
    for steps in (range(200), range(200, 250), range(250, 300)):
        site.send(readings(steps, faults=FAULTS))
        site.run_to_end()
    assert len(site.snapshots()) == 4  # for each partition, the latest and a spare

    for folder in {path.parent for path in site.snapshots()}:
        cut_in_half(max(folder.glob("*.snapshot")))
    site.send(readings(range(300, 400), faults=FAULTS))
    site.run_to_end().says("cut short").says("restored from a spare")

    shutil.rmtree(site.state)
    site.send(readings(range(400, 500), faults=FAULTS))
    site.run_to_end().says("rebuilt from the topic's history")
    assert by_id(site.alerts()) == by_id(in_one_go(site))
    assert len(site.alerts()) == len(by_id(site.alerts())) and not unresolved(site.alerts())


def test_a_snapshot_of_other_fields_is_refused_and_its_incidents_are_closed(site):
    events = readings(300, faults=FAULTS)
    site.send(
        [
            event | {"y": 100 - plain["x"]}
            for event, plain in zip(events, readings(300), strict=True)
        ]
    )
    site.run_to_end("--fields", "x")
    site.run_to_end("--fields", "y").says("taken with other fields or settings")
    assert site.story() == [("a", "open"), ("a", "reset")]


def test_thousands_of_open_incidents_are_closed_once_without_any_state(site):
    keys = [f"pump-{number}" for number in range(2_000)]
    site.configure(state={"history": 0}, field={"x": {"max": 80}})
    site.send(readings(1, keys, faults=[(key, [0]) for key in keys]))
    site.run_to_end()
    assert len(unresolved(site.alerts())) == 2_000
    assert max(len(c.metadata) for c in site.broker.committed(site.group, site.topic)) < 500

    shutil.rmtree(site.state)
    site.run_to_end()
    assert site.story() == [(key, step) for key in sorted(keys) for step in ("open", "reset")]


def test_an_announced_silence_outlasts_the_state_and_ends_when_the_key_reports(site):
    site.configure(state={"history": 0}, min_silence=30)
    site.broker.send(site.topic, readings(100) + readings(range(100, 700), "abc"), partition=0)
    site.run_to_end()
    assert [(alert["key"], alert["reason"]) for alert in site.alerts()] == [("d", "silent")]

    shutil.rmtree(site.state)
    daemon = site.start().ready()
    site.broker.send(site.topic, readings(range(700, 710), "abc"), partition=0)
    daemon.until(lambda: site.committed() == 2230)
    assert site.story() == [("d", "open")]
    site.broker.send(site.topic, readings(range(710, 711)), partition=0)
    daemon.until(lambda: site.story() == [("d", "open"), ("d", "recovered")])


def test_keys_are_awaited_while_a_backlog_comes_in_but_not_past_the_end_of_a_run(site):
    site.configure(min_silence=200)
    site.broker.send(site.topic, readings(50, "ab") + readings(range(50, 300), "a"), partition=0)
    daemon = site.start("--from-beginning")
    daemon.until(lambda: site.committed() == 350)
    daemon.stop()
    assert site.story() == []
    site.run_to_end()
    assert site.story() == [("b", "open")]


def test_messages_lost_to_retention_are_reported_and_the_windows_are_kept(site):
    site.broker.send(site.topic, readings(300), partition=0)
    site.run_to_end()
    site.broker.send(site.topic, readings(range(300, 400)), partition=0)
    site.broker.send(site.topic, readings(range(400, 401), faults=[("a", [400])]), partition=0)
    site.broker.delete_records(site.topic, 0, before=1600)
    site.run_to_end().says("400 messages of")
    assert site.story() == [("a", "open")]


@pytest.mark.parametrize("client", ["confluent", "kafka-python"])
def test_a_topic_made_anew_under_a_running_daemon_is_scored_from_its_start(site, client):
    site.configure(kafka={"client": client})
    site.send(readings(1000, faults=[("b", [999])]))
    daemon = site.start("--from-beginning")
    daemon.until(lambda: site.committed() == 4000)
    site.broker.make_anew(site.topic, 2)
    site.send(readings(350, faults=FAULTS))
    daemon.says("made anew")
    story = [("a", "open"), ("a", "recovered"), ("b", "open"), ("b", "reset")]
    daemon.until(lambda: site.story() == story)


def test_offsets_that_an_operator_rewound_are_scored_again(site):
    site.send(readings(350, faults=FAULTS))
    site.run_to_end()
    first = site.alerts()
    site.commit_as_operator([TopicPartition(site.topic, number, 0) for number in (0, 1)])
    site.start("--until-end").ends()
    assert site.alerts() == first + first


@pytest.mark.apache  # the mock keeps too few messages
def test_keys_in_many_slices_are_saved_under_load_and_restored_whole(site):
    keys, faults = (
        [f"pump-{number}" for number in range(1_500)],
        [("pump-7", [59]), ("pump-1499", [61])],
    )
    site.configure(state={"snapshot_interval": 0.1, "history": 0})
    daemon = site.start("--from-beginning").ready()
    for step in range(0, 60, 5):
        site.broker.send(site.topic, readings(range(step, step + 5), keys, faults), partition=0)
    daemon.until(lambda: any(path.stat().st_size > 20e6 for path in site.snapshots()))
    daemon.until(lambda: site.committed() == 90_000)
    daemon.kill()
    site.broker.send(site.topic, readings(range(60, 62), keys, faults), partition=0)
    assert "cannot use" not in site.run_to_end().says("restored from a snapshot").log
    assert {key for key, step in site.story() if step == "open"} >= {"pump-7", "pump-1499"}


def test_units_and_alerts_after_a_crash_are_those_of_an_unbroken_run(site):
    def send(steps, unit, size):
        events = readings(steps, faults=[("a", [303]), ("b", [353])])
        site.send([event | {"x": f"{event['x'] / size:.6f} {unit}"} for event in events])

    send(range(300), "W", 1)
    site.run_to_end()
    send(range(300, 320), "kW", 1000)
    send(range(320, 330), "Pa", 1)  # a replay must not begin with this unit
    daemon = site.start()
    daemon.until(lambda: site.committed() == 1320)
    daemon.kill()
    send(range(330, 400), "kPa", 1000)
    site.run_to_end().says("restored from a snapshot")
    assert ("a", "open") in site.story()
    assert by_id(site.alerts()) == by_id(in_one_go(site))


def test_a_field_keeps_its_unit_through_a_restart_and_a_reload(site):
    def send(steps, unit, size):
        events = readings(steps, faults=[("a", [303]), ("b", [353])])
        site.send([event | {"x": f"{event['x'] / size:.6f} {unit}"} for event in events])

    named = [site.stream(name="named", fields=["x"]), site.stream(name="sum", sum=["x"], every=60)]
    site.configure([site.stream(), *named])
    send(range(300), "W", 1)
    site.run_to_end()
    send(range(300, 350), "kW", 1000)
    daemon = site.start()
    daemon.until(lambda: site.committed() == 1400)
    site.configure([site.stream(sensitivity=1.1), *named])
    daemon.signal(signal.SIGHUP)
    daemon.says("reloaded the settings")
    send(range(350, 400), "kW", 1000)
    daemon.until(lambda: site.committed() == 1600)
    for stream, metric in ("named", "rejections_total"), ("sum", "unusable_values_total"):
        assert daemon.metric(metric, stream=stream, reason="ambiguous_number") == 400
    daemon.stop()
    assert site.story() == [("a", "open"), ("a", "recovered"), ("b", "open"), ("b", "recovered")]
