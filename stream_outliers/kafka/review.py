"""Reading the alerts topic for a person, and marking an incident in it as expected."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from stream_outliers.alert import Alert
from stream_outliers.config.root import Config
from stream_outliers.engine.incidents.expectation import (
    BY_TIME,
    Expectation,
    expectation_of,
    partition_of,
)
from stream_outliers.errors import InputError
from stream_outliers.kafka.clients.connect import open_client
from stream_outliers.kafka.clients.interface import Partition
from stream_outliers.kafka.expectations import (
    POLL_SECONDS,
    read_expectations,
    topic_of,
    write_expectation,
)

_decode = msgspec.json.Decoder(Alert).decode


class Review:
    """A connection from outside the group: it joins nothing, and commits nothing."""

    def __init__(self, config: Config) -> None:
        self._config, self._client = config, open_client(config.kafka, str(config.kafka.group))
        self._browser = self._client.browser()

    def close(self) -> None:
        self._browser.close()

    def alerts(self, containing: str = "") -> Iterator[tuple[Alert, float]]:
        """All that the topic holds of our streams, each with the time at which it was sent."""
        browser, wanted = self._browser, containing.encode(errors="replace")
        streams = {stream.name for stream in self._config.stream}
        logs = browser.spans(browser.partitions(str(self._config.kafka.alerts_topic)))
        for records in browser.read(logs):
            for payload, sent in zip(records.payloads(), records.timestamps(), strict=True):
                with suppress(msgspec.DecodeError):
                    if (
                        payload
                        and wanted in payload
                        and (alert := _decode(payload)).stream in streams
                    ):
                        yield alert, sent / 1000

    def expected(self) -> dict[str, Expectation]:
        """Those in force, by incident."""
        found = read_expectations(self._browser, topic_of(self._config.kafka))
        return {incident: each for incident, each in found.items() if each.stop is None}

    def expect(self, incident: str, comment: str) -> tuple[Expectation, Alert]:
        """Returns the incident's latest alert too."""
        unique = {a.id: a for a, _ in self.alerts(incident) if a.incident == incident}
        if not (alerts := sorted(unique.values(), key=lambda alert: alert.status == "resolved")):
            raise InputError(
                f"there is no incident {incident!r} in '{self._config.kafka.alerts_topic}'; "
                "`stream-outliers incidents` lists them"
            )
        start = self._end(alerts[-1].stream, partition_of(alerts[-1]))
        if earlier := self.expected().get(incident):
            start, comment = min(earlier.start, start), comment or earlier.comment
        return self._tell(expectation_of(alerts, start, datetime.now(UTC), comment)), alerts[-1]

    def undo(self, incident: str) -> Expectation:
        if not (earlier := self.expected().get(incident)):
            raise InputError(
                f"{incident!r} is not expected; `expected --list` shows those that are"
            )
        stop = self._end(earlier.stream, earlier.partition)
        return self._tell(replace(earlier, stop=stop, made=datetime.now(UTC)))

    def _end(self, stream: str, number: int) -> int:
        """The offset of the stream's next message, or 0 if it is no longer watched.

        For windows, it is the second after the stream's latest alert.
        """
        if number == BY_TIME:
            times = (a.time for a, _ in self.alerts() if a.stream == stream and a.time)
            return 1 + max((int(time.timestamp()) for time in times), default=0)
        partitions = [Partition(s.topic, number) for s in self._config.stream if s.name == stream]
        return sum(log.stop for log in self._browser.spans(partitions).values())

    def _tell(self, expectation: Expectation) -> Expectation:
        write_expectation(self._client, self._browser, expectation)
        time.sleep(2 * POLL_SECONDS)  # so that running workers have it when the command ends
        return expectation
