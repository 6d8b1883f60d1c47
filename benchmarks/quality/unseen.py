"""Each public set, scored by a judge that was not taught on it, beside other detectors.

python -m benchmarks.quality.unseen --data FOLDER [--no-peers]
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.quality.nab import nab_score
from benchmarks.quality.peers import matrix_profile, openings, random_cut_forest
from benchmarks.quality.series import Series, accuracy, detect, lateness, load
from benchmarks.teaching import curriculum
from stream_outliers.arrays import Flags
from stream_outliers.detectors.auto import judge

FIVE = ("smd", "jumpstarter", "logan", "mitbih", "oil3w")
SETS = (*FIVE, "nab", "cloud")
_FIRST_RELEASE = "ed44ab0"
_WITH_FIRST_RELEASE = """
import pickle, sys
from benchmarks.quality.series import Series, detect
sets = pickle.load(sys.stdin.buffer)
opened = {name: [detect(Series(*each)).opened for each in sets[name]] for name in sets}
pickle.dump(opened, sys.stdout.buffer)
"""

Sets = dict[str, list[Series]]
Opened = dict[str, list[Flags]]


def opened_with(nets: np.ndarray, several: list[Series]) -> list[Flags]:
    with patch.object(judge, "shipped_nets", lambda: nets):
        return [detect(series).opened for series in several]


def merit(name: str, several: list[Series], opened: list[Flags]) -> float:
    if name == "nab":
        return nab_score(opened, [series.labelled for series in several])
    return accuracy(several, opened, lateness(name)).event.f1 or 0.0


def print_row(who: str, sets: Sets, opened: Opened) -> None:
    cells = []
    for name in (*SETS, "skab"):
        if name not in opened:
            cells.append("")
            continue
        event = accuracy(sets[name], opened[name], lateness(name)).event
        figure = f"{merit(name, sets[name], opened[name]):.{1 if name == 'nab' else 2}f}"
        cells.append(f"{figure} ({event.found}, {event.false})")
    five = [merit(name, sets[name], opened[name]) for name in FIVE if name in opened]
    cells.insert(len(FIVE), f"{np.mean(five):.3f}" if len(five) == len(FIVE) else "")
    print(f"| {who} | {' | '.join(cells)} |", flush=True)


def by_halves(lessons: curriculum.Curriculum, sets: Sets) -> Opened:
    """Taught on each set's even series and scored on its odd ones, and the other way round.

    The services of jumpstarter share their incidents, so it is never split.
    """
    split = [name for name in SETS if name != "jumpstarter"]
    opened: Opened = {name: [np.empty(0, bool)] * len(sets[name]) for name in split}
    for half in 0, 1:
        own = [lesson for lesson in lessons if lesson[0] not in split]
        for name in split:
            own += curriculum.public_lessons(name, sets[name][1 - half :: 2], seed=0)
        nets = curriculum.taught(own, seed=0)
        for name in split:
            opened[name][half::2] = opened_with(nets, sets[name][half::2])
    return opened


def first_release(sets: Sets) -> Opened:
    plain = {name: [tuple(series) for series in several] for name, several in sets.items()}
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", _FIRST_RELEASE])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        command = [sys.executable, "-c", _WITH_FIRST_RELEASE]
        return pickle.loads(subprocess.check_output(command, input=pickle.dumps(plain), cwd=folder))


def at_best_threshold(name: str, several: list[Series], scores: list[np.ndarray]) -> list[Flags]:
    """At the one threshold for all series that the labels favour."""
    lines = np.unique(np.quantile(np.concatenate(scores), 1 - np.geomspace(1e-4, 0.3, 40)))
    tries = (
        [openings(*each, line) for each in zip(several, scores, strict=True)] for line in lines
    )
    return max(tries, key=lambda opened: merit(name, several, opened))


def compare_peers(sets: Sets) -> None:
    print_row("0.1.0", sets, first_release(sets))
    for who, peer in ("Random Cut Forest", random_cut_forest), ("matrix profile", matrix_profile):
        opened = {
            name: at_best_threshold(name, several, [peer(series.values) for series in several])
            for name, several in sets.items()
        }
        print_row(who, sets, opened)


def compare_judges(data: Path, sets: Sets) -> None:
    lessons = curriculum.prepare(data, seed=0)
    left_out = {name: opened_with(curriculum.taught(lessons, 0, name), sets[name]) for name in SETS}
    shipped = {name: opened_with(judge.shipped_nets(), several) for name, several in sets.items()}
    print_row("`auto`, not taught on the set", sets, left_out | {"skab": shipped.pop("skab")})
    print_row("`auto`, taught on the other half", sets, by_halves(lessons, sets))
    print_row("`auto`, as shipped", sets, shipped)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    sets = {name: load(arguments.data, name) for name in (*SETS, "skab")}
    print(f"| | {' | '.join([*FIVE, 'Mean', 'NAB', 'cloud', 'SKAB'])} |\n" + "| --- " * 10 + "|")
    compare_judges(arguments.data, sets)
    if not arguments.no_peers:
        compare_peers(sets)


if __name__ == "__main__":
    main()
