"""Calling an operator that a user has written in Python."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gluonish._arrays import custom_function
from gluonish._arrays.base import filled
from gluonish._arrays.custom_operator import Description, describe
from gluonish._arrays.subgraphs import signature_of
from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.base.pickling import tagged
from gluonish._core.base.state import process, thread
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import Precision
from gluonish._core.runtime.device import current_device
from gluonish._core.tracing.array import Array, default_kind
from gluonish._core.tracing.capture import UntraceableError
from gluonish._core.tracing.dispatch import deliver
from gluonish.ndarray import sparse

# What mixed precision knows these operators as.
_CUSTOM = Op("Custom", lambda *inputs: inputs, precision=Precision.FULL)


@tagged("gluonish:kept custom operators")
class KeptOperators:
    """The ``CustomOp`` objects of one bound graph, which keep their state from pass to pass."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[Any, Any]] = {}  # by position in a pass
        self._position = 0

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """One pass over the graph."""
        self._position = 0
        return _keeping(self)

    def take(self, signature: Any, create: Callable[[], Any]) -> Any:
        """The pass's next operator. Inputs of other shapes get a new one, as in MXNet."""
        position, self._position = self._position, self._position + 1
        if position not in self._kept or self._kept[position][0] != signature:
            self._kept[position] = signature, create()
        return self._kept[position][1]


class _Bound(threading.local):
    operators: KeptOperators | None = None


_bound = _Bound()


@contextlib.contextmanager
def _keeping(operators: KeptOperators | None) -> Iterator[None]:
    before, _bound.operators = _bound.operators, operators
    try:
        yield
    finally:
        _bound.operators = before


def _stypes(arrays: Sequence[Any]) -> list[str]:
    return [getattr(x, "stype", "default") for x in arrays]


class _CustomCall:
    """One call of a ``CustomOp``, in the manner of an ``autograd.Function``."""

    def __init__(
        self, description: Description, settings: Any, inputs: Sequence[Any], states: list[Any]
    ) -> None:
        shapes, *other_shapes = description.infer_shape([x.shape for x in inputs])
        dtypes, output_dtypes, _ = description.infer_type([x.dtype for x in inputs])
        names = description.arguments + description.auxiliary_states
        for name, x, shape in zip(names, [*inputs, *states], shapes + other_shapes[1], strict=True):
            if x.shape != shape:
                raise MXNetError(
                    f"{description.op_type}: bad {name}.",
                    expected=f"shape {shape}, as infer_shape says",
                    got=f"shape {x.shape}",
                )
        self._device = inputs[0].device if inputs else current_device()
        self._kind = signature_of(inputs)[0][0] if inputs else default_kind()
        stypes = description.prop.infer_storage_type(_stypes(inputs))
        self._outputs = list(map(self._zeros, other_shapes[0], output_dtypes, stypes[1]))
        self._states, self._prop = states, description.prop
        types = [dtype.type for dtype in dtypes]  # type: ignore[union-attr]
        signature = description.op_type, settings, self._device, [x.shape for x in inputs], types

        def create() -> Any:
            shapes = [list(x.shape) for x in inputs]
            return description.prop.create_operator(self._device, shapes, list(types))

        kept = _bound.operators
        self._operator = create() if kept is None else kept.take(signature, create)

    def _zeros(self, shape: Any, dtype: Any, stype: str = "default") -> Any:
        if stype != "default":
            return sparse.zeros(stype, shape, ctx=self._device, dtype=dtype)
        return filled(self._kind, shape, 0, dtype, self._device)

    def forward(self, *inputs: Any) -> list[Any]:
        self._inputs = [x.copy() for x in inputs]  # so that backward sees what forward saw
        with self._device:
            self._operator.forward(
                is_train=thread.state.training,
                req=["write"] * len(self._outputs),
                in_data=list(self._inputs),
                out_data=list(self._outputs),
                aux=list(self._states),
            )
        return self._outputs

    def backward(self, *out_grad: Any) -> list[Any]:
        groups = map(_stypes, (out_grad, self._inputs, self._outputs))
        unknown = ["undefined"] * len(self._inputs)
        stypes = self._prop.infer_storage_type_backward(*groups, unknown, _stypes(self._states))[3]
        pairs = zip(self._inputs, stypes, strict=True)
        gradients = [self._zeros(x.shape, x.dtype, stype) for x, stype in pairs]
        with self._device:
            self._operator.backward(
                req=["write"] * len(gradients),
                out_grad=list(out_grad),
                in_data=list(self._inputs),
                out_data=list(self._outputs),
                in_grad=list(gradients),
                aux=list(self._states),
            )
        return gradients


def Custom(
    *data: Any, op_type: str, out: Any = None, name: str | None = None, **kwargs: Any
) -> Any:
    """Call the operator that ``operator.register`` knows as ``op_type``.

    Args:
        *data: its arguments and then its auxiliary states, which may also be given by name.
        op_type: the registered name.
        **kwargs: they reach its ``CustomOpProp`` as text.

    Examples:
        >>> class Double(mx.operator.CustomOp):
        ...     def forward(self, is_train, req, in_data, out_data, aux):
        ...         self.assign(out_data[0], req[0], 2 * in_data[0])
        >>> @mx.operator.register("double")
        ... class DoubleProp(mx.operator.CustomOpProp):
        ...     def create_operator(self, ctx, shapes, dtypes):
        ...         return Double()
        >>> print(nd.Custom(nd.array([1, 2]), op_type="double").asnumpy())
        [2. 4.]
    """
    named = {key: kwargs.pop(key) for key in list(kwargs) if isinstance(kwargs[key], Array)}
    description = describe(op_type, kwargs)
    names = description.arguments + description.auxiliary_states
    if set(named) != set(names[len(data) :]) or len(data) > len(names):
        got = f"{len(data)} by position, and {list(named)} by name"
        raise MXNetTypeError(f"{op_type}: wrong inputs.", expected=names, got=got)
    arrays = [*data, *(named[key] for key in names[len(data) :])]
    if not all(isinstance(x, Array) for x in arrays):
        got = ", ".join(type(x).__name__ for x in arrays)
        raise MXNetTypeError(f"{op_type}: the inputs must be arrays.", got=got)
    if thread.state.capture is not None:
        # Its code may read values and keep state, so it must run on every call.
        raise UntraceableError(
            f"the custom operator {op_type} is Python code, which a graph cannot hold.",
            fix="write it with ordinary operators, or as an autograd.Function",
        )
    inputs, states = arrays[: len(description.arguments)], arrays[len(description.arguments) :]
    if casts := thread.state.casts or process.casts:
        inputs = list(casts(_CUSTOM, inputs, {}))
    call = _CustomCall(description, repr(kwargs), inputs, states)
    with _keeping(None):  # one that its code calls is no part of a bound graph
        outputs = custom_function.call(call, inputs)
    return deliver(outputs[0] if len(outputs) == 1 else outputs, out)
