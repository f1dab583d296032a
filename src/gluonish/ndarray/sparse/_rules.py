"""The rules that run operators on sparse arrays.

A rule takes an operator, its inputs and its attributes. It answers with the result, with ``DENSE``,
or with NotImplemented if it has no way for these inputs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._arrays.subscripts import check_range
from gluonish._core.base.errors import MXNetError, check_choice
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.derivatives import ACCUMULATE
from gluonish._core.ir.lowering import IDENTITY
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import CAST, invoke
from gluonish._formats.stored import Sparse
from gluonish._ops import (
    arithmetic,
    gathering,
    joining,
    reductions,
    reshaping,
    sparse as ops,
    subscripts,
    unary,
)
from gluonish._ops.common import broadcast_shape, check_axes
from gluonish._ops.nn import dense
from gluonish._ops.subscripts import Run
from gluonish.ndarray.sparse._arrays import CSRNDArray, RowSparseNDArray, entry_numbers

Rule = Callable[..., Any]
RULES: dict[Op, Rule] = {}
SAME_SHAPES: dict[Op, Rule] = {}  # for MXNet's forms of operators that do not broadcast
DENSE = object()  # a rule's answer when the result is dense by nature, which needs no warning


def _rule(*operators: Op, table: dict[Op, Rule] = RULES) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        table.update(dict.fromkeys(operators, rule))
        return rule

    return register


def is_sparse(x: Any) -> bool:
    """Whether an input, which may be a number, is a sparse array."""
    return isinstance(x, Array) and x._is_sparse


@_rule(
    *(unary.absolute, unary.arcsin, unary.arcsinh, unary.arctan, unary.arctanh),
    *(unary.cbrt, unary.ceil, unary.degrees, unary.expm1, unary.fix),
    *(unary.floor, unary.log1p, unary.negative, unary.radians, unary.relu),
    *(unary.rint, unary.round, unary.sign, unary.sin, unary.sinh),
    *(unary.sqrt, unary.square, unary.tan, unary.tanh, unary.trunc),
    *(unary.stop_gradient, unary.make_loss, CAST, unary.identity, IDENTITY),
    *(unary.round_ste, unary.sign_ste, unary.multiply_gradient),
)
def _keeping_zero(op: Op, x: Any, *numbers: Any, **attrs: Any) -> Any:
    return x._mapped(lambda values: invoke(op, values, *numbers, **attrs))


@_rule(unary.quadratic)
def _quadratic(op: Op, x: Any, a: float, b: float, c: float) -> Any:
    return _keeping_zero(op, x, a, b, c) if x.stype == "csr" and c == 0 else NotImplemented


@_rule(
    *(unary.arccos, unary.arccosh, unary.cos, unary.cosh, unary.digamma),
    *(unary.exp, unary.gamma, unary.gammaln, unary.log, unary.log10),
    *(unary.log2, unary.log_sigmoid, unary.mish, unary.rsqrt, unary.sigmoid),
    *(arithmetic.where_rows, dense.fully_connected),
)
def _filling(op: Op, *inputs: Any, **attrs: Any) -> Any:
    return DENSE


@_rule(arithmetic.clip)
def _clip(op: Op, x: Any, low: Any, high: Any) -> Any:
    if is_sparse(x) and (low is None or low <= 0) and (high is None or high >= 0):
        return _keeping_zero(op, x, low, high)
    return DENSE


COMPARISONS = {
    arithmetic.equal: np.equal,
    arithmetic.not_equal: np.not_equal,
    arithmetic.less: np.less,
    arithmetic.less_equal: np.less_equal,
    arithmetic.greater: np.greater,
    arithmetic.greater_equal: np.greater_equal,
}


@_rule(*COMPARISONS)
def _comparison(op: Op, x: Any, y: Any, **attrs: Any) -> Any:
    if isinstance(x, Array) and isinstance(y, Array):
        return NotImplemented

    def beside_number(operand: Any) -> tuple[Any, Any]:
        return (operand, y) if is_sparse(x) else (x, operand)

    if COMPARISONS[op](*beside_number(0)):
        return DENSE
    array = x if is_sparse(x) else y
    return array._mapped(lambda values: invoke(op, *beside_number(values), **attrs))


def _check_alike(op: Op, arrays: Sequence[Any]) -> None:
    first = arrays[0]._type
    for other in (x._type for x in arrays[1:]):
        if (other.shape, other.dtype) != (first.shape, first.dtype):
            raise MXNetError(
                f"{op.label}: sparse operands must be alike.", got=f"{first} and {other}"
            )


@_rule(arithmetic.add, arithmetic.subtract)
def _broadcast_sum(op: Op, x: Any, y: Any, **attrs: Any) -> Any:
    if is_sparse(x) and is_sparse(y):
        return NotImplemented
    array, other = (y, x) if op is arithmetic.add and is_sparse(y) else (x, y)
    return array.copy() if not isinstance(other, Array) and other == 0 else DENSE


@_rule(arithmetic.add_n)
def _add_n(op: Op, *terms: Any) -> Any:
    return NotImplemented if all(x.stype == "csr" for x in terms) else _sum(op, *terms)


@_rule(ACCUMULATE, arithmetic.elemwise_add)
@_rule(arithmetic.add, table=SAME_SHAPES)
def _sum(op: Op, *arrays: Any, **attrs: Any) -> Any:
    stypes = {x.stype for x in arrays}
    if stypes == {"csr", "row_sparse"}:
        return NotImplemented
    if len(stypes) > 1 or len({x.shape for x in arrays}) > 1:
        return DENSE
    _check_alike(op, arrays)
    if len(arrays) == 1:
        return arrays[0].copy()
    if all(x._where is arrays[0]._where for x in arrays):  # as an array and its multiples are
        return arrays[0]._with_values(invoke(ACCUMULATE, *(x._values for x in arrays)))
    if stypes == {"csr"}:
        return _csr_sum(arrays)
    return RowSparseNDArray._summing(arrays[0].shape, *(p for x in arrays for p in x._padded()))


def _csr_of(like: Any, numbers: np.ndarray, data: np.ndarray) -> CSRNDArray:
    rows, columns = np.divmod(numbers, max(like.shape[1], 1))
    indptr = np.searchsorted(rows, np.arange(len(like) + 1))
    return CSRNDArray._from_stored(Sparse("csr", like.shape, data, columns, indptr), like.device)


def _csr_sum(terms: Sequence[Any]) -> CSRNDArray:
    stored = [x._to_stored() for x in terms]
    numbers, places = np.unique(
        np.concatenate(list(map(entry_numbers, stored))), return_inverse=True
    )
    data = np.zeros(len(numbers), stored[0].data.dtype)
    np.add.at(data, places, np.concatenate([x.data for x in stored]))
    return _csr_of(terms[0], numbers, data)


@_rule(arithmetic.elemwise_sub)
@_rule(arithmetic.subtract, table=SAME_SHAPES)
def _difference(op: Op, x: Any, y: Any, **attrs: Any) -> Any:
    return _sum(op, x, -y) if is_sparse(x) and is_sparse(y) else DENSE


@_rule(arithmetic.maximum, arithmetic.minimum, arithmetic.hypot, table=SAME_SHAPES)
def _on_union(op: Op, x: Any, y: Any, **attrs: Any) -> Any:
    if x.stype != y.stype:
        return NotImplemented
    union = _sum(op, x, y)
    return union._with_values(invoke(op, x._at_places_of(union), y._at_places_of(union), **attrs))


@_rule(arithmetic.multiply, arithmetic.divide)
def _scaled(op: Op, x: Any, y: Any, **attrs: Any) -> Any:
    if op is arithmetic.multiply and not isinstance(x, Array):
        x, y = y, x
    if not is_sparse(x):
        return DENSE
    if not isinstance(y, Array):
        is_plain = math.isfinite(y) and (op is arithmetic.multiply or y != 0)
        return x._mapped(lambda values: invoke(op, values, y, **attrs), keeps_zero=is_plain)
    if is_sparse(y) or x.stype != "csr" or broadcast_shape(x.shape, y._type.shape) != x.shape:
        return NotImplemented
    return with_entries_of(op, x, y)


def with_entries_of(op: Op, x: Any, y: Any) -> Any:
    """``op`` of the values that ``x`` stores, and the elements of the dense ``y`` in their places."""
    others = invoke(ops.entries_of, y, *x._positions(), shape=x.shape)
    return x._with_values(invoke(op, x._values, others, rules="nd"))


@_rule(arithmetic.elemwise_mul)
@_rule(arithmetic.multiply, table=SAME_SHAPES)
def _product(op: Op, x: Any, y: Any, **attrs: Any) -> Any:
    _check_alike(op, [x, y])
    if is_sparse(x) and is_sparse(y):
        is_csr = x.stype == y.stype == "csr"
        return _intersection(x, y) if is_csr else _on_union(op, x, y, **attrs)
    return with_entries_of(arithmetic.multiply, *((x, y) if is_sparse(x) else (y, x)))


def _intersection(x: Any, y: Any) -> Any:
    a, b = x._to_stored(), y._to_stored()
    shared, in_a, in_b = np.intersect1d(entry_numbers(a), entry_numbers(b), return_indices=True)
    return _csr_of(x, shared, a.data[in_a] * b.data[in_b])


@_rule(reductions.sum, reductions.mean, reductions.norm)
def _reduction(op: Op, x: Any, *, axis: Any = None, keepdims: bool = False, **attrs: Any) -> Any:
    axes = check_axes(None if axis == () else axis, x.ndim)
    if attrs.get("exclude"):
        axes = tuple(i for i in range(x.ndim) if i not in axes)
    if len(axes) == x.ndim:
        adding, given = (op, attrs) if op is reductions.norm else (reductions.sum, {"rules": "nd"})
        total = invoke(adding, x._values, **given)
    elif x.stype == "csr" and len(axes) == 1 and op is not reductions.norm:
        kept = 1 - axes[0]
        total = invoke(ops.to_dense, x._values, x._positions()[kept], shape=(x.shape[kept],))
    else:
        return NotImplemented
    if op is reductions.mean:
        total = total / math.prod(x.shape[i] for i in axes)
    if keepdims:
        newshape = tuple(1 if i in axes else size for i, size in enumerate(x.shape))
        total = invoke(reshaping.reshape, total, newshape=newshape)
    return total


@_rule(subscripts.read_slice)
def _slice(op: Op, x: Any, *starts: int, runs: Sequence[Run], shape: Shape) -> Any:
    if x.stype != "csr" or len(shape) != 2 or any(step != 1 for _, _, step in runs):
        return NotImplemented
    key = [slice(None)] * 2
    for start, (axis, length, _) in zip(starts, runs, strict=True):
        key[axis] = slice(start, start + length)
    return x[key[0]]._rearranged(lambda matrix: matrix[:, key[1]])


@_rule(gathering.take)
def _take(op: Op, x: Any, index: Any, *, axis: int | None, mode: str, **checks: bool) -> Any:
    if is_sparse(index) or x.stype != "csr" or axis not in (0, -2) or np.ndim(index) != 1:
        return NotImplemented
    check_choice("mode", mode, ("raise", "clip", "wrap"))
    if mode == "raise":
        check_range(index._host(), len(x), 0, wraps=not checks.get("refuses_negative"))
    rows = index._host().astype(np.int64)
    rows = rows.clip(0, len(x) - 1) if mode == "clip" else rows % len(x)
    return x._rearranged(lambda matrix: matrix[rows])


@_rule(joining.concatenate)
def _concatenate(op: Op, *parts: Any, dim: int | None, **attrs: Any) -> Any:
    kinds = {(x.stype, x.shape[1:], x.dtype) for x in parts}
    if len(kinds) > 1 or parts[0].stype != "csr" or dim not in (0, -2):
        return NotImplemented
    stored = [x._to_stored() for x in parts]
    lengths = np.concatenate([[0], *(np.diff(x.indptr) for x in stored)])
    data, indices = (np.concatenate([getattr(x, f) for x in stored]) for f in ("data", "indices"))
    shape = (len(lengths) - 1, parts[0].shape[1])
    return CSRNDArray._from_stored(
        Sparse("csr", shape, data, indices, lengths.cumsum()), parts[0].device
    )
