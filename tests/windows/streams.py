"""Made-up orders and fleets, and what comes of watching them."""

from collections import defaultdict

import numpy as np
import pandas as pd

from stream_outliers import Monitor
from stream_outliers.formats.objects import ObjectReader
from stream_outliers.windows.local import local_stream
from tests.events import stream_of

MONDAY = pd.Timestamp("2025-03-03", tz="UTC").timestamp()
MINUTE, HOUR, DAY = 60, 3600, 86_400


def at(day, hour=0.0):
    return MONDAY + day * DAY + hour * HOUR


def daytime(times):
    """A tenth at night, and 1 at two in the afternoon."""
    return 0.55 - 0.45 * np.cos((times - MONDAY - 2 * HOUR) / DAY * 2 * np.pi)


def between(times, start, hours):
    return (times >= start) & (times < start + hours * HOUR)


def orders(days, an_hour, factor=lambda shop, times: 1.0, seed=0):
    """Each shop has so many an hour at its busiest, times a factor that may change with time."""
    random, minutes, parts = np.random.default_rng(seed), np.arange(at(0), at(days), MINUTE), []
    for shop, peak in an_hour.items():
        counts = random.poisson(peak / 60 * daytime(minutes) * factor(shop, minutes))
        times = np.repeat(minutes, counts) + random.integers(0, MINUTE, counts.sum())
        parts.append(pd.DataFrame({"ts": times, "shop": shop}))
    table = pd.concat(parts).sort_values("ts", kind="stable", ignore_index=True)
    table["total"] = random.lognormal(3, 0.8, len(table)).round(2)
    table["result"] = np.where(random.random(len(table)) < 0.03, "failed", "paid")
    return table


def fail_more(table, shop, start, hours, share):
    during = between(table.ts, start, hours) & (table.shop == shop)
    table.loc[during & (np.random.default_rng(9).random(len(table)) < share), "result"] = "failed"


def machines(times, values, **texts):
    """`values` has a row for each time and a column for each machine, and NaN for no reading."""
    count = values.shape[1]
    times = np.broadcast_to(times if times.ndim > 1 else times[:, None], values.shape)
    columns = {"machine": [f"m{number}" for number in range(count)], **texts}
    table = pd.DataFrame({name: np.tile(column, len(values)) for name, column in columns.items()})
    table = table.assign(ts=times.ravel(), load=values.ravel().round(3)).dropna()
    return table.sort_values("ts", kind="stable", ignore_index=True)


def alerts_of(table, **settings):
    monitor = Monitor(**settings)
    return monitor.process(table) + monitor.finish()


def incidents(alerts, since=0.0):
    """The alerts of each incident that opened from then on."""
    by_incident = defaultdict(list)
    for alert in alerts:
        by_incident[alert.incident].append(alert)
    return [own for own in by_incident.values() if own[0].time.timestamp() >= since]


def hours_after(start, alert):
    return (alert.time.timestamp() - start) / HOUR


def windows_of(table, rows_at_a_time=10**9, **settings):
    """Every window that the engine is given, as a table, and the stream's figures."""
    stream = stream_of(**settings)
    local, results = local_stream(stream, "file"), []
    for batch in ObjectReader(stream).read_columns(table):
        for start in range(0, len(batch), rows_at_a_time):
            results += local.take(batch.take(slice(start, start + rows_at_a_time)))
    parts = [
        pd.DataFrame(batch.values, columns=batch.fields).assign(
            end=batch.times, key=[batch.keys[code] for code in batch.key_codes]
        )
        for batch, _, _ in [*results, *local.finish()]
        if len(batch)
    ]
    return pd.concat(parts, ignore_index=True), local.stats()
