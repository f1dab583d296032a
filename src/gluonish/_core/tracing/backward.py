"""The backward pass: walking the tape and asking the engine for gradients."""

from __future__ import annotations

import itertools
import math
import operator
import warnings
from collections.abc import Sequence
from types import NoneType
from typing import Any

from gluonish._core.base.errors import MXNetError, users_stack_level
from gluonish._core.base.state import thread
from gluonish._core.engine.holding import is_held
from gluonish._core.engine.queue import Queue, engine
from gluonish._core.engine.stepwise.runners import RESUMING_ON_HOST, HostResiduals
from gluonish._core.engine.tape import Pullback, TapeNode, Variable, passes, release, tick
from gluonish._core.engine.value import NONE, Value
from gluonish._core.ir.call import Call, specialize, untuned
from gluonish._core.ir.derivatives import (
    ACCUMULATE,
    GRADIENTS,
    PULLBACK,
    SEED,
    ZEROS,
    resuming,
    saving,
)
from gluonish._core.ir.registry import Op
from gluonish._core.tracing import integer_gradients, retention
from gluonish._core.tracing.array import Array, current_value, wrap
from gluonish._core.tracing.dispatch import apply, conformed, invoke

_type_of, _variable_of = operator.attrgetter("type"), operator.attrgetter("variable")
_RESHAPE = Op("_reshape_seed", lambda x, *, shape: x.ravel()[: math.prod(shape)].reshape(shape))
_RETAIN = "pass retain_graph=True to the earlier backward(), or sum the losses and call it once"


def backward(heads: Sequence[Array], seeds: Sequence[Array | None], retain_graph: bool) -> None:
    """Write the heads' gradients into the buffers of the variables that they depend on."""
    state = thread.state
    recording, state.recording = state.recording, False
    try:
        found = gradients(heads, seeds, retain_graph)
        with engine.writing:
            _store(found)
    finally:
        state.recording = recording


def _store(found: dict[Variable, Array]) -> None:
    for variable, gradient in found.items():
        buffer = variable.grad
        if variable.grad_req == "add":
            gradient = invoke(ACCUMULATE, buffer, gradient)
        if buffer._value is None or gradient._value is None or buffer._variable is not None:
            gradient.copyto(buffer)  # type: ignore[attr-defined]  # a view, or stored sparse
        elif buffer._value.type is gradient._value.type:
            buffer._value = gradient._value
        else:
            buffer._write(conformed(gradient, buffer._value.type)._value)
        variable.is_fresh = True


def gradients(
    heads: Sequence[Array], seeds: Sequence[Array | None], retain_graph: bool
) -> dict[Variable, Array]:
    """The gradient of each variable that the heads depend on, as a new array.

    If this is called while recording, the gradients can be differentiated in their turn.
    """
    state = thread.state
    if state.capture is not None:
        raise MXNetError(
            "gradients cannot be taken inside the forward of a hybridized block, or a transform.",
            fix="use autograd.jacobian there, take them outside, or call hybridize(False) on the block",
        )
    sweep = _Sweep(heads, seeds)
    result = sweep.run()
    for queue in state.queues.values():
        queue.awaits_backward = False
    passes.last = tick()
    if not retain_graph:
        nodes = sweep.outputs
        release(retention.spent([x._read() for x in heads], nodes) if sweep.keeps_some else nodes)
    return result


def variables_behind(heads: Sequence[Array]) -> list[Value]:
    """The values with gradient buffers that the heads were recorded from."""
    return _Sweep(heads, [None] * len(heads))._variables


def record_custom(inputs: Sequence[Array], outputs: Sequence[Array], pullback: Pullback) -> None:
    """Put on the tape a step from ``inputs`` to new ``outputs`` whose pullback is Python code."""
    values = [current_value(x) for x in inputs]
    if thread.state.recording and any(value.is_tracked for value in values):
        TapeNode(pullback, values, [x._read() for x in outputs])


def _checked_seed(head: Array, seed: Array) -> Array:
    like = head._type
    if not isinstance(seed, Array) or seed._type.size < like.size:
        raise MXNetError(
            "a head gradient must be an array of its head's shape.",
            expected=f"shape {like.shape}",
            got=f"shape {seed._type.shape}" if isinstance(seed, Array) else type(seed).__name__,
        )
    if seed._type.size != like.size:
        message = f"a head of shape {like.shape} uses only the start of its gradient, {seed._type}"
        warnings.warn(message, stacklevel=users_stack_level())
    if seed._type.shape != like.shape:  # MXNet reads its elements in their order
        seed = invoke(_RESHAPE, seed._dense(), shape=like.shape)
    return invoke(ACCUMULATE, conformed(seed, like))  # a copy, which a variable may come to own


