"""Running Symbols, and checking their outputs and gradients."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as onp

import gluonish.ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError, check_choice
from gluonish._core.ir.array_type import BFLOAT16, DTypeLike, is_float
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing.array import Array
from gluonish.symbol import Symbol
from gluonish.test_utils._binding import Binder, Gradients, Values, by_name
from gluonish.test_utils._comparisons import assert_almost_equal

__all__ = [
    "check_consistency",
    "check_speed",
    "check_symbolic_backward",
    "check_symbolic_forward",
    "same_symbol_structure",
    "simple_forward",
]


def simple_forward(
    sym: Symbol, ctx: Device | None = None, is_train: bool = False, **inputs: Any
) -> Any:
    """A Symbol's output in NumPy, or a list if it has several, for the arguments given by name."""
    binder = Binder(sym, ctx, onp.float32)
    outputs = binder.bind(binder.arguments(inputs), None).forward(is_train)
    return outputs[0].asnumpy() if len(outputs) == 1 else [x.asnumpy() for x in outputs]


def check_symbolic_forward(
    sym: Symbol,
    location: Values,
    expected: Values,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Values | None = None,
    ctx: Device | None = None,
    equal_nan: bool = False,
    dtype: DTypeLike = onp.float32,
) -> list[Any]:
    """Raise AssertionError unless a Symbol gives the expected outputs in inference.

    Args:
        location, expected, aux_states: lists in the Symbol's order, or dicts by name.
        dtype: what NumPy's inputs are cast to; ``"asnumpy"`` leaves them as they are.

    Returns:
        The outputs.
    """
    binder = Binder(sym, ctx, dtype)
    outputs = binder.bind(binder.arguments(location), aux_states).forward(is_train=False)
    names = sym.list_outputs()
    if isinstance(expected, Mapping):
        expected = [expected[name] for name in names]
    for name, wanted, output in zip(names, expected, outputs, strict=False):
        assert_almost_equal(wanted, output, rtol, atol, ("expected", name), equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Symbol,
    location: Values,
    out_grads: Values | None,
    expected: Values,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Values | None = None,
    grad_req: str | Values = "write",
    ctx: Device | None = None,
    grad_stypes: Mapping[str, str] | None = None,
    equal_nan: bool = False,
    dtype: DTypeLike = onp.float32,
) -> dict[str, Any]:
    """Raise AssertionError unless a Symbol's gradients are written, added or spared as expected.

    Args:
        location, out_grads, expected, aux_states: lists in the Symbol's order, or dicts by name.
        grad_req: ``"write"``, ``"add"`` or ``"null"``, for all arguments or for each.
        grad_stypes: the storage types of the gradients that are sparse.
        dtype: what NumPy's inputs are cast to; ``"asnumpy"`` leaves them as they are.

    Returns:
        The arrays of the expected gradients, by name.
    """
    binder, names = Binder(sym, ctx, dtype), sym.list_arguments()
    arguments, expected = binder.arguments(location), by_name(expected, names)
    requests = {name: by_name(grad_req, names).get(name, "null") for name in expected}
    gradients = Gradients(binder, arguments, requests, grad_stypes or {}, scale=1)
    executor = binder.bind(arguments, aux_states, gradients.arrays, requests)
    outputs = executor.forward(is_train=True)
    if isinstance(out_grads, Mapping):
        out_grads = [out_grads[name] for name in sym.list_outputs()]
    if isinstance(out_grads, Array | onp.ndarray):
        raise MXNetAssertionError("out_grads is one array.", fix="put it in a list")
    if out_grads is not None:
        out_grads = [
            head if isinstance(head, Array) else binder.array(head).astype(output.dtype)
            for head, output in zip(out_grads, outputs, strict=False)
        ]
    executor.backward(out_grads)
    for name, wanted in expected.items():
        wanted = gradients.expected(
            name, wanted.asnumpy() if hasattr(wanted, "asnumpy") else wanted
        )
        names_shown = ("expected", f"the gradient of {name}")
        assert_almost_equal(wanted, gradients.arrays[name], rtol, atol, names_shown, equal_nan)
    return gradients.arrays


def check_speed(
    sym: Symbol,
    location: Mapping[str, Any] | None = None,
    ctx: Device | None = None,
    N: int = 20,
    grad_req: Any = None,
    typ: str = "whole",
    **kwargs: Any,
) -> float:
    """The mean seconds of ``N`` runs of a Symbol, after one that is not counted.

    Args:
        location: the arguments by name; by default random ones, of the shapes in ``kwargs``.
        typ: ``"whole"`` for both passes, or ``"forward"`` for inference.
    """
    is_train = check_choice("typ", typ, ("whole", "forward")) == "whole"
    shapes = {name: x.shape for name, x in (location or {}).items()}
    executor = sym.simple_bind(resolve(ctx), grad_req or "write", **shapes, **kwargs)
    for name, x in executor.arg_dict.items():
        if location is None or name in location:
            x[...] = onp.random.normal(size=x.shape) if location is None else location[name]

    def run() -> None:
        outputs = executor.forward(is_train)
        if is_train:
            executor.backward(outputs)
        nd.waitall()

    run()
    start = time.perf_counter()
    for _ in range(N):
        run()
    return (time.perf_counter() - start) / N


