"""What each thread is in the middle of: recording, training, tracing, a device scope."""

from __future__ import annotations

import threading
from typing import Any


class ThreadState:
    """The scopes that are open in one thread."""

    __slots__ = (
        "blocks",
        "capture",
        "casts",
        "devices",
        "in_block",
        "is_writing",
        "mesh",
        "np_semantics",
        "observers",
        "on_host",
        "queues",
        "random_stream",
        "recording",
        "training",
        "turn",
    )

    def __init__(self) -> None:
        self.recording = False
        self.training = False
        self.capture: Any = None  # the Capture of the block that is being traced
        self.in_block = False  # whether a block's forward is running
        self.is_writing = False  # whether an operator with ``out=`` holds the lock for writes
        self.on_host = False  # whether operators run at once, in NumPy wherever they can
        self.mesh: Any = None  # that of the sharded block whose forward is running
        self.turn = 0  # counts recordings, which tells one batch's SyncBatchNorm from the next's
        self.devices: list[Any] = []  # open ``with device:`` scopes, innermost last
        self.queues: dict[Any, Any] = {}  # pending work, by physical device
        self.random_stream: Any = None  # replaces the devices' streams, for loader workers
        self.observers: tuple[Any, ...] = ()  # the debugging tools that see each call
        self.blocks: list[Any] = []  # those that are running, for the observers
        self.casts: Any = None  # replaces the process-wide policy of mixed precision
        self.np_semantics: Any = None  # replaces the process-wide ``set_np`` flags


class _Thread(threading.local):
    def __init__(self) -> None:
        self.state = ThreadState()


thread = _Thread()


class process:
    """What holds in every thread."""

    # Mixed precision: a hashable ``casts(op, inputs, attrs)`` that gives the inputs to use.
    casts: Any = None
    # Once a mesh spans workers: what ``apply`` first asks about each call, as it does ``widening``.
    on_job_mesh: Any = None
    widens = False  # whether any bfloat16 value has ever stood for one in float32


class scope:
    """Set fields of this thread's state for the length of a ``with`` block."""

    __slots__ = ("_fields", "_saved")

    def __init__(self, **fields: Any) -> None:
        self._fields = fields

    def __enter__(self) -> None:
        state = thread.state
        self._saved = [(name, getattr(state, name)) for name in self._fields]
        for name, value in self._fields.items():
            setattr(state, name, value)

    def __exit__(self, *exception: object) -> None:
        state = thread.state
        for name, value in self._saved:
            setattr(state, name, value)


def untraced() -> scope:
    """Step outside any trace and recording, to make arrays that outlive them."""
    return scope(capture=None, recording=False)


def on_host() -> scope:
    """Run operators at once and compile nothing that NumPy can do, as loaders need."""
    return scope(on_host=True)
