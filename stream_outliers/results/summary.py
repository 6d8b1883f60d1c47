"""What the scan of one file, or a monitor's input, came to."""

from collections import Counter
from dataclasses import dataclass, field

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch, Rejection
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import EngineStats
from stream_outliers.formats import names
from stream_outliers.formats.choices import listing
from stream_outliers.formats.reasons import MAX_NAMES


@dataclass
class Summary:
    """Counts a file's events, rejections and incidents."""

    events: int = 0
    fields: set[str] = field(default_factory=set)
    shares: set[str] = field(default_factory=set)  # whose value some event has
    kinds: Counter[str] = field(default_factory=Counter)
    # Both by whether the whole row was lost, and the reason.
    rejected: Counter[tuple[bool, str]] = field(default_factory=Counter)
    examples: dict[tuple[bool, str], Rejection] = field(default_factory=dict)

    def add_alerts(self, alerts: list[Alert]) -> None:
        self.kinds.update(alert.kind for alert in alerts if alert.status == "open")

    def add_events(self, batch: Batch) -> None:
        self.events += len(batch)
        if len(self.fields) < MAX_NAMES:  # an endless input may bring ever new ones
            self.fields.update(batch.fields)
            for name in {name for name in batch.fields if "=" in name} - self.shares:
                if batch.values[:, batch.fields.index(name)].any():
                    self.shares.add(name)
        for rejection in batch.rejections:
            self.rejected[rejection.whole, rejection.reason] += 1
            self.examples.setdefault((rejection.whole, rejection.reason), rejection)

    @property
    def rows_rejected(self) -> int:
        return sum(count for (whole, _), count in self.rejected.items() if whole)

    def commonest_rejection(self) -> Rejection:
        return self.examples[max(self.rejected, key=lambda kind: (kind[0], self.rejected[kind]))]

    def lines(self, stats: EngineStats, stream: Stream) -> list[str]:
        """A headline, then whatever else the user should know."""
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.kinds.most_common())
        keys = stats.keys_ready + stats.keys_warming + stats.evicted + stats.expired
        noun = "window" if stream.is_windowed else "row"
        lines = [
            counted(self.kinds.total(), "incident")
            + (f" ({kinds})" if kinds else "")
            + f" in {counted(self.events, 'event')}"
            + (f" of {keys:,} keys{' and groups' * bool(stream.peers)}" if keys > 1 else "")
            + (f", as {counted(stats.windows, noun)}" if stream.is_windowed else "")
            + f"; {counted(self.rows_rejected, 'row')} rejected"
            + f", {counted(stats.warming_events, noun)} warming up"
        ]
        for (whole, reason), count in self.rejected.most_common():
            first = self.examples[whole, reason]
            what = f"{counted(count, 'row')} rejected"
            if not whole:
                what = f"{counted(count, 'value')} left out"
            lines.append(f"{what} ({reason}), first at row {first.position}: {first.detail}")
        known = {*self.fields, *stream.tallies}
        wanted = names.rejoined(stream.fields or stream.sum, known)
        if unseen := [name for name in wanted if not names.matches(name, known)]:
            lines.append(f"no row has a value for {listing(unseen)}")
        if unseen := [name for name in stream.shares if name not in self.shares]:
            lines.append(f"no row has {listing(unseen)}")
        wild = "left out for a time that" if stream.is_windowed else "scored without a time, as it"
        notes = (
            (stats.keys_warming + stats.never_warmed, "key", "had too few events to warm up"),
            (stats.open_incidents, "incident", "still open at the end"),
            (stats.implausible_times, "event", f"{wild} was implausible"),
            (stats.too_late, "late event", "left out of closed windows; --lateness waits longer"),
            (stats.crowded_out, "event", "left out, as there were too many keys for the memory"),
            (stats.in_open_windows, "event", "not judged, as the input ends before their window"),
            (stats.late, "late reading", "judged, but not learned from"),
            (stats.repeats, "exact repeat", "dropped"),
            (stats.values_left_out, "value", "of new fields left out for lack of room"),
            (stats.counter_resets, "counter reset", "passed over"),
            (stats.held_back.total(), "flagged event", "muted"),
            (stats.evicted, "key", "evicted to stay within the memory budget"),
        )
        return lines + [f"{counted(count, noun)} {what}" for count, noun, what in notes if count]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
