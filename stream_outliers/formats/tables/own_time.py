"""Finding a time that has no usual name: by its cells, and by the rows being in its order."""

import re
from itertools import product

import numpy as np
from msgspec.structs import replace

from stream_outliers.arrays import Floats, Ints
from stream_outliers.config.reading import DateOrder, Reading
from stream_outliers.formats import names, reasons
from stream_outliers.formats.batches.order import runs_backwards
from stream_outliers.formats.batches.time_columns import TimeFinder
from stream_outliers.formats.cells import columns, keys
from stream_outliers.formats.cells.columns import Columns
from stream_outliers.formats.cells.dates import CLOCK_ONLY, MIDNIGHT, DateParser
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.reasons import Problem
from stream_outliers.formats.roles import Roles

UNUSED_TIME = "these times are used unasked only where a file is in their order; pass --time {}"
SAMPLE_ROWS = 10_000
_MOST_PLACES = 8
_MOST_UNTIMED = 0.05  # of the rows, which would be rejected
_STRIDES = 32
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")
_SINCE_1970 = r"1\d{9}(\d{3}){0,3}(\.\d+)?"
_TIME_WORDS = {"time", "timestamp", "ts", "epoch", "date", "at"}


def first_cells(table: Columns, name: str) -> list[str]:
    cells = columns.as_texts(table[name][:100]).to_pylist()
    return [cell.strip() for cell in cells if cell.strip()]


def likely_times(reading: Reading, table: Columns) -> list[tuple[str, ...]]:
    """Each column of dates that the settings leave free: with its times of day, then alone."""
    taken = [*Roles(reading).mentioned, *reading.ignore]
    free = (name for name in table if not names.matches(name, taken))
    firsts = {name: cells[0] for name in free if (cells := first_cells(table, name))}
    clocks = [name for name, cell in firsts.items() if re.match(CLOCK_ONLY, cell)]
    places: list[tuple[str, ...]] = []
    for name, cell in firsts.items():
        if re.fullmatch(r"[\d.]+", cell) and cell.count(".") < 2:
            if re.fullmatch(_SINCE_1970, cell) and _TIME_WORDS & {*names.words_of(name)}:
                places.append((name,))
            continue
        moment = DateParser(None, reading.time_format).parse(cell)
        if not isinstance(moment, Problem) or moment.reason == reasons.AMBIGUOUS_DATE:
            is_day = ":" not in re.sub(MIDNIGHT, "", cell)
            places += [(name, clock) for clock in clocks if is_day] + [(name,)]
    return places[:_MOST_PLACES]


def ordering_time(reading: Reading, table: Columns) -> tuple[str, ...] | None:
    """The likely time that each key's rows follow best, up or down. None follows a birth date."""
    table = {name: cells[:SAMPLE_ROWS] for name, cells in table.items()}
    if not (places := likely_times(reading, table)):
        return None
    rows = np.arange(len(table[places[0][0]]))
    named = [
        keys.keys_in(table[it]) for key in reading.key_names for it in names.matches(key, table)
    ]
    series = (keys.combined(named) if named else keys.no_keys(len(rows))).codes
    flaws: dict[tuple[str, ...], int] = {}
    for place, order in product(places, [reading.date_order] if reading.date_order else _ORDERS):
        finder = TimeFinder(replace(reading, time=place, date_order=order), Choices(quiet=True))
        times = finder.find(table, rows, None, {})
        untimed, steps = int(np.isnan(times).sum()), _steps(times, series)
        stride = len(rows) // _STRIDES + 1  # sees past rows that are only a little out of order
        coarse = _steps(times[::stride], series[::stride])
        is_ordered = any(map(runs_backwards, (steps, -steps, coarse, -coarse)))
        if is_ordered and (abs(steps) > 0).any() and untimed <= _MOST_UNTIMED * len(rows):
            own = untimed + int(min((steps < 0).sum(), (steps > 0).sum()))
            flaws[place] = min(own, flaws.get(place, own))
    return min(flaws, key=flaws.__getitem__, default=None)


def _steps(times: Floats, series: Ints) -> Floats:
    """From each row to the next of its key or, where keys hardly recur, to the next of all."""
    order = np.argsort(series, kind="stable")
    within = np.diff(times[order])[np.diff(series[order]) == 0]
    return within if 2 * len(within) >= len(times) else np.diff(times)
