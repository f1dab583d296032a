"""Functions that make and convert sparse arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.array_type import DTypeLike, ShapeLike, as_dtype, as_shape
from gluonish._core.runtime.device import Device, resolve
from gluonish._core.tracing.array import Array, adopt
from gluonish._core.tracing.dispatch import deliver
from gluonish._formats.stored import Sparse
from gluonish.ndarray._composites import composite
from gluonish.ndarray.ndarray import NDArray
from gluonish.ndarray.sparse import _arrays
from gluonish.ndarray.sparse._arrays import (
    CSRNDArray,
    RowSparseNDArray,
    checked,
    for_scipy,
    from_dense,
)


def _is_scipy(x: Any) -> bool:
    return hasattr(x, "tocsr")


def _numpy(x: Any) -> np.ndarray:
    return x._host() if isinstance(x, Array) else np.asarray(x)  # type: ignore[attr-defined]


def _values(x: Any, dtype: DTypeLike) -> np.ndarray:
    """Data in ``dtype``; by default in its own, or in float32 if it is a list."""
    return _numpy(x).astype(as_dtype(dtype, getattr(x, "dtype", np.float32)), copy=False)


def _indices(x: Any) -> np.ndarray:
    data = _numpy(x)
    return data.copy() if data.dtype == np.int32 else data.astype(np.int64)


def _check_shape(given: ShapeLike, found: tuple[int, ...]) -> None:
    if given is not None and as_shape(given) != tuple(found):
        raise MXNetValueError("shape= is not the shape of the data.", expected=found, got=given)


def _is_shape(x: Any) -> bool:
    return isinstance(x, tuple) and all(isinstance(size, int | np.integer) for size in x)


def _converted(source: Any, stype: str, shape: ShapeLike, device: Device, dtype: DTypeLike) -> Any:
    """A sparse array from a shape, a dense array or a sparse one of the same kind."""
    if _is_shape(source):
        _check_shape(shape, source)
        return zeros(stype, source, device, dtype)
    if getattr(source, "stype", "default") == "default" and not _is_scipy(source):
        data = _values(source, dtype)
        _check_shape(shape, data.shape)
        return from_dense(data, stype, device)
    if getattr(source, "stype", "csr") != stype:
        raise MXNetValueError(f"cannot make a {stype} array from a {type(source).__name__}.")
    _check_shape(shape, source.shape)
    return array(source, device, dtype)


def csr_matrix(
    arg1: Any,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
) -> CSRNDArray:
    """A CSR matrix.

    Args:
        arg1: a dense or sparse matrix, SciPy's included; a shape ``(rows, columns)``;
            ``(data, indices, indptr)``; or ``(data, (rows, columns))``, whose repeats are summed.
        shape: by default the smallest that holds the entries.
        dtype: by default that of the data, or float32 for a list.

    Examples:
        >>> print(nd.sparse.csr_matrix(([5, 7], [1, 0], [0, 1, 2]), shape=(2, 2)).asnumpy())
        [[0. 5.]
         [7. 0.]]
    """
    device = resolve(device, ctx)
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        return _converted(arg1, "csr", shape, device, dtype)
    if len(arg1) == 2 and len(arg1[1]) == 2:
        import scipy.sparse

        data, (rows, columns) = _values(arg1[0], dtype), map(_indices, arg1[1])
        try:
            matrix = scipy.sparse.coo_matrix((for_scipy(data), (rows, columns)), shape)
        except ValueError as error:
            raise MXNetValueError(f"the coordinates do not make a matrix: {error}.") from None
        return array(matrix, device, data.dtype)
    if len(arg1) != 3:
        raise MXNetValueError(
            "bad tuple.", expected="(data, indices, indptr) or (data, (rows, columns))"
        )
    data, indices, indptr = _values(arg1[0], dtype), _indices(arg1[1]), _indices(arg1[2])
    shape = (
        (len(indptr) - 1, int(indices.max(initial=-1)) + 1) if shape is None else as_shape(shape)
    )
    return CSRNDArray._from_stored(checked(Sparse("csr", shape, data, indices, indptr)), device)


def row_sparse_array(
    arg1: Any,
    shape: ShapeLike = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
) -> RowSparseNDArray:
    """A row-sparse array.

    Args:
        arg1: a dense or row-sparse array; a shape; or ``(data, indices)``, the rows and their places.
        shape: by default the smallest that holds the rows.
        dtype: by default that of the data, or float32 for a list.

    Examples:
        >>> print(nd.sparse.row_sparse_array(([[5, 7]], [1]), shape=(2, 2)).asnumpy())
        [[0. 0.]
         [5. 7.]]
    """
    device = resolve(device, ctx)
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        return _converted(arg1, "row_sparse", shape, device, dtype)
    if len(arg1) != 2:
        raise MXNetValueError("bad tuple.", expected="(data, indices), or a shape")
    data, rows = _values(arg1[0], dtype), _indices(arg1[1])
    shape = (int(rows.max(initial=-1)) + 1, *data.shape[1:]) if shape is None else as_shape(shape)
    if rows.size and data.size == rows.size * np.prod(shape[1:]):
        data = data.reshape(rows.size, *shape[1:])
    elif not rows.size and not data.size:
        data = data.reshape(0, *shape[1:])
    if rows.shape == data.shape[:1] == (rows.size,):
        distinct, order = np.unique(rows, return_index=True)
        if len(distinct) < len(rows):
            raise MXNetValueError("a row is given more than once.", fix="sum the repeats first")
        data, rows = data[order], distinct
    return RowSparseNDArray._from_stored(checked(Sparse("row_sparse", shape, data, rows)), device)


def array(
    source_array: Any,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
) -> Any:
    """A copy of a sparse array, or of a SciPy matrix as CSR, by default in its own dtype."""
    if _is_scipy(source_array):
        matrix = source_array.tocsr(copy=True)
        matrix.sum_duplicates()
        stored = Sparse("csr", matrix.shape, matrix.data, matrix.indices, matrix.indptr)
    elif getattr(source_array, "stype", "default") != "default":
        stored = source_array._to_stored()
    else:
        raise MXNetValueError(
            "not a sparse array.", got=type(source_array).__name__, fix="convert it with tostype()"
        )
    stored = stored._replace(data=_values(stored.data, dtype))
    return Array._frontends[stored.stype]._from_stored(stored, resolve(device, ctx))


def zeros(
    stype: str,
    shape: ShapeLike,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
) -> Any:
    """An array of zeros in the given storage type; a sparse one stores nothing."""
    shape, dtype, device = as_shape(shape), as_dtype(dtype, np.float32), resolve(device, ctx)
    if stype == "default":
        return adopt(np.zeros(shape, dtype), device, NDArray)
    return _arrays.zeros(stype, shape, device, dtype)


empty = zeros


@composite(same_shape=(0,))
def cast_storage(data: Any, stype: str, out: Any = None, name: str | None = None) -> Any:
    """A copy in the storage type ``"default"``, ``"csr"`` or ``"row_sparse"``.

    Args:
        stype: that type.

    Examples:
        >>> print(nd.cast_storage(nd.array([[0, 5], [0, 0]]), "csr").data.asnumpy())
        [5.]
    """
    return deliver(_arrays.cast_storage(data, stype), out)


@composite(indices=(1,), same_shape=(0,))
def retain(data: RowSparseNDArray, indices: Any, out: Any = None, name: str | None = None) -> Any:
    """A copy of a row-sparse array that keeps only the given rows.

    Args:
        data: the array.
        indices: a vector of rows.

    Examples:
        >>> data, indices = nd.ones((3, 1)).tostype("row_sparse"), nd.array([0, 2])
        >>> print(nd.sparse.retain(data, indices).asnumpy())
        [[1.]
         [0.]
         [1.]]
    """
    if _arrays.wants_only_types():
        return data.copy()
    if data.stype != "row_sparse":
        raise MXNetError("retain needs a row_sparse array.", got=data.stype, fix="use tostype()")
    return deliver(data.retain(indices), out)


def getnnz(
    data: CSRNDArray, axis: int | None = None, out: Any = None, name: str | None = None
) -> Any:
    """How many entries a CSR matrix stores: in all, in each column (0) or in each row (1).

    Args:
        data: the matrix.
        axis: None, 0 or 1.

    Examples:
        >>> graph = nd.array([[0, 1, 2], [3, 0, 0], [4, 0, 0]], dtype="int64").tostype("csr")
        >>> print(nd.contrib.getnnz(graph, axis=1).asnumpy())
        [2 1 1]
    """
    if _arrays.wants_only_types():
        return zeros("default", 1 if axis is None else data.shape[1 - axis], dtype=np.int64)
    if data.stype != "csr" or axis not in (None, 0, 1):
        raise MXNetError("getnnz needs a csr array, and an axis of None, 0 or 1.", got=data.stype)
    pattern = data._where
    if axis == 0:
        counts = np.bincount(pattern.indices, minlength=data.shape[1])
    else:
        counts = np.array([pattern.count]) if axis is None else np.diff(pattern.indptr)
    return deliver(adopt(counts.astype(np.int64), data.device, NDArray), out)
