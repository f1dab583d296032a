"""Functions that change the shape of an array."""

from __future__ import annotations

from typing import Any

from gluonish._core.array import invoke
from gluonish._core.array_type import ShapeLike, as_sizes
from gluonish._ops import shapes
from gluonish._ops.common import Axes
from gluonish.numpy._ndarray import ndarray

__all__ = ["expand_dims", "reshape", "squeeze", "transpose"]


def reshape(a: Any, newshape: ShapeLike) -> ndarray:
    """A copy with a new shape, in which one size may be -1."""
    return invoke(shapes.reshape, a, newshape=as_sizes(newshape))


def transpose(a: Any, axes: Axes = None) -> ndarray:
    """A copy with the axes in the given order, by default reversed."""
    return invoke(shapes.transpose, a, axes=axes)


def expand_dims(a: Any, axis: int) -> ndarray:
    """A copy with a new axis of length 1."""
    return invoke(shapes.expand_dims, a, axis=axis)


def squeeze(a: Any, axis: Axes = None) -> ndarray:
    """A copy without the given axes of length 1, by default without all such."""
    return invoke(shapes.squeeze, a, axis=axis)
