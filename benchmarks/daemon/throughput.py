"""CPU an event from Kafka to Kafka, beside the loops that people write today.

python -m benchmarks.daemon.throughput [--quix PYTHON]

Quix Streams pins its own confluent-kafka: PYTHON is an environment with quixstreams and river.
Every process is warm, and is measured whole while it works off a backlog.
"""

import argparse
import subprocess
import sys

from benchmarks.daemon import peers
from benchmarks.daemon.rig import ROUND_PER_PARTITION, Fleet, open_site
from benchmarks.tables import print_table

PARTITIONS = 20
BACKLOG = PARTITIONS * ROUND_PER_PARTITION


def ours(keys, warm_up, *flags, detector="auto", fields=1, rounds=3):
    with open_site(PARTITIONS, detector) as site:
        daemon, fleet = site.start(*flags).ready(), Fleet(site, keys, PARTITIONS, fields=fields)
        if "--workers" in flags:
            daemon.says("partition(s) of", 2)
        fleet.feed(keys * warm_up)
        return sum(fleet.cost(daemon.process, fleet.backlog) for _ in range(rounds)) / rounds


def peer(name, backlog, python=sys.executable, rounds=1):
    with open_site(PARTITIONS) as site:
        arguments = [name, site.broker.address, site.topic, site.group, site.alerts_topic]
        process = subprocess.Popen([python, peers.__file__, *arguments], cwd=site.folder)
        try:
            fleet = Fleet(site, 100, PARTITIONS)
            fleet.feed(30_000)  # past HalfSpaceTrees' first window, before which it scores nothing
            return sum(fleet.cost(process, backlog) for _ in range(rounds)) / rounds
        finally:
            process.kill()
            process.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quix", metavar="PYTHON")
    quix = parser.parse_args().quix

    loop = peer("confluent", 100_000)
    costs = {
        "confluent-kafka, json and river's HalfSpaceTrees, 100 keys": loop,
        "kafka-python and river, 100 keys": peer("kafka_python", 100_000),
        **({"Quix Streams and river, 100 keys": peer("quix", 100_000, quix)} if quix else {}),
        "only consuming and decoding into arrays": peer("floor", BACKLOG, rounds=3),
        "`run --detector mad`, 100 keys": ours(100, 2_000, detector="mad"),
        "`run`, 1 key": ours(1, 20_000, rounds=8),
        "`run`, 100 keys, 8 fields": ours(100, 2_000, fields=8, rounds=1),
        "`run`, 100 keys, 32 fields": ours(100, 2_000, fields=32, rounds=1),
        "`run`, 100 keys": ours(100, 5_000),
        "`run`, 10,000 keys": ours(10_000, 500),
        "`run --workers 2`, 100 keys": ours(100, 5_000, "--workers", 2),
        "`run --client kafka-python`, 100 keys": ours(
            100, 2_000, "--client", "kafka-python", rounds=1
        ),
    }
    print_table(
        [
            "Kafka to Kafka; one field unless stated",
            "µs of CPU an event",
            "speed, against the first row",
        ],
        *([name, f"{cost:.2f}", f"{loop / cost:.1f}x"] for name, cost in costs.items()),
    )


if __name__ == "__main__":
    main()
