"""`run`: the daemon."""

from functools import partial
from typing import Any

import click

from stream_outliers.cli.options import stream_options


@click.command(short_help="Watch Kafka topics, and send alerts.")
@stream_options
@click.argument("config", required=False)
@click.option("--brokers", metavar="HOST:PORT,...", help="[default: localhost:9092]")
@click.option("--topic", metavar="NAME", help="Topic to watch.")
@click.option("--alerts-topic", metavar="NAME", help="[default: TOPIC.alerts]")
@click.option("--dead-letter-topic", metavar="NAME", help="Copy rejected messages to this topic.")
@click.option("--group", metavar="NAME", help="Consumer group.  [default: stream-outliers.TOPIC]")
@click.option(
    "--state",
    metavar="DIR_OR_URL",
    help="Directory or s3://BUCKET/PREFIX for snapshots.  [default: your state directory]",
)
@click.option("--metrics", metavar="HOST:PORT", help="0 picks a port.  [default: 127.0.0.1:9464]")
@click.option("--live", metavar="PORT", help="Serve the live page on this loopback port.")
@click.option("--workers", type=int, metavar="N", help="Processes to run.  [default: 1]")
@click.option(
    "--client", type=click.Choice(["confluent", "kafka-python"]), help="[default: confluent]"
)
@click.option(
    "--from-beginning",
    is_flag=True,
    default=None,
    help="A new group alerts on the topic's history too, instead of only learning from it.",
)
@click.option("--until-end", is_flag=True, help="Stop on reaching the topic's present end.")
def run(
    config: str | None,
    topic: str | None,
    state: str | None,
    metrics: str | None,
    live: str | None,
    until_end: bool,
    stream_overrides: dict[str, Any],
    **kafka: Any,
) -> None:
    """Watch Kafka topics, and send alerts to a topic and to Prometheus.

    CONFIG is a TOML file, which flags override. SIGHUP reads it again, and SIGTERM stops cleanly.
    """
    from stream_outliers.kafka.processes.signals import Requests

    requests = Requests.from_signals()

    from stream_outliers.cli.daemon import run_daemon
    from stream_outliers.config.load import load_config

    overrides = {
        "kafka": kafka,
        "state": {"location": state},
        "observe": {"metrics": metrics, "live": live},
    }
    load = partial(load_config, config, overrides, stream_overrides | {"topic": topic})
    run_daemon(load, requests, until_end)
