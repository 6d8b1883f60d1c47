"""Finding the separator and the header of delimited text, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from stream_outliers.errors import InputError
from stream_outliers.formats import names
from stream_outliers.formats.cells.numbers import is_failed_reading

MAX_COLUMNS = 16_384

# Commas and spaces come last, since numbers and times may hold them too.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_TYPICAL_ROWS = 16
_MOST_NOTES_LIKE_DATA = 4  # lines in a row such as "Interval,60", above the header
_NO_SEPARATOR = "\x1f"
_FIGURE = re.compile(
    r"[-+\u2212($€£¥ ]*[.,]?\d[\d\s.,:/'\u2019+\-TZe)%€°CF]*([AP]M|UTC|GMT)?"
    r"|[-+]?\d[\d.,]* ?[a-zµμ°Ω][a-z/²³]{0,4}"
    r"|(\w{3},? )?(\d\d?[ -/])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -/,.]+\d.*",
    re.IGNORECASE,
)
_DATE = re.compile(r"\d+([-/.])\d\d?\1\d+")

Row = list[str]


class Layout(NamedTuple):
    """How to read the data rows, which start after `skip` lines."""

    separator: str
    names: list[str]
    skip: int
    width: int  # cells in a usual row; may be more or fewer than the names, by empty ones
    has_header: bool
    has_numbers: bool


def find_layout(lines: list[str], expected: Collection[str]) -> Layout:
    """`expected` are names that the settings mention, which point to the header."""
    declared = re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.IGNORECASE)
    if declared and declared[1].isascii() and declared[1] != '"':
        lines = ["", *lines[1:]]
    text = "".join(lines)
    found = [
        layout
        for separator in ((declared[1],) if declared and not lines[0] else _SEPARATORS)
        if separator in text and (layout := _layout(lines, separator, expected))
    ]
    is_single = not found or _holds_figures(lines[len(lines) // 2 :][-_TYPICAL_ROWS:])
    if is_single and (single := _layout(lines, _NO_SEPARATOR, expected)):
        found.append(single)
    if not found:
        raise InputError("there is no table in this file")
    best = max(found, key=lambda layout: (layout.has_numbers, layout.has_header))
    if best.width > MAX_COLUMNS:
        raise InputError(f"there are more than {MAX_COLUMNS:,} columns")
    return best


def cells_of(line: str, separator: str) -> Row:
    try:
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def _holds_figures(lines: list[str]) -> bool:
    cells = [line.strip('" ') for line in lines if line.strip()]
    return 2 * sum(map(_is_figure, cells)) > len(cells)


def _layout(lines: list[str], separator: str, expected: Collection[str]) -> Layout | None:
    rows = {
        number: cells
        for number, line in enumerate(lines)
        if any(cells := [cell.strip() for cell in cells_of(line, separator)])
    }
    if not rows:
        return None
    # The later rows say most about the data: there may be a long preamble.
    later = list(rows.values())[len(rows) // 2 :][-_TYPICAL_ROWS:]
    width = max(Counter(map(len, later)).most_common(), key=lambda found: found[::-1])[0]
    if width < 2 and separator != _NO_SEPARATOR:
        return None
    usual = [row for row in later if len(row) == width]
    numeric = [
        column
        for column, cells in enumerate(zip(*usual, strict=True))
        if sum(map(_is_figure, cells)) >= max(sum(map(_is_word, cells)), 1)
    ]
    used = max(_filled_width(row) for row in usual)
    fitting = {
        n: row for n, row in rows.items() if len(row) >= used and _filled_width(row) <= width
    }
    header = _header(fitting, numeric, expected) if numeric else min(fitting)
    if header is None:
        first = min(fitting)
        return Layout(separator, _made_up_names(rows[first]), first, width, False, True)
    skip = header + 1
    for number, row in fitting.items():
        if number > header:
            if not _is_units(row, numeric, usual):
                break
            skip = number + 1
    while skip < len(lines) and not lines[skip]:  # where a name of several lines stood
        skip += 1
    return Layout(separator, _column_names(rows[header]), skip, width, True, bool(numeric))


def _is_units(row: Row, numeric: list[int], data: list[Row]) -> bool:
    """Whether a row below the header says more about the columns. It shares no cell with data."""
    if any(map(_is_figure, row)):
        return False
    if not any(map(str.isalnum, "".join(row))):
        return True
    return _words(row, numeric) > 0 and not any(
        cell and cell == other
        for below in data
        if below is not row
        for cell, other in zip(row, below, strict=False)
    )


def _header(rows: dict[int, Row], numeric: list[int], expected: Collection[str]) -> int | None:
    """Of the rows above the data, the one most like a header: words over the numbers."""
    wanted = {names.folded(name) for name in expected}
    likeness: dict[int, tuple[int, ...]] = {}
    data_rows, enough = 0, _MOST_NOTES_LIKE_DATA
    for number, row in rows.items():
        if words := _words(row, numeric):
            times = [rank[:2] for rank in map(names.time_rank, row) if rank]
            likeness[number] = (
                sum(names.folded(cell) in wanted for cell in row),
                words,
                len(set(filter(None, row))),
                -sum(min(times, default=(9, 9))),
                number - 1 not in likeness,  # of two alike, the second gives the units
            )
            data_rows, enough = 0, 1 if words == len(numeric) > 1 else enough
        elif 2 * sum(map(_is_figure, _at(row, numeric))) > len(numeric):
            data_rows += 1
            if data_rows > enough:
                break
    if not likeness:
        return None
    best = rows[max(reversed(likeness), key=likeness.__getitem__)]
    return next(number for number, row in rows.items() if row == best)  # it may be repeated


def _at(row: Row, columns: list[int]) -> Row:
    return [row[column] for column in columns if column < len(row)]


def _words(row: Row, numeric: list[int]) -> int:
    return sum(map(_is_word, _at(row, numeric)))


def _is_figure(cell: str) -> bool:
    """A number or a time."""
    return len(cell) < 100 and _FIGURE.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    absent = cell.lower() in ("", "-", "null", "none") or is_failed_reading(cell.lower())
    return not absent and not _is_figure(cell)


def _filled_width(row: Row) -> int:
    return next((width for width in range(len(row), 0, -1) if row[width - 1]), 0)


def _column_names(header: Row) -> list[str]:
    taken: Counter[str] = Counter()
    found = []
    for column, cell in enumerate(header[: _filled_width(header)]):
        name = " ".join(cell.replace("\0", "").split())
        if column == 0:  # a comment mark may come first, and a data frame's index has no name
            name = name.lstrip("# ") or "index"
        name = name or f"column{column + 1}"
        while taken[name]:
            taken[name] += 1
            name = f"{name}_{taken[name]}"
        taken[name] += 1
        found.append(name)
    return found


def _made_up_names(row: Row) -> list[str]:
    found = [f"column{column + 1}" for column in range(len(row))]
    if _DATE.match(row[0]):
        found[0] = "time"
    if len(row) == 1 + (found[0] == "time"):
        found[-1] = "value"
    return found
