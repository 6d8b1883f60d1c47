"""`python -m benchmarks.daemon.timed run ...`: the real command, printing its pauses."""

import sys
import time

from stream_outliers.cli.main import main
from stream_outliers.kafka.clients.confluent.member import ConfluentMember

if __name__ == "__main__":
    poll, polled_at = ConfluentMember.poll, []

    def timed_poll(*arguments):
        if polled_at and (pause := time.monotonic() - polled_at.pop()) > 0.01:
            print(f"paused {pause}", file=sys.stderr, flush=True)
        polled = poll(*arguments)
        polled_at.append(time.monotonic())
        return polled

    ConfluentMember.poll = timed_poll
    main()
