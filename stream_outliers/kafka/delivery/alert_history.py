"""Reading the alerts topic back, to learn what each input partition has announced."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec

from stream_outliers.alert import Alert
from stream_outliers.kafka.clients.interface import BrokerError, Browser, DeniedError, Partition
from stream_outliers.kafka.delivery.announced_incidents import AnnouncedIncidents, Entry, Marks

log = logging.getLogger(__name__)

OWNER_HEADER = "stream-outliers-owner"  # tells one input partition's alerts from all others
_UNMARKED_TAIL = 200_000  # alerts to look back over when no commit says where to start
_UNREAD = -1

_decode = msgspec.json.Decoder(Alert).decode

News = list[tuple[bytes, Entry]]  # each with its owner


def read_announced(
    browser: Browser, topic: str, marks: Mapping[bytes, Marks | None], offsets: Mapping[bytes, int]
) -> dict[bytes, AnnouncedIncidents]:
    """What each owner has announced, given its committed offset."""
    by_owner = {owner: AnnouncedIncidents() for owner in marks}
    browser.create_topic(topic)
    try:
        polls, read_to, skipped = _read(browser, topic, marks)
        for news in polls:
            for owner, entry in news:
                by_owner[owner].learn(entry)
            for owner, announced in by_owner.items():
                announced.forget(before=offsets[owner])
    except DeniedError as error:
        log.warning(
            "%s. Without that right, a restart announces open incidents again, and one that "
            "opened just before state was lost may never be resolved",
            error,
        )
        return {owner: AnnouncedIncidents() for owner in marks}
    for owner, announced in by_owner.items():
        announced.read_to, announced.skipped = read_to, skipped
        if marks[owner] is None:
            announced.forget_finished()
    return by_owner


def read_news(
    browser: Browser, topic: str, marks: Mapping[bytes, Marks]
) -> tuple[News, Marks, frozenset[Partition]]:
    """The owners' alerts past their marks, the marks from now on, and the partitions skipped."""
    polls, read_to, skipped = _read(browser, topic, marks)
    return [each for news in polls for each in news], read_to, skipped


def _read(
    browser: Browser, topic: str, marks: Mapping[bytes, Marks | None]
) -> tuple[Iterator[News], Marks, frozenset[Partition]]:
    found = browser.describe(topic)
    logs = browser.spans(found.led)

    def start(at: Partition, some: Marks | None) -> int:
        mark = _UNREAD if some is None else some[at.number] if at.number < len(some) else 0
        if at not in logs:  # it has no leader, and is read on later
            return mark
        if mark == _UNREAD:
            return logs[at].stop - _UNMARKED_TAIL // len(found.partitions)
        return mark if mark <= logs[at].stop else 0  # the topic was made anew

    starts = {owner: [start(at, some) for at in found.partitions] for owner, some in marks.items()}
    firsts = [min(each) for each in zip(*starts.values(), strict=True)]
    unread = {at: range(max(span.start, firsts[at.number]), span.stop) for at, span in logs.items()}

    def polls() -> Iterator[News]:
        for records in browser.read(unread):
            if browser.interrupted:
                raise BrokerError("stopping")
            news, columns = [], (records.places(), records.headers(), records.payloads())
            for (number, offset), headers, payload in zip(*columns, strict=True):
                owner = dict(headers or ()).get(OWNER_HEADER, b"")
                if owner in starts and offset >= starts[owner][number]:
                    with suppress(msgspec.DecodeError):
                        news.append((owner, Entry(_decode(payload or b""), number, offset)))
            yield news

    read_to = [logs[at].stop if at in logs else firsts[at.number] for at in found.partitions]
    return polls(), read_to, frozenset(found.partitions).difference(logs)
