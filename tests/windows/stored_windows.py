"""Saved monitors of windows and of peers, which every later release must load.

`python -m tests.windows.stored_windows` writes them. Once released, they are never written anew.
No trained detector judges their fields, and their events are not random.
"""

import lzma
from pathlib import Path

from stream_outliers import Monitor
from tests.windows.streams import HOUR, MINUTE, at, between

SAVED_AT = at(3, 12.5)  # within a window, and while the first fault lasts
FIRST_FAULT, SECOND_FAULT = at(3, 10), at(3, 16)


def _is_faulty(key, time):
    return key < 2 and between(time, (FIRST_FAULT, SECOND_FAULT)[key], 4 - 2 * key)


def _orders(time):
    """One a minute for each shop, of which every twentieth fails."""
    result = "failed" if time // MINUTE % 20 == 0 else "paid"
    return [
        {"ts": time, "id": f"k{k}", "result": result} for k in range(3) if not _is_faulty(k, time)
    ]


def _readings(time):
    if time % (10 * MINUTE):
        return []
    step, common = time // (10 * MINUTE), 50 + time // HOUR % 5
    loads = [common + k + step * (k + 1) % 7 / 10 - 30 * _is_faulty(k, time) for k in range(6)]
    return [{"ts": time, "id": f"k{k}", "site": "north", "load": x} for k, x in enumerate(loads)]


CASES = {
    "windows": (_orders, {"every": "1h", "share": "result=failed"}),
    "peers": (_readings, {"peers": "site", "detector": "mad"}),
}


def path_of(case):
    return Path(__file__).with_name(f"{case}_1.monitor.xz")


def events_of(case, start, stop):
    return [each for time in range(int(start), int(stop), MINUTE) for each in CASES[case][0](time)]


if __name__ == "__main__":
    for case, (_, settings) in CASES.items():
        monitor = Monitor(key="id", **settings)
        monitor.process(events_of(case, at(0), SAVED_AT))
        path_of(case).write_bytes(lzma.compress(monitor.__getstate__()))
