"""The daemon wired to its metrics and live page, in one process or in several."""

import logging
import multiprocessing
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from stream_outliers.config.root import Config
from stream_outliers.errors import InputError, RunError
from stream_outliers.events import Observer, Observers
from stream_outliers.kafka.processes import workers
from stream_outliers.kafka.processes.settings import complete, reloadable
from stream_outliers.kafka.processes.signals import Requests
from stream_outliers.observe import logs
from stream_outliers.observe.endpoint import Endpoint, ship
from stream_outliers.observe.live import LiveFeed, LivePage, answer
from stream_outliers.observe.recorder import Recorder

log = logging.getLogger(__name__)

Load = Callable[[], Config]


def run_daemon(load: Load, requests: Requests, until_end: bool) -> None:
    config = complete(load())
    endpoint = Endpoint(config.observe)
    page = None if config.observe.live is None else LivePage(config.observe.live, endpoint.problems)
    with ExitStack() as listeners:
        if config.kafka.workers > 1:
            _listen(listeners, endpoint, page)
            return _supervise(config, load, requests, until_end, endpoint, page)
        recorder, feed = Recorder(), page and LiveFeed()
        endpoint.watch(recorder.figures)
        if page and feed:
            page.watch(feed)
        _listen(listeners, endpoint, page)
        _serve(config, load, Observers(recorder, feed) if feed else recorder, requests, until_end)


def _listen(listeners: ExitStack, endpoint: Endpoint, page: LivePage | None) -> None:
    listeners.enter_context(endpoint.serving())
    if page:
        listeners.enter_context(page.serving())


def _serve(
    config: Config, load: Load, observer: Observer, requests: Requests, until_end: bool
) -> None:
    from stream_outliers.kafka.processes.service import (
        serve,  # a supervisor has no use for the engine
    )

    serve(config, load, observer, requests, until_end)


def _supervise(
    config: Config,
    load: Load,
    requests: Requests,
    until_end: bool,
    endpoint: Endpoint,
    page: LivePage | None,
) -> None:
    processes = multiprocessing.get_context("spawn")

    def start() -> BaseProcess:
        figures, theirs = processes.Pipe(duplex=False)
        questions, answers = processes.Pipe() if page else (None, None)
        worker = processes.Process(target=_work, args=(config, load, until_end, theirs, answers))
        worker.start()
        theirs.close()
        endpoint.follow(figures)
        if page and questions and answers:
            answers.close()
            page.follow(questions)
        return worker

    def note_reload() -> None:
        """A restarted worker takes the last good settings. The running ones report a bad file."""
        nonlocal config
        with suppress(InputError):
            config = reloadable(config, load())

    workers.supervise(config.kafka.workers, start, requests, note_reload, until_end)


def _work(
    config: Config, load: Load, until_end: bool, figures: Connection, answers: Connection | None
) -> None:
    requests = Requests.from_signals()
    workers.stop_with_parent(requests)
    logs.configure(structured=not sys.stderr.isatty())
    recorder = Recorder()
    ship(recorder.figures, figures)
    observer: Observer = recorder
    if answers is not None:
        answer(feed := LiveFeed(), answers)
        observer = Observers(recorder, feed)
    try:
        _serve(config, load, observer, requests, until_end)
    except (InputError, RunError) as error:
        log.error("%s", error)
        sys.exit(workers.exit_status(error))
