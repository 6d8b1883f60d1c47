"""Incidents as lines of text: one for each, and then a summary by key and reason."""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from stream_outliers.alert import Alert
from stream_outliers.errors import InputError
from stream_outliers.incident import Incident
from stream_outliers.results.summary import counted
from stream_outliers.text import printable

_WIDEST_COLUMN = 32


def alerts_in(path: str) -> Iterator[Alert]:
    """The JSON lines that `scan` prints. Raises InputError at the first that is no alert."""
    decode = msgspec.json.Decoder(Alert).decode
    try:
        with (
            nullcontext(sys.stdin) if path == "-" else Path(path).open(encoding="utf-8-sig") as file
        ):
            for number, line in enumerate(file, 1):
                try:
                    yield from [decode(line)] if line.strip() else []
                except msgspec.DecodeError as error:
                    raise InputError(f"{path}, line {number} is not an alert: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as `scan` writes it") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def fold(
    alerts: Iterable[tuple[Alert, float | None]], seconds: float, now: float | None = None
) -> list[Incident]:
    """Those that are open, or had an alert this recently, oldest first.

    Each alert comes with its time. Without `now`, the latest of those stands for it.
    """
    incidents: dict[str, Incident] = {}
    times: dict[str, float] = {}
    for alert, time in alerts:
        if known := incidents.get(alert.incident):
            known.follow(alert)
        else:
            incidents[alert.incident] = Incident.of(alert)
        if time is not None:
            times[alert.incident] = max(time, times.get(alert.incident, time))
    earliest = (max(times.values(), default=0.0) if now is None else now) - seconds
    recent = (
        each
        for each in incidents.values()
        if not each.ended or times.get(each.id, earliest) >= earliest
    )
    return sorted(recent, key=lambda each: each.started or 0.0)


def review_lines(incidents: Sequence[Incident], expected: Collection[str] = ()) -> Iterator[str]:
    if not incidents:
        yield "No incidents."
        return
    has_streams = len({each.stream for each in incidents}) > 1

    def place(incident: Incident) -> str:
        key = incident.key or ("(fleet)" if incident.reason == "fleet" else "-")
        return f"{incident.stream}: {key}" if has_streams else key

    def row(each: Incident) -> list[str]:
        state = each.outcome or ("-" if each.ended else "open")
        notes = [f"{name}={text}" for name, text in each.context.items()]
        notes += ["expected"] * (each.id in expected)
        story = each.story + (f" [{', '.join(notes)}]" if notes else "")
        start = _start(each), place(each), each.severity, each.reason
        return [each.id, *start, f"{each.score:.3g}", state, story]

    header = ["incident", "started (UTC)", "key", "severity", "reason", "peak", "outcome"]
    yield from aligned([[*header, "what happened"], *map(row, incidents)])

    counts = Counter((place(each), each.reason) for each in incidents)
    critical = Counter((place(e), e.reason) for e in incidents if e.severity == "critical")
    still_open = sum(not each.ended for each in incidents)
    yield ""
    total = counted(len(incidents), "incident")
    yield f"{total}: {critical.total():,} critical, {still_open:,} open"
    totals = ([*pair, f"{count:,}", f"{critical[pair]:,}"] for pair, count in counts.most_common())
    yield from aligned([["key", "reason", "incidents", "critical"], *totals])


def aligned(rows: list[list[str]]) -> Iterator[str]:
    """Cells in columns. Nothing is cut, and users' text cannot steer a terminal."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _start(incident: Incident) -> str:
    if incident.started is None:
        return f"row {incident.opened.position}"
    return f"{datetime.fromtimestamp(incident.started, UTC):%Y-%m-%d %H:%M:%S}"
