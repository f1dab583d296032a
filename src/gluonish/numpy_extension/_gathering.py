"""Functions that read and write elements at positions that an array holds."""

from __future__ import annotations

from typing import Any

from gluonish._arrays.conversion import exact_operand, operand
from gluonish._arrays.stray_keywords import ignore
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import deliver, invoke
from gluonish._ops import gathering
from gluonish.ndarray import _gathering as classic
from gluonish.ndarray._gathering import gather_nd
from gluonish.numpy._positions import argwhere
from gluonish.numpy._shapes import with_added_axes
from gluonish.numpy_extension._renamed import either_name, require

__all__ = ["gather_nd", "index_add", "index_update", "nonzero", "one_hot", "pick"]


def pick(
    data: A,
    index: Any,
    axis: int = -1,
    mode: Any = "clip",
    keepdims: Any = False,
    out: Any = None,
    name: str | None = None,
) -> A:
    """One element along ``axis`` for each position of the other axes, chosen by ``index``.

    ``mode`` is ``"clip"`` or ``"wrap"``. It and ``keepdims`` may also come in 1.9's order.

    Args:
        index: positions, in the shape of ``data`` without ``axis``.
        axis: the one to choose along.
        mode: ``"clip"`` or ``"wrap"``, for positions out of range.

    Returns:
        An array like ``index``.

    Examples:
        >>> print(npx.pick(np.array([[1, 2], [3, 4]]), np.array([1, 0])))
        [2. 3.]
    """
    if not isinstance(mode, str):
        mode, keepdims = keepdims or "clip", mode
    return classic.pick(data, index, axis, keepdims, mode, out)


def one_hot(
    data: Any = None,
    depth: Any = None,
    on_value: float = 1.0,
    off_value: float = 0.0,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
    *,
    indices: Any = None,
) -> Any:
    """A new last axis of length ``depth`` that marks each index; one out of range marks nothing.

    Args:
        data: the indices.
        depth: the number of classes.
        on_value, off_value: what marks an index, and what fills the rest.
        dtype: that of the result.
        indices: 1.9's name for ``data``.

    Examples:
        >>> print(npx.one_hot(np.array([2, 0]), 3))
        [[0. 0. 1.]
         [1. 0. 0.]]
    """
    require(depth=depth)
    indices = exact_operand(either_name("data", data, "indices", indices))
    return classic.one_hot(indices, depth, on_value, off_value, dtype, out)


def nonzero(a: Any, out: Any = None, name: str | None = None, **stray: Any) -> Any:
    """A row of int64 coordinates for each element that is not zero.

    Args:
        a: the array.

    Returns:
        ``(count, a.ndim)``.

    Examples:
        >>> print(npx.nonzero(np.array([[0, 5], [7, 0]])))
        [[0 1]
         [1 0]]
    """
    ignore(stray)
    return deliver(argwhere(with_added_axes(operand(a), 1)), out)


def _scattered(op: Op, a: Any, ind: Any, val: Any, out: Any) -> Any:
    ind = with_added_axes(exact_operand(ind, a), 2)
    in_range = classic.check_coordinates(ind, a.shape, wraps=False)
    return invoke(op, a, ind, val, in_range=in_range, refuses_negative=True, out=out)


def index_add(
    a: A, ind: Any, val: Any, out: Any = None, name: str | None = None, **stray: Any
) -> A:
    """A copy with ``val`` added at ``a[ind[0], ind[1], ...]``, once for each time a place is named.

    Args:
        a: the array.
        ind: integers ``(k, ...)``: positions on the first ``k`` axes.
        val: values that broadcast to those places.

    Returns:
        An array like ``a``.

    Examples:
        >>> print(npx.index_add(np.ones(3), np.array([[0, 2]]).astype("int32"), np.array([10, 20])))
        [11.  1. 21.]
    """
    ignore(stray)
    return _scattered(gathering.index_add, a, ind, val, out)


def index_update(
    a: A, ind: Any, val: Any, out: Any = None, name: str | None = None, **stray: Any
) -> A:
    """A copy with ``val`` at ``a[ind[0], ind[1], ...]``.

    Args:
        a: the array.
        ind: integers ``(k, ...)``: positions on the first ``k`` axes.
        val: values that broadcast to those places.

    Returns:
        An array like ``a``.

    Examples:
        >>> a = np.ones(3)
        >>> ind = np.array([[0, 2]]).astype("int32")
        >>> val = np.array([10, 20])
        >>> print(npx.index_update(a, ind, val))
        [10.  1. 20.]
    """
    ignore(stray)
    return _scattered(gathering.index_update, a, ind, val, out)
