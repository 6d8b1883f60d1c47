"""The `check` command."""

from contextlib import closing
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import click

from stream_outliers.cli.options import connection_options, stream_options
from stream_outliers.errors import InputError

if TYPE_CHECKING:
    from stream_outliers.batch import Batch
    from stream_outliers.config.stream import Stream
    from stream_outliers.formats.messages import MessageReader
    from stream_outliers.kafka.clients.interface import Records

_MESSAGES, _MESSAGES_FOR_HINTS, _MESSAGES_FOR_WINDOWS = 10, 100, 5000
_WINDOWS_SHOWN = 12
_EVENTS_SHOWN = 3  # of one message
_PAYLOAD_SHOWN = 160


@click.command(short_help="Validate a configuration, and show how its messages are read.")
@stream_options
@click.argument("path", metavar="[CONFIG]", required=False)
@connection_options
@click.option("--offline", is_flag=True, help="Only validate the settings.")
def check(
    path: str | None,
    topic: str | None,
    offline: bool,
    stream_overrides: dict[str, Any],
    **connection: Any,
) -> None:
    """Validate the settings, reach the brokers, and show how the latest messages would be read.

    CONFIG and the flags are those of run.
    It joins no consumer group, and commits and writes nothing.
    """
    from stream_outliers.config.load import load_config
    from stream_outliers.engine.engine import Engine
    from stream_outliers.formats.messages import MessageReader
    from stream_outliers.kafka.clients.access_rules import missing_rights
    from stream_outliers.kafka.clients.connect import open_client, sample
    from stream_outliers.kafka.processes.settings import complete, read_topics

    config = complete(load_config(path, {"kafka": connection}, stream_overrides | {"topic": topic}))
    readers = [MessageReader(stream) for stream in config.stream]
    for stream in config.stream:
        Engine(stream)  # a detector may refuse its settings
    kafka = config.kafka
    client = open_client(kafka, kafka.group or "")
    valid = f"{path} is valid" if path else "the settings are valid"
    _say(f"{valid}; the group is {kafka.group}, and alerts go to {kafka.alerts_topic}")
    for stream in filter(attrgetter("is_windowed"), config.stream):
        _say(
            f"{stream.name}: {_windows_plan(stream)}, by way of {kafka.windows_topic(stream.name)}"
        )
    if offline:
        return

    with closing(client.browser()) as browser:
        for missing in missing_rights(browser, kafka, read_topics(config)):
            _say(str(missing), "yellow")
    unread = []
    for stream, reader in zip(config.stream, readers, strict=True):
        found = sample(client, stream.topic, _MESSAGES)
        _say("")
        _say(f"{stream.name}: reached the topic {stream.topic} at {kafka.brokers}")
        batches = []
        for records in found:
            read = _read(reader, records)
            _show_messages(records, read)
            batches += read
        _give_hints(stream, sample(client, stream.topic, _MESSAGES_FOR_HINTS))
        if stream.is_windowed:
            more = sample(client, stream.topic, _MESSAGES_FOR_WINDOWS)
            _show_windows(stream, [batch for records in more for batch in _read(reader, records)])
        if not _conclude(stream, batches):
            unread.append(stream.name)
    if unread:
        raise InputError(f"none of the latest messages can be read for {', '.join(unread)}")


def _read(reader: "MessageReader", records: "Records", stamped: bool = True) -> "list[Batch]":
    return reader.read(
        records.payloads(),
        records.partitions,
        records.offsets,
        records.keys,
        records.timestamps if stamped else None,
        records.headers,
    )


