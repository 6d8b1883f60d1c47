"""Starting one daemon, and closing all that it opened."""

import gc
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from typing import TypeVar

from stream_outliers.config.root import Config
from stream_outliers.engine.engine import MemoryBudget
from stream_outliers.errors import InputError
from stream_outliers.events import Observer
from stream_outliers.kafka.clients.access_rules import missing_rights
from stream_outliers.kafka.clients.broker_lookups import BrokerLookups, Inputs, look_at_inputs
from stream_outliers.kafka.clients.connect import open_client
from stream_outliers.kafka.clients.interface import (
    BATCH_MESSAGES,
    BrokerError,
    Browser,
    CredentialsError,
    MissingTopicError,
)
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.daemon import Daemon
from stream_outliers.kafka.delivery.announcer import create_outputs
from stream_outliers.kafka.delivery.send_queue import SendQueue
from stream_outliers.kafka.processes.settings import input_topics, read_topics, windows_topics
from stream_outliers.kafka.processes.signals import Requests
from stream_outliers.kafka.reading.pipeline import build_pipelines
from stream_outliers.kafka.recovery.storage import open_storage
from stream_outliers.kafka.recovery.store import Store

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_RETRY_SECONDS = 1.0


def serve(
    config: Config,
    load: Callable[[], Config],
    observer: Observer,
    requests: Requests,
    until_end: bool = False,
) -> None:
    """Run until asked to stop. `config` is complete, and `load` reads the settings again."""
    kafka, group = config.kafka, str(config.kafka.group)
    observer.configured(config.stream)
    observer.heartbeat(busy=True)
    client = open_client(kafka, group)
    storage = open_storage(config.state.location, kafka.brokers, group)
    with ExitStack() as stack:
        lookups = stack.enter_context(closing(BrokerLookups(client)))
        topics, waiting = input_topics(config), (observer, requests, until_end)
        found = _patiently(lambda: lookups.ask(_first_look, config, topics).result(), *waiting)
        if found is None:
            return
        cluster, inputs = found
        if until_end and (problem := next(iter(inputs.problems), None)):
            raise InputError(str(problem)) if isinstance(problem, MissingTopicError) else problem
        store = Store(storage, group, cluster) if storage else None
        created = lookups.ask(create_outputs, config)
        # Before joining: the group would wait for a member that is busy compiling.
        budget = MemoryBudget(config.state.memory_mb, kafka.workers)
        with requests.nothing_to_save():
            pipelines = build_pipelines(config, budget, {})
        _calm_garbage_collector()
        if windows := windows_topics(config):  # a subscription is slow to notice a new topic
            created.result()
            if until_end and (lacking := lookups.ask(look_at_inputs, windows).result().problems):
                raise lacking[0]
        log.info("joining the group '%s' at %s", group, kafka.brokers)
        store_thread = stack.enter_context(ThreadPoolExecutor(1, "store"))
        if (member := _patiently(client.member, *waiting)) is None:
            return
        stack.callback(member.close)
        send_queue = SendQueue(stack.enter_context(closing(client.sender())), observer)
        context = Context(
            config,
            observer,
            member,
            send_queue,
            lookups,
            store,
            store_thread,
            pipelines,
            inputs.topics,
        )
        # Leaving the group revokes the partitions. After a failure, their state is not to be saved.
        stack.callback(context.states.clear)
        Daemon(context, budget, load, until_end).run(requests)


def _first_look(browser: Browser, config: Config, topics: list[str]) -> tuple[str, Inputs]:
    """The cluster's id, and the input as it is before any time goes into compiling."""
    found = browser.cluster(topics[0]).id, look_at_inputs(browser, topics)
    with suppress(BrokerError):  # such as a coordinator that is still starting
        for missing in missing_rights(browser, config.kafka, read_topics(config)):
            log.warning("%s", missing)
    return found


def _calm_garbage_collector() -> None:
    """By default it would walk each batch's messages many times, and now and then all of numba."""
    gc.freeze()
    gc.set_threshold(5 * BATCH_MESSAGES)


def _patiently(
    attempt: Callable[[], Result], observer: Observer, requests: Requests, until_end: bool
) -> Result | None:
    """A daemon waits for its brokers, and a run to the end does not. None if asked to stop."""
    while not requests.stop:
        try:
            result = attempt()
        except BrokerError as error:
            if until_end or isinstance(error, CredentialsError):
                raise
            log.error("%s; trying again", error)
            observer.condition("broker", str(error))
            time.sleep(_RETRY_SECONDS)
        else:
            observer.condition("broker", None)
            return result
    return None
