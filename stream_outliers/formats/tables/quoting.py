"""Quoted cells that span lines, and quotes that are never closed."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from stream_outliers.formats.cells import columns

_MOST_LINES = 200  # in one row


def whole_rows(blocks: Iterable[bytes], separator: str) -> Iterator[bytes]:
    """The blocks, cut between rows. A line whose quote never closes becomes a single cell,
    so that it is refused for its width and does not swallow the rows after it.
    """
    held = b""
    for block in blocks:
        block, held = _settle(held + block, separator, final=False)
        yield block
    if held:
        yield _settle(held, separator, final=True)[0]


def _settle(block: bytes, separator: str, *, final: bool) -> tuple[bytes, bytes]:
    """The complete rows, and the start of a row that needs more lines."""
    if b'"' not in block:
        return block, b""
    mark = rf"\x{ord(separator):02x}"
    closed = rf'(?:"(?:[^"]|"")*"(?:[^"{mark}\n][^{mark}\n]*)?|[^"{mark}\n][^{mark}\n]*|)'
    starts = np.append(0, np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1)
    is_open = ~columns.matching(
        columns.texts_in(block, starts), rf"^{closed}(?:{mark}{closed})*\n$"
    )
    strict = rf'(?:"(?:[^"]++|"")*+"|[^"{mark}\n]*+)'
    whole_row = re.compile(rf"{strict}(?:{mark}{strict})*+\n".encode()).match
    unfinished = re.compile(rf'(?:{strict}{mark})*+"(?:[^"]++|"")*+'.encode()).fullmatch

    pieces: list[bytes] = []
    copied = settled = 0
    for line in np.flatnonzero(is_open).tolist():
        start, end = starts[line], starts[line + 1]
        if start < settled:
            continue
        reach = starts[min(line + _MOST_LINES, len(starts) - 1)]
        if row := whole_row(block, start, reach):
            settled = row.end()
        elif not final and reach == len(block) and unfinished(block, start):
            return b"".join([*pieces, block[copied:start]]), block[start:]
        else:
            pieces += [
                block[copied:start],
                b'"',
                block[start : end - 1].replace(b'"', b'""'),
                b'"\n',
            ]
            copied = end
    return b"".join([*pieces, block[copied:]]), b""