def _give_hints(stream: "Stream", found: "list[Records]") -> None:
    import numpy as np

    from stream_outliers.formats.batches.merging import merged
    from stream_outliers.formats.choices import Choices
    from stream_outliers.formats.messages import MessageReader
    from stream_outliers.formats.sources.chunks import Chunk
    from stream_outliers.formats.sources.hints import Hints

    # Without Kafka's timestamps, a time of the messages' own stands out as unused.
    reader, stamped = MessageReader(stream, Choices(quiet=True)), stream.is_windowed
    if batches := [batch for records in found for batch in _read(reader, records, stamped)]:
        payloads = [payload or b"" for records in found for payload in records.payloads()]
        chunk = Chunk(0, len(payloads), np.arange(len(payloads)), payloads)
        Hints(stream, Choices(stream.name)).see(chunk, [merged(batches)])


def _show_messages(records: "Records", batches: "list[Batch]") -> None:
    for (partition, offset), payload in zip(records.places(), records.payloads(), strict=True):
        text = (payload or b"")[:_PAYLOAD_SHOWN].decode(errors="backslashreplace")
        more = "..." if len(payload or b"") > _PAYLOAD_SHOWN else ""
        _say(f"  partition {partition}, offset {offset}: {text}{more}")
        for batch in batches:
            (rows,) = ((batch.partitions == partition) & (batch.positions == offset)).nonzero()
            for row in rows[:_EVENTS_SHOWN]:
                _say(f"    {_event(batch, row)}", "green")
            if len(rows) > _EVENTS_SHOWN:
                _say(f"    and {len(rows) - _EVENTS_SHOWN:,} more readings", "green")
            problems = [one for one in batch.rejections if one[:2] == (partition, offset)]
            for one in problems[:_EVENTS_SHOWN]:
                what = "skipped" if one.whole else "left out"
                _say(f"    {what} ({one.reason}): {one.detail}", "yellow")


def _windows_plan(stream: "Stream") -> str:
    from stream_outliers.engine.incidents.explain import duration
    from stream_outliers.windows.grid import Grid

    grid, group = Grid(stream), stream.group_name
    length = duration(grid.every) if stream.every else "the members' usual interval"
    plan = f"windows of {length}, open for {duration(grid.lateness)} more"
    peers = f"those with the same {group}" if group else "all others"
    return f"{plan}, with each key beside {peers}" if stream.peers else plan


def _show_windows(stream: "Stream", batches: "list[Batch]") -> None:
    from stream_outliers.windows.local import preview

    rows = [(batch, row) for batch in preview(stream, batches) for row in range(len(batch))]
    if events := sum(map(len, batches)):
        _say(f"  the latest {events:,} events alone would make {len(rows):,} windows, which end:")
    for batch, row in rows[-_WINDOWS_SHOWN:]:
        _say(f"    {_event(batch, row)}", "green")
    if events and not rows:
        _say("    they are too few to tell how often the members report", "yellow")


def _event(batch: "Batch", row: int) -> str:
    from stream_outliers.alert import instant

    key, time = batch.keys[batch.key_codes[row]], instant(batch.times[row])
    values = zip(batch.fields, batch.values[row].tolist(), strict=True)
    return (
        f"{'no key' if key is None else f'key {key}'}, "
        f"{time.isoformat().replace('+00:00', 'Z') if time else 'no time'}: "
        + (", ".join(f"{n} = {value:.15g}" for n, value in values if value == value) or "counted")
    )


def _conclude(stream: "Stream", batches: "list[Batch]") -> bool:
    """Say what the sample lacks. False if it has messages, and none gave an event."""
    from stream_outliers.formats.reasons import HARMLESS

    if not batches:
        _say("  it has no messages yet")
    seen = {name for batch in batches for name in batch.fields}
    seen |= {*stream.tallies} if any(map(len, batches)) else set()
    if not seen:
        return all(one.reason in HARMLESS for batch in batches for one in batch.rejections)
    for name in dict.fromkeys([*(stream.fields or stream.sum), *stream.field]):
        if name not in seen:
            _say(f"  none of these messages has a value for {name}", "yellow")
    return True


def _say(line: str, colour: str | None = None) -> None:
    from stream_outliers.text import printable

    click.secho(printable(line), fg=colour)
