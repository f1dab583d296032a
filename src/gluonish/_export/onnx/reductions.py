"""ONNX rules for the primitives that work along axes: reductions, products and sorting."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._export.errors import InexpressibleError
from gluonish._export.onnx.builder import INT64, Builder
from gluonish._export.onnx.jaxprs import lower, rule
from gluonish._export.sizes import is_dynamic
from gluonish._export.tensor import Tensor
from gluonish._ops.reshaping import resized


def _last_products(x: jax.Array, axes: Sequence[int]) -> jax.Array:
    for axis in sorted(axes, reverse=True):
        x = jax.lax.index_in_dim(jax.lax.cumprod(x, axis), -1, axis, keepdims=False)
    return x


def _reduce(kind: str, b: Builder, x: Tensor, *, axes: Sequence[int], out: Any) -> Tensor:
    if not axes:
        return x
    if 0 in x.shape:
        return b.literal(kind in ("ReduceProd", "ReduceMin"), x.dtype)

    def reduced(x: Tensor) -> Tensor:
        return b.op(kind, x, b.sizes(axes), shape=out.shape, keepdims=0)

    x = b.signed(x)
    # onnxruntime adds and multiplies these as doubles.
    if kind == "ReduceProd" and x.dtype.kind == "i":
        return lower(b, functools.partial(_last_products, axes=axes), x)[0]
    if kind == "ReduceSum" and x.dtype == INT64:
        high = b.arithmetic("Div", x, 2**32)
        low = b.arithmetic("Sub", x, b.arithmetic("Mul", high, 2**32))
        return b.arithmetic("Add", b.arithmetic("Mul", reduced(high), 2**32), reduced(low))
    y = reduced(x)
    if kind in ("ReduceMax", "ReduceMin") and x.dtype.kind == "f":  # runtimes pass over NaN
        is_nan = b.op("IsNaN", x, dtype=bool)
        return b.where(b.cast(_reduce("ReduceMax", b, is_nan, axes=axes, out=out), bool), np.nan, y)
    return y


for _name, _kind in {
    "sum": "Sum",
    "prod": "Prod",
    "max": "Max",
    "min": "Min",
    "or": "Max",
    "and": "Min",
}.items():
    rule(f"reduce_{_name}")(functools.partial(_reduce, f"Reduce{_kind}"))


def _position(
    kind: str, b: Builder, x: Tensor, *, axes: Sequence[int], index_dtype: Any, out: Any
) -> Tensor:
    def first(kind: str, x: Tensor) -> Tensor:
        return b.op(kind, b.signed(x), shape=out.shape, dtype=INT64, axis=axes[0], keepdims=0)

    if x.dtype.kind != "f":
        return first(kind, x)
    is_nan = b.op("IsNaN", x, dtype=bool)  # which runtimes pass over
    has_nan = b.cast(_reduce("ReduceMax", b, is_nan, axes=axes, out=out), bool)
    return b.where(has_nan, first("ArgMax", is_nan), first(kind, x))


rule("argmax")(functools.partial(_position, "ArgMax"))
rule("argmin")(functools.partial(_position, "ArgMin"))


@rule("cumsum")
def _cumulative_sum(b: Builder, x: Tensor, *, axis: int, reverse: bool) -> Tensor:
    return b.op("CumSum", b.signed(x), b.scalar(axis), reverse=int(reverse))


def _accumulate(
    combine: Callable[..., Any], b: Builder, x: Tensor, *, axis: int, reverse: bool
) -> Tensor:
    if is_dynamic(x.shape[axis]):
        raise InexpressibleError("ONNX accumulates only sums along a dynamic axis")
    return lower(b, lambda x: jax.lax.associative_scan(combine, x, reverse, axis), x)[0]


for _name, _combine in {"prod": jnp.multiply, "max": jnp.maximum, "min": jnp.minimum}.items():
    rule(f"cum{_name}")(functools.partial(_accumulate, _combine))


@rule("dot_general")
def _product(
    b: Builder,
    x: Tensor,
    y: Tensor,
    *,
    dimension_numbers: Any,
    preferred_element_type: Any,
    out: Any,
) -> Tensor:
    if 0 in (*x.shape, *y.shape):
        return b.literal(0, out.dtype)
    (x_sum, y_sum), (x_batch, y_batch) = dimension_numbers
    x_own = [axis for axis in range(x.ndim) if axis not in (*x_sum, *x_batch)]
    y_own = [axis for axis in range(y.ndim) if axis not in (*y_sum, *y_batch)]
    x = b.transpose(b.signed(b.cast(x, out.dtype)), [*x_batch, *x_own, *x_sum])
    y = b.transpose(b.signed(b.cast(y, out.dtype)), [*y_batch, *y_sum, *y_own])
    batch = [1] * len(x_batch)
    rows = [len(x_own)] if batch or not x_own else [1] * len(x_own)  # MatMul broadcasts a matrix
    x, y = b.merge(x, *batch, *rows, len(x_sum)), b.merge(y, *batch, len(y_sum), len(y_own))
    return b.reshape(b.op("MatMul", x, y, shape=(*x.shape[:-1], y.shape[-1])), out.shape)


def order_of(b: Builder, x: Tensor, axis: int, largest: bool) -> Tensor:
    """The positions of the elements in sorted order. Ties keep theirs, and NaN is greatest."""
    length = x.shape[axis]
    if x.dtype.kind != "f":
        return _first_positions(b, x, length, axis, largest)
    # NaN ties with infinity, so a first sort puts it on the right side of that.
    is_nan = b.cast(b.op("IsNaN", x, dtype=bool), INT64)
    apart = _first_positions(b, is_nan, length, axis, largest)
    order = _first_positions(b, picked(b, x, apart, axis), length, axis, largest)
    return picked(b, apart, order, axis)


def _first_positions(b: Builder, x: Tensor, count: Any, axis: int, largest: bool) -> Tensor:
    """The first ``count`` of ``order_of``, with NaN taken for infinity, since TopK knows none."""
    shape = resized(x.shape, axis, count)
    if x.dtype.kind == "f":
        x = b.where(b.op("IsNaN", x, dtype=bool), np.inf, x)
    x = b.signed(x)
    results = [(shape, x.dtype), (shape, INT64)]
    return b.node("TopK", [x, b.sizes([count])], results, axis=axis, largest=int(largest))[1]


def picked(b: Builder, x: Tensor, order: Tensor, axis: int) -> Tensor:
    return b.op("GatherElements", x, order, shape=order.shape, axis=axis)


@rule("top_k")
def _top(b: Builder, x: Tensor, *, k: Any, axis: int = -1) -> list[Tensor]:
    order = _first_positions(b, x, k, axis % x.ndim, largest=True)
    return [picked(b, x, order, axis), order]


@rule("sort")
def _sort(b: Builder, *operands: Tensor, dimension: int, num_keys: int) -> Sequence[Tensor]:
    for key in reversed(range(num_keys)):
        order = order_of(b, operands[key], dimension, largest=False)
        operands = tuple(picked(b, x, order, dimension) for x in operands)
    return operands
