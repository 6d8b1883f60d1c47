"""Where in the log a newly assigned partition goes on, from what its group has committed."""

import logging
from collections.abc import Collection, Mapping
from typing import NamedTuple

from stream_outliers.kafka.clients.interface import Browser, Commit, Partition
from stream_outliers.kafka.recovery.commit_metadata import CommitMetadata, read_metadata

log = logging.getLogger(__name__)


class StartPoint(NamedTuple):
    partition: Partition
    beginning: int
    end: int
    alerts_from: int  # alerts are raised from here on
    siblings: int  # the topic's partitions
    initial_partitions: int
    metadata: CommitMetadata | None = None  # if the state that it describes belongs to this log
    is_first: bool = False
    skipped: int = 0  # messages that were deleted before they were scored

    def history_start(self, history: int) -> int:
        """Where a rebuild starts, if it may read `history` messages of the whole topic."""
        return history_start(self.beginning, self.alerts_from, history, self.siblings)


def history_start(beginning: int, alerts_from: int, history: int, partitions: int) -> int:
    return max(beginning, alerts_from - history // partitions)


def find_start_points(
    browser: Browser,
    partitions: Collection[Partition],
    first_ends: Mapping[Partition, int] | None,
    history: int,
) -> list[StartPoint]:
    """For partitions of one topic. Without `first_ends`, a new group alerts on all history."""
    topic = next(iter(partitions)).topic
    siblings = browser.partitions(topic)
    commits = browser.committed(partitions)
    if len(commits) < len(partitions):
        commits = browser.committed({*siblings, *partitions})
    # Looked up after the commits, so that a commit past the end can only mean a shortened log.
    logs = browser.spans(partitions)
    described = [read_metadata(commit.metadata) for commit in commits.values()]
    seen_at_start = sum(partition.topic == topic for partition in first_ends or ())
    initial_partitions = max(
        (each.initial_partitions for each in described if each), default=seen_at_start
    )

    points = []
    for at in sorted(partitions):
        start, end = logs[at].start, logs[at].stop
        blank = StartPoint(at, start, end, start, len(siblings), initial_partitions)
        if at in commits:
            points.append(_resume(blank, commits[at], history))
        else:
            # A partition that is younger than the group has no history: all of it is news.
            alerts_from = (
                first_ends.get(at, 0) if first_ends and at.number < initial_partitions else 0
            )
            alerts_from = min(max(alerts_from, blank.beginning), blank.end)
            points.append(blank._replace(alerts_from=alerts_from, is_first=True))
    return points


def _resume(blank: StartPoint, commit: Commit, history: int) -> StartPoint:
    metadata = read_metadata(commit.metadata)
    if commit.offset <= blank.end:
        skipped = max(blank.beginning - commit.offset, 0)
        return blank._replace(
            alerts_from=commit.offset + skipped, metadata=metadata, skipped=skipped
        )
    if metadata is None:
        return blank._replace(alerts_from=blank.end)
    alerts_from = history_start(blank.beginning, blank.end, history, blank.siblings)
    log.warning(
        "%s ends at offset %d, before the committed %d: it was truncated or made anew; "
        "scoring it from offset %d",
        blank.partition, blank.end, commit.offset, alerts_from,
    )  # fmt: skip
    return blank._replace(alerts_from=alerts_from)
