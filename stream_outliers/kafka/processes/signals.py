"""What signals ask of a daemon or of its supervisor."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self


@dataclass
class Requests:
    stop: bool = False
    reload: bool = False
    _exits_at_once: bool = False

    @classmethod
    def from_signals(cls) -> Self:
        """SIGTERM and SIGINT ask for a clean stop, and SIGHUP for a reload."""
        requests = cls()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, requests._on_stop)
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: setattr(requests, "reload", True))
        return requests

    @contextmanager
    def nothing_to_save(self) -> Iterator[None]:
        """Meanwhile a stop need not wait, as it would for a first compilation."""
        self._exits_at_once = True
        try:
            if self.stop:
                sys.exit(0)
            yield
        finally:
            self._exits_at_once = False

    def _on_stop(self, number: int, _: object) -> None:
        self.stop = True
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)  # a second Ctrl-C is a kill, which loses nothing
        if self._exits_at_once:
            self._exits_at_once = False
            sys.exit(0)
