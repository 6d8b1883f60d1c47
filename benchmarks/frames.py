"""What a Monitor's tables, report and saving cost, beside `process` on the same pandas frame."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables import row, table
from stream_outliers import Monitor


def milliseconds(work):
    costs = []
    for _ in range(3):
        start = time.process_time()
        work()
        costs.append(time.process_time() - start)
    return f"{1000 * min(costs):,.1f}"


def measure(rows, keys, path):
    steps, values = np.arange(rows), np.random.default_rng(0).normal(size=rows)
    frame = pd.DataFrame({"ts": 1.7e9 + steps // keys * 60, "key": steps % keys, "x": values})
    monitor = Monitor(key="key")
    monitor.process(frame)
    works = [
        lambda: Monitor(key="key", history_mb=0).process(frame),
        lambda: Monitor(key="key").process(frame),
        lambda: Monitor(key="key").score_and_learn(frame),
        monitor.report,
        lambda: monitor.save(path),
        lambda: Monitor.load(path),
    ]
    row(f"{rows:,}", keys, *map(milliseconds, works))


if __name__ == "__main__":
    calls = "process", "score_and_learn", "report", "save", "load"
    table("Rows", "Keys", "`process`, no history", *(f"`{call}`" for call in calls))
    with tempfile.TemporaryDirectory() as folder:
        for rows, keys in (1000, 10), (1_000_000, 100):
            measure(rows, keys, Path(folder) / "monitor")
