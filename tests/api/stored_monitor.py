"""A saved monitor that every later release must load.

`python -m tests.api.stored_monitor` writes it. Once it has been released, it is never written anew.
"""

import lzma
from pathlib import Path

from stream_outliers import Monitor

PATH = Path(__file__).with_name("format_1.monitor.xz")
EVENTS = [
    {"ts": 1_800_000_000 + 60 * row, "pump": "a", "bar": 9 if row % 200 == 199 else row % 7 / 10}
    for row in range(500)
]
SAVED_AT = 200  # while the first incident is open

if __name__ == "__main__":
    monitor = Monitor(key="pump", detector="mad")
    monitor.process(EVENTS[:SAVED_AT])
    PATH.write_bytes(lzma.compress(monitor.__getstate__()))
