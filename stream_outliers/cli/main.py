"""The `stream-outliers` command."""

import os
import sys

import click

from stream_outliers.cli.check import check
from stream_outliers.cli.compile import compile_kernels
from stream_outliers.cli.demo import demo
from stream_outliers.cli.evaluate import evaluate
from stream_outliers.cli.explore import explore
from stream_outliers.cli.incidents import expected, incidents
from stream_outliers.cli.run import run
from stream_outliers.cli.scan import scan
from stream_outliers.cli.schema import schema
from stream_outliers.errors import InputError, RunError
from stream_outliers.text import printable


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="stream-outliers")
def cli() -> None:
    """Explained anomaly alerts for Kafka streams and files, with no labels and no tuning."""
    from stream_outliers.observe.logs import configure

    daemon = click.get_current_context().invoked_subcommand == "run"
    configure(structured=daemon and not sys.stderr.isatty())


cli.add_command(check)
cli.add_command(compile_kernels)
cli.add_command(demo)
cli.add_command(evaluate)
cli.add_command(expected)
cli.add_command(explore)
cli.add_command(incidents)
cli.add_command(run)
cli.add_command(scan)
cli.add_command(schema)


def main() -> None:
    """Run a command. Exit status 2 is a mistake in the input, 1 a failure while running."""
    # No kernel uses BLAS, whose idle threads would cost start-up time and CPU.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        cli(prog_name="stream-outliers")
    except (InputError, RunError, OSError) as error:
        message = "\n".join(map(printable, str(error).splitlines()))
        click.echo(f"Error: {message}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
