"""`python -m tests.kafka.slow run ...`: the real command, with a detector of 7 ms an event."""

import time

from stream_outliers.cli.main import main
from stream_outliers.engine.engine import Engine

if __name__ == "__main__":
    process = Engine.process
    Engine.process = lambda self, batch, **how: (
        time.sleep(0.007 * len(batch)) or process(self, batch, **how)
    )
    main()
