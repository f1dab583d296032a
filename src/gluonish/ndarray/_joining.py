"""Classic functions that join and split arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish._core.ir.array_type import as_size
from gluonish._core.ir.traits import counted_outputs
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import joining
from gluonish.ndarray._composites import composite
from gluonish.ndarray._variadic import check_variadic
from gluonish.numpy._joining import as_cuts


def concat(
    *data: A, dim: int = 1, num_args: int | None = None, out: Any = None, name: str | None = None
) -> A:
    """The arrays joined along an axis that they have, by default the second.

    Args:
        *data: arrays that agree on the other axes.
        dim: the axis.

    Examples:
        >>> nd.Concat(nd.ones((2, 3)), nd.ones((2, 1))).shape
        (2, 4)
    """
    check_variadic(data, "num_args", num_args)
    return invoke(joining.concatenate, *data, dim=dim, out=out, rules="nd")


def concatenate(arrays: Sequence[A], axis: int = 0, always_copy: bool = True) -> A:
    """A list of arrays joined along an axis. Without ``always_copy``, a lone one is returned as is."""
    return arrays[0] if len(arrays) == 1 and not always_copy else concat(*arrays, dim=axis)


def stack(
    *data: A, axis: int = 0, num_args: int | None = None, out: Any = None, name: str | None = None
) -> A:
    """The arrays joined along a new axis."""
    check_variadic(data, "num_args", num_args)
    return invoke(joining.stack, *data, axis=axis, out=out, rules="nd")


def _parts(data: Any, cuts: Any, axis: int, squeeze_axis: bool, out: Any = None) -> Any:
    parts = invoke(
        joining.split, data, cuts=cuts, axis=axis, squeeze_axis=bool(squeeze_axis), out=out
    )
    return parts[0] if out is None and len(parts) == 1 else parts


@composite("SliceChannel", aliases=("split",), outputs=counted_outputs)
def split(
    data: Any,
    num_outputs: int,
    axis: int = 1,
    squeeze_axis: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """A list of equal parts along an axis, by default the second; one part is returned bare.

    Args:
        num_outputs: how many parts.
        axis: the one to divide.
        squeeze_axis: remove that axis from parts in which it has length 1.

    Examples:
        >>> [x.shape for x in npx.slice_channel(np.ones((2, 6)), 3)]
        [(2, 2), (2, 2), (2, 2)]
    """
    return _parts(data, as_size(num_outputs), axis, squeeze_axis, out)


def split_v2(ary: Any, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False) -> Any:
    """As ``split``, along the first axis by default, and also at given positions.

    Args:
        ary: the array.
        indices_or_sections: a number of equal parts, or the positions at which to cut.
        axis: the one to divide.
        squeeze_axis: remove that axis from parts in which it has length 1.

    Returns:
        A list of the parts.

    Examples:
        >>> [x.shape for x in nd.split_v2(nd.ones((5, 2)), (1, 3))]
        [(1, 2), (2, 2), (2, 2)]
    """
    return _parts(ary, as_cuts(indices_or_sections), axis, squeeze_axis)


Concat, SliceChannel = concat, split