def check_consistency(
    sym: Symbol | Sequence[Symbol],
    ctx_list: Sequence[Mapping[str, Any]],
    scale: float = 1.0,
    grad_req: Any = "write",
    arg_params: dict[str, Any] | None = None,
    aux_params: dict[str, Any] | None = None,
    rtol: Any = None,
    atol: Any = None,
    raise_on_err: bool = True,
    ground_truth: Mapping[str, Any] | None = None,
    equal_nan: bool = False,
    use_uniform: bool = False,
    rand_type: DTypeLike = onp.float64,
) -> dict[str, Any]:
    """Raise AssertionError unless devices, dtypes or Symbols agree, in inference and in training.

    Args:
        sym: one Symbol, or one for each item of ``ctx_list``, with the same names.
        ctx_list: for each run, the keywords of ``simple_bind``: ``ctx``, shapes and ``type_dict``.
        scale, use_uniform, rand_type: the spread, distribution and dtype of random arguments.
        arg_params, aux_params: values by name. What is drawn for the others is added to them.
        raise_on_err: if False, differences are only logged.
        ground_truth: outputs and gradients by name; by default those of the most precise run.

    Returns:
        The ground truth.
    """
    symbols = [sym] * len(ctx_list) if isinstance(sym, Symbol) else list(sym)
    names = {(*x.list_arguments(), "", *x.list_outputs()) for x in symbols}
    if len(ctx_list) < 2 or len(symbols) != len(ctx_list) or len(names) != 1:
        raise MXNetAssertionError(
            "nothing to compare.",
            expected="two or more settings, for Symbols with the same arguments and outputs",
            got=f"{len(ctx_list)} settings, and {len(symbols)} Symbols with {sorted(names)}",
        )
    executors = [
        x.simple_bind(grad_req=grad_req, **settings)
        for x, settings in zip(symbols, ctx_list, strict=True)
    ]
    arguments = {} if arg_params is None else arg_params
    states = {} if aux_params is None else aux_params
    for name, x in sorted(executors[0].arg_dict.items()):
        if name not in arguments:
            arguments[name] = _random(x.shape, scale, use_uniform).astype(rand_type)
    for executor in executors:
        for name, x in executor.arg_dict.items():
            x[...] = arguments[name]
        for name, x in executor.aux_dict.items():
            x[...] = states.setdefault(name, 0)
    best = max(executors, key=lambda executor: _precision(executor.outputs[0].dtype))

    def compare(phase: str, results_of: Any) -> dict[str, Any]:
        truth = dict(ground_truth or results_of(best))
        for i, executor in enumerate(executors):
            for name, x in results_of(executor).items():
                if x is None or truth.get(name) is None or truth[name] is x:
                    continue
                try:
                    shown = (f"{name} of run {i} in {phase}", "the truth")
                    assert_almost_equal(x, truth[name], rtol, atol, shown, equal_nan)
                except AssertionError as error:
                    if raise_on_err:
                        raise
                    logging.error("%s", error)
        return truth

    for executor in executors:
        executor.forward(is_train=False)
    truth = compare("inference", lambda executor: executor.output_dict)
    if grad_req == "null":
        return truth
    _train(executors, best)
    return compare("training", lambda executor: executor.output_dict | executor.grad_dict)


def _random(shape: tuple[int, ...], scale: float, use_uniform: bool) -> onp.ndarray:
    if use_uniform:
        return onp.random.uniform(-0.92 * scale, 0.92 * scale, shape)  # MXNet's range
    return onp.random.normal(0, scale, shape)


def _precision(dtype: Any) -> int:
    """How many bits of a number a dtype holds, roughly."""
    if dtype == BFLOAT16:
        return 7
    return int(onp.finfo(dtype).nmant) if is_float(onp.dtype(dtype)) else 0


def _train(executors: Sequence[Any], best: Any) -> None:
    """Both passes. All get the best one's outputs as gradients, rounded so that all can hold them."""
    for executor in executors:
        executor.forward(is_train=True)
    columns = zip(*(executor.outputs for executor in executors), strict=True)
    dtypes = [min((x.dtype for x in column), key=_precision) for column in columns]
    heads = [x.astype(dtype) for x, dtype in zip(best.outputs, dtypes, strict=True)]
    for executor in executors:
        pairs = zip(heads, executor.outputs, strict=True)
        executor.backward([head.astype(x.dtype).to_device(x.device) for head, x in pairs])


def same_symbol_structure(sym1: Symbol, sym2: Symbol) -> bool:
    """Whether two Symbols have the same operators in the same order, whatever their attributes."""
    first, second = ([node["op"] for node in json.loads(x.tojson())["nodes"]] for x in (sym1, sym2))
    return first == second
