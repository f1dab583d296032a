"""A function's graph, with the arrays that it was called on."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from gluonish._arrays.subgraphs import signature_of
from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.base.state import scope, thread
from gluonish._core.engine.value import NONE, number
from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.graph import CONSTANT, Graph, Port
from gluonish._core.ir.lowering import inline
from gluonish._core.ir.registry import Op
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, current_value, default_kind, wrap
from gluonish._core.tracing.capture import Trace
from gluonish._core.tracing.dispatch import apply
from gluonish._core.tracing.families import remember

_replays: dict[Any, Trace | None] = {}


def arrays_of(nest: Any, name: str) -> list[Any]:
    """The arrays in an argument. One of another library would be taken for a constant."""
    for leaf in nests.leaves(nest):
        if not isinstance(leaf, Array) and getattr(leaf, "ndim", 0) > 0:
            fix = "convert it with np.array(x)"
            raise MXNetTypeError(f"{name} is not one of our arrays.", got=type(leaf), fix=fix)
    return nests.arrays_in(nest)


class Traced:
    """What ``function(*args, **kwargs)`` does.

    Args:
        seen_as: from an array's position among the arguments' and its type, the type that the
            function sees.
        recording: whether the graph marks where gradients flow.

    Attributes:
        inputs: the arrays of the arguments, and then those from outside that the function reads.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        recording: bool,
        seen_as: Callable[[int, ArrayType], ArrayType] = lambda position, given: given,
    ) -> None:
        state = thread.state
        if state.capture is not None and state.capture.sizes is not None:
            state.capture.sizes.escape()  # the calls that are made here hold others, of one shape
        arrays: list[Any] = []
        structure = nests.flatten((tuple(args), kwargs), arrays)
        if any(x._is_sparse for x in arrays):
            raise MXNetTypeError("a transform takes dense arrays.", fix='call tostype("default")')

        def run(*placeholders: Array) -> Any:
            args, kwargs = nests.unflatten(structure, iter(placeholders))
            return function(*args, **kwargs)

        signature = [(type(x), seen_as(i, x._type)) for i, x in enumerate(arrays)]
        with scope(recording=recording, in_block=True):
            self._trace = trace = Trace(run, signature)
        if trace.would_miss_writes(arrays):
            raise MXNetError("the function writes to an array that it also gets in another way.")
        self.inputs: list[Any] = [*arrays, *trace.closure]
        self.draws, self.device = trace.captured.draws, trace._call.device
        self.kind = type(arrays[0]) if arrays else default_kind()

    @functools.cached_property
    def graph(self) -> Graph:
        return inline(self._trace.captured.graph)

    @property
    def results(self) -> Sequence[Port]:
        """The ports of what it returns."""
        return self.graph.outputs[: len(self.graph.outputs) - len(self._trace.writes)]

    @property
    def writes(self) -> dict[int, Port]:
        """The new value of each input that it writes, by that input's position."""
        return dict(zip(self._trace.writes, self.graph.outputs[len(self.results) :], strict=True))

    def transformed(
        self, transform: Callable[..., Any], *settings: Hashable, given: Sequence[Any] = ()
    ) -> Any:
        """``transform(self, *settings, *given)``, replayed if the same has been asked for before.

        What is new is not traced whole, so a number that keeps changing stays an input of its calls.
        """
        trace, inputs, state = self._trace, [*self.inputs, *given], thread.state
        (code, constants, outputs), signature = trace.captured.code, signature_of(inputs)
        graph = tuple(code), repr(constants), tuple(outputs), trace.writes, tuple(trace._kinds)
        key = transform, settings, state.recording, trace._structure, graph, *signature
        if not all(isinstance(x, Hashable) for x in nests.leaves(trace._structure)):
            return transform(self, *settings, *given)
        if key not in _replays or state.observers or not inputs:
            remember(_replays, key, _replays.get(key))
            return transform(self, *settings, *given)

        def run(*placeholders: Array) -> Any:
            own = copy.copy(self)
            own.inputs = list(placeholders[: len(self.inputs)])
            return transform(own, *settings, *placeholders[len(self.inputs) :])

        replay = _replays[key] = _replays.get(key) or Trace(run, signature)
        return replay(*inputs)

    def call(
        self, op: Op, operands: Sequence[Any], recorded: bool = True, /, **attrs: Any
    ) -> list[Any]:
        """``invoke`` that keeps to the dtypes at hand, under mixed precision too, and gives a list."""
        types = [_value(x).type for x in operands]
        return self.apply(specialize(op, attrs, types, self.device), operands, recorded)

    def apply(self, call: Call, operands: Sequence[Any], recorded: bool = True) -> list[Any]:
        """All outputs of a call on arrays and numbers. It is recorded only if that is on."""
        state = thread.state
        with scope(recording=state.recording and recorded):
            return [wrap(self.kind, x) for x in apply(state, call, list(map(_value, operands)))]

    def evaluate(self, inputs: Sequence[Any], execute: Callable[..., Any]) -> dict[Port, Any]:
        """The array or number at each port, with ``execute(node, operands)`` giving a node's."""
        values = dict(zip(self.graph.inputs, inputs, strict=True))
        for node in self.graph.nodes:
            if node.op is CONSTANT:
                values[Port(node)] = node.attrs["value"]
            else:
                outputs = execute(node, [values[port] for port in node.inputs])
                values.update(zip(node.outputs, outputs, strict=True))
        return values

    def returned(self, items: Sequence[Any]) -> Any:
        """What the function returned, with one of these in the place of each array."""
        return nests.unflatten(self._trace._structure, iter(items))

    def as_result(self, position: int, x: Any) -> Any:
        """A new array of the class that the function gave there."""
        return wrap(self._trace._kinds[position], x.copy()._read())


def _value(x: Any) -> Any:
    return current_value(x) if isinstance(x, Array) else NONE if x is None else number(x)
