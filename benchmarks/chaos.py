"""The chaos tests, for longer, on three Apache Kafka brokers. Each fault takes some seconds.

python -m benchmarks.chaos [--faults 200] [--seed 1] [--state shared]
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.tables import print_table
from tests.apache.chaos import (
    REPLICATED,
    ClusterChaos,
    ClusterChaosWithoutState,
    ClusterWindowChaos,
)
from tests.apache.cluster import Cluster
from tests.brokers import Broker
from tests.kafka.chaos import PARTITIONS
from tests.kafka.daemons import Site

COLUMNS = ["alerts", "repeats", "missing", "different", "left open", "reset", "expired", "silent"]
COLUMNS += ["unlike scan"]


KINDS = {
    "shared": ClusterChaos,
    "separate": ClusterChaosWithoutState,
    "windows": ClusterWindowChaos,
}


def row(state, faults, seed):
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder), size=3) as cluster,
        closing(Broker(cluster.address, cluster)) as broker,
        closing(
            Site(
                broker, Path(folder), getattr(KINDS[state], "PARTITIONS", PARTITIONS), **REPLICATED
            )
        ) as site,
    ):
        verdict = KINDS[state](site, seed).run(faults)
    return [state, str(faults), *(str(verdict.get(column, "")) for column in COLUMNS)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--state", choices=KINDS, default="shared")
    arguments = parser.parse_args()
    print_table(
        ["state", "faults", *COLUMNS], row(arguments.state, arguments.faults, arguments.seed)
    )


if __name__ == "__main__":
    main()
