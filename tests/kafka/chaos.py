"""Three workers under seeded faults, while events keep coming."""

import random
import signal
import sys
import time
from collections import Counter
from contextlib import contextmanager
from threading import Event, Lock, Thread

import psutil
from confluent_kafka import KafkaError

from tests.kafka.daemons import START, by_id, readings, session_timeout, unresolved
from tests.mock_broker import Request

PARTITIONS = 6
KEYS = [f"pump-{number}" for number in range(18)]


class Chaos:
    """Workers that share a state directory: the alerts must be those of an undisturbed run."""

    FAULTS = (
        "join", "kill", "suspend", "terminate", "outage",
        "refuse_writes", "fail_commits", "damage_snapshots", "fill_disk",
    )  # fmt: skip

    def __init__(self, site, seed):
        self.site, self.workers, self.faults = site, [], Counter()
        self.random, self._data = random.Random(seed), random.Random(seed + 1)
        self._step = self._sent = 0
        self._sending, self._calm = Lock(), Event()
        self.configure()

    def configure(self, state=None, **stream):
        # The embedded broker forgets to answer a suspended member, which gives up after this long.
        options = {"max.poll.interval.ms": 8_000} if self.site.broker.is_mock else {}
        kafka = {"from_beginning": True, "options": options}
        state = {"snapshot_interval": 1} | (state or {})
        self.site.configure(kafka=kafka, state=state, **{"detector": [{"type": "auto"}]} | stream)

    def run(self, faults):
        """Apply this many faults, every kind in turn, and let the workers finish."""
        self.send(200)
        first = self.start().says("joining the group")  # it compiles the kernels for all
        self.workers = [first, self.start(), self.start()]
        self.await_progress()
        feeder = Thread(target=self._feed)
        feeder.start()
        try:
            while self.faults.total() < faults:
                for name in self.random.sample(self.FAULTS, len(self.FAULTS)):
                    if self.faults.total() < faults:
                        getattr(self, name)()
                        self.faults[name] += 1
                        self.await_progress()
                        print(self.faults.total(), name, file=sys.stderr)
        finally:
            self._calm.set()
            feeder.join()
        self.send(1_400)  # by when a fault has recovered, or has lasted
        self.await_progress()
        for worker in self.workers:
            worker.says("joining the group").signal(signal.SIGTERM)
        for worker in self.workers:
            worker.ends()
        assert not any("Traceback" in daemon.log for daemon in self.site.daemons)
        return self.verdict()

    def verdict(self):
        site, topic = self.site, self.site.broker.topic("undisturbed")
        site.run_to_end("--group", topic, "--alerts-topic", topic, "--state", site.folder / topic)
        expected = by_id(alert for alert in site.broker.alerts(topic) if alert["reason"] != "fleet")
        alerts = site.alerts()
        found = by_id(alerts)
        return {
            "alerts": len(expected),
            "repeats": len(alerts) - len(found),
            "missing": len(expected.keys() - found.keys()),
            "different": sum(alert != expected.get(name) for name, alert in found.items()),
            "left open": len(unresolved(alerts) - unresolved(expected.values())),
        }

    def start(self):
        return self.site.start()

    def events(self, steps):
        if self._calm.is_set() or steps.start == 0:
            return readings(steps, KEYS)
        length = self._data.choice([1, 1, 3, len(steps)])
        return readings(steps, KEYS, [(self._data.choice(KEYS), steps[:length])])

    def send(self, steps):
        events = self.events(range(self._step, self._step + steps))
        self.site.send(events)
        self._step += steps
        self._sent += len(events)

    def await_progress(self):
        """Until as much is committed as has been sent by now."""
        sent = self._sent
        self.workers[-1].until(lambda: self.site.committed() >= sent, "progress")
        for worker in self.workers:
            assert worker.process.poll() is None, worker.log

    def join(self):
        self.workers.append(self.start())
        self.workers[-1].ready()
        self.workers.pop(0).stop()

    def kill(self):
        self._replace().kill()

    def terminate(self):
        self._replace().stop()

    def suspend(self):
        with self._suspended([self.random.choice(self.workers).ready()]):
            time.sleep(session_timeout(self.site.broker) + self.random.uniform(1.5, 3))

    def outage(self):
        with self._sending:
            self.site.broker.faults.go_down()
            time.sleep(self.random.uniform(0.5, 2 * session_timeout(self.site.broker)))
            self.site.broker.faults.come_up()

    def refuse_writes(self):
        with self._sending:
            with self._suspended(self.workers):  # so that they find new faults, and cannot tell
                for _ in range(5):
                    self.send(10)
                self.site.broker.faults.refuse(
                    Request.PRODUCE, KafkaError.TOPIC_AUTHORIZATION_FAILED
                )
            time.sleep(1.5)
            self.kill()
            self.site.broker.faults.accept(Request.PRODUCE)

    def fail_commits(self):
        self.site.broker.faults.refuse(Request.COMMIT, KafkaError.OFFSET_METADATA_TOO_LARGE)
        time.sleep(2)
        self.kill()
        self.site.broker.faults.accept(Request.COMMIT)

    def damage_snapshots(self):
        with self._suspended(self.workers):
            for folder in {path.parent for path in self.site.folder.rglob("*.snapshot")}:
                for path in sorted(folder.glob("*.snapshot"))[-self.random.choice([1, 2]) :]:
                    path.write_bytes(path.read_bytes()[:-100])
            self.kill()

    def fill_disk(self):
        """A limit on the size of files makes writes fail halfway, as a full disk does."""
        processes = [psutil.Process(worker.ready().process.pid) for worker in self.workers]
        limits = processes[0].rlimit(psutil.RLIMIT_FSIZE)
        for process in processes:
            process.rlimit(psutil.RLIMIT_FSIZE, (512, limits[1]))
        self.workers[0].until(
            lambda: any(each.metric("snapshots_total", result="failed") for each in self.workers)
        )
        for process in processes:
            process.rlimit(psutil.RLIMIT_FSIZE, limits)
        self.kill()

    def _replace(self):
        """Start a new worker, and return the one that it replaces."""
        working = [worker for worker in self.workers if "joining the group" in worker.log]
        old = self.random.choice(working) if working else self.workers[0].says("joining the group")
        self.workers.remove(old)
        self.workers.append(self.start())
        return old

    @contextmanager
    def _suspended(self, workers):
        workers = list(workers)
        for worker in workers:
            worker.signal(signal.SIGSTOP)
        yield
        for worker in workers:
            worker.signal(signal.SIGCONT)

    def _feed(self):
        while not self._calm.wait(0.1):
            with self._sending:
                self.send(5)