class _Sweep:
    """One backward pass.

    Each run of nodes that are still pending becomes a single request in their queue, to be
    differentiated when that is lowered. A node that has run already gets a pullback of its own.
    """

    def __init__(self, heads: Sequence[Array], seeds: Sequence[Array | None]) -> None:
        self._kind = Array._frontends["nd"] if heads[0]._is_sparse else type(heads[0])
        # None stands for ones, which a request makes for itself.
        self._cotangents: dict[Value, Array | None] = {}
        self._totals: dict[Value, tuple[Array, Any]] = {}  # a cotangent, and itself in float32
        self._is_held = False  # whether some cotangent waits for another device's backward pass
        for head, seed in zip(heads, seeds, strict=True):
            value = head._read()
            if not value.is_tracked:
                raise _untracked(value)
            self._add(value, None if seed is None else _checked_seed(head, seed))
        self._variables: list[Value] = []
        self._released: list[Value] = []
        self.outputs: dict[TapeNode, list[Value]] = {}  # those of each node that lead to a head
        self._has_integers = False  # whether any gradient passes through an integer array
        self.keeps_some = False  # whether some nodes may outlive this pass
        self._walk()

    def _walk(self) -> None:
        outputs, variables = self.outputs, self._variables
        values = list(self._cotangents)
        seen = set(values)
        sees_integers = False
        for value in values:  # which grows
            if value.variable is not None:
                variables.append(value)
                sees_integers |= not value.type.is_float
            node = value.node
            if node is None:
                continue
            if node.inputs is None:
                self._released.append(value)
                continue
            if not value.type.is_float:
                sees_integers = True
            if node in outputs:
                outputs[node].append(value)
            else:
                outputs[node] = [value]
                inputs = node.inputs
                if type(rule := node.rule) is Call:
                    if rule.holds_graph:
                        sees_integers |= bool(integer_gradients.entries(rule))
                        self.keeps_some |= retention.is_inlined(rule)
                    elif rule.op is PULLBACK:
                        self.keeps_some = True
                    if rule.states:
                        inputs = _without_states(rule, inputs)
                for given in inputs:
                    if given not in seen:
                        seen.add(given)
                        values.append(given)
        if self._released:
            self._check_nothing_is_missing()
        if sees_integers:
            self._has_integers = integer_gradients.are_needed(self._cotangents, outputs)

    def _check_nothing_is_missing(self) -> None:
        """A value whose node was released before it was read is a constant; after, a mistake."""
        for node in self.outputs:
            for source in (given.node for given in node.inputs):
                if source is not None and source.inputs is None and source.time > node.time:
                    raise MXNetError("an earlier backward() freed part of this graph.", fix=_RETAIN)

    def _add(self, value: Value, cotangent: Array | None) -> None:
        if value in self._cotangents:
            cotangent = self._sum(value, self._array(value, cotangent))
        if cotangent is not None and is_held(cotangent._value):
            self._is_held = True
        self._cotangents[value] = cotangent

    def _sum(self, value: Value, term: Any) -> Array:
        """The cotangent so far plus ``term``. In half precision a running total would stall."""
        so_far: Any = self._array(value, self._cotangents[value])
        if value.type.dtype.itemsize != 2 or not value.type.is_float:
            return invoke(ACCUMULATE, so_far, term)
        rounded, total = self._totals.get(value, (None, None))
        total = total if rounded is so_far else so_far.astype("float32")
        total = invoke(ACCUMULATE, total, term.astype("float32"))
        self._totals[value] = total.astype(value.type.dtype), total
        return self._totals[value][0]

    def _array(self, value: Value, cotangent: Array | None) -> Array:
        if cotangent is None:
            return invoke(SEED, like=value.type, device=value.type.device, kind=self._kind)
        return cotangent

    def run(self) -> dict[Variable, Array]:
        with engine.lock:  # another thread's read must not run the queue meanwhile
            if (queue := self._only_queue()) is not None:  # the usual step
                self._request(queue, list(self._cotangents), self._variables, self._released)
                return self._by_variable()
        nodes = sorted(self.outputs, key=lambda node: node.time)
        while nodes:
            with engine.lock:
                if (queue := self._pending_in(nodes[-1])) is not None:
                    self._request_run(queue, nodes)
                    continue
            self._pull(nodes.pop())
        return self._by_variable()

    def _only_queue(self) -> Queue | None:
        """The queue in which all the nodes are pending, if there is one."""
        queue = None
        for node, values in self.outputs.items():
            if queue is None:
                queue = self._pending_in(node)
            if queue is None or values[0].producer is not queue or type(node.rule) is not Call:
                return None
        return queue

    def _pending_in(self, node: TapeNode) -> Queue | None:
        queue = self.outputs[node][0].producer
        # A request is not itself recorded, so higher orders need the nodes' own pullbacks.
        if type(queue) is Queue and type(node.rule) is Call and not thread.state.recording:
            # Nor can it be held, since its nodes might run meanwhile; and it knows only floats.
            return None if self._is_held or self._has_integers else queue
        return None

    def _request_run(self, queue: Queue, nodes: list[TapeNode]) -> None:
        """Take the nodes pending in ``queue`` off the end of ``nodes``, as one request."""
        run: dict[TapeNode, None] = {}
        while nodes and self._pending_in(nodes[-1]) is queue:
            run[nodes.pop()] = None
        made = [value for node in run for value in self.outputs[node]]
        read = {x: None for node in run for x in node.inputs if x.node not in run}
        self._request(
            queue,
            heads=[value for value in made if value in self._cotangents],
            sources=[*(x for x in read if x.is_tracked), *(x for x in made if x.variable)],
            stops=[x for x in read if x.node is not None],
        )

    def _request(
        self, queue: Queue, heads: list[Value], sources: list[Value], stops: list[Value]
    ) -> None:
        seeds = [_dense(self._cotangents.pop(head)) for head in heads]
        sources = [x for x in sources if x.type.is_float]
        if heads and sources:
            operands = [*heads, *seeds, *sources, *stops]
            attrs = {"heads": len(heads), "sources": len(sources)}
            call = specialize(GRADIENTS, attrs, list(map(_type_of, operands)))
            found = map(wrap, itertools.repeat(self._kind), queue.add(call, operands))
            if self._cotangents:
                for source, gradient in zip(sources, found, strict=True):
                    self._add(source, gradient)
            else:
                self._cotangents.update(zip(sources, found, strict=True))

    def _pull(self, node: TapeNode) -> None:
        seeded = {}
        for value in sorted(self.outputs[node], key=lambda value: value.position):
            if value in self._cotangents and (value.type.is_float or self._has_integers):
                seeded[value.position] = self._array(value, self._cotangents[value])
                if value.variable is None:
                    del self._cotangents[value]
                    self._totals.pop(value, None)
        wrt = self._wrt(node, seeded) if self._has_integers else node.differentiable_inputs()
        if not seeded or not wrt:
            return
        if type(node.rule) is Call:
            found = self._pull_call(node, wrt, seeded)
        else:
            found = dict(enumerate(node.rule([seeded.get(i) for i in range(node.outputs)])))
        for position in wrt:
            if found.get(position) is not None:
                self._add(node.inputs[position], found[position])

    def _wrt(self, node: TapeNode, seeded: dict[int, Array]) -> tuple[int, ...]:
        """The positions of the inputs that get a gradient, integers included."""
        wrt = [i for i, x in enumerate(node.inputs) if x.is_tracked]
        if type(node.rule) is not Call:
            return tuple(wrt)
        sources = integer_gradients.sources(node.rule)
        return tuple(i for i in wrt if any(i in sources[output] for output in seeded))

    def _pull_call(
        self, node: TapeNode, wrt: tuple[int, ...], seeded: dict[int, Array]
    ) -> dict[int, Any]:
        state, call = thread.state, node.rule
        operands = [*node.inputs, *map(_dense, seeded.values())]
        is_integer = self._has_integers and integer_gradients.concern(call, seeded)
        if is_integer or state.recording or node.saved is None or node.saved[0].data is None:
            op = integer_gradients.INTEGER_PULLBACK if is_integer else PULLBACK
            if state.recording:  # kernels have no second derivatives
                call = untuned(call).at(call.line) if call.line else untuned(call)
            attrs = {"call": call, "wrt": wrt, "seeded": tuple(seeded)}
            pullback = specialize(op, attrs, [x.type for x in operands], call.device)
        else:
            residuals, wrt = node.saved
            operands.insert(0, residuals)
            if type(residuals.data) is HostResiduals:
                attrs = {"call": call, "wrt": wrt, "seeded": tuple(seeded)}
                types = [x.type for x in operands]
                pullback = specialize(RESUMING_ON_HOST, attrs, types, call.device)
            else:
                pullback = resuming(saving(call, wrt), tuple(seeded))
        outputs = apply(state, pullback, operands)
        return {i: wrap(self._kind, value) for i, value in zip(wrt, outputs, strict=True)}

    def _by_variable(self) -> dict[Variable, Array]:
        found = list(map(self._cotangents.get, self._variables))
        result: Any = dict(zip(map(_variable_of, self._variables), found, strict=True))
        if len(result) == len(found) and NoneType not in map(type, found):
            return result  # as usual, there is one gradient for each variable
        result = {}
        for value in self._variables:
            gradient = self._cotangents.get(value)
            if gradient is None:
                gradient = (
                    self._array(value, None) if value in self._cotangents else self._zeros(value)
                )
            if value.variable in result:  # it was updated between two recorded uses
                gradient = invoke(ACCUMULATE, result[value.variable], gradient)
            result[value.variable] = gradient
        return result

    def _zeros(self, value: Value) -> Array:
        return invoke(ZEROS, like=value.type, device=value.type.device, kind=self._kind)


def _without_states(call: Call, inputs: Sequence[Value]) -> Sequence[Value]:
    """A call's inputs, less its running statistics, whose gradients must not count as fresh."""
    skipped = {i for i in call.states if inputs[i].variable is not None}
    return [x for i, x in enumerate(inputs) if i not in skipped] if skipped else inputs


def _dense(cotangent: Array | None) -> Value:
    return NONE if cotangent is None else cotangent._dense()._read()


def _untracked(head: Value) -> MXNetError:
    if head.node is not None:
        return MXNetError("an earlier backward() freed this array's graph.", fix=_RETAIN)
    return MXNetError(
        "cannot differentiate an array that was not recorded from any array with a gradient.",
        fix="compute it inside `with autograd.record():`, from parameters or from arrays on which "
        "attach_grad() was called",
    )
