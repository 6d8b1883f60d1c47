"""The `scan` command."""

import atexit
import gc
import logging
from contextlib import ExitStack
from os.path import samestat
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_outliers.cli.options import file_stream_options
from stream_outliers.errors import InputError

if TYPE_CHECKING:
    from stream_outliers.alert import Alert
    from stream_outliers.config.stream import Stream

log = logging.getLogger(__name__)


@click.command(short_help="Find the incidents in files.")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@file_stream_options
@click.option("--scores", metavar="FILE.csv", help="Also write every row's score.")
@click.option("--report", metavar="FILE.html", help="Also write a page of charts.")
@click.option("--label", metavar="COLUMN", help="Known anomalies: not watched, and in the report.")
def scan(
    files: tuple[str, ...],
    stream: "Stream",
    scores: str | None,
    report: str | None,
    label: str | None,
) -> None:
    """Find the incidents in files, or in standard input (-), as the daemon would.

    It reads CSV, TSV, JSON Lines, JSON, Parquet and .xlsx. Each file is its own stream.
    A terminal gets a table, and anything else one JSON alert a line.
    """
    check_paths(files, [path for path in (scores, report) if path])
    # Sweeping the objects that numba makes as it loads would take a third of a short scan.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

    from stream_outliers.offline.display import Display
    from stream_outliers.offline.scan import Scan
    from stream_outliers.offline.scores import ScoresFile
    from stream_outliers.text import printable

    def show(alerts: "list[Alert]") -> None:
        display.alerts(alerts)
        if display.closed and not (scores or report):
            raise click.exceptions.Exit

    failures = []
    with ExitStack() as outputs:
        display = outputs.enter_context(Display())
        job = Scan(stream, show, display.progress, label)
        if report:
            from stream_outliers.results.report import ScanReport

            job.report = outputs.enter_context(
                ScanReport(report, stream.timezone, float(stream.every or 0))
            )
        if scores:
            job.scores = outputs.enter_context(ScoresFile(scores))
        for path in files:
            name = "standard input" if path == "-" else path
            display.begin(name, None if path == "-" else Path(path).stat().st_size)
            try:
                headline, *notes = job.run(path)
            except InputError as error:
                failures.append(str(error))  # the other files are still worth scanning
                if job.report:
                    job.report.note_failure(printable(str(error)))
                if len(failures) == len(files):
                    raise InputError("\n".join(failures)) from None
                continue
            finally:
                display.end()
            lines = map(printable, [f"{name}: {headline}", *notes])
            click.echo("\n  ".join(lines), err=True)
    for path in filter(None, (scores, report)):
        log.info("wrote %s", path)
    if failures:
        raise InputError("\n".join(failures))


def check_paths(inputs: tuple[str, ...], outputs: list[str]) -> None:
    if inputs.count("-") > 1:
        raise InputError("standard input can be read only once")
    if "-" in outputs:
        raise InputError("standard output has the results; name a file in place of -")
    taken = []
    for name in inputs:
        path = Path("/dev/stdin" if name == "-" else name)
        try:
            taken.append(path.stat())
        except OSError as error:
            if name != "-":
                raise InputError(f"{name}: {error.strerror}") from None
    for name in outputs:
        path = Path(name)
        if path.is_file() and any(samestat(path.stat(), other) for other in taken):
            raise InputError(f"{name} is an input, and would be overwritten")
    if len({Path(name).resolve() for name in outputs}) < len(outputs):
        raise InputError("the two outputs need different files")
