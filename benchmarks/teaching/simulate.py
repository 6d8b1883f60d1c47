"""Labelled series for teaching: healthy families with faults, and machines with their own."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from scipy.ndimage import median_filter, uniform_filter1d

from benchmarks.quality.series import Series
from benchmarks.teaching import healthy
from benchmarks.teaching.faults import (
    FAULT,
    SOON,
    UNSURE,
    mark,
    put_fault,
    routine_change,
    with_faults,
)
from benchmarks.teaching.healthy import DAY, Signal, jitter, maybe, ranging, wandering
from stream_outliers.arrays import Floats, Ints

Family = Callable[[Generator], Series]

_SIGNALS = (
    healthy.stationary,
    healthy.process,
    healthy.service,
    healthy.waveform,
    healthy.telemetry,
)


def _unheard_of(values: Floats) -> np.ndarray:
    """Far outside all earlier values. The longer the past, the less far that need be."""
    low, high = (way.accumulate(values)[:-1] for way in (np.minimum, np.maximum))
    margin = np.clip(400 / np.arange(1, len(values)), 0.25, 1.5)
    return np.r_[False, np.maximum(values[1:] - high, low - values[1:]) > margin * (high - low)]


def _series(values: Floats, times: Floats, labels: Ints, learning: int = 0) -> Series:
    """Nothing counts in the first rows, in which a routine cannot be known yet."""
    labels[:learning] = UNSURE
    if values.ndim == 1:  # nor can an unheard-of level or step be told from a fault
        unheard = _unheard_of(values) | _unheard_of(np.diff(values, prepend=values[0]))
        labels[unheard & (labels == 0)] = UNSURE
    return Series(values.reshape(len(values), -1), times, labels)


def _any_signal(rng: Generator, n: int) -> Signal:
    return _SIGNALS[rng.integers(len(_SIGNALS))](rng, n)


def _daily_peak(values: Floats, day: int) -> tuple[Floats, float]:
    """Each value's distance from the level of its days, and a typical day's greatest."""
    strays = np.abs(values - median_filter(values, 3 * day + 1))
    return strays, float(np.median(strays[: len(strays) // day * day].reshape(-1, day).max(axis=1)))


def _rare_peaks(signal: Signal) -> Ints:
    """On a slow clock, even peaks that are common by the count of events are days apart."""
    interval = signal.times[1] - signal.times[0]
    if not interval >= 1800:
        return np.zeros(len(signal.values), np.int64)
    strays, peak = _daily_peak(signal.values, int(DAY / interval))
    return UNSURE * (strays > 2 * peak) * (peak > 0)


def recurring(rng: Generator) -> Series:
    """A plain fault that comes back, days apart and in all sizes. That makes it no routine."""
    make = (healthy.service, healthy.service, healthy.outdoors, healthy.stationary)[rng.integers(4)]
    signal = make(rng, 12_000)
    interval = np.nan_to_num(signal.times[1] - signal.times[0])
    day = int(DAY / max(interval, 300))
    values, times = signal.values[: day * rng.integers(25, 60)], signal.times
    n, peak = len(values), _daily_peak(values, day)[1] or np.ptp(values)
    labels, sign = _rare_peaks(Signal(values, times)), rng.choice([1, 1, 1, -1])
    length, size, apart = ranging(rng, 1, 6), ranging(rng, 0.5, 6), day * ranging(rng, 1.8, 8)
    for start in np.cumsum(day // 2 + rng.exponential(apart, 40)).astype(int):
        if start < n - 30:
            rows = min(rng.geometric(1 / length), 25)
            bump = (
                peak
                * ((2.2 if interval >= 1800 or rows > 2 else 6) + size * rng.lognormal(0, 0.8))
                * np.hanning(rows + 2)[1:-1] ** 0.5
            )
            values[start : start + rows] += sign * bump
            mark(labels, start, rows)
    return _series(values, times[:n], labels, max(3 * day, 100))


def _faulty(make: Callable[[Generator, int], Signal]) -> Family:
    def family(rng: Generator) -> Series:
        signal = make(rng, int(ranging(rng, 1200, 20_000)))
        if len(np.unique(signal.values[:500])) > 400 and maybe(rng, 0.6):
            signal = signal._replace(values=healthy.roughened(rng, signal.values))
        signal = signal._replace(values=healthy.as_measured(rng, signal.values))
        labels = with_faults(rng, signal, _rare_peaks(signal))
        learning = int(min(2.2 * signal.period, len(labels) / 4, 700))
        return _series(signal.values, signal.times, labels, learning)

    return family


def uneventful(rng: Generator) -> Series:
    """A long life with no fault in it, as most keys have."""
    n, times = 20_000, healthy.clock(rng, 20_000, (1, 60, 300, 300, 600))[0]
    cycle = healthy.curve(rng, times / DAY, 0.1)
    draws = (
        lambda: rng.normal(size=n) + cycle * ranging(rng, 0.1, 50),
        lambda: rng.poisson(ranging(rng, 0.5, 50) * (0.1 + cycle)),
        lambda: rng.normal(size=n).cumsum(),
        lambda: rng.standard_t(rng.uniform(2.5, 5), n),
        lambda: rng.standard_t(rng.uniform(2.5, 5), n),
        lambda: rng.lognormal(0, rng.uniform(0.6, 1.2), n),
        lambda: rng.normal(size=n),
        lambda: int(ranging(rng, 80, 400)) - np.arange(n) // ranging(rng, 350, 4000),
    )
    values = 1.0 * draws[rng.integers(len(draws))]()
    return _series(values, times if maybe(rng, 0.8) else times * np.nan, np.zeros(n, np.int64))


def textbook(rng: Generator) -> Series:
    """A well-behaved signal with the faults that anyone would see, even after a wild glitch."""
    n, period = int(ranging(rng, 1500, 8000)), ranging(rng, 40, 600)
    rows, noise, labels = np.arange(n), rng.normal(size=n), np.zeros(n, np.int64)
    running = healthy.spells(rng, n, ranging(rng, 20, 150, 2), 0.5)
    style, times = rng.choice(4, p=[0.35, 0.3, 0.22, 0.13]), healthy.any_clock(rng, n)
    if daily := style == 1 and maybe(rng, 0.45):
        times, interval = healthy.clock(rng, n, (300, 300, 600, 900))
        period = DAY / interval
    base = (
        0.0 * rows,
        ranging(rng, 3, 30 if daily else 150) * np.sin(2 * np.pi * rows / period),
        ranging(rng, 10, 80) * np.exp(-((rows / period % 1 - 0.5) ** 2) * ranging(rng, 50, 400)),
        ranging(rng, 10, 50) * running,
    )[style]
    values, sign = base + noise, rng.choice([-1, 1])
    spike, spiky = ranging(rng, 8, 20), maybe(rng, 0.3) and style == 0
    first = int(6 * period) if style else rng.integers(45, 700)
    for number, start in enumerate(
        first + np.cumsum(np.r_[0, ranging(rng, 250, 1200, 8)]).astype(int)
    ):
        kind, length = rng.random(), int(ranging(rng, 50, 250))
        if start + max(length, 2 * period) >= n or labels[start - 40 :].any():
            continue
        part, soon = slice(start, start + length), SOON
        if (number == 0 and style < 2) or spiky or kind < (0.4 if style < 2 else 0.15):
            length, wild = rng.integers(1, 3), number == 0 and maybe(rng, 0.4)
            size = ranging(rng, 100, 1e6) if wild else ranging(rng, 6.3 if start > 500 else 14, 20)
            size = spike if spiky and number else size
            size += (style == 3) * 1.3 * np.ptp(base) + (style == 2) * 5
            values[start : start + length] = base[start : start + length] + sign * size
        elif style == 2:  # a beat fails to come
            start, length = int(start // period * period + period), int(period)
            values[start : start + length], soon = noise[start : start + length], length
        elif style == 3:  # it rests half way
            values[part] = noise[part] + np.ptp(base) * rng.uniform(0.35, 0.65)
        elif kind < 0.65:
            values[part] += rng.choice([-1, 1]) * (
                ranging(rng, 2, 5) + (2.5 if daily else 8) * style
            )
        else:
            length = max(length, 120)
            part = slice(start, start + length)
            values[part] = base[part] + noise[part] * rng.choice([0.2, 0.3, 2, 3][2 * style :])
        mark(labels, start, length, soon)
    return _series(values, times, labels, min(first - 1, int(3 * period)) * (style > 0))


def beats(rng: Generator) -> Series:
    """Sharp pulses on a baseline that heaves. One comes early or late, or some fail to come."""
    n, period = int(ranging(rng, 4000, 16_000)), ranging(rng, 30, 500)
    count, unevenness = int(2 * n / period), ranging(rng, 0.005, 0.06)
    lengths = period * np.exp(unevenness * wandering(rng, count, ranging(rng, 1, 8)))
    odd = np.cumsum(1 + ranging(rng, 1200, 5000, 12) // period).astype(int) + 6
    odd = odd[odd < n / period - 5]
    factors = rng.choice([0.6, 0.7, 1.7, 2, 2, 3], len(odd))
    lengths[odd] *= factors
    starts, labels = np.r_[0, np.cumsum(lengths)], np.zeros(n, np.int64)
    beat = np.searchsorted(starts, np.arange(n), "right") - 1
    values = np.zeros(n)
    waves = np.c_[rng.uniform(0, 0.45, 4), ranging(rng, 0.012, 0.06, 4), rng.uniform(-0.3, 0.35, 4)]
    waves[0] = 0.15, max(ranging(rng, 0.01, 0.05), 0.8 / period), 1
    for at, width, height in waves:
        values += height * np.exp(-((((np.arange(n) - starts[beat]) / period - at) / width) ** 2))
    values *= np.exp(ranging(rng, 0.01, 0.12) * wandering(rng, n, 3 * period))
    heaving = healthy.lagged(wandering(rng, n, 4 * period), period / 2)
    values += ranging(rng, 0.005, 0.1) * heaving * np.exp(wandering(rng, n, 8 * period) * 0.7)
    values += ranging(rng, 0.002, 0.03) * jitter(rng, n)
    for number, factor in zip(odd, factors, strict=True):
        first, end = int(starts[number] + min(factor, 1) * period), int(starts[number + 2])
        mark(labels, first, end - first, end - first if abs(factor - 1) > 7 * unevenness else 0)
    values *= rng.choice([1, 1, 1, -1])
    return _series(values, healthy.any_clock(rng, n), labels, int(4 * period))


def jolted(rng: Generator) -> Series:
    """A quantity that walks in small steps, and now and then takes one that is far larger."""
    n = int(ranging(rng, 2000, 6000))
    steps, labels = rng.normal(size=n), np.zeros(n, np.int64)
    for start in range(rng.integers(500, 1500), n - 10, rng.integers(900, 2500)):
        steps[start] = ranging(rng, 8, 20) * rng.choice([-1, 1])
        steps[start + 1] -= steps[start] * maybe(rng, 0.6)
        mark(labels, start, 2)
    return _series(steps.cumsum(), healthy.any_clock(rng, n), labels)


def modes(rng: Generator) -> Series:
    """A few exact levels in any order. Its faults are a level between them, and chatter."""
    n, count, stay = int(ranging(rng, 2500, 6000)), rng.integers(2, 5), ranging(rng, 20, 150)
    stays = (stay * rng.uniform(0.4, 1.6, n)).astype(int)
    levels, labels = rng.integers(count, size=n), np.zeros(n, np.int64)
    if maybe(rng, 0.5):  # it rests at one level, and only visits the others
        levels[::2], levels[1::2] = 0, np.maximum(levels[1::2], 1)
        stays[::2] = stays[::2] * rng.uniform(0.4, 3, len(stays[::2]))
        stays[1::2] = 1 + rng.integers(int(ranging(rng, 2, 20)), size=n // 2)
    values = 1.0 * np.repeat(levels, stays)[:n]
    for start in range(1500, n - 200, 1200):
        rows, between = rng.integers(30, 120), rng.integers(count - 1) + rng.uniform(0.3, 0.7)
        chatter = np.arange(rows) // rng.integers(1, 6) % 2
        values[start : start + rows] = between if maybe(rng, 0.7) else chatter
        mark(labels, start, rows, 48)
    return _series(values, healthy.any_clock(rng, n), labels, 800)


def young(rng: Generator) -> Series:
    """A key's first events, often coarse, with a gross fault or a lasting one."""
    n = rng.integers(200, 900)
    signal, labels, start = _any_signal(rng, n), np.zeros(n, np.int64), rng.integers(50, n - 10)
    values = signal.values / (np.ptp(signal.values) or 1)
    values = np.round(values * ranging(rng, 1, 30)) if maybe(rng, 0.4) else values
    rows = rng.geometric(0.5) if maybe(rng, 0.6) else n
    values[start : start + rows] += (
        np.ptp(values) * ranging(rng, 1.6, 50) * rng.choice([-1, 1]) + 1e-3
    )
    mark(labels, start, rows, 4)
    return _series(values, signal.times, labels, min(int(1.2 * signal.period), start - 1))


