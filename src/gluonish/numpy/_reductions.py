"""Functions that reduce axes."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import invoke
from gluonish._core.array_type import DTypeLike, as_dtype
from gluonish._ops import reductions
from gluonish._ops.common import Axes
from gluonish.numpy._ndarray import ndarray

__all__ = ["argmax", "argmin", "max", "mean", "min", "sum"]


def sum(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    keepdims: bool = False,
) -> ndarray:
    """The sum over the given axes, by default all."""
    dtype = None if dtype is None else as_dtype(dtype)
    return invoke(reductions.sum, a, axis=axis, dtype=dtype, keepdims=bool(keepdims), out=out)


def mean(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: ndarray | None = None,
    keepdims: bool = False,
) -> ndarray:
    """The mean over the given axes, by default all."""
    dtype = None if dtype is None else as_dtype(dtype)
    return invoke(reductions.mean, a, axis=axis, dtype=dtype, keepdims=bool(keepdims), out=out)


def max(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The largest element along ``axis``, by default of all."""
    return invoke(reductions.max, a, axis=axis, keepdims=bool(keepdims), out=out)


def min(a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False) -> ndarray:
    """The smallest element along ``axis``, by default of all."""
    return invoke(reductions.min, a, axis=axis, keepdims=bool(keepdims), out=out)


def argmax(
    a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The position of the first largest element along ``axis``, by default of all."""
    return invoke(reductions.argmax, a, axis=axis, keepdims=bool(keepdims), out=out)


def argmin(
    a: Any, axis: Axes = None, out: ndarray | None = None, keepdims: bool = False
) -> ndarray:
    """The position of the first smallest element along ``axis``, by default of all."""
    return invoke(reductions.argmin, a, axis=axis, keepdims=bool(keepdims), out=out)
