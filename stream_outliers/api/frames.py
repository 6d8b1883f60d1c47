"""Arrow tables as the kind of frame that the caller uses."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pyarrow as pa

FrameKind = Literal["pandas", "polars", "lazy", "arrow", "records", "columns"]


def kind_of(events: Any) -> FrameKind | None:
    """Of a data frame or a series. It goes by the type's name, so as to import no library."""
    for ancestor in type(events).__mro__:
        match ancestor.__module__.partition(".")[0]:
            case "pandas":
                return "pandas" if hasattr(events, "iloc") else None
            case "polars":
                return "lazy" if ancestor.__name__ == "LazyFrame" else "polars"
            case "pyarrow":
                return "arrow"
    return None


def as_table(events: Any, kind: FrameKind | None) -> Any:
    """A frame or a series as a table that `ObjectReader` takes. Anything else is as it was."""
    if kind == "lazy":
        events = events.collect()
    if isinstance(events, pa.Array | pa.ChunkedArray):
        return pa.table({"value": events})
    if isinstance(events, pa.RecordBatchReader):
        return events.read_all()
    if not hasattr(type(events), "columns") and hasattr(type(events), "to_frame"):
        events = events.to_frame(events.name or "value")
    if kind in ("polars", "lazy"):
        import polars

        too_wide = [name for name, cells in events.schema.items() if "Int128" in str(cells)]
        return events.cast(dict.fromkeys(too_wide, polars.String)).to_arrow()
    return _without_periods(events) if kind == "pandas" else events


def _without_periods(frame: Any) -> Any:
    """Each becomes its start. Arrow would give its number, which passes for a time in 1970."""
    import pandas

    if isinstance(frame.index, pandas.PeriodIndex):
        frame = frame.to_timestamp()
    for at, cells in enumerate(frame.dtypes):
        if isinstance(cells, pandas.PeriodDtype):
            frame = frame.copy(deep=False)
            frame.isetitem(at, frame.iloc[:, at].dt.to_timestamp())
    return frame


def as_frame(table: pa.Table, kind: FrameKind) -> Any:
    match kind:
        case "pandas":
            return table.to_pandas()
        case "polars" | "lazy":
            import polars

            frame = polars.DataFrame(table)
            return frame.lazy() if kind == "lazy" else frame
        case "records":
            return table.to_pylist()
        case "columns":
            return _arrays(table)
    return table


def _arrays(table: pa.Table) -> Mapping[str, np.ndarray]:
    return {name: np.array(table[name].to_numpy()) for name in table.column_names}
