"""Several daemon processes, restarted when they fail."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from threading import Thread

from stream_outliers.errors import InputError, RunError
from stream_outliers.kafka.clients.interface import BrokerError
from stream_outliers.kafka.processes.signals import Requests

log = logging.getLogger(__name__)

_USER_MISTAKE, _HOPELESS = 2, 3  # exit statuses after which a restart would not help
_FIRST_DELAY, _LONGEST_DELAY = 1.0, 30.0
_STOP_SECONDS = 60.0


def exit_status(error: InputError | RunError) -> int:
    """In a worker: how to end. A BrokerError gets this far only from the first contact."""
    if isinstance(error, InputError):
        return _USER_MISTAKE
    return _HOPELESS if isinstance(error, BrokerError) else 1


def stop_with_parent(requests: Requests) -> None:
    """In a worker: do not outlive a supervisor that was killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            requests.stop = True

    Thread(target=watch, name="watch the supervisor", daemon=True).start()


def supervise(
    count: int,
    start: Callable[[], BaseProcess],
    requests: Requests,
    note_reload: Callable[[], None],
    until_end: bool,
) -> None:
    """Keep `count` workers running until asked to stop or, with `until_end`, until all are done."""
    running: dict[BaseProcess, float] = {}  # and when each was started
    starts_due, delay = [0.0] * count, _FIRST_DELAY
    try:
        while (running or starts_due) and not requests.stop:
            now = time.monotonic()
            for _ in [due for due in starts_due if due <= now]:
                running[start()] = now
            starts_due = [due for due in starts_due if due > now]
            wait([worker.sentinel for worker in running], timeout=0.25)
            if requests.reload:
                requests.reload = False
                note_reload()
                for worker in running:
                    os.kill(worker.pid or 0, signal.SIGHUP)
            for worker in [worker for worker in running if not worker.is_alive()]:
                lived = now - running.pop(worker)
                if worker.exitcode == _USER_MISTAKE:
                    raise InputError("a worker cannot start; its message is above")
                if worker.exitcode == _HOPELESS:
                    raise RunError("a worker cannot go on; its message is above")
                if not requests.stop and not (until_end and worker.exitcode == 0):
                    delay = _FIRST_DELAY if lived > _LONGEST_DELAY else delay
                    log.error("worker %d ended with status %d; starting another in %.0f s",
                              worker.pid, worker.exitcode, delay)  # fmt: skip
                    starts_due.append(now + delay)
                    delay = min(2 * delay, _LONGEST_DELAY)
    finally:
        all_clean = _stop(list(running))
    if not all_clean:
        raise RunError("a worker did not stop cleanly; the next start makes up for it")


def _stop(workers: list[BaseProcess]) -> bool:
    deadline = time.monotonic() + _STOP_SECONDS
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join(max(deadline - time.monotonic(), 0))
        if worker.is_alive():
            worker.kill()
            worker.join()
    # A worker that is still importing has no handler for the signal, and nothing to save.
    return all(worker.exitcode in (0, -signal.SIGTERM) for worker in workers)
