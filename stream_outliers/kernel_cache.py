"""Where compiled kernels are kept.

numba notices a change only in a kernel's own file, so the folder is named by a hash of all the
sources that the kernel could have been built from.
"""

import gc
import hashlib
import logging
import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import STOP

import platformdirs
from numba.core import event

_PACKAGE = Path(__file__).parent
_COMMON_SOURCES = ("jit.py", "batch.py", "records.py", "detectors")
_ROOM_NEEDED = 64 << 20
_UNUSED_SECONDS = 30 * 86_400
_ALLOCATIONS_TO_COLLECT = 200_000

log = logging.getLogger(__name__)


@cache
def _root() -> Path | None:
    try:
        named = os.environ.get("NUMBA_CACHE_DIR")
        root = Path(named or platformdirs.user_cache_dir("stream-outliers"))
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=root) as probe:
            probe.write(b"writable")
        if shutil.disk_usage(root).free < _ROOM_NEEDED:
            raise OSError(f"the disk of {root} is full")
    except (OSError, RuntimeError) as error:  # the latter if the user has no home
        log.warning("kernels are compiled at every start, as they cannot be cached: %s", error)
        return None
    return root


@cache
def cache_folder(package: str) -> Path | None:
    """For the kernels of one of the top packages, such as "engine"; None if there can be none."""
    if (root := _root()) is None:
        return None
    stamp = hashlib.sha256(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    for source in (_PACKAGE / name for name in sorted({package, *_COMMON_SOURCES})):
        for path in [source] if source.is_file() else sorted(source.rglob("*.py")):
            stamp.update(path.read_bytes())
    folder = root / f"{package}-{stamp.hexdigest()[:16]}"
    with suppress(OSError):  # it may be new, or another process may be tidying too
        os.utime(folder)
    for old in root.glob(f"{package}-*"):
        with suppress(OSError):
            is_ours = re.fullmatch(rf"{package}-[0-9a-f]{{16}}", old.name) and old != folder
            if is_ours and time.time() - old.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(old)
    for path in folder.glob("*/*.nb[ic]"):  # a power cut can leave one short, which numba fails on
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 1, 0))
            if file.read() != STOP:
                path.unlink(missing_ok=True)
    return folder


class _Compiling(event.Listener):
    """Says once why the start is slow. Garbage, a tenth of the wait, is collected less often."""

    def __init__(self) -> None:
        self._announced = False
        self._thresholds: list[tuple[int, ...]] = []  # one kernel's compilation holds others'

    def on_start(self, started: event.Event) -> None:
        self._thresholds.append(gc.get_threshold())
        if started.data["dispatcher"].__module__.startswith(_PACKAGE.name):
            gc.set_threshold(_ALLOCATIONS_TO_COLLECT)
            if not self._announced:
                self._announced = True
                log.info("compiling kernels for this processor; later starts skip this")

    def on_end(self, ended: event.Event) -> None:
        gc.set_threshold(*self._thresholds.pop())


event.register("numba:compile", _Compiling())
