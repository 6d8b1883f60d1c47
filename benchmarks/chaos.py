"""The chaos tests, for longer. Each fault takes a few seconds.

python -m benchmarks.chaos [--faults 50] [--seed 1]
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

from tests.brokers import Broker
from tests.kafka.chaos import PARTITIONS, Chaos, ChaosWithoutState
from tests.kafka.daemons import Site
from tests.mock_broker import MockBroker

COLUMNS = ["alerts", "repeats", "missing", "different", "left open", "reset", "expired", "silent"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print("| state | faults |", " | ".join(COLUMNS), "|")
    print("| --- " * (2 + len(COLUMNS)) + "|")
    for name, kind in (("shared", Chaos), ("separate", ChaosWithoutState)):
        with (
            tempfile.TemporaryDirectory() as folder,
            MockBroker() as embedded,
            closing(Broker(embedded.address, embedded)) as broker,
            closing(Site(broker, Path(folder), PARTITIONS)) as site,
        ):
            verdict = kind(site, arguments.seed).run(arguments.faults)
        cells = [name, arguments.faults, *(verdict.get(column, "") for column in COLUMNS)]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
