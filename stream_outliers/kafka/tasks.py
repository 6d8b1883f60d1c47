"""Work that waits for something, written as generators that the loop steps between polls."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from typing import TypeVar

Result = TypeVar("Result")

Task = Generator[None, None, None]


def result_of(future: Future[Result]) -> Generator[None, None, Result]:
    while not future.done():
        yield
    return future.result()


def pause(seconds: float) -> Task:
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        yield


def complete(task: Task, deadline: float, wait: Callable[[], None]) -> None:
    """Run a task to its end, or abandon it at the deadline."""
    with closing(task):
        for _ in task:
            if time.monotonic() > deadline:
                return
            wait()


class Tasks:
    """At most one running task of each name."""

    def __init__(self) -> None:
        self._running: dict[str, Task] = {}

    def __bool__(self) -> bool:
        return bool(self._running)

    def __contains__(self, name: str) -> bool:
        return name in self._running

    def start(self, name: str, task: Task) -> None:
        self._running.setdefault(name, task)

    def cancel(self, name: str) -> None:
        if task := self._running.pop(name, None):
            task.close()

    def close(self) -> None:
        for name in list(self._running):
            self.cancel(name)

    def step(self) -> None:
        for name, task in list(self._running.items()):
            try:
                next(task)
            except StopIteration:
                self.cancel(name)
