"""The backward pass: walking the tape and asking the engine for gradients."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from gluonish._core.array import Array, apply, conformed, current_value, invoke, wrap
from gluonish._core.call import Call, specialize
from gluonish._core.derivatives import (
    ACCUMULATE,
    GRADIENTS,
    PULLBACK,
    SEED,
    ZEROS,
    resuming,
    saving,
)
from gluonish._core.errors import MXNetError
from gluonish._core.queue import Queue, engine
from gluonish._core.state import thread
from gluonish._core.tape import Pullback, TapeNode, Variable
from gluonish._core.value import Value

_RETAIN = "pass retain_graph=True to the earlier backward(), or sum the losses and call it once"


def backward(heads: Sequence[Array], seeds: Sequence[Array | None], retain_graph: bool) -> None:
    """Write the heads' gradients into the buffers of the variables that they depend on."""
    state = thread.state
    recording, state.recording = state.recording, False
    try:
        for variable, gradient in gradients(heads, seeds, retain_graph).items():
            buffer = variable.grad
            if variable.grad_req == "add":
                gradient = invoke(ACCUMULATE, buffer, gradient)
            if buffer._value is None or gradient._value is None:
                buffer._assign(gradient)  # a view or a sparse array knows how to take it
            else:
                buffer._write(gradient._value)
            variable.is_fresh = True
    finally:
        state.recording = recording


def gradients(
    heads: Sequence[Array], seeds: Sequence[Array | None], retain_graph: bool
) -> dict[Variable, Array]:
    """The gradient of each variable that the heads depend on, as a new array.

    If this is called while recording, the gradients can be differentiated in their turn.
    """
    if thread.state.capture is not None:
        raise MXNetError(
            "gradients cannot be taken inside the forward of a hybridized block.",
            fix="take them outside it, or call hybridize(False) on this block",
        )
    sweep = _Sweep(type(heads[0]), [head._read() for head in heads])
    for head, seed in zip(heads, seeds, strict=True):
        sweep.add(head._read(), _seed_for(head, seed))
    result = sweep.run()
    if not retain_graph:
        for node in sweep.outputs:
            node.release()
    return result


def record_custom(inputs: Sequence[Array], outputs: Sequence[Array], pullback: Pullback) -> None:
    """Put on the tape a step from ``inputs`` to new ``outputs`` whose pullback is Python code."""
    values = [current_value(x) for x in inputs]
    if thread.state.recording and any(value.is_tracked for value in values):
        TapeNode(pullback, values, [x._read() for x in outputs])


def _seed_for(head: Array, seed: Array | None) -> Array:
    like = head._type
    if seed is None:
        return invoke(SEED, like=like, device=like.device, kind=type(head))
    if not isinstance(seed, Array) or seed._type.shape != like.shape:
        raise MXNetError(
            "a head gradient must be an array of its head's shape.",
            expected=f"shape {like.shape}",
            got=f"shape {seed._type.shape}" if isinstance(seed, Array) else type(seed).__name__,
        )
    return invoke(ACCUMULATE, conformed(seed, like))  # a copy, which a variable may come to own


