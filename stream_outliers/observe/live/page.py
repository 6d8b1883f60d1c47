"""The live page and its JSON, on a loopback listener of their own."""

import ipaddress
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from multiprocessing.connection import Connection
from threading import Lock
from urllib.parse import parse_qsl, urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec

from stream_outliers.charts.page import render_page
from stream_outliers.config.observe import LOOPBACK, split_address
from stream_outliers.errors import InputError
from stream_outliers.observe.http import serve
from stream_outliers.observe.live.answers import Source, combined, merged
from stream_outliers.observe.live.workers import RemoteFeed

log = logging.getLogger(__name__)

_Response = tuple[HTTPStatus, str, bytes]
_HEADERS = [
    ("Allow", "GET, HEAD"),
    ("Cache-Control", "no-store"),
    ("Content-Security-Policy", "frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
]


class LivePage:
    """What the workers see, as a read-only WSGI application.

    `problems` tells why the daemon is not ready, if it is not.
    """

    def __init__(self, address: str | int, problems: Callable[[], list[str]] = list) -> None:
        host, port = split_address(str(address))
        if not _is_loopback(f"[{host}]" if ":" in host else host):
            raise InputError(
                f"the live page shows your data without a login, so it listens on loopback only, "
                f"not on {host}; use {LOOPBACK}:{port}, and reach it from elsewhere through "
                f"`ssh -L` or `kubectl port-forward`"
            )
        self._address, self._problems = address, problems
        self._page = render_page("live")
        self._lock = Lock()
        self._local: list[Source] = []
        self._remote: list[RemoteFeed] = []

    def watch(self, feed: Source) -> None:
        """Show a worker of this process."""
        self._local.append(feed)

    def follow(self, worker: Connection) -> None:
        """Show a worker process until its pipe closes."""
        self._sources(RemoteFeed(worker))

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Listen, and yield the page's URL."""
        with serve(self, "the live page", self._address, 0) as url:
            log.info("the live page is at %s", url, extra={"live": url})
            yield url

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        status, content_type, body = self._respond(environ)
        headers = [("Content-Type", content_type), ("Content-Length", str(len(body))), *_HEADERS]
        start_response(f"{status.value} {status.phrase}", headers)
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]

    def _respond(self, environ: WSGIEnvironment) -> _Response:
        # Another site can point its own name at loopback, and so read this page through a browser.
        if not _is_loopback(environ.get("HTTP_HOST", "")):
            return _refusal(HTTPStatus.FORBIDDEN, f"open this page as localhost or {LOOPBACK}")
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _refusal(HTTPStatus.METHOD_NOT_ALLOWED, "this page is read-only")
        query = dict(parse_qsl(environ["QUERY_STRING"], keep_blank_values=True))
        match environ["PATH_INFO"]:
            case "/":
                return HTTPStatus.OK, "text/html; charset=utf-8", self._page
            case "/api/overview":
                search = query.get("search", "")
                parts = [source.overview(search) for source in self._sources()]
                return _json(merged(parts, search, self._problems()))
            case "/api/key" if "stream" in query:
                question = query["stream"], query.get("key"), query.get("incident")
                charts = (source.chart(*question) for source in self._sources())
                if chart := combined(charts):
                    return _json(chart)
                return _refusal(HTTPStatus.NOT_FOUND, "no recent events of this key are held")
        return _refusal(HTTPStatus.NOT_FOUND, "try /, /api/overview or /api/key?stream=S&key=K")

    def _sources(self, *new: RemoteFeed) -> list[Source]:
        with self._lock:
            self._remote = [*(feed for feed in self._remote if not feed.has_ended()), *new]
            return [*self._local, *self._remote]


def _json(content: object, status: HTTPStatus = HTTPStatus.OK) -> _Response:
    return status, "application/json", msgspec.json.encode(content)


def _refusal(status: HTTPStatus, reason: str) -> _Response:
    return _json({"error": reason}, status)


def _is_loopback(address: str) -> bool:
    """Whether a `HOST` or `HOST:PORT` names this machine, whatever DNS may say."""
    try:
        host = urlsplit(f"//{address}").hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
