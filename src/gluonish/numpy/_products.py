"""Matrix and tensor products."""

from __future__ import annotations

import numbers
import string
from collections.abc import Sequence
from typing import Any

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, as_sizes
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import products
from gluonish._ops.common import optional_dtype
from gluonish.numpy._ndarray import ndarray


def dot(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The product over the last axis of ``a`` and the second to last of ``b``."""
    return invoke(products.dot, a, b, out=out, kind=ndarray)


def matmul(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The matrix product, broadcast over all but the last two axes."""
    return invoke(products.matmul, a, b, out=out, kind=ndarray)


def tensordot(a: Any, b: Any, axes: int | Sequence[Any] = 2) -> ndarray:
    """The sum of products over the last ``axes`` axes of ``a`` and the first of ``b``.

    ``axes`` may also be a pair: the axes of ``a``, and the matching ones of ``b``.
    """
    pair: Any = axes
    if isinstance(axes, numbers.Integral):
        pair = range(-int(axes), 0), range(int(axes))
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise MXNetValueError("bad axes.", expected="a count, or a pair of axis lists", got=axes)
    left, right = pair
    return invoke(
        products.tensordot,
        a,
        b,
        a_axes_summed=as_sizes(left),
        b_axes_summed=as_sizes(right),
        kind=ndarray,
    )


def inner(a: Any, b: Any) -> ndarray:
    """The sum of products over the last axes of ``a`` and ``b``."""
    return invoke(products.inner, a, b, kind=ndarray)


def outer(a: Any, b: Any, out: ndarray | None = None) -> ndarray:
    """The matrix of each element of ``a`` times each element of ``b``."""
    return invoke(products.outer, a, b, out=out, kind=ndarray)


def vdot(a: Any, b: Any) -> ndarray:
    """The dot product of two arrays, flattened."""
    return invoke(products.vdot, a, b, kind=ndarray)


def kron(a: Any, b: Any) -> ndarray:
    """The Kronecker product: a copy of ``b`` scaled by each element of ``a``."""
    return invoke(products.kron, a, b, kind=ndarray)


def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> ndarray:
    """The cross product of vectors of length 3 or 2; for two of length 2, its third component.

    The vectors lie along ``axisa``, ``axisb`` and, in the result, ``axisc``; ``axis`` sets all.
    """
    if axis is not None:
        axisa = axisb = axisc = axis
    return invoke(products.cross, a, b, axisa=axisa, axisb=axisb, axisc=axisc, kind=ndarray)


def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, out: ndarray | None = None
) -> ndarray:
    """The sum along the diagonal that lies ``offset`` above the main one."""
    return invoke(products.trace, a, offset=offset, axis1=axis1, axis2=axis2, out=out, kind=ndarray)


def _spelt(axes: Sequence[Any]) -> str:
    """A list of axis numbers as subscripts, in letters that sort as the numbers do."""
    letters = string.ascii_uppercase + string.ascii_lowercase
    if not isinstance(axes, list | tuple | range) or any(
        axis is not ... and axis not in range(len(letters)) for axis in axes
    ):
        raise MXNetTypeError(
            "einsum: bad subscripts.",
            expected="a string first, or after each operand a list of integers from 0 to 51",
            got=type(axes).__name__,
        )
    return "".join("..." if axis is ... else letters[axis] for axis in axes)


def einsum(
    *operands: Any,
    out: ndarray | None = None,
    dtype: DTypeLike = None,
    order: str = "K",
    optimize: Any = False,
    **stray: Any,
) -> ndarray:
    """Sums of products in Einstein's notation, as in ``einsum("ij,jk->ik", a, b)``.

    NumPy's other form, ``einsum(a, [0, 1], b, [1, 2], [0, 2])``, works too. ``order`` and
    ``optimize`` are hints that change nothing: a cheap order of contraction is always chosen.
    """
    ignore(stray)
    check_choice("order", order, ("K", "C", "A", "F", None))
    if operands and isinstance(operands[0], str):
        subscripts, arrays = operands[0], operands[1:]
    else:
        arrays = operands[:-1:2]
        subscripts = ",".join(map(_spelt, operands[1::2]))
        if len(operands) % 2:
            subscripts += "->" + _spelt(operands[-1])
    dtype = optional_dtype(dtype)
    return invoke(
        products.einsum, *arrays, subscripts=subscripts, dtype=dtype, out=out, kind=ndarray
    )
