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
    """One element along ``axis`` for each position of the other axes, chosen by ``index``."""
    return invoke(gathering.pick, data, index, axis=axis, mode=mode, keepdims=keepdims, out=out)


choose_element_0index = pick


@composite(indices=(1,), input_shapes=from_data(lambda data, attrs: {"indices": data[:1]}))
def batch_take(a: A, indices: Any, out: Any = None, name: str | None = None, **stray: Any) -> A:
    """From each row of a matrix, the element at that row's index."""
    ignore(stray)
    return invoke(reshaping.reshape_like, pick(a, indices), indices, out=out)


def fill_element_0index(
    lhs: A, mhs: Any, rhs: Any, out: Any = None, name: str | None = None, **stray: Any
) -> A:
    """A copy of the matrix ``lhs`` with ``mhs[i]`` in row ``i``, at column ``rhs[i]``."""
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
    """A new last axis of length ``depth`` that marks each index; one out of range marks nothing."""
    attrs: dict[str, Any] = {"depth": as_size(depth), "dtype": as_dtype(dtype, np.float32)}
    return invoke(gathering.one_hot, indices, on_value, off_value, out=out, **attrs)


def onehot_encode(indices: A, out: Any) -> A:
    """``one_hot``, written into a matrix that gives the depth and the dtype."""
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
    """``data[indices[0], indices[1], ...]``: each row of ``indices`` addresses one axis."""
    ignore(stray)
    data = operand(data)
    indices = exact_operand(indices, data)
    in_range = check_coordinates(indices, data._type.shape)
    return invoke(gathering.gather_nd, data, indices, in_range=in_range, out=out)


def scatter_nd(
    data: A, indices: Any, shape: ShapeLike, out: Any = None, name: str | None = None
) -> A:
    """Zeros of ``shape``, with ``data`` at the places that ``gather_nd`` would read."""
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