class ChaosWithoutState(Chaos):
    """A directory for each worker, little history, eviction, silence and changing settings."""

    FAULTS = ("change_settings", "kill", "suspend", "terminate", "change_settings", "fail_commits")

    def __init__(self, site, seed):
        self._over_limit, self._detectors = set(), ["auto", "mad"]
        super().__init__(site, seed)

    def configure(self, **stream):
        stream |= {"detector": [{"type": self._detectors[0]}], "field": {"x": {"max": 200}}}
        super().configure({"history": 6_000, "memory_mb": 1}, min_silence=30, **stream)

    def start(self):
        return self.site.start("--state", self.site.folder / f"own-{len(self.site.daemons)}")

    def events(self, steps):
        events = super().events(steps)
        if self._calm.is_set() or steps.start == 0:
            return events
        resting = KEYS[steps.start // 150 % len(KEYS)]
        visitors = [f"visitor-{steps.start}-{number}" for number in range(40)]
        self._over_limit.add(visitors[0])
        return [event for event in events if event["device"] != resting] + [
            {"device": key, "ts": START + steps.start, "x": 500 if key == visitors[0] else 50}
            for key in visitors
        ]

    def change_settings(self):
        self._detectors.reverse()
        self.configure()
        for worker in self.workers:
            worker.says("joining the group").signal(signal.SIGHUP)

    def verdict(self):
        alerts = self.site.alerts()
        steady = [alert for alert in alerts if alert["key"] in KEYS]
        # A visitor's incident lasts until its key is evicted, or its stream is gone.
        self.configure(name="another")
        self.site.run_to_end()
        finally_ours = [alert for alert in self.site.alerts() if alert["stream"] != "another"]
        outcomes = Counter(alert.get("outcome") for alert in by_id(alerts).values())
        return {
            "alerts": len(by_id(alerts)),
            "repeats": len(alerts) - len(by_id(alerts)),
            "missing": len(self._over_limit - {alert["key"] for alert in alerts}),
            "left open": len(unresolved(steady) | unresolved(finally_ours)),
            "reset": outcomes["reset"],
            "expired": outcomes["expired"],
            "silent": sum(alert["reason"] == "silent" for alert in alerts),
        }
