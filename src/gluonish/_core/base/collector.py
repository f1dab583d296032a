"""Sparing Python's garbage collector from scanning, again and again, objects that are made to stay.

A full collection visits every object of JAX and its kin, which takes a tenth of a second. Python starts
one whenever the heap has grown, as it does during the import and while the engine meets new shapes.
"""

from __future__ import annotations

import contextlib
import gc
import mmap
import sys
from collections.abc import Iterator

_MOST_GROWTH = 256 << 20  # bytes by which memory may grow while a full collection is put off
# The latest full collection's number, and the first memory seen since.
_memory_after: dict[int, int] = {}


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A ``with`` block whose new objects are taken for old ones."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            _age_all()
            gc.enable()


def put_off_full_collection() -> None:
    """Keep the growth so far from causing a full collection, unless garbage may be piling up."""
    if sys.platform == "win32" or not gc.isenabled() or not gc.get_count()[2]:
        return
    latest, memory = gc.get_stats()[2]["collections"], _memory()
    if latest not in _memory_after:
        _memory_after.clear()
    if memory - _memory_after.setdefault(latest, memory) < _MOST_GROWTH:
        gc.collect(1)  # young garbage must not grow old
        _age_all()


def _age_all() -> None:
    """Move every object into the oldest generation unscanned, which also zeroes the counts."""
    if not gc.get_freeze_count():  # what the program has frozen must stay so
        gc.freeze()
        gc.unfreeze()


def _memory() -> int:
    """The process's bytes: now on Linux, where a child inherits its parent's peak; else at their peak."""
    if sys.platform == "linux":
        with open("/proc/self/statm", "rb") as file:
            return int(file.read().split()[1]) * mmap.PAGESIZE
    import resource  # Windows has none

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
