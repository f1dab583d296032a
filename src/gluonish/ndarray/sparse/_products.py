"""Products with a sparse operand."""

from __future__ import annotations

from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._core.tracing import backward
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import products, shapes, sparse as ops
from gluonish.ndarray.sparse._arrays import (
    CSRNDArray,
    RowSparseNDArray,
    cast_storage,
    unrecorded,
)


def dot(
    lhs: Any, rhs: Any, *, transpose_a: bool, transpose_b: bool, forward_stype: str | None
) -> Any:
    """``nd.dot`` with a CSR operand, or NotImplemented where there is no sparse rule."""
    if lhs.stype == "csr" and not transpose_b:
        _check(lhs, rhs, lhs.shape[0 if transpose_a else 1], rhs.shape[0])
        sparse_result = transpose_a and rhs.stype != "csr" and forward_stype in (None, "row_sparse")
        result = _csr_times(lhs, rhs, transpose_a, sparse_result)
    elif rhs.stype == "csr" and lhs.stype == "default" and lhs.ndim == 2 and not transpose_a:
        _check(lhs, rhs, lhs.shape[1], rhs.shape[1 if transpose_b else 0])
        result = _transposed(_csr_times(rhs, _transposed(lhs), not transpose_b, False))
        if forward_stype in (None, "csr"):
            result = cast_storage(result, "csr")
    else:
        return NotImplemented
    return result


def _transposed(matrix: Any) -> Any:
    return invoke(shapes.transpose, matrix)


def _check(lhs: Any, rhs: Any, inner: int, other_inner: int) -> None:
    if inner != other_inner:
        raise MXNetError(
            "dot: the inner sizes differ.",
            got=f"{inner} and {other_inner}, from shapes {lhs.shape} and {rhs.shape}",
        )
    if lhs.dtype != rhs.dtype:
        raise MXNetError("dot: the dtypes differ.", got=f"{lhs._type.dtype} and {rhs._type.dtype}")


def _csr_times(matrix: CSRNDArray, other: Any, transposed: bool, sparse_result: bool) -> Any:
    """``matrix @ other`` or ``matrix.T @ other``; the second may come row-sparse."""
    if other.stype == "csr" or (other.stype == "row_sparse" and transposed):
        other = other.tostype("default")
    with unrecorded():
        # Gradients must see today's operands, whatever is written to them later.
        held = matrix._with_values(matrix._values)
        result = _unrecorded_product(held, other, transposed, sparse_result)
        held_other = other.copy() if _learns(matrix) else None
    variable = other._read().variable
    sparse_gradient = other.stype != "default" or (variable and variable.grad.stype != "default")

    def pullback(grads: list[Any]) -> list[Any]:
        grad = grads[0]
        to_other = _csr_times(held, grad, not transposed, bool(sparse_gradient) and not transposed)
        if held_other is None:
            return [None, to_other]
        pair = [x.tostype("default").reshape(len(x), -1) for x in (grad, held_other)]
        attrs: dict[str, Any] = {"transpose_a": False, "transpose_b": True, "forward_stype": None}
        return [invoke(products.classic_dot, *pair[:: -1 if transposed else 1], **attrs), to_other]

    backward.record_custom([matrix, other], [result], pullback)
    return result


def _learns(array: Any) -> bool:
    return array._read().is_tracked


def _unrecorded_product(matrix: CSRNDArray, other: Any, transposed: bool, sparse: bool) -> Any:
    values, pattern = matrix._values, matrix._where
    height, width = matrix.shape
    if not transposed and other.stype == "row_sparse":
        used, places = pattern.used_columns
        return invoke(ops.product, values, pattern.rows, places, other._rows(used), size=height)
    if not transposed:
        return invoke(ops.product, values, pattern.rows, pattern.columns, other, size=height)
    if not sparse:
        return invoke(ops.product, values, pattern.columns, pattern.rows, other, size=width)
    used, places = pattern.used_columns
    sums = invoke(ops.product, values, places, pattern.rows, other, size=len(used))
    return RowSparseNDArray._of(sums, used, (width, *other.shape[1:]))
