"""Running one call alone, in NumPy or through an executable of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax

from gluonish._core.base import stats
from gluonish._core.engine import policy
from gluonish._core.engine.call_state import host_function, state_of
from gluonish._core.engine.executables import executable_of
from gluonish._core.ir.call import Call
from gluonish._core.runtime import allocator, backend
from gluonish._core.runtime.compiler import host_memory


def run(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    """A call's outputs for these inputs' data, from the tier that the policy chooses."""
    state = state_of(call)
    if policy.prefers_numpy(call, state.host_runs + 1):
        state.host_runs += 1
        return run_on_host(call, inputs)
    return run_on_xla(call, inputs)


def run_on_host(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    """``run``, in NumPy. The call must have a ``host_function``."""
    function = host_function(call)
    assert function is not None
    stats.count["host_ops"] += 1
    flat: list[Any] = []
    for given in inputs:
        if type(given) is tuple:
            flat += given
        elif given is not None:
            flat.append(given)
    return call.finish(function(flat))


def run_on_xla(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    """``run``, through XLA. The first run compiles."""
    if backend.is_lost:
        if backend.borrowed is None:
            raise backend.lost_error(call.label)
        return call.finish(backend.borrowed(call, inputs))
    state, device = state_of(call), call.physical.jax_device
    if state.executable is None:
        executable = executable_of(call, policy.level_for(call))
        state.executable, state.memory = executable, host_memory(executable, device.platform)
    allocator.check_room(state.memory)
    stats.count["xla_ops"] += 1
    with jax.enable_x64(True):
        outputs = state.executable(*inputs)
    if outputs:
        backend.launched(device, outputs[0])
    return call.finish(outputs)
