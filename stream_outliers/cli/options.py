"""Flags that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

Command = Callable[..., Any]


def _names(context: click.Context, option: click.Parameter, texts: list[str]) -> list[str] | None:
    if not texts:
        return None
    if names := [name.strip() for name in ",".join(texts).split(",") if name.strip()]:
        return names
    raise click.BadParameter("give at least one name")


def _name_or_names(context: click.Context, option: click.Parameter, texts: list[str]) -> Any:
    names = _names(context, option, texts)
    return names[0] if names and len(names) == 1 else names


def _each(context: click.Context, option: click.Parameter, texts: list[str]) -> list[str] | None:
    return list(texts) or None


def _pairs(context: click.Context, option: click.Parameter, texts: list[str]) -> Any:
    pairs = [text.rpartition("=") for text in texts]
    if not all(name and value for name, _, value in pairs):
        raise click.BadParameter("write it as NAME=UNIT")
    return {name.strip(): value.strip() for name, _, value in pairs} or None


def _choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


def _flag(name: str, explanation: str, **details: Any) -> click.Option:
    is_list = "callback" in details  # which may be given a name at a time
    return click.Option([name], help=explanation, default=None, multiple=is_list, **details)


_STREAM_FLAGS = [
    _flag("--key", "Field that names the series; several make a composite key.",
          metavar="NAME", callback=_name_or_names),
    _flag("--time", "Field with the time, DATE,TIME for two, or 'none' for arrival order.",
          metavar="NAME", callback=_name_or_names),
    _flag("--fields", "Fields to watch.  [default: every numeric field]",
          metavar="A,B", callback=_names),
    _flag("--ignore", "Fields not to watch.", metavar="A,B", callback=_names),
    _flag("--context", "Fields to copy into alerts, such as a site. They are not watched.",
          metavar="A,B", callback=_names),
    _flag("--every", "Watch each key's windows of this length: their count and means.",
          metavar="15m"),
    _flag("--sum", "With --every: watch these fields' totals, not their means.",
          metavar="A,B", callback=_names),
    _flag("--share", "With --every: watch the share of events with this value. Repeatable.",
          metavar="FIELD=VALUE", callback=_each),
    _flag("--peers", "Judge each key beside all keys, or those with the same value of a field.",
          metavar="all|FIELD"),
    _flag("--lateness", "How long a window waits for late events.  [default: up to 5m]",
          metavar="5m"),
    _flag("--timezone", "Zone of times without one, and of daily patterns.  [default: UTC]",
          metavar="ZONE"),
    _flag("--missing", "Codes that stand for a missing value, such as -200.",
          metavar="A,B", callback=_names),
    _flag("--date-order", "Whether 01/02/2027 has the day or the month first.",
          type=_choice("dmy", "mdy")),
    _flag("--time-unit", "Unit of times that are numbers.  [default: by their size]",
          type=_choice("s", "ms", "us", "ns", "excel")),
    _flag("--time-format", "strptime pattern for unusual times.", metavar="PATTERN"),
    _flag("--decimal", "The decimal mark, where 1,234 is unclear.", type=_choice(".", ",")),
    _flag("--units", "The unit to read a field in, if its cells have units.",
          metavar="NAME=UNIT", callback=_pairs),
    _flag("--sheet", "A workbook's sheet.  [default: the first with a table]", metavar="NAME"),
    _flag("--encoding", "A file's encoding, such as cp1252.  [default: UTF-8]", metavar="NAME"),
    _flag("--registry", "Schema Registry's address, for messages.", metavar="URL"),
    _flag("--preset", "What the events are.  [default: sensor]",
          type=_choice("sensor", "transaction")),
    _flag("--categories", "Text fields in which a rare new value is suspicious (transaction).",
          metavar="A,B", callback=_names),
    _flag("--sensitivity", "Higher flags more events; up to 4.  [default: 1]",
          type=float, metavar="X"),
]  # fmt: skip

_DETECTOR_FLAGS = [
    click.Option(["--detector", "type"], help="[default: auto]",
                 type=_choice("auto", "sd", "mad", "iqr", "knn", "lof", "dbscan")),
    _flag("--window", "Events remembered for each key (not auto).", type=int, metavar="N"),
    _flag("--k", "Neighbours (knn, lof, dbscan).", type=int, metavar="N"),
    _flag("--threshold", "Rule that draws the line on scores (knn, lof).",
          type=_choice("sd", "mad", "iqr")),
    _flag("--passes", "1 is the classic rule.  [default: 2T until it settles]",
          type=int, metavar="N"),
    _flag("--multiplier", "The rule's multiplier (not auto, dbscan).", type=float, metavar="X"),
    _flag("--textbook", "Use the textbook line, not the quiet one (not auto).", is_flag=True),
    _flag("--baseline", "Compare with each key's first N events, and learn no more (auto).",
          type=int, metavar="N"),
]  # fmt: skip


def connection_options(command: Command) -> Command:
    """The flags by which another command finds the topics of a `run`."""
    for name in ("--client", "--group", "--alerts-topic", "--topic", "--brokers"):
        command = click.option(name, metavar="TEXT", help="As for run.")(command)
    return command


def stream_options(command: Command) -> Command:
    """Add the flags that describe a stream; the command receives them as `stream_overrides`."""
    return _with_flags(command, _STREAM_FLAGS, _DETECTOR_FLAGS)


def reading_options(command: Command) -> Command:
    """Of the flags of `stream_options`, only those that matter to a table whose order does not."""
    wanted = ("key", "time", "fields", "ignore", "missing", "decimal", "units", "sheet", "encoding")
    return _with_flags(command, [flag for flag in _STREAM_FLAGS if flag.name in wanted], [])


def _with_flags(
    command: Command, stream_flags: list[click.Option], detector_flags: list[click.Option]
) -> Command:
    @wraps(command)
    def with_overrides(**arguments: Any) -> Any:
        def given(flags: list[click.Option]) -> dict[str, Any]:
            values = {flag.name: arguments.pop(flag.name) for flag in flags if flag.name}
            return {name: value for name, value in values.items() if value is not None}

        overrides = given(stream_flags) | {"detector": given(detector_flags)}
        return command(stream_overrides=overrides, **arguments)

    # click lists these backwards, so the command's own flags come first in its help.
    flags = [*(stream_flags + detector_flags)[::-1], *getattr(command, "__click_params__", [])]
    with_overrides.__click_params__ = flags  # type: ignore[attr-defined]
    return with_overrides


def file_stream_options(command: Command) -> Command:
    """`stream_options` with --config and --stream; the command receives the resulting `stream`."""

    @stream_options
    @click.option("--config", metavar="FILE", help="Take a stream's settings from this file.")
    @click.option("--stream", metavar="NAME", help="Which of the file's streams to take.")
    @wraps(command)
    def with_stream(
        config: str | None, stream: str | None, stream_overrides: dict[str, Any], **arguments: Any
    ) -> Any:
        from stream_outliers.config.load import load_stream

        return command(stream=load_stream(config, stream, stream_overrides), **arguments)

    return with_stream
