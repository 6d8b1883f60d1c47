"""Labelled series: loading the public ones, and passing any through the engine."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from stream_outliers.alert import Alert
from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.detectors.contract import Detector, Runs, Verdicts, blank_verdicts
from stream_outliers.engine.engine import Engine
from stream_outliers.offline.accuracy import ROWS_AFTER, Accuracy, Rows, measure
from stream_outliers.offline.evaluate import is_opening


class Series(NamedTuple):
    values: Floats  # (rows, fields)
    times: Floats
    labels: Ints  # 1 in a fault, and -1 where nobody can say

    @property
    def labelled(self) -> Flags:
        return self.labels == 1


class Result(NamedTuple):
    alerts: list[Alert]
    opened: Flags
    score: Floats


def detect(series: Series, stream: Stream | None = None) -> Result:
    rows = np.arange(len(series.values))
    names = tuple(f"field {index:03}" for index in range(series.values.shape[1]))
    batch = Batch(names, series.values, series.times, [None], 0 * rows, 0 * rows, rows)
    batch = batch.take(~np.isnan(series.values).all(axis=1))
    alerts, trace = Engine(stream or Stream(), file="").trace(batch)
    score = np.full(len(rows), np.nan)
    score[batch.positions] = trace.score
    opening_rows = [alert.source.row or 0 for alert in filter(is_opening, alerts)]
    return Result(alerts, np.isin(rows, opening_rows), score)


def runs_of(series: Series, state: np.ndarray) -> tuple[Ints, Runs]:
    """The rows that have a value, as one key's run."""
    rows = np.flatnonzero(~np.isnan(series.values).all(axis=1))
    values, times = np.ascontiguousarray(series.values[rows]), series.times[rows]
    states, starts = np.array([state.ctypes.data]), np.array([0, len(rows)])
    return rows, Runs(states, starts, values, times, times, np.ones(len(rows), bool))


def verdicts_on(series: Series, detector: Detector) -> tuple[Ints, Verdicts]:
    state = np.zeros(1, detector.state_type(series.values.shape[1]))
    rows, runs = runs_of(series, state)
    verdicts = blank_verdicts(*runs.values.shape)
    detector.score(runs, verdicts)
    return rows, verdicts


def accuracy(several: list[Series], opened: list[Flags], late: int = ROWS_AFTER) -> Accuracy:
    numbers = np.repeat(np.arange(len(several)), [len(series.times) for series in several])
    times, labels = (np.concatenate([series[part] for series in several]) for part in (1, 2))
    marks = np.concatenate(opened) & (labels >= 0)
    return measure(Rows(numbers, labels == 1, times), marks, marks, late)


def _seconds(column: pd.Series) -> Floats:
    times = pd.to_datetime(column, format="mixed", utc=True)
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _series(values: pd.DataFrame, times: Floats, labels: pd.Series | Flags) -> Series:
    return Series(values.to_numpy(float), np.array(times), np.asarray(labels, np.int64))


def load_nab(data: Path) -> dict[str, Series]:
    windows, loaded = json.loads((data / "nab/labels/combined_windows.json").read_text()), {}
    for name in sorted(windows):
        table = pd.read_csv(data / "nab/data" / name)
        times, labelled = _seconds(table.timestamp), np.zeros(len(table), bool)
        for window in windows[name]:
            rows = np.flatnonzero(np.isin(times, _seconds(pd.Series(window))))
            labelled[rows[0] : rows[-1] + 1] = True
        loaded[name] = _series(table[["value"]], times, labelled)
    return loaded


def load_cloud(data: Path) -> list[Series]:
    tables = map(pd.read_csv, sorted(data.glob("cloud_monitoring/*/*.csv")))
    return [_series(each[["Value"]], _seconds(each.TimeStamp), each.Label) for each in tables]


def load_skab(data: Path) -> list[Series]:
    paths = sorted(path for path in data.glob("skab/*/*.csv") if path.parent.name != "anomaly-free")
    tables = (pd.read_csv(path, sep=";") for path in paths)
    return [_series(each.iloc[:, 1:9], _seconds(each.datetime), each.anomaly) for each in tables]


def load_motes(data: Path) -> list[Series]:
    """The two networks' motes in turn, so that the even ones are the single-hop network."""
    networks = [
        [mote for _, mote in pd.read_csv(data / f"sensor_network/{name}.csv").groupby("mote_id")]
        for name in ("single_hop", "multi_hop")
    ]
    return [
        _series(mote[["humidity", "temperature"]], 5.0 * mote.reading.to_numpy(), mote.label)
        for pair in zip(*networks, strict=True)
        for mote in pair
    ]


def load_folder(folder: Path) -> list[Series]:
    """Files with the columns `timestamp` if there is a clock, the values, and `label`."""
    several = []
    for table in map(pd.read_csv, sorted(folder.glob("*.csv*"))):
        labels, timed = table.pop("label"), "timestamp" in table
        times = table.pop("timestamp").to_numpy(float) if timed else np.full(len(table), np.nan)
        several.append(_series(table, times, labels))
    return several


def load(data: Path, name: str) -> list[Series]:
    if name == "nab":
        return list(load_nab(data).values())
    own = {"cloud": load_cloud, "skab": load_skab, "motes": load_motes}
    return own[name](data) if name in own else load_folder(data / name)


def lateness(name: str) -> int:
    """How many rows after a labelled event its incident may open. A beat takes a while to show."""
    return 100 if name == "mitbih" else ROWS_AFTER