class _Sweep:
    """One backward pass.

    Each run of nodes that are still pending becomes a single request in their queue, to be
    differentiated when that is lowered. A node that has run already gets a pullback of its own.
    """

    def __init__(self, kind: type[Array], heads: list[Value]) -> None:
        self._kind = kind
        self._cotangents: dict[Value, Array] = {}
        self._variables: list[Value] = []
        self.outputs: dict[TapeNode, list[Value]] = {}  # those of each node that lead to a head
        self._walk(heads)

    def _walk(self, heads: list[Value]) -> None:
        for head in heads:
            if not head.is_tracked:
                raise _untracked(head)
        stack = list(dict.fromkeys(heads))
        seen = set(stack)
        while stack:
            value = stack.pop()
            if value.variable is not None:
                self._variables.append(value)
            node = value.node
            if node is None or node.inputs is None:
                continue
            if node in self.outputs:
                self.outputs[node].append(value)
                continue
            self.outputs[node] = [value]
            for given in node.inputs:
                source = given.node
                if source is not None and source.inputs is None and source.time > node.time:
                    raise MXNetError("an earlier backward() freed part of this graph.", fix=_RETAIN)
                if given not in seen:
                    seen.add(given)
                    stack.append(given)

    def add(self, value: Value, cotangent: Array) -> None:
        earlier = self._cotangents.get(value)
        self._cotangents[value] = (
            cotangent if earlier is None else invoke(ACCUMULATE, earlier, cotangent)
        )

    def run(self) -> dict[Variable, Array]:
        nodes = sorted(self.outputs, key=lambda node: node.time)
        while nodes:
            with engine.lock:  # another thread's read must not run the queue in between
                queue = self._pending_in(nodes[-1])
                if queue is not None:
                    pending = []
                    while nodes and self._pending_in(nodes[-1]) is queue:
                        pending.append(nodes.pop())
                    self._request(queue, pending)
                    continue
            self._pull(nodes.pop())
        for queue in thread.state.queues.values():
            queue.awaits_backward = False
        return self._by_variable()

    def _pending_in(self, node: TapeNode) -> Queue | None:
        queue = self.outputs[node][0].producer
        # A request is not itself recorded, so higher orders need the nodes' own pullbacks.
        if type(queue) is Queue and type(node.rule) is Call and not thread.state.recording:
            return queue
        return None

    def _request(self, queue: Queue, nodes: list[TapeNode]) -> None:
        inside = set(nodes)
        made = [value for node in nodes for value in self.outputs[node]]
        heads = [value for value in made if value in self._cotangents]
        read = {x: None for node in nodes for x in node.inputs if x.node not in inside}
        sources = [x for x in read if x.type.is_float and x.is_tracked]
        sources += [x for x in made if x.variable is not None and x.type.is_float]
        stops = [x for x in read if x.node is not None and x.producer is queue]
        seeds = [self._dense(self._cotangents.pop(head)) for head in heads]
        if heads and sources:
            operands = [*heads, *seeds, *sources, *stops]
            attrs = {"heads": len(heads), "sources": len(sources)}
            call = specialize(GRADIENTS, attrs, [x.type for x in operands])
            for source, gradient in zip(sources, queue.request(call, operands), strict=True):
                self.add(source, wrap(self._kind, gradient))

    def _pull(self, node: TapeNode) -> None:
        seeded = {
            value.position: self._cotangents[value]
            if value.variable
            else self._cotangents.pop(value)
            for value in sorted(self.outputs[node], key=lambda value: value.position)
            if value in self._cotangents and value.type.is_float
        }
        wrt = node.differentiable_inputs()
        if not seeded or not wrt:
            return
        if type(node.rule) is Call:
            found = self._pull_call(node, wrt, seeded)
        else:
            found = dict(enumerate(node.rule([seeded.get(i) for i in range(node.outputs)])))
        for position in wrt:
            if found.get(position) is not None:
                self.add(node.inputs[position], found[position])

    def _pull_call(
        self, node: TapeNode, wrt: tuple[int, ...], seeded: dict[int, Array]
    ) -> dict[int, Any]:
        state, call = thread.state, node.rule
        operands = [*node.inputs, *map(self._dense, seeded.values())]
        if node.saved is None or state.recording:
            attrs = {"call": call, "wrt": wrt, "seeded": tuple(seeded)}
            pullback = specialize(PULLBACK, attrs, [x.type for x in operands], call.device)
        else:
            residuals, wrt = node.saved
            pullback = resuming(saving(call, wrt), tuple(seeded))
            operands.insert(0, residuals)
        outputs = apply(state, pullback, operands)
        return {i: wrap(self._kind, value) for i, value in zip(wrt, outputs, strict=True)}

    def _dense(self, cotangent: Array) -> Value:
        if cotangent._value is None and cotangent._view is None:
            cotangent = cotangent.tostype("default")  # type: ignore[attr-defined]
        return cotangent._read()

    def _by_variable(self) -> dict[Variable, Array]:
        result: dict[Variable, Array] = {}
        for value in self._variables:
            gradient = self._cotangents.get(value)
            if gradient is None:
                if not value.type.is_float:
                    message = (
                        f"an array of dtype {value.type.dtype} has no gradient, so it gets zeros"
                    )
                    warnings.warn(message, stacklevel=6)
                gradient = invoke(ZEROS, like=value.type, device=value.type.device, kind=self._kind)
            earlier = result.get(value.variable)
            result[value.variable] = (
                gradient if earlier is None else invoke(ACCUMULATE, earlier, gradient)
            )
        return result


def _untracked(head: Value) -> MXNetError:
    if head.node is not None:
        return MXNetError("an earlier backward() freed this array's graph.", fix=_RETAIN)
    return MXNetError(
        "cannot differentiate an array that was not recorded from any array with a gradient.",
        fix="compute it inside `with autograd.record():`, from parameters or from arrays on which "
        "attach_grad() was called",
    )
