"""Reshaping and slicing that NumPy lacks. Most are the classic functions, which keep an input's class."""

from __future__ import annotations

from typing import Any

from gluonish._core.ir.array_type import ShapeLike, as_sizes
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import reshaping
from gluonish.ndarray._creation import arange_like
from gluonish.ndarray._joining import split as slice_channel
from gluonish.ndarray._shapes import (
    broadcast_like,
    flatten as batch_flatten,
    pad,
    reshape_like,
    shape_array,
    slice,
    slice_like,
)

__all__ = [
    "arange_like",
    "batch_flatten",
    "broadcast_like",
    "pad",
    "reshape",
    "reshape_like",
    "shape_array",
    "slice",
    "slice_channel",
    "slice_like",
]


def reshape(
    a: A,
    newshape: ShapeLike,
    reverse: bool = False,
    order: str = "C",
    out: Any = None,
    name: str | None = None,
) -> A:
    """A copy with a new shape, whose codes are read while a cursor walks the old one.

    Args:
        a: the array.
        newshape: sizes and codes. -1 infers a size, -2 copies one, -3 drops an axis of length 1, -4
            copies all the rest, -5 merges two axes, and -6 splits one into the next two entries.
        reverse: read both shapes from the right.
        order: ``"C"`` if the last axis varies fastest, ``"F"`` if the first does.

    Examples:
        >>> npx.reshape(np.ones((2, 3, 4)), (-2, -1)).shape
        (2, 12)
    """
    newshape = as_sizes(newshape)
    return invoke(
        reshaping.reshape, a, newshape=newshape, reverse=bool(reverse), order=order or "C", out=out
    )
