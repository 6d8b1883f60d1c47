"""CSV and its kin, as chunks of text columns."""

import re
from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv

from stream_outliers.arrays import Ints
from stream_outliers.batch import Rejection
from stream_outliers.errors import InputError
from stream_outliers.formats import reasons
from stream_outliers.formats.cells import columns
from stream_outliers.formats.sources.chunks import Chunk
from stream_outliers.formats.tables.layout import Layout, cells_of, find_layout
from stream_outliers.formats.tables.quoting import whole_rows

_SAMPLE_LINES, _SAMPLE_BYTES = 200, 1 << 16
_ENOUGH_LINES = 20
_TOTAL = re.compile(rb'(?i)[\s,;|"]*(grand )?(totals?|sum|summe|gesamt|average|mean):?"? *[,;|\t]')


def delimited_chunks(blocks: Iterator[bytes], expected: Collection[str]) -> Iterator[Chunk]:
    """At least one chunk. `expected` are names that the settings mention."""
    layout, body = _start(blocks, expected)
    parser = _Parser(layout)
    total, has_totals = b"", True
    for block in whole_rows(map(parser.tidy, chain([body], blocks)), layout.separator):
        if total and block.strip():
            block, total, has_totals = total + block, b"", False
        last = _start_of_last_line(block)
        label = has_totals and _TOTAL.match(block, last)
        if label and block.count(label[0]) == 1:  # known for a total only once the file has ended
            block, total = block[:last], block[last:]
        yield parser.parse(block)
    if total:
        yield parser.refuse("a row of totals")


def _start_of_last_line(block: bytes) -> int:
    padding = len(block[-256:]) - len(block[-256:].rstrip())
    return block.rfind(b"\n", 0, len(block) - padding) + 1


def _start(blocks: Iterator[bytes], expected: Collection[str]) -> tuple[Layout, bytes]:
    """The layout, and the data rows that were read to find it."""
    head = b""
    for block in blocks:
        head = (head + block).lstrip(b"\n")
        lines = _sample(head)
        if len(lines) >= _ENOUGH_LINES or len(head) > _SAMPLE_BYTES:
            break
        # A live feed need not wait, if it plainly starts with its header.
        if len(lines) > 2 and all(lines) and find_layout(lines, expected).skip == 1:
            break
    if b"\0" in head[:1024].partition(b"\n")[0] or head.count(b"\0", 0, 1024) > 2:
        raise InputError("this is not a text file")
    layout = find_layout(_sample(head), expected)
    return layout, head.split(b"\n", layout.skip)[-1]


def _sample(head: bytes) -> list[str]:
    """The first lines. A quoted cell of several lines is put on the first of them."""
    lines = head.split(b"\n", _SAMPLE_LINES)[:-1]
    sizes = np.cumsum([len(line) for line in lines])
    lines = lines[: max(_ENOUGH_LINES, int(np.searchsorted(sizes, _SAMPLE_BYTES)))]
    text = b"\n".join(lines).decode()

    def on_one_line(row: re.Match[str]) -> str:
        return row[0].replace("\n", " ") + "\n" * row[0].count("\n")

    row = r'(?m)^(?:[^"\n]*+(?<![^\n,;\t|])"(?:[^"]|"")*+"(?![^\n,;\t|]))++[^"\n]*+$'
    return re.sub(row, on_one_line, text).split("\n")


class _Parser:
    """Parses blocks of whole rows, and numbers the rows."""

    def __init__(self, layout: Layout) -> None:
        self._separator, self._width = layout.separator, layout.width
        self._names, self._named = layout.names, len(layout.names)
        self._rows = 0

    def tidy(self, block: bytes) -> bytes:
        if self._separator == " ":
            return re.sub(rb"(?m)^ +| +$|(?<= ) +", b"", block)
        if b'"' in block and b' "' in block:
            separator = re.escape(self._separator.encode())
            return re.sub(rb"(?<=%s) +(?=\"[^%s\n])" % (separator, separator), b"", block)
        return block

    def refuse(self, detail: str) -> Chunk:
        chunk = self.parse(b"")
        chunk.size, chunk.rejections = 1, [Rejection(0, chunk.first, reasons.MALFORMED, detail)]
        return chunk

    def parse(self, block: bytes) -> Chunk:
        cells, odd = self._split(block)
        lines = np.arange(len(cells[0]) + len(odd))
        refused: dict[int, str] = {}
        if odd:
            cells, lines, refused = self._mend(cells, np.delete(lines, list(odd)), odd)
        used = np.logical_or.reduce([columns.filled(column) for column in cells])
        if not used.all():
            cells = [columns.take(column, np.flatnonzero(used)) for column in cells]
            lines = lines[used]

        # Empty lines and comments are not data rows, and take no number.
        first = self._rows
        counted = np.sort(np.append(lines, list(refused))) if refused else lines
        self._rows += len(counted)
        positions = np.searchsorted(counted, lines) if refused else np.arange(len(lines))
        rejections = [
            Rejection(0, first + int(np.searchsorted(counted, line)), reasons.MALFORMED, detail)
            for line, detail in refused.items()
        ]
        table = dict(zip(self._names, cells, strict=False))
        for at in range(self._named, len(cells)):  # past the header's end
            if columns.filled(cells[at]).any():
                table.setdefault(f"column{at + 1}", cells[at])
        return Chunk(first, len(counted), first + positions, table, rejections, self._separator)

    def _split(self, block: bytes) -> tuple[list[pa.Array], dict[int, str]]:
        """The columns of the rows that have the usual width, and the other rows by line."""
        odd: dict[int, str] = {}
        if not block.strip(b"\n"):
            return [columns.texts_from([])] * self._width, odd

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            odd[row.number - 1] = row.text
            return "skip"

        titles = [str(column) for column in range(self._width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    column_names=titles, use_threads=False, block_size=len(block) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(titles, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid as error:
            raise InputError(f"after row {self._rows}: {error}") from None
        return [column.chunk(0) for column in table.combine_chunks().columns], odd

    def _mend(
        self, cells: list[pa.Array], lines: Ints, odd: dict[int, str]
    ) -> tuple[list[pa.Array], Ints, dict[int, str]]:
        """Take in the rows that differ only by empty cells at the end, and refuse the others."""
        mended: dict[int, list[str]] = {}
        refused = {}
        for line, text in odd.items():
            row = cells_of(text, self._separator)
            if not "".join(row).strip() or text.startswith(("#", "```")):
                continue
            if len(row) >= self._named and not "".join(row[self._width :]).strip():
                mended[line] = [*row, *[""] * self._width][: self._width]
            else:
                refused[line] = (
                    f"{len(row)} cells in place of {self._named}: {reasons.quoted(text)}"
                )
        if mended:
            lines = np.append(lines, list(mended))
            order = np.argsort(lines)
            cells = [
                columns.take(pa.concat_arrays([column, columns.texts_from(more)]), order)
                for column, more in zip(cells, zip(*mended.values(), strict=True), strict=True)
            ]
            lines = lines[order]
        return cells, lines, refused
