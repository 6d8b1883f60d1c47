"""What one stream does with the messages of one topic."""

from collections.abc import Mapping
from typing import NamedTuple

from stream_outliers.config.root import Config
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine, MemoryBudget
from stream_outliers.formats.messages import MessageReader
from stream_outliers.windows.local import compile_windows
from stream_outliers.windows.splitter import Splitter
from stream_outliers.windows.watcher import Watcher

Stage = Engine | Splitter | Watcher
Place = tuple[str, str]  # a stream's name, and a topic


class Pipeline(NamedTuple):
    """A stream of windows has two: a splitter on its topic, and a watcher on its windows topic."""

    stream: Stream
    topic: str
    reader: MessageReader
    engine: Stage

    @property
    def judge(self) -> Engine | Watcher | None:
        """The engine, if alerts come from it."""
        return None if isinstance(self.engine, Splitter) else self.engine


def build_pipelines(
    config: Config, budget: MemoryBudget, running: Mapping[Place, Pipeline]
) -> dict[Place, Pipeline]:
    """Compiled pipelines. Running engines whose state still fits are kept, untouched."""
    pipelines = {}
    for stream in config.stream:
        for topic, engine in _stages(config, stream, budget).items():
            old = running.get(place := (stream.name, topic))
            if old is not None and old.engine.fingerprint == engine.fingerprint:
                engine = old.engine
            is_same = old is not None and old.stream == stream
            pipelines[place] = (
                running[place]
                if is_same
                else Pipeline(stream, topic, MessageReader(stream), engine)
            )
    return pipelines


def _stages(config: Config, stream: Stream, budget: MemoryBudget) -> dict[str, Stage]:
    (engine := Engine(stream, budget=budget)).compile()
    if not stream.is_windowed:
        return {stream.topic: engine}
    compile_windows(stream)
    return {
        stream.topic: Splitter(stream, budget),
        config.kafka.windows_topic(stream.name): Watcher(stream, None, budget),
    }
