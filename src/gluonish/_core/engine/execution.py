"""Running one call alone, by its routine on the host or through an executable of its own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base import stats, tuning
from gluonish._core.engine import policy
from gluonish._core.engine.call_state import numpy_routine, routine_of, state_of
from gluonish._core.engine.executables import executable_of
from gluonish._core.ir.call import Call
from gluonish._core.runtime import allocator, backend
from gluonish._core.runtime.compiler import host_memory

_AS_THEY_ARE = {np.ndarray, float, int, bool, type(None)}


def run(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    """A call's outputs for these inputs' data, from the tier that the policy chooses."""
    state = state_of(call)
    if policy.prefers_host(call, state.host_runs + 1):
        state.host_runs += 1
        return run_on_host(call, inputs)
    return run_on_xla(call, inputs)


def on_host(data: Iterable[Any]) -> list[Any]:
    """Values' data, with JAX's arrays seen as NumPy's. Nothing is copied."""
    return [
        x if type(x) in _AS_THEY_ARE or not isinstance(x, jax.Array) else np.asarray(x)
        for x in data
    ]


def run_on_host(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    """``run``, by the call's routine, which it must have. With tuning off, NumPy's comes first."""
    routine = (not tuning.is_tuned() and not call.block and numpy_routine(call)) or routine_of(call)
    arguments = on_host(inputs)
    assert routine is not None
    stats.count["host_ops"] += 1
    with np.errstate(all="ignore"):
        return routine.on_copies().run(*arguments)


def run_on_xla(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
    """``run``, through XLA. The first run compiles."""
    if backend.is_lost:
        if backend.borrowed is None:
            raise backend.lost_error(call.label)
        return call.finish(backend.borrowed(call, inputs))
    state, device = state_of(call), call.physical.jax_device
    executable = state.executable or compile_alone(call)
    allocator.check_room(state.memory)
    stats.count["xla_ops"] += 1
    with jax.enable_x64(True):
        outputs = executable(*inputs)
    if outputs:
        backend.launched(device, outputs[0])
    return call.finish(outputs)


def compile_alone(call: Call) -> Any:
    """Give a call its executable, and return that."""
    state, device = state_of(call), call.physical.jax_device
    executable = executable_of(call, policy.level_for(call))
    state.memory, state.executable = host_memory(executable, device.platform), executable
    return executable
