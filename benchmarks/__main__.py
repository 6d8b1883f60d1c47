"""Every speed and memory benchmark, one after another. Leave the machine otherwise idle.

python -m benchmarks [--dsalmon PYTHON] [--quix PYTHON]
"""

import argparse
import subprocess
import sys

BENCHMARKS = [
    "daemon.throughput",
    "daemon.latency",
    "daemon.churn",
    "daemon.windows",
    "scaling",
    "frames",
    "quality.speed",
    "cards",
    "kernels",
    "decoding",
    "pages",
]
PEERS_APART = {"daemon.throughput": "quix", "daemon.windows": "quix", "kernels": "dsalmon"}

parser = argparse.ArgumentParser(description=__doc__)
for peer in dict.fromkeys(PEERS_APART.values()):
    parser.add_argument(f"--{peer}", metavar="PYTHON", help="an environment with this peer")
interpreters = vars(parser.parse_args())

for name in BENCHMARKS:
    print(f"\n## {name}\n", flush=True)
    peer = PEERS_APART.get(name)
    options = [f"--{peer}", interpreters[peer]] if interpreters.get(peer) else []
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=True)
