"""What the daemon needs of a Kafka client library."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.config.kafka import WINDOWS_SUFFIX, KafkaSettings
from stream_outliers.errors import RunError

REQUEST_SECONDS = 5.0
LONGEST_STALL_MS = 120_000  # between polls, before the group passes our partitions on
LARGEST_MESSAGE = 16 << 20  # bytes; a dead letter may be large, and the topic's limit should decide
IDLE_FETCH_MS = 300  # a broker answers a waiting fetch as soon as there is a message
BATCH_MESSAGES = 10_000
EARLIEST, LATEST = -2, -1  # the protocol's names for the two ends of a log
_REPLICAS = 3

Headers = list[tuple[str, bytes]]


class BrokerError(RunError):
    """A request failed. The text names the cause."""


class MissingTopicError(BrokerError):
    def __init__(self, topic: str) -> None:
        super().__init__(f"the topic '{topic}' does not exist")


class CredentialsError(BrokerError):
    """The brokers refused our credentials."""


class DeniedError(BrokerError):
    def __init__(self, right: str, kind: str, name: str) -> None:
        super().__init__(f"not authorized: the daemon lacks {right} on the {kind} '{name}'")


def rights_needed(settings: KafkaSettings, topic: str) -> list[str]:
    is_windows = topic.startswith(f"{settings.group}.") and topic.endswith(WINDOWS_SUFFIX)
    if topic == settings.alerts_topic or is_windows:
        return ["Write", "Read"]
    return ["Write"] if topic == settings.dead_letter_topic else ["Read"]


Report = Callable[[BrokerError | None], None]


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


class Topic(NamedTuple):
    id: str | None  # changes when it is made anew; None if the cluster does not tell
    partitions: list[Partition]
    leaderless: set[Partition]
    rights: set[str]  # ours, such as "READ"; empty if the cluster does not tell

    @property
    def led(self) -> list[Partition]:
        return [partition for partition in self.partitions if partition not in self.leaderless]

    def replaces(self, earlier_id: str | None) -> bool:
        return bool(self.id and earlier_id and self.id != earlier_id)


class Cluster(NamedTuple):
    id: str
    brokers: int
    has_controller: bool  # without one, as on the mock, there are no admin requests


class Commit(NamedTuple):
    offset: int
    metadata: str


class Outgoing(NamedTuple):
    """A message to send."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers
    is_internal: bool = False  # it is for other workers

    @property
    def goes_to_first(self) -> bool:
        """To partition 0, which keeps such messages in order, and not where its key leads."""
        return self.key is None or self.is_internal


class Records(ABC):
    """Messages of one topic, in order within each partition. A column costs a call a message."""

    def __init__(self, topic: str, messages: Sequence[Any]) -> None:
        self.topic = topic
        self.messages = messages
        self.partitions: Ints = np.fromiter(self._column("partition"), np.int64, len(messages))
        self.offsets: Ints = np.fromiter(self._column("offset"), np.int64, len(messages))

    def __len__(self) -> int:
        return len(self.messages)

    def take(self, rows: Ints) -> "Records":
        return type(self)(self.topic, [self.messages[row] for row in rows.tolist()])

    def places(self) -> list[tuple[int, int]]:
        """Each message's partition and offset."""
        return list(zip(self.partitions.tolist(), self.offsets.tolist(), strict=True))

    def payloads(self) -> list[bytes | None]:
        return list(self._column("value"))

    def keys(self) -> list[bytes | None]:
        return list(self._column("key"))

    def headers(self) -> list[Headers | None]:
        return list(self._column("headers"))

    @abstractmethod
    def timestamps(self) -> Ints:
        """Milliseconds since the epoch, or -1."""

    @abstractmethod
    def _column(self, name: str) -> Iterator[Any]: ...


class Listener(Protocol):
    """Told of changes during `Member.poll`, on the thread that called it."""

    def assigned(self, partitions: list[Partition]) -> None:
        """After every join, even with none. They give no messages until they are started."""

    def revoked(self, partitions: list[Partition]) -> None:
        """The last chance to commit them."""

    def lost(self, partitions: list[Partition]) -> None:
        """Another member may own them already."""

    def out_of_range(self, partition: Partition) -> None:
        """The position is not in the log. The partition gives nothing until it is started again."""

    def failed(self, error: BrokerError) -> None:
        """Joining or fetching failed. It is tried again."""


