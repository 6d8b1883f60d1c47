"""What a table's header and first rows settle for the whole file."""

import re
from collections import Counter
from difflib import get_close_matches
from shlex import quote

import numpy as np
from msgspec.structs import replace

from stream_outliers.config.reading import DecimalMark, Reading
from stream_outliers.errors import InputError
from stream_outliers.formats import names
from stream_outliers.formats.cells import columns, units
from stream_outliers.formats.cells.columns import Columns
from stream_outliers.formats.cells.dates import CLOCK_ONLY
from stream_outliers.formats.choices import listing
from stream_outliers.formats.roles import Roles
from stream_outliers.formats.tables.own_time import first_cells, ordering_time

_SAMPLE_ROWS = 2000
_THREE_AFTER_POINT = r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"
_is_bare = re.compile(r"[-+\s\d.,]+").fullmatch
_is_lettered = re.compile(r"\s*\d+[ACF]\s*").fullmatch
_INFLUX_COLUMNS = {"index", "result", "table", "_start", "_stop", "_time", "_field", "_value"}
_EXCEL_FROM, _EXCEL_TO = 36_526, 54_789  # days from 1900 to 2000, and to 2050


def require_column(name: str, table: Columns, role: str) -> None:
    if not names.matches(name, table):
        spelled = {names.folded(column): column for column in table}
        close = get_close_matches(names.folded(name), spelled, n=1)
        close = close or [word for word in spelled if word.startswith(names.folded(name))]
        hint = f"did you mean '{spelled[close[0]]}'? The" if close else "the"
        raise InputError(f"no column '{name}' for {role}; {hint} columns are {listing(table)}")


def require_columns(reading: Reading, table: Columns) -> None:
    reading = _with_whole_names(reading, table)
    for name in reading.key_names:
        require_column(name, table, "the key")
    for name in reading.time_names:
        require_column(name, table, "the time")
    for name in reading.context:
        require_column(name, table, "the context")
    for name in reading.categories:
        require_column(name, table, "a category")
    for name in filter(None, [reading.group_name]):
        require_column(name, table, "the peers")
    for share, (name, _) in reading.shares.items():
        require_column(name, table, f"the share {share}")
    if (roles := Roles(reading)).pair(table) is None:
        for name in (*(reading.fields or ()), *reading.sum):
            if not names.matches(name, [*table, *reading.tallies]):
                ratio = roles.ratio_of(name)
                for part in ratio or (name,):
                    require_column(part, table, f"the ratio {name}" if ratio else "a field")


def for_table(
    reading: Reading, table: Columns, separator: str | None, *, is_first: bool = True
) -> Reading:
    """The settings with the time's columns, the decimal mark and units filled in, where they show.

    A table that follows others cannot show that an unusual column or number is the time.
    """
    reading = _with_whole_names(reading, table)
    if table.keys() >= {"result", "table", "_time"}:
        reading = _for_influx(reading, table)
    if reading.time is None:
        reading = _with_time(reading, table, is_first)
    abbreviated = re.search(r"[ (\[_]" + names.SHORT_ZONE, " ".join(reading.time_names))
    if abbreviated and reading.timezone == "UTC" and not re.search("UTC|GMT", abbreviated.string):
        raise InputError(
            f"the time's zone, {abbreviated[1]}, means different things in different places; "
            "name it with --timezone, such as --timezone America/Chicago"
        )
    if is_first and len(reading.time_names) == 1 and not (reading.time_unit or reading.time_format):
        reading = _with_numeric_dates(reading, table)
    if separator and not reading.decimal:
        reading = replace(reading, decimal=decimal_mark(reading, table, separator))
    if Roles(reading).pair(table) is None:
        reading = _with_units(reading, table)
    return reading


