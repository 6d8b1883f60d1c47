"""The rows and fields of a file that can be compared, as a matrix without gaps."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from stream_outliers.arrays import Floats, Ints
from stream_outliers.batch import LARGEST, Batch
from stream_outliers.config.reading import Reading
from stream_outliers.errors import InputError
from stream_outliers.formats.choices import listing
from stream_outliers.offline.explore.neighbours import sample_rows
from stream_outliers.offline.explore.table import read_table

FEWEST_ROWS = 4
_TRIMMED = 0.025
_DONORS = 1_000
_VERDICTS = {"label", "class", "cluster", "anomaly", "outlier", "is_outlier", "outlier_score"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    cells: pa.Table  # the whole file, as it was written
    rows: Ints  # the data row that each line of `values` comes from
    fields: tuple[str, ...]
    values: Floats  # NaN where missing
    rejected: int = 0  # rows that could not be read, or have no value to compare

    @cached_property
    def bounded(self) -> Floats:
        return self.values.clip(-LARGEST, LARGEST)

    def points(self, scale: str | None) -> Floats:
        """The values, centred and scaled for taking distances. Similar rows fill any gaps."""
        points = self.bounded - np.nanmedian(self.bounded, axis=0)
        if scale != "none":
            points /= np.nanmax(np.abs(points), axis=0).clip(1e-300, 1.0)  # or squares underflow
            spread = np.nanstd if scale == "z" else _robust_spread
            points /= [spread(column) or 1.0 for column in points.T]
        return _filled(points.clip(-LARGEST, LARGEST))


def load(path: str, reading: Reading, only: str | None = None) -> Dataset:
    """The table in a file, or the rows whose key is `only`."""
    # Order plays no part, so a time that cannot be read must not cost its row.
    reading = replace(reading, time="none", ignore=(*reading.ignore, *reading.time_names))
    cells, batch = read_table(path, reading)
    rejected = Counter(each.reason for each in batch.rejections if each.whole)
    for reason, count in rejected.items():
        log.warning("left out %d of the rows: %s", count, reason.replace("_", " "))
    if reading.key or only is not None:
        batch = _rows_of_key(batch, only)
    _need_rows(path, len(batch))
    order = {name: place for place, name in enumerate(cells.column_names)}
    columns, flawed = [], defaultdict(list)
    for column in sorted(range(len(batch.fields)), key=lambda i: order.get(batch.fields[i], 0)):
        name = batch.fields[column]
        if flaw := _flaw(
            name,
            batch.values[:, column].clip(-LARGEST, LARGEST),
            named=reading.fields is not None,
        ):
            flawed[flaw].append(name)
        else:
            columns.append(column)
    for flaw, names in flawed.items():
        log.info("not using %s: %s", listing(names), flaw)
    if not columns:
        raise InputError(f"{path} has no numeric column that tells its rows apart")
    values = batch.values[:, columns]
    usable = ~np.isnan(values).all(axis=1)
    _need_rows(path, int(usable.sum()))
    fields = tuple(batch.fields[column] for column in columns)
    log.info("comparing rows by %s; --fields chooses others", listing(fields))
    left_out = rejected.total() + int(np.count_nonzero(~usable))
    return Dataset(cells, batch.positions[usable], fields, values[usable], left_out)


def _need_rows(path: str, count: int) -> None:
    if count < FEWEST_ROWS:
        raise InputError(
            f"{path}: it takes {FEWEST_ROWS} rows to compare, and {count} can be used "
            f"(a plain series needs one value on each line)"
        )


def _rows_of_key(batch: Batch, only: str | None) -> Batch:
    codes = [code for code, key in enumerate(batch.keys) if key == only and key is not None]
    if not codes:
        keys = [repr(key) for key in dict.fromkeys(batch.keys) if key is not None]
        if not keys:
            raise InputError("--only needs --key, the column that holds the keys")
        problem = "--key needs --only" if only is None else f"no row has the key {only!r}"
        raise InputError(f"{problem}; choose one such as {', '.join(keys[:5])}")
    return batch.take(np.isin(batch.key_codes, codes))


def _flaw(name: str, column: Floats, named: bool) -> str | None:
    """Why a column is of no use. One that the user named is kept if it can be."""
    known = column[~np.isnan(column)]
    if not len(known) or known.min() == known.max():
        return "no variation"
    if named:
        return None
    if name.casefold().rstrip("_") in _VERDICTS:
        return "named like a label"
    if 2 * len(known) < len(column):
        return "empty in most rows"
    return "row numbers" if (np.diff(known) == 1).all() else None


def _robust_spread(column: Floats) -> float:
    """The SD with both tails pulled in, so that one wild value does not hide the others."""
    low = np.nanquantile(column, _TRIMMED, method="higher")
    high = np.nanquantile(column, 1 - _TRIMMED, method="lower")
    return float(np.nanstd(column.clip(low, high) if low < high else column))


def _filled(points: Floats) -> Floats:
    gaps = np.isnan(points).any(axis=1)
    if gaps.any():
        from sklearn.impute import KNNImputer

        log.info("%d rows lack a value; each borrows it from similar rows", gaps.sum())
        donors = points[sample_rows(len(points), _DONORS)]
        imputer = KNNImputer(n_neighbors=1, keep_empty_features=True).fit(donors)
        for rows in np.array_split(np.flatnonzero(gaps), gaps.sum() // _DONORS + 1):
            points[rows] = imputer.transform(points[rows])
    return points
