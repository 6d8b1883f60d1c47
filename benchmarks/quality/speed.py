"""CPU time and memory of `auto` through the engine, beside Random Cut Forest.

python -m benchmarks.quality.speed
"""

import time

import numpy as np

from benchmarks.quality.peers import random_cut_forest
from benchmarks.stopwatch import least_cost
from stream_outliers.arrays import Floats
from stream_outliers.batch import Batch
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.config.stream import Stream
from stream_outliers.detectors.registry import build_detector
from stream_outliers.engine.engine import Engine

WARM = 8192
TIMED_VALUES = 600_000


def our_cost(values: Floats) -> float:
    rows, engine = np.arange(len(values)), Engine(Stream())
    names = tuple(f"field {index:03}" for index in range(values.shape[1]))
    batch = Batch(names, values, 1.8e9 + 60.0 * rows, [None], 0 * rows, 0 * rows, rows)
    engine.process(batch.take(slice(WARM)))
    return least_cost(
        lambda part: engine.process(batch.take(slice(part.start, part.stop))),
        range(WARM, len(values)),
    )


def main() -> None:
    rng, detector = np.random.default_rng(0), build_detector(DetectorSettings())
    print("| Fields | `auto`, µs an event | krcf | Ratio | KB a key |" + "\n" + "| --- " * 5 + "|")
    for width in (1, 8, 32, 80):
        rows = WARM + TIMED_VALUES // width
        values = rng.normal(size=(rows, width)) + 5 * np.sin(np.arange(rows) / 229)[:, None]
        ours = our_cost(values)
        began = time.process_time()
        random_cut_forest(values[:WARM])
        theirs = (time.process_time() - began) / WARM * 1e6
        size = detector.state_type(width).itemsize / 1024
        print(f"| {width} | {ours:.2f} | {theirs:.0f} | {theirs / ours:.0f}x | {size:,.0f} |")


if __name__ == "__main__":
    main()
