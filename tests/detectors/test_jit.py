"""Compiling kernels, and their cache in real processes."""

import os
import resource
import subprocess
import sys

from numba.core import event

from stream_outliers.jit import kernel_with

SCRIPT = """
import logging, numpy
logging.basicConfig(level="INFO")
from stream_outliers.detectors.sorted_window import count_below
assert count_below(numpy.arange(5.0), 2.5) == 3
"""


def log_of(cache, prelude=""):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", prelude + SCRIPT]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stderr


def test_only_a_real_compilation_is_announced_and_damage_is_repaired(tmp_path):
    assert log_of(tmp_path).count("compiling") == 1
    assert log_of(tmp_path) == ""
    for index in tmp_path.rglob("*.nbi"):
        index.write_bytes(index.read_bytes()[:5])
    assert "compiling" in log_of(tmp_path)
    assert log_of(tmp_path) == ""


def test_compiling_leaves_the_garbage_collector_as_it_was(tmp_path):
    watch = "import atexit, gc, sys; gc.set_threshold(601, 7, 9)\n"
    watch += "atexit.register(lambda: print(gc.get_threshold(), file=sys.stderr))"
    log = log_of(tmp_path, watch)
    assert "compiling" in log
    assert log.endswith("(601, 7, 9)\n")


def test_deep_calls_map_no_new_stack_while_compiling():
    def descend(depth):
        return depth and descend(depth - 1)

    page_faults = []

    class Descending(event.Listener):
        def on_start(self, started):
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            for _ in range(1000):
                descend(500)
            page_faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)

        def on_end(self, ended):
            pass

    with event.install_listener("numba:compile", Descending()):
        assert kernel_with(cache=False)(lambda: 1)() == 1
    assert page_faults[0] < 1000


def test_a_cache_that_cannot_be_made_is_a_warning(tmp_path):
    (tmp_path / "file").touch()
    assert log_of(tmp_path / "file" / "cache").count("cannot be cached") == 1


def test_a_cache_that_cannot_be_filled_is_a_warning(tmp_path):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert log_of(tmp_path, no_room).count("cannot be cached") == 1


def test_only_our_own_long_unused_folders_are_removed(tmp_path):
    log_of(tmp_path)
    (used,) = tmp_path.iterdir()
    stale, recent = (tmp_path / f"detectors-{digit * 16}" for digit in "01")
    foreign = [tmp_path / "detectors-notes", tmp_path / f"other-{'0' * 16}"]
    for folder in stale, recent, *foreign:
        (folder / "inner").mkdir(parents=True)
    for folder in used, stale, *foreign:
        os.utime(folder, (0, 0))
    assert log_of(tmp_path) == ""
    assert set(tmp_path.iterdir()) == {used, recent, *foreign}
    assert used.stat().st_mtime > 0
