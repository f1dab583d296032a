"""Classic functions that reshape, reorder, repeat, pad and slice arrays."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Sequence
from typing import Any

from gluonish._arrays.conversion import operand
from gluonish._arrays.stray_keywords import ignore
from gluonish._arrays.subscripts import sliced
from gluonish._core.base.errors import MXNetError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import ShapeLike, as_shape, as_size, as_sizes
from gluonish._core.tracing.array import A
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import creation, patches, reshaping, shapes
from gluonish._ops.common import Axes, check_axis
from gluonish.ndarray._composites import composite
from gluonish.ndarray._variadic import check_variadic

Bounds = int | Sequence[int | None] | None  # of slices, one for each axis


def _sizes(given: ShapeLike) -> tuple[Any, ...]:
    return () if given is None else as_sizes(given)


def reshape(
    data: A,
    shape: ShapeLike = None,
    reverse: bool = False,
    target_shape: ShapeLike = None,
    keep_highest: bool = False,
    out: Any = None,
    name: str | None = None,
) -> A:
    """A copy with a new shape, whose codes are read while a cursor walks the old one.

    Args:
        data: the array.
        shape: sizes and codes. 0 copies a size, -1 infers one, -2 copies all the rest, -3 merges two
            axes, and -4 splits one into the next two entries.
        reverse: read both shapes from the right.
        target_shape: an older form of ``shape``, in which 0 is the size to infer.
        keep_highest: keep the first size, whatever ``target_shape`` has there.

    Examples:
        >>> nd.Reshape(nd.ones((2, 3, 4)), (0, -1)).shape
        (2, 12)
    """
    if shape is None and target_shape is None:
        raise MXNetValueError("reshape needs a shape.")
    if not (codes := _sizes(shape)):
        codes = tuple(-1 if size == 0 else size for size in _sizes(target_shape))
        codes = (0, *codes[1:]) if keep_highest else codes
    return invoke(reshaping.classic_reshape, data, shape=codes, reverse=bool(reverse), out=out)


def reshape_like(
    lhs: A,
    rhs: Any,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """A copy of ``lhs`` in the shape of ``rhs``, or with a range of its axes so reshaped.

    Args:
        lhs: the array.
        rhs: the array whose sizes it takes.
        lhs_begin, lhs_end: the range of its own axes that is replaced; by default all.
        rhs_begin, rhs_end: the range of sizes that replaces them.

    Examples:
        >>> npx.reshape_like(np.ones(6), np.ones((2, 3))).shape
        (2, 3)
    """
    ranges: dict[str, Any] = {
        "lhs_begin": lhs_begin,
        "lhs_end": lhs_end,
        "rhs_begin": rhs_begin,
        "rhs_end": rhs_end,
    }
    return invoke(reshaping.reshape_like, lhs, rhs, out=out, **ranges)


def flatten(data: A, out: Any = None, name: str | None = None, **stray: Any) -> A:
    """A matrix with one row for each position of the first axis.

    Examples:
        >>> npx.batch_flatten(np.ones((2, 3, 4))).shape
        (2, 12)
    """
    ignore(stray)
    return invoke(shapes.batch_flatten, data, out=out)


def expand_dims(data: A, axis: int, out: Any = None, name: str | None = None) -> A:
    """A copy with a new axis of length 1."""
    return invoke(reshaping.expand_dims, data, axis=axis, out=out)


def squeeze(data: A, axis: Axes = None, out: Any = None, name: str | None = None) -> A:
    """A copy without the given axes of length 1, by default all such; one axis always remains."""
    return invoke(reshaping.squeeze, data, axis=axis, least_ndim=1, out=out)


def shape_array(data: A, out: Any = None, name: str | None = None, **stray: Any) -> A:
    """The shape of an array, as an int64 vector.

    Examples:
        >>> print(npx.shape_array(np.ones((2, 3))))
        [2 3]
    """
    ignore(stray)
    return invoke(creation.shape_array, data, out=out)


def size_array(data: A, out: Any = None, name: str | None = None, **stray: Any) -> A:
    """The number of elements, as an int64 array of shape (1,).

    Examples:
        >>> print(nd.size_array(nd.ones((2, 3))).asnumpy())
        [6]
    """
    ignore(stray)
    return invoke(creation.size_array, data, out=out)


def transpose(data: A, axes: Axes = None, out: Any = None, name: str | None = None) -> A:
    """A copy with the axes in the given order, by default reversed."""
    return invoke(shapes.transpose, data, axes=_sizes(axes) or None, out=out)


def swapaxes(data: A, dim1: int = 0, dim2: int = 0, out: Any = None, name: str | None = None) -> A:
    """A copy with two axes exchanged.

    Args:
        dim1, dim2: the two axes.

    Examples:
        >>> nd.SwapAxis(nd.ones((2, 3, 4)), 0, 2).shape
        (4, 3, 2)
    """
    return invoke(shapes.swapaxes, data, dim1=dim1, dim2=dim2, out=out)


def moveaxis(tensor: A, source: int | Sequence[int], destination: int | Sequence[int]) -> A:
    """A copy with some axes in new places, and the others in their old order."""
    return invoke(shapes.moveaxis, tensor, source=_sizes(source), destination=_sizes(destination))


def reverse(data: A, axis: int | Sequence[int], out: Any = None, name: str | None = None) -> A:
    """A copy that is reversed along the given axes.

    Args:
        axis: one axis, or several.

    Returns:
        An array like ``data``.

    Examples:
        >>> print(nd.reverse(nd.array([[1, 2], [3, 4]]), axis=1).asnumpy())
        [[2. 1.]
         [4. 3.]]
    """
    return invoke(shapes.flip, data, axis=as_sizes(axis), out=out)


def broadcast_to(data: A, shape: ShapeLike, out: Any = None, name: str | None = None) -> A:
    """A copy that is broadcast to ``shape``, in which 0 keeps an axis as it is."""
    return invoke(shapes.broadcast_to, data, shape=as_sizes(shape), keep=0, out=out)


def broadcast_axis(
    data: A, axis: Axes = (), size: ShapeLike = (), out: Any = None, name: str | None = None
) -> A:
    """A copy in which the given axes, of length 1, are broadcast to the given sizes.

    Args:
        axis: one axis, or several.
        size: the new length of each.

    Examples:
        >>> nd.broadcast_axis(nd.ones((1, 2, 1)), axis=(0, 2), size=(4, 3)).shape
        (4, 2, 3)
    """
    return invoke(shapes.broadcast_axis, data, axis=_sizes(axis), size=_sizes(size), out=out)


def broadcast_like(
    lhs: A,
    rhs: Any,
    lhs_axes: Axes = None,
    rhs_axes: Axes = None,
    out: Any = None,
    name: str | None = None,
) -> A:
    """``lhs`` broadcast to the shape of ``rhs``, or its ``lhs_axes`` to the sizes of ``rhs_axes``.

    Args:
        lhs: the array, with length 1 on the axes that grow.
        rhs: the array whose sizes it takes.
        lhs_axes, rhs_axes: matching axes of the two; by default all.

    Examples:
        >>> print(npx.broadcast_like(np.array([[1], [2]]), np.zeros((2, 3))))
        [[1. 1. 1.]
         [2. 2. 2.]]
    """
    return invoke(shapes.broadcast_like, lhs, rhs, lhs_axes=lhs_axes, rhs_axes=rhs_axes, out=out)


def tile(data: A, reps: ShapeLike, out: Any = None, name: str | None = None) -> A:
    """The array repeated ``reps`` times along each of its last axes."""
    return invoke(shapes.tile, data, reps=_sizes(reps), out=out)


def repeat(
    data: A, repeats: int, axis: int | None = None, out: Any = None, name: str | None = None
) -> A:
    """Each element repeated, along an axis or by default in the flattened array."""
    return invoke(shapes.repeat, data, repeats=as_size(repeats), axis=axis, out=out)


def pad(
    data: A,
    mode: str,
    pad_width: Sequence[int],
    constant_value: float = 0.0,
    out: Any = None,
    name: str | None = None,
) -> A:
    """A copy with elements added around it: ``"constant"``, ``"edge"`` or ``"reflect"``.

    ``pad_width`` lists how many go before and after the first axis, then the second, and so on.

    Args:
        mode: what the new elements hold: a constant, the nearest element, or the mirror image.
        pad_width: two numbers for each axis.
        constant_value: that constant.

    Examples:
        >>> data = np.ones((1, 1, 1, 2))
        >>> print(npx.pad(data, mode="constant", pad_width=(0, 0, 0, 0, 0, 0, 1, 2)))
        [[[[0. 1. 1. 0. 0.]]]]
    """
    is_constant = check_choice("mode", mode, ("constant", "edge", "reflect")) == "constant"
    value = constant_value if is_constant else None
    return invoke(shapes.pad, data, value, mode=mode, pad_width=as_sizes(pad_width), out=out)


def diag(
    data: A, k: int = 0, axis1: int = 0, axis2: int = 1, out: Any = None, name: str | None = None
) -> A:
    """The matrix with a vector on its ``k``-th diagonal, or those diagonals of a larger array."""
    return invoke(shapes.diag, data, k=as_size(k), axis1=axis1, axis2=axis2, out=out)


def slices_of(begin: Any, end: Any, step: Any) -> tuple[builtins.slice, ...]:
    """The subscript that ``begin``, ``end`` and ``step`` spell, one slice for each axis."""
    begin, end, step = (
        x if isinstance(x, list | tuple) or getattr(x, "ndim", None) else [x]
        for x in (begin, end, step)
    )
    if len(begin) != len(end) or len(step) > len(begin):
        raise MXNetValueError(
            "begin, end and step must have one entry for each axis that is sliced.",
            got=f"{begin}, {end} and {step}",
        )
    bounds = itertools.zip_longest(begin, end, step)
    return tuple(itertools.starmap(builtins.slice, bounds))


@composite(aliases=("crop",))
def slice(
    data: A, begin: Bounds, end: Bounds, step: Bounds = (), out: Any = None, name: str | None = None
) -> A:
    """A copy of ``data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]``.

    Args:
        begin, end, step: one entry for each of the first axes; None is the default of a slice.

    Examples:
        >>> print(npx.slice(np.arange(12).reshape(3, 4), begin=(1, 0), end=(3, 4), step=(1, 2)))
        [[ 4.  6.]
         [ 8. 10.]]
    """
    return sliced(operand(data), slices_of(begin, end, step), out)


def slice_axis(
    data: A, axis: int, begin: int, end: int | None, out: Any = None, name: str | None = None
) -> A:
    """A copy of the positions from ``begin`` up to ``end`` along one axis; None is its end.

    Args:
        axis: the one to shorten.
        begin, end: as in a slice.

    Examples:
        >>> print(nd.slice_axis(nd.array([[1, 2, 3]]), axis=1, begin=1, end=None).asnumpy())
        [[2. 3.]]
    """
    data = operand(data._dense() if getattr(data, "_is_sparse", False) else data)
    shape = data._type.shape
    axis = check_axis(as_size(axis), len(shape))
    length, bounds = shape[axis], [None if x is None else as_size(x) for x in (begin, end)]
    if all(x is None or type(x) is int for x in (length, *bounds)):
        is_outside = any(abs(x or 0) > length for x in bounds)
        if length and (is_outside or not range(length)[bounds[0] : bounds[1]]):
            raise MXNetValueError(
                "bad range.",
                expected=f"at least one of the {length} positions of axis {axis}, and no others",
                got=f"begin={begin}, end={end}",
            )
    return sliced(data, (*[builtins.slice(None)] * axis, builtins.slice(*bounds)), out)


def slice_like(
    data: A, shape_like: Any, axes: Axes = (), out: Any = None, name: str | None = None
) -> A:
    """The start of ``data``, as long as ``shape_like`` on the given axes, by default on all.

    Args:
        shape_like: the array whose sizes it takes.
        axes: those to shorten.

    Examples:
        >>> npx.slice_like(np.ones((4, 5)), np.ones((2, 3)), axes=(0,)).shape
        (2, 5)
    """
    return invoke(shapes.slice_like, data, shape_like, axes=_sizes(axes), out=out)


def Crop(
    *data: Any,
    offset: Sequence[int] = (0, 0),
    h_w: Sequence[int] = (0, 0),
    center_crop: bool = False,
    num_args: int | None = None,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """A batch of images cut to the size ``h_w``, or to that of a second batch.

    Args:
        *data: ``(batch, channels, height, width)``, and perhaps a second such array.
        offset: the row and the column where the part begins.
        h_w: its height and width.
        center_crop: take the middle, whatever the offset.

    Examples:
        >>> nd.Crop(nd.ones((1, 3, 8, 8)), h_w=(4, 6), center_crop=True).shape
        (1, 3, 4, 6)
    """
    check_variadic(data, "num_args", num_args)
    if len(data) not in (1, 2) or any(x.ndim != 4 for x in data):
        raise MXNetError(
            "bad inputs.",
            expected="one or two arrays of shape (batch, channels, height, width)",
            got=[x.shape for x in data],
        )
    sizes, key = as_shape(h_w) if len(data) == 1 else data[1].shape[2:], [...]
    for length, size, start in zip(data[0].shape[2:], sizes, as_sizes(offset), strict=True):
        start = (length - size) // 2 if center_crop else start
        if size < 1 or start < 0 or start + size > length:
            raise MXNetValueError(
                "the crop is not inside the image.",
                got=f"size {sizes} at offset {offset}, in {data[0].shape[2:]}",
            )
        key.append(builtins.slice(start, start + size))  # type: ignore[arg-type]
    return sliced(data[0], tuple(key), out)


def depth_to_space(data: A, block_size: int, out: Any = None, name: str | None = None) -> A:
    """Images whose channels are spread into squares of ``block_size`` pixels a side.

    Args:
        data: ``(batch, channels, height, width)``.
        block_size: the side of a square.

    Returns:
        ``(batch, channels / block_size**2, height * block_size, width * block_size)``.

    Examples:
        >>> nd.depth_to_space(nd.ones((1, 8, 3, 3)), 2).shape
        (1, 2, 6, 6)
    """
    return invoke(patches.depth_to_space, data, block_size=block_size, out=out)


def space_to_depth(data: A, block_size: int, out: Any = None, name: str | None = None) -> A:
    """Images whose squares of ``block_size`` pixels a side are stacked as channels.

    Args:
        data: ``(batch, channels, height, width)``.
        block_size: the side of a square.

    Returns:
        ``(batch, channels * block_size**2, height / block_size, width / block_size)``.

    Examples:
        >>> nd.space_to_depth(nd.ones((1, 2, 6, 6)), 2).shape
        (1, 8, 3, 3)
    """
    return invoke(patches.space_to_depth, data, block_size=block_size, out=out)


def _window(
    kernel: ShapeLike, stride: ShapeLike, dilate: ShapeLike, pad: ShapeLike
) -> dict[str, Any]:
    given = {"kernel": kernel, "stride": stride, "dilate": dilate, "pad": pad}
    return {name: _sizes(sizes) for name, sizes in given.items()}


def im2col(
    data: A,
    kernel: ShapeLike,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
    out: Any = None,
    name: str | None = None,
) -> A:
    """The patches that a convolution would see, as (batch, channels × kernel size, patches).

    Args:
        data: ``(batch, channels, ...)``.

    Examples:
        >>> print(nd.im2col(nd.array([[[1, 2, 3]]]), kernel=(2,)).asnumpy())
        [[[1. 2.]
          [2. 3.]]]
    """
    return invoke(patches.im2col, data, out=out, **_window(kernel, stride, dilate, pad))


def col2im(
    data: A,
    output_size: ShapeLike,
    kernel: ShapeLike,
    stride: ShapeLike = (),
    dilate: ShapeLike = (),
    pad: ShapeLike = (),
    out: Any = None,
    name: str | None = None,
) -> A:
    """Images of ``output_size`` made from the patches of ``im2col``, added where they overlap.

    Args:
        data: ``(batch, channels * the kernel's size, patches)``.
        output_size: the images' spatial sizes.

    Returns:
        ``(batch, channels, *output_size)``.

    Examples:
        >>> print(nd.col2im(nd.ones((1, 2, 2)), output_size=(3,), kernel=(2,)).asnumpy())
        [[[1. 2. 1.]]]
    """
    window = _window(kernel, stride, dilate, pad)
    return invoke(patches.col2im, data, output_size=as_shape(output_size), out=out, **window)


Flatten, Pad, Reshape, SwapAxis = flatten, pad, reshape, swapaxes
broadcast_axes, crop, flip = broadcast_axis, slice, reverse
