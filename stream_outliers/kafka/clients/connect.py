"""Choosing the client library, and a look at a topic for `check`."""

import os
from contextlib import closing

from stream_outliers.config.kafka import KafkaSettings
from stream_outliers.errors import InputError, import_extra
from stream_outliers.kafka.clients.confluent import ConfluentClient
from stream_outliers.kafka.clients.interface import BrokerError, Browser, Client, Partition, Records

_FURTHEST_BACK = 100_000  # offsets of a partition


def open_client(settings: KafkaSettings, group: str) -> Client:
    """The configured client. Nothing connects yet."""
    kind: type[Client] = ConfluentClient
    if settings.client == "kafka-python":
        kind = import_extra(
            "stream_outliers.kafka.clients.kafka_python", "kafka-python"
        ).KafkaPythonClient
    if reserved := sorted(kind.RESERVED.intersection(settings.options)):
        raise InputError(f"[kafka.options] cannot set {reserved[0]}: the daemon manages it")
    if settings.workers > 1 and settings.is_static:
        raise InputError("workers cannot share one group instance id: run separate copies")
    has_tokens = settings.oauth_token_url or any("oauthbearer" in name for name in settings.options)
    if settings.sasl_mechanism == "OAUTHBEARER" and not has_tokens:
        raise InputError("OAUTHBEARER needs oauth_token_url in [kafka]")
    for name in ("ssl_ca_file", "ssl_certificate_file", "ssl_key_file"):
        if (path := getattr(settings, name)) and not os.access(path, os.R_OK):
            raise InputError(f"cannot read {name} {path}")
    return kind(settings, group)


def sample(client: Client, topic: str, count: int) -> list[Records]:
    """About `count` of a topic's latest messages. It joins no group and commits nothing."""
    with closing(client.browser()) as browser:
        topic_now = browser.describe(topic)
        if not topic_now.led:
            raise BrokerError(f"no partition of '{topic}' has a leader")
        logs = [(at, log) for at, log in browser.spans(topic_now.led).items() if log][:count]
        each = -(-count // max(len(logs), 1))
        return [records for at, log in logs for records in _latest(browser, at, log, each)]


def _latest(browser: Browser, partition: Partition, log: range, count: int) -> list[Records]:
    """Transaction markers, aborted messages and compaction leave offsets without a message."""
    reach = count
    while True:
        polls = [records for records in browser.read({partition: log[-reach:]}) if len(records)]
        messages = [message for records in polls for message in records.messages]
        if len(messages) >= count or reach >= min(len(log), _FURTHEST_BACK):
            return [type(polls[0])(partition.topic, messages[-count:])] if polls else []
        reach *= 10
