"""Real daemon processes for tests, the events to feed them, and what must hold of their alerts."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
from confluent_kafka import Consumer, Message
from prometheus_client.parser import text_string_to_metric_families

from stream_outliers.config.load import load_config
from stream_outliers.engine.engine import Engine
from stream_outliers.formats.messages import MessageReader
from tests.brokers import PATIENCE, wait_for

CLIENTS = ["confluent", "kafka-python"]
ROOT = Path(__file__).parents[2]
_PLACE = Message.partition, Message.offset
START = 1_800_000_000


def session_timeout(broker):
    """Short, as every rebalance of the mock takes this long. By default Kafka's least is 6."""
    return 2 if broker.is_mock else 4 if broker.faults else 6


def options_for(client, broker):
    """Spares kafka-python the seconds in which it finds the mock's version out."""
    return {"api_version": "2.3"} if client == "kafka-python" and broker.is_mock else {}


def readings(steps, keys=("a", "b", "c", "d"), faults=()):
    """One reading a second for each key. A fault is (key, steps), during which it reads far off.

    A reading depends on its key and step alone, so a series can be sent in any pieces.
    """
    steps = range(steps) if isinstance(steps, int) else steps
    noise = {key: np.random.default_rng(list(key.encode())).random(steps.stop) for key in keys}
    faulty = {(key, step) for key, span in faults for step in span}
    return [
        {
            "device": key,
            "ts": START + step,
            "x": round(50 + noise[key][step] + 40 * ((key, step) in faulty), 3),
        }
        for step in steps
        for key in keys
    ]


def as_toml(tables):
    lines = []
    for table, content in tables.items():
        for each in content if isinstance(content, list) else [content]:
            lines.append(f"[[{table}]]" if isinstance(content, list) else f"[{table}]")
            lines += [f"{name} = {_toml_value(value)}" for name, value in each.items()]
    return "\n".join(lines)


def _toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{k}" = {_toml_value(v)}' for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml_value, value)) + "]"
    return json.dumps(value)


class Daemon:
    """One `run` process."""

    def __init__(self, arguments, log_path, launcher=("-m", "stream_outliers"), environment=None):
        self._log_path = log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, *launcher, "run", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | {"PYTHONPATH": str(ROOT)} | (environment or {}),
            )

    @property
    def log(self):
        return self._log_path.read_text()

    def until(self, condition, what="the condition"):
        """Wait for a condition while the process lives."""

        def holds():
            has_ended, value = self.process.poll() is not None, condition()
            assert value or not has_ended, f"the daemon ended before {what}"
            return value

        try:
            return wait_for(holds, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log}") from None

    def says(self, text, times=1):
        self.until(lambda: self.log.count(text) >= times, f"'{text}' in the log")
        return self

    def ready(self):
        return self.says("ready: alerts go to")

    def get(self, path):
        self.says('"metrics": ')
        line = next(line for line in self.log.splitlines() if '"metrics": ' in line)
        url = json.loads(line)["metrics"].removesuffix("/metrics") + path
        try:
            with urllib.request.urlopen(url, timeout=PATIENCE) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples with these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == f"stream_outliers_{name}" and labels.items() <= sample.labels.items()
        )

    def signal(self, number):
        self.process.send_signal(number)

    def ends(self, status=0):
        self.until(lambda: self.process.poll() is not None, "its end")
        assert self.process.returncode == status and "Traceback" not in self.log, self.log
        return self

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.ends()

    def kill(self):
        self.process.kill()
        self.process.wait()


