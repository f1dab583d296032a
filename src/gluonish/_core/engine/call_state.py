"""What the engine keeps for each call: the code that runs it alone, and how often it has run."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from gluonish._core.engine import host
from gluonish._core.ir.call import Call, memoized


@dataclasses.dataclass(slots=True)
class CallState:
    """A call's history in this process.

    Attributes:
        host_runs: how often it has run in NumPy.
        times_fused: how many fused programs hold it.
        executable: XLA's code for it alone, once that has been compiled.
        memory: the bytes that a run of ``executable`` takes on the host.
    """

    host_runs: int = 0
    times_fused: int = 0
    executable: Callable[..., Any] | None = None
    memory: int = 0


@memoized
def state_of(call: Call) -> CallState:
    """The state of a call, which lives as long as the call does."""
    return CallState()


@memoized
def host_function(call: Call) -> host.HostFunction | None:
    """A call in NumPy, if it is on the CPU and every primitive in it has a rule."""
    return host.translate(call.checked_jaxpr) if call.physical.platform == "cpu" else None
