"""One stream's reader and engine."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine, MemoryBudget
from stream_outliers.formats.messages import MessageReader


class Pipeline(NamedTuple):
    stream: Stream
    reader: MessageReader
    engine: Engine


def build_pipelines(
    streams: Sequence[Stream], budget: MemoryBudget, running: Mapping[str, Pipeline]
) -> dict[str, Pipeline]:
    """Compiled pipelines by name. Running engines whose state still fits are kept, untouched."""
    pipelines = {}
    for stream in streams:
        old = running.get(stream.name)
        if old is not None and old.stream == stream:
            pipelines[stream.name] = old
            continue
        engine = Engine(stream, budget=budget)
        engine.compile()
        if old and (old.stream.topic, old.engine.fingerprint) == (stream.topic, engine.fingerprint):
            engine = old.engine
        pipelines[stream.name] = Pipeline(stream, MessageReader(stream), engine)
    return pipelines
