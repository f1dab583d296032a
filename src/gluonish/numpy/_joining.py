"""Functions that join and split arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core.array import invoke
from gluonish._ops import shapes
from gluonish.numpy._ndarray import ndarray

__all__ = ["concatenate", "stack"]


def concatenate(seq: Sequence[Any], axis: int = 0, out: ndarray | None = None) -> ndarray:
    """The arrays joined along an axis that they have."""
    return invoke(shapes.concatenate, *seq, dim=axis, out=out)


def stack(arrays: Sequence[Any], axis: int = 0, out: ndarray | None = None) -> ndarray:
    """The arrays joined along a new axis."""
    return invoke(shapes.stack, *arrays, axis=axis, out=out)
