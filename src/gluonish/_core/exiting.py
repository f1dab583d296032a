"""Letting a process exit while its daemon threads are computing.

Python kills such a thread when it next asks for the GIL, and if XLA's frames are on its stack, the
process aborts. So the threads that use arrays are asked to end first, and waited for.
"""

from __future__ import annotations

import ctypes
import sys
import threading
import time

from gluonish._core.queue import engine
from gluonish._core.state import process

_GRACE_SECONDS = 10.0


def stop_daemon_threads() -> None:
    """Raise SystemExit in each daemon thread that uses arrays, and wait until none is in XLA."""
    process.is_exiting = True
    others = [x for x in threading.enumerate() if x.daemon and x in process.threads]
    for other in others:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(other.ident or 0), ctypes.py_object(SystemExit)
        )
    if not others:
        return
    with engine.lock:  # which a program holds while it is compiled and run, however long that takes
        deadline = time.monotonic() + _GRACE_SECONDS
    while any(map(_is_computing, others)) and time.monotonic() < deadline:
        time.sleep(0.001)


def _is_computing(other: threading.Thread) -> bool:
    """One that sleeps or waits elsewhere meets the exception before it can call XLA again."""
    frame = sys._current_frames().get(other.ident or 0)
    module = frame.f_globals.get("__name__", "") if frame else ""
    return module.startswith(("jax", "gluonish.")) and module != "gluonish._core.threads"
