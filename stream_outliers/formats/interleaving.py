"""Files that hold one partition or one key after another. A silence shows only beside the rest."""

import re
from collections.abc import Iterator

import numpy as np

from stream_outliers.arrays import Floats, Ints
from stream_outliers.batch import MAX_FIELDS, Batch
from stream_outliers.config.stream import Stream
from stream_outliers.errors import InputError
from stream_outliers.formats.batches.merging import merged
from stream_outliers.formats.batches.order import MAX_HELD_VALUES
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.sources.json_files import message_chunks
from stream_outliers.formats.sources.source import Source

_DUMP = re.compile(rb'\{[^{}]*"tstype"\s*:')  # as kcat -J writes
_KAFKA_TIME = re.compile(rb'"ts"\s*:\s*(\d+)')  # a payload's own quotes are escaped
_SHORTEST_RUN = 16  # of one key's rows, on average
_TOO_LARGE = "too much to put in the order of time, so silences may be missed; scan a part of it"


def interleaved(
    stream: Stream, batches: Iterator[Batch], choices: Choices, path: str | None = None
) -> Iterator[Batch]:
    """The same events, as they would have arrived. Each key's stay in their order."""
    source = Source(path, stream.encoding) if path else None
    if stream.is_windowed or not stream.reports_silence or (source and not source.repeatable):
        yield from batches
        return
    held, rows, fields, is_dump = list[Batch](), 0, set[str](), False
    try:
        for batch in batches:
            is_dump = is_dump if held else bool(source and _is_dump(source))
            held.append(batch)
            rows += len(batch)
            fields.update(batch.fields)
            if not (is_dump or _is_key_by_key(batch)):
                break
            if rows * (4 + len(fields)) > MAX_HELD_VALUES or len(fields) > MAX_FIELDS:
                choices.tell(_TOO_LARGE, [""] if _has_several_keys(held) else [])
                break
        else:
            if rows and _has_several_keys(held):
                whole = merged(held)
                if source and is_dump:
                    held = [_as_arrived(whole, _kafka_times(source)[whole.positions])]
                elif _is_key_by_key(whole):
                    held = [_as_arrived(whole, whole.times)]
    except InputError:
        yield from held  # what came before the damage is good
        raise
    while held:
        yield held.pop(0)
    yield from batches


def _is_dump(source: Source) -> bool:
    with source.opened() as file:
        is_text = not file.peek(4).startswith((b"PAR1", b"PK"))
        return is_text and bool(_DUMP.search(next(source.lines(file), b""), 0, 4096))


def _kafka_times(source: Source) -> Floats:
    """Of each row. They tell when a message came, even if its sender's own clock is wrong."""
    with source.opened() as file:
        rows = (row for chunk in message_chunks(source.lines(file)) for row in chunk.content)
        found = (_KAFKA_TIME.search(row) for row in rows if isinstance(row, bytes))
        return np.array([float(time[1]) if time else np.nan for time in found])


def _has_several_keys(batches: list[Batch]) -> bool:
    return len({key for batch in batches for key in batch.keys}) > 1


def _is_key_by_key(batch: Batch) -> bool:
    if not any(batch.keys) or np.isnan(batch.times).all():
        return not len(batch)
    if np.count_nonzero(np.diff(batch.key_codes)) * _SHORTEST_RUN > len(batch):
        return False
    series = _series(batch)
    return int(np.count_nonzero(np.diff(series))) < len(np.unique(series))


def _series(batch: Batch) -> Ints:
    numbers: dict[str | None, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in batch.keys])[batch.key_codes]


def _as_arrived(batch: Batch, arrivals: Floats) -> Batch:
    """Sorted by the latest arrival of each row's key so far."""
    series, ranks = _series(batch), np.unique(np.nan_to_num(arrivals), return_inverse=True)[1]
    by_series = np.argsort(series, kind="stable")
    floors = series[by_series] * len(ranks)
    ranks[by_series] = np.maximum.accumulate(floors + ranks[by_series]) - floors
    ordered = batch.take(np.argsort(ranks, kind="stable"))
    ordered.rejections = batch.rejections
    return ordered
