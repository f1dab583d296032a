"""Questions about dtypes and memory, printing, and DLPack."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as onp

from gluonish._arrays import interchange
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.tracing.array import Array
from gluonish.numpy._ndarray import ndarray


def _dtype_of(given: Any) -> onp.dtype:
    return as_dtype(given.dtype if isinstance(given, Array | onp.ndarray | onp.generic) else given)  # type: ignore[union-attr]


def finfo(dtype: DTypeLike) -> Any:
    """The ``bits``, ``eps``, ``max``, ``min`` and ``smallest_normal`` of a float dtype or array."""
    return jnp.finfo(_dtype_of(dtype))


def iinfo(dtype: DTypeLike) -> Any:
    """The ``bits``, ``max`` and ``min`` of an integer dtype or array."""
    return onp.iinfo(_dtype_of(dtype))


def can_cast(from_: Any, to: DTypeLike) -> bool:
    """Whether ``to`` holds every value of a dtype, or of an array's dtype."""
    return onp.can_cast(_dtype_of(from_), _dtype_of(to))


def result_type(*arrays_and_dtypes: Any) -> onp.dtype:
    """The dtype that an operator on these would compute in: an integer with a float is that float."""
    if not arrays_and_dtypes or any(type(x) in (int, float, bool) for x in arrays_and_dtypes):
        raise MXNetValueError("result_type takes one or more arrays or dtypes, and no numbers.")
    with jax.enable_x64(True), jax.numpy_dtype_promotion("standard"):
        return onp.dtype(jnp.result_type(*map(_dtype_of, arrays_and_dtypes)))


def promote_types(type1: DTypeLike, type2: DTypeLike) -> onp.dtype:
    """The smallest dtype that holds both, by NumPy's rules. Operators follow ``result_type``."""
    return onp.promote_types(type1, type2)


def min_scalar_type(a: Any) -> onp.dtype:
    """The smallest dtype that holds the number ``a``; for an array with axes, its own dtype."""
    if isinstance(a, ndarray):
        return a.dtype if a.shape else onp.min_scalar_type(a.item())
    return onp.min_scalar_type(a)


def _extent(array: Any) -> tuple[Array, int, int]:
    """The array that owns the storage, and the range of its elements that this one covers."""
    if not isinstance(array, Array):
        raise MXNetTypeError("expected an array.", got=type(array).__name__)
    root, start = (array, 0) if array._view is None else (array._view.root, array._view.offset)
    return root, start, start + array._type.size


def shares_memory(a: ndarray, b: ndarray, max_work: int | None = None) -> bool:
    """Whether writing to one array can change the other. It is exact for any ``max_work``."""
    (root_a, start_a, end_a), (root_b, start_b, end_b) = _extent(a), _extent(b)
    return root_a is root_b and max(start_a, start_b) < min(end_a, end_b)


def may_share_memory(a: ndarray, b: ndarray, max_work: int | None = None) -> bool:
    """The same as ``shares_memory``."""
    return shares_memory(a, b, max_work)


def set_printoptions(
    precision: int | None = None, threshold: int | None = None, **kwarg: Any
) -> None:
    """Set NumPy's printing options, which these arrays follow too."""
    onp.set_printoptions(precision=precision, threshold=threshold, **kwarg)


def from_dlpack(x: Any) -> ndarray:
    """Another library's array or a DLPack capsule, in the same memory if that is the host's."""
    return interchange.from_dlpack(x, ndarray)
