"""Running Maven and Java. Stand-ins take their place, so these need neither."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.apache import java


def test_only_one_maven_runs_at_a_time(tmp_path, monkeypatch):
    maven = tmp_path / "mvn"
    maven.write_text('#!/bin/sh\nmkdir "$0.busy" && sleep 0.2 && rmdir "$0.busy"\n')
    maven.chmod(0o700)
    monkeypatch.setattr(java, "program", lambda name: maven)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(java.maven, ["copy", "copy"])) == [None, None]


def test_a_command_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(java, "_COMMAND_SECONDS", 0.1)
    with pytest.raises(subprocess.TimeoutExpired):
        java.run(["sleep", "5"])
