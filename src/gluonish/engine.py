"""A look inside the deferred engine, and its few switches."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from gluonish._core.base import stats as _stats
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.engine.program import FusionWarning
from gluonish._core.engine.queue import engine as _engine, waitall
from gluonish._core.engine.variants import RecompilationWarning
from gluonish._core.ir.call import forget_calls

__all__ = [
    "FusionWarning",
    "RecompilationWarning",
    "bulk",
    "clear_cache",
    "naive",
    "set_bulk_size",
    "stats",
]


def stats() -> dict[str, int]:
    """The engine's counters since the process began. Subtract two readings to see a stretch.

    Returns:
        ``compiles``: programs that XLA compiled. It stops growing in a healthy loop.
        ``cache_loads``: programs that came from the cache on disk instead.
        ``kernel_compiles``: CPU kernels that LLVM compiled, since they were not on disk.
        ``traces``: times that a hybridized block's Python code was traced.
        ``fused_runs``: pending graphs that ran as one compiled program.
        ``fused_failures``: those that could not, and were stepped through instead.
        ``stepwise_runs``: pending graphs that ran one operator at a time.
        ``host_ops``, ``xla_ops``: operators that ran alone, in NumPy and through XLA.
        ``collectives``: vectors that were summed or gathered over devices or workers.
        ``programs``: how many graph structures are remembered now.
        ``pending``: how many operators are waiting now.
    """
    with _engine.lock:
        pending = sum(map(len, _engine.busy_queues()))
        return {**_stats.count, "programs": len(_engine.programs), "pending": pending}


def clear_cache() -> None:
    """Finish all pending work, and forget the compiled programs and how often each has run."""
    waitall()
    with _engine.lock:
        _engine.programs.clear()
        forget_calls()


@contextlib.contextmanager
def naive() -> Iterator[None]:
    """A ``with`` block in which each operator runs at once, as ``NaiveEngine`` has it."""
    waitall()
    before, _engine.naive = _engine.naive, True
    try:
        yield
    finally:
        _engine.naive = before


_bulk_size = 0


def set_bulk_size(size: int) -> int:
    """Set MXNet's hint for grouping operators, and return the last. They are grouped regardless."""
    global _bulk_size
    before, _bulk_size = _bulk_size, int(size)
    return before


@contextlib.contextmanager
def bulk(size: int) -> Iterator[None]:
    """A ``with`` block under ``set_bulk_size(size)``."""
    before = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(before)


_publish(globals())
