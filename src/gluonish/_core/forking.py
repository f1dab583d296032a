"""Keeping ``os.fork`` safe. Libraries and users fork loader processes of their own.

XLA's threads do not survive a fork, so a child that waited for them would hang. The parent finishes
its pending work first, and the child runs each operator at once in NumPy, or refuses it.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
import threading
from typing import Any

from gluonish._core import backend, rng
from gluonish._core.jax_internals import backends_are_initialized, lowering_threads
from gluonish._core.queue import engine

_held: list[Any] = []


def _before() -> None:
    _hold(engine.lock)
    if backends_are_initialized() and not backend.is_lost:
        for queue in engine.busy_queues():
            queue.run()  # a failure stays with its arrays, and is raised when they are read
        with contextlib.suppress(Exception):
            backend.wait_for_all()
    _hold(rng.lock)


def _hold(lock: Any) -> None:
    lock.acquire()
    _held.append(lock)


def _release() -> None:
    held, _held[:] = _held[::-1], []
    for lock in held:
        lock.release()


def _in_child() -> None:
    _release()
    if sys.version_info < (3, 12):
        _unlock_cached_properties()
    if backends_are_initialized():
        backend.abandon()
        engine.naive = True
        # Freeing the pool at exit would join threads that the child does not have, and crash.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(lowering_threads()))


def _unlock_cached_properties() -> None:
    """Python 3.11 gives each a lock, which a loader thread of the parent may have been holding."""
    for name, module in list(sys.modules.items()):
        if name.startswith("gluonish."):
            for owner in [value for value in vars(module).values() if isinstance(value, type)]:
                for member in vars(owner).values():
                    if type(member) is functools.cached_property:
                        member.lock = threading.RLock()  # type: ignore[attr-defined]


def guard() -> None:
    """Have every fork of this process call the hooks above."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before, after_in_parent=_release, after_in_child=_in_child)