class Site:
    """A topic, its alerts topic, a configuration file, and the daemons started with it."""

    def __init__(self, broker, folder, partitions=2, client="confluent", **details):
        self.broker, self.folder, self.daemons, self.client = broker, folder, [], client
        self.topic = broker.topic(partitions=partitions, **details)
        self.alerts_topic = broker.topic("alerts", partitions=2, **details)
        self.group, self.state = f"group-{self.topic}", folder / "state"
        self.config = folder / "config.toml"
        self.configure()

    def stream(self, **settings):
        usual = {"topic": self.topic, "key": "device", "detector": [{"type": "mad"}]}
        return usual | {"min_silence": 3600} | settings

    def configure(self, streams=None, kafka=None, state=None, **stream):
        usual = {"brokers": self.broker.address, "group": self.group}
        usual |= {
            "alerts_topic": self.alerts_topic,
            "session_timeout": session_timeout(self.broker),
        }
        kafka = usual | {"client": self.client} | (kafka or {})
        kafka["options"] = options_for(kafka["client"], self.broker) | kafka.get("options", {})
        tables = {
            "kafka": kafka,
            "state": {"location": str(self.state)} | (state or {}),
            "observe": {"metrics": 0},
            "stream": streams or [self.stream(**stream)],
        }
        draft = self.config.with_suffix(".draft")
        draft.write_text(as_toml(tables))
        draft.replace(self.config)

    def launch(self, *arguments, **details):
        log_path = self.folder / f"daemon-{len(self.daemons)}.log"
        self.daemons.append(Daemon(arguments, log_path, **details))
        return self.daemons[-1]

    def start(self, *flags, **details):
        return self.launch(self.config, *flags, **details)

    def run_to_end(self, *flags, **details):
        return self.start("--from-beginning", "--until-end", *flags, **details).ends()

    def send(self, events):
        self.broker.send(self.topic, events, key="device")

    def alerts(self):
        """Without fleet alerts, which are best effort."""
        return [a for a in self.broker.alerts(self.alerts_topic) if a["reason"] != "fleet"]

    def story(self):
        """(key, status or outcome) of each alert but updates, in order for each key."""
        alerts = sorted(self.alerts(), key=lambda alert: alert["key"])
        return [(a["key"], a.get("outcome", "open")) for a in alerts if a["status"] != "update"]

    def committed(self):
        commits = self.broker.committed(self.group, self.topic)
        return sum(max(commit.offset, 0) for commit in commits)

    def commit_as_operator(self, commits):
        settings = {"bootstrap.servers": self.broker.address, "group.id": self.group}
        operator = Consumer(
            settings
            | {
                "session.timeout.ms": 1000 * session_timeout(self.broker),
                "heartbeat.interval.ms": 200,
                "enable.auto.commit": False,
            }
        )
        with closing(operator):
            operator.subscribe([self.topic])  # the embedded broker takes only a member's commits
            wait_for(lambda: (operator.poll(0.1), operator.assignment())[1])
            operator.commit(offsets=commits, asynchronous=False)

    def snapshots(self, offset=""):
        return list(self.state.rglob(f"*{offset}-*-*.snapshot"))

    def close(self):
        for daemon in self.daemons:
            daemon.kill()


def in_one_go(site):
    """The alerts of an undisturbed engine that is given each partition whole."""
    [stream] = load_config(str(site.config)).stream
    engine, reader, alerts = Engine(stream), MessageReader(stream), []
    messages = site.broker.messages(site.topic)
    partitions, offsets = (np.array([read(m) for m in messages]) for read in _PLACE)
    for batch in reader.read([message.value() for message in messages], partitions, offsets):
        alerts += engine.process(batch, replay=True)
    return json.loads(msgspec.json.encode(alerts))


def by_id(alerts):
    """The alerts without repeats, which must be identical."""
    unique = {}
    for alert in alerts:
        assert unique.setdefault(alert["id"], alert) == alert
    return unique


def unresolved(alerts):
    """The incidents still open. Each must begin with its `open`."""
    statuses = defaultdict(list)
    for alert in alerts:
        statuses[alert["incident"]].append(alert["status"])
    assert [history for history in statuses.values() if history[0] != "open"] == []
    return {incident for incident, history in statuses.items() if "resolved" not in history}
