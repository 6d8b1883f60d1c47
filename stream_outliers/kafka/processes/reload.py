"""New settings for a running daemon."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from stream_outliers.config.root import Config
from stream_outliers.engine.engine import MemoryBudget
from stream_outliers.errors import InputError, RunError
from stream_outliers.kafka.clients.broker_lookups import look_at_inputs
from stream_outliers.kafka.clients.interface import Browser, Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.delivery.announcer import create_outputs
from stream_outliers.kafka.processes.settings import input_topics, read_topics, reloadable
from stream_outliers.kafka.reading.pipeline import Pipeline, Place, build_pipelines
from stream_outliers.kafka.recovery.start_points import history_start
from stream_outliers.kafka.tasks import Task, result_of

log = logging.getLogger(__name__)


def reload(
    context: Context,
    load: Callable[[], Config],
    budget: MemoryBudget,
    retire: Callable[[str], None],
) -> Task:
    """Prepare everything aside, then switch in one step. `retire` gives a topic up."""
    old_topics = read_topics(context.config)
    compiler = ThreadPoolExecutor(1, "reload")
    try:
        config = reloadable(context.config, load())
        added = set(input_topics(config)).difference(old_topics)
        inputs = yield from result_of(context.lookups.ask(look_at_inputs, added))
        yield from result_of(context.lookups.ask(create_outputs, config))
        pipelines = yield from result_of(
            compiler.submit(build_pipelines, config, budget, dict(context.pipelines))
        )
        rebuilt = {each.topic for each in pipelines.values() if _is_new(context, each)}
        beginnings = yield from result_of(
            context.lookups.ask(_beginnings, {at.topic for at in context.states} & rebuilt)
        )
    except (InputError, RunError) as error:
        context.observer.happened("reload_refused")
        log.error("the new settings are refused, and the old ones run on: %s", error)
        return
    finally:
        compiler.shutdown(wait=False)

    for topic in set(old_topics).difference(read_topics(config)):
        retire(topic)
    context.first_seen.update(inputs.topics)
    context.pacing.restart()
    _switch(context, config, pipelines, beginnings)
    context.observer.configured(config.stream)
    context.observer.happened("reload_applied")
    log.info("reloaded the settings")


def _is_new(context: Context, pipeline: Pipeline) -> bool:
    old = context.pipelines.get((pipeline.stream.name, pipeline.topic))
    return old is None or old.engine is not pipeline.engine


def _beginnings(browser: Browser, topics: set[str]) -> dict[Partition, int]:
    partitions = [partition for topic in topics for partition in browser.describe(topic).led]
    return {at: log.start for at, log in browser.spans(partitions).items()}


def _switch(
    context: Context,
    config: Config,
    pipelines: dict[Place, Pipeline],
    beginnings: dict[Partition, int],
) -> None:
    new = {place for place, pipeline in pipelines.items() if _is_new(context, pipeline)}
    changed = {topic for _, topic in new}
    for place, old in context.pipelines.items():
        if pipelines.get(place) is old:
            continue
        changed.add(old.topic)
        if place in pipelines and place not in new:
            old.engine.retune(pipelines[place].stream)
            pipelines[place].reader.shown_units.go_on_from(old.reader.shown_units)
        else:
            for state in context.states_of(old.topic):
                old.engine.drop(state.partition.number)
    context.config, context.pipelines = config, pipelines

    for topic in changed:
        names = [pipeline.stream.name for pipeline in context.pipelines_of(topic)]
        siblings = max(sum(partition.topic == topic for partition in beginnings), 1)
        for state in context.states_of(topic):
            beginning = min(beginnings.get(state.partition, state.offset), state.offset)
            recent = history_start(beginning, state.offset, config.state.history, siblings)
            reached = {name: max(state.position, state.starts.get(name, 0)) for name in names}
            starts = {name: recent if (name, topic) in new else reached[name] for name in names}
            state.hold(context.member)
            state.replay(starts, context.fingerprint(topic))
            context.start_splitters(state)
            state.note_change(save_now=True)
