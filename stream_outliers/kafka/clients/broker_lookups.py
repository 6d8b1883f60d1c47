"""Look-ups that block, on a thread of their own so that the loop never waits for a broker."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from stream_outliers.kafka.clients.interface import (
    BrokerError,
    Browser,
    Client,
    DeniedError,
    MissingTopicError,
    Partition,
    Topic,
)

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


class TopicEnds(NamedTuple):
    """An input topic at one moment."""

    topic: Topic
    ends: dict[Partition, int]  # of partitions with a leader
    wall_time: float


class Inputs(NamedTuple):
    taken_at: float
    topics: dict[str, TopicEnds]
    problems: list[BrokerError]  # each concerns one topic, and leaves the rest usable

    def ends(self) -> dict[Partition, int]:
        return {at: end for seen in self.topics.values() for at, end in seen.ends.items()}


def look_at_inputs(
    browser: Browser, names: Collection[str], only: Collection[Partition] | None = None
) -> Inputs:
    inputs = Inputs(time.monotonic(), {}, [])
    for name in names:
        try:
            topic = browser.describe(name)
        except (MissingTopicError, DeniedError) as error:
            inputs.problems.append(error)
            continue
        led = [at for at in topic.led if only is None or at in only]
        inputs.topics[name] = TopicEnds(topic, browser.ends(led), time.time())
        if topic.leaderless:
            inputs.problems.append(BrokerError(f"{min(topic.leaderless)} has no leader"))
    return inputs
