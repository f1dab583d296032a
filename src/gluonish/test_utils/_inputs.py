"""Random shapes and arrays, drawn from NumPy's and Python's global generators, and references."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as onp

import gluonish.ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, Shape, ShapeLike, as_dtype, as_shape
from gluonish._core.runtime.device import Device, resolve

__all__ = [
    "assign_each",
    "assign_each2",
    "collapse_sum_like",
    "create_sparse_array",
    "create_sparse_array_zd",
    "default_dtype",
    "np_reduce",
    "rand_coord_2d",
    "rand_ndarray",
    "rand_shape_2d",
    "rand_shape_3d",
    "rand_shape_nd",
    "rand_sparse_ndarray",
    "random_arrays",
    "random_sample",
    "random_uniform_arrays",
    "shuffle_csr_column_indices",
]


def default_dtype() -> type:
    """The dtype of the arrays made here."""
    return onp.float32


def _rand_shape(limits: Sequence[int], allow_zero_size: bool) -> Shape:
    return tuple(int(onp.random.randint(0 if allow_zero_size else 1, n + 1)) for n in limits)


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> Shape:
    """A random shape of two axes, at most this long."""
    return _rand_shape((dim0, dim1), allow_zero_size)


def rand_shape_3d(
    dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False
) -> Shape:
    """A random shape of three axes, at most this long."""
    return _rand_shape((dim0, dim1, dim2), allow_zero_size)


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> Shape:
    """A random shape of ``num_dim`` axes, each at most ``dim`` long."""
    return _rand_shape([dim] * num_dim, allow_zero_size)


def rand_coord_2d(x_low: int, x_high: int, y_low: int, y_high: int) -> tuple[int, int]:
    """A random point, from the low bounds up to but not including the high ones."""
    return int(onp.random.randint(x_low, x_high)), int(onp.random.randint(y_low, y_high))


def random_arrays(*shapes: ShapeLike) -> Any:
    """Standard normal NumPy arrays: a list of them, or the array itself if there is one."""
    arrays: list[onp.ndarray] = [
        onp.array(onp.random.standard_normal(shape), default_dtype()) for shape in shapes
    ]
    return arrays[0] if len(arrays) == 1 else arrays


def random_uniform_arrays(
    *shapes: ShapeLike, low: float = 0.0, high: float = 1.0, dtype: DTypeLike = onp.float32
) -> list[onp.ndarray]:
    """A list of uniform NumPy arrays."""
    return [onp.array(onp.random.uniform(low, high, shape), dtype) for shape in shapes]


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    """``k`` distinct items of ``population``."""
    return random.sample(list(population), k)


def _stored_values(
    shape: Shape, dtype: DTypeLike, data_init: Any, modifier_func: Any
) -> onp.ndarray:
    values = onp.random.uniform(size=shape) if data_init is None else onp.full(shape, data_init)
    return assign_each(values, modifier_func).astype(as_dtype(dtype, default_dtype()))


def _scattered(rows: int, columns: int, density: float) -> onp.ndarray:
    # Unlike the global generator, this one samples without listing every position.
    generator, size = onp.random.default_rng(onp.random.randint(2**31)), rows * columns
    return onp.sort(generator.choice(size, round(density * size), replace=False))


def _power_law(rows: int, columns: int, density: float) -> onp.ndarray:
    """Positions at the start of each row: one, or as many as remain up to 2, 4, 8 and so on."""
    count = int(rows * columns * density)
    room = onp.minimum(2 ** onp.minimum(onp.arange(1, rows + 1), 62), columns) - 1
    if not 2 * rows <= count <= rows + room.sum():
        expected = f"from {2 * rows} to {rows + room.sum()} stored elements"
        raise MXNetValueError("no power law has this density.", expected=expected, got=count)
    lengths = 1 + onp.diff(onp.minimum(room.cumsum(), count - rows), prepend=0)
    return onp.concatenate([row * columns + onp.arange(n) for row, n in enumerate(lengths)])


def _shuffle_rows(indices: onp.ndarray, indptr: onp.ndarray) -> None:
    rows = onp.repeat(onp.arange(len(indptr) - 1), onp.diff(indptr))
    indices[:] = indices[onp.lexsort((onp.random.rand(len(rows)), rows))]


def shuffle_csr_column_indices(csr: Any) -> None:
    """Shuffle the column indices within each row of SciPy's CSR matrix, but not its values."""
    _shuffle_rows(csr.indices, csr.indptr)


