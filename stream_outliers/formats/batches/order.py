"""Files that list their newest row first, as bank statements and many query results do."""

from collections.abc import Iterator

import numpy as np

from stream_outliers.arrays import Floats
from stream_outliers.batch import MAX_FIELDS, Batch
from stream_outliers.errors import InputError
from stream_outliers.formats.batches.merging import merged
from stream_outliers.formats.choices import Choices

MAX_HELD_VALUES = 20_000_000
_FEWEST_STEPS = 8


def oldest_first(batches: Iterator[Batch], path: str, choices: Choices) -> Iterator[Batch]:
    """The same batches or, if the first runs back in time, all their events as one, reversed."""
    for first in batches:
        if runs_backwards(np.diff(first.times)):
            choices.tell("the newest row comes first, so the rows are scored from the last one up")
            yield _reversed(first, batches, path)
            return
        yield first
        if len(first):
            break
    yield from batches


def runs_backwards(steps: Floats) -> bool:
    back, forward = np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)
    return bool(back >= _FEWEST_STEPS and back >= 9 * forward)


def _reversed(first: Batch, rest: Iterator[Batch], path: str) -> Batch:
    held, rows, fields = [first], len(first), set(first.fields)
    for batch in rest:
        held.append(batch)
        rows += len(batch)
        fields.update(batch.fields)
        if rows * len(fields) > MAX_HELD_VALUES or len(fields) > MAX_FIELDS:
            raise InputError(
                f"{path}: the newest row comes first, and there is too much to turn round "
                "in memory; sort the file by time, or choose fewer --fields"
            )
    whole = merged(held)
    turned = whole.take(np.argsort(-whole.positions, kind="stable"))
    turned.rejections = whole.rejections
    return turned
