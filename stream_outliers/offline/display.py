"""What `scan` shows: a table and a progress bar on a terminal, and JSON lines anywhere else."""

import os
import sys
from typing import TYPE_CHECKING, Self

import msgspec

from stream_outliers.alert import Alert
from stream_outliers.incident import Incident
from stream_outliers.text import printable

if TYPE_CHECKING:
    from rich.console import Console

_COLOURS = {"point": "red", "contextual": "yellow", "collective": "magenta"}
_WIDEST_KEY = 24
_ROOM_FOR_A_SENTENCE = 50


class Display:
    """A context manager. `closed` turns true once nobody reads standard output any more."""

    def __init__(self) -> None:
        self.closed = False
        self._encoder = msgspec.json.Encoder()
        self._table = _AlertTable() if sys.stdout.isatty() else None
        self._bar = None
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.TextColumn("{task.description:.40}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.end()

    def begin(self, name: str, size: int | None) -> None:
        """Start on a file. A pipe has no size, and gets no bar."""
        if self._bar is not None and size:
            self._task = self._bar.add_task(printable(name), total=size)
            self._bar.start()

    def progress(self, done: int) -> None:
        if self._bar is not None and self._bar.task_ids:
            self._bar.update(self._task, completed=done)

    def end(self) -> None:
        if self._bar is not None and self._bar.task_ids:
            self._bar.stop()
            self._bar.remove_task(self._task)
        if self._table:
            self._table.has_header = False

    def alerts(self, alerts: list[Alert]) -> None:
        if not alerts or self.closed:
            return
        if self._table:
            # Through the bar's console, the bar stays below what is printed.
            self._table.print(alerts, self._bar.console if self._bar is not None else None)
            return
        try:
            sys.stdout.buffer.write(self._encoder.encode_lines(alerts))
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            self.closed = True
            # Python flushes standard output again when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _AlertTable:
    """Prints alerts as they come, in columns. Users' text is never markup or an escape."""

    def __init__(self) -> None:
        self.has_header = False
        self._key_width = 0
        self._open: dict[str, Incident] = {}

    def print(self, alerts: list[Alert], console: "Console | None") -> None:
        from rich.console import Console, Group
        from rich.padding import Padding
        from rich.text import Text

        console = console or Console()
        keys = [Text(printable(alert.key or "")) for alert in alerts]
        self._key_width = min(max(self._key_width, *(key.cell_len for key in keys)), _WIDEST_KEY)
        timed = any(alert.time for alert in alerts)

        def line(row: str, time: str, key: Text, what: Text, score: str) -> Text:
            key.pad_right(max(self._key_width, 3) - key.cell_len)
            what.pad_right(10 - len(what))
            cells = [Text(f"{row:>8}", "dim"), *[Text(f"{time:19}", "dim")] * timed]
            cells += [*[key] * bool(self._key_width), what, Text(f"{score:>5}")]
            return Text("  ").join(cells)

        header = line("row", "time (UTC)", Text("key"), Text("incident"), "score")
        # Beside the columns, a narrow terminal would leave room for three words a line.
        room = console.width - header.cell_len - 2
        is_beside = room >= _ROOM_FOR_A_SENTENCE
        lines: list[Text | Padding] = []
        if not self.has_header:
            lines.append(Text.assemble(header, "  what happened" * is_beside, style="bold"))
        for alert, key in zip(alerts, keys, strict=True):
            is_over = alert.status == "resolved"
            start = line(
                "" if alert.source.row is None else str(alert.source.row),
                f"{alert.time:%Y-%m-%d %H:%M:%S}" if alert.time else "",
                key,
                Text(
                    alert.kind if alert.status == "open" else alert.status,
                    "green" if is_over else _COLOURS[alert.kind],
                ),
                "" if is_over else f"{alert.score:.1f}" if alert.score < 1000 else ">999",
            )
            sentence = Text(printable(self._sentence(alert)), "dim" if is_over else "")
            if is_beside and start.cell_len + 2 + sentence.cell_len <= console.width:
                lines.append(Text("  ").join([start, sentence]))
            else:
                lines += [start, Padding(sentence, (0, 0, 0, 10), expand=False)]
        console.print(Group(*lines))
        self.has_header = True

    def _sentence(self, alert: Alert) -> str:
        """An incident's last line tells its whole story."""
        incident = self._open.pop(alert.incident, None) or Incident.of(alert)
        incident.follow(alert)
        if not incident.ended:
            self._open[alert.incident] = incident
        sentence = incident.story if incident.ended else alert.summary
        return f"critical: {sentence}" if alert.severity == "critical" else sentence
