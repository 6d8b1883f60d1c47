"""Moving one partition's state between the engines and the store, a slice at a time.

The loop only copies slices. Checksums and files are the store thread's work.
"""

import logging
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial
from queue import Empty, Full, Queue

from stream_outliers.engine.engine import StateError
from stream_outliers.kafka.clients.interface import Partition
from stream_outliers.kafka.context import Context
from stream_outliers.kafka.reading.pipeline import Stage
from stream_outliers.kafka.recovery import snapshot
from stream_outliers.kafka.recovery.snapshot import Chunk, SnapshotError
from stream_outliers.kafka.recovery.store import Store
from stream_outliers.kafka.tasks import Task, result_of

log = logging.getLogger(__name__)

_QUEUED_CHUNKS = 4
_LONGEST_WAIT_SECONDS = 2.0  # for room in the queue, when a batch needs a key that is not saved yet
_TURN_SECONDS = 0.03
_READ_AHEAD_BYTES = 8 << 20


class _Pipe:
    """Chunks on their way to the store thread. Either end may break it."""

    def __init__(self) -> None:
        self.queue: Queue[Chunk] = Queue(_QUEUED_CHUNKS)
        self.is_complete = self.is_broken = False

    def put(self, stream: str, pieces: list[bytes | memoryview]) -> None:
        try:
            if not self.is_broken:
                self.queue.put(Chunk(stream, b"".join(pieces)), timeout=_LONGEST_WAIT_SECONDS)
        except Full:
            self.is_broken = True

    def __iter__(self) -> Iterator[Chunk]:
        while not self.is_broken:
            was_complete = self.is_complete
            try:
                yield self.queue.get(timeout=0 if was_complete else 0.005)
            except Empty:
                if was_complete:
                    return
        raise SnapshotError("the store does not keep up")


def save(context: Context, store: Store, partition: Partition, name: str) -> Task:
    """Save the state as it is at the first step, while scoring goes on. Raises SnapshotError."""
    engines, pipe = _engines(context, partition), _Pipe()

    def write() -> None:
        try:
            with store.writing(partition, name) as file:
                snapshot.write(file, snapshot.offset_of(name), fingerprints, pipe, units)
        finally:
            pipe.is_broken = True
            while not pipe.queue.empty():
                pipe.queue.get()

    fingerprints = {stream: engine.fingerprint for stream, engine in engines.items()}
    units = {
        each.stream.name: saved
        for each in context.pipelines_of(partition.topic)
        if (saved := each.reader.shown_units.save(partition.number))
    }
    writing = context.store_thread.submit(write)
    with ExitStack() as stack:
        stack.callback(setattr, pipe, "is_broken", True)
        savers = [
            stack.enter_context(closing(engine.saver(partition.number, partial(pipe.put, stream))))
            for stream, engine in engines.items()
        ]
        for saver in savers:
            while saver.left and not pipe.is_broken:
                # The keys that batches are waiting for go first.
                for _ in range(_QUEUED_CHUNKS - 1 if pipe.queue.qsize() <= 1 else 0):
                    saver.step()
                if saver.left:
                    context.pacing.hold_back()
                    yield
        if any(saver.is_spoilt for saver in savers):
            raise SnapshotError("the state was replaced meanwhile")
        pipe.is_complete = True
        yield from result_of(writing)


def restore(
    context: Context, store: Store, partition: Partition, name: str
) -> Generator[None, None, tuple[dict[str, Stage], dict[str, str]]]:
    """Returns the engines that took their state, and the units. After SnapshotError, none has."""
    engines, thread, files = _engines(context, partition), context.store_thread, ExitStack()
    loaders = {stream: engine.loader(partition.number) for stream, engine in engines.items()}

    def open_snapshot() -> snapshot.Contents:
        read = files.enter_context(store.reading(partition, name))
        return snapshot.read(read, snapshot.offset_of(name))

    def refuse(stream: str, why: object) -> None:
        loaders.pop(stream).close()
        log.warning(
            "stream %s cannot use the snapshot of %s: %s; rebuilding from the topic's history",
            stream, partition, why,
        )  # fmt: skip

    try:
        fingerprints, chunks, units = yield from result_of(thread.submit(open_snapshot))
        for stream, engine in engines.items():
            if stream not in fingerprints:
                refuse(stream, "it was taken without this stream")
            elif fingerprints[stream] != engine.fingerprint:
                refuse(stream, "it was taken with other fields or settings")
        coming = thread.submit(_read_ahead, chunks)
        while loaders and (arrived := (yield from result_of(coming))):
            coming = thread.submit(_read_ahead, chunks)
            for stream, data in arrived:
                try:
                    if stream in loaders:
                        yield from _in_turns(loaders[stream].feed(data))
                except StateError as error:
                    refuse(stream, error)
            yield
        for stream, loader in list(loaders.items()):
            try:
                loader.finish()
            except StateError as error:
                refuse(stream, error)
        return {stream: engines[stream] for stream in loaders}, units
    finally:
        for loader in loaders.values():
            loader.close()
        thread.submit(files.close)


def _engines(context: Context, partition: Partition) -> dict[str, Stage]:
    return {each.stream.name: each.engine for each in context.pipelines_of(partition.topic)}


def _read_ahead(chunks: Iterator[Chunk]) -> list[Chunk]:
    some, size = [], 0
    while size < _READ_AHEAD_BYTES and (chunk := next(chunks, None)):
        some.append(chunk)
        size += len(chunk.data)
    return some


def _in_turns(steps: Iterator[None]) -> Task:
    """A chunk of format 1 is a whole partition."""
    began = time.monotonic()
    for _ in steps:
        if time.monotonic() - began > _TURN_SECONDS:
            yield
            began = time.monotonic()
