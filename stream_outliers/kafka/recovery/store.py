"""One group's saved state on one cluster, as GROUP/TOPIC@CLUSTER/PARTITION/NAME."""

from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from typing import IO

import msgspec

from stream_outliers.kafka.clients.interface import Commit, Partition
from stream_outliers.kafka.recovery.snapshot import SUFFIX, Read, time_of
from stream_outliers.kafka.recovery.start_points import EarlierRun
from stream_outliers.kafka.recovery.storage import Storage, folder_name

_COMMIT = "commit.json"


class Store:
    """Failures raise SnapshotError. Release 0.1 kept its snapshots without `@CLUSTER`."""

    def __init__(self, storage: Storage, group: str, cluster: str) -> None:
        self._storage, self._group = storage, folder_name(group)
        self._cluster = "@" + folder_name(cluster)

    def writing(self, partition: Partition, name: str) -> AbstractContextManager[IO[bytes]]:
        return self._storage.writing(self._folder(partition) + name)

    def reading(self, partition: Partition, name: str) -> AbstractContextManager[Read]:
        released = self._folder(partition, released=True) + name
        return self._storage.reading(self._folder(partition) + name, released)

    def copy_commit(self, partition: Partition, commit: Commit) -> None:
        """Kafka forgets a group's commits when they expire, or when their topic is deleted."""
        with self.writing(partition, _COMMIT) as file:
            file.write(msgspec.json.encode(commit))

    def earlier_run(self, partitions: Collection[Partition]) -> EarlierRun:
        found: dict[Partition, Commit | None] = {}
        for at in partitions:
            if _COMMIT in self._storage.names(self._folder(at)):
                found[at] = None
                with self.reading(at, _COMMIT) as read, suppress(msgspec.DecodeError):
                    found[at] = msgspec.json.decode(read(None), type=Commit)
            elif self._storage.names(self._folder(at, released=True)):
                found[at] = None
        return found

    def prune(
        self, partition: Partition, keep: Collection[str], inherited: Collection[str]
    ) -> None:
        """Delete what is older than `keep`: later ones may be a successor's.

        Of the files of release 0.1, only the `inherited` are known to be this cluster's.
        """
        folder, oldest = self._folder(partition), min(map(time_of, keep))
        for name in self._storage.names(folder):
            is_spent = SUFFIX in name and (name < max(keep) or time_of(name) < oldest)
            if is_spent and name not in keep:
                self._storage.delete(folder + name)
        for name in set(inherited).difference(keep):
            self._storage.delete(self._folder(partition, released=True) + name)

    def _folder(self, partition: Partition, released: bool = False) -> str:
        cluster = "" if released else self._cluster
        return f"{self._group}/{partition.topic}{cluster}/{partition.number}/"
