"""The sparse array classes: dense arrays of stored values, and where those belong."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from gluonish._arrays.base import GRAD_REQS, STORAGE_TYPES
from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetError,
    MXNetIndexError,
    MXNetValueError,
    check_choice,
)
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.base.state import scope, thread
from gluonish._core.engine.tape import Variable
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import ArrayType, Shape, array_type
from gluonish._core.ir.registry import Op
from gluonish._core.runtime.device import CPU, Device, resolve
from gluonish._core.tracing import backward
from gluonish._core.tracing.array import Array, adopt, in_place_error, marked
from gluonish._core.tracing.capture import refuse_tracing
from gluonish._core.tracing.dispatch import invoke
from gluonish._formats.stored import FormatError, Sparse
from gluonish._ops import arithmetic, sparse as ops
from gluonish.base import NotSupportedForSparseNDArray
from gluonish.ndarray.ndarray import NDArray
from gluonish.ndarray.sparse._pattern import Pattern, capacity, padded

_MAX_SIZE = 2**31 - 1
_KEEPING_SPARSE = (arithmetic.add, arithmetic.subtract, arithmetic.multiply)


class _NoDenseValue:
    def produce(self, value: Value) -> NoReturn:
        raise NotSupportedForSparseNDArray(
            "this needs a dense array.", fix="convert it with tostype('default')"
        )


def unrecorded() -> scope:
    """Work on stored values, whose gradients the sparse array as a whole accounts for."""
    refuse_tracing()
    return scope(recording=False)


def wants_only_types() -> bool:
    """Whether shapes are being inferred, for which dense arrays stand in for sparse ones."""
    return thread.state.capture is not None and thread.state.capture.wants_only_types


def passing_gradient(source: Array, result: Any) -> Any:
    """Record that ``result`` has the elements of ``source``, and return it."""
    backward.record_custom([source], [result], lambda grads: grads)
    return result


@versioned
class BaseSparseNDArray(NDArray):
    """What the two sparse classes share. Make them with the functions of ``nd.sparse``.

    Args:
        handle, writable: MXNet's C interface used them. Make arrays with the functions of
            ``nd.sparse``.

    Examples:
        >>> x = nd.eye(2).tostype("csr")
        >>> print(isinstance(x, nd.sparse.BaseSparseNDArray), x.stype)
        True csr
    """

    # On the tape it is ``_token``, a value of the dense type that never has data.
    __slots__ = ("_storage", "_token")

    _dispatch: Callable[..., Any]  # set by the module that knows the operators
    _token: Value
    _storage: list[tuple[NDArray, Any]]  # holds the parts, and is shared by ``detach``
    _aux_names: tuple[str, ...]

    @property
    def _parts(self) -> tuple[NDArray, Any]:
        return self._storage[0]

    @_parts.setter
    def _parts(self, parts: tuple[NDArray, Any]) -> None:
        self._storage[0] = parts

    def _stored(self) -> tuple[NDArray, Any]:
        return self._parts

    @property
    def _values(self) -> NDArray:
        return self._stored()[0]

    @property
    def _where(self) -> Any:
        return self._stored()[1]

    @classmethod
    def _of(cls, values: NDArray, where: Any, shape: Shape) -> Self:
        if max(shape) > _MAX_SIZE:
            raise MXNetValueError(
                "an axis is too long.", expected=f"at most {_MAX_SIZE}", got=shape
            )
        array = object.__new__(cls)
        array._value = array._view = array._variable = None
        array._storage = [(values, where)]
        array._token = Value(
            array_type(shape, values._type.dtype, values.device), None, _NoDenseValue()
        )
        return array

    @classmethod
    def _from_stored(cls, stored: Sparse, device: Device = CPU) -> Self:
        raise NotImplementedError

    def _to_stored(self) -> Sparse:
        raise NotImplementedError

    def _positions(self) -> tuple[NDArray, ...]:
        """For each leading axis, where the stored values are along it."""
        raise NotImplementedError

    def _with_values(self, values: NDArray) -> Self:
        """An array with the same entries stored, and these values in them."""
        return self._of(values, self._where, self.shape)

    def _mapped(self, function: Callable[[NDArray], NDArray], keeps_zero: bool = True) -> Self:
        """An array with ``function`` of the stored values in their places."""
        if keeps_zero:
            return self._of(function(self._parts[0]), self._parts[1], self.shape)
        changed = self._with_values(function(self._values))
        return self._from_stored(changed._to_stored(), self.device)  # whose padding is zeros again

    def _at_places_of(self, other: Any) -> NDArray:
        """Its elements at the places that ``other``, of its own storage type, stores."""
        if self._parts[1] is other._where:
            return self._parts[0]
        if self.stype == "row_sparse":
            return self._rows(other._where)  # type: ignore[attr-defined]
        mine, wanted = (entry_numbers(x._to_stored()) for x in (self, other))
        places = places_among(mine, wanted, len(self._values))
        rows = padded(places, len(other._values), len(self._values), self.device)
        return invoke(ops.stored_rows, self._values, None, rows)

    @property
    def _type(self) -> ArrayType:
        return self._token.type

    def _read(self) -> Value:
        return self._token

    def _write(self, value: Value) -> None:
        self._assign(adopt(value.to_numpy(), self.device, NDArray))

    def _assign(self, result: Any, *, whole: bool = True) -> None:
        if thread.state.recording and self._token.is_tracked:
            raise in_place_error()
        if result.stype != self.stype:
            result = cast_storage(result.tostype("default"), self.stype)
        self._parts = result._parts
        self._token = marked(result._token, self._variable)

    def _attach(self, grad: Array | None, grad_req: str) -> None:
        self._variable = Variable(grad, check_choice("grad_req", grad_req, GRAD_REQS))
        self._token = marked(Value(self._type, None, self._token.producer), self._variable)

    def _intercept(self, op: Op, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
        return BaseSparseNDArray._dispatch(op, inputs, attrs)

    def _binary(self, op: Op, other: Any) -> Self:
        if op in _KEEPING_SPARSE and isinstance(other, NDArray) and other.shape == self.shape:
            return invoke(op, self, other, same_shapes=True, **self._rules())
        return super()._binary(op, other)

    def _dense(self) -> NDArray:
        with unrecorded():
            dense = invoke(ops.to_dense, self._values, *self._positions(), shape=self.shape)
        return passing_gradient(self, dense)

    def _host(self) -> np.ndarray:
        with unrecorded(), scope(on_host=True):
            return self._dense()._host()

    def _part(self, name: str) -> NDArray:
        part = getattr(self._to_stored(), name)
        return adopt(part if name == "data" else part.astype(np.int64), self.device, NDArray)

    @property
    def data(self) -> NDArray:
        """A copy of the stored values."""
        return self._part("data")

    @property
    def indices(self) -> NDArray:
        """A copy of the stored values' columns, or of their rows in a row-sparse array."""
        return self._part("indices")

    # MXNet's private names for the parts, which tests of sparse code use.
    _num_aux = property(lambda self: len(self._aux_names))
    _aux_types = property(lambda self: [np.int64] * self._num_aux)

    def _aux_type(self, i: int) -> type:
        return self._aux_types[i]

    def _aux_data(self, i: int) -> NDArray:
        return self._part(self._aux_names[i])

    def _data(self) -> NDArray:
        return self.data

    def check_format(self, full_check: bool = True) -> None:
        """Raise MXNetError unless the indices are in range, sorted and distinct."""
        stored = self._to_stored()
        rises = np.diff(stored.indices) > 0
        if stored.indptr is not None:
            starts = stored.indptr[(stored.indptr > 0) & (stored.indptr < len(stored.indices))]
            rises[starts - 1] = True
        if full_check and not rises.all():
            raise MXNetError(f"the indices of this {self.stype} array are not sorted and distinct.")

    def wait_to_read(self) -> None:
        self._parts[0].wait_to_read()

    def copy(self) -> Self:
        return passing_gradient(self, self._unrecorded_copy())

    def _unrecorded_copy(self) -> Self:
        with unrecorded():
            values, where = self._parts
            return self._of(values.copy(), where, self.shape)

    def detach(self) -> Self:
        """This array's storage, cut off from the recording."""
        detached = self._unrecorded_copy()
        detached._storage = self._storage
        return detached

    def to_device(self, device: Device) -> Self:
        if resolve(device) == self.device:
            return self
        moved, home = self._moved(device), self.device
        backward.record_custom([self], [moved], lambda grads: [grads[0].to_device(home)])
        return moved

    def _moved(self, device: Device) -> Self:
        return self._from_stored(self._to_stored(), device)

    def reshape(self, *sizes: Any, **options: Any) -> NoReturn:
        """Sparse arrays cannot be reshaped."""
        _NoDenseValue().produce(self._token)

    def as_np_ndarray(self) -> NoReturn:
        """There are no sparse ``np`` arrays."""
        _NoDenseValue().produce(self._token)

    def __setitem__(self, key: Any, value: Any) -> None:
        if key is not ... and not _is_everything(key):
            raise MXNetValueError(
                f"a {self.stype} array can be written only whole.", fix="use x[:]"
            )
        if np.isscalar(value) and value == 0:
            self._assign(zeros(self.stype, self.shape, self.device, self._type.dtype))
            return
        if not isinstance(value, Array):
            data = np.full(self.shape, value) if np.isscalar(value) else np.asarray(value)
            value = adopt(data.astype(self._type.dtype), self.device, NDArray)
        value.copyto(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (tuple(self._to_stored()), self.device)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._unrecorded_copy()

    def __repr__(self) -> str:
        return f"\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self.device}>"


@tagged("gluonish:sparse array")
def _restore(parts: tuple[Any, ...], device: Device) -> Any:
    return Array._frontends[parts[0]]._from_stored(Sparse(*parts), device)


def _is_everything(key: Any) -> bool:
    return isinstance(key, slice) and key == slice(None)


class CSRNDArray(BaseSparseNDArray, frontend="csr"):
    """A matrix that stores only some entries, row by row.

    Row ``i`` has the values ``data[indptr[i]:indptr[i + 1]]``, in the columns that the same slice
    of ``indices`` gives.

    Args:
        handle, writable: MXNet's C interface used them. Make arrays with the functions of
            ``nd.sparse``.

    Examples:
        >>> x = nd.array([[0, 5], [7, 0]]).tostype("csr")
        >>> print(x.data.asnumpy(), x.indices.asnumpy(), x.indptr.asnumpy())
        [5. 7.] [1 0] [0 1 2]
    """

    __slots__ = ()
    stype = "csr"
    _aux_names = ("indptr", "indices")

    @classmethod
    def _from_stored(cls, stored: Sparse, device: Device = CPU) -> Self:
        assert stored.indptr is not None
        pattern = Pattern(stored.indices, stored.indptr, stored.shape, device)
        return cls._of(
            padded(stored.data, capacity(pattern.count), 0, device), pattern, stored.shape
        )

    def _to_stored(self) -> Sparse:
        pattern = self._where
        data = self._values._host()[: pattern.count]
        return Sparse("csr", self.shape, data, pattern.indices, pattern.indptr)

    def _positions(self) -> tuple[NDArray, ...]:
        return self._where.rows, self._where.columns

    def _rearranged(self, rearrange: Callable[[Any], Any]) -> Self:
        """The entries as a SciPy function moves them. It is shown their numbers, not their values."""
        stored = self._to_stored()
        moved = rearrange(_scipy(stored._replace(data=np.arange(1, len(stored.data) + 1))))
        moved.sort_indices()
        parts = (stored.data[moved.data - 1], moved.indices, moved.indptr)
        return self._from_stored(Sparse("csr", moved.shape, *parts), self.device)

    @property
    def indptr(self) -> NDArray:
        """A copy of where each row's values begin, and where the last row's end."""
        return self._part("indptr")

    def asscipy(self) -> Any:
        """A copy as a ``scipy.sparse.csr_matrix``."""
        return _scipy(self._to_stored()).copy()

    def __getitem__(self, key: Any) -> Self:
        if _is_everything(key):
            return self
        if isinstance(key, slice):
            rows = key
        elif isinstance(key, int | np.integer):
            if not -len(self) <= (row := operator.index(key)) < len(self):
                raise MXNetIndexError(f"row {row} is out of bounds for {len(self)} rows.")
            rows = slice(row, row + 1 or None)
        else:
            raise MXNetValueError("a csr array takes a row, or a slice of rows.", got=repr(key))
        if rows.step not in (None, 1):
            result = self._rearranged(lambda matrix: matrix[rows])
        else:  # costs only as much as the rows taken
            start, stop, _ = rows.indices(len(self))
            whole = self._to_stored()
            indptr = self._where.indptr[start : max(start, stop) + 1]
            entries = slice(indptr[0], indptr[-1])
            parts = (whole.data[entries], whole.indices[entries], indptr - indptr[0])
            shape = (len(indptr) - 1, self.shape[1])
            result = self._from_stored(Sparse("csr", shape, *parts), self.device)
        if thread.state.recording and self._token.is_tracked:
            passing_gradient(self._dense()[rows], result)
        return result


def entry_numbers(stored: Sparse) -> np.ndarray:
    """The position of each entry in the flattened matrix, or else of each row."""
    if stored.indptr is None:
        return stored.indices
    rows = np.repeat(np.arange(stored.shape[0]), np.diff(stored.indptr))
    return rows * stored.shape[1] + stored.indices


def places_among(numbers: np.ndarray, wanted: np.ndarray, absent: int) -> np.ndarray:
    """Where each of ``wanted`` is in ``numbers``, which may come in any order, or else ``absent``."""
    order = np.append(np.argsort(numbers, kind="stable"), len(numbers))
    places = order[np.searchsorted(numbers[order[:-1]], wanted)]
    return np.where(np.append(numbers, -1)[places] == wanted, places, absent)


def for_scipy(data: np.ndarray) -> np.ndarray:
    """``data``, in float32 if it has half precision, which SciPy lacks."""
    is_half = data.itemsize == 2 and data.dtype.kind not in "iu"
    return data.astype(np.float32) if is_half else data


def _scipy(stored: Sparse) -> Any:
    import scipy.sparse

    parts = (for_scipy(stored.data), stored.indices, stored.indptr)
    return scipy.sparse.csr_matrix(parts, stored.shape)


class RowSparseNDArray(BaseSparseNDArray, frontend="row_sparse"):
    """An array that stores only some rows: ``data[i]`` is row ``indices[i]``, and others are zero.

    Args:
        handle, writable: MXNet's C interface used them. Make arrays with the functions of
            ``nd.sparse``.

    Examples:
        >>> x = nd.array([[0, 0], [5, 7]]).tostype("row_sparse")
        >>> print(x.data.asnumpy(), x.indices.asnumpy())
        [[5. 7.]] [1]
    """

    # A weight that an optimizer updates is kept as a dense array, with None for its rows, so that
    # a step touches only those of the gradient. It counts as storing those that are not zero.
    __slots__ = ()
    stype = "row_sparse"
    _aux_names = ("indices",)

    def _stored(self) -> tuple[NDArray, Any]:
        values, rows = self._parts
        if rows is None:
            self._parts = from_dense(values._host(), self.stype, self.device)._parts
        return self._parts

    def _dense(self) -> NDArray:
        values, rows = self._parts
        if rows is not None:
            return super()._dense()
        with unrecorded():
            dense = values.copy()
        return passing_gradient(self, dense)

    @classmethod
    def _holding_in_full(cls, dense: NDArray) -> Self:
        return cls._of(dense, None, dense.shape)

    def _in_full(self) -> NDArray:
        """The dense array that stands for this one from now on, to be updated in place."""
        if self._parts[1] is not None:
            with unrecorded():
                self._parts = self._dense(), None
        return self._parts[0]

    @classmethod
    def _from_stored(cls, stored: Sparse, device: Device = CPU) -> Self:
        size = stored.shape[0]
        length = min(capacity(len(stored.indices)), size)
        rows = padded(stored.indices, length, size, device, np.int64)
        return cls._of(padded(stored.data, length, 0, device), rows, stored.shape)

    def _to_stored(self) -> Sparse:
        rows = self._where._host()
        count = np.searchsorted(rows, self.shape[0])
        return Sparse("row_sparse", self.shape, self._values._host()[:count], rows[:count])

    def _positions(self) -> tuple[NDArray, ...]:
        return (self._where,)

    def _moved(self, device: Device) -> Self:
        with unrecorded():
            values, rows = (None if x is None else x.to_device(device) for x in self._parts)
        return self._of(values, rows, self.shape)  # type: ignore[arg-type]

    def _padded(self) -> tuple[NDArray, NDArray]:
        """The values and their sorted rows, unread. Padding has zeros, and the row ``len(self)``."""
        return self._stored()

    def _set_padded(self, values: NDArray, rows: NDArray) -> None:
        """Store such a pair."""
        self._assign(self._of(values, rows, self.shape))

    @classmethod
    def _summing(cls, shape: Shape, *parts: NDArray) -> Self:
        """The sum of pairs of values and rows, which may repeat and come in any order."""
        values, rows = invoke(ops.coalesce, *parts, size=shape[0], kind=NDArray)
        return cls._of(values, rows, shape)

    def _rows(self, wanted: Any, kind: type[Array] = NDArray) -> Any:
        return invoke(ops.stored_rows, *self._parts, wanted, kind=kind)

    def retain(self, indices: Any) -> Self:
        """A copy that keeps only the given rows."""
        with unrecorded():
            wanted = _flat_rows(indices, self.device)
            _, rows = invoke(ops.coalesce, wanted, wanted, size=len(self), kind=NDArray)
            result = self._of(self._rows(rows), rows, self.shape)

        def pullback(grads: list[Any]) -> list[Any]:
            if grads[0].stype == "row_sparse":
                return [grads[0].retain(rows)]
            values = invoke(ops.entries_of, grads[0].tostype("default"), rows, shape=shape)
            return [RowSparseNDArray._summing(shape, values, rows)]

        shape = self.shape
        backward.record_custom([self], [result], pullback)
        return result

    def __getitem__(self, key: Any) -> Self:
        if not _is_everything(key):
            raise NotSupportedForSparseNDArray(
                "a row_sparse array can be read only whole.",
                fix="use retain() or tostype('default')",
            )
        return self


def _flat_rows(indices: Any, device: Device) -> Any:
    if not isinstance(indices, Array):
        return adopt(np.array(indices, np.int64).ravel(), device, NDArray)
    return indices.to_device(device).reshape(-1)  # type: ignore[attr-defined]


def checked(stored: Sparse) -> Sparse:
    """A user's parts, if they fit together."""
    try:
        return stored.checked()
    except FormatError as error:
        raise MXNetValueError(
            f"{error}.",
            expected="one value or row for each index, indices in range, and an indptr that rises "
            "from 0 to their number",
        ) from None


def _class_for(stype: str, shape: Shape) -> Any:
    check_choice("sparse storage type", stype, STORAGE_TYPES[1:])
    if (stype == "csr" and len(shape) != 2) or not shape:
        expected = "a matrix" if stype == "csr" else "at least one axis"
        raise MXNetAssertionError(f"cannot be stored as {stype}.", expected=expected, got=shape)
    return Array._frontends[stype]


def zeros(stype: str, shape: Shape, device: Device, dtype: np.dtype) -> Any:
    """A sparse array that stores nothing."""
    kind, nothing = _class_for(stype, shape), np.zeros(0, np.int64)
    if stype == "csr":
        stored = Sparse(stype, shape, np.zeros(0, dtype), nothing, np.zeros(shape[0] + 1, np.int64))
    else:
        stored = Sparse(stype, shape, np.zeros((0, *shape[1:]), dtype), nothing)
    return kind._from_stored(stored, device)


def from_dense(data: np.ndarray, stype: str, device: Device) -> Any:
    """The nonzero entries, or rows, of NumPy data."""
    kind = _class_for(stype, data.shape)
    if stype == "csr":
        # NumPy finds those of a flat array of bools many times faster than any others.
        rows, columns = np.divmod(np.flatnonzero(data != 0), max(data.shape[1], 1))
        indptr = np.searchsorted(rows, np.arange(len(data) + 1))
        stored = Sparse(stype, data.shape, data[rows, columns], columns, indptr)
    else:
        rows = np.flatnonzero((data != 0).any(axis=tuple(range(1, data.ndim))))
        stored = Sparse(stype, data.shape, data[rows], rows)
    return kind._from_stored(stored, device)


def cast_storage(array: Any, stype: str) -> Any:
    """A copy of ``array`` in a storage type. Zeros are dropped on the way from dense to sparse."""
    if check_choice("storage type", stype, STORAGE_TYPES) == array.stype:
        return array.copy()
    if stype == "default":
        return array._dense()
    if array.stype != "default":
        raise MXNetValueError(
            f"cannot convert {array.stype} to {stype}.", fix="go through tostype('default')"
        )
    if wants_only_types():
        return array.copy()
    refuse_tracing()
    return passing_gradient(array, from_dense(array._host(), stype, array.device))