def drifting(rng: Generator) -> Series:
    """A steady signal that starts to creep, until it is well outside its range."""
    n = int(ranging(rng, 2500, 9000))
    make = (healthy.stationary, healthy.waveform, healthy.telemetry)[rng.integers(3)]
    (values, times, *_), labels = make(rng, n), np.zeros(n, np.int64)
    start, rows = int(n * rng.uniform(0.5, 0.85)), ranging(rng, 60, 500)
    size = max(routine_change(values[:start], 64, 0) * 3, 0.2 * values.std())
    values += np.maximum(np.arange(n) - start, 0) / rows * size * rng.choice([-1, 1])
    mark(labels, start, n, int(1.3 * rows) + 32)
    return _series(values, times, labels, 300)


def _timetable(rng: Generator, times: Floats) -> np.ndarray:
    start, hours = rng.integers(0, 12), rng.choice([1, 2, 8, 8, 10, 12, 16])
    hour = (times % DAY / 3600 - start - rng.choice([0, rng.random()])) % 24
    return (hour < hours) & (healthy.weekdays(times) < rng.choice([1, 5, 5, 5, 6, 7]))


def shift_work(rng: Generator) -> Series:
    """It runs to a timetable. Its faults are to rest or run out of turn, and to wear."""
    times, interval = healthy.clock(rng, 30_000, (300, 600, 600, 900, 1800, 3600))
    day = DAY // interval
    times = times[: day * rng.integers(24, 56)]
    n, due, level = len(times), _timetable(rng, times), np.ones(len(times))
    running, labels, noise = due.copy(), np.zeros(n, np.int64), ranging(rng, 0.01, 0.08)
    for start in np.sort(rng.integers(16 * day, n - day, rng.poisson(4))):
        start = start + np.argmax(due[start:]) if maybe(rng, 0.6) else start
        rows = int(day / 24 * ranging(rng, 1, 16)) + 1
        rows = int(np.argmax(np.r_[due[start : start + rows] != due[start], True]))
        week_ago = labels[start % (7 * day) :: 7 * day].any()
        if rows > 1 and not (labels[start - day : start + rows].any() or week_ago):
            running[start : start + rows] = not due[start]
            mark(labels, start, rows, max(day // 36, 2))
    if maybe(rng, 0.6) and due.mean() > 0.15:
        start, days = n - day * rng.integers(5, 9), ranging(rng, 0.5, 3)
        level += (
            np.maximum(np.arange(n) - start, 0)
            / (days * day)
            * 2.5
            * noise
            * rng.choice([1, 1, -0.7])
        )
        mark(labels, start, n, int((days + 2.5) * day))
    resting = rng.choice([0, ranging(rng, 0.003, 0.05)]) * jitter(rng, n)
    values = running * (level + noise * jitter(rng, n)) + resting
    return _series(values * rng.choice([1, 1, 1, -1]), times, labels, 15 * day)


def routines(rng: Generator) -> Series:
    """One event again and again: weekly, daily, or whenever someone deploys. It becomes routine."""
    times, interval = healthy.clock(rng, 14_000, (60, 300, 300, 600, 600, 900, 1800, 3600))
    day, every = DAY // interval, rng.choice([0, 0, 0, 1, 7, 7, 7]) if interval > 60 else 0
    n = min(len(times), day * rng.integers(30, 60))
    values = jitter(rng, n) + maybe(rng, 0.4) * ranging(rng, 1, 10) * healthy.curve(
        rng, times[:n] / DAY, 0.1
    )
    rows, size = (
        int(ranging(rng, 1 if every else 4, max(day / 8, 6))),
        np.ptp(values) * ranging(rng, 0.7, 20),
    )
    shape = np.ones(rows) if every and maybe(rng, 0.7) else np.exp(-np.arange(4 * rows) / rows)
    gaps = np.full(n, every * day) if every else ranging(rng, 200, 600) * rng.uniform(0.4, 1.6, n)
    starts, labels = (
        (np.cumsum(gaps) - rng.integers(int(gaps[0]) - 1)).astype(int),
        np.zeros(n, np.int64),
    )
    shape *= size * rng.choice([-1, 1])
    for number, start in enumerate(starts[starts < n - len(shape)]):
        grown = number > 4 and maybe(rng, 0.06)
        values[start : start + len(shape)] += (
            shape * rng.normal(1, 0.015) * (ranging(rng, 2, 4) if grown else 1)
        )
        if grown or (number == 0 and start > 100):
            mark(labels, start, len(shape), 4)
        elif number < (2 if every else 3):
            labels[start : start + len(shape)] = UNSURE
    return _series(values, times[:n], with_faults(rng, Signal(values, times[:n]), labels), 100)


def followers(rng: Generator) -> Series:
    """Fields that follow one cause closely. One loses a share or goes its own way, or all fail."""
    n, width = int(ranging(rng, 1500, 5000)), rng.integers(2, 5)
    makers = healthy.outdoors, healthy.service, healthy.process, healthy.stationary
    signal, bent = makers[rng.integers(4)](rng, n), maybe(rng, 0.2)
    cause, times = (
        (signal.values - signal.values.min()) / (np.ptp(signal.values) or 1),
        signal.times,
    )
    noise, labels = (
        (0.7 if bent else cause.std() or 1) * ranging(rng, 0.01, 0.1),
        np.zeros(n, np.int64),
    )
    if not bent and maybe(
        rng, 0.6
    ):  # a fault in the cause strikes them all, and breaks no relation
        cause += noise * ranging(rng, 1.5, 5) * rng.normal(size=n)
        labels = with_faults(rng, signal._replace(values=cause))
    turns = np.cumsum(rng.normal(ranging(rng, 0.02, 0.3), 0.1, n))
    clean = [
        1 + np.cos(turns + rng.uniform(1, 2) * field) if bent else cause for field in range(width)
    ]
    table = np.column_stack(clean)
    for start in np.sort(rng.integers(600, n - 200, rng.poisson(n / 1000))):
        rows, column = int(ranging(rng, 30 if bent else 1, 400)), rng.integers(width)
        part, style = table[start : start + rows], rng.random()
        if bent:
            new = 1 + (part - 1) * (1 - rng.uniform(0.5, 0.9) * np.hanning(len(part))[:, None])
        else:
            new = part.copy()
            new[:, column] = (
                part[:, column] * rng.uniform(0.3, 0.85)
                if style < 0.6
                else np.roll(cause, 500)[start : start + rows]
            )
        plain = np.abs(new - part).max(axis=1) > 9 * noise
        if plain.any() and not labels[start - 200 :].any():
            part[:] = new
            mark(labels, start, rows, np.argmax(plain) + 16)
    return _series(table + noise * rng.normal(size=table.shape), times, labels, 300)


def footfall(rng: Generator) -> Series:
    """Working days and days of rest have their own curves. Holidays and crowds are the faults."""
    times, interval = healthy.clock(rng, 9000, (900, 1800, 3600, 3600))
    n, day = len(times), DAY // interval
    days, labels = (times // DAY - times[0] // DAY).astype(int), np.zeros(n, np.int64)
    working, other = healthy.weekdays(times) < 5, healthy.curve(rng, times / DAY, 0.1)
    curves = healthy.curve(rng, times / DAY, 0.04), rng.uniform(0.04, 0.5) * other
    holiday = (rng.random(n) < ranging(rng, 0.015, 0.08))[days] & working & (days > 21)
    load = np.where(working & ~holiday, *curves) + ranging(rng, 0.003, 0.1)
    load *= rng.normal(1, 0.04, 7)[days % 7] * np.exp(
        ranging(rng, 0.01, 0.12) * rng.normal(size=n)[days]
    )
    load *= np.exp(ranging(rng, 0.01, 0.12) * wandering(rng, n, 20 * day))
    values = rng.poisson(
        load * ranging(rng, 30, 5000) * np.exp(ranging(rng, 0.02, 0.15) * jitter(rng, n))
    )
    labels[holiday] = FAULT
    signal = Signal(1.0 * values, times, 7 * day, True)
    labels = with_faults(rng, signal, labels) if maybe(rng, 0.5) else labels
    return _series(signal.values, times, labels, 21 * day)


def cycling(rng: Generator) -> Series:
    """It switches itself on and off. Its fault is to do so in other proportions."""
    n, lengths = int(ranging(rng, 3000, 15_000)), ranging(rng, 3, 60, 2)
    unevenness, labels = ranging(rng, 0.03, 0.2), np.zeros(n, np.int64)
    states = healthy.spells(rng, n, lengths, unevenness)
    for start in np.sort(rng.integers(1200, n - 600, rng.poisson(n / 3000))):
        factors = ranging(rng, 2, 4) ** np.array([[-1, 1], [1, -1], [0, 1], [1, 0], [-1.5, -1.5]])
        factors, rows = factors[rng.integers(5)], rng.integers(250, 600)
        if not labels[start - 400 :].any():
            states[start : start + rows] = healthy.spells(rng, rows, lengths * factors, unevenness)
            mark(labels, start, rows, int(2 * (lengths * factors).sum()) + 40)
    values = states + ranging(rng, 0.002, 0.05) * jitter(rng, n) * maybe(rng, 0.85)
    values = healthy.lagged(values, ranging(rng, 0.5, 5)) if maybe(rng, 0.3) else values
    return _series(values, healthy.any_clock(rng, n), labels, 300)


def failures(rng: Generator) -> Series:
    """Flags or small counts, whose rate rises."""
    n, rate = int(ranging(rng, 2500, 12_000)), ranging(rng, 0.005, 0.1)
    rates, labels = np.full(n, rate), np.zeros(n, np.int64)
    for start in np.sort(rng.integers(1000, n - 300, rng.poisson(n / 3000))):
        if not labels[start - 400 :].any():
            rows = rng.integers(40, 300)
            rates[start : start + rows] = min(3 * rate + ranging(rng, 0.2, 1), 0.95)
            mark(labels, start, rows, 70)
    values = rng.poisson(rates) if maybe(rng, 0.5) else rng.random(n) < rates
    return _series(1.0 * values, healthy.any_clock(rng, n), labels, 300)


def _strike(
    rng: Generator, table: Floats, before: Floats, start: int, rows: int, count: int
) -> bool:
    columns = rng.permutation(table.shape[1])[:count]
    struck = [
        put_fault(rng, Signal(table[:, c], table[:, c]), before[:, c], start, rows) for c in columns
    ]
    return any(struck)


def _mixed(rng: Generator, n: int, width: int) -> Floats:
    """Fields that share a few causes, and not always linearly."""
    makers = (
        healthy.process,
        healthy.process,
        healthy.stationary,
        healthy.telemetry,
        healthy.waveform,
        healthy.outdoors,
    )
    causes = np.array([makers[rng.integers(6)](rng, n).values for _ in range(width // 2 + 1)]).T
    causes = (causes - causes.mean(0)) / (causes.std(0) + 1e-9)
    table = np.empty((n, width))
    for column in range(width):
        own = rng.integers(causes.shape[1], size=rng.integers(1, 3))
        values = causes[:, own] @ rng.normal(size=len(own))
        values = np.cos(values) if maybe(rng, 0.1) else values
        values = values + (values.std() or 1) * ranging(rng, 0.01, 1.5) * jitter(rng, n)
        table[:, column] = healthy.as_measured(rng, values)
    return table


def plant(rng: Generator) -> Series:
    """A fault strikes one field or some, or a field stops following the others."""
    n, width = int(ranging(rng, 1500, 6000)), int(ranging(rng, 2, 14 if maybe(rng, 0.9) else 60))
    table, labels = _mixed(rng, n, width), np.zeros(n, np.int64)
    before = table.copy()
    for start in np.sort(rng.integers(500, n - 300, rng.poisson(n / 1200))):
        rows, column = int(ranging(rng, 1, 300)), rng.integers(width)
        if labels[start - 200 :].any():
            continue
        if maybe(rng, 0.7):
            struck = _strike(rng, table, before, start, rows, rng.geometric(0.5))
        else:
            others = np.c_[np.delete(before, column, 1), np.ones(n)]
            misses = before[:, column] - others @ np.linalg.lstsq(others, before[:, column])[0]
            size = np.abs(misses).max() * (
                ranging(rng, 1.7, 6) if rows < 16 else ranging(rng, 1.1, 4)
            )
            table[start : start + rows, column] += size * rng.choice([-1, 1])
            struck = True
        if struck:  # among many fields, a brief fault in one or two is easily chance
            mark(labels, start, rows, SOON if rows > 2 * (width - 8) else 0)
    return _series(table, healthy.any_clock(rng, n), labels, 200)


def _bystander(rng: Generator, n: int, rough: float) -> Floats:
    if maybe(rng, rough):
        return _any_signal(rng, n).values
    rows = np.arange(n)
    bases = (
        lambda: 0.0 * rows,
        lambda: ranging(rng, 1, 50) * healthy.curve(rng, rows / ranging(rng, 100, 1500), 0.1),
        lambda: ranging(rng, 0.5, 20) * wandering(rng, n, ranging(rng, 10, 1000)),
        lambda: ranging(rng, 10, 50) * healthy.spells(rng, n, ranging(rng, 20, 150, 2), 0.3),
    )
    return bases[rng.choice(4, p=[0.45, 0.3, 0.15, 0.1])]() + rng.normal(size=n)


def crowd(rng: Generator) -> Series:
    """One field's faults among healthy fields. Where any are rough, only lasting ones count."""
    make = textbook if maybe(rng, 0.5) else _faulty(_any_signal)
    values, times, labels = (part[:6000] for part in make(rng))
    n, rough = len(values), rng.choice([0, 0, 0.15, 0.6])
    others = [_bystander(rng, n, rough) for _ in range(int(ranging(rng, 3, 60)))]
    for start, end in np.flatnonzero(np.diff(labels == FAULT, prepend=0, append=0)).reshape(-1, 2):
        if end - start < max(rough, 0.3 * (make is not textbook)) * len(others):
            labels[start:end] = UNSURE
    return _series(np.column_stack([values, *others]), times, labels, 300)


def twins(rng: Generator) -> Series:
    """A few fields that measure one thing, so that its faults strike them all alike."""
    values, times, labels = textbook(rng)
    errors = rng.normal(size=(len(values), rng.integers(2, 6))) * ranging(rng, 0.1, 0.5)
    return _series(values + errors, times, labels)


def restless(rng: Generator) -> Series:
    """Many healthy fields with heavy tails, so that one or another is always setting a record."""
    shape, times = (5000, int(ranging(rng, 4, 50))), healthy.any_clock(rng, 5000)
    heavy = rng.standard_t(rng.uniform(2.5, 5), shape)
    table = heavy if maybe(rng, 0.6) else rng.lognormal(0, rng.uniform(0.5, 1.2), shape)
    table, labels = table if maybe(rng, 0.8) else rng.poisson(np.abs(table)), np.zeros(5000, int)
    table = np.where(rng.random(shape[1]) < rng.uniform(0.2, 1.5), table, rng.normal(size=shape))
    _with_outages(rng, table, labels)
    return _series(table, times, labels, 100)


def rig(rng: Generator) -> Series:
    """A short run of a machine, in which some fields change for good, at once or gradually."""
    n, width = rng.integers(700, 2000), int(ranging(rng, 3, 12))
    table, labels = np.empty((n, width)), np.zeros(n, np.int64)
    for column in range(width):
        creep = (
            healthy.lagged(wandering(rng, n, 3000), 50) * maybe(rng, 0.35) * ranging(rng, 3, 100)
        )
        sway = wandering(rng, n, ranging(rng, 2, 40)) * maybe(rng, 0.5) * ranging(rng, 0.2, 2)
        table[:, column] = creep + sway + jitter(rng, n)
    start = int(n * rng.uniform(0.3, 0.8))
    onset = np.minimum(np.arange(1, n - start + 1) / ranging(rng, 1, 150), 1)
    for column in rng.permutation(width)[: rng.geometric(0.55)]:
        size = routine_change(table[:start, column], 32, 0) * ranging(rng, 2, 10)
        table[start:, column] += onset * size * rng.choice([-1, 1])
    coarse = rng.random(width) < 0.25
    table[:, coarse] = np.round(table[:, coarse] / ranging(rng, 1, 4))
    mark(labels, start, n, 200)
    return _series(table, healthy.any_clock(rng, n), labels, 100)


def _with_outages(rng: Generator, table: Floats, labels: Ints) -> None:
    """The same few troubles come again and again, and each strikes a good share of the fields."""
    n, width = table.shape
    spreads = np.nanstd(table - uniform_filter1d(np.nan_to_num(table), 200, axis=0), axis=0)
    struck = rng.random((rng.integers(1, 4), width)) < rng.uniform(0.2, 0.8)
    signs = rng.choice([1, 1, -1], struck.shape)
    troubles = struck * signs * spreads * ranging(rng, 0.5, 2, struck.shape)
    length, size = ranging(rng, 2, 40), ranging(rng, 6, 25)
    for start in np.sort(rng.integers(700, n - 200, rng.poisson(n / ranging(rng, 900, 4000)))):
        trouble, rows = rng.choice(troubles), min(rng.geometric(1 / length), 150)
        if np.count_nonzero(trouble) > 2 and not labels[start - 200 : start + rows + 100].any():
            table[start : start + rows] += trouble * size * ranging(rng, 0.7, 2)
            mark(labels, start, rows)


def server(rng: Generator) -> Series:
    """Many fields follow one load, and others have their own spikes. Faults strike several."""
    n, width = int(ranging(rng, 2500, 7000)), int(ranging(rng, 8, 30))
    times, _ = healthy.clock(rng, n, (60, 300))
    load = healthy.demand(rng, times) * np.exp(ranging(rng, 0.005, 0.06) * jitter(rng, n))
    table, labels, follows = np.zeros((n, width)), np.zeros(n, np.int64), rng.random(width) < 0.6
    for column in range(width):
        if follows[column]:
            table[:, column] = load ** rng.uniform(0.5, 1.5) * np.exp(
                ranging(rng, 0.003, 0.15) * jitter(rng, n)
            )
        elif maybe(rng, 0.45):
            table[:, column] = healthy.spikes(rng, n, ranging(rng, 3e-4, 0.03)) ** 2
            table[:, column] += maybe(rng, 0.5) * ranging(rng, 0.003, 0.1) * np.abs(jitter(rng, n))
        elif maybe(rng, 0.8):
            table[:, column] = _any_signal(rng, n).values
    unruly = np.flatnonzero(~follows | (rng.random(width) < 0.2))
    for start in rng.integers(
        100, n - 100, rng.poisson(n * len(unruly) / ranging(rng, 3000, 30_000))
    ):
        column, rows = (
            rng.choice(unruly),
            int(ranging(rng, 1, 60)),
        )  # one field's own small troubles
        size = (
            routine_change(table[:, column], 1, 0) * ranging(rng, 0.5, 6) * rng.choice([1, 1, -1])
        )
        table[start : start + rows, column] += size * np.linspace(1, 0, rows)
    if maybe(rng, 0.4):
        _with_outages(rng, table, labels)
        return _series(table, times, labels, 300)
    before = table.copy()
    for start in np.sort(rng.integers(700, n - 200, rng.poisson(n / 800))):
        rows = int(ranging(rng, 1.5, 150))
        if labels[start - 200 :].any():
            continue
        if maybe(rng, 0.5) and follows.sum() > 2:
            factor = routine_change(np.log(load[:start]), min(rows, 8), 0) * ranging(rng, 1.6, 8)
            table[start : start + rows, follows] *= np.exp(min(factor, 2) * rng.choice([-1, 1]))
            mark(labels, start, rows)
        else:
            for column in rng.permutation(width)[: rng.integers(3, width // 2 + 1)]:
                size = routine_change(before[:, column], min(rows, 4), 0) * ranging(rng, 0.8, 4)
                table[start : start + rows, column] += size * rng.choice([1, 1, -1])
            mark(labels, start, rows)
    return _series(table, times if maybe(rng, 0.5) else times * np.nan, labels, 300)


# How many series of each, and the family's weight beside that of a public set.
FAMILIES: dict[str, tuple[Family, int, float]] = {
    "stationary": (_faulty(healthy.stationary), 260, 1.0),
    "process": (_faulty(healthy.process), 160, 0.7),
    "service": (_faulty(healthy.service), 300, 1.5),
    "outdoors": (_faulty(healthy.outdoors), 100, 0.6),
    "waveform": (_faulty(healthy.waveform), 300, 2.5),
    "telemetry": (_faulty(healthy.telemetry), 200, 1.3),
    "recurring": (recurring, 160, 1.8),
    "uneventful": (uneventful, 125, 0.15),
    "routines": (routines, 400, 4.5),
    "followers": (followers, 300, 1.5),
    "textbook": (textbook, 360, 2.8),
    "beats": (beats, 160, 0.9),
    "modes": (modes, 130, 1.0),
    "jolted": (jolted, 60, 0.3),
    "young": (young, 400, 0.4),
    "drifting": (drifting, 80, 0.3),
    "shift work": (shift_work, 170, 1.0),
    "footfall": (footfall, 70, 1.0),
    "cycling": (cycling, 90, 0.6),
    "failures": (failures, 80, 0.3),
    "plant": (plant, 110, 0.8),
    "crowd": (crowd, 300, 3.0),
    "restless": (restless, 120, 2.0),
    "twins": (twins, 200, 1.0),
    "rig": (rig, 220, 1.6),
    "server": (server, 120, 2.0),
}


def simulated(name: str, seed: int) -> Iterator[Series]:
    family, count, _ = FAMILIES[name]
    rng = np.random.default_rng([seed, *name.encode()])
    return (family(rng) for _ in range(count))


def injected(several: list[Series], period: float, seed: int) -> Iterator[Series]:
    """Real series with simulated faults beside their own."""
    rng = np.random.default_rng(seed)
    for values, times, labels in several:
        present = ~np.isnan(values[:, 0])
        if values.shape[1] > 1:
            table, both = values.copy(), UNSURE * (labels != 0)
            _with_outages(rng, table, both)
            yield _series(table, times, both, 700)
        elif present.sum() > 1500:
            signal = Signal(values[present, 0], times[present], period)
            both = with_faults(rng, signal, labels[present])
            both[labels[present] != 0] = UNSURE
            yield _series(signal.values, signal.times, both, min(len(both) // 7, 750))
