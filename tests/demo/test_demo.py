import csv
import json
import os
import pty
import re
import signal
import socket
import subprocess
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import islice
from urllib.parse import urlsplit

import numpy as np
import pytest

from stream_outliers.demo.fleet import HEALTHY_STEPS
from tests.brokers import PATIENCE, wait_for
from tests.scraping import COMMAND, ENVIRONMENT, get, total

ALERT_LINE = re.compile(r"row (\d+) +(open|update|resolved) +(?:(\S+)  )?(\w+)")


def run(*arguments, status=0, **environment):
    command = [*COMMAND, *map(str, arguments)]
    result = subprocess.run(command, env=ENVIRONMENT | environment, text=True, capture_output=True)
    assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
    return result


@contextmanager
def running(tmp_path, *arguments, **environment):
    """The demo on a terminal of its own, and a function that waits for a pattern on that."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    environment |= {"TERM": "xterm", "COLUMNS": "100", "TMPDIR": str(tmp_path)}
    process = subprocess.Popen(
        [*COMMAND, "demo", "--detector", "mad", *map(str, arguments)],
        env=ENVIRONMENT | environment,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    )
    shown = bytearray()

    def shows(pattern):
        def search():
            with suppress(BlockingIOError):
                while True:
                    shown.extend(os.read(ours, 1 << 16))
            return re.search(pattern, shown.decode(errors="replace"), re.DOTALL)

        return wait_for(search, pattern)

    try:
        yield process, shows
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def as_shown(alert):
    key = alert["key"] and alert["key"].replace("\x1b", r"\x1b")
    return str(alert["source"]["row"]), alert["status"], key, alert["kind"]


def replayed(path, *flags):
    """The alerts of `scan`, having checked that a replay shows and counts the same."""
    scanned = [json.loads(line) for line in run("scan", path, *flags).stdout.splitlines()]
    command = [*COMMAND, "demo", "--seconds", str(PATIENCE), "--replay", path, *flags]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stdout if "/metrics" in line)
            url = line.split()[-1].removesuffix("/metrics")
            lines = islice(filter(None, map(ALERT_LINE.search, process.stdout)), len(scanned))
            assert Counter(line.groups() for line in lines) == Counter(map(as_shown, scanned))
            assert total(url, "incidents_total") == sum(a["status"] == "open" for a in scanned)
        finally:
            process.terminate()
        assert not ALERT_LINE.search(process.stdout.read())
    assert process.returncode == 0
    return scanned


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def test_twenty_seconds_show_all_three_kinds_and_nothing_false():
    shown = run("demo", "--seconds", 20).stdout
    assert set(re.findall(r" open +pump-\d+  (\w+)", shown)) == {
        "point",
        "contextual",
        "collective",
    }
    assert "False incidents: 0." in shown
    assert "/metrics" in shown and "\x1b" not in shown


def test_on_a_terminal_it_serves_its_pages_and_ctrl_c_leaves_nothing(tmp_path, broker):
    # The user's own cluster, as their environment names it, must be left alone.
    with running(tmp_path, STREAM_OUTLIERS_KAFKA__BROKERS=broker.address) as (process, shows):
        live, metrics = shows(r"(http://[\d.:]+).*?(http://[\d.:]+)/metrics").groups()
        shows("pump-7.*point.*temperature is.*▁█")
        assert get(live)[0] == 200 and get(metrics)[0] == 404
        assert total(metrics, "incidents_total", kind="point") >= 1
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in shows(".*False incidents")[0]
        assert process.wait(PATIENCE) == 0
    assert not is_listening(metrics)
    assert list(tmp_path.iterdir()) == []


def test_the_daemon_does_not_outlive_a_killed_demo(tmp_path):
    with running(tmp_path) as (process, shows):
        metrics = shows(r"(http://[\d.:]+)/metrics")[1]
        process.kill()
        wait_for(lambda: not is_listening(metrics), "the daemon's end")


def test_a_replay_larger_than_the_broker_holds_gives_the_alerts_of_scan(tmp_path):
    values = np.random.default_rng(0).normal(size=60_000)
    values[[3000, 30_001, 59_999]] = 40
    keys = ["[red]a" + "-" * 100, "b\x1b[2J"]
    lines = [f"{keys[row % 2]},{value:.3f},{row % 7}" for row, value in enumerate(values)]
    lines[100] = f"{keys[0]},oops,1"
    path = tmp_path / "wide.csv"
    path.write_text("\n".join(["sensor,x,other", *lines]))
    flags = ["--key", "sensor", "--fields", "x", "--detector", "mad"]

    assert {3000, 30_001, 59_999} <= {alert["source"]["row"] for alert in replayed(path, *flags)}


@pytest.mark.parametrize(
    "arguments",
    [
        "nab/data/realKnownCause/machine_temperature_system_failure.csv",
        "sensor_network/single_hop.csv --key mote_id --fields humidity,temperature --time none",
    ],
)
def test_public_files_replay_as_they_scan(public_data, arguments):
    name, *flags = arguments.split()
    assert replayed(public_data / name, *flags)


def test_a_replay_ends_with_its_file(tmp_path):
    (tmp_path / "short.csv").write_text("x\n1\n2\n")
    shown = run("demo", "--replay", tmp_path / "short.csv", "--detector", "mad").stdout
    assert shown.endswith("2 events. Incidents: none. The whole file was read.\n")


def test_the_sample_is_labelled_and_always_the_same(tmp_path):
    for name in ("a.csv", "b.csv"):
        run("demo", "--write", tmp_path / name)
    text = (tmp_path / "a.csv").read_text()
    assert text == (tmp_path / "b.csv").read_text()
    rows = list(csv.DictReader(text.splitlines()))
    assert list(rows[0]) == ["ts", "device", "temperature", "pressure", "label"]
    hottest = max(rows, key=lambda row: float(row["temperature"]))
    assert hottest["label"] == "1"
    assert {row["label"] for row in rows[: 8 * HEALTHY_STEPS]} == {"0"}


def test_the_simulator_goes_on_where_its_topic_ends_and_spares_other_topics(broker):
    topic, other = broker.topic(partitions=4), broker.topic()
    for _ in range(2):
        run("demo", "--send-to", broker.address, "--topic", topic, "--seconds", 0.3)
    events = [json.loads(message.value()) for message in broker.messages(topic)]
    times = [event["ts"] for event in events if event["device"] == "pump-1"]
    assert len(times) >= HEALTHY_STEPS and times == sorted(set(times))

    broker.send(other, [{"order": 1}])
    refusal = run("demo", "--send-to", broker.address, "--topic", other, status=2)
    assert "holds other data" in refusal.stderr and len(broker.messages(other)) == 1


def test_the_daemons_own_refusal_reaches_the_user():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusal = run("demo", "--metrics", taken.getsockname()[1], status=2)
    assert "Error: cannot serve metrics on" in refusal.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--replay absent.csv", "absent.csv"),
        ("--write no/such/folder.csv", "cannot write"),
        ("--write a.csv --seconds 3", "--seconds does not go with --write"),
        ("--key device", "--key does not go with the simulated fleet"),
        ("--metrics nonsense", "is not an address"),
    ],
)
def test_mistakes_are_named(arguments, complaint):
    assert complaint in run("demo", *arguments.split(), status=2).stderr


def test_the_payments_scenario_finds_a_stop_and_declines():
    shown = run("demo", "--scenario", "payments", "--seconds", 6).stdout
    assert re.search(r"open +grocer .* count is 0, but is usually", shown)
    assert re.search(r"open +bakery .* status=declined is \d+%", shown)
    assert "False incidents: 0." in shown
