"""All the state of a stream within one process."""

from contextlib import closing

from msgspec import Struct

from stream_outliers.engine.engine import StateError
from stream_outliers.engine.incidents.fleet import SavedFleet
from stream_outliers.windows.local import LocalEvents, LocalWindows


class Snapshot(Struct):
    frames: list[list[memoryview]]  # of each holder, as the daemon would store them
    fleet: SavedFleet


def snapshot_of(local: LocalEvents | LocalWindows) -> Snapshot:
    frames: list[list[memoryview]] = []

    def write(pieces: list[bytes | memoryview]) -> None:
        frames[-1].append(memoryview(b"".join(pieces)))

    for holder in local.holders:
        frames.append([])
        with closing(holder.saver(0, write)) as saver:
            while saver.left:
                saver.step()
    return Snapshot(frames, local.engine.save_fleet())


def restore(local: LocalEvents | LocalWindows, snapshot: Snapshot) -> None:
    """Raises StateError."""
    if len(snapshot.frames) != len(local.holders):
        raise StateError("it is damaged: its length is wrong")
    for holder, frames in zip(local.holders, snapshot.frames, strict=True):
        with closing(holder.loader(0)) as loader:
            for frame in frames:
                for _ in loader.feed(frame):
                    pass
            loader.finish()
    local.engine.load_fleet(snapshot.fleet)
