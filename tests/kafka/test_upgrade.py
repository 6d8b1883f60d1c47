"""The present daemon carries on where that of a release stopped."""

import subprocess

import pytest

from tests.kafka.daemons import ROOT, readings

RELEASE_0_1 = "ed44ab0"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """How to launch the released daemon, which is exported from the project's history."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "archive", RELEASE_0_1, "stream_outliers"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    # -P keeps the working directory, which holds the present code, off the path.
    launcher = ["-P", "-m", "stream_outliers"]
    return {"launcher": launcher, "environment": {"PYTHONPATH": str(folder)}}


@pytest.mark.mock
@pytest.mark.parametrize("site", [1], indirect=True, ids=["one partition"])
def test_an_open_incident_and_the_windows_outlast_an_upgrade_without_history(site, released):
    stop, faults = 1_000, [("a", range(998, 1_003)), ("b", [1_020])]
    site.configure([{"topic": site.topic, "key": "device", "min_silence": 3600}])
    site.send(readings(stop, faults=faults))
    site.run_to_end(**released)
    [incident] = {alert["incident"] for alert in site.alerts()}
    assert site.story() == [("a", "open")]

    site.broker.delete_records(site.topic, 0, before=4 * stop)
    site.send(readings(range(stop, stop + 300), faults=faults))
    assert "cannot use" not in site.run_to_end().says("restored from a snapshot").log
    assert site.story() == [("a", "open"), ("a", "recovered"), ("b", "open"), ("b", "recovered")]
    assert {alert["incident"] for alert in site.alerts() if alert["key"] == "a"} == {incident}
