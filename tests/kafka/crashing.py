"""`python -m tests.kafka.crashing GAP run ...`: the real command, dying at one gap of a checkpoint.

The crash comes in the first checkpoint that covers an alert.
"""

import os
import sys

from stream_outliers.cli.main import main
from stream_outliers.kafka.clients.confluent.member import ConfluentMember
from stream_outliers.kafka.clients.confluent.sender import ConfluentSender
from stream_outliers.kafka.delivery.send_queue import SendQueue
from stream_outliers.kafka.recovery.commit_metadata import read_metadata
from stream_outliers.kafka.recovery.store import DirectoryStore

STATUS = 77

GAPS = {
    "scored, not sent": (ConfluentSender, "send", "before"),
    "delivered, not committed": (SendQueue, "_report_alert", "after"),
    "committed, no snapshot": (DirectoryStore, "_write", "before"),
    "snapshot half written": (DirectoryStore, "_write", "during"),
    "snapshot written, not named": (DirectoryStore, "_write", "after"),
    "snapshot named, not heard": (ConfluentMember, "_on_commit", "before"),
    "committed, not pruned": (DirectoryStore, "prune", "before"),
    "pruned in part": (DirectoryStore, "_delete", "after"),
}


def arm(gap):
    kind, name, moment = GAPS[gap]
    alerts, late_snapshots = [], []
    step, post, write = getattr(kind, name), SendQueue.post, DirectoryStore.write

    def noting_post(send_queue, *arguments):
        alerts.append(arguments)
        post(send_queue, *arguments)

    def noting_write(store, partition, snapshot, pieces):
        if alerts:
            late_snapshots.append(snapshot)
        write(store, partition, snapshot, pieces)

    def is_time(arguments):
        if name == "_on_commit":
            named = [read_metadata(place.metadata).snapshots for place in arguments[1]]
            return any(snapshot in names for names in named for snapshot in late_snapshots)
        return late_snapshots if kind is DirectoryStore else alerts

    def crashing(self, *arguments):
        if not is_time(arguments):
            return step(self, *arguments)
        if moment == "during":
            whole = b"".join(arguments[1])
            step(self, arguments[0], [whole[: len(whole) // 2]])
        elif moment == "after":
            step(self, *arguments)
        os._exit(STATUS)

    SendQueue.post, DirectoryStore.write = noting_post, noting_write
    setattr(kind, name, crashing)


if __name__ == "__main__":
    arm(sys.argv.pop(1))
    main()
