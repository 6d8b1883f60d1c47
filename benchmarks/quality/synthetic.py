"""False incidents on healthy signals, and the share of injected faults that are found.

python -m benchmarks.quality.synthetic [--seed N]
"""

import argparse
from collections import Counter

import numpy as np
from numpy.random import Generator

from benchmarks.quality.series import Series, accuracy, detect
from benchmarks.quality.signals import DAY, FAULTS, HEALTHY, faulty, healthy

LONG_KEYS, LONG = 12, 50_000
YOUNG_KEYS, YOUNG = 100, 750
TRIALS = 40


def _healthy_series(name: str, rng: Generator, rows: int) -> Series:
    values, times = healthy(name, rng, rows)
    return Series(values[:, None], times, np.zeros(rows, bool))


def false_incidents(rng: Generator) -> None:
    print(f"| Healthy signal | In the first {YOUNG} events | Per 10,000 after that |")
    print("| --- | --- | --- |")
    for name in HEALTHY:
        young = [detect(_healthy_series(name, rng, YOUNG)).opened.sum() for _ in range(YOUNG_KEYS)]
        long = [detect(_healthy_series(name, rng, LONG)).opened[YOUNG:] for _ in range(LONG_KEYS)]
        print(f"| {name} | {np.mean(young):.2f} | {10_000 * np.mean(long):.2f} |", flush=True)


def faults(rng: Generator) -> None:
    print("\n| Signal | Fault | Found | Usual reason |\n| --- | --- | --- | --- |")
    for name, fault in FAULTS.items():
        found, reasons = 0, Counter[str]()
        for _ in range(TRIALS):
            values, times, labels = faulty(name, rng)
            series = Series(values[:, None], times, labels > 0)
            result = detect(series)
            found += accuracy([series], [result.opened]).event.found
            reasons.update(a.reason for a in result.alerts if labels[a.source.row or 0])
        usual = max(reasons, key=reasons.__getitem__, default="")
        print(f"| {fault.signal} | {name} | {found / TRIALS:.0%} | `{usual}` |", flush=True)


def among_others(rng: Generator) -> None:
    """The same faults in one field of a key whose other fields are noise, half on a cycle."""
    print("\n| Fields | Found | Other incidents a series |\n| --- | --- | --- |")
    for width in 1, 8, 32:
        several = []
        for name in list(FAULTS) * (TRIALS // 4):
            values, times, labels = faulty(name, rng)
            phases = 2 * np.pi * (np.arange(len(values))[:, None] / DAY + rng.random(width - 1))
            others = 4 * (np.arange(width - 1) % 2) * np.sin(phases) + rng.normal(size=phases.shape)
            several.append(Series(np.c_[values, others], times, labels > 0))
        event = accuracy(several, [detect(series).opened for series in several]).event
        print(f"| {width} | {event.found / len(several):.0%} | {event.false / len(several):.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    generator = np.random.default_rng(parser.parse_args().seed)
    false_incidents(generator)
    faults(generator)
    among_others(generator)
