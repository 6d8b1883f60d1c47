"""Simulate, teach the judge, and write its weights into the package.

python -m benchmarks.teaching --data FOLDER [--seed N]
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.teaching.curriculum import prepare, taught
from stream_outliers.detectors.auto.judge import WEIGHTS, version_of

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
nets = taught(prepare(arguments.data, arguments.seed), arguments.seed)
np.save(WEIGHTS, nets)
print(f"wrote version {version_of(nets)} to {WEIGHTS}")
