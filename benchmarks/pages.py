"""What the scan report, the live page and explore cost.

python -m benchmarks.pages [--detector NAME]

With chromium on the PATH and playwright installed, the report is also opened.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine
from stream_outliers.events import StreamStatus
from stream_outliers.formats.messages import MessageReader
from stream_outliers.observe.live import LiveFeed
from stream_outliers.offline.explore.analysis import analyse
from stream_outliers.offline.explore.choices import Choices
from stream_outliers.offline.explore.dataset import Dataset
from stream_outliers.results.report import ScanReport

EVENTS = 1_000_000
ALL_DRAWN = """() => document.querySelector(".plot[data-shown]")
    && !document.querySelector(".plot[aria-busy=true]")"""


def polls(keys, size, fields=1, decimals=2):
    """A million messages of noisy fields with a few spikes, as the daemon would poll them."""
    random, shape, names = np.random.default_rng(0), (EVENTS, fields), "xyzuvw"
    values = (random.normal(50, 1, shape) + 30 * (random.random(shape) < 1e-4)).round(decimals)
    for start in range(0, EVENTS, size):
        rows = range(start, start + size)
        events = (
            dict(zip(names, row, strict=False), device=f"d{i % keys}", ts=1.8e9 + i // keys)
            for i, row in zip(rows, values[start : start + size].tolist(), strict=True)
        )
        yield list(map(msgspec.json.encode, events)), np.zeros(size, np.int64), np.array(rows)


def seconds_to_open(path):
    if not (chromium := shutil.which("chromium")):
        return "not measured"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser, seconds = playwright.chromium.launch(executable_path=chromium), []
        for _ in range(5):
            page = browser.new_page()  # with nothing cached
            start = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_function(ALL_DRAWN)
            seconds.append(time.perf_counter() - start)
            page.close()
        return f"{np.median(seconds):.1f} s"


def report_row(stream, path, keys, fields, decimals):
    engine, reader = Engine(stream, file="file.csv"), MessageReader(stream)
    polled = polls(keys, 50_000, fields, decimals)
    batches = [batch for poll in polled for batch in reader.read(*poll)]
    traced = [(batch, *engine.trace(batch)) for batch in batches]
    start = time.process_time()
    with ScanReport(str(path)) as report:
        for batch, alerts, trace in traced:
            report.add(stream.name, batch, trace, alerts)
    cost, size = time.process_time() - start, path.stat().st_size / 1e6
    shape = f"{keys:,} | {fields}, with {decimals} decimals"
    return f"| {shape} | {cost:.1f} s | {size:.1f} MB | {seconds_to_open(path)} |"


def live_row(stream, keys):
    """Both ways take each poll in turn, so that they share whatever else the machine is doing."""
    plain, watched, feed = Engine(stream), Engine(stream), LiveFeed()
    reader, spent = MessageReader(stream), np.zeros(3)
    feed.configured([stream])
    for poll in polls(keys, 1_000):
        marks = [time.process_time()]
        [batch] = reader.read(*poll)
        marks.append(time.process_time())
        plain.process(batch)
        marks.append(time.process_time())
        alerts, trace = watched.trace(batch)
        feed.traced(stream.name, batch, trace)
        feed.alerted(alerts)
        if poll[2][0] % 100_000 == 0:  # once a second, at that many events a second
            held = watched.stats(), watched.open_incidents()
            feed.status(stream.name, StreamStatus(*held, partitions=1, lag=0, snapshot_age=0))
        marks.append(time.process_time())
        if poll[2][0] >= EVENTS // 2:
            spent += np.diff(marks) * 2e6 / EVENTS
    decoding, without, with_page = spent
    extra, base = with_page - without, decoding + without
    feed.overview("")  # the first also works out the keys' order
    start = time.process_time()
    msgspec.json.encode([feed.overview(""), feed.chart(stream.name, "d0", None)])
    look = 1e3 * (time.process_time() - start)
    return f"| {keys:,} | {base:.2f} µs | {extra:.2f} µs ({extra / base:.0%}) | {look:.1f} ms |"


def explore_row(rows, width):
    values = np.random.default_rng(0).normal(size=(rows, width))
    data = Dataset(None, np.arange(rows), tuple(map(str, range(width))), values)
    start = time.process_time()
    flagged = analyse(data, Choices()).flagged.sum()
    return f"| {rows:,} x {width} | {time.process_time() - start:.1f} s | {flagged} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--detector", default="auto")
    settings = {"topic": "t", "key": "device", "detector": [{"type": parser.parse_args().detector}]}
    stream = msgspec.convert(settings, Stream)

    print("### Scan report of a million rows\n")
    print("| Keys | Fields | CPU to write | Size | Open and draw |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for shape in [(1, 1, 2), (1, 4, 14), (1_000, 1, 2)]:
            print(report_row(stream, Path(folder, "report.html"), *shape))
    print("\n### Live page\n")
    print("| Keys | Decode and score an event | Added by the page | One refresh |")
    print("| --- | --- | --- | --- |")
    for keys in (100, 10_000):
        print(live_row(stream, keys))
    print("\n### explore with no options, on Gaussian tables, without reading them\n")
    print("| Table | CPU | Rows flagged |\n| --- | --- | --- |")
    for shape in [(1_000, 4), (50_000, 2), (50_000, 30), (1_000_000, 8)]:
        print(explore_row(*shape))


if __name__ == "__main__":
    main()
