"""Finding out, before they are needed, which rights the daemon lacks."""

from collections.abc import Collection

from stream_outliers.config.kafka import WINDOWS_SUFFIX, KafkaSettings
from stream_outliers.kafka.clients.interface import (
    Browser,
    DeniedError,
    MissingTopicError,
    Partition,
    rights_needed,
)


def missing_rights(
    browser: Browser, settings: KafkaSettings, inputs: Collection[str]
) -> list[DeniedError]:
    """As far as the brokers tell. The right to create a topic shows only when it is used."""
    missing = []
    for name in filter(None, [*inputs, settings.alerts_topic, settings.dead_letter_topic]):
        try:
            granted = browser.describe(name).rights
        except MissingTopicError:
            continue
        except DeniedError as error:
            missing.append(error)
            continue
        needed = rights_needed(settings, name)
        if granted and (lacking := [right for right in needed if right.upper() not in granted]):
            missing.append(DeniedError(" and ".join(lacking), "topic", name))
    try:
        browser.committed(
            [Partition(min(inputs, key=lambda name: name.endswith(WINDOWS_SUFFIX)), 0)]
        )
    except DeniedError as error:
        if str(error) not in map(str, missing):
            missing.append(error)
    return missing
