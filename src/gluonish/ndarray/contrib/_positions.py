"""The ``contrib`` functions that reshape arrays and pick from them."""

from __future__ import annotations

from typing import Any

import numpy as np

from gluonish._arrays.conversion import exact_operand, on_host
from gluonish._arrays.stray_keywords import ignore
from gluonish._arrays.subscripts import check_range
from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import as_sizes
from gluonish._core.ir.traits import Dtypes
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import creation, gathering
from gluonish._ops.common import Axes
from gluonish.ndarray._composites import composite
from gluonish.ndarray._creation import arange_like
from gluonish.ndarray._gathering import take
from gluonish.ndarray._shapes import reshape
from gluonish.numpy._shapes import expand_dims, size

__all__ = ["arange_like", "boolean_mask", "dynamic_reshape", "index_array", "index_copy"]


@composite(dtypes=Dtypes(unrelated=(1,)))
def dynamic_reshape(data: A, shape: Any, out: Any = None, name: str | None = None) -> A:
    """``reshape`` with the sizes and codes in an array, which is read at once.

    Args:
        shape: a vector of sizes and codes.

    Examples:
        >>> nd.contrib.dynamic_reshape(nd.ones((2, 3, 4)), nd.array([0, -1])).shape
        (2, 12)
    """
    return reshape(data, [int(code) for code in on_host(shape)], out=out)


def index_array(data: A, axes: Axes = None, out: Any = None, name: str | None = None) -> A:
    """Each element's coordinates on the given axes, by default all, along a new last axis.

    Args:
        axes: those whose coordinates to give.

    Returns:
        int64, of shape ``(*data.shape, len(axes))``.

    Examples:
        >>> print(nd.contrib.index_array(nd.zeros((1, 2))).asnumpy())
        [[[0 0]
          [0 1]]]
    """
    axes = () if axes is None else as_sizes(axes)
    return invoke(creation.index_array, data, axes=axes or None, out=out)


def index_copy(
    old_tensor: A,
    index_vector: Any,
    new_tensor: Any,
    out: Any = None,
    name: str | None = None,
    **stray: Any,
) -> A:
    """A copy of ``old_tensor`` with the rows of ``new_tensor`` at the given positions.

    Args:
        old_tensor: the array.
        index_vector: positions on its first axis.
        new_tensor: a row for each.

    Examples:
        >>> print(nd.contrib.index_copy(nd.zeros((3, 1)), nd.array([2]), nd.array([[7]])).asnumpy())
        [[0.]
         [0.]
         [7.]]
    """
    ignore(stray)
    rows = expand_dims(exact_operand(index_vector, old_tensor), 0)
    in_range = check_range(index_vector, size(old_tensor, 0), 0)
    return invoke(gathering.index_update, old_tensor, rows, new_tensor, in_range=in_range, out=out)


@composite(indices=(1,))
def boolean_mask(data: A, index: Any, axis: int = 0, out: Any = None, name: str | None = None) -> A:
    """The slices along ``axis`` at which the vector ``index`` is not zero.

    Args:
        index: as long as that axis.
        axis: the one to choose along.

    Examples:
        >>> print(nd.contrib.boolean_mask(nd.array([[1, 2], [3, 4]]), nd.array([0, 1])).asnumpy())
        [[3. 4.]]
    """
    mask, length = np.asarray(on_host(index)), size(data, axis)
    if mask.shape != (length,):
        raise MXNetError("bad mask.", expected=f"shape ({length},)", got=f"shape {mask.shape}")
    return take(data, np.flatnonzero(mask), axis, out=out)
