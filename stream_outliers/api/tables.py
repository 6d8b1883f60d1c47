"""A monitor's scores and incidents as Arrow tables."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Trace
from stream_outliers.formats.cells import columns
from stream_outliers.incident import Incident
from stream_outliers.results.rows import in_row_order, numbers, scored_rows, timestamps
from stream_outliers.windows.watcher import NO_WINDOWS, Judged


def scores_table(results: Sequence[Judged], stream: Stream) -> pa.Table:
    """Rows in the order in which they were given, or windows in that of time."""
    parts = [_with_bands(batch, trace or Trace.blank(batch)) for batch, trace, _ in results]
    parts = parts or [_with_bands(NO_WINDOWS, Trace.blank(NO_WINDOWS))]
    table = pa.concat_tables(parts, promote_options="default")
    if not stream.is_windowed:
        table = in_row_order(table)
    keys = table["key"].combine_chunks()
    table = table.set_column(1, "key", columns.with_nulls(keys, columns.filled(keys)))
    return table.set_column(2, "time", table["time"].cast(pa.timestamp("us", stream.timezone)))


def _with_bands(batch: Batch, trace: Trace) -> pa.Table:
    table = scored_rows(batch, trace.score, trace.repeated, [key or "" for key in batch.keys])
    rejected = np.full(len(table) - len(batch), np.nan)
    # With an ending on each, no field's name can clash with another column's.
    bands = {
        f"{field}_{ending}": numbers(np.append(values[:, at], rejected))
        for at, field in enumerate(trace.fields)
        for ending, values in (("actual", trace.values), ("low", trace.low), ("high", trace.high))
    }
    return pa.Table.from_arrays([*table.columns, *bands.values()], [*table.column_names, *bands])


def incidents_table(incidents: Sequence[Incident], stream: Stream) -> pa.Table:
    def times(seconds: list[float | None]) -> pa.Array:
        return timestamps(np.array(seconds, float)).cast(pa.timestamp("us", stream.timezone))

    def texts(cells: Sequence[str | None]) -> pa.Array:
        present = columns.texts_from([cell or "" for cell in cells])
        return columns.with_nulls(present, columns.filled(present))

    return pa.table(
        {
            "incident": texts([each.id for each in incidents]),
            "key": texts([each.key for each in incidents]),
            "row": pa.array([each.opened.position for each in incidents], pa.int64()),
            "started": times([each.started for each in incidents]),
            "ended": times([each.ended.time if each.ended else None for each in incidents]),
            "open": pa.array([not each.ended for each in incidents], pa.bool_()),
            "outcome": texts([each.outcome for each in incidents]),
            "severity": texts([each.severity for each in incidents]),
            "kind": texts([each.kind for each in incidents]),
            "reason": texts([each.reason for each in incidents]),
            "fields": texts([", ".join([*each.fields, *each.later_fields]) for each in incidents]),
            "peak": pa.array([each.score for each in incidents], pa.float64()),
            "story": texts([each.story for each in incidents]),
        }
        | {
            f"context_{name}": texts([each.context.get(name) for each in incidents])
            for name in stream.context_names
        }
    )
