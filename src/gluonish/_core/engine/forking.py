"""Keeping ``os.fork`` safe. The loader forks its workers, and so do libraries and users.

XLA's threads do not survive a fork, so a child that waited for them would hang. The parent finishes
its pending work first, and the child runs each operator at once in NumPy, or refuses it.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

from gluonish._core.base.jax_internals import backends_are_initialized, lowering_threads
from gluonish._core.base.state import ThreadState, thread
from gluonish._core.engine.queue import engine
from gluonish._core.runtime import backend, rng

CAN_FORK = hasattr(os, "fork")

_OPEN_FILES = "/proc/self/fd"
_held: list[Any] = []


def _before() -> None:
    _hold(engine.writing)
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
    if CAN_FORK:
        os.register_at_fork(before=_before, after_in_parent=_release, after_in_child=_in_child)


def start_child(work: Callable[[], None], name: str) -> BaseProcess:
    """Fork a helper that does ``work`` apart from its parent's signals, scopes and file positions.

    Ending it is the caller's job, also on Ctrl-C.
    """

    def run() -> None:
        gc.freeze()  # the parent's garbage is not the child's to finalize, or to copy by visiting
        engine.lock.release()
        engine.writing.release()
        thread.state = ThreadState()
        _leave_signals_to_parent()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _reopen(positions)
        _renew_standard_streams()
        work()

    # Unlike a bare fork, this renews the queues, locks and proxies of ``multiprocessing``.
    child = multiprocessing.get_context("fork").Process(target=run, name=name, daemon=True)
    parent = multiprocessing.current_process()
    # The lock keeps another thread's fork from inheriting the pipe that shows the child's end.
    with engine.writing, engine.lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* multi-?threaded")  # Python's and JAX's
        positions, is_daemon = _read_positions(), parent.daemon
        # Until the child has handlers of its own, it would run its parent's.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _group_signals())
        try:
            parent.daemon = False  # or a ``Pool``'s process could have no children
            child.start()
        finally:
            parent.daemon = is_daemon
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return child


def _group_signals() -> list[int]:
    """Those that a terminal or a scheduler sends to a whole group of processes."""
    return [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2]


def _leave_signals_to_parent() -> None:
    """The parent's handler must run once."""
    signal.set_wakeup_fd(-1)
    for number in _group_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, lambda *_: None)  # SIG_IGN would pass on to subprocesses


def _read_positions() -> dict[int, int]:
    """The position of each file that is open only for reading, where Linux lists them."""
    import fcntl  # Windows has none

    positions = {}
    for name in os.listdir(_OPEN_FILES) if os.path.isdir(_OPEN_FILES) else ():
        with contextlib.suppress(OSError):  # closed meanwhile
            is_read_only = fcntl.fcntl(int(name), fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if is_read_only and os.path.isfile(f"{_OPEN_FILES}/{name}"):
                positions[int(name)] = os.lseek(int(name), 0, os.SEEK_CUR)
    return positions


def _reopen(positions: dict[int, int]) -> None:
    """Forked processes share each file's position, so one's ``seek`` would move another's ``read``."""
    for descriptor, position in positions.items():
        with contextlib.suppress(OSError), open(f"{_OPEN_FILES}/{descriptor}", "rb", 0) as own:
            own.seek(position)
            os.dup2(own.fileno(), descriptor, os.get_inheritable(descriptor))


def _renew_standard_streams() -> None:
    """Another thread of the parent may have held their locks; and a killed child flushes nothing."""
    for name in ("stdout", "stderr"):
        if (old := getattr(sys, name)) and old is getattr(sys, f"__{name}__") and not old.closed:
            new = open(old.fileno(), "w", 1, old.encoding, old.errors, closefd=False)  # noqa: SIM115
            setattr(sys, name, new)
