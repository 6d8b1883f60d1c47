"""Orders that are keyed by card and watched by shop, and chaos with them."""

import json

import msgspec
import numpy as np
import pandas as pd

from stream_outliers import Monitor
from tests.kafka.chaos import Chaos
from tests.windows.streams import MONDAY

SETTINGS = {"key": "shop", "every": "1m", "lateness": "20s", "share": ["result=failed"]}
SHOPS = [f"shop-{number}" for number in range(6)]


def sales(minutes, stops=(), fails=()):
    """About 20 a minute for each shop. `stops` and `fails` are (shop, minutes)."""
    events = []
    for minute in range(minutes) if isinstance(minutes, int) else minutes:
        random = np.random.default_rng(minute)
        for second in np.sort(random.integers(0, 60, random.poisson(20 * len(SHOPS)))).tolist():
            shop = SHOPS[random.integers(len(SHOPS))]
            failing = any(shop == name and minute in span for name, span in fails)
            event = {"ts": MONDAY + 60 * minute + second, "shop": shop}
            event["card"] = f"card-{random.integers(500)}"
            event["total"] = round(random.normal(30, 3), 2)
            event["result"] = "failed" if random.random() < (0.6 if failing else 0.03) else "paid"
            events += [event] * (not any(shop == name and minute in span for name, span in stops))
    return events


def configure(site, kafka=None, state=None, **settings):
    stream = {"topic": site.topic} | SETTINGS | settings
    site.configure([{name: it for name, it in stream.items() if it is not None}], kafka, state)


def windows_topic(site):
    return f"{site.group}.{site.topic}.windows"


def comparable(alerts):
    """Without what follows from the source, in order for each key."""
    plain = [alert | dict.fromkeys(["id", "incident", "stream", "source"]) for alert in alerts]
    return sorted(plain, key=lambda alert: (alert["key"] or "", alert["time"]))


def as_scanned(events, **settings):
    monitor = Monitor(**SETTINGS | settings)
    alerts = monitor.process(pd.DataFrame(events)) + monitor.finish()
    return comparable(json.loads(msgspec.json.encode(alerts)))


class WindowChaos(Chaos):
    """A step is a fifth of a minute. The last of the eight partitions never gets an event."""

    PARTITIONS = 8

    def __init__(self, site, seed):
        self.sent_events, self._stops, self._fails = [], [], []
        super().__init__(site, seed)

    def configure(self):
        options = {"max.poll.interval.ms": 8_000} if self.site.broker.is_mock else {}
        kafka = {"from_beginning": True, "options": options}
        # A fault may hold the events up, and no window is to close by the wall clock meanwhile.
        configure(self.site, kafka, {"snapshot_interval": 1}, lateness="10m")

    def send(self, steps):
        minutes = range(self._step // 5, (self._step + steps) // 5)
        if minutes.start > 40 and not self._calm.is_set() and self._data.random() < 0.15:
            faults = self._data.choice([self._stops, self._fails])
            faults.append((self._data.choice(SHOPS), range(minutes.start, minutes.start + 4)))
        events = sales(minutes, self._stops[-8:], self._fails[-8:])
        self.site.broker.send(self.site.topic, events, key="card", partition=self._partition)
        self._step, self._sent = self._step + steps, self._sent + len(events)
        self.sent_events += events

    def verdict(self):
        self.site.run_to_end()  # which takes over what the workers had not yet merged
        verdict, scanned = super().verdict(), as_scanned(self.sent_events, lateness="10m")
        found = comparable({alert["id"]: alert for alert in self.site.alerts()}.values())
        unlike = sum(a not in found for a in scanned) + sum(a not in scanned for a in found)
        return verdict | {"unlike scan": unlike}

    def _partition(self, event):
        return int(event["card"].removeprefix("card-")) % (self.PARTITIONS - 1)
