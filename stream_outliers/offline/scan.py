"""Files through the engine, each as its own stream."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from stream_outliers.alert import Alert
from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Trace
from stream_outliers.errors import InputError
from stream_outliers.formats.choices import Choices
from stream_outliers.formats.files import read_file
from stream_outliers.formats.interleaving import interleaved
from stream_outliers.formats.sources.source import Source
from stream_outliers.offline.labels import LabelledRows, read_labelled
from stream_outliers.offline.scores import ScoresFile
from stream_outliers.results.summary import Summary
from stream_outliers.windows.disorder import look_for_disorder
from stream_outliers.windows.local import local_stream
from stream_outliers.windows.watcher import Judged

if TYPE_CHECKING:
    from stream_outliers.results.report import ScanReport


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
        summary, labelled = Summary(), LabelledRows()
        batches = interleaved(self.stream, self._batches(path, labelled), self.choices, path)
        is_unsorted = False
        if path != "-":  # which may never end
            batches, is_unsorted = look_for_disorder(self.stream, batches, self.choices)
        engine = local_stream(
            self.stream, name, is_unsorted, will_end=Source(path, None).repeatable
        )
        for batch in batches:
            summary.add_events(batch)
            if self.scores and self.stream.is_windowed:
                self.scores.add_rejections(name, batch)
            self._tell(name, engine.take(batch, self._traces), summary)
        self._tell(name, engine.finish(self._traces), summary)
        if summary.rows_rejected and not summary.events:
            why = summary.commonest_rejection()
            raise InputError(f"{name}: no row could be read. Row {why.position}: {why.detail}")
        lines = summary.lines(engine.stats(), self.stream)
        if self.report:
            self.report.note(name, lines[1:], summary.rows_rejected)
            if labelled.keys:
                from stream_outliers.offline.verdicts import judge  # a plain scan starts without it

                self.report.compare(name, partial(judge, labelled))
        return lines

    @property
    def _traces(self) -> bool:
        return bool(self.scores or self.report)

    def _tell(self, name: str, results: Iterator[Judged], summary: Summary) -> None:
        for batch, trace, alerts in results:
            self.show(alerts)
            summary.add_alerts(alerts)
            if self.scores and trace:
                self.scores.add(name, batch, trace.score, trace.repeated)
            if self.report:
                self.report.add(name, batch, trace or Trace.blank(batch), alerts)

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