class Member(Protocol):
    """A member of a consumer group. It never commits or moves a position on its own."""

    def subscribe(self, topics: list[str], listener: Listener) -> None: ...

    def poll(self, timeout: float, limit: int = BATCH_MESSAGES) -> list[Records]: ...

    def start(self, partition: Partition, offset: int) -> None:
        """Read from this offset. Raises BrokerError if that is not possible yet."""

    def hold(self, partitions: Collection[Partition]) -> None:
        """Stop reading, until `start`."""

    def positions(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """The next offsets, where known. They also pass over transaction markers."""

    def high_watermark(self, partition: Partition) -> int:
        """The log's end at the last fetch, open transactions included. Negative if unknown."""

    def commit(self, commits: Mapping[Partition, Commit], wait: bool) -> Future[None]:
        """Ends with None or a BrokerError: at once if `wait`, or else during a later `poll`."""

    def close(self) -> None:
        """Leave the group."""


class Sender(Protocol):
    """An idempotent producer that waits for all replicas."""

    def send(self, message: Outgoing, report: Report) -> None:
        """Never blocks. `report` is called exactly once, during a later `poll`."""

    def poll(self, timeout: float) -> None: ...

    def abandon(self) -> None:
        """Give up on all that is undelivered. It is reported as failed."""

    def close(self) -> None: ...


class Browser(ABC):
    """Blocking look-ups from outside the group. Each raises BrokerError within seconds."""

    interrupted = False  # set by another thread, to ask for the end of a long read

    @abstractmethod
    def cluster(self, topic: str) -> Cluster:
        """A library may have to ask about some topic for this. It need not exist."""

    @abstractmethod
    def describe(self, topic: str) -> Topic:
        """Never creates the topic."""

    def partitions(self, topic: str) -> list[Partition]:
        return self.describe(topic).partitions

    def spans(self, partitions: Collection[Partition]) -> dict[Partition, range]:
        """The offsets that the logs hold."""
        beginnings = self._offsets(partitions, EARLIEST) if partitions else {}
        return {at: range(beginnings[at], end) for at, end in self.ends(partitions).items()}

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """A log ends where its first open transaction begins."""
        return self._offsets(partitions, LATEST) if partitions else {}

    def offsets_at(
        self, partitions: Collection[Partition], wall_time: float
    ) -> dict[Partition, int]:
        """Of the first messages with this timestamp or a later one, or else the ends."""
        ends = self.ends(partitions)
        found = self._offsets(partitions, int(wall_time * 1000)) if partitions else {}
        return ends | {at: offset for at, offset in found.items() if offset >= 0}

    @abstractmethod
    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit]:
        """Leaves out partitions that the group never committed."""

    @abstractmethod
    def read(self, spans: Mapping[Partition, range]) -> Iterator[Records]:
        """The messages at these offsets of one topic, and possibly a few later ones."""

    def create_topic(self, topic: str, compacted: bool = False, partitions: int = -1) -> None:
        """Unless it exists. Kafka's own default is one replica, which one broken disk loses."""
        with suppress(MissingTopicError):
            self.describe(topic)
            return
        cluster = self.cluster(topic)
        if not cluster.has_controller:
            return self._create_by_use(topic)
        config = {"cleanup.policy": "compact"} if compacted else {}
        try:
            self._create(topic, partitions, min(cluster.brokers, _REPLICAS), config)
        except DeniedError:
            raise
        except BrokerError:  # a hosted cluster may insist on its own number
            self._create(topic, partitions, -1, config)
        deadline = time.monotonic() + REQUEST_SECONDS
        while time.monotonic() < deadline:  # until the brokers have heard of it
            with suppress(MissingTopicError):
                if not self.describe(topic).leaderless:
                    return
            time.sleep(0.05)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _offsets(self, partitions: Collection[Partition], which: int) -> dict[Partition, int]: ...

    @abstractmethod
    def _create(
        self, topic: str, partitions: int, replicas: int, config: dict[str, str]
    ) -> None: ...

    @abstractmethod
    def _create_by_use(self, topic: str) -> None: ...


class Client(ABC):
    """Makes connections with one library. Each connection is for one thread."""

    # Options that the delivery guarantee rests on, or that have a setting of their own.
    RESERVED: ClassVar[frozenset[str]]

    def __init__(self, settings: KafkaSettings, group: str) -> None:
        self.settings = settings
        self.group = group

    def denied(self, topic: str | None, right: str | None = None) -> DeniedError:
        """On the group if there is no topic. With no `right`, the topic is not even visible."""
        if topic is None:
            return DeniedError("Read", "group", self.group)
        return DeniedError(
            right or " and ".join(rights_needed(self.settings, topic)), "topic", topic
        )

    @abstractmethod
    def member(self) -> Member: ...

    @abstractmethod
    def sender(self) -> Sender: ...

    @abstractmethod
    def browser(self) -> Browser: ...
