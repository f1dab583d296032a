"""Tracing users' functions into the subgraphs of one operator, and calling that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.call import Call
from gluonish._core.ir.registry import Op
from gluonish._core.runtime.device import Device, physical
from gluonish._core.tracing import integer_gradients
from gluonish._core.tracing.array import Array, wrap
from gluonish._core.tracing.capture import Trace, UntraceableError
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.control_flow import Subgraph

Signature = Sequence[tuple[type[Array], ArrayType]]


def signature_of(arrays: Sequence[Array]) -> Signature:
    """The class and the type of each array, or of its dense form."""
    return [(Array._frontends["nd"] if x._is_sparse else type(x), x._type) for x in arrays]


def _check_differentiable(body: Call) -> None:
    """Leave it to Python to loop or branch if a float's gradient passes through integers."""
    if any(body.inputs[i].is_float for i in integer_gradients.entries(body)):
        raise UntraceableError(
            "a gradient cannot pass through integers inside a compiled loop or branch.",
            fix="detach() the array before converting it, or keep it in floats",
        )


class Subgraphs:
    """Functions traced for one operator, with the arrays from outside that any of them uses."""

    def __init__(self, device: Device) -> None:
        self.closure: list[Array] = []
        self.parts: list[Subgraph] = []
        self._device = device
        self._slots: dict[int, int] = {}

    def trace(self, function: Callable[..., list[Any]], signature: Signature) -> Signature:
        """Add ``function``, which takes and returns flat arrays, and tell what it returns."""
        outer = thread.state.capture
        returned: list[tuple[type[Array], ArrayType]] = []

        def body(*arrays: Array) -> list[Any]:
            if outer is not None:  # blocks called here keep their paths
                inner = thread.state.capture
                inner.paths, inner.scope = outer.paths, outer.scope
            results = function(*arrays)
            returned.extend(signature_of(results))
            return results

        with self._device:
            trace = Trace(body, signature)
        for array in trace.closure:
            if id(array) not in self._slots:
                self._slots[id(array)] = len(self.closure)
                self.closure.append(array)
        slots = [self._slots[id(array)] for array in trace.closure]
        platform = physical(self._device).platform
        self.parts.append(Subgraph(trace.captured, len(signature), slots, platform))
        if outer is not None and thread.state.recording:
            _check_differentiable(self.parts[-1].as_call(self._device))
        return returned

    def call(
        self, op: Op, arguments: Sequence[Array], returned: Signature, **attrs: Any
    ) -> list[Any]:
        """Apply ``op`` to the arguments and the closure; its results get the ``returned`` classes."""
        attrs.update(subgraphs=tuple(self.parts), arguments=len(arguments))
        results = invoke(op, *arguments, *self.closure, device=self._device, kind=Array, **attrs)
        results = results if isinstance(results, list) else [results]
        pairs = zip(returned, results, strict=True)
        return [wrap(kind, result._value) for (kind, _), result in pairs]
