"""Scored events, set aside on disk until it is known which of them the report has room for."""

import tempfile
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_outliers.arrays import Flags, Floats, Ints
from stream_outliers.errors import RunError

_BYTES_IN_MEMORY = 64 << 20


class Events(NamedTuple):
    """Scored events of one batch."""

    key: Ints  # the key's number, in a piece or in the report
    time: Floats
    position: Ints
    score: Floats
    alerted: Flags
    values: Floats  # (events, fields), as are `low` and `high`
    low: Floats
    high: Floats


class Spool:
    """Batches to append, and then to read back in order any number of times."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 - see close
        self._fields: list[tuple[str, ...]] = []

    def append(self, fields: tuple[str, ...], events: Events) -> None:
        try:
            for column in events:
                np.save(self._file, column)
        except OSError as error:
            raise RunError(
                f"the report needs more room in {tempfile.gettempdir()}: {error.strerror}"
            ) from error
        self._fields.append(fields)

    def __iter__(self) -> Iterator[tuple[tuple[str, ...], Events]]:
        self._file.seek(0)
        for fields in self._fields:
            yield fields, Events(*(np.load(self._file) for _ in Events._fields))

    def close(self) -> None:
        self._file.close()
