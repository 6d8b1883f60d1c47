"""`/metrics`, `/healthz` and `/readyz`, for one worker or for several as one."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from multiprocessing.connection import Connection
from threading import Lock, Thread
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.metrics_core import Metric

from stream_outliers.config.observe import ObserveSettings
from stream_outliers.observe.http import serve
from stream_outliers.observe.metrics import Figures, Series, families, merge

DEFAULT_PORT = 9464
SHIP_INTERVAL = 0.5

log = logging.getLogger(__name__)


def ship(figures: Callable[[], Figures], parent: Connection) -> None:
    """In a worker process: keep sending figures to the parent's `Endpoint.follow`."""

    def send() -> None:
        with suppress(OSError):  # the parent has gone
            while True:
                # The hook is for numpy's numbers.
                parent.send_bytes(msgspec.msgpack.encode(figures(), enc_hook=float))
                time.sleep(SHIP_INTERVAL)

    Thread(target=send, name="ship figures", daemon=True).start()


class Endpoint:
    """The figures and the health of the workers, as a WSGI application."""

    def __init__(self, settings: ObserveSettings) -> None:
        self._settings = settings
        self._workers: dict[object, Callable[[], Figures]] = {}
        self._totals_of_ended: dict[Series, float] = {}
        self._lock = Lock()
        registry = CollectorRegistry(auto_describe=True)  # or ?name[]= would find nothing
        registry.register(self)
        ProcessCollector(registry=registry)
        self._metrics = make_wsgi_app(registry)

    def watch(self, figures: Callable[[], Figures]) -> None:
        """Show a worker of this process."""
        self._workers[figures] = figures

    def follow(self, worker: Connection) -> None:
        """Show a worker process until its pipe closes. Its counts stay in the totals."""
        latest = Figures([], [], ["starting"], None)
        self._workers[worker] = lambda: latest

        def receive() -> None:
            nonlocal latest
            with suppress(EOFError, OSError), worker:
                while True:
                    latest = msgspec.msgpack.decode(worker.recv_bytes(), type=Figures)
            with self._lock:
                del self._workers[worker]
                self._totals_of_ended = merge(chain(self._totals_of_ended.items(), latest.totals))

        Thread(target=receive, name="receive figures", daemon=True).start()

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Listen on the configured address, and yield the base URL."""
        with serve(self, "metrics", self._settings.metrics, DEFAULT_PORT) as url:
            log.info("metrics are at %s/metrics", url, extra={"metrics": f"{url}/metrics"})
            yield url

    def problems(self) -> list[str]:
        """Why the daemon is not ready, if it is not."""
        return list(dict.fromkeys(self._problems(self._current())))

    def collect(self) -> Iterable[Metric]:
        """The merged metrics, for prometheus-client."""
        with self._lock:
            workers, ended = self._current(), self._totals_of_ended
        samples = merge(chain(ended.items(), *(each.totals + each.levels for each in workers)))
        samples["workers", ()] = len(workers)
        samples["healthy", ()] = not self._stalls(workers)
        samples["ready", ()] = not self._problems(workers)
        return families(samples)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return self._metrics(environ, start_response)
        if check := {"/healthz": self._stalls, "/readyz": self._problems}.get(path):
            faults = check(self._current())
            status, lines = ("503 Service Unavailable", faults) if faults else ("200 OK", ["ok"])
        else:
            status, lines = "404 Not Found", ["try /metrics, /healthz or /readyz"]
        headers = [
            ("Content-Type", "text/plain; charset=utf-8"),
            ("X-Content-Type-Options", "nosniff"),
        ]
        start_response(status, headers)
        return [f"{line}\n".encode() for line in dict.fromkeys(lines)]

    def _current(self) -> list[Figures]:
        return [figures() for figures in self._workers.copy().values()]

    def _stalls(self, workers: list[Figures]) -> list[str]:
        now = time.monotonic()
        waits = [now - each.last_heartbeat for each in workers if each.last_heartbeat is not None]
        return [
            f"the loop has not turned for {wait:.0f} s"
            for wait in waits
            if wait > self._settings.stall_after
        ]

    def _problems(self, workers: list[Figures]) -> list[str]:
        if not workers:
            return ["no worker is running"]
        return self._stalls(workers) + [problem for each in workers for problem in each.problems]
