"""Look-ups that block, on a thread of their own so that the loop never waits for a broker."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from stream_outliers.kafka.clients.interface import Browser, Client, MissingTopicError, Partition

Result = TypeVar("Result")


class BrokerLookups:
    def __init__(self, client: Client) -> None:
        self._browser = client.browser()
        self._thread = ThreadPoolExecutor(1, "lookups")

    def ask(self, look_up: Callable[..., Result], *arguments: object) -> Future[Result]:
        """Run `look_up(browser, *arguments)`."""
        return self._thread.submit(look_up, self._browser, *arguments)

    def close(self) -> None:
        self._browser.interrupted = True
        self._thread.shutdown(cancel_futures=True)
        self._browser.close()


class EndOffsets(NamedTuple):
    """The input topics at one moment."""

    taken_at: float
    ends: dict[Partition, int]
    missing: list[MissingTopicError]


def end_offsets(
    browser: Browser, topics: Collection[str], known: Collection[Partition] = ()
) -> EndOffsets:
    """The ends of the `known` partitions, and of all partitions of the other topics."""
    taken_at, partitions, missing = time.monotonic(), list(known), []
    for topic in set(topics).difference(partition.topic for partition in known):
        try:
            partitions += browser.partitions(topic)
        except MissingTopicError as error:
            missing.append(error)
    return EndOffsets(taken_at, browser.ends(partitions) if partitions else {}, missing)
