"""Where in the log a newly assigned partition goes on, from what its group has committed."""

import logging
from collections.abc import Collection, Mapping
from typing import NamedTuple

from stream_outliers.kafka.clients.broker_lookups import TopicEnds
from stream_outliers.kafka.clients.interface import Browser, Commit, Partition, Topic
from stream_outliers.kafka.recovery.commit_metadata import CommitMetadata, read_metadata

log = logging.getLogger(__name__)

# The partitions of which the store shows an earlier run, with a copy of a commit if it has one.
EarlierRun = Mapping[Partition, Commit | None]


class StartPoint(NamedTuple):
    partition: Partition
    topic: Topic
    beginning: int
    end: int
    alerts_from: int  # messages before it only build state
    initial_partitions: int  # those that may hold history; all of the others is news
    metadata: CommitMetadata | None = None  # if the state that it describes belongs to this log
    is_first: bool = False
    skipped: int = 0  # messages that were deleted before they were scored

    def history_start(self, history: int) -> int:
        """Where a rebuild starts, if it may read `history` messages of the whole topic."""
        return history_start(self.beginning, self.alerts_from, history, len(self.topic.partitions))


def history_start(beginning: int, alerts_from: int, history: int, partitions: int) -> int:
    return max(beginning, alerts_from - history // partitions)


class Logs(NamedTuple):
    """What the brokers say about some partitions of one topic."""

    topic: Topic
    spans: dict[Partition, range]  # of those that have a leader
    commits: dict[Partition, Commit]  # of the whole topic, if one of them has none
    history_ends: dict[Partition, int]  # for a new group


def look_up_logs(
    browser: Browser, partitions: Collection[Partition], first_seen: TopicEnds | None
) -> Logs:
    topic = browser.describe(next(iter(partitions)).topic)
    led = set(partitions).intersection(topic.led)
    commits = browser.committed(led) if led else {}
    if len(commits) < len(led):
        commits = browser.committed(topic.partitions)
    history_ends = {}
    if first_seen and first_seen.topic.id == topic.id:
        unseen = led.difference(commits).intersection(first_seen.topic.leaderless)
        history_ends = first_seen.ends | browser.offsets_at(unseen, first_seen.wall_time)
    # Looked up after the commits, so that a commit past the end can only mean a shortened log.
    return Logs(topic, browser.spans(led), commits, history_ends)


def start_points(
    logs: Logs, earlier: EarlierRun, partitions_at_start: int, history: int
) -> list[StartPoint]:
    described = [read_metadata(commit.metadata) for commit in logs.commits.values()]
    known = [each for each in described if each]
    is_lost = any(at not in logs.commits for at in earlier)
    if is_lost or any(logs.topic.replaces(each.topic_id) for each in known):
        initial = 0
    else:
        initial = min((each.initial_partitions for each in known), default=partitions_at_start)

    points = []
    for at, span in sorted(logs.spans.items()):
        blank = StartPoint(at, logs.topic, span.start, span.stop, span.start, initial)
        if at in logs.commits:
            points.append(_resume(blank, logs.commits[at], history))
        elif at in earlier:
            points.append(_resume_without_commit(blank, earlier[at], history))
        else:
            history_end = logs.history_ends.get(at, 0) if at.number < initial else 0
            alerts_from = min(max(history_end, span.start), span.stop)
            points.append(blank._replace(alerts_from=alerts_from, is_first=True))
    return points


def _resume_without_commit(blank: StartPoint, copy: Commit | None, history: int) -> StartPoint:
    metadata = copy and read_metadata(copy.metadata)
    if copy and metadata and metadata.topic_id and blank.topic.id:
        if not blank.topic.replaces(metadata.topic_id):
            log.warning(
                "the group's offset for %s has expired or was deleted; going on from offset %d, "
                "where its saved state stands",
                blank.partition, copy.offset,
            )  # fmt: skip
        return _resume(blank, copy, history)
    log.warning(
        "the group has no offset for %s, but has saved state: the topic was truncated or made "
        "anew, or the offset has expired; scoring it from its start",
        blank.partition,
    )
    return blank


def _resume(blank: StartPoint, commit: Commit, history: int) -> StartPoint:
    metadata = read_metadata(commit.metadata)
    if metadata and blank.topic.replaces(metadata.topic_id):
        log.warning("%s has a new id: it was made anew; scoring it from its start", blank.partition)
        return blank
    if commit.offset <= blank.end:
        skipped = max(blank.beginning - commit.offset, 0)
        return blank._replace(
            alerts_from=commit.offset + skipped, metadata=metadata, skipped=skipped
        )
    if metadata is None:
        return blank._replace(alerts_from=blank.end)
    alerts_from = blank._replace(alerts_from=blank.end).history_start(history)
    log.warning(
        "%s ends at offset %d, before the committed %d: it was truncated or made anew; "
        "scoring it from offset %d",
        blank.partition, blank.end, commit.offset, alerts_from,
    )  # fmt: skip
    return blank._replace(alerts_from=alerts_from)
