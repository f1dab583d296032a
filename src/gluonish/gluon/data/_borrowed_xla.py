"""XLA for a worker that was forked after it started: the parent runs what NumPy has no rule for."""

from __future__ import annotations

import dataclasses
import functools
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.jax_internals import renew_lowering_threads
from gluonish._core.base.threads import ThreadPool
from gluonish._core.engine.queue import engine
from gluonish._core.ir.call import Call, untuned
from gluonish._core.runtime import backend
from gluonish._core.runtime.compiler import OptLevel, compile_for
from gluonish._core.runtime.device import CPU, physical

_PROGRAMS_KEPT = 512


def borrow(ask_parent: Callable[[bytes, list[np.ndarray]], Any]) -> None:
    """From now on, send this process's work for XLA to ``ask_parent``, which has ``run`` do it."""
    if not backend.is_lost:  # it may start an XLA of its own, which must leave the GPUs alone
        jax.config.update("jax_platforms", "cpu")
        return

    renew_lowering_threads()
    new_thread = ThreadPool(1)  # each old one remembers the pool that was lost

    @functools.lru_cache(_PROGRAMS_KEPT)
    def program(call: Call) -> bytes:
        return new_thread.submit(_exported, untuned(call)).result()

    def run_in_parent(call: Call, inputs: Sequence[Any]) -> Sequence[Any]:
        if call.physical.platform != "cpu":
            raise _refusal(f"{call.label} on {call.device}")
        return ask_parent(program(call), list(map(np.asarray, jax.tree.leaves(inputs))))

    backend.borrowed = run_in_parent
    jax.monitoring.register_scalar_listener(_refuse_to_compile)


def _refusal(work: str) -> MXNetError:
    return MXNetError(
        f"{work} cannot run in a loader's worker process.",
        fix="make samples on the CPU with gluonish or NumPy, or pass thread_pool=True",
    )


def _refuse_to_compile(event: str, value: float, **details: Any) -> None:
    """JAX would wait for ever for the threads that compile."""
    if event.endswith("/backend_compile_duration"):
        raise _refusal("JAX code of your own")


def _exported(call: Call) -> bytes:
    """The call as StableHLO. The parent may not know its operator, nor could that be pickled."""
    abstract, structure = jax.tree.flatten([given.abstract() for given in call.inputs])
    flat = jax.jit(lambda *leaves: call.stage_alone(*jax.tree.unflatten(structure, leaves)))
    with jax.enable_x64(True), backend.tracing():
        exported = jax.export.export(flat, platforms=["cpu"])(*abstract)
    return pickle.dumps(dataclasses.replace(exported, _get_vjp=None))


@functools.lru_cache(_PROGRAMS_KEPT)
def _compiled(program: bytes) -> tuple[Callable[..., Any], list[Any]]:
    exported = pickle.loads(program)
    abstract = [jax.ShapeDtypeStruct(given.shape, given.dtype) for given in exported.in_avals]
    device = physical(CPU).jax_device
    return compile_for(device, exported.call, abstract, level=OptLevel.QUICK), abstract


def run(program: bytes, inputs: list[np.ndarray]) -> Any:
    """The results of a worker's call, in NumPy."""
    with engine.lock:  # workers ask for the same programs at the same time
        compiled, abstract = _compiled(program)
    arguments = [np.asarray(x, given.dtype) for x, given in zip(inputs, abstract, strict=True)]
    with jax.enable_x64(True):
        return jax.tree.map(np.asarray, compiled(*arguments))
