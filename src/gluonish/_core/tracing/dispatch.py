"""``invoke``, through which every operator is called on arrays, recorded and handed to the engine."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import jax
import numpy as np

from gluonish._core.base.dialect import default_float
from gluonish._core.base.errors import MXNetError, MXNetTypeError, users_line
from gluonish._core.base.state import ThreadState, process, scope, thread
from gluonish._core.engine.prepacking import packed
from gluonish._core.engine.queue import Queue, engine
from gluonish._core.engine.submission import SubnormalError, submit
from gluonish._core.engine.tape import TapeNode
from gluonish._core.engine.value import NONE, Value, number
from gluonish._core.ir.array_type import ArrayType, as_dtype
from gluonish._core.ir.call import Call, key_type, specialize
from gluonish._core.ir.graph import Node
from gluonish._core.ir.lowering import IDENTITY, opened_block
from gluonish._core.ir.registry import Op
from gluonish._core.ir.schedule import Schedule
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import Device, current_device
from gluonish._core.tracing import widening
from gluonish._core.tracing.array import A, Array, adopt, default_kind, marked, wrap

_value_of = operator.attrgetter("_value")


def invoke(
    op: Op,
    /,
    *inputs: Any,
    out: Any = None,
    device: Device | None = None,
    kind: type[Any] | None = None,
    **attrs: Any,
) -> Any:
    """Apply an operator to arrays, numbers and Nones; give an array, or a list if it has several.

    The results are on ``device`` and of class ``kind``, by default those of the first array.
    With ``out``, they are written there. Inputs that the operator updates are rebound.
    """
    state = thread.state
    if out is not None and not state.is_writing:
        with engine.writing, scope(is_writing=True):  # since ``out`` may be an input
            return invoke(op, *inputs, out=out, device=device, kind=kind, **attrs)
    if state.capture is not None:
        inputs = tuple(map(state.capture.localize, inputs))
    if casts := state.casts or process.casts:
        inputs = casts(op, inputs, attrs)
    values, types = [], []
    first = None
    for x in inputs:
        if isinstance(x, Array):
            value = x._value
            if value is None:
                if x._view is None:
                    return x._intercept(op, inputs, dict(attrs, out=out, device=device))
                value = x._view.read(x)
            if first is None:
                first = x
        elif x is None:
            value = NONE
        elif (value := number(x)) is None:
            if hasattr(x, "_intercept"):
                return x._intercept(op, inputs, dict(attrs, out=out, device=device))
            return invoke(
                op, *_converted(inputs, device), out=out, device=device, kind=kind, **attrs
            )
        values.append(value)
        types.append(value.type)
    if first is None:
        device, kind = device or current_device(), kind or default_kind()
    elif kind is None:
        kind = first.__class__
    if op.modal:
        attrs.setdefault("training", state.training)

    call = specialize(op, attrs, types, device)
    outputs = apply_to(state, call, inputs, values) if call.writes else apply(state, call, values)
    results = wrap(kind, outputs[0]) if call.is_bare else list(map(wrap, repeat(kind), outputs))
    return results if out is None else deliver(results, out)


def apply(state: ThreadState, call: Call, values: list[Value]) -> list[Value]:
    """Submit a call on values, giving it a key if it draws and a tape node if it is recorded."""
    if call.draws and len(values) < len(call.inputs):
        values.append(_next_key(state, call))
    if process.on_job_mesh and (found := process.on_job_mesh(state, call, values)) is not None:
        return found  # type: ignore[no-any-return]
    if state.observers:
        return _apply_observed(state, call, values)
    if process.widens and (found := widening.in_float32(apply, state, call, values)) is not None:
        return found
    if call.op.prepacks and state.capture is None and not (state.recording or state.mesh):
        return list(packed(call, [None if x is NONE else x for x in values]))
    if call.needs_line:
        call = call.at(users_line())
    recorded = False
    if state.recording:
        for value in values:
            if value.variable is not None or (value.node is not None and value.node.inputs):
                recorded = True
                break
    try:
        outputs = submit(state, call, values, recorded)
    except SubnormalError:
        return _apply_one_by_one(state, call, values)
    if recorded and call.results:
        node = TapeNode(call, values, outputs[: call.results] if call.writes else outputs)
        if call.op.keeps_residuals and type(queue := outputs[0].producer) is Queue:
            queue.keep_residuals(node, outputs[0])
    return outputs


def _apply_observed(state: ThreadState, call: Call, values: list[Value]) -> list[Value]:
    observers, is_traced = state.observers, state.capture is not None
    if call.captured is not None and not is_traced:
        return _apply_one_by_one(state, call, values)
    with scope(observers=()):
        for observer in observers:
            call = observer.placed(call)
        outputs = apply(state, call, values)
        for observer in () if is_traced else observers:
            observer.saw(call, values, outputs)
    return outputs


def _apply_one_by_one(state: ThreadState, block: Call, values: list[Value]) -> list[Value]:
    """A block's calls: for observers, or so that only those with subnormal numbers leave XLA."""
    recording = state.recording

    def execute(node: Node, arguments: list[Any]) -> list[Value]:
        operands = [x if type(x) is Value else number(x) or NONE for x in arguments]
        with scope(recording=recording and node.recorded):
            return apply(state, node.call, operands)

    return Schedule(opened_block(block)).run(values, execute)


