"""A simulated fleet on Apache Kafka, and the processes that read it."""

import atexit
import json
import os
import signal
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from threading import Thread

import numpy as np
import psutil
from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from tests.apache.cluster import Cluster
from tests.brokers import Broker, wait_for
from tests.kafka.daemons import Site

ROUND_PER_PARTITION = 40_000  # messages in a backlog
_PAYLOAD = b'{"device":"%s","ts":%d,"value":%.3f%s}'


@cache
def _cluster():
    """One broker for the whole command, with Java's optimising compiler."""
    stack = ExitStack()
    atexit.register(stack.close)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    return stack.enter_context(Cluster(folder, java_options=["-XX:TieredStopAtLevel=4"]))


@contextmanager
def open_site(partitions, detector="auto", state=None, session_timeout=60):
    """The session is long by default, since a process is suspended while its backlog is written."""
    cluster = _cluster()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Broker(cluster.address, cluster)) as broker,
        closing(Site(broker, Path(folder), partitions)) as site,
    ):
        kafka = {"session_timeout": session_timeout, "from_beginning": True}
        site.configure(kafka=kafka, state=state, detector=[{"type": detector}])
        yield site
        broker.admin.delete_topics([site.topic])[site.topic].result()


class Fleet:
    """Keys that report in turn, once a minute each: a level, a daily cycle and Gaussian noise."""

    def __init__(self, site, keys, partitions, one_off_share=0.0, fields=1):
        self.site, self.sent = site, 0
        self._names = [b"sensor-%d" % number for number in range(keys)]
        self._partitions, self._one_off_share = partitions, one_off_share
        self._random = np.random.default_rng(0)
        self._more_fields = b"".join(b',"f%d":%%.3f' % number for number in range(1, fields))
        self._fields = fields
        self.backlog = ROUND_PER_PARTITION * min(partitions, keys) * 4 // (3 + fields)
        self._levels = self._random.uniform(10, 100, keys)
        self._settings = {"bootstrap.servers": site.broker.address, "log_level": 0}
        self._settings["queue.buffering.max.messages"] = 0
        self._producer = Producer(self._settings)

    def events(self, count, spike_every=None):
        """The next events, as (payload, key, partition), and the spikes' rows by key and time."""
        steps, numbers = np.divmod(np.arange(self.sent, self.sent + count), len(self._names))
        values = self._levels[numbers] + np.sin(steps * (2 * np.pi / 1440) + numbers)
        values += self._random.normal(0, 0.3, count)
        names = [self._names[number] for number in numbers.tolist()]
        times, partitions = (1_800_000_000 + 60 * steps).tolist(), numbers % self._partitions
        for row in np.flatnonzero(self._random.random(count) < self._one_off_share).tolist():
            names[row] = b"visitor-%d" % (self.sent + row)
        spikes = {}
        for first in range(0, count - spike_every + 1, spike_every) if spike_every else ():
            values[row := first + int(self._random.integers(spike_every))] += 100
            spikes[names[row].decode(), times[row]] = row
        others = self._random.normal(50, 1, (count, self._fields - 1)).tolist()
        payloads = [
            _PAYLOAD % (name, at, value, self._more_fields % tuple(other))
            for name, at, value, other in zip(names, times, values.tolist(), others, strict=True)
        ]
        self.sent += count
        return list(zip(payloads, names, partitions.tolist(), strict=True)), spikes

    def fill(self, count):
        for first in range(0, count, 20_000):
            for event in self.events(min(20_000, count - first))[0]:
                self._producer.produce(self.site.topic, *event)
            self._producer.flush()

    def await_reader(self):
        wait_for(lambda: self.site.committed() >= self.sent, "the reader")

    def feed(self, count):
        """Send events as fast as the reader takes them."""
        backlog, goal = 1_000_000, self.sent + count
        while self.sent < goal:
            wait_for(lambda: self.sent - self.site.committed() < backlog, "the reader")
            self.fill(min(backlog // 4, goal - self.sent))
        self.await_reader()

    def cost(self, process, count):
        """Microseconds of CPU an event, in all threads and children, on a backlog of `count`."""
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        for member in family:
            os.kill(member.pid, signal.SIGSTOP)
        self.fill(count)
        before = cpu_seconds(family)
        for member in family:
            os.kill(member.pid, signal.SIGCONT)
        self.await_reader()
        return 1e6 * (cpu_seconds(family) - before) / count

    def live(self, rate, seconds, **producing):
        """Send each event at its own moment, with no lingering, and time the spikes' alerts.

        Returns when each spike was due and when its alert was read, in seconds since the epoch.
        A producer that falls behind therefore counts against us.
        """
        events, spikes = self.events(rate * seconds, spike_every=rate // 20)
        at_once = {"linger.ms": 0, "max.in.flight": 5}  # as many as the Java producer
        producer, heard = Producer(self._settings | at_once | producing), {}
        reading = {"bootstrap.servers": self.site.broker.address, "group.id": "listener"}
        with closing(Consumer(reading | {"enable.auto.commit": False})) as listener:
            listener.assign([TopicPartition(self.site.alerts_topic, n, OFFSET_END) for n in (0, 1)])
            producer.list_topics(self.site.topic)
            listener.poll(1)
            began = time.time()
            sending = Thread(target=self._send_evenly, args=(producer, events, began, rate))
            sending.start()
            while (message := listener.poll(1)) or sending.is_alive():
                if message and (alert := json.loads(message.value()))["time"]:
                    at = int(np.datetime64(alert["time"].removesuffix("Z"), "s").astype(int))
                    heard.setdefault((alert["key"], at), time.time())
        return np.array([(began + spikes[at] / rate, heard[at]) for at in spikes if at in heard]).T

    def _send_evenly(self, producer, events, began, rate):
        for row, event in enumerate(events):
            if (early := began + row / rate - time.time()) > 0:
                time.sleep(early)
            producer.produce(self.site.topic, *event)
        producer.flush()
        self.await_reader()


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)
