"""Choosing the client library, and a look at a topic for `check`."""

import os
from contextlib import closing

from stream_outliers.config.kafka import KafkaSettings
from stream_outliers.errors import InputError, import_extra
from stream_outliers.kafka.clients.confluent import ConfluentClient
from stream_outliers.kafka.clients.interface import Client, Records


def open_client(settings: KafkaSettings, group: str) -> Client:
    """The configured client. Nothing connects yet."""
    kind: type[Client] = ConfluentClient
    if settings.client == "kafka-python":
        kind = import_extra(
            "stream_outliers.kafka.clients.kafka_python", "kafka-python"
        ).KafkaPythonClient
    if reserved := sorted(kind.RESERVED.intersection(settings.options)):
        raise InputError(f"[kafka.options] cannot set {reserved[0]}: the daemon manages it")
    if settings.workers > 1 and {"group.instance.id", "group_instance_id"} & set(settings.options):
        raise InputError("workers cannot share one group instance id: run separate copies")
    for name in ("ssl_ca_file", "ssl_certificate_file", "ssl_key_file"):
        if (path := getattr(settings, name)) and not os.access(path, os.R_OK):
            raise InputError(f"cannot read {name} {path}")
    return kind(settings, group)


def sample(client: Client, topic: str, count: int) -> list[Records]:
    """About `count` of a topic's latest messages. It joins no group and commits nothing."""
    with closing(client.browser()) as browser:
        filled = [(at, log) for at, log in browser.spans(browser.partitions(topic)).items() if log]
        each = -(-count // max(len(filled), 1))
        spans = {at: log[-each:] for at, log in filled[:count]}
        return [records for records in browser.read(spans) if len(records)]
