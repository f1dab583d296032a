"""Classic functions that read and write elements at positions that an array holds."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._arrays.conversion import exact_operand, operand
from gluonish._arrays.stray_keywords import ignore
from gluonish._arrays.subscripts import check_range, is_settled, known_positions
from gluonish._core.ir.array_type import (
    DTypeLike,
    Shape,
    ShapeLike,
    as_dtype,
    as_shape,
    as_size,
    as_sizes,
)
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import gathering, reshaping
from gluonish._ops.partial_shapes import from_data
from gluonish.ndarray._composites import composite
from gluonish.numpy import _gathering as np_gathering
from gluonish.numpy._shapes import size


def take(
    a: A, indices: Any, axis: int = 0, mode: str = "clip", out: Any = None, name: str | None = None
) -> A:
    """The slices at ``indices`` along an axis.

    ``mode`` says what becomes of an index out of range: ``"clip"``, ``"wrap"`` or ``"raise"``.
    A negative one is out of range.
    """
    return np_gathering.taken(a, indices, axis, mode, out, refuses_negative=True)


def pick(
    data: A,
    index: Any,
    axis: int = -1,
    keepdims: bool = False,
    mode: str = "clip",
    out: Any = None,
    name: str | None = None,
) -> A:
    """One element along ``axis`` for each position of the other axes, chosen by ``index``.

    Args:
        index: positions, in the shape of ``data`` without ``axis``.
        axis: the one to choose along.
        mode: ``"clip"`` or ``"wrap"``, for positions out of range.

    Returns:
        An array like ``index``.

    Examples:
        >>> print(nd.pick(nd.array([[1, 2], [3, 4]]), nd.array([1, 0])).asnumpy())
        [2. 3.]
    """
    return invoke(gathering.pick, data, index, axis=axis, mode=mode, keepdims=keepdims, out=out)


choose_element_0index = pick


@composite(indices=(1,), input_shapes=from_data(lambda data, attrs: {"indices": data[:1]}))
def batch_take(a: A, indices: Any, out: Any = None, name: str | None = None, **stray: Any) -> A:
    """From each row of a matrix, the element at that row's index.

    Args:
        a: ``(rows, columns)``.
        indices: ``(rows,)``.

    Examples:
        >>> a, indices = nd.array([[1, 2], [3, 4]]), nd.array([1, 0]).astype("int32")
        >>> print(nd.batch_take(a, indices).asnumpy())
        [2. 3.]
    """
    ignore(stray)
    return invoke(reshaping.reshape_like, pick(a, indices), indices, out=out)


def fill_element_0index(
    lhs: A, mhs: Any, rhs: Any, out: Any = None, name: str | None = None, **stray: Any
) -> A:
    """A copy of the matrix ``lhs`` with ``mhs[i]`` in row ``i``, at column ``rhs[i]``.

    Args:
        lhs: the matrix.
        mhs: a value for each row.
        rhs: a column for each row.

    Examples:
        >>> lhs, mhs, rhs = nd.zeros((2, 2)), nd.array([5, 7]), nd.array([1, 0])
        >>> print(nd.fill_element_0index(lhs, mhs, rhs).asnumpy())
        [[0. 5.]
         [7. 0.]]
    """
    ignore(stray)
    return invoke(gathering.fill_rows, lhs, mhs, rhs, out=out)


def one_hot(
    indices: A,
    depth: int,
    on_value: float = 1.0,
    off_value: float = 0.0,
    dtype: DTypeLike = "float32",
    out: Any = None,
    name: str | None = None,
) -> A:
    """A new last axis of length ``depth`` that marks each index; one out of range marks nothing.

    Args:
        indices: of any shape.
        depth: the number of classes.
        on_value, off_value: what marks an index, and what fills the rest.
        dtype: that of the result.

    Examples:
        >>> print(nd.one_hot(nd.array([2, 0]), 3).asnumpy())
        [[0. 0. 1.]
         [1. 0. 0.]]
    """
    attrs: dict[str, Any] = {"depth": as_size(depth), "dtype": as_dtype(dtype, np.float32)}
    return invoke(gathering.one_hot, indices, on_value, off_value, out=out, **attrs)


def onehot_encode(indices: A, out: Any) -> A:
    """``one_hot``, written into a matrix that gives the depth and the dtype.

    Args:
        indices: ``(rows,)``.
        out: ``(rows, depth)``.

    Examples:
        >>> print(nd.onehot_encode(nd.array([2, 0]), nd.zeros((2, 3))).asnumpy())
        [[0. 0. 1.]
         [1. 0. 0.]]
    """
    return one_hot(indices, size(out, -1), dtype=out.dtype, out=out)


def check_coordinates(indices: Any, shape: Shape, *, wraps: bool = True) -> bool:
    """``check_range`` for an array whose rows are positions on the first axes of ``shape``."""
    known = known_positions(indices)
    if known is None or not known.ndim:
        return False
    rows = enumerate(zip(known, shape, strict=False))
    checked = [check_range(np.asarray(row), size, axis, wraps=wraps) for axis, (row, size) in rows]
    return all(checked) and is_settled(indices)


def gather_nd(data: A, indices: Any, out: Any = None, name: str | None = None, **stray: Any) -> A:
    """``data[indices[0], indices[1], ...]``: each row of ``indices`` addresses one axis.

    Args:
        indices: ``(k, ...)``: positions on the first ``k`` axes.

    Returns:
        An array of shape ``indices.shape[1:] + data.shape[k:]``.

    Examples:
        >>> print(npx.gather_nd(np.array([[1, 2], [3, 4]]), np.array([[1, 0], [0, 1]])))
        [3. 2.]
    """
    ignore(stray)
    data = operand(data)
    indices = exact_operand(indices, data)
    in_range = check_coordinates(indices, data._type.shape)
    return invoke(gathering.gather_nd, data, indices, in_range=in_range, out=out)


def scatter_nd(
    data: A, indices: Any, shape: ShapeLike, out: Any = None, name: str | None = None
) -> A:
    """Zeros of ``shape``, with ``data`` at the places that ``gather_nd`` would read.

    Args:
        data: the values.
        indices: ``(k, ...)``: positions on the first ``k`` axes.
        shape: that of the result.

    Examples:
        >>> data, indices = nd.array([5, 7]), nd.array([[1, 0], [0, 1]])
        >>> print(nd.scatter_nd(data, indices, shape=(2, 2)).asnumpy())
        [[0. 7.]
         [5. 0.]]
    """
    shape = as_shape(shape)
    indices = exact_operand(indices, data)
    in_range = check_coordinates(indices, shape)
    return invoke(gathering.scatter_nd, data, indices, shape=shape, in_range=in_range, out=out)


def ravel_multi_index(data: A, shape: ShapeLike, out: Any = None, name: str | None = None) -> A:
    """Flat positions in ``shape``, from one row of coordinates for each axis."""
    return invoke(gathering.ravel_multi_index, data, shape=as_sizes(shape), out=out)


def unravel_index(data: A, shape: ShapeLike, out: Any = None, name: str | None = None) -> A:
    """One row of coordinates for each axis of ``shape``, whose first size is no limit."""
    return invoke(gathering.unravel_index, data, shape=as_sizes(shape), out=out)
