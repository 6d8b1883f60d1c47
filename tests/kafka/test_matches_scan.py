"""A file gives the same alerts through the broker and the daemon as it does through `scan`."""

import csv
import json
import subprocess
import sys

import pytest

from tests.kafka.daemons import ROOT, readings

MACHINE = "nab/data/realKnownCause/machine_temperature_system_failure.csv"
MOTES = "sensor_network/single_hop.csv"

pytestmark = [
    pytest.mark.mock,
    pytest.mark.parametrize("site", [1], indirect=True, ids=["one partition"]),
]


def comparable(alert):
    """Identifiers and the stream's name follow from the source, which differs."""
    row = alert["source"].get("row", alert["source"].get("offset"))
    return alert | {"id": None, "incident": None, "stream": None, "source": row}


def assert_same_alerts(site, path, *flags):
    command = [sys.executable, "-m", "stream_outliers", "scan", path, *flags]
    printed = subprocess.run(command, capture_output=True, check=True, cwd=ROOT).stdout
    expected = [json.loads(line) for line in printed.splitlines()]
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    site.broker.send(site.topic, rows)

    site.configure([{"topic": site.topic, "min_silence": 30}])
    daemon = site.start("--from-beginning", *flags)
    daemon.until(lambda: site.committed() == len(rows))

    def by_key(alerts):
        # Only the daemon hears the silence after the last row.
        kept = [comparable(alert) for alert in alerts if alert["reason"] not in ("silent", "fleet")]
        return sorted(kept, key=lambda alert: alert["key"] or "")

    alerts = site.broker.alerts(site.alerts_topic)
    assert by_key(alerts) == by_key(expected) != []
    assert daemon.metric("incidents_total") >= sum(a["status"] == "open" for a in alerts) > 0
    assert daemon.metric("events_total") == len(rows)


def test_a_generated_file(site, tmp_path):
    events = readings(1_000, faults=[("a", [400]), ("b", range(600, 1_000))])
    with (path := tmp_path / "pumps.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, events[0])
        writer.writeheader()
        writer.writerows(events)
    assert_same_alerts(site, path, "--key", "device")


def test_a_machines_temperature(site, public_data):
    assert_same_alerts(site, public_data / MACHINE)


def test_four_motes(site, public_data):
    flags = ["--key", "mote_id", "--fields", "humidity,temperature", "--time", "none"]
    assert_same_alerts(site, public_data / MOTES, *flags)
