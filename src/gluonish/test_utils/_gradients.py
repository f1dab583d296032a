"""Checking gradients against finite differences, and hybridized blocks against imperative ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as onp

from gluonish import autograd
from gluonish._core.base.errors import MXNetTypeError, UnsupportedError, check_choice
from gluonish._core.ir.array_type import DTypeLike, as_dtype, is_float
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, adopt, default_kind
from gluonish.test_utils._comparisons import assert_almost_equal

__all__ = ["check_gluon_hybridize_consistency", "check_numeric_gradient", "default_numeric_eps"]


def default_numeric_eps() -> dict[onp.dtype, float]:
    """The step of finite differences for each dtype."""
    return {onp.dtype("float16"): 2**-6, onp.dtype("float32"): 2**-9, onp.dtype("float64"): 2**-14}


def check_numeric_gradient(
    sym: Callable[..., Any],
    location: Sequence[Any] | Mapping[str, Any],
    aux_states: None = None,
    numeric_eps: float | None = None,
    rtol: Any = None,
    atol: Any = None,
    grad_nodes: Sequence[Any] | None = None,
    use_forward_train: bool = True,
    ctx: Device | None = None,
    grad_stype_dict: None = None,
    dtype: DTypeLike = onp.float32,
) -> None:
    """Raise AssertionError unless a function's gradients match its central differences.

    Args:
        sym: a function or block that takes arrays and returns any number of them.
        location: its arguments, as a list or as a dict of keywords. Floats are cast to ``dtype``.
        numeric_eps: the distance between the two points of each difference.
        grad_nodes: the positions or keywords to check; by default all that hold floats.
        use_forward_train: run in training mode. Every run gets the same random draws.
        aux_states, grad_stype_dict: for symbols only.
    """
    if not callable(sym):
        raise MXNetTypeError("expected a function or a block.", got=type(sym).__name__)
    if aux_states or grad_stype_dict:
        raise UnsupportedError("aux_states and grad_stype_dict apply only to symbols.")
    dtype = check_choice("dtype", as_dtype(dtype), default_numeric_eps())
    step = numeric_eps or default_numeric_eps()[dtype]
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
        values, slopes = point[name], onp.zeros(point[name].shape)
        for index in onp.ndindex(values.shape):
            middle = values[index]
            values[index] = middle + step / 2
            high, upper = float(values[index]), weighted_sum()
            values[index] = middle - step / 2
            slopes[index] = (upper - weighted_sum()) / (high - float(values[index]))
            values[index] = middle
        names = (f"the finite differences of {name!r}", "its gradient")
        assert_almost_equal(
            slopes,
            arrays[name].grad,
            1e-2 if rtol is None else rtol,
            _noise(outputs, dtype, step) if atol is None else atol,
            names,
        )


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
