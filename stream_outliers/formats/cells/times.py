"""Columns of times to seconds since the epoch."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from math import nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.config.reading import Reading
from stream_outliers.formats.cells import columns
from stream_outliers.formats.cells.columns import Column, Texts
from stream_outliers.formats.cells.dates import DateParser
from stream_outliers.formats.cells.numbers import PLAIN_NUMBER
from stream_outliers.formats.cells.parsed import Parsed
from stream_outliers.formats.reasons import BAD_TIME, Problem, quoted

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNIT_SIZES = np.array(list(_PER_SECOND.values()))
_UNIT_STARTS = np.array([1e11, 1e14, 1e17])  # 1973 in each of the finer units
_EARLIEST, _LATEST = -9e9, 1e11  # the years 1684 and 5138
_LIKELY_FROM, _LIKELY_TO = 6.3e8, 4.2e9  # 1990 to 2103
_COMPACT_FROM, _COMPACT_TO = 1.97e13, 2.11e13  # 20270102031500; as milliseconds, about 2600
_EXCEL_DAYS_TO_1970 = 25569
_EPOCH = datetime(1970, 1, 1)

_ISO = r"^(19|20|21)\d\d-\d\d-\d\d"
_ISO_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?"
_LOCAL, _ZONED = pa.timestamp("ns"), pa.timestamp("ns", "UTC")
_SPELLINGS: tuple[tuple[str, pa.DataType, type], ...] = (
    (_ISO + _ISO_CLOCK + r"(Z|[-+]\d\d(:?\d\d)?)$", _ZONED, np.int64),
    (_ISO + f"({_ISO_CLOCK})?$", _LOCAL, np.int64),
    (PLAIN_NUMBER, pa.float64(), np.float64),
)


class TimeParser:
    """A cell's time depends on that cell and the settings alone."""

    def __init__(self, reading: Reading) -> None:
        self.dates = DateParser(reading.date_order, reading.time_format)
        self._zone: tzinfo = UTC
        self._fold, self.met_repeated_hour = 0, False
        self._unit = reading.time_unit
        self._has_decimal_comma = reading.decimal == ","
        self._has_pattern = reading.time_format is not None

    def parse(self, column: Column, zone: tzinfo, fold: int = 0) -> Parsed:
        """`zone` is that of times without one. With `fold`, an hour that repeats is the second."""
        self._zone, self._fold = zone, fold
        by_size = not (self._unit or self._has_pattern)
        numbers, texts = columns.numbers_and_texts(column)
        plain = numbers if by_size and texts is None else None
        if plain is not None and np.all((plain >= 0) & (plain < _UNIT_STARTS[0])):
            return Parsed(plain.copy(), {})
        times = Parsed(np.full(len(column), nan), {})
        rows = np.arange(len(column))
        if self._has_pattern:
            times.fill(rows, columns.as_texts(column), self._read_cell)
        else:
            if texts is not None:
                self._read_texts(texts, rows, times)
            if numbers is not None:
                rows = rows[~np.isnan(numbers)]
                self._read_numbers(numbers[rows], rows, times)
        for row in np.flatnonzero((times.values < _EARLIEST) | (times.values > _LATEST)).tolist():
            times.problems.setdefault(row, Problem(BAD_TIME, "the time is out of range"))
        times.values[list(times.problems)] = nan
        return times

    def _read_texts(self, texts: Texts, rows: Ints, times: Parsed) -> None:
        first = texts[0].as_py() if len(texts) else ""
        for pattern, kind, stored in _SPELLINGS:
            if re.match(pattern, first):
                try:
                    cast = columns.as_numpy(texts.cast(kind), stored)
                except pa.ArrowInvalid:
                    break
                if not np.isfinite(cast).all():
                    break
                self._read_cast(cast, kind, rows, times)
                return
        texts = pc.utf8_trim_whitespace(texts)
        left = columns.filled(texts)
        written = texts
        texts = _year_first(texts, self.dates)
        if self._has_decimal_comma:
            texts = columns.translated(texts, b",", b".")
        first = texts[0].as_py() if len(texts) else ""
        for pattern, kind, stored in sorted(_SPELLINGS, key=lambda it: not re.match(it[0], first)):
            if not left.any():
                return
            alike = np.flatnonzero(columns.matching(texts, pattern))
            cast = np.zeros(len(texts), stored)
            done = np.setdiff1d(alike, columns.cast_rows(texts, alike, kind, cast), True)
            self._read_cast(cast[done], kind, done, times)
            left[done] = False
        times.fill(rows[left], columns.take(written, rows[left]), self._read_cell)

    def _read_cast(self, cast: np.ndarray, kind: pa.DataType, rows: Ints, times: Parsed) -> None:
        if cast.dtype == np.float64:
            self._read_numbers(cast, rows, times)
        else:
            seconds = cast // 1000 / 1e6
            times.values[rows] = self._from_local(seconds) if kind is _LOCAL else seconds

    def _read_cell(self, cell: str) -> float | Problem:
        if not cell.strip():
            return nan
        moment = self.dates.parse(cell)
        if isinstance(moment, Problem):
            return moment
        return moment.timestamp() if moment.tzinfo else self._placed(moment)

    def _placed(self, local: datetime) -> float:
        first, second = (local.replace(tzinfo=self._zone, fold=n).timestamp() for n in (0, 1))
        self.met_repeated_hour |= second > first
        return max(first, second) if self._fold else first

    def _read_numbers(self, numbers: Floats, rows: Ints, times: Parsed) -> None:
        if self._unit == "excel":
            days = numbers.clip(-1e9, 1e9) - _EXCEL_DAYS_TO_1970
            times.values[rows] = self._from_local(np.round(days * 86400, 3))
            return
        units = sum((np.abs(numbers) >= start).view(np.int8) for start in _UNIT_STARTS)
        guessed = numbers / _UNIT_SIZES.take(units)
        if self._unit is None:
            times.values[rows] = guessed
            compact = np.flatnonzero((numbers >= _COMPACT_FROM) & (numbers < _COMPACT_TO))
            if len(compact):
                digits = [f"{number:.0f}" for number in numbers[compact]]
                spelled = columns.texts_from([f"{cell[:8]}T{cell[8:]}" for cell in digits])
                times.fill(rows[compact], spelled, self._read_cell)
            return
        times.values[rows] = declared = numbers / _PER_SECOND[self._unit]
        for index in np.flatnonzero(_likely(guessed) & ~_likely(declared)).tolist():
            likely = list(_PER_SECOND)[np.take(units, index)]
            times.problems[int(rows[index])] = Problem(
                BAD_TIME,
                f"{quoted(columns.cell_text(float(numbers[index])))} is an implausible date with "
                f"time_unit {self._unit}; the unit is probably {likely}",
            )

    def _from_local(self, seconds: Floats) -> Floats:
        """Wall-clock times in the column's zone."""
        if self._zone is UTC:
            return seconds
        # Clocks change on the quarter hour.
        quarters, codes = np.unique(seconds.clip(_EARLIEST, _LATEST) // 900, return_inverse=True)
        starts = (_EPOCH + timedelta(seconds=900 * quarter) for quarter in quarters.tolist())
        return seconds + (np.array(list(map(self._placed, starts))) - 900 * quarters)[codes]


def _year_first(texts: Texts, parser: DateParser) -> Texts:
    """Turns the dates that are written with all their zeros, 31/01/2027, into 2027-01-31."""
    offsets = columns.offsets_of(texts)
    starts = offsets[:-1][columns.matching(texts, r"^\d\d(/\d\d/|-\d\d-|\.\d\d\.)\d{4}")]
    if not len(starts):
        return texts
    data = np.frombuffer(texts.buffers()[2], np.uint8).copy()
    pieces = np.lib.stride_tricks.sliding_window_view(data, 10, writeable=True)
    dates = columns.texts_in(pieces[starts].data, 10 * np.arange(len(starts) + 1))
    days, codes = columns.distinct(dates)
    counts = np.bincount(codes).tolist()
    for at, day in enumerate(days):
        first, second, year = day[:2], day[3:5], day[6:]
        if order := parser.order_of(int(first), int(second), day[2], counts[at]):
            days[at] = f"{year}-{second}-{first}" if order == "dmy" else f"{year}-{first}-{second}"
    pieces[starts] = np.frombuffer("".join(days).encode(), np.uint8).reshape(-1, 10)[codes]
    return columns.texts_in(data.data, offsets)


def _likely(seconds: Floats) -> Flags:
    return (seconds >= _LIKELY_FROM) & (seconds <= _LIKELY_TO)
