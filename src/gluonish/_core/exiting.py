"""Letting a process exit while its daemon threads are computing.

Python kills such a thread when it next asks for the GIL, and if XLA's frames are on its stack, the
process aborts. So these threads are ended at their next use of an array, and waited for.
"""

from __future__ import annotations

import sys
import threading
import time
import traceback
from typing import Any

from gluonish._core.queue import engine
from gluonish._core.state import ThreadState, thread

_POLLS, _PAUSE_SECONDS = 1000, 0.005


def stop_daemon_threads() -> None:
    """From now on raise SystemExit in a daemon thread that uses an array; wait until none is in XLA."""
    # Every use of an array reads this attribute, so until now the test has cost nothing.
    kind: Any = type(thread)
    kind.state = property(_state_unless_daemon, lambda local, x: vars(local).update(state=x))
    busy = [other for other in threading.enumerate() if other.daemon]
    for _ in range(_POLLS):
        if not (busy := list(filter(_may_be_in_xla, busy))):
            return
        with (
            engine.lock
        ):  # which a program holds while it is compiled and run, however long it takes
            pass
        time.sleep(_PAUSE_SECONDS)


def _state_unless_daemon(local: Any) -> ThreadState:
    current = threading.current_thread()
    if current.daemon and current is not threading.main_thread():
        raise SystemExit
    return vars(local)["state"]


def _may_be_in_xla(other: threading.Thread) -> bool:
    frame = sys._current_frames().get(other.ident or 0)
    if frame is None or other is threading.current_thread():
        return False
    modules = {caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame)}
    # A loader's threads wait there for work, and a job's for news of the other workers.
    modules -= {"gluonish._core.threads", "gluonish._core.cluster"}
    return any(name.startswith(("jax", "gluonish._core", "gluonish._arrays")) for name in modules)
