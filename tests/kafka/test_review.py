"""`incidents` and `expected`, beside real daemons."""

import shutil
import subprocess
import sys

import pytest

from tests.kafka.daemons import CLIENTS, readings


def command(*arguments, status=0):
    words = [sys.executable, "-m", "stream_outliers", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def opened(site):
    return sorted(
        (a["key"], a["fields"]["x"]["value"] // 10) for a in site.alerts() if a["status"] == "open"
    )


def first_incident(site):
    site.send(readings(1000, faults=[("a", [800, 801])]))
    site.run_to_end()
    return site.alerts()[0]["incident"]


def test_running_workers_hold_back_a_repeat_but_not_a_larger_one_or_another_keys(site):
    incident = first_incident(site)
    daemon = site.start("--workers", 2).ready()
    assert "a now holds back" in command("expected", incident, site.config)
    daemon.says("1 incident(s) are expected", times=2)

    site.send(readings(range(1000, 1400), faults=[("a", [1200, 1201]), ("b", [1200])]))
    site.send([e | {"x": e["x"] + 80 * (e["device"] == "a")} for e in readings(range(1400, 1401))])
    daemon.until(lambda: ("a", 13) in opened(site) and ("b", 9) in opened(site), "two incidents")
    assert opened(site) == [("a", 9), ("a", 13), ("b", 9)]
    daemon.until(lambda: daemon.metric("held_back_total", by="expected") == 2, "the count")


@pytest.mark.parametrize("client", CLIENTS)
def test_it_is_listed_outlasts_all_state_and_can_be_taken_back(site, client):
    site.configure(kafka={"client": client})
    incident = first_incident(site)
    assert "Nothing is expected" in command("expected", "--list", site.config)
    command("expected", incident, site.config, "--comment", "the flush")
    [_, line] = command("expected", "--list", site.config).splitlines()
    assert line.startswith(incident) and line.endswith("the flush")
    line = command("incidents", site.config).splitlines()[1]
    assert line.startswith(incident) and "critical" in line and line.endswith("[expected]")
    assert "No incidents" in command("incidents", site.config, "--since", "1s")

    shutil.rmtree(site.state)
    site.send(readings(range(1000, 1400), faults=[("a", [1200, 1201])]))
    assert "alerts again" in command("expected", incident, site.config, "--undo")
    site.send(readings(range(1400, 1800), faults=[("a", [1600, 1601])]))
    site.run_to_end()
    assert [a["time"][-6:] for a in site.alerts() if a["status"] == "open"] == ["13:20Z", "26:40Z"]


def test_flags_that_miss_a_named_stream_say_what_they_looked_for(site):
    site.configure(name="pumps")
    first_incident(site)
    flags = "--brokers", site.broker.address, "--alerts-topic", site.alerts_topic
    said = command("incidents", *flags, "--topic", site.topic)
    assert f"Only the stream '{site.topic}' was looked for" in said


def test_mistakes_are_named(site):
    assert "there is no incident 'abc'" in command("expected", "abc", site.config, status=2)
    assert "is not expected" in command("expected", "abc", site.config, "--undo", status=2)
    assert "such as 7d" in command("incidents", site.config, "--since", "7", status=2)
