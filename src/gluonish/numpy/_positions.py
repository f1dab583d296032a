"""Functions that give positions: of nonzero elements, in grids, and of a matrix's parts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gluonish._arrays.conversion import exact_operand, on_host, operand
from gluonish._arrays.subscripts import check_range, sliced
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.ir.array_type import ShapeLike, as_shape, as_size, as_sizes
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing.array import adopt
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import gathering
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy._shapes import require_axes, reshape


def positions_beside(found: np.ndarray, like: Any) -> Any:
    """Positions that were worked out on the host, as an int64 array beside ``like``."""
    return adopt(np.asarray(found, np.int64, order="C"), like.device, type(like))


def nonzero(a: Any) -> tuple[ndarray, ...]:
    """For each axis, the positions of the elements that are not zero."""
    a = operand(a)
    return tuple(positions_beside(found, a) for found in np.atleast_1d(on_host(a)).nonzero())


def argwhere(a: Any) -> ndarray:
    """A row of coordinates for each element that is not zero."""
    a = operand(a)
    return positions_beside(np.argwhere(on_host(a)), a)


def flatnonzero(a: Any) -> ndarray:
    """The flat positions of the elements that are not zero."""
    a = operand(a)
    return positions_beside(np.flatnonzero(on_host(a)), a)


def unravel_index(indices: Any, shape: ShapeLike, order: str = "C") -> tuple[Any, ...]:
    """For each axis of ``shape``, the coordinates of the given flat positions."""
    shape = as_sizes(shape)
    step = 1 if check_choice("order", order, "CF") == "C" else -1
    if isinstance(indices, int | np.integer):
        check_range(int(indices), math.prod(shape), 0, wraps=False)
        return tuple(map(int, np.unravel_index(indices, shape[::step])[::step]))
    indices = exact_operand(indices)
    rows = invoke(gathering.unravel_index, indices, shape=shape[::step])
    return tuple(sliced(rows, axis) for axis in range(len(shape)))[::step]


def ix_(*args: Any) -> tuple[ndarray, ...]:
    """Index vectors or masks, shaped so that together they select every combination."""
    results = []
    for axis, given in enumerate(args):
        vector = exact_operand(given)
        if vector.ndim != 1:
            raise MXNetValueError("each index must be a vector.", got=f"shape {vector.shape}")
        if vector.dtype == bool or vector.size == 0:
            vector = flatnonzero(vector)
        results.append(reshape(vector, [vector.size if i == axis else 1 for i in range(len(args))]))
    return tuple(results)


def _triangle(find: Any, n: int, k: int, m: int | None, device: Device) -> tuple[ndarray, ...]:
    rows, columns = as_shape((n, n if m is None else m))
    found = find(rows, as_size(k), columns)
    return tuple(adopt(np.array(x, np.int64), device, ndarray) for x in found)


def tril_indices(
    n: int,
    k: int = 0,
    m: int | None = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> tuple[ndarray, ...]:
    """The rows and columns of an ``n`` by ``m`` matrix on and below its ``k``-th diagonal."""
    return _triangle(np.tril_indices, n, k, m, resolve(device, ctx))


def triu_indices(
    n: int,
    k: int = 0,
    m: int | None = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> tuple[ndarray, ...]:
    """The rows and columns of an ``n`` by ``m`` matrix on and above its ``k``-th diagonal."""
    return _triangle(np.triu_indices, n, k, m, resolve(device, ctx))


def _matrix(arr: Any) -> Any:
    arr = operand(arr)
    if arr.ndim != 2:
        raise MXNetValueError("the array must be a matrix.", got=f"shape {arr.shape}")
    return arr


def tril_indices_from(arr: Any, k: int = 0) -> tuple[ndarray, ...]:
    """``tril_indices`` for the shape and device of a matrix."""
    arr = _matrix(arr)
    return tril_indices(arr.shape[0], k, arr.shape[1], arr.device)


def triu_indices_from(arr: Any, k: int = 0) -> tuple[ndarray, ...]:
    """``triu_indices`` for the shape and device of a matrix."""
    arr = _matrix(arr)
    return triu_indices(arr.shape[0], k, arr.shape[1], arr.device)


def diag_indices_from(arr: Any) -> tuple[ndarray, ...]:
    """For each axis, the positions of the main diagonal of an array whose axes have one length."""
    arr = require_axes(arr, 2)
    if len(set(arr.shape)) > 1:
        raise MXNetValueError("all axes must have one length.", got=f"shape {arr.shape}")
    return tuple(positions_beside(np.arange(len(arr)), arr) for _ in arr.shape)
