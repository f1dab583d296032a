"""Tracing Python code once for arrays of any size.

The code sees symbolic sizes (``ir/sizes.py``), and each of its calls is also made for the sizes at hand,
which gives the types that follow. For other shapes those calls are made again, without the code. If
the guards hold for the sizes that come out, the graph is the one that the code would have made.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import ArrayType, array_type
from gluonish._core.ir.call import Call, intercepted, specialize
from gluonish._core.ir.graph import CONSTANT, Graph, Port, constant, placeholder
from gluonish._core.ir.lowering import Captured
from gluonish._core.ir.registry import Attrs, Op
from gluonish._core.ir.sizes import Guards, Size
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.capture import Trace

Signature = Sequence[tuple[type[Array], ArrayType]]


class AnySizeTrace:
    """A trace from which those for other shapes are made.

    Args:
        trace: traces the code for a signature.
        signature: the shapes to begin with.

    Raises:
        Exception: whatever the code raises if it cannot take symbolic sizes.
    """

    def __init__(self, trace: Callable[[Signature], Trace], signature: Signature) -> None:
        self._guards = Guards(are_for_jax=False)
        self._twins: dict[ArrayType, ArrayType] = {}  # the symbolic type for each one at hand
        self._calls: dict[Any, Call] = {}  # the symbolic ones, in order
        self._actual = _Calls()  # and those at hand
        self._arguments = [self._twin(given) for _, given in signature]
        with intercepted(self._specialize):
            self._trace = trace([(kind, self._twins[given]) for kind, given in signature])
        self._guards.require_all_seen()
        self._check(self._trace.captured, set(self._calls.values()))

    def _check(self, captured: Captured, symbolic: set[Call]) -> None:
        for call in {instruction[0] for instruction in captured.code[0]}:
            if call.at("") in symbolic:
                for graph in call.graphs:
                    self._check(graph, symbolic)
            elif _is_symbolic((*call.inputs, *call.outputs)):
                raise NotImplementedError(f"{call.label} is made for one shape")

    def _twin(self, given: ArrayType) -> ArrayType:
        if given not in self._twins:
            shape = tuple(map(self._guards.symbol, given.shape))
            self._twins[given] = ArrayType(shape, given.dtype, given.device) if shape else given
        return self._twins[given]

    def _specialize(
        self, op: Op, attrs: Attrs, inputs: Sequence[ArrayType], device: Device | None
    ) -> Call | None:
        """The symbolic call, or None if nothing in it is symbolic."""
        if not ("subgraphs" in attrs or _is_symbolic((*inputs, *attrs.values()))):
            self._guards.check_hidden(attrs)
            return None
        fixed: Attrs = {name: _resolved(value, _at_hand) for name, value in attrs.items()}
        self._guards.check_hidden(fixed)
        at_hand = functools.partial(_resolved, number=_at_hand)
        fixed = _rebuilt(fixed, self._actual, at_hand)
        with intercepted(None):
            actual = specialize(op, fixed, at_hand(tuple(inputs)), device)
        if actual.captured is not None:  # which has been traced with symbols of its own
            self._guards.escape()
        key = device, actual, *inputs, repr(_resolved(tuple(attrs.values()), _formula, _shape_only))
        if key not in self._calls:
            call = self._calls[key] = copy.copy(actual)
            call.attrs, call.operands, call.facts, call._by_line = attrs, tuple(inputs), {}, {}
            call.outputs = tuple(map(self._twin, actual.outputs))
            if actual.holds_graph:  # a loop draws once for each step
                call.graphs = [part.captured for part in attrs["subgraphs"]]
                call.draws = op.draws(attrs)
            self._actual[call] = actual
        return self._calls[key]

    def for_signature(self, signature: Signature) -> Trace | None:
        """The trace for these shapes, or None if the code might do something else for them."""
        sizes = _Sizes(self._guards)
        calls = _Calls()
        try:
            if not sizes.bind(self._arguments, [given for _, given in signature]):
                return None
            for (device, *_), call in self._calls.items():
                attrs: Attrs = {name: sizes.resolved(value) for name, value in call.attrs.items()}
                attrs = _rebuilt(attrs, calls, sizes.resolved) if call.graphs else attrs
                made = specialize(call.op, attrs, sizes.resolved(call.operands), device)
                draws = sizes.resolved(call.draws)
                if made.draws != draws or not sizes.bind(call.outputs, made.outputs):
                    return None
                calls[call] = made
            if not self._guards.hold_for(sizes.values):
                return None
        except (MXNetError, ArithmeticError):  # tracing the code gives the error its place
            return None
        captured = _Instance(self._trace.captured, calls, sizes.resolved)
        return self._trace.with_graph(captured, sizes.resolved)


class _Calls(dict[Call, Call]):
    """The call that takes the place of each symbolic one, on the same line. Any other stays."""

    def __missing__(self, call: Call) -> Call:
        return self[call.at("")].at(call.line) if call.line else call


def _rebuilt(attrs: Attrs, calls: _Calls, resolved: Callable[[Any], Any]) -> Attrs:
    """The attributes of a loop or a branch, with these calls and sizes in its subgraphs."""
    parts = [
        dataclasses.replace(part, captured=_Instance(part.captured, calls, resolved))
        for part in attrs.get("subgraphs", ())
    ]
    return {**attrs, "subgraphs": tuple(parts)} if parts else attrs


class _Instance(Captured):
    """A symbolic graph with these calls and sizes. Its nodes are made only if it comes to be fused."""

    def __init__(self, general: Captured, calls: _Calls, resolved: Callable[[Any], Any]) -> None:
        self._general, self._calls, self._resolved = general, calls, resolved
        self.draws, self.writes, self.owner = resolved(general.draws), general.writes, general.owner
        code, constants, outputs = general.code
        own = [(calls[instruction[0]], *instruction[1:]) for instruction in code]
        vars(self).update(
            code=(own, resolved(constants), outputs),
            outputs=resolved(general.outputs),
            states=general.states,
        )

    @functools.cached_property
    def inputs(self) -> list[ArrayType]:
        return self._resolved(self._general.inputs)

    @functools.cached_property
    def graph(self) -> Graph:  # type: ignore[override]
        general, resolved = self._general.graph, self._resolved
        made = {port.node: placeholder(resolved(port.type)).node for port in general.inputs}
        for node in general.nodes:
            call = node.call
            if call.op is CONSTANT:
                made[node] = constant(
                    resolved(call.attrs["value"]), call.outputs[0], call.device
                ).node
            else:
                inputs = [Port(made[source], position) for source, position in node.inputs]
                made[node] = node.with_call(self._calls[call], inputs)
        ends = general.inputs, general.outputs
        return Graph(*([Port(made[node], position) for node, position in x] for x in ends))


class _Sizes:
    """The values of a trace's symbols, as far as they have been worked out."""

    def __init__(self, guards: Guards) -> None:
        self.values: dict[str, int] = {}
        self._guards = guards
        self._types: dict[ArrayType, ArrayType] = {}

    def bind(self, symbolic: Sequence[ArrayType], actual: Sequence[ArrayType]) -> bool:
        """Learn what these types are, and say whether that agrees with what is known."""
        if len(symbolic) != len(actual):
            return False
        for twin, given in zip(symbolic, actual, strict=True):
            if twin.dtype != given.dtype or len(twin.shape) != len(given.shape):
                return False
            if self._types.setdefault(twin, given) is not given:
                return False
            self.values.update(zip(map(_formula, twin.shape), given.shape, strict=True))
        return True

    def resolved(self, x: Any) -> Any:
        """``x`` with numbers for its symbols."""
        return _resolved(x, self._number, self._type)

    def _number(self, size: Size) -> Any:
        return self._guards.evaluate(size.formula, self.values)

    def _type(self, given: ArrayType, shape: Callable[[], Any]) -> ArrayType:
        return self._types.get(given) or _retyped(given, shape)


def _is_symbolic(x: Any) -> bool:
    if type(x) is ArrayType:
        x = x.shape
    return isinstance(x, Size) or (isinstance(x, tuple | list) and any(map(_is_symbolic, x)))


def _retyped(given: ArrayType, shape: Callable[[], Any]) -> ArrayType:
    return array_type(shape(), given.dtype, given.device) if _is_symbolic(given) else given


def _resolved(x: Any, number: Callable[[Size], Any], retyped: Callable[..., Any] = _retyped) -> Any:
    """A nest of tuples and types, with each size replaced."""
    kind = type(x)
    if isinstance(x, Size):
        return number(x)
    if kind is ArrayType:
        return retyped(x, lambda: _resolved(x.shape, number))
    if isinstance(x, tuple | list):
        return getattr(kind, "_make", kind)([_resolved(item, number, retyped) for item in x])
    return x


def _shape_only(given: ArrayType, shape: Callable[[], Any]) -> Any:
    return shape()


def _at_hand(size: Size) -> Any:
    return size.value


def _formula(size: Size) -> str:
    return size.formula
