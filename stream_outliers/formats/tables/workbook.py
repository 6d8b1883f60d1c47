"""A sheet of an .xlsx workbook as delimited text, in which the header is found as in any CSV."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta
from typing import IO, Any

from stream_outliers.errors import InputError
from stream_outliers.formats.choices import Choices, listing
from stream_outliers.formats.sources.source import BLOCK_BYTES

MAX_UNPACKED_BYTES = 1 << 30
MAX_EXPANSION = 100
_SAMPLE_ROWS = 250
_LONGEST_CELL = 2048


def workbook_lines(file: IO[bytes], wanted: str | None, choices: Choices) -> Iterator[bytes]:
    """Blocks of whole lines."""
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # about what it would lose in saving
    try:
        parts = zipfile.ZipFile(file).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES or any(
            part.file_size > max(MAX_EXPANSION * part.compress_size, 8 << 20) for part in parts
        ):
            raise InputError(f"it unpacks to over 1 GiB, or over {MAX_EXPANSION} times its size")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield from _lines(*_chosen_sheet(book.worksheets, wanted, choices))
    except InputError:
        raise
    except Exception as error:  # the library raises many kinds on damaged data
        raise InputError(f"a zip archive, but no readable .xlsx workbook: {error}") from None


def _chosen_sheet(sheets: list[Any], wanted: str | None, choices: Choices) -> tuple[Any, int]:
    """With its width. A cover page has few rows with figures, so the first with many is taken."""
    found = []
    for sheet in sheets:
        if sheet.title == wanted or (not wanted and sheet.sheet_state == "visible"):
            declared = sheet.max_column
            sheet.reset_dimensions()  # some programs write wrong ones
            rows = list(sheet.iter_rows(max_row=_SAMPLE_ROWS, values_only=True))
            figures = sum(bool(re.search(r"\d", "".join(map(_text, row)))) for row in rows)
            found.append((figures, sheet, _width(rows), declared))
    titles = listing(sheet.title for sheet in sheets)
    if not found:
        raise InputError(f"no sheet '{wanted or 'that is visible'}'; the sheets are {titles}")
    most = max(figures for figures, *_ in found)
    _, sheet, width, declared = next(one for one in found if 2 * one[0] >= most)
    if len(found) > 1:
        chosen = f"{sheet.title} of {titles}"
        choices.tell("reading only the sheet {}; --sheet chooses another", [chosen])
    return sheet, width if width == declared else _width(sheet.iter_rows(values_only=True))


def _width(rows: Iterable[tuple[Any, ...]]) -> int:
    width = 1
    for row in rows:
        if row[width:].count(None) < len(row) - width:
            width = max(at + 1 for at, cell in enumerate(row) if cell is not None)
    return width


def _lines(sheet: Any, width: int) -> Iterator[bytes]:
    text = io.StringIO()
    text.write("sep=\t\n")
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in sheet.iter_rows(max_col=width, values_only=True):
        writer.writerow(map(_text, row))
        if text.tell() >= BLOCK_BYTES:
            yield text.getvalue().encode()
            text.truncate(text.seek(0))
    yield text.getvalue().encode()


def _text(cell: Any) -> str:
    if isinstance(cell, float):  # 1.2340 cannot be taken for a thousand and more
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell))
    if isinstance(cell, datetime) and cell.time() == time():  # a time of day may stand beside it
        return cell.date().isoformat()
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return "" if cell is None else " ".join(str(cell)[:_LONGEST_CELL].splitlines())
