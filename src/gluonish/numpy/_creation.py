"""Functions that make arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._arrays.base import BaseArray, filled
from gluonish._core.array import adopt
from gluonish._core.array_type import DTypeLike, ShapeLike, as_dtype, as_shape
from gluonish._core.device import Device, resolve
from gluonish._core.dialect import default_float, is_legacy
from gluonish.numpy._ndarray import ndarray

__all__ = ["arange", "array", "full", "ones", "ones_like", "zeros", "zeros_like"]


def array(
    object: Any, dtype: DTypeLike = None, device: Device | None = None, *, ctx: Device | None = None
) -> ndarray:
    """A new array with a copy of ``object``'s elements.

    The default dtype is float32, except for one of our arrays or, in 1.9, a NumPy array.
    """
    device = resolve(device, ctx)
    if isinstance(object, BaseArray):
        return object.as_np_ndarray().astype(as_dtype(dtype, object.dtype)).to_device(device)
    keeps_dtype = is_legacy() and isinstance(object, np.ndarray)
    dtype = as_dtype(dtype, object.dtype if keeps_dtype else default_float())
    return adopt(np.array(object, dtype, order="C"), device, ndarray)


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
    ctx: Device | None = None,
) -> ndarray:
    """A new array that holds ``fill_value`` throughout."""
    dtype = as_dtype(dtype, default_float())
    return filled(ndarray, as_shape(shape), fill_value, dtype, resolve(device, ctx))


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    ctx: Device | None = None,
) -> ndarray:
    """Evenly spaced values from ``start`` up to, but not including, ``stop``."""
    values = np.arange(start, stop, step).astype(as_dtype(dtype, default_float()))
    return adopt(values, resolve(device, ctx), ndarray)


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
    ctx: Device | None = None,
) -> ndarray:
    """A new array of zeros."""
    return full(shape, 0, dtype, device=device, ctx=ctx)


def zeros_like(a: ndarray) -> ndarray:
    """A new array of zeros with the shape, dtype and device of ``a``."""
    return filled(type(a), a.shape, 0, as_dtype(a.dtype), a.device)


def ones(
    shape: ShapeLike,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
    ctx: Device | None = None,
) -> ndarray:
    """A new array of ones."""
    return full(shape, 1, dtype, device=device, ctx=ctx)


def ones_like(a: ndarray) -> ndarray:
    """A new array of ones with the shape, dtype and device of ``a``."""
    return filled(type(a), a.shape, 1, as_dtype(a.dtype), a.device)
