"""What an engine has seen and holds, for metrics and summaries."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class EngineStats:
    """Totals since the engine was made, but for the last five, which describe the present."""

    events: int = 0
    warming_events: int = 0  # got no verdict, as their key was warming up
    implausible_times: int = 0  # scored as if they had no time
    counter_resets: int = 0
    evicted: int = 0
    expired: int = 0
    never_warmed: int = 0  # evicted or expired while still warming up
    # Flagged events and silences that a mute kept quiet, by "mute" or "maintenance" and by reason.
    held_back: Counter[tuple[str, str]] = field(default_factory=Counter)

    keys_warming: int = 0
    keys_ready: int = 0
    open_incidents: int = 0
    memory_bytes: int = 0
    scores: dict[str, float] = field(default_factory=dict)  # of open incidents that have events
