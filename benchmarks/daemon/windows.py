"""What windows cost from Kafka to Kafka, and how the cost of peers grows with their number.

python -m benchmarks.daemon.windows [--quix PYTHON]

PYTHON is an environment with quixstreams. Its tumbling window only counts, and judges nothing. It
is given events that are keyed by the window's key, which spares it a topic in between.
"""

import argparse
import subprocess
import time

import numpy as np

from benchmarks.daemon import peers
from benchmarks.daemon.rig import Fleet, open_site
from benchmarks.tables import print_table
from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.windows.local import compile_windows, local_stream

PARTITIONS, MERCHANTS, A_SECOND = 8, 100, 100
BACKLOG = 1_000_000
_PAYLOAD = b'{"ts":%d,"card":"card-%d","merchant":"shop-%d","status":"%s","amount":%.2f}'


class Payments(Fleet):
    """A hundred a second, each at one of a hundred merchants."""

    def __init__(self, site, by_merchant=False):
        super().__init__(site, MERCHANTS, PARTITIONS)
        self._by_merchant = by_merchant

    def events(self, count):
        random, numbers = self._random, np.arange(self.sent, self.sent + count)
        cards, merchants = random.integers(0, 10**6, count), random.integers(0, MERCHANTS, count)
        statuses = np.where(random.random(count) < 0.04, b"declined", b"approved")
        columns = 1_700_000_000 + numbers // A_SECOND, cards, merchants, statuses
        rows = zip(*(c.tolist() for c in (*columns, random.lognormal(3, 1, count))), strict=True)
        keys = (merchants if self._by_merchant else cards).tolist()
        self.sent += count
        return [
            (_PAYLOAD % row, b"%d" % key, key % PARTITIONS)
            for row, key in zip(rows, keys, strict=True)
        ], {}


def ours(*flags):
    with open_site(PARTITIONS) as site:
        daemon, payments = site.start("--key", "merchant", *flags).ready(), Payments(site)
        payments.feed(BACKLOG)
        return np.median([payments.cost(daemon.process, BACKLOG) for _ in range(3)])


def peer(name, python, backlog):
    with open_site(PARTITIONS) as site:
        arguments = [name, site.broker.address, site.topic, site.group, site.alerts_topic]
        process = subprocess.Popen([python, peers.__file__, *arguments], cwd=site.folder)
        try:
            (payments := Payments(site, by_merchant=True)).feed(20_000)
            return payments.cost(process, backlog)
        finally:
            process.kill()
            process.wait()


def round_of_peers(count, warm_up=50, rounds=40):
    """Milliseconds of CPU for one reading from every member, without Kafka."""
    stream, random = Stream(peers="all"), np.random.default_rng(0)
    compile_windows(stream)
    local, sizes, codes = (
        local_stream(stream, "peers"),
        random.uniform(1, 9, count),
        np.arange(count),
    )
    names, costs = [f"member-{number}" for number in codes], []
    for step in range(warm_up + rounds):
        values = sizes * (2 + np.sin(step / 7)) * random.normal(1, 0.01, count)
        times = np.full(count, 600.0 * step)
        batch = Batch(("x",), values[:, None], times, names, codes, 0 * codes, step * count + codes)
        began = time.process_time()
        list(local.take(batch))
        costs.append(time.process_time() - began)
    assert local.stats().keys_ready == count + 1
    return 1e3 * np.mean(costs[warm_up:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quix", metavar="PYTHON")
    quix = parser.parse_args().quix

    costs = {count: round_of_peers(count) for count in (1_000, 10_000)}
    print_table(
        ["peers", "ms of CPU a round", "against 1,000"],
        *([f"{n:,}", f"{cost:.1f}", f"{cost / costs[1_000]:.1f}x"] for n, cost in costs.items()),
    )
    rows = {
        "`--every 15m --fields count`": ours("--every", "15m", "--fields", "count"),
        "`--every 1m --fields count`": ours("--every", "1m", "--fields", "count"),
        "`--every 15m`, with a share and a mean": ours(
            "--every", "15m", "--share", "status=declined"
        ),
    }
    theirs = peer("quix_count", quix, 200_000) if quix else np.nan
    print_table(
        ["Kafka to Kafka", "µs of CPU an event", "speed, against Quix Streams"],
        *([name, f"{cost:.2f}", f"{theirs / cost:.1f}x"] for name, cost in rows.items()),
        ["Quix Streams: a count in tumbling windows of 15 minutes", f"{theirs:.2f}", "1.0x"],
    )


if __name__ == "__main__":
    main()
