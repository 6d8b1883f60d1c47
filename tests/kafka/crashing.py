"""`python -m tests.kafka.crashing GAP run ...`: the real command, dying at one gap of a checkpoint.

The crash comes in the first checkpoint that covers an alert.
"""

import os
import sys

from stream_outliers.cli.main import main
from stream_outliers.kafka.clients.confluent.member import ConfluentMember
from stream_outliers.kafka.clients.confluent.sender import ConfluentSender
from stream_outliers.kafka.delivery.send_queue import SendQueue
from stream_outliers.kafka.partition_state import PartitionState
from stream_outliers.kafka.recovery import snapshot
from stream_outliers.kafka.recovery.commit_metadata import read_metadata
from stream_outliers.kafka.recovery.storage import Directory
from stream_outliers.kafka.recovery.store import Store

STATUS = 77

GAPS = {
    "scored, not sent": (ConfluentSender, "send", "before"),
    "delivered, not committed": (SendQueue, "_report_alert", "after"),
    "committed, no snapshot": (snapshot, "write", "before"),
    "snapshot half written": (snapshot, "write", "during"),
    "snapshot written, not named": (PartitionState, "note_snapshot", "before"),
    "snapshot named, not heard": (ConfluentMember, "_on_commit", "before"),
    "committed, not pruned": (Store, "prune", "before"),
    "pruned in part": (Directory, "_delete", "after"),
}


def arm(gap):
    kind, name, moment = GAPS[gap]
    alerts, late_snapshots = [], []
    step, post, new_name = getattr(kind, name), SendQueue.post, snapshot.new_name

    def noting_post(queue, *arguments):
        alerts.append(arguments)
        post(queue, *arguments)

    def noting_name(offset):
        made = new_name(offset)
        late_snapshots.extend([made] if alerts else [])
        return made

    def is_time(arguments):
        if name == "_on_commit":
            named = [read_metadata(place.metadata).snapshots for place in arguments[2]]
            return any(late in names for names in named for late in late_snapshots)
        return alerts if kind in (ConfluentSender, SendQueue) else late_snapshots

    def crashing(*arguments):
        if not is_time(arguments):
            return step(*arguments)
        if moment != "before":
            step(*arguments)
        if moment == "during":
            file = arguments[0]
            file.truncate(file.tell() // 2)
        os._exit(STATUS)

    SendQueue.post, snapshot.new_name = noting_post, noting_name
    setattr(kind, name, crashing)


if __name__ == "__main__":
    arm(sys.argv.pop(1))
    main()