def rand_sparse_ndarray(
    shape: ShapeLike,
    stype: str,
    density: float | None = None,
    dtype: DTypeLike = None,
    distribution: str | None = None,
    data_init: float | None = None,
    rsp_indices: Any = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
    ctx: Device | None = None,
) -> tuple[Any, tuple[Any, ...]]:
    """A random sparse array, with ``(values, indices)`` or, for CSR, ``(indptr, indices, data)``.

    Args:
        density: the fraction of rows, or of a CSR matrix's elements, to store; by default random.
        distribution: ``"uniform"``, or for CSR ``"powerlaw"``, in which rows double in length.
        data_init: one value for all that is stored, in place of uniform ones from 0 to 1.
        rsp_indices: the rows of a row-sparse array to store.
        modifier_func: applied to each stored value.
        shuffle_csr_indices: build a CSR matrix from unsorted indices, which it then sorts.
    """
    check_choice("storage type", stype, ("csr", "row_sparse"), MXNetAssertionError)
    known = (None, "uniform", *["powerlaw"] * (stype == "csr"))
    check_choice("distribution", distribution, known, MXNetAssertionError)
    shape, density = as_shape(shape), onp.random.rand() if density is None else density
    if not 0 <= density <= 1:
        raise MXNetValueError("bad density.", expected="from 0 to 1", got=density)
    if stype == "row_sparse":
        chosen = rsp_indices
        if chosen is None:
            chosen = onp.flatnonzero(onp.random.rand(shape[0]) < density)
        rows = onp.unique(onp.asarray(chosen, "int64"))
        values = _stored_values((len(rows), *shape[1:]), dtype, data_init, modifier_func)
        array = nd.sparse.row_sparse_array((values, rows), shape=shape, ctx=ctx, dtype=values.dtype)
        return array, (values, rows)
    if len(shape) != 2:
        raise MXNetValueError("a CSR array has two axes.", got=f"shape {shape}")
    positions = (_power_law if distribution == "powerlaw" else _scattered)(
        shape[0], shape[1], density
    )
    indptr = onp.searchsorted(positions, onp.arange(shape[0] + 1) * shape[1])
    values = _stored_values(positions.shape, dtype, data_init, modifier_func)
    indices = positions % max(shape[1], 1)
    if shuffle_csr_indices:
        _shuffle_rows(indices, indptr)
    parts = (values, indices, indptr)
    matrix = nd.sparse.csr_matrix(parts, shape=shape, ctx=ctx, dtype=values.dtype)
    return matrix, (matrix.indptr, matrix.indices, matrix.data)


def rand_ndarray(
    shape: ShapeLike,
    stype: str = "default",
    density: float | None = None,
    dtype: DTypeLike = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
    distribution: str | None = None,
    ctx: Device | None = None,
) -> Any:
    """A random classic array: standard normal if it is dense, else as ``rand_sparse_ndarray``."""
    if stype == "default":
        values = assign_each(random_arrays(as_shape(shape)), modifier_func)
        return nd.array(values, ctx=resolve(ctx), dtype=as_dtype(dtype, default_dtype()))
    return rand_sparse_ndarray(
        shape,
        stype,
        density,
        dtype,
        distribution,
        None,
        None,
        modifier_func,
        shuffle_csr_indices,
        ctx,
    )[0]


def create_sparse_array(
    shape: ShapeLike,
    stype: str,
    data_init: float | None = None,
    rsp_indices: Any = None,
    dtype: DTypeLike = None,
    modifier_func: Callable[[Any], Any] | None = None,
    density: float | None = 0.5,
    shuffle_csr_indices: bool = False,
) -> Any:
    """The array of ``rand_sparse_ndarray``, by default half full."""
    options = (data_init, rsp_indices, modifier_func, shuffle_csr_indices)
    return rand_sparse_ndarray(shape, stype, density, dtype, None, *options)[0]


def create_sparse_array_zd(
    shape: Shape,
    stype: str,
    density: float | None,
    data_init: float | None = None,
    rsp_indices: Any = None,
    dtype: DTypeLike = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
) -> Any:
    """``create_sparse_array`` with the density first, which may be 0."""
    if stype == "row_sparse" and rsp_indices is not None and len(rsp_indices) > shape[0]:
        raise MXNetAssertionError("too many rows.", expected=f"at most {shape[0]}", got=rsp_indices)
    options = (data_init, rsp_indices, dtype, modifier_func, density, shuffle_csr_indices)
    return create_sparse_array(shape, stype, *options)


def assign_each(the_input: onp.ndarray, function: Callable[[Any], Any] | None) -> onp.ndarray:
    """A copy of a NumPy array with ``function``, if any, applied to each element."""
    return onp.array(the_input) if function is None else onp.vectorize(function, [float])(the_input)


def assign_each2(
    input1: onp.ndarray, input2: onp.ndarray, function: Callable[[Any, Any], Any] | None
) -> onp.ndarray:
    """``function`` of each pair of elements of two NumPy arrays; without one, a copy of the first."""
    return (
        onp.array(input1) if function is None else onp.vectorize(function, [float])(input1, input2)
    )


def np_reduce(
    dat: onp.ndarray, axis: Any, keepdims: bool, numpy_reduce_func: Callable[..., Any]
) -> Any:
    """Reduce over several axes, or all for None, with a function that takes only one."""
    axes = range(dat.ndim) if axis is None else [int(i) % dat.ndim for i in onp.atleast_1d(axis)]
    for i in sorted(axes, reverse=True):
        dat = numpy_reduce_func(dat, axis=i)
    return onp.expand_dims(dat, tuple(axes)) if keepdims else dat


def collapse_sum_like(a: onp.ndarray, shape: Shape) -> onp.ndarray:
    """Sum a NumPy array down to a shape that broadcasts to its own, as a gradient is."""
    padded = (1,) * (a.ndim - len(shape)) + tuple(shape)
    return a.sum(tuple(i for i, size in enumerate(padded) if size == 1)).reshape(shape)
