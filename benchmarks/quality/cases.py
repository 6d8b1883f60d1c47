"""The shipped judge on public cases of their own kind, and a check of the NAB scorer.

python -m benchmarks.quality.cases --data FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality.nab import published_htm_score
from benchmarks.quality.series import Series, detect, load_nab, load_skab
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.config.stream import Stream

SKAB_BASELINE = 400
STATIONS = "Flagstaff Station", "Southern Cross Station"
# Victoria's public holidays that fell on working days.
HOLIDAYS = {
    *(f"2016-{day}" for day in ("03-14", "03-25", "03-28", "04-25", "06-13", "09-30", "11-01")),
    *("2016-12-26", "2016-12-27"),
    *(f"2017-{day}" for day in ("01-02", "01-26", "03-13", "04-14", "04-17", "04-25")),
}
_LEARNING_DAYS = 21


def holidays(data: Path) -> None:
    table = pd.read_csv(data / "unlabelled/pedestrians.csv.gz")
    print(
        "| Counter | Holidays with an opening | Flagged | Other incidents |\n" + "| --- " * 4 + "|"
    )
    for station in STATIONS:
        times, values = np.array(table[table.device == station][["timestamp", "value"]], float).T
        result = detect(Series(values[:, None], times, np.zeros(len(times), np.int64)))
        days = pd.to_datetime(times, unit="s").strftime("%F")
        opened = days[result.opened & (times >= times[0] + _LEARNING_DAYS * 86_400)]
        flagged, others = HOLIDAYS & {*days[result.score > 1]}, (~opened.isin(HOLIDAYS)).sum()
        print(f"| {station} | {len(HOLIDAYS & {*opened})} of 15 | {len(flagged)} | {others} |")


def frozen_baseline(runs: list[Series]) -> None:
    stream = Stream(detector=(DetectorSettings(baseline=SKAB_BASELINE),))
    said = np.concatenate([detect(run, stream).score[SKAB_BASELINE:] > 1 for run in runs])
    truth = np.concatenate([run.labelled[SKAB_BASELINE:] for run in runs])
    f1 = 2 * (said & truth).sum() / (said.sum() + truth.sum())
    print(f"\nSKAB, frozen baseline: row F1 {f1:.3f}, false alarm rate {said[~truth].mean():.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    holidays(folder)
    frozen_baseline(load_skab(folder))
    htm = published_htm_score(folder, load_nab(folder))
    print(f"The scorer gives Numenta HTM's output {htm:.3f}.")
