"""Where a call goes: into a trace, into a queue, straight to work, or on hold."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import jax
import numpy as np

from gluonish._core.base import tuning
from gluonish._core.base.errors import MXNetError
from gluonish._core.base.state import ThreadState, thread
from gluonish._core.engine import execution
from gluonish._core.engine.holding import Held, HeldInputError, is_held
from gluonish._core.engine.policy import prefers_host_unqueued, skips_queue
from gluonish._core.engine.queue import Queue, UrgentError, engine
from gluonish._core.engine.spmd import run_on_mesh
from gluonish._core.engine.value import Failure, Value
from gluonish._core.ir.call import Call
from gluonish._core.ir.subnormals import holds_subnormals
from gluonish._core.runtime.mesh import meshes_of

_AS_IT_IS = contextlib.nullcontext()


class SubnormalError(Exception):
    """Tells ``apply`` that XLA must not be given a block as it is. Users never see it."""


def submit(state: ThreadState, call: Call, inputs: Sequence[Value], recorded: bool) -> list[Value]:
    """Send a call where this thread's calls go: to a trace, straight to work, or to a queue."""
    if state.capture is not None:
        return state.capture.add(call, inputs)
    if engine.naive or state.on_host:
        if not state.on_host and any(map(is_held, inputs)):
            return _hold(call, inputs, recorded)
        return _run_at_once(call, inputs, state.on_host)
    try:
        queue = state.queues[call.physical]
    except KeyError:
        queue = state.queues[call.physical] = Queue(call.physical)
    if queue.room <= 0:
        queue.make_room()
    if not (queue.code or state.recording) and skips_queue(call) and inputs[0].producer is None:
        return _run_at_once(call, inputs, on_host=True)
    is_ready = True
    try:
        if not (call.holds_subnormals and queue.flushes_subnormals):
            return queue.add(call, inputs, recorded)
    except HeldInputError:
        is_ready = False
    except UrgentError:
        pass
    if is_ready and not any(map(is_held, inputs)):
        return _run_at_once(call, inputs, on_host=False)
    return _hold(call, inputs, recorded)


def _hold(call: Call, inputs: Sequence[Value], recorded: bool) -> list[Value]:
    """Placeholders for a call's outputs. It is submitted when its inputs are no longer held."""

    def release() -> list[Value]:
        try:
            return submit(thread.state, call, inputs, recorded)
        except MXNetError as error:
            # An input has failed. What the call would update stays as it is.
            failed = [Value(given, None, Failure(error)) for given in call.outputs[: call.results]]
            return failed + [_unchanged(inputs[position]) for position in call.writes]

    if not call.results:  # an optimizer's update, whose caller must hear of the missing gradient
        for value in filter(is_held, inputs):
            value.compute()
    with engine.lock:
        leader = next((x.producer for x in inputs if type(x.producer) is Held), None)
        if leader is None:  # another thread has supplied them meanwhile
            return submit(thread.state, call, inputs, recorded)
        held = leader.follower()
        outputs = list(map(held.output, call.outputs))
        held.after(inputs, release)
    return outputs


def _unchanged(value: Value) -> Value:
    if type(value.producer) is Failure:
        return Value(value.type, None, value.producer)
    value.compute()
    return value.alias()


def _run_at_once(call: Call, inputs: Sequence[Value], on_host: bool) -> list[Value]:
    is_delicate, reads_lent, arguments = call.holds_subnormals, False, []
    for value in inputs:
        is_delicate |= value.is_subnormal
        reads_lent |= value.is_lent
        arguments.append(value.data if value.producer is None else value.compute())
    if is_delicate := is_delicate and call.physical.platform == "cpu":
        if call.captured is not None:
            raise SubnormalError  # for ``apply``, which takes the block apart
        on_host = True
    uses_host, mesh = prefers_host_unqueued(call, on_host), thread.state.mesh
    try:
        gathers = uses_host and on_host and not (mesh and mesh.spans_workers)
        if not gathers and meshes_of(arguments):
            results = run_on_mesh(call, arguments)
        else:
            run = execution.run_on_host if uses_host else execution.run_on_xla
            # Kernels flush subnormal numbers, as XLA does.
            with tuning.plain() if is_delicate else _AS_IT_IS:
                results = run(call, arguments)
        if reads_lent:  # a result must not be a view of memory that may change
            results = [x.copy() if type(x) is np.ndarray else x for x in results]
            jax.block_until_ready(results)
        elif engine.naive and not uses_host:
            jax.block_until_ready(results)
    except jax.errors.JaxRuntimeError as error:
        raise Failure(error).error from error
    outputs = list(map(Value, call.outputs, results))
    for value in outputs if is_delicate else ():
        value.is_subnormal = holds_subnormals(value.data)
    return outputs
