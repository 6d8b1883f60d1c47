"""From an event to its alert, through snapshots and a crash, and the cost of doing nothing.

python -m benchmarks.daemon.latency [busy] [large] [partition]
"""

import json
import sys
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil

from benchmarks.daemon.rig import Fleet, cpu_seconds, open_site
from benchmarks.tables import print_table

PARTITIONS = 32
SECONDS = 20
ONE_A_BATCH = {"batch.num.messages": 1}


def peak_megabytes(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def under_load(daemon, fleet, rate, **producing):
    """Delays in milliseconds, and what they rest on."""
    saved = daemon.metric("snapshots_total", result="saved")
    due, heard = fleet.live(rate, SECONDS, **producing)
    saved = daemon.metric("snapshots_total", result="saved") - saved
    return 1e3 * (heard - due), f"{len(due)} alerts, {saved:.0f} snapshots"


def idle_share(daemon):
    time.sleep(6)  # until the last snapshots are written
    process = [psutil.Process(daemon.process.pid)]
    before = cpu_seconds(process)
    time.sleep(10)
    return f"{10 * (cpu_seconds(process) - before):.1f}% of a core"


def busy_fleet():
    with open_site(8, state={"snapshot_interval": 5}) as site:
        daemon, fleet = site.start().ready(), Fleet(site, 1_000, 8)
        fleet.feed(1_500_000)
        fleet.live(20_000, 15)  # until Java has compiled the broker
        for rate, how, producing in (
            (20_000, "no lingering", {}),
            (2_000, "a request for each event", ONE_A_BATCH),
            (50_000, "no lingering", {}),
        ):
            delays, basis = under_load(daemon, fleet, rate, **producing)
            median, worst = np.percentile(delays, [50, 99])
            yield (
                f"1,000 keys, 8 partitions, {rate:,} a second, {how}: event to alert",
                f"median {median:.0f} ms, p99 {worst:.0f} ms ({basis})",
            )
        yield "the same daemon, idle", idle_share(daemon)


def large_fleet():
    with open_site(PARTITIONS, state={"snapshot_interval": 10}, session_timeout=6) as site:
        daemon, fleet = site.start().ready(), Fleet(site, 10_000, PARTITIONS)
        fleet.feed(6_000_000)
        fleet.live(10_000, 3)
        delays, basis = under_load(daemon, fleet, 10_000)
        yield (
            "10,000 keys, 32 partitions, 10,000 a second: longest delay, which bounds a stall",
            f"{delays.max():.0f} ms ({basis})",
        )
        peak = peak_megabytes(daemon)
        daemon.kill()
        daemon = site.start()
        due, heard = fleet.live(10_000, 15)
        assigned = next(line for line in daemon.log.splitlines() if "more partition(s)" in line)
        assigned_at = datetime.fromisoformat(json.loads(assigned)["time"]).timestamp()
        caught_up_at = heard[heard - due < 0.1].min()
        yield "after `kill -9`: assignment to first alert", f"{heard.min() - assigned_at:.1f} s"
        yield "after `kill -9`: assignment to no lag", f"{caught_up_at - assigned_at:.1f} s"
        yield "peak resident memory", f"{max(peak, peak_megabytes(daemon)):.0f} MB"
        sizes = [path.stat().st_size for path in site.snapshots()]
        yield "snapshot size for a key", f"{np.mean(sizes) * PARTITIONS / 10_000 / 1e3:.1f} kB"


def longest_pause(log):
    pauses = [float(line.split()[1]) for line in log.splitlines() if line.startswith("paused")]
    return f"{1e3 * max(pauses, default=0.01):.0f}"


def large_partition():
    timed = ["-m", "benchmarks.daemon.timed"]
    with open_site(1, state={"snapshot_interval": 5, "memory_mb": 700}) as site:
        daemon, fleet = site.start(launcher=timed).ready(), Fleet(site, 12_000, 1)
        fleet.feed(2_500_000)
        warm = len(daemon.log)
        delays, basis = under_load(daemon, fleet, 10_000)
        yield (
            "12,000 keys in one partition, 10,000 a second: event to alert",
            f"median {np.median(delays):.0f} ms, longest {delays.max():.0f} ms ({basis})",
        )
        saving, pause = peak_megabytes(daemon), longest_pause(daemon.log[warm:])
        daemon.stop()
        daemon = site.start(launcher=timed).says("restored from a snapshot").ready()
        yield "its longest pause: saving, restoring", f"{pause} and {longest_pause(daemon.log)} ms"
        steady = psutil.Process(daemon.process.pid).memory_info().rss / 1e6
        yield (
            "its resident memory: steady, at a snapshot, at a restore",
            f"{steady:.0f}, {saving:.0f} and {peak_megabytes(daemon):.0f} MB",
        )


CASES = {"busy": busy_fleet, "large": large_fleet, "partition": large_partition}

if __name__ == "__main__":
    rows = [row for name in sys.argv[1:] or CASES for row in CASES[name]()]
    print_table(["`run`, one field", "measured"], *rows)
