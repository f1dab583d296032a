"""The operators that are meant for sparse arrays. They take dense ones too."""

from __future__ import annotations

from typing import Any

import gluonish.ndarray as nd
from gluonish._core.ir.registry import Op
from gluonish._core.tracing import backward
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import arithmetic, sparse as ops
from gluonish._ops.common import Axes, check_axes
from gluonish.ndarray.ndarray import NDArray
from gluonish.ndarray.sparse import _gradients
from gluonish.ndarray.sparse._arrays import RowSparseNDArray, passing_gradient, unrecorded
from gluonish.ndarray.sparse._rules import is_sparse, with_entries_of


def _are_alike(lhs: Any, rhs: Any) -> bool:
    """Whether these are arrays of one shape, of which at least one is sparse."""
    has_sparse = is_sparse(lhs) or is_sparse(rhs)
    return has_sparse and getattr(lhs, "shape", None) == getattr(rhs, "shape", None)


def combined(op: Op, lhs: Any, rhs: Any, out: Any = None) -> Any:
    """``op`` of each pair. For equal shapes, more results stay sparse than under broadcasting."""
    if _are_alike(lhs, rhs):
        return invoke(op, lhs, rhs, rules="nd", out=out, same_shapes=True)
    return invoke(op, lhs, rhs, rules="nd", out=out)


def add(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """``nd.add``, which is sparse for two arrays of one shape and storage type."""
    return combined(arithmetic.add, lhs, rhs) if _are_alike(lhs, rhs) else nd.add(lhs, rhs)


def subtract(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """``nd.subtract``, which is sparse for two arrays of one shape and storage type."""
    is_alike = _are_alike(lhs, rhs)
    return combined(arithmetic.subtract, lhs, rhs) if is_alike else nd.subtract(lhs, rhs)


def multiply(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """``nd.multiply``, which for two arrays of one shape is sparse if either is."""
    is_alike = _are_alike(lhs, rhs)
    return combined(arithmetic.multiply, lhs, rhs) if is_alike else nd.multiply(lhs, rhs)


def divide(lhs: NDArray | float, rhs: NDArray | float) -> NDArray:
    """``nd.divide``, which is dense for two arrays of one shape."""
    return combined(arithmetic.divide, lhs, rhs) if _are_alike(lhs, rhs) else nd.divide(lhs, rhs)


def plus_where_stored(data: Any, number: float) -> Any:
    """``data + number`` in the places that ``data`` stores."""
    if not is_sparse(data):
        return data + number
    with unrecorded():
        result = data._mapped(lambda values: values + number, keeps_zero=False)
    return passing_gradient(data, result)


def divided_where_stored(lhs: Any, rhs: Any) -> Any:
    """``lhs / rhs`` in the rows that a row-sparse ``lhs`` stores."""
    if lhs.stype != "row_sparse":
        return nd.elemwise_div(lhs, rhs)
    with unrecorded():
        if rhs.stype == "row_sparse":
            result = lhs._mapped(lambda values: values / rhs._at_places_of(lhs), keeps_zero=False)
        else:
            result = with_entries_of(arithmetic.divide, lhs, rhs._dense())
            result = result._mapped(lambda values: values, keeps_zero=False)
    _gradients.record(arithmetic.elemwise_div, [lhs, rhs], {}, result)
    return result


def square_sum(data: Any, axis: Axes, keepdims: bool, exclude: bool) -> Any:
    """The sum of the squares along one axis, of which a row-sparse matrix has a row-sparse gradient.

    The sums of its rows are row-sparse too, if they keep their dimension.
    """
    axes = check_axes(None if axis == () else axis, data.ndim)
    if data.stype != "row_sparse" or data.ndim != 2 or len(axes) != 1 or exclude:
        return nd.sum(nd.square(data), axis, keepdims, exclude)
    with unrecorded():
        held = data._unrecorded_copy()
        values, rows = held._parts
        result: Any = nd.sum(nd.square(values), axes, keepdims)
        if axes == (1,):
            result = RowSparseNDArray._of(result, rows, (len(data), *result.shape[1:]))
            result = result if keepdims else result._dense()

    def pullback(grads: list[Any]) -> list[Any]:
        (grad,) = grads
        if axes == (1,) and keepdims and grad.stype == "row_sparse":
            sums = 2 * held._at_places_of(grad) * grad._values
            return [RowSparseNDArray._of(sums, grad._where, held.shape)]
        factors = grad._dense().reshape((1, -1) if axes == (0,) else (-1, 1))
        if axes == (1,) and rows is not None:
            factors = invoke(ops.stored_rows, factors, None, rows)
        return [RowSparseNDArray._of(2 * values * factors, rows, held.shape)]

    backward.record_custom([data], [result], pullback)
    return result