def apply_to(
    state: ThreadState, call: Call, inputs: Sequence[Any], values: list[Value]
) -> list[Value]:
    """``apply`` a call that updates some of its arrays: rebind those, and give its results."""
    with engine.writing:
        for position in call.writes:  # another thread may have written it meanwhile
            values[position] = inputs[position]._read()
        return write_back(call, inputs, apply(state, call, values))


class Update:
    """An operator that only writes, bound to its dense arrays, for calling again and again.

    It spares an optimizer's step the work of ``invoke`` on each of its many arrays.
    """

    def __init__(self, op: Op, inputs: Sequence[Array], **attrs: Any) -> None:
        self._inputs = list(inputs)
        self._call = specialize(op, attrs, [x._type for x in inputs])
        self._has_views = any(x._view is not None for x in inputs)

    def __call__(self, first: Array) -> None:
        """Apply the operator, with an array of the same type in place of its first input."""
        state, inputs, call = thread.state, self._inputs, self._call
        inputs[0] = first
        if self._has_views or state.capture is not None:
            invoke(call.op, *inputs, **call.attrs)
        else:
            with engine.writing:
                write_back(call, inputs, apply(state, call, list(map(_value_of, inputs))))


def write_back(call: Call, inputs: Sequence[Any], outputs: list[Value]) -> list[Value]:
    """Rebind the inputs that a call updates, and return its other outputs."""
    for position, value in zip(call.writes, outputs[call.results :], strict=True):
        target = inputs[position]
        if target._view is None:
            target._value = marked(value, target._variable)
        else:
            target._view.write(target, value)
    return outputs[: call.results]


def _next_key(state: ThreadState, call: Call) -> Value:
    if state.capture is not None:
        return state.capture.next_key(call)
    return Value(key_type(call.device), rng.stream(call.device).take(call.draws))


def _converted(inputs: Sequence[Any], device: Device | None) -> list[Any]:
    """The inputs, with lists and other libraries' arrays made into arrays beside the others."""
    first = next((x for x in inputs if isinstance(x, Array)), None)
    kind = Array._frontends["np"] if first is None else type(first)
    device = device or (None if first is None else first._type.device)

    def convert(x: Any) -> Any:
        if x is None or isinstance(x, Array) or hasattr(x, "_intercept") or number(x) is not None:
            return x
        if isinstance(x, jax.Array):
            return adopt(x, device, kind)
        if isinstance(x, list | tuple | range):
            return adopt(np.array(x, default_float()), device, kind)
        if not hasattr(x, "__array__"):
            raise MXNetTypeError("an operand must be an array or a number.", got=type(x).__name__)
        data = np.asarray(x)
        return adopt(np.array(data, as_dtype(data.dtype)), device, kind)

    return [convert(x) for x in inputs]


CAST = Op("_cast", lambda x, *, dtype: x.astype(jax.dtypes.canonicalize_dtype(dtype)))


def cast_for_amp(x: A, dtype: np.dtype, op: Op = CAST) -> A:
    """A cast that mixed precision makes, which on the CPU need not round (see ``widening``)."""
    if thread.state.capture is not None:
        x = thread.state.capture.localize(x)
    value = x._read()
    wide = widening.source_of(value) or value
    if wide is not value and dtype in (widening.FLOAT32, value.type.dtype):
        return wrap(type(x), wide if dtype == widening.FLOAT32 else value)
    y = invoke(op, x, dtype=dtype)
    widening.link(y._value, wide)
    return y  # type: ignore[no-any-return]


def deliver(results: Any, out: Any) -> Any:
    """Write a temporary array, or a list of them, into a user's ``out=``, and return that."""
    if out is None:
        return results
    sources = results if isinstance(results, list) else [results]
    targets = out if isinstance(out, list | tuple) else [out]
    if len(targets) != len(sources) or not all(isinstance(x, Array) for x in targets):
        raise MXNetTypeError("bad out=.", expected=f"{len(sources)} array(s)", got=repr(type(out)))
    for source, target in zip(sources, targets, strict=True):
        target._assign(conformed(source, target._type))
    return targets[0] if len(targets) == 1 else out


def conformed(source: A, wanted: ArrayType) -> A:
    """``source`` in the dtype and on the device of an array that it is to be written into."""
    if source._type is wanted:
        return source
    if source._type.shape != wanted.shape:
        raise MXNetError(
            "the result does not fit the array that it is written to.",
            expected=f"shape {wanted.shape}",
            got=f"shape {source._type.shape}",
        )
    if source._type.physical is not wanted.physical:
        source = source.to_device(wanted.device)  # type: ignore[attr-defined]
    return invoke(CAST, source, dtype=wanted.dtype, device=wanted.device)


def twin(value: Value) -> Value:
    """Another value with the same contents, and no link to the tape."""
    state = thread.state
    if value.data is None or value.is_lent or state.capture is not None:
        recording, state.recording = state.recording, False
        try:
            return submit(state, specialize(IDENTITY, {}, [value.type]), [value], False)[0]
        finally:
            state.recording = recording
    return value.alias()
