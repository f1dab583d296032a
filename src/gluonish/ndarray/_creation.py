"""Functions that make classic arrays."""

from __future__ import annotations

import sys
from typing import Any

import jax
import numpy as np

from gluonish._arrays.conversion import new_array
from gluonish._arrays.stray_keywords import ignore
from gluonish._arrays.text_attributes import operator, parsed
from gluonish._core.base.dialect import np_semantics
from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import DTypeLike, ShapeLike, as_dtype, as_shape, as_size
from gluonish._core.ir.registry import Op
from gluonish._core.runtime.device import Device, either, resolve
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import deliver, invoke
from gluonish._ops import creation
from gluonish.ndarray import sparse
from gluonish.ndarray._composites import composite
from gluonish.ndarray.ndarray import NDArray
from gluonish.numpy._creation import full_like, progression


def _make(op: Op, *inputs: Any, dtype: DTypeLike, device: Device, **attrs: Any) -> NDArray:
    dtype = as_dtype(dtype, np.float32)
    return invoke(op, *inputs, dtype=dtype, device=device, kind=NDArray, **attrs)


def _is_sparse(source: Any) -> bool:
    scipy_sparse = sys.modules.get("scipy.sparse")  # whoever has such a matrix has imported it
    if scipy_sparse is not None and scipy_sparse.issparse(source):
        return True
    return isinstance(source, Array) and source.stype != "default"  # type: ignore[attr-defined]


def _check_labels(labels: dict[str, Any]) -> None:
    """Recurrent cells pass on annotations for symbols, such as ``__layout__``."""
    if unknown := [key for key in labels if not (key.startswith("__") and key.endswith("__"))]:
        raise MXNetError("unknown argument.", got=", ".join(unknown))


def array(
    source_array: Any,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """A new array with a copy of the elements: float32, unless they come from one of our arrays.

    A sparse array or a SciPy matrix gives a sparse array.
    """
    if _is_sparse(source_array):
        return sparse.array(source_array, ctx=either(device, ctx), dtype=dtype)
    default = source_array.dtype if isinstance(source_array, Array | jax.Array) else np.float32  # type: ignore
    return new_array(source_array, as_dtype(dtype, default), resolve(device, ctx), NDArray)


def full(
    shape: ShapeLike,
    val: Any,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    out: NDArray | None = None,
    *,
    device: Device | None = None,
    name: str | None = None,
) -> NDArray:
    """A new array that holds ``val`` throughout."""
    shape = as_shape(shape)
    if 0 in shape and not np_semantics().shape:
        raise MXNetError(
            "a size of 0 means an unknown one, so there can be no such array.",
            got=f"shape {shape}",
            fix="call npx.set_np() to allow empty arrays",
        )
    if out is not None:  # it keeps its own dtype, which the value must not be rounded to first
        dtype, device, ctx = out.dtype, out.device, None
    return _make(creation.full, val, shape=shape, dtype=dtype, device=resolve(device, ctx), out=out)


def zeros(
    shape: ShapeLike,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    stype: str | None = None,
    *,
    device: Device | None = None,
    out: NDArray | None = None,
    name: str | None = None,
    **labels: Any,
) -> NDArray:
    """A new array of zeros, dense unless ``stype`` is ``"csr"`` or ``"row_sparse"``."""
    _check_labels(labels)
    shape = parsed(shape)
    if stype in (None, "default"):
        return full(shape, 0.0, ctx, dtype, out, device=device)
    return deliver(sparse.zeros(stype, shape, ctx=either(device, ctx), dtype=dtype), out)


def empty(
    shape: ShapeLike,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    stype: str | None = None,
    *,
    device: Device | None = None,
) -> NDArray:
    """A new array that is to be filled. It holds zeros, which cost nothing until they are read."""
    if stype in (None, "default"):
        device = resolve(device, ctx)
        return _make(creation.full, 0.0, shape=as_shape(shape), dtype=dtype, device=device)
    return zeros(shape, ctx, dtype, stype, device=device)


def ones(
    shape: ShapeLike,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
    out: NDArray | None = None,
    name: str | None = None,
    **labels: Any,
) -> NDArray:
    """A new array of ones."""
    _check_labels(labels)
    return full(parsed(shape), 1.0, ctx, dtype, out, device=device)


def _ignore_for(data: Any, dtype: DTypeLike, stray: dict[str, Any]) -> None:
    """MXNet takes a ``dtype`` here and drops it, which is worth no warning if it is the data's."""
    is_other = dtype is not None and as_dtype(dtype) != as_dtype(data.dtype)
    ignore({**stray, "dtype": dtype} if is_other else stray)


@composite(same_shape=(0,))
def zeros_like(
    data: Any, out: Any = None, name: str | None = None, *, dtype: DTypeLike = None, **stray: Any
) -> Any:
    """A new array of zeros with the shape, dtype, device and storage type of ``data``."""
    _ignore_for(data, dtype, stray)
    if _is_sparse(data):
        return zeros(data.shape, data.device, data.dtype, data.stype, out=out)
    return full_like(data, 0.0, out=out)


@composite(same_shape=(0,))
def ones_like(
    data: Any, out: Any = None, name: str | None = None, *, dtype: DTypeLike = None, **stray: Any
) -> Any:
    """A new array of ones with the shape, dtype and device of ``data``."""
    _ignore_for(data, dtype, stray)
    if _is_sparse(data):
        return ones(data.shape, data.device, data.dtype, out=out)
    return full_like(data, 1.0, out=out)


def eye(
    N: int,
    M: int = 0,
    k: int = 0,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """An ``N`` by ``M`` matrix, square if ``M`` is 0, with ones on the ``k``-th diagonal."""
    shape, device = as_shape((N, N if M in (0, -1, None) else M)), resolve(device, ctx)
    return _make(creation.eye, as_size(k), shape=shape, dtype=dtype, device=device, out=out)


@operator
def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
    name: str | None = None,
) -> NDArray:
    """Evenly spaced values from ``start`` up to, but not including, ``stop``, each ``repeat`` times.

    ``infer_range`` is for Symbols: an array has no graph to take its length from.
    """
    first, step, length = progression(start, stop, step)
    attrs = {"shape": (length * as_size(repeat),), "repeat": repeat}
    return _make(creation.arange, first, step, dtype=dtype, device=resolve(device, ctx), **attrs)


def arange_like(
    data: Any,
    start: float = 0.0,
    step: float = 1.0,
    repeat: int = 1,
    ctx: Device | None = None,
    axis: int | None = None,
    out: Any = None,
    name: str | None = None,
    *,
    device: Device | None = None,
) -> Any:
    """Evenly spaced values in the dtype and shape of ``data``, or as long as one of its axes.

    Args:
        start, step: the first value, and the distance to the next.
        repeat: how often each value comes.
        axis: give a vector as long as this axis.

    Examples:
        >>> print(npx.arange_like(np.zeros((2, 3)), start=1, axis=1))
        [1. 2. 3.]
    """
    device = either(device, ctx)
    data = data if device is None else data.to_device(device)
    return invoke(creation.arange_like, data, start, step, axis=axis, repeat=repeat, out=out)


@operator
def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
    name: str | None = None,
) -> NDArray:
    """``num`` evenly spaced values from ``start`` to ``stop``."""
    attrs = {"num": as_size(num), "endpoint": bool(endpoint)}
    return _make(creation.linspace, start, stop, dtype=dtype, device=resolve(device, ctx), **attrs)