def _with_units(reading: Reading, table: Columns) -> Reading:
    """A column in which most cells have a unit is read in the commonest of them."""
    found, roles = dict(reading.units or {}), Roles(reading)
    for name in table:
        is_settled = names.matches(name, [*found, *reading.ignore]) or roles.identifies(name)
        if is_settled or isinstance(table[name], np.ndarray):
            continue
        cells = columns.as_texts(table[name][:_SAMPLE_ROWS])
        if not roles.is_wanted(name) or not columns.matching(cells, units.WITH_UNIT).any():
            continue
        written = [cell for cell in cells.to_pylist() if cell.strip("0 ")]
        parts = [units.split_unit(cell) for cell in written if not _is_bare(cell)]
        seen = Counter(part[2] for part in parts if part and not units.is_code(part.string))
        if any(part and units.is_code(part.string) for part in parts):  # beside 14B, 14A is a seat
            seen -= Counter(part[2] for part in parts if part and _is_lettered(part.string))
        in_header = re.search(r"[(\[]([a-zA-Zµμ°Ω/²³]{1,12})[)\]]", name)
        if in_header and any(units.converts(unit, in_header[1]) for unit in seen):
            found[name] = in_header[1]
        elif names.is_identifier(name):
            continue
        elif seen.keys() <= units.MULTIPLES.keys() and ("k" in seen or len(seen) > 1):
            if 2 * (seen.total() + len(written) - len(parts)) > len(written):
                found[name] = units.PLAIN
        elif 2 * seen.total() > len(written):
            unit = seen.most_common(1)[0][0]
            if unit == "m" and any(units.converts(other, "min") for other in seen):
                unit = "min"
            doubt = next(filter(None, (units.ambiguity(part) for part in parts if part)), None)
            if doubt and unit in units.MULTIPLES and len(parts) < len(written):
                raise InputError(
                    f"in {listing([name])}, {doubt}; say which with --units "
                    f"{quote(f'{name}={unit}')} or --units {quote(f'{name}={units.PLAIN}')}"
                )
            if len(seen) > 1 and len(parts) < len(written):
                raise InputError(
                    f"{listing([name])} has several units, and numbers with none; say which "
                    f"those are in, such as --units {quote(f'{name}={unit}')}"
                )
            if len(seen) == 1 or units.known_unit(unit):
                found[name] = unit
    return replace(reading, units=found)


def _with_whole_names(reading: Reading, table: Columns) -> Reading:
    roles = ("key", "time", "fields", "ignore", "context", "categories", "sum")
    lists = {role: it for role in roles if isinstance(it := getattr(reading, role), tuple)}
    return replace(reading, **{role: names.rejoined(it, table) for role, it in lists.items()})


def _for_influx(reading: Reading, table: Columns) -> Reading:
    """InfluxDB's CSV numbers its tables, and has a column for each tag."""
    series = tuple(name for name in table if name not in _INFLUX_COLUMNS)
    key = reading.key or ("_value" in table and series) or None
    return replace(reading, key=key, ignore=(*reading.ignore, "index", "table"))


def decimal_mark(reading: Reading, table: Columns, separator: str) -> DecimalMark | None:
    """The mark that most numbers show. 1,234 and 1.234 show nothing."""
    roles = Roles(reading)
    commas = points = unclear = 0
    for name, column in table.items():
        if roles.is_wanted(name) and names.folded(name) not in roles.identity:
            texts = columns.as_texts(column)[:_SAMPLE_ROWS]
            commas += _showing(",", ".", texts)
            points += _showing(".", ",", texts)
            unclear += int(columns.matching(texts, _THREE_AFTER_POINT).sum())
    if commas > points and 10 * commas >= unclear:
        return ","
    return "." if points or (unclear and separator == ",") else None


def _showing(mark: str, other: str, texts: columns.Texts) -> int:
    digits = rf"(0|\d{{4,}}|\d+([{other} \x{{a0}}\x{{202f}}']\d{{3}})+)[{mark}]\d+"
    digits += rf"|\d*[{mark}](\d\d?|\d{{4,}})|\d{{1,3}}([{other}]\d{{3}}){{2,}}"
    return int(columns.matching(texts, rf"^[^\w.,]*({digits})([eE][-+]?\d+)?[^\d.,]*$").sum())


def _with_time(reading: Reading, table: Columns, may_guess: bool) -> Reading:
    usual, dates = names.usual_times(table), names.matches("date", table)
    for name in usual + dates:
        cells = first_cells(table, name)
        if 2 * sum(bool(re.match(CLOCK_ONLY, cell)) for cell in cells) > len(cells):
            if dates and name not in dates:
                return replace(reading, time=(dates[0], name), ignore=(*reading.ignore, *usual))
        elif cells:
            fuller = ordering_time(reading, table) if may_guess and name in dates else None
            time = fuller if fuller and fuller[0] == name and len(fuller) > 1 else name
            return replace(reading, time=time, ignore=(*reading.ignore, *usual))
    if may_guess and (place := ordering_time(reading, table)):
        return replace(reading, time=place)
    if reading.is_windowed or (usual and not len(table[usual[0]])):
        return reading
    return replace(reading, time="none")


def _with_numeric_dates(reading: Reading, table: Columns) -> Reading:
    name = next(iter(names.matches(reading.time_names[0], table)), None)
    if name is None or not (cells := first_cells(table, name)):
        return reading
    if all(
        re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])", cell) for cell in cells
    ):
        return replace(reading, time_format="%Y%m%d")
    if all(re.fullmatch(r"\d{5}([.,]\d+)?", cell) for cell in cells):
        days = np.array([float(cell[:5]) for cell in cells])
        if np.all((days >= _EXCEL_FROM) & (days < _EXCEL_TO)):
            raise InputError(
                f"{name} starts at {cells[0]}, which could be a spreadsheet's date or seconds; "
                "say which with --time-unit excel or --time-unit s"
            )
    return reading
