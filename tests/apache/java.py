"""Fetching Java programs with Maven, and running them cheaply."""

import fcntl
import os
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tests.programs import program

_COMMAND_SECONDS = 600  # enough for Maven's first download
_SMALL = [
    "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]  # fmt: skip


def maven(goal, **properties):
    pom = Path(__file__).with_name("pom.xml")
    settings = [f"-D{name}={value}" for name, value in properties.items()]
    command = [program("mvn"), "--batch-mode", "--quiet", "--file", pom, f"dependency:{goal}"]
    with pom.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two Mavens that fill one repository can damage it
        run([*command, *settings])


@cache
def kafka_jars():
    """The class path. TEST_KAFKA_VERSION chooses another release than the pom's."""
    version = os.environ.get("TEST_KAFKA_VERSION")
    with tempfile.NamedTemporaryFile("r") as listing:
        chosen = {"kafka.version": version} if version else {}
        maven("build-classpath", **chosen, **{"mdep.outputFile": listing.name})
        return Path(listing.name).read_text()


def java(*arguments):
    return [program("java"), *_SMALL, *map(str, arguments)]


def kafka_command(*arguments):
    return java("-cp", kafka_jars(), *arguments)


def run(command, lines=""):
    done = subprocess.run(
        command, input=lines, capture_output=True, text=True, timeout=_COMMAND_SECONDS
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def start(command, log_path):
    with log_path.open("ab") as log:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


@contextmanager
def running(command, log_path):
    process = start(command, log_path)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def write_properties(path, properties):
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path
