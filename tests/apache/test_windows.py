"""Windows across workers, one of which lags or dies. `benchmarks.chaos` has all the faults."""

import signal
import time
from contextlib import closing

import pytest

from stream_outliers.windows.idleness import IDLE_SECONDS
from tests.kafka.daemons import Site, by_id
from tests.kafka.windowed import as_scanned, comparable, configure, sales, windows_topic

pytestmark = pytest.mark.apache


def test_a_worker_that_lags_and_then_dies_causes_no_false_drop(broker, tmp_path):
    events, first = sales(140, stops=[("shop-1", range(80, 86))]), len(sales(50))
    with closing(Site(broker, tmp_path, partitions=8)) as site:
        configure(site, {"from_beginning": True, "session_timeout": 20}, lateness="10m")
        broker.send(site.topic, events[:first], key="card")
        watcher = site.start().ready().says(f"of '{windows_topic(site)}'")
        other = site.start().says("partition(s) of")
        watcher.until(lambda: site.committed() == first and other.metric("partitions"))
        if f"of '{windows_topic(site)}'" in other.log:
            watcher, other = other, watcher

        other.signal(signal.SIGSTOP)
        broker.send(site.topic, events[first:], key="card")
        time.sleep(IDLE_SECONDS + 3)  # by then its partitions would have passed for idle
        assert site.alerts() == []
        other.kill()
        watcher.until(lambda: len(site.story()) == 2)
        assert comparable(by_id(site.alerts()).values()) == as_scanned(events, lateness="10m")
