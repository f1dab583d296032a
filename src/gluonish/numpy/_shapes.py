"""Functions that change the shape of an array or the order of its elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._arrays.conversion import new_array, on_host, operand, operands
from gluonish._arrays.subscripts import set_item
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.ir.array_type import Shape, ShapeLike, as_shape, as_size, as_sizes
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import gathering, reshaping, shapes
from gluonish._ops.common import Axes, broadcast_shape, check_axes, check_axis
from gluonish.numpy._creation import full
from gluonish.numpy._ndarray import ndarray


def shape(a: Any) -> Shape:
    """The length of each axis."""
    return tuple(a.shape if hasattr(a, "shape") else operand(a).shape)


def ndim(a: Any) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: Any, axis: int | None = None) -> int:
    """The number of elements, in all or along one axis."""
    a = operand(a)
    return a.size if axis is None else a.shape[check_axis(as_size(axis), a.ndim)]


def require_axes(a: Any, least: int) -> Any:
    """``a`` as an array, which must have at least so many axes."""
    a = operand(a)
    if a.ndim < least:
        raise MXNetValueError("too few axes.", expected=f"{least} or more", got=f"shape {a.shape}")
    return a


def reshape(a: Any, newshape: ShapeLike, order: str = "C", out: ndarray | None = None) -> ndarray:
    """A copy with a new shape, in which one size may be -1; see ``npx.reshape`` for other codes."""
    return invoke(reshaping.reshape, operand(a), newshape=as_sizes(newshape), order=order, out=out)


def ravel(x: Any, order: str = "C") -> ndarray:
    """The elements as a vector, with the last axis varying fastest or, for ``"F"``, the first."""
    return reshape(x, -1, "C" if order in ("K", None) else order)


def resize(a: Any, new_shape: ShapeLike) -> ndarray:
    """An array of another size, filled by going through the elements as often as it takes."""
    return invoke(shapes.resize, operand(a), shape=as_shape(new_shape))


def expand_dims(a: Any, axis: int | Sequence[int]) -> ndarray:
    """A copy with new axes of length 1."""
    return invoke(reshaping.expand_dims, operand(a), axis=axis)


def squeeze(a: Any, axis: Axes = None, out: ndarray | None = None) -> ndarray:
    """A copy without the given axes of length 1, by default without all such."""
    return invoke(reshaping.squeeze, operand(a), axis=axis, out=out)


def with_added_axes(a: Any, ndim: int) -> Any:
    """``a`` with new axes, as ``atleast_1d`` and its kin place them."""
    if a.ndim >= ndim:
        return a
    matrix = (1,) * (min(ndim, 2) - a.ndim) + a.shape
    return reshape(a, (*matrix, 1) if ndim == 3 else matrix)


def _at_least(ndim: int, arrays: Sequence[Any]) -> Any:
    results = [a.copy() if a.ndim >= ndim else with_added_axes(a, ndim) for a in operands(arrays)]
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: Any) -> Any:
    """A copy of each array with at least one axis; a list if there are several."""
    return _at_least(1, arys)


def atleast_2d(*arys: Any) -> Any:
    """A copy of each array with at least two axes, a vector becoming a row."""
    return _at_least(2, arys)


def atleast_3d(*arys: Any) -> Any:
    """A copy of each array with at least three axes: (n,) gives (1, n, 1), and (m, n) (m, n, 1)."""
    return _at_least(3, arys)


def transpose(a: Any, axes: Axes = None, out: Any = None) -> ndarray:
    """A copy with the axes in the given order, by default reversed."""
    return invoke(
        shapes.transpose, operand(a), axes=None if axes is None else as_sizes(axes), out=out
    )


permute_dims = transpose


def swapaxes(a: Any, axis1: int, axis2: int) -> ndarray:
    """A copy with two axes exchanged."""
    return invoke(shapes.swapaxes, operand(a), dim1=axis1, dim2=axis2)


def moveaxis(
    a: Any, source: int | Sequence[int], destination: int | Sequence[int], out: Any = None
) -> ndarray:
    """A copy with some axes in new places, and the others in their old order."""
    source, destination = as_sizes(source), as_sizes(destination)
    return invoke(shapes.moveaxis, operand(a), source=source, destination=destination, out=out)


def rollaxis(a: Any, axis: int, start: int = 0) -> ndarray:
    """A copy with ``axis`` moved to stand before the axis that is now at ``start``."""
    a = operand(a)
    axis, start = check_axis(as_size(axis), a.ndim), as_size(start)
    start = start if start == a.ndim else check_axis(start, a.ndim)
    return moveaxis(a, axis, start - (axis < start))


def flip(m: Any, axis: Axes = None, out: ndarray | None = None) -> ndarray:
    """A copy that is reversed along the given axes, by default along all."""
    return invoke(shapes.flip, operand(m), axis=axis, out=out)


def flipud(m: Any) -> ndarray:
    """A copy that is reversed along the first axis."""
    return flip(require_axes(m, 1), 0)


def fliplr(m: Any) -> ndarray:
    """A copy that is reversed along the second axis."""
    return flip(require_axes(m, 2), 1)


def rot90(m: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> ndarray:
    """A copy turned by ``k`` right angles, from the first of ``axes`` towards the second."""
    m, turns = operand(m), as_size(k) % 4
    if len(plane := check_axes(as_sizes(axes), m.ndim)) != 2:
        raise MXNetValueError("a rotation takes two axes.", got=axes)
    m = flip(m, [(), plane[1], plane, plane[0]][turns])
    return swapaxes(m, *plane) if turns % 2 else m


def roll(a: Any, shift: Any, axis: Axes = None, out: Any = None) -> ndarray:
    """A copy shifted cyclically along the given axes, or by default as if it were flat."""
    shifts = list(shift) if ndim(shift) else [shift]
    axes = (None,) if axis is None else as_sizes(axis)
    count = len(axes) if len(shifts) == 1 else len(shifts)
    if len(axes) not in (1, count):
        raise MXNetValueError("there must be one shift, or one for each axis.", got=(shift, axis))
    shifts = [x if hasattr(x, "asnumpy") else as_size(x) for x in shifts]
    shifts, axes = shifts * count if len(shifts) == 1 else shifts, (axes * count)[:count]
    return invoke(shapes.roll, operand(a), *shifts, axes=axes, out=out)


def broadcast_to(array: Any, shape: ShapeLike) -> ndarray:
    """A copy that is broadcast to ``shape``, in which -2 keeps an axis as it is."""
    if isinstance(array, int | float):
        return full(shape, array)
    return invoke(shapes.broadcast_to, operand(array), shape=as_sizes(shape))


def broadcast_arrays(*args: Any) -> list[ndarray]:
    """The arrays broadcast to one shape; those that have it already are not copied."""
    arrays = operands(args)
    common = broadcast_shape(*(a.shape for a in arrays))
    return [a if a.shape == common else broadcast_to(a, common) for a in arrays]


def meshgrid(
    *xi: Any, indexing: str = "xy", sparse: bool = False, copy: bool = True
) -> list[ndarray]:
    """The coordinates of the grid that some vectors span, one array for each vector.

    Args:
        xi: the vectors.
        indexing: ``"ij"`` keeps their order for the axes; ``"xy"`` swaps the first two.
        sparse: leave each result with length 1 along the other vectors' axes.
        copy: False only permits sharing memory, which the results never do.
    """
    vectors, axes = operands(xi), list(range(len(xi)))
    if check_choice("indexing", indexing, ("xy", "ij")) == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    lines = [
        reshape(vector, [vector.size if i == axis else 1 for i in range(len(axes))])
        for vector, axis in zip(vectors, axes, strict=True)
    ]
    return lines if sparse else broadcast_arrays(*lines)


def tile(A: Any, reps: ShapeLike) -> ndarray:
    """The array repeated ``reps`` times along each of its last axes."""
    return invoke(shapes.tile, operand(A), reps=as_sizes(reps))


def repeat(a: Any, repeats: Any, axis: int | None = None, out: Any = None) -> ndarray:
    """Each element repeated, along an axis or by default flat; ``repeats`` may give each a count."""
    a = operand(a)
    if not (isinstance(repeats, list | tuple) or hasattr(repeats, "shape")):
        return invoke(shapes.repeat, a, repeats=as_size(repeats), axis=axis, out=out)
    counts, length = np.asarray(on_host(repeats)).astype(np.int64), size(a, axis)
    if counts.size == 1:
        return repeat(a, counts.item(), axis, out)
    if counts.shape != (length,) or (counts < 0).any():
        raise MXNetValueError(
            "bad repeats.", expected=f"one count, or {length} of them, none negative", got=counts
        )
    return invoke(gathering.take, a, np.repeat(np.arange(length), counts), axis=axis, out=out)


def pad(x: Any, pad_width: Any, mode: str = "constant", **kwargs: Any) -> ndarray:
    """A copy with elements added before and after each axis.

    Args:
        x: the array.
        pad_width: a (before, after) pair for each axis, one pair for all, or one number.
        mode: constant, edge, reflect, symmetric, wrap, linear_ramp, maximum, minimum, mean or median.
        kwargs: the mode's option in NumPy: constant_values, reflect_type, end_values or stat_length.
    """
    x, option = operand(x), shapes.pad_option(mode)
    if unknown := kwargs.keys() - {option}:
        raise MXNetValueError(
            f"bad option for the mode {mode!r}.", expected=option or "none", got=", ".join(unknown)
        )
    widths = np.asarray(on_host(pad_width), object)
    try:
        widths = np.broadcast_to(widths, (x.ndim, 2))
    except ValueError:
        raise MXNetValueError(
            "bad pad_width.", expected=f"a number, a pair, or {x.ndim} pairs", got=pad_width
        ) from None
    values = kwargs.pop("constant_values", None)
    if isinstance(values, list | tuple):
        values = new_array(values, x.dtype, x.device, type(x))
    return invoke(shapes.pad, x, values, mode=mode, pad_width=as_sizes(list(widths.flat)), **kwargs)


def diag(array: Any, k: int = 0, out: Any = None) -> ndarray:
    """The matrix with a vector on its ``k``-th diagonal, or that diagonal of a matrix."""
    array = operand(array)
    if array.ndim not in (1, 2):
        raise MXNetValueError("bad shape.", expected="a vector or a matrix", got=array.shape)
    return invoke(shapes.diag, array, k=as_size(k), out=out)


def diagflat(array: Any, k: int = 0, out: Any = None) -> ndarray:
    """The matrix with all the elements of an array on its ``k``-th diagonal."""
    return diag(ravel(array), k, out)


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, out: Any = None) -> ndarray:
    """The diagonals of the matrices that two axes span, along a new last axis."""
    return invoke(
        shapes.diagonal, operand(a), offset=as_size(offset), axis1=axis1, axis2=axis2, out=out
    )


def fill_diagonal(a: ndarray, val: Any, wrap: bool = False) -> None:
    """Write ``val``, repeated as needed, on the main diagonal; ``wrap`` goes on down a tall matrix."""
    sizes = require_axes(a, 2).shape
    if len(sizes) > 2 and len(set(sizes)) > 1:
        raise MXNetValueError("beyond two axes, all must have one length.", got=f"shape {sizes}")
    where: tuple[Any, ...] = (np.arange(min(sizes)),) * len(sizes)
    if wrap and len(sizes) == 2:
        where = np.divmod(np.arange(0, a.size, sizes[1] + 1), sizes[1] or 1)
    if not isinstance(val, int | float):
        val = resize(new_array(val, a.dtype, a.device, type(a)), where[0].shape)
    set_item(a, where, val)


def tril(m: Any, k: int = 0) -> ndarray:
    """A copy with zeros above the ``k``-th diagonal of the last two axes."""
    return invoke(shapes.triangle, operand(m), as_size(k))


def triu(m: Any, k: int = 0) -> ndarray:
    """A copy with zeros below the ``k``-th diagonal of the last two axes."""
    return invoke(shapes.triangle, operand(m), as_size(k), lower=False)
