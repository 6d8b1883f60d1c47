"""The `demo` command."""

import logging
from pathlib import Path
from typing import Any

import click

from stream_outliers.cli.options import stream_options
from stream_outliers.errors import InputError

log = logging.getLogger(__name__)

_FITS = {
    "write": set(),
    "send_to": {"seconds", "topic"},
    "replay": {"seconds", "metrics", "live", "config", "stream", "stream_overrides"},
    None: {"seconds", "metrics", "live", "scenario", "stream_overrides"},
}
_ONLY_FOR_FILES = {"key", "time", "preset"}


def _flag(name: str | None) -> str:
    if name == "stream_overrides":
        return "a stream or detector option"
    return f"--{name.replace('_', '-')}" if name else "the simulated fleet"


def _check_together(options: dict[str, Any]) -> None:
    overrides = options["stream_overrides"]
    given = {name for name, value in options.items() if value is not None}
    if not any(overrides.values()):
        given.remove("stream_overrides")
    mode = next(name for name in _FITS if name is None or name in given)
    misfits = given - _FITS[mode] - {mode} | (set() if mode else _ONLY_FOR_FILES & set(overrides))
    if misfits:
        raise click.UsageError(f"{_flag(min(misfits))} does not go with {_flag(mode)}")


@click.command()
@stream_options
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="N",
    help="Stop this long after it is ready.  [default: at Ctrl-C, or the file's end]",
)
@click.option("--scenario", type=click.Choice(["pumps", "payments"]), help="[default: pumps]")
@click.option("--replay", metavar="FILE", help="Send this file in place of the fleet.")
@click.option("--config", metavar="FILE", help="With --replay: take a stream's settings from here.")
@click.option("--stream", metavar="NAME", help="Which of that file's streams to take.")
@click.option("--metrics", metavar="HOST:PORT", help="[default: a free loopback port]")
@click.option("--live", metavar="PORT", help="The live page's port.  [default: a free one]")
@click.option("--write", metavar="FILE.csv", help="Only save a labelled sample of the fleet.")
@click.option("--send-to", metavar="BROKERS", help="Only send the fleet's events to your cluster.")
@click.option("--topic", metavar="NAME", help="With --send-to.  [default: pumps]")
def demo(**options: Any) -> None:
    """Watch the daemon find faults in a simulated fleet, or in shops' payments.

    It brings its own Kafka broker, and needs no Docker, Java or network.
    """
    _check_together(options)
    if options["write"] is not None:
        return _write(options["write"])
    if options["replay"] == "-":
        raise InputError("--replay takes a file; `scan -` reads standard input")

    from stream_outliers.config.load import load_config, load_stream
    from stream_outliers.demo.feeds import FLEET_STREAM, Feed, FileFeed, FleetFeed
    from stream_outliers.demo.payments import PAYMENTS_STREAM, PaymentsFeed
    from stream_outliers.demo.show import play, simulate
    from stream_outliers.kafka.processes.signals import Requests

    if options["send_to"] is not None:
        topic = {"topic": options["topic"] or FLEET_STREAM["topic"]}
        config = load_config(None, {"kafka": {"brokers": options["send_to"]}}, topic)
        return simulate(config.kafka, config.stream[0], options["seconds"], Requests.from_signals())

    addresses = {"metrics": options["metrics"] or "0", "live": options["live"] or "0"}
    observe = load_config(None, {"observe": addresses}).observe
    overrides = options["stream_overrides"]
    feed: Feed
    if options["scenario"] == "payments":
        feed = PaymentsFeed(load_stream(None, None, overrides | PAYMENTS_STREAM))
    elif options["replay"] is None:
        feed = FleetFeed(load_stream(None, None, overrides | FLEET_STREAM))
    else:
        stream = load_stream(options["config"], options["stream"], overrides)
        feed = FileFeed(options["replay"], stream)
    play(feed, observe, options["seconds"], Requests.from_signals())


def _write(path: str) -> None:
    from stream_outliers.demo.fleet import write_sample

    try:
        file = Path(path).open("w", encoding="utf-8", newline="")  # noqa: SIM115 - entered below
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    with file:
        rows = write_sample(file)
    log.info("wrote %s rows to %s", f"{rows:,}", path)
