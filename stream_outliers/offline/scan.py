"""Files through the engine, each as its own stream."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine
from stream_outliers.errors import InputError
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.files import read_file
from stream_outliers.offline.labels import LabelledRows, read_labelled
from stream_outliers.offline.scores import ScoresFile
from stream_outliers.offline.summary import Summary

if TYPE_CHECKING:
    from stream_outliers.offline.report import ScanReport


@dataclass
class Scan:
    """The settings and the outputs that all the files of one command share."""

    stream: Stream
    show: Callable[[list[Alert]], None]
    progress: Callable[[int], None]
    label: str | None = None
    scores: ScoresFile | None = None
    report: "ScanReport | None" = None
    choices: Choices = field(default_factory=Choices)

    def run(self, path: str) -> list[str]:
        """Scan one file, and return its summary. Raises InputError if it gives no event."""
        name = path.encode(errors="surrogateescape").decode(errors="backslashreplace")
        engine = Engine(self.stream, file=name)
        summary, labelled = Summary(), LabelledRows()
        for batch in self._batches(path, labelled):
            if self.scores or self.report:
                alerts, trace = engine.trace(batch)
            else:
                alerts = engine.process(batch)
            alerts += engine.tick(0.0, ())
            self.show(alerts)
            summary.add(batch, alerts)
            if self.scores:
                self.scores.add(name, batch, trace.score, trace.repeated)
            if self.report and len(batch):
                self.report.add(name, batch, trace, alerts)
        if summary.rows_rejected and not summary.events:
            why = summary.commonest_rejection()
            raise InputError(f"{name}: no row could be read. Row {why.position}: {why.detail}")
        lines = summary.lines(engine.stats(), self.stream.fields or ())
        if self.report:
            self.report.note(name, lines[1:], summary.rows_rejected)
            if labelled.keys:
                self.report.compare(name, labelled)
        return lines

    def _batches(self, path: str, labelled: LabelledRows) -> Iterator[Batch]:
        if not self.label:
            yield from read_file(path, self.stream, self.progress, self.choices)
            return
        for batch, labels in read_labelled(
            path, self.stream, self.label, self.choices, self.progress
        ):
            if self.report:
                labelled.add(batch, labels)
            yield batch
