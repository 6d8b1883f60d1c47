"""What labels say of a key's incidents."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from stream_outliers.charts.shapes import LabelledEvent


@dataclass
class Verdicts:
    """Those on one key."""

    labelled: list[LabelledEvent] = field(default_factory=list)
    on_incidents: dict[str, Literal["found", "false"]] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)  # of found, missed and false
