"""What reading costs in each format, beside the least that any program must do.

python -m benchmarks.decoding

Figures are CPU time, but for the start-up, and the best of several runs. It needs the `dev` extra.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import timeit
import uuid
from datetime import UTC, datetime
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks import messages
from stream_outliers.config.reading import Reading
from stream_outliers.formats.files import read_file
from stream_outliers.formats.messages import MessageReader
from stream_outliers.kafka.embedded import EmbeddedBroker

PARTITIONS = 16
POLL = 5000


def best(*jobs, runs=5):
    """The least CPU time of each job. They take turns, so a busy machine slows all alike."""
    times = np.empty((runs, len(jobs)))
    for run in range(runs):
        for index, job in enumerate(jobs):
            start = time.process_time()
            job()
            times[run, index] = time.process_time() - start
    return times.min(axis=0)


def events(count, keys=100, fields=1, iso=True):
    values = np.random.default_rng(0).normal(50, 5, (count, fields)).round(3).tolist()
    names = [f"f{field}" for field in range(fields)]
    for row in range(count):
        seconds = 1_800_000_000 + row
        moment = datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        yield {"device": f"pump-{row % keys}", "ts": moment if iso else seconds * 1000} | dict(
            zip(names, values[row], strict=True)
        )


def consume(address, topic, count, handle):
    """The CPU time to take `count` messages from the broker and hand them over in polls."""
    consumer = Consumer(
        {"bootstrap.servers": address, "group.id": "benchmark", "fetch.queue.backoff.ms": 10}
    )
    consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
    while count > 0:
        polled = consumer.consume(min(POLL, count), 1.0)
        handle([message.value() for message in polled])
        count -= len(polled)
    consumer.close()


def from_broker(count):
    print("| Flat JSON from the broker | Bare loop, µs | Into a batch, µs | Ratio |")
    print("| --- | --- | --- | --- |")
    cases = {
        "1 field, epoch time": {"iso": False},
        "1 field, ISO time": {},
        "1 field, ISO time, 10,000 keys": {"keys": 10_000},
        "8 fields, ISO time": {"fields": 8},
    }
    with EmbeddedBroker() as broker:
        producer = Producer({"bootstrap.servers": broker.address, "log_level": 0})
        for name, shape in cases.items():
            topic = uuid.uuid4().hex
            broker.create_topic(topic, PARTITIONS)
            for event in events(count, **shape):
                producer.produce(topic, msgspec.json.encode(event), event["device"])
                if len(producer) > 50_000:
                    producer.flush()
            producer.flush()
            first = next(events(1, **shape))
            event_type = msgspec.defstruct("Event", [(n, type(first[n])) for n in first], gc=False)
            decode = msgspec.json.Decoder(event_type).decode
            reader = MessageReader(Reading(key="device"))
            bare, ours = (
                1e6
                / count
                * best(
                    lambda t=topic, d=decode: consume(
                        broker.address, t, count, lambda payloads: list(map(d, payloads))
                    ),
                    lambda t=topic, r=reader: consume(
                        broker.address, t, count, lambda payloads: read(r, payloads)
                    ),
                )
            )
            print(f"| {name} | {bare:.2f} | {ours:.2f} | {ours / bare:.2f} |", flush=True)


def read(reader, payloads, keys=None):
    offsets = np.arange(len(payloads))
    return reader.read(
        payloads, np.zeros_like(offsets), offsets, keys, lambda: offsets + 2 * 10**12
    )


def serve(schemas):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            schema = schemas[int(self.path.partition("?")[0].rpartition("/")[2])]
            self.wfile.write(json.dumps(schema).encode())

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def by_format():
    """Each format at its smallest, and as its tools really write it."""
    smallest = messages.smallest(list(events(POLL, iso=False)))
    realistic, registry = messages.realistic(POLL), serve(messages.SCHEMAS)
    keys = [b"pump-%d" % (row % 100) for row in range(POLL)]
    for title, cases in ("One field", smallest), ("As really sent", realistic):
        jobs = []
        for name, payloads in cases.items():
            key = None if name in ("a bare number", "SenML") or cases is realistic else "device"
            address = registry if payloads[0][0] == 0 else None
            reader = MessageReader(Reading(key=key, registry=address))
            jobs.append(partial(read, reader, payloads, lambda: keys))
            assert sum(map(len, jobs[-1]())) >= 0.95 * POLL, name
        costs = 1e6 / POLL * best(*jobs, runs=48)
        print(f"\n| {title} | Bytes | Into a batch, µs a message | Times flat JSON |")
        print("| --- | --- | --- | --- |")
        for (name, payloads), cost in zip(cases.items(), costs, strict=True):
            size = sum(map(len, payloads)) / POLL
            print(f"| {name} | {size:,.0f} | {cost:.2f} | {cost / costs[0]:.1f} |", flush=True)


def from_files(count, folder):
    narrow = pd.DataFrame(events(count))
    wide = pd.DataFrame(events(count // 8, fields=32))
    local = narrow.assign(ts=pd.to_datetime(narrow["ts"]).dt.strftime("%d/%m/%Y %H:%M:%S"))
    european = {"sep": ";", "decimal": ","}
    cases = [
        ("CSV, 1 field", "a.csv", narrow, {}),
        ("CSV, 1 field, epoch time", "b.csv", pd.DataFrame(events(count, iso=False)), {}),
        ("CSV, 32 fields", "c.csv", wide, {}),
        ("CSV, 1,000 rows", "d.csv", narrow[:1000], {}),
        (
            "CSV, 1% empty cells",
            "e.csv",
            narrow.assign(f0=narrow.f0.mask(narrow.index % 100 == 5)),
            {},
        ),
        ("CSV, day first, decimal comma", "f.csv", local, european),
        ("CSV, gzip", "g.csv.gz", narrow, {}),
        ("JSON Lines", "h.jsonl", narrow, {}),
        ("Parquet", "i.parquet", narrow, {}),
    ]
    print(
        "\n| File | pandas, µs a row | Into batches, µs a row | Ratio |\n| --- | --- | --- | --- |"
    )
    for name, file, table, style in cases:
        path = Path(folder, file)
        if ".csv" in file:
            table.to_csv(path, index=False, **style)
            peer = partial(pd.read_csv, path, **style)
        elif ".jsonl" in file:
            table.to_json(path, orient="records", lines=True)
            peer = partial(pd.read_json, path, lines=True)
        else:
            table.to_parquet(path)
            peer = partial(pd.read_parquet, path)

        def ours(path=path):
            return sum(map(len, read_file(str(path), Reading(key="device"))))

        assert ours() >= 0.99 * len(table)
        theirs, own = 1e6 / len(table) * best(peer, ours, runs=3)
        print(f"| {name} | {theirs:.2f} | {own:.2f} | {own / theirs:.2f} |", flush=True)
    print("\npandas leaves times as text here. The batches have them parsed.")


def start_up(folder):
    path = Path(folder, "small.csv")
    pd.DataFrame(events(1000, keys=4, fields=2)).to_csv(path, index=False)
    # Python's bytecode is cached, as it is after an ordinary install.
    environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
    print("\n| Command | Seconds on the clock |\n| --- | --- |")
    for name, arguments in (
        ("--help", ["--help"]),
        ("scan, 1,000 rows", ["scan", path, "--key", "device"]),
    ):
        command = [sys.executable, "-m", "stream_outliers", *arguments]
        run = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
        print(f"| {name} | {min(timeit.repeat(run, number=1, repeat=5)):.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["broker", "formats", "files", "start"])
    only = parser.parse_args().only
    if only in (None, "broker"):
        from_broker(200_000)
    if only in (None, "formats"):
        by_format()
    with tempfile.TemporaryDirectory() as folder:
        if only in (None, "files"):
            from_files(1_000_000, folder)
        if only in (None, "start"):
            start_up(folder)


if __name__ == "__main__":
    main()
