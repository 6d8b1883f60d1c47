"""Families of healthy signals, each drawn with random proportions."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from stream_outliers.arrays import Floats

DAY = 86_400
_FIRST_MONDAY = 1_704_067_200


class Signal(NamedTuple):
    values: Floats
    times: Floats
    period: float = 0.0  # in rows, if it repeats itself closely
    by_day: bool = False  # and that period is the day


def ranging(rng: Generator, low: float, high: float, size: int | None = None) -> float:
    """Evenly over the orders of magnitude."""
    return low * (high / low) ** rng.random(size)


def maybe(rng: Generator, chance: float) -> bool:
    return bool(rng.random() < chance)


def lagged(values: Floats, rows: float) -> Floats:
    """As an instrument with that time constant would follow them."""
    keep = np.exp(-1 / rows)
    return values[0] + lfilter([1 - keep], [1, -keep], values - values[0])


def wandering(rng: Generator, n: int, rows: float) -> Floats:
    """Noise of SD 1 with a memory of about `rows`."""
    keep = np.exp(-1 / rows)
    shocks = rng.normal(size=n) * np.sqrt(1 - keep**2)
    shocks[0] = rng.normal()
    return lfilter([1], [1, -keep], shocks)


def jitter(rng: Generator, n: int) -> Floats:
    """Measurement noise of SD about 1: light or heavy tails, white or not, steady or in gusts."""
    values = rng.normal(size=n) if maybe(rng, 0.55) else rng.standard_t(ranging(rng, 3, 20), n)
    if maybe(rng, 0.35):
        values = lagged(values - values[0] * (np.arange(n) == 0), ranging(rng, 0.5, 8))
    gusts = rng.uniform(0.1, 0.45) * maybe(rng, 0.3) * wandering(rng, n, ranging(rng, 20, 400))
    return values / values.std() * np.exp(gusts)


def clock(rng: Generator, n: int, intervals: tuple[int, ...]) -> tuple[Floats, int]:
    interval = int(rng.choice(intervals))
    start = _FIRST_MONDAY + interval * rng.integers(7 * DAY // interval)
    return start + interval * np.arange(n, dtype=float), interval


def any_clock(rng: Generator, n: int) -> Floats:
    timed = maybe(rng, 0.65)
    return clock(rng, n, (1, 5, 60, 60, 300, 300, 900, 3600))[0] if timed else np.full(n, np.nan)


def weekdays(times: Floats) -> Floats:
    return (times - _FIRST_MONDAY) // DAY % 7


def curve(rng: Generator, phases: Floats, sharp: float = 0.02) -> Floats:
    """One random cycle, from 0 to 1: smooth waves, a few humps, or ramps between plateaus."""
    grid, style = np.arange(1024) / 1024, rng.random()
    if style < 0.35:
        orders = np.arange(1, rng.integers(2, 8))[:, None]
        heights = rng.normal(size=orders.shape) * orders ** -rng.uniform(0.8, 2)
        shape = (heights * np.cos(2 * np.pi * (orders * grid - rng.random(orders.shape)))).sum(0)
    elif style < 0.75:
        count = rng.integers(1, 6)
        apart = (grid - rng.random((count, 1)) + 0.5) % 1 - 0.5
        heights = rng.uniform(-0.4, 1, (count, 1))
        shape = (heights * np.exp(-((apart / ranging(rng, sharp, 0.2, count)[:, None]) ** 2))).sum(
            0
        )
    else:
        plateaus = np.repeat(rng.random(rng.integers(2, 5)), 2)
        shape = np.interp(grid, np.sort(rng.random(len(plateaus))), plateaus, period=1)
    return np.interp(phases % 1, grid, (shape - shape.min()) / np.ptp(shape), period=1)


def spikes(rng: Generator, n: int, chance: float) -> Floats:
    """Routine bursts of about 1."""
    starts = (rng.random(n) < chance) * rng.lognormal(0, rng.uniform(0.1, 0.8), n)
    return lfilter([1], [1, -rng.uniform(0, 0.75) * maybe(rng, 0.6)], starts)


def stationary(rng: Generator, n: int) -> Signal:
    draws = (
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n),
        lambda: jitter(rng, n),
        lambda: rng.standard_t(ranging(rng, 2.5, 6), n),
        lambda: rng.lognormal(0, rng.uniform(0.3, 1.15), n),
        lambda: rng.gamma(ranging(rng, 0.7, 5), size=n),
        lambda: 1.0 * rng.poisson(ranging(rng, 0.05, 30), n),
        lambda: (rng.random(n) < ranging(rng, 0.01, 0.3)) * rng.geometric(rng.choice([0.5, 1]), n),
        lambda: (
            rng.normal(size=n) + ranging(rng, 8, 150) * spikes(rng, n, ranging(rng, 0.008, 0.06))
        ),
    )
    return Signal(1.0 * draws[rng.integers(len(draws))](), any_clock(rng, n))


def process(rng: Generator, n: int) -> Signal:
    """A slow quantity: it wanders, walks, or runs down in small steps."""
    style = rng.random()
    if style < 0.2:
        return Signal(rng.normal(size=n).cumsum(), any_clock(rng, n))
    if style < 0.25:
        return Signal(np.floor(np.arange(n) / -ranging(rng, 20, 500)), any_clock(rng, n))
    values = wandering(rng, n, ranging(rng, 4, 4000))
    values = lagged(values, ranging(rng, 2, 100)) if maybe(rng, 0.5) else values
    values = values / values.std() + ranging(rng, 0.003, 3) * jitter(rng, n)
    if maybe(rng, 0.1):  # a historian draws straight lines between the values that it kept
        kept = np.cumsum(rng.geometric(1 / ranging(rng, 3, 40), n)) - 1
        values = np.interp(np.arange(n), np.r_[0, kept[kept < n]], values[np.r_[0, kept[kept < n]]])
    return Signal(values, any_clock(rng, n))


def demand(rng: Generator, times: Floats) -> Floats:
    """A positive load with a day, perhaps a week, and slow changes of its own."""
    n, interval = len(times), times[1] - times[0]
    load = curve(rng, times / DAY, 0.04) * maybe(rng, 0.85)
    if maybe(rng, 0.5):
        restful = load if maybe(rng, 0.6) else curve(rng, times / DAY, 0.08)
        weekend = lagged(1.0 * (weekdays(times) >= 5), max(3600 / interval, 0.3))
        load += weekend * (rng.uniform(0.1, 0.9) * restful - load)
    moods = ranging(rng, 0.004, 0.1) * wandering(rng, n, DAY / interval * ranging(rng, 0.3, 5))
    moods += ranging(rng, 0.002, 0.05) * wandering(rng, n, ranging(rng, 4, 40))
    return (load + ranging(rng, 0.03, 4)) * np.exp(moods)


def service(rng: Generator, n: int) -> Signal:
    """Requests, latency or memory, with the jobs, spikes and restarts that are routine there."""
    times, interval = clock(rng, n, (60, 60, 300, 300, 600, 1800, 3600, 3600))
    load = demand(rng, times)
    if maybe(rng, 0.3):
        values = 1.0 * rng.poisson(load / load.mean() * ranging(rng, 0.1, 500))
    else:
        values = load * np.exp(ranging(rng, 0.004, 0.3) * jitter(rng, n))
    size = values.std() or 1.0
    if maybe(rng, 0.25):
        values += (
            size
            * ranging(rng, 0.5, 6)
            * spikes(rng, n, max(ranging(rng, 0.006, 0.05), 2 * interval / DAY))
        )
    if maybe(rng, 0.3):
        every = rng.choice([DAY / 24, DAY / 4, DAY, DAY, DAY, 7 * DAY * (interval >= 600) or DAY])
        running = (times + interval * rng.integers(9999)) % every < interval * rng.integers(1, 9)
        values += size * ranging(rng, 1, 40) * running * rng.normal(1, rng.uniform(0, 0.1), n)
    elif maybe(rng, 0.12):
        restarts = np.zeros(n)
        at = np.cumsum(ranging(rng, 150, 700) * rng.uniform(0.4, 1.6, n // 50)).astype(int)
        restarts[at[at < n]] = rng.choice([-1, -1, 1]) * size * ranging(rng, 3, 80)
        values += lfilter([1], [1, -np.exp(-1 / ranging(rng, 2, 30))], restarts)
    return Signal(values, times if maybe(rng, 0.85) else times * np.nan, DAY / interval, True)


def outdoors(rng: Generator, n: int) -> Signal:
    """A smooth daily swing under the weather, or sunshine with clouds."""
    times, interval = clock(rng, n, (300, 600, 900, 900, 3600))
    day = DAY / interval
    weather = np.exp(rng.uniform(0.1, 0.5) * lagged(wandering(rng, n, 2 * day), day / 8))
    if maybe(rng, 0.3):
        sun = np.maximum(np.sin(2 * np.pi * times / DAY) - rng.uniform(-0.3, 0.3), 0)
        cloudy = rng.choice([0.02, 0.1, rng.uniform(0.2, 0.6)], n)[
            (np.arange(n) // day).astype(int)
        ]
        shade = np.clip(1 - cloudy * np.abs(wandering(rng, n, ranging(rng, 1, 20))), 0.1, 1)
        return Signal(np.minimum(sun * shade, rng.uniform(0.7, 1.4)), times)
    values = weather * lagged(curve(rng, times / DAY, 0.15), day / 24)
    values += ranging(rng, 0.1, 2) * lagged(wandering(rng, n, 15 * day), day / 3)
    storms = spikes(rng, n, 1 / (day * ranging(rng, 3, 20))) * maybe(rng, 0.5) * rng.normal(0, 0.4)
    values += day / 4 * lagged(lagged(storms * (np.arange(n) > 0), day / 24), day / 4)
    return Signal(values + ranging(rng, 0.001, 0.05) * jitter(rng, n), times)


def waveform(rng: Generator, n: int) -> Signal:
    """A beat or a turn, whose pace, height and baseline vary."""
    period = ranging(rng, 12, 400)
    pace = np.exp(ranging(rng, 0.002, 0.08) * wandering(rng, n, 2 * period))
    phases = np.cumsum(pace) / period
    blend = ranging(rng, 0.005, 0.15) * wandering(rng, n, 3 * period)
    values = curve(rng, phases, max(0.012, 1.2 / period)) + blend * curve(rng, phases, 0.05)
    values *= np.exp(ranging(rng, 0.005, 0.1) * wandering(rng, n, 4 * period))
    values *= 1 + ranging(rng, 0.003, 0.05) * rng.standard_t(5, n)[phases.astype(int)]
    values += ranging(rng, 0.004, 0.2) * lagged(wandering(rng, n, 6 * period), period / 3)
    values += ranging(rng, 0.001, 0.06) * jitter(rng, n)
    return Signal(values, np.full(n, np.nan) if maybe(rng, 0.7) else np.arange(n) + 1.7e9, period)


def spells(rng: Generator, n: int, lengths: Floats, unevenness: float) -> np.ndarray:
    """Which of some states a machine is in, as it goes through them in turn."""
    count = (int(3 * n / lengths.sum()) + 3) * len(lengths)
    states = np.arange(count) % len(lengths)
    stays = np.ceil(lengths[states] * rng.lognormal(0, unevenness, count)).astype(int)
    return np.resize(np.repeat(states, stays), n)


def telemetry(rng: Generator, n: int) -> Signal:
    """Modes, commands and valves: a few levels, held for a while."""
    count, longest = rng.integers(2, 5), ranging(rng, 8, 300)
    lengths = longest * np.r_[1, ranging(rng, 0.03, 1, count - 1)]
    unevenness = ranging(rng, 0.01, 0.9)
    levels = np.r_[0, rng.uniform(0.15, 1, count - 1) * rng.choice([1, 1, 1, -1], count - 1)]
    values = levels[spells(rng, n, lengths, unevenness)] / np.ptp(levels)
    values = lagged(values, ranging(rng, 1, 40)) if maybe(rng, 0.35) else values
    noisy = rng.choice([0, 1, 1]) * (values != 0 if maybe(rng, 0.3) else 1)
    values = values + noisy * ranging(rng, 0.002, 0.08) * jitter(rng, n)
    return Signal(values, any_clock(rng, n), lengths.sum() * (unevenness < 0.1))


def roughened(rng: Generator, values: Floats) -> Floats:
    """Nothing real keeps to a formula: its noise swells and fades, and it has small blips."""
    n, fine = len(values), values - uniform_filter1d(values, 5)
    if maybe(rng, 0.5):
        values = values + fine * np.expm1(
            rng.uniform(0.05, 0.3) * wandering(rng, n, ranging(rng, 30, 2000))
        )
    for rows in 1, ranging(rng, 2, 10), ranging(rng, 10, 60):
        usual = np.quantile(np.abs(values[int(rows) :] - values[: -int(rows)]), 0.95)
        blips = (rng.random(n) < ranging(rng, 3e-4, 4e-3)) * rng.standard_t(6, n) * maybe(rng, 0.6)
        size = min(max(usual / 2, 0.012 * np.ptp(values)), 0.1 * np.ptp(values)) * rng.uniform(
            0.3, 1
        )
        values = values + size * np.convolve(blips, np.hanning(2 * int(rows) + 1), "same")
    return values


def as_measured(rng: Generator, values: Floats) -> Floats:
    """Some instruments are coarse."""
    step = np.ptp(values) / ranging(rng, 6, 400)
    return np.round(values / step) * step if step and maybe(rng, 0.25) else values
