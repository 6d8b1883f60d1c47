"""`incidents` and `expected`: looking back, and saying what was normal."""

import re
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from math import inf
from typing import TYPE_CHECKING, Any

import click

from stream_outliers.cli.options import connection_options

if TYPE_CHECKING:
    from stream_outliers.kafka.review import Review

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_LONGEST_COMMENT = 1000


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text):
        return float(found[1]) * _UNITS[found[2]]
    raise click.BadParameter("give a number and one of s, m, h, d and w, such as 7d")


def _review(config: str | None, topic: str | None, **kafka: Any) -> "closing[Review]":
    from stream_outliers.config.load import load_config
    from stream_outliers.kafka.processes.settings import complete
    from stream_outliers.kafka.review import Review

    return closing(Review(complete(load_config(config, {"kafka": kafka}, {"topic": topic}))))


def _show(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines))


@click.command(short_help="List recent incidents, from the alerts topic or a file.")
@click.argument("config", required=False)
@click.option(
    "--since",
    metavar="7d",
    callback=_seconds,
    help="How far back: from now, or from a file's latest alert.  [default: 7d; all of a file]",
)
@click.option("--file", metavar="ALERTS.jsonl", help="Read what scan printed, or - for a pipe.")
@connection_options
def incidents(config: str | None, since: float | None, file: str | None, **connection: Any) -> None:
    """Print a line for each incident, and a summary by key and reason.

    CONFIG is the daemon's TOML file. Incidents that are still open are listed however old they are.
    """
    from stream_outliers.incident import Moment
    from stream_outliers.offline.review import alerts_in, fold, review_lines

    if file is not None:
        alerts = ((alert, Moment.of(alert).time) for alert in alerts_in(file))
        return _show(review_lines(fold(alerts, inf if since is None else since)))

    from stream_outliers.kafka.clients.interface import DeniedError

    with _review(config, **connection) as review:
        found = fold(review.alerts(), _UNITS["w"] if since is None else since, time.time())
        marked: set[str] = set()
        with suppress(DeniedError):
            marked.update(review.expected())
    _show(review_lines(found, marked))
    if not found and not config and connection["topic"]:
        click.echo(
            f"Only the stream {connection['topic']!r} was looked for. "
            "If the daemon has a configuration file, which may name it otherwise, give that.",
            err=True,
        )


@click.command(short_help="Say that an incident was normal for its key.")
@click.argument("incident", required=False)
@click.argument("config", required=False)
@click.option("--undo", is_flag=True, help="Take it back.")
@click.option("--list", "listing", is_flag=True, help="Show what is expected. Takes no INCIDENT.")
@click.option("--comment", metavar="TEXT", default="", help="Why, for the list.")
@connection_options
def expected(
    incident: str | None,
    config: str | None,
    undo: bool,
    listing: bool,
    comment: str,
    **connection: Any,
) -> None:
    """Have every worker hold back the key's later incidents that are like this one and no larger.

    INCIDENT is an id from `incidents`, or an alert's `incident`. CONFIG is the daemon's TOML file.
    """
    from stream_outliers.offline.review import aligned
    from stream_outliers.text import printable

    if listing:
        if undo or config:
            raise click.UsageError("--list takes only a CONFIG")
        with _review(incident, **connection) as review:
            rows = [
                [
                    e.incident,
                    f"{e.made:%Y-%m-%d %H:%M}",
                    e.stream,
                    e.key or "-",
                    e.summary,
                    e.comment,
                ]
                for e in review.expected().values()
            ]
        header = ["incident", "since (UTC)", "stream", "key", "like", "comment"]
        return _show(aligned([header, *rows]) if rows else ["Nothing is expected."])
    if not incident:
        raise click.UsageError("name an INCIDENT, or give --list")
    if len(comment) > _LONGEST_COMMENT:
        raise click.UsageError(f"--comment takes at most {_LONGEST_COMMENT:,} characters")
    with _review(config, **connection) as review:
        made, latest = (
            (review.undo(incident), None) if undo else review.expect(incident, printable(comment))
        )
    does = "alerts again on" if undo else "now holds back, unless they are larger,"
    click.echo(printable(f"{made.key or made.stream} {does} incidents like this: {made.summary}"))
    if latest and not (latest.outcome or latest.standalone):
        click.echo(
            "It is still open, so only its start is known. Run this again once it has ended."
        )
