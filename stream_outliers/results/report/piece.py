"""What a report needs of a scored batch."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch
from stream_outliers.engine.engine import Trace
from stream_outliers.results.report.spool import Events
from stream_outliers.windows.groups import groups_in


class Piece(NamedTuple):
    fields: tuple[str, ...]
    keys: Sequence[str | None]  # by `events.key`; may repeat
    groups: dict[str | None, str]  # of peers, by member
    events: Events

    @classmethod
    def of(cls, batch: Batch, trace: Trace, alerts: Iterable[Alert]) -> "Piece":
        rows = {alert.source.row for alert in alerts if alert.status != "resolved"}
        alerted = [row for row in rows if row is not None]
        events = Events(
            key=batch.key_codes,
            time=batch.times,
            position=batch.positions,
            score=trace.score,
            alerted=np.isin(batch.positions, alerted) if alerted else np.zeros(len(batch), bool),
            values=trace.values,
            low=trace.low,
            high=trace.high,
        )
        return cls(trace.fields, batch.keys, groups_in(batch), events)
