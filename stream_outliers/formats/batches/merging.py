"""Joining batches, and cutting one at positions."""

from collections.abc import Iterable

import numpy as np

from stream_outliers.batch import Batch


def cut(batch: Batch, starts: list[int]) -> list[Batch]:
    """The parts of a batch before, between and after these positions."""
    if not starts:
        return [batch]
    ends = np.searchsorted(batch.positions, starts)
    parts = [batch.take(rows) for rows in np.split(np.arange(len(batch)), ends)]
    for rejection in batch.rejections:
        parts[np.searchsorted(starts, rejection.position, "right")].rejections.append(rejection)
    return parts


def merged(batches: Iterable[Batch]) -> Batch:
    """The events of all these batches, in order of position."""
    batches = list(batches)
    rejections = sorted(rejection for batch in batches for rejection in batch.rejections)
    batches = [batch for batch in batches if len(batch)] or batches[:1]
    if len(batches) == 1:
        batches[0].rejections = rejections
        return batches[0]
    fields = tuple(sorted({name for batch in batches for name in batch.fields}))
    place = {name: index for index, name in enumerate(fields)}
    positions = np.concatenate([batch.positions for batch in batches])
    values = np.full((len(positions), len(fields)), np.nan)
    keys: list[str | None] = []
    codes = []
    start = 0
    for batch in batches:
        values[start : start + len(batch), [place[name] for name in batch.fields]] = batch.values
        codes.append(batch.key_codes + len(keys))
        keys += batch.keys
        start += len(batch)
    times = np.concatenate([batch.times for batch in batches])
    whole = Batch(fields, values, times, keys, np.concatenate(codes), 0 * positions, positions)
    if any(batch.second_times is not None for batch in batches):
        seconds = [one.times if one.second_times is None else one.second_times for one in batches]
        whole.second_times = np.concatenate(seconds)
    for name in batches[0].texts:
        whole.texts[name] = np.concatenate([batch.texts[name] for batch in batches])
    whole = whole.take(np.argsort(positions, kind="stable"))
    whole.rejections = rejections
    return whole
