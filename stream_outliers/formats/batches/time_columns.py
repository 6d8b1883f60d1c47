"""Which column holds a row's time."""

from collections.abc import Callable, Sequence
from functools import partial
from math import nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_outliers.arrays import Floats, Ints
from stream_outliers.config.reading import Reading
from stream_outliers.formats import names, reasons
from stream_outliers.formats.cells import columns
from stream_outliers.formats.cells.columns import Columns, Texts
from stream_outliers.formats.cells.dates import CLOCK_ONLY, MIDNIGHT, zone_of
from stream_outliers.formats.cells.parsed import Parsed
from stream_outliers.formats.cells.times import TimeParser
from stream_outliers.formats.choices import Choices, listing
from stream_outliers.formats.reasons import Problem


class TimeFinder:
    """Takes the configured columns, or else the first usual one that a row has filled in."""

    def __init__(self, reading: Reading, choices: Choices) -> None:
        self.parser = TimeParser(reading)
        self._reading, self._choices = reading, choices

    def find(
        self,
        table: Columns,
        positions: Ints,
        sent: Callable[[Ints], Floats] | None,
        faults: dict[int, Problem],
        fold: int = 0,
    ) -> Floats:
        """Each row's time or NaN. `sent` gives Kafka timestamps, and `faults` gains bad rows."""
        times: Parsed | None = None
        self.parser.met_repeated_hour = False
        wanted = self._reading.time_names
        for place in self._places(table):
            more = self._parse(table, place, len(positions), fold)
            times = more if times is None else times.otherwise(more)
            if not np.isnan(more.values).all():
                label = "the envelope's" if names.SENT in place else " and ".join(place)
                self._choices.tell("the time is {}", [label])
            if not np.isnan(times.values).any():
                return times.values
        times = times or Parsed(np.full(len(positions), nan), {})
        for row, problem in times.problems.items():
            faults.setdefault(row, problem)

        absent = np.isnan(times.values)
        absent[list(times.problems)] = False
        if wanted:
            problem = Problem(reasons.BAD_TIME, f"no value for the time, {listing(wanted)}")
            for row in np.flatnonzero(absent).tolist():
                faults.setdefault(row, problem)
        elif absent.any() and self._reading.timed and sent:
            self._choices.tell("the time is the Kafka timestamp, where a message has none")
            times.values[absent] = sent(positions[absent])
            if names.AGE in table:
                times.values[absent] += np.nan_to_num(np.array(table[names.AGE], float))[absent]
        elif absent.all():
            self._choices.tell("no time, so events are taken in order")
        return times.values

    def _places(self, table: Columns) -> list[tuple[str, ...]]:
        """Where a row's time may be, the best place first: one column, or several names."""
        wanted = self._reading.time_names
        if not self._reading.timed:
            return []
        if len(wanted) > 1:
            return [wanted]
        found = names.matches(wanted[0], table) if wanted else names.usual_times(table)
        if not wanted and names.SENT in table:
            found.append(names.SENT)
        return [(column,) for column in found]

    def _parse(self, table: Columns, place: tuple[str, ...], rows: int, fold: int) -> Parsed:
        zone = zone_of(" ".join(place), self._reading.timezone)
        parse = partial(self.parser.parse, zone=zone, fold=fold)
        if len(place) > 1:
            return parse(_side_by_side(table, place, rows))
        times = parse(table[place[0]])
        if not times.problems or self._reading.time_names:
            return times
        # A time of day goes with the date beside it, and without one it is no time at all.
        clocks = columns.as_texts(table[place[0]])
        is_clock = columns.matching(clocks, CLOCK_ONLY)
        if not is_clock.any():
            return times
        dated = parse(_side_by_side(table, ("date", place[0]), rows))
        problems = {row: why for row, why in times.problems.items() if not is_clock[row]}
        problems |= {row: why for row, why in dated.problems.items() if is_clock[row]}
        return Parsed(np.where(is_clock, dated.values, times.values), problems)


def _side_by_side(table: Columns, parts: Sequence[str], rows: int) -> Texts:
    """Empty where a part is, since a date without its time of day would pass for midnight."""
    space, nothing = columns.texts_from([" ", ""])
    joined = []
    for part in parts:  # each row's cell, however its message spells the name
        found = (
            pc.utf8_trim_whitespace(columns.as_texts(table[name]))
            for name in names.matches(part, table)
        )
        filled = [columns.with_nulls(texts, columns.filled(texts)) for texts in found]
        joined.append(pc.coalesce(*filled, pa.nulls(rows, pa.string())))
    if pc.any(pc.match_substring(joined[0], ":")).as_py():
        joined[0] = pc.replace_substring_regex(joined[0], MIDNIGHT, "")
    return pc.coalesce(pc.binary_join_element_wise(*joined, space), nothing)
