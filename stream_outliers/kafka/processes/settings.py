"""The names that follow from a configuration, and the checks that only the daemon needs."""

import logging
import re

from msgspec.structs import replace

from stream_outliers.alert import digest
from stream_outliers.config.kafka import TOPIC_PATTERN
from stream_outliers.config.root import Config
from stream_outliers.errors import InputError

log = logging.getLogger(__name__)

_LONGEST_STEM = 200


def input_topics(config: Config) -> list[str]:
    return sorted({stream.topic for stream in config.stream})


def windows_topics(config: Config) -> list[str]:
    return [config.kafka.windows_topic(each.name) for each in config.stream if each.is_windowed]


def read_topics(config: Config) -> list[str]:
    """All that the group subscribes to."""
    return sorted([*input_topics(config), *windows_topics(config)])


def complete(config: Config) -> Config:
    """Name the group and the alerts topic after the input, unless they are set."""
    topics = input_topics(config)
    if not topics or "" in topics:
        raise InputError("name a topic to watch: --topic NAME, or topic = in each [[stream]]")
    for topic in topics:
        if not re.fullmatch(TOPIC_PATTERN, topic):
            raise InputError(f"{topic!r} is no topic name: use letters, digits, '.', '_' and '-'")

    stem = "_".join(topics)
    if len(stem) > _LONGEST_STEM:
        stem = f"{stem[:_LONGEST_STEM]}-{digest(topics)}"
    kafka = replace(
        config.kafka,
        group=config.kafka.group or f"stream-outliers.{stem}",
        alerts_topic=config.kafka.alerts_topic or f"{stem}.alerts",
    )
    for role, output in (("alerts", kafka.alerts_topic), ("dead-letter", kafka.dead_letter_topic)):
        if output in topics:
            raise InputError(f"the {role} topic '{output}' is also an input; choose another")
    if kafka.alerts_topic == kafka.dead_letter_topic:
        raise InputError(f"alerts and dead letters cannot share the topic '{kafka.alerts_topic}'")
    streams = tuple(replace(stream, name=stream.name or stream.topic) for stream in config.stream)
    config = replace(config, kafka=kafka, stream=streams)
    if taken := {*topics, kafka.alerts_topic, kafka.dead_letter_topic} & {*windows_topics(config)}:
        raise InputError(f"the topic '{taken.pop()}' is needed for windows; choose another name")
    return config


def reloadable(running: Config, loaded: Config) -> Config:
    """The loaded streams, with everything else as it is running."""
    kafka = replace(
        loaded.kafka,
        group=loaded.kafka.group or running.kafka.group,
        alerts_topic=loaded.kafka.alerts_topic or running.kafka.alerts_topic,
    )
    config = complete(replace(running, stream=loaded.stream))
    named = complete(loaded).kafka
    if (kafka, loaded.state, loaded.observe) != (running.kafka, running.state, running.observe):
        log.warning("changes to [kafka], [state] and [observe] take effect at the next start")
    elif (named.group, named.alerts_topic) != (kafka.group, kafka.alerts_topic):
        raise InputError(
            "with other topics, the next start would choose another group and alerts topic; "
            f'set group = "{kafka.group}" and alerts_topic = "{kafka.alerts_topic}" in [kafka]'
        )
    return config
