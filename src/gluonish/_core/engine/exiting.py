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

from gluonish._core.base.state import ThreadState, thread
from gluonish._core.engine.queue import engine

_POLLS, _PAUSE_SECONDS = 1000, 0.005
# A thread in the user's own code may be freeing a JAX array or waiting for one, or merely asleep.
_POLLS_FOR_USERS_CODE = 50
# A loader's threads wait here for work, and a job's for news of the other workers.
_WAITING = {"gluonish._core.base.threads", "gluonish._core.distributed.cluster"}


def stop_daemon_threads() -> None:
    """From now on raise SystemExit in a daemon thread that uses an array; wait until none is in XLA."""
    # Every use of an array reads this attribute, so until now the test has cost nothing.
    kind: Any = type(thread)
    kind.state = property(_state_unless_daemon, lambda local, x: vars(local).update(state=x))
    busy = [x for x in threading.enumerate() if x.daemon and x is not threading.current_thread()]
    for poll in range(_POLLS):
        if not (busy := [x for x in busy if _may_be_in_xla(x, poll < _POLLS_FOR_USERS_CODE)]):
            return
        with engine.lock:  # which a program holds while it runs, however long that takes
            engine.programs.wait_for_chores()
        time.sleep(_PAUSE_SECONDS)


def _state_unless_daemon(local: Any) -> ThreadState:
    current = threading.current_thread()
    if current.daemon and current is not threading.main_thread():
        raise SystemExit
    return vars(local)["state"]


def _may_be_in_xla(other: threading.Thread, suspects_users_code: bool) -> bool:
    if (frame := sys._current_frames().get(other.ident or 0)) is None:
        return False
    modules = [caller.f_globals.get("__name__", "") for caller, _ in traceback.walk_stack(frame)]
    engines = ("jax", "gluonish._core", "gluonish._arrays")
    if any(name.startswith(engines) and name not in _WAITING for name in modules):
        return True
    is_waiting = modules[0] in _WAITING or modules[0].partition(".")[0] in sys.stdlib_module_names
    return suspects_users_code and not is_waiting
