"""Functions that make arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from gluonish._arrays.conversion import new_array, number_dtype, on_host, operand, own_dtype
from gluonish._arrays.stray_keywords import ignore
from gluonish._core.base.dialect import default_float, is_legacy, np_semantics
from gluonish._core.base.errors import MXNetValueError, UnsupportedError
from gluonish._core.base.pickling import tagged
from gluonish._core.ir.array_type import DTypeLike, ShapeLike, as_dtype, as_shape, as_size
from gluonish._core.ir.registry import Op
from gluonish._core.ir.sizes import max_dim
from gluonish._core.runtime.device import Device, either, resolve
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import creation
from gluonish.numpy._ndarray import check_order, ndarray


def _make(op: Op, *inputs: Any, dtype: DTypeLike, device: Device, **attrs: Any) -> ndarray:
    dtype = as_dtype(dtype, default_float())
    return invoke(op, *inputs, dtype=dtype, device=device, kind=ndarray, **attrs)


def _float_as_default(dtype: DTypeLike) -> DTypeLike:
    """A few functions of 2.0 take Python's ``float`` to mean the default float."""
    return default_float() if dtype is float and not is_legacy() else dtype


def array(
    object: Any, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """A new array with a copy of ``object``'s elements.

    The default dtype is that of ``object``, but float32 for lists, Python numbers and, in 2.0,
    NumPy arrays. A JAX array is not copied, and stays on its device unless another is named.
    """
    if dtype is None and (is_legacy() or np_semantics().dtype or type(object) is not np.ndarray):
        dtype = own_dtype(object)
    if isinstance(object, jax.Array) and either(device, ctx) is None:
        device = _device_of(object)
    dtype = as_dtype(_float_as_default(dtype), default_float())
    return new_array(object, dtype, resolve(device, ctx), ndarray)


def _device_of(data: jax.Array) -> Device | None:
    """The accelerator that holds a JAX array, if one does."""
    if isinstance(data, jax.core.Tracer) or len(data.devices()) != 1:
        return None
    (where,) = data.devices()
    if where.platform == "cpu":
        return None
    return Device(where.platform, jax.local_devices(backend=where.platform).index(where))


def asarray(
    obj: Any,
    dtype: DTypeLike = None,
    device: Device | None = None,
    copy: bool | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """``obj`` itself if it is an array as asked for, and otherwise a new one.

    ``copy=True`` always makes a new array, and ``copy=False`` refuses to.
    """
    device = either(device, ctx)
    if isinstance(obj, Array):
        own = obj._type
        device = device or own.device
        if not copy and (as_dtype(dtype, own.dtype), device) == (own.dtype, own.device):
            return obj.as_np_ndarray()  # type: ignore[attr-defined]
    if copy is False:
        raise MXNetValueError("the conversion needs a copy.", fix="leave out copy=False")
    return array(obj, np.int64 if dtype is None and isinstance(obj, int) else dtype, device)


def copy(a: Any, out: ndarray | None = None) -> ndarray:
    """A new array with the same elements."""
    return operand(a).copy() if out is None else operand(a).copyto(out)


def genfromtxt(
    *args: Any, device: Device | None = None, ctx: Device | None = None, **kwargs: Any
) -> ndarray:
    """A table of numbers read from text, with the arguments of ``numpy.genfromtxt``.

    The default dtype is float64. Files are read as UTF-8, with or without a byte order mark.
    """
    kwargs.setdefault("encoding", "utf-8-sig")
    table = np.genfromtxt(*args, **kwargs)
    return new_array(table, as_dtype(table.dtype), resolve(device, ctx), ndarray)


def _fill_dtype(value: Any) -> np.dtype:
    """The dtype of an array that is filled with ``value``, if none is asked for."""
    if isinstance(value, np.floating) or (is_legacy() and isinstance(value, int | np.integer)):
        return np.dtype(bool) if isinstance(value, bool) else default_float()
    return own_dtype(value) or number_dtype(value)


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike = None,
    order: str = "C",
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """A new array that holds ``fill_value``, a number or an array that broadcasts to ``shape``.

    By default an integer gives int64 in 2.0 and float32 in 1.9.
    """
    check_order(order)
    device = resolve(device, ctx)
    if dtype is None:
        dtype = _fill_dtype(fill_value)
    if type(fill_value) not in (int, float):
        fill_value = new_array(fill_value, as_dtype(dtype), device, ndarray)
    return _make(
        creation.full, fill_value, shape=as_shape(shape), dtype=dtype, device=device, out=out
    )


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    order: str = "C",
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """A new array of zeros."""
    return full(shape, 0.0, dtype, order, device, ctx=ctx)


def ones(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    order: str = "C",
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """A new array of ones."""
    return full(shape, 1.0, dtype, order, device, ctx=ctx)


def empty(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    order: str = "C",
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """A new array that is to be filled. It holds zeros, which cost nothing until they are read."""
    return zeros(shape, _float_as_default(dtype), order, device, ctx=ctx)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: DTypeLike = None,
    order: str = "C",
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """A new array of ``fill_value``, with the shape of ``a`` and by default its dtype and device."""
    check_order(order, "CKA")
    a = operand(a)
    dtype, device = as_dtype(dtype, a.dtype), resolve(either(device, ctx) or a.device)
    if isinstance(fill_value, list | tuple):
        fill_value = new_array(fill_value, dtype, device, ndarray)
    if device == a.device:
        return invoke(creation.full_like, a, fill_value, dtype=dtype, out=out)
    attrs = {"shape": a.shape, "dtype": dtype, "out": out}
    return invoke(creation.full, fill_value, device=device, kind=type(a), **attrs)


def zeros_like(
    a: Any,
    dtype: DTypeLike = None,
    order: str = "C",
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """A new array of zeros, with the shape of ``a`` and by default its dtype and device."""
    return full_like(a, 0.0, dtype, order, device, out, ctx=ctx)


def ones_like(
    a: Any,
    dtype: DTypeLike = None,
    order: str = "C",
    device: Device | None = None,
    out: ndarray | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """A new array of ones, with the shape of ``a`` and by default its dtype and device."""
    return full_like(a, 1.0, dtype, order, device, out, ctx=ctx)


def empty_like(
    prototype: Any,
    dtype: DTypeLike = None,
    device: Device | str | None = None,
    order: str = "C",
    subok: bool = False,
    shape: ShapeLike = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """A new array that is to be filled, by default with the shape, dtype and device of another."""
    if isinstance(device, str):  # 1.9 has no device, and so the order comes third
        return empty_like(prototype, dtype, None, device, subok or order is True, shape, ctx=ctx)
    if subok:
        raise UnsupportedError("arrays have no subclasses to keep.", fix="leave out subok")
    like = zeros_like(prototype, dtype, order, device, ctx=ctx)
    return like if shape is None else zeros(shape, like.dtype, device=like.device)


def _matrix(
    op: Op, rows: int, columns: int | None, k: int, dtype: DTypeLike, device: Device
) -> Any:
    shape = as_shape((rows, rows if columns is None else columns))
    return _make(op, as_size(k), shape=shape, dtype=dtype, device=device)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    order: str = "C",
    ctx: Device | None = None,
    **stray: Any,
) -> ndarray:
    """An ``N`` by ``M`` matrix with ones on the ``k``-th diagonal above the main one."""
    ignore(stray)
    check_order(order)
    return _matrix(creation.eye, N, M, k, _float_as_default(dtype), resolve(device, ctx))


def identity(
    n: int, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """The ``n`` by ``n`` identity matrix."""
    return _matrix(creation.eye, n, n, 0, dtype, resolve(device, ctx))


def tri(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """An ``N`` by ``M`` matrix with ones on and below the ``k``-th diagonal."""
    return _matrix(creation.tri, N, M, k, dtype, resolve(device, ctx))


def progression(start: Any, stop: Any, step: Any) -> tuple[Any, Any, Any]:
    """The first value, step and length of ``arange(start, stop, step)``."""
    if stop is None:
        start, stop = 0, start
    start, stop, step = (
        on_host(x).item() if isinstance(x, Array | np.ndarray | np.generic) else x
        for x in (start, stop, 1 if step is None else step)
    )
    if step == 0:
        raise _ZeroStep("the step of a range cannot be zero.")
    if any(isinstance(x, float) for x in (start, stop, step)):
        if any(map(jax.export.is_symbolic_dim, (start, stop))):
            start, step = (
                int(x) if isinstance(x, float) and x % 1 == 0 else x for x in (start, step)
            )
        elif math.isfinite(length := (stop - start) / step):
            return start, step, max(math.ceil(length), 0)
        else:
            raise MXNetValueError("the range has no end.", got=f"{start} to {stop} by {step}")
    return start, step, max_dim(as_size(-((start - stop) // step)), 0)


@tagged("gluonish:zero step error")
class _ZeroStep(MXNetValueError, ZeroDivisionError):
    """MXNet's ``np.arange`` divides by the step before it looks at it."""


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Evenly spaced values from ``start`` up to, but not including, ``stop``; float32 by default."""
    first, step, length = progression(start, stop, step)
    if dtype is None and np_semantics().dtype and not isinstance(first + step, float):
        dtype = np.int64
    return _make(
        creation.arange, first, step, shape=(length,), dtype=dtype, device=resolve(device, ctx)
    )


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> Any:
    """``num`` evenly spaced values from ``start`` to ``stop``; with ``retstep``, also the spacing."""
    attrs = {"num": as_size(num), "endpoint": bool(endpoint), "axis": axis}
    values = _make(
        creation.linspace, start, stop, dtype=dtype, device=resolve(device, ctx), **attrs
    )
    if not retstep:
        return values
    start, stop = (x if isinstance(x, int | float) else operand(x) for x in (start, stop))
    intervals = num - bool(endpoint)
    return values, (stop - start) / intervals if intervals > 0 else math.nan


def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """``base`` raised to ``num`` evenly spaced powers from ``start`` to ``stop``."""
    attrs = {"num": as_size(num), "endpoint": bool(endpoint), "axis": axis}
    device, base = resolve(device, ctx), 10.0 if base is None else base
    return _make(creation.linspace, start, stop, base, dtype=dtype, device=device, **attrs)


def indices(
    dimensions: Sequence[int],
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """For each axis of a grid, every point's position along it: int64, or int32 in 1.9."""
    dtype = as_dtype(dtype, np.int32 if is_legacy() else np.int64)
    device = resolve(device, ctx)
    return _make(creation.indices, shape=as_shape(dimensions), dtype=dtype, device=device)


def _window(length: int, weights: tuple[float, ...], dtype: DTypeLike, device: Device) -> ndarray:
    length = max_dim(as_size(length), 0)
    return _make(creation.cosine_window, length=length, weights=weights, dtype=dtype, device=device)


def hanning(
    M: int, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """The Hann window of ``M`` points: ``0.5 - 0.5 cos(2πn / (M - 1))``."""
    return _window(M, (0.5, -0.5), dtype, resolve(device, ctx))


def hamming(
    M: int, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """The Hamming window of ``M`` points: ``0.54 - 0.46 cos(2πn / (M - 1))``."""
    return _window(M, (0.54, -0.46), dtype, resolve(device, ctx))


def blackman(
    M: int, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """The Blackman window of ``M`` points, with the weights 0.42, 0.5 and 0.08."""
    return _window(M, (0.42, -0.5, 0.08), dtype, resolve(device, ctx))
