"""Checking gradients against finite differences, and hybridized blocks against imperative ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as onp

import gluonish.ndarray as nd
from gluonish import autograd
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
    check_choice,
)
from gluonish._core.ir.array_type import DTypeLike, as_dtype, is_float
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, adopt, default_kind
from gluonish.symbol import Symbol
from gluonish.test_utils._binding import Binder, Gradients, Values, by_name
from gluonish.test_utils._comparisons import assert_almost_equal

__all__ = [
    "check_gluon_hybridize_consistency",
    "check_numeric_gradient",
    "default_numeric_eps",
    "numeric_grad",
]


def default_numeric_eps() -> dict[onp.dtype, float]:
    """The step of finite differences for each dtype."""
    return {onp.dtype("float16"): 2**-6, onp.dtype("float32"): 2**-9, onp.dtype("float64"): 2**-14}


def check_numeric_gradient(
    sym: Symbol | Callable[..., Any],
    location: Values,
    aux_states: Values | None = None,
    numeric_eps: float | None = None,
    rtol: Any = None,
    atol: Any = None,
    grad_nodes: Values | None = None,
    use_forward_train: bool = True,
    ctx: Device | None = None,
    grad_stype_dict: Mapping[str, str] | None = None,
    dtype: DTypeLike = onp.float32,
) -> None:
    """Raise AssertionError unless gradients match central differences.

    Args:
        sym: a Symbol of one output, or a function or block of arrays with any number.
        location: its arguments, as a list or as a dict of keywords. Floats are cast to ``dtype``.
        numeric_eps: the distance between the two points of each difference.
        grad_nodes: the positions or keywords to check; by default all that hold floats.
            For a Symbol, names, or a dict from them to ``"write"``, ``"add"`` or ``"null"``.
        use_forward_train: run in training mode. Every run gets the same random draws.
        aux_states: a Symbol's auxiliary states, as a list or a dict.
        grad_stype_dict: the storage types of a Symbol's gradients that are sparse.
    """
    dtype = check_choice("dtype", as_dtype(dtype), default_numeric_eps(), MXNetAssertionError)
    step = numeric_eps or default_numeric_eps()[dtype]
    if isinstance(sym, Symbol):
        check = _SymbolCheck(Binder(sym, ctx, dtype), location, aux_states, use_forward_train)
        check.run(grad_nodes, grad_stype_dict or {}, step, rtol, atol)
        return
    if not callable(sym):
        raise MXNetTypeError("expected a Symbol, a function or a block.", got=type(sym).__name__)
    if aux_states or grad_stype_dict:
        raise UnsupportedError("aux_states and grad_stype_dict apply only to Symbols.")
    given = dict(location if isinstance(location, Mapping) else enumerate(location))
    kinds = {name: type(x) if isinstance(x, Array) else default_kind() for name, x in given.items()}
    point = {name: onp.array(x) for name, x in given.items()}
    point = {name: x.astype(dtype) if is_float(x.dtype) else x for name, x in point.items()}
    varied = grad_nodes or [name for name, x in point.items() if x.dtype == dtype]
    if not varied:
        raise MXNetTypeError("there is no floating-point argument to differentiate by.")

    def as_arrays() -> dict[Any, Any]:
        return {name: adopt(x.copy(), resolve(ctx), kinds[name]) for name, x in point.items()}

    def run(arrays: dict[Any, Any]) -> list[Any]:
        with rng.private_stream(0):
            result = sym(**arrays) if isinstance(location, Mapping) else sym(*arrays.values())
        return [x for x in nests.arrays_in(result) if is_float(x.dtype)]

    def weighted_sum() -> float:
        with autograd.pause(use_forward_train):
            pairs = zip(run(as_arrays()), weights, strict=True)
        return sum((x.asnumpy().astype(float) * weight).sum() for x, weight in pairs)

    arrays = as_arrays()
    for name in varied:
        arrays[check_choice("argument", name, arrays)].attach_grad()
    with autograd.record(use_forward_train):
        outputs = run(arrays)
    # Unequal weights, or a gradient that only has the right sum would pass.
    generator = onp.random.default_rng(0)
    weights = [onp.array(generator.uniform(0.5, 1.5, x.shape), x.dtype) for x in outputs]
    autograd.backward(outputs, [adopt(w, x.device) for w, x in zip(weights, outputs, strict=True)])

    for name in varied:
        slopes = _central_differences(weighted_sum, point[name], step)
        names = (f"the finite differences of {name!r}", "its gradient")
        assert_almost_equal(
            slopes,
            arrays[name].grad,
            1e-2 if rtol is None else rtol,
            _noise(outputs, dtype, step) if atol is None else atol,
            names,
        )


def _central_differences(f: Callable[[], float], values: onp.ndarray, step: float) -> onp.ndarray:
    """The slope of ``f``, which reads ``values``, along each of them."""
    slopes = onp.zeros(values.shape)
    for index in onp.ndindex(values.shape):
        middle = values[index]
        values[index] = middle + step / 2
        high, upper = float(values[index]), f()
        values[index] = middle - step / 2
        slopes[index] = (upper - f()) / (high - float(values[index]) or step)
        values[index] = middle
    return slopes


def _slopes(
    executor: Any, name: str, states: Mapping[str, Any], weight: Any, step: float, is_train: bool
) -> onp.ndarray:
    """The slopes of the first output's weighted sum, along the executor's argument ``name``."""
    argument, state_arrays = executor.arg_dict[name], executor.aux_dict
    values = argument.asnumpy()
    if not is_float(values.dtype):
        return onp.zeros(values.shape)

    def load() -> None:
        nd.array(values, argument.device, values.dtype).copyto(argument)
        for state, start in states.items():
            state_arrays[state][...] = start

    def weighted_sum() -> float:
        load()
        with rng.private_stream(0):
            return (executor.forward(is_train)[0].asnumpy().astype(float) * weight).sum()

    slopes = _central_differences(weighted_sum, values, step)
    load()
    return slopes


def numeric_grad(
    executor: Any,
    location: Mapping[str, Any],
    aux_states: Mapping[str, Any] | None = None,
    eps: float = 1e-4,
    use_forward_train: bool = True,
    dtype: DTypeLike = onp.float32,
) -> dict[str, onp.ndarray]:
    """The central differences of the sum of an executor's first output.

    Args:
        location: the arguments to set and to differentiate by, by name. Integers get zeros.
        aux_states: the values that the auxiliary states have before each run.
        eps: the distance between the two points of each difference.

    Returns:
        NumPy arrays of ``dtype``, by name.
    """
    for name, values in location.items():
        executor.arg_dict[name][...] = values
    return {
        name: _slopes(executor, name, aux_states or {}, 1, eps, use_forward_train).astype(dtype)
        if is_float(onp.dtype(values.dtype))
        else onp.zeros(values.shape, dtype)
        for name, values in location.items()
    }


class _SymbolCheck:
    """``check_numeric_gradient`` for a Symbol."""

    def __init__(self, binder: Binder, location: Values, aux_states: Any, is_train: bool) -> None:
        self._binder, self._is_train = binder, is_train
        self._arguments = {name: x.copy() for name, x in binder.arguments(location).items()}
        self._states = binder.arrays("aux_states", aux_states, binder.sym.list_auxiliary_states())

    def _requests(self, grad_nodes: Any) -> dict[str, str]:
        if grad_nodes is None:
            grad_nodes = [name for name, x in self._arguments.items() if is_float(x._type.dtype)]
        if not isinstance(grad_nodes, list | tuple | Mapping):
            raise MXNetValueError("bad grad_nodes.", expected="a list or a dict", got=grad_nodes)
        return by_name(grad_nodes if isinstance(grad_nodes, Mapping) else "write", [*grad_nodes])

    def run(self, grad_nodes: Any, stypes: Any, step: float, rtol: Any, atol: Any) -> None:
        binder, requests = self._binder, self._requests(grad_nodes)
        gradients = Gradients(binder, self._arguments, requests, stypes, scale=0.01)
        states = {name: x.copy() for name, x in self._states.items()}
        executor = binder.bind(self._arguments, states, gradients.arrays, requests)
        with rng.private_stream(0):
            output, *others = executor.forward(is_train=True)
        if others:
            raise MXNetError("expected a Symbol of one output.", got=binder.sym.list_outputs())
        # Unequal weights, or a gradient that only has the right sum would pass.
        weight = onp.random.default_rng(0).uniform(0.1, 1.1, output.shape).astype(output.dtype)
        executor.backward([binder.array(nd.array(weight, output.device, output.dtype))])
        found = {name: x.asnumpy() for name, x in gradients.arrays.items()}
        for name, gradient in found.items():
            slopes = None
            if requests[name] != "null":
                slopes = _slopes(executor, name, self._states, weight, step, self._is_train)
            names = (f"the finite differences of {name!r}", "its gradient")
            assert_almost_equal(gradients.expected(name, slopes), gradient, rtol, atol, names)


def _noise(outputs: Sequence[Any], dtype: onp.dtype, step: float) -> float:
    """How much rounding the outputs can move a finite difference."""
    size = onp.sqrt(sum(onp.square(x.asnumpy(), dtype=float).sum() for x in outputs))
    return float(4 * onp.finfo(dtype).eps * max(size, 1) / step + step**2)


def check_gluon_hybridize_consistency(
    net_builder: Callable[[], Any],
    data_l: Sequence[Any],
    numpy_func: Callable[..., Any] | None = None,
    test_grad: bool = True,
    rtol: float = 1e-4,
    atol: float = 1e-4,
) -> None:
    """Raise AssertionError unless a block gives the same outputs and gradients when hybridized.

    ``numpy_func``, if given, computes the expected output from the inputs in NumPy.
    """
    net = net_builder()
    net.initialize()
    net(*data_l)  # settles deferred shapes, which draws random numbers
    runs = []
    for active in (False, True):
        net.hybridize(active)
        inputs = [x.copy() for x in data_l]
        varied = [x for x in inputs if is_float(x.dtype)] if test_grad else []
        for x in varied:
            x.attach_grad()
        with rng.private_stream(0), autograd.record() if varied else autograd.pause():
            outputs = nests.arrays_in(net(*inputs))
        if varied:
            autograd.backward(outputs)
        runs.append([*outputs, *(x.grad for x in varied)])
    for imperative, hybridized in zip(*runs, strict=True):
        assert_almost_equal(imperative, hybridized, rtol, atol, ("imperative", "hybridized"))
    if numpy_func is not None:
        expected = numpy_func(*(x.asnumpy() for x in data_l))
        expected = expected if isinstance(expected, list | tuple) else [expected]
        for output, wanted in zip(outputs, expected, strict=True):
            assert_almost_equal(output, wanted, rtol, atol, ("the output", "NumPy's"))
