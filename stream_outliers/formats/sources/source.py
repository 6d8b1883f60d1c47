"""A file or standard input, as blocks of whole lines."""

import bz2
import codecs
import gzip
import io
import json
import logging
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from stream_outliers.errors import InputError
from stream_outliers.formats.reasons import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

BLOCK_BYTES = 1 << 20
STANDARD_INPUT = "-"

_COMPRESSED: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password; save it as .xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or pipe it in with zstdcat",
}
_NOT_IN_ENCODING = (
    "%s is not all %s, so some letters appear as escapes; "
    "name its encoding, such as --encoding cp1252"
)


class Source:
    """`done` is how many bytes of the file have been taken."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self.path, self._encoding = path, encoding
        self.repeatable = path != STANDARD_INPUT and Path(path).is_file()
        self.done = 0

    @contextmanager
    def opened(self) -> Iterator[io.BufferedReader]:
        """The raw bytes. A failure to read them becomes an InputError."""
        target = 0 if self.path == STANDARD_INPUT else self.path
        try:
            with open(target, "rb", closefd=target is self.path) as file:
                yield file
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(getattr(error, "strerror", None) or str(error)) from None

    def lines(self, file: io.BufferedReader) -> Iterator[bytes]:
        """Blocks of UTF-8 that end in a line feed. From a pipe, each comes as soon as it can.

        An overlong line is cut just past the size limit. If it opens the file with a JSON array,
        the blocks come as they are.
        """
        rest, is_first, blocks = bytearray(), True, self._in_utf8(self._unpacked(file))
        for block in blocks:
            if len(rest) > MAX_MESSAGE_BYTES:
                if is_first and rest[:64].lstrip().startswith(b"["):
                    yield from chain([bytes(rest), block], blocks)
                    return
                block = block[block.find(b"\n") :] if b"\n" in block else b""
            end = block.rfind(b"\n") + 1
            if end:
                yield (whole := b"".join([rest, memoryview(block)[:end]]))
                is_first = is_first and not whole.strip()
                rest.clear()
            rest += block[end:]
        if rest:
            yield bytes(rest + b"\n")

    def _unpacked(self, file: io.BufferedReader) -> Iterator[bytes]:
        start = file.peek(8)
        for magic, what in _NOT_READ.items():
            if start.startswith(magic):
                raise InputError(f"this is {what}")
        unpack = next((opener for m, opener in _COMPRESSED.items() if start.startswith(m)), None)
        stream = unpack(file) if unpack else file
        gathered: list[bytes] = []
        try:
            while piece := stream.read1(BLOCK_BYTES):
                gathered.append(piece)
                if sum(map(len, gathered)) >= (BLOCK_BYTES if self.repeatable else 2):
                    self.done = file.tell() if self.repeatable else 0
                    yield b"".join(gathered)
                    gathered.clear()
        except EOFError:
            yield b"".join(gathered)  # what came before the cut is good
            raise
        self.done = file.tell() if self.repeatable else 0
        yield b"".join(gathered)

    def _in_utf8(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        decoder, warned = None, False
        for block in blocks:
            if decoder is None:
                encoding = self._encoding or json.detect_encoding(block)
                characters = codecs.getincrementaldecoder(encoding)("backslashreplace")
                decoder = io.IncrementalNewlineDecoder(characters, translate=True)
            is_plain = encoding == "utf-8" and block.isascii() and b"\r" not in block
            if is_plain and decoder.getstate() == (b"", 0):
                yield block  # decoding would change nothing
                continue
            try:
                text = decoder.decode(block, final=not block)
            except UnicodeError as error:
                raise InputError(f"{error}; name the encoding with --encoding") from None
            if not warned and "\\x" in text and b"\\x" not in block:
                warned = True
                log.warning(_NOT_IN_ENCODING, self.path, encoding)
            yield text.encode()
