"""Putting faults into a healthy signal. Each is sized by what the signal does by itself."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d
from scipy.signal import fftconvolve

from benchmarks.teaching.healthy import Signal, maybe, ranging
from stream_outliers.arrays import Floats, Ints

FAULT, UNSURE = 1, -1
SOON = 96  # rows into a fault by which it must be found


def _largest(values: Floats) -> float:
    """The largest that is routine."""
    return float(np.quantile(np.abs(values), 1 - min(2 / len(values), 0.01)))


def routine_change(past: Floats, rows: int, period: float) -> float:
    """How far the mean of some rows routinely is from the best plain guess at it."""
    means = uniform_filter1d(past, rows) if rows > 1 else past
    calm = uniform_filter1d(past, max(rows, 4))
    apart = max(rows, 3)
    guesses = [means - np.median(past), means[apart:] - calm[:-apart]]
    if rows == 1:
        guesses += [np.diff(past), np.diff(past, 2)]
    if period and len(past) > 4 * period:
        guesses.append(1.2 * (means[round(period) :] - means[: -round(period)]))
    return min(map(_largest, guesses)) or np.ptp(past) or 1.0


def _strangeness(run: Floats, past: Floats) -> float:
    """The RMS distance to the nearest run of the past, offset aside."""
    run, past, ones = run - run.mean(), past - past.mean(), np.ones(len(run))
    squares = fftconvolve(past**2, ones, "valid") - fftconvolve(past, ones, "valid") ** 2 / len(run)
    squares += run @ run - 2 * fftconvolve(past, run[::-1], "valid")
    return float(np.sqrt(max(squares.min(), 0) / len(run)))


def _stands_out(rng: Generator, values: Floats, new: Floats, start: int) -> bool:
    """Is it much further from the past than healthy runs of its length are?"""
    margin, past = 8, values[max(start - 3000, 0) : start - 8]
    run = np.r_[values[start - margin : start], new][:256]
    if len(past) < 4 * len(run):
        return False
    healthy = [
        _strangeness(past[at : at + len(run)], np.delete(past, slice(at, at + len(run))))
        for at in rng.integers(len(past) - len(run), size=8)
    ]
    return _strangeness(run, past) > 2.0 * max(healthy) + 0.02 * np.ptp(past)


def _added(rng: Generator, part: Floats, past: Floats, period: float, sign: float) -> Floats:
    rows, style = len(part), rng.random()
    if rows <= 3:
        return part + sign * routine_change(past, 1, period) * (1.5 + ranging(rng, 0.25, 14))
    size = routine_change(past, min(max(rows // 2, 1), 24), period) * (1.4 + ranging(rng, 0.25, 8))
    if style < 0.5:
        return part + sign * size
    size = max(size, routine_change(past, min(rows // 3, 24), 0) * 1.3) * 1.4
    if style < 0.7:
        return part + sign * size * np.hanning(rows + 2)[1:-1]
    if style < 0.85:
        return part + sign * size * np.linspace(1.3, 0, rows) ** 2
    return part + sign * size * np.linspace(0, 1.5, rows)


def _altered(rng: Generator, values: Floats, start: int, rows: int, past: Floats) -> Floats:
    part, middle, at = values[start : start + rows], np.median(past), np.arange(rows)
    alterations = (
        lambda: past.min() + (part - past.min()) * rng.uniform(0, 0.6) * maybe(rng, 0.7),
        lambda: middle + rng.normal(size=rows) * np.median(np.abs(np.diff(past))),
        lambda: np.minimum(part, middle) if maybe(rng, 0.5) else np.maximum(part, middle),
        lambda: middle + (part - middle) * rng.choice([0.1, 0.4, 1.7, 2.5]),
        lambda: np.interp(
            start + at * rng.choice([0.4, 0.65, 1.5, 2.2]), np.arange(len(values)), values
        ),
        lambda: part[::-1] if maybe(rng, 0.5) else 2 * part.mean() - part,
        lambda: uniform_filter1d(values, max(rows // 3, 5))[start : start + rows],
        lambda: np.resize(values[start - rng.integers(rows // 4 + 2, 2 * rows + 3) :][:rows], rows),
        lambda: part + np.ptp(past) * ranging(rng, 0.05, 0.5) * np.sin(at / ranging(rng, 0.6, 12)),
        lambda: (
            part + np.ptp(past) * ranging(rng, 0.15, 0.8) * np.hanning(rows) * rng.choice([-1, 1])
        ),
        lambda: (
            np.full(rows, rng.uniform(past.min(), past.max())) + part - uniform_filter1d(part, 3)
        ),
    )
    return alterations[rng.integers(len(alterations))]()


def put_fault(rng: Generator, signal: Signal, healthy: Floats, start: int, rows: int) -> bool:
    """Change these rows of the signal, unless the change would be lost in its routine."""
    part, past = signal.values[start : start + rows], healthy[max(start - 4000, 0) : start]
    style, sign = rng.random(), rng.choice([-1, 1])
    repeats = signal.period > 0 and not signal.by_day
    if rows < 12 or style < (0.2 if repeats else 0.5):
        new = _added(rng, part, past, signal.period, sign)
        new = np.maximum(new, 0) if past.min() >= 0 else new
        plain = np.abs(new - part).max() > 1.3 * routine_change(
            past, 1 if rows < 4 else min(rows // 2, 24), signal.period
        )
    elif style < (0.28 if repeats else 0.6):
        rough = np.sqrt(uniform_filter1d(np.diff(past) ** 2, min(rows, 32)).clip(0) / 2)
        new = part + rng.normal(size=rows) * _largest(rough) * ranging(rng, 1.1, 5)
        plain = rows >= 16 and rough.max() > 0
    elif style < (0.34 if repeats else 0.68):
        moved = np.flatnonzero(np.r_[1, np.diff(past), 1])
        lengths, own = np.diff(moved), past[moved[:-1]] == part[0]
        usual = lengths.max() if own.sum() > 1 else np.quantile(lengths, 0.99)
        new, plain = np.full(rows, part[0]), rows >= max(20, 4 * usual)
    elif style < (0.37 if repeats else 0.72):
        calm = uniform_filter1d(healthy, 31)[start : start + rows]
        new = calm + (part - calm) * rng.uniform(0.05, 0.3)
        rough = uniform_filter1d(np.abs(np.diff(past)), 48)
        plain = rows >= 64 and np.abs(np.diff(new)).mean() < 0.5 * rough.min()
    else:
        new = _altered(rng, healthy, start, rows, past)
        moved = np.abs(uniform_filter1d(new - part, 8)).max()
        plain = moved > 1.6 * routine_change(past, 8, signal.period * signal.by_day) and not repeats
        skips = repeats and rows > signal.period and np.ptp(new) < 0.6 * np.ptp(part)
        plain = plain or skips or _stands_out(rng, healthy, new, start)
    steps = np.diff(np.unique(past))
    if 2 < len(steps) < len(past) / 4 and steps.min() > 1e-6 * np.ptp(
        past
    ):  # a coarse instrument measures the fault as coarsely
        new = past[0] + np.round((new - past[0]) / steps.min()) * steps.min()
        plain = plain and (np.abs(new - part).max() > 1.5 * steps.min() or np.ptp(new) == 0)
    if plain:
        part[:] = new
    return bool(plain)


def mark(labels: Ints, start: int, rows: int, soon: int = SOON) -> None:
    labels[start : start + rows] = UNSURE
    labels[start : start + min(rows, soon)] = FAULT


def fault_rows(rng: Generator, signal: Signal) -> int:
    if signal.period and not signal.by_day and maybe(rng, 0.85):
        return int(np.clip(signal.period * ranging(rng, 0.2, 3.5), 12, 600))
    return int(rng.integers(1, 4) if maybe(rng, 0.25) else ranging(rng, 4, 400))


def with_faults(rng: Generator, signal: Signal, labels: Ints | None = None) -> Ints:
    """Put faults into the signal, clear of any that `labels` has, and return all the labels."""
    n, healthy = len(signal.values), signal.values.copy()
    labels = np.zeros(n, np.int64) if labels is None else labels.copy()
    apart = ranging(rng, 600, 6000)
    for start in np.sort(rng.integers(min(700, n // 3), n - 20, rng.poisson(n / apart + 0.5))):
        rows = fault_rows(rng, signal)
        clear = (
            start + rows < n
            and not labels[max(start - rng.choice([45, 300]), 0) : start + rows + 100].any()
        )
        if clear and put_fault(rng, signal, healthy, start, rows):
            change = np.abs(signal.values - healthy)[start : start + rows]
            grown = int(np.argmax(change >= 0.8 * change.max()))
            mark(labels, start, rows, grown + max(SOON, int(signal.period * (not signal.by_day))))
    return labels
