"""Operators that flatten, reorder, repeat and pad elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.sizes import Size
from gluonish._core.ir.traits import PartialShape
from gluonish._ops.common import (
    Axes,
    along,
    as_indices,
    cast,
    check_axes,
    check_axis,
    check_whole_number,
    index_dtype,
)
from gluonish._ops.creation import diagonal_numbers, spread
from gluonish._ops.half import broadcast, gradients_in_float32
from gluonish._ops.partial_shapes import Shapes
from gluonish._ops.reshaping import resized


@op("Flatten", aliases=("flatten",))
def batch_flatten(x: jax.Array) -> jax.Array:
    if x.ndim == 0:
        raise MXNetError("a 0-d array has no batch axis.")
    return x.reshape(x.shape[0], math.prod(x.shape[1:]))


def _untransposed_shape(
    inputs: Sequence[PartialShape | None], output: PartialShape | None, attrs: Attrs
) -> Shapes:
    if not output:
        return {}
    axes = [axis % len(output) for axis in attrs.get("axes") or reversed(range(len(output)))]
    return {0: [output[i] for i in sorted(range(len(axes)), key=axes.__getitem__)]}


@op("transpose", input_shapes=_untransposed_shape)
def transpose(x: jax.Array, *, axes: Sequence[int] | None = None) -> jax.Array:
    if axes is None:
        return x.T
    order = [check_axis(axis, x.ndim) for axis in axes]
    if sorted(order) != list(range(x.ndim)):
        raise MXNetValueError(
            "the axes do not match the array.", expected=f"each of {x.ndim} axes once", got=axes
        )
    return x.transpose(order)


@op("SwapAxis", aliases=("swapaxes",))
def swapaxes(x: jax.Array, *, dim1: int, dim2: int) -> jax.Array:
    return x.swapaxes(check_axis(dim1, x.ndim), check_axis(dim2, x.ndim))


@op("_npi_moveaxis")
def moveaxis(x: jax.Array, *, source: Sequence[int], destination: Sequence[int]) -> jax.Array:
    try:
        return jnp.moveaxis(x, source, destination)
    except ValueError:
        raise MXNetValueError(
            "bad axes.",
            expected=f"as many sources as destinations, distinct, from {-x.ndim} to {x.ndim - 1}",
            got=f"{source} and {destination}",
        ) from None


@op("reverse", aliases=("flip",), same_shape=(0,))
def flip(x: jax.Array, *, axis: Axes = None) -> jax.Array:
    return jax.lax.rev(x, check_axes(axis, x.ndim))


@op("_npi_roll")
def roll(x: jax.Array, *shifts: jax.Array, axes: Sequence[int | None]) -> jax.Array:
    for shift, given in zip(shifts, axes, strict=True):
        rolled, axis = along(x, given)
        if x.size != 0:
            size = rolled.shape[axis]
            twice = jnp.concatenate([rolled, rolled], axis)
            start = cast(-shift % size, index_dtype(2 * size))
            rolled = jax.lax.dynamic_slice_in_dim(twice, start, size, axis)
        x = rolled.reshape(x.shape)
    return x


@op("broadcast_to")
def broadcast_to(x: jax.Array, *, shape: Shape, keep: int = -2) -> jax.Array:
    """A size of ``keep`` stands for the one that the axis has."""
    own = (None,) * (len(shape) - x.ndim) + x.shape
    sizes = [have if size == keep else size for have, size in zip(own, shape, strict=False)]
    return spread(x, tuple(check_whole_number("size", size) for size in sizes))


@op("broadcast_axis", aliases=("broadcast_axes",))
def broadcast_axis(x: jax.Array, *, axis: Sequence[int], size: Shape) -> jax.Array:
    if len(axis) != len(size):
        raise MXNetValueError("there must be one size for each axis.", got=f"{axis} and {size}")
    sizes = dict(zip(check_axes(axis, x.ndim), size, strict=True))
    return spread(
        x, tuple(check_whole_number("size", sizes.get(i, n)) for i, n in enumerate(x.shape))
    )


@op("broadcast_like")
def broadcast_like(
    lhs: jax.Array, rhs: jax.Array, *, lhs_axes: Axes = None, rhs_axes: Axes = None
) -> jax.Array:
    if lhs_axes is None and rhs_axes is None:
        return spread(lhs, rhs.shape)
    if lhs_axes is None or rhs_axes is None:
        raise MXNetValueError("lhs_axes and rhs_axes go together.", fix="give both or neither")
    sources = rhs_axes if isinstance(rhs_axes, Sequence) else [rhs_axes]
    size = tuple(rhs.shape[check_axis(axis, rhs.ndim)] for axis in sources)
    return broadcast_axis(lhs, axis=check_axes(lhs_axes, lhs.ndim), size=size)


@op("tile")
def tile(x: jax.Array, *, reps: Shape) -> jax.Array:
    ndim = max(x.ndim, len(reps))
    shape = (1,) * (ndim - x.ndim) + x.shape
    reps = (1,) * (ndim - len(reps)) + tuple(check_whole_number("reps", count) for count in reps)
    copies = broadcast(
        x.reshape([n for size in shape for n in (1, size)]),
        tuple(n for pair in zip(reps, shape, strict=True) for n in pair),
    )
    return copies.reshape([count * size for count, size in zip(reps, shape, strict=True)])


@op("repeat")
def repeat(x: jax.Array, *, repeats: int, axis: int | None = None) -> jax.Array:
    x, axis = along(x, axis)
    size, repeats = x.shape[axis], check_whole_number("repeats", repeats)
    copies = spread(jnp.expand_dims(x, axis + 1), resized(x.shape, axis, size, repeats))
    return copies.reshape(resized(x.shape, axis, size * repeats))


_PAD_OPTIONS = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(("edge", "wrap"), None),
    **dict.fromkeys(("maximum", "minimum", "mean", "median"), "stat_length"),
}
# The position that padding copies to position ``i`` of an axis of ``n`` elements.
_SOURCES: dict[str, Callable[[jax.Array, Any], jax.Array]] = {
    "wrap": lambda i, n: i % n,
    "reflect": lambda i, n: jnp.minimum(i % (2 * n - 2), -i % (2 * n - 2)),
    "symmetric": lambda i, n: jnp.minimum(i % (2 * n), (-i - 1) % (2 * n)),
}


def pad_option(mode: str) -> str | None:
    """The name of the one option that a padding mode takes, if it takes any."""
    return _PAD_OPTIONS[check_choice("mode", mode, _PAD_OPTIONS)]


@op("Pad", aliases=("pad",))
@gradients_in_float32
def pad(
    x: jax.Array, values: jax.Array | None, *, mode: str, pad_width: Shape, **options: Any
) -> jax.Array:
    """``pad_width`` is flat: before and after the first axis, then the second, and so on."""
    if len(pad_width) != 2 * x.ndim:
        raise MXNetValueError(
            "bad pad_width.", expected=f"two widths for each of {x.ndim} axes", got=pad_width
        )
    pairs = list(zip(pad_width[::2], pad_width[1::2], strict=True))
    if mode == "constant" and (values is None or values.ndim == 0):
        for size, pair in zip(x.shape, pairs, strict=True):  # a negative width cuts
            check_whole_number("padded size", size + sum(pair))
        fill = cast(jnp.asarray(0 if values is None else values), x.dtype)
        return jax.lax.pad(x, fill, [(*pair, 0) for pair in pairs])
    for width in pad_width:
        check_whole_number("pad_width", width)
    check_choice("reflect_type", options.get("reflect_type", "even"), ("even", "odd"))
    if mode != "edge":  # JAX's other modes count with the widths
        fixed = lambda n: n.fixed() if isinstance(n, Size) else n  # noqa: E731
        pairs = [(fixed(before), fixed(after)) for before, after in pairs]
    if mode in _SOURCES and options.get("reflect_type", "even") == "even":
        for axis, (size, (before, after)) in enumerate(zip(x.shape, pairs, strict=True)):
            if jax.export.is_symbolic_dim(size) and (before or after):  # which jnp.pad refuses
                sources = _SOURCES[mode](jnp.arange(size + before + after) - before, size)
                x, pairs[axis] = jnp.take(x, sources, axis, mode="clip"), (0, 0)
    if values is not None:
        options["constant_values"] = spread(cast(values, x.dtype), (x.ndim, 2))
    return jnp.pad(x, pairs, mode, **options)


@op("_npi_diagonal")
def diagonal(x: jax.Array, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> jax.Array:
    if x.ndim < 2:
        raise MXNetValueError("too few axes.", expected="2 or more", got=f"shape {x.shape}")
    x = jnp.moveaxis(x, check_axes((axis1, axis2), x.ndim), (-2, -1))
    *batch, rows, columns = x.shape
    row, column = max(-offset, 0), max(offset, 0)
    length = jax.core.max_dim(jax.core.min_dim(rows - row, columns - column), 0)
    if length == 0:
        return jnp.zeros((*batch, 0), x.dtype)
    # In the flattened matrix a diagonal is a strided slice, whose gradient needs no scatter.
    first, stride = row * columns + column, columns + 1
    flat = x.reshape(*batch, rows * columns)
    return jax.lax.slice_in_dim(flat, first, first + (length - 1) * stride + 1, stride, -1)


@op("diag")
def diag(x: jax.Array, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> jax.Array:
    """The matrix with a vector on its diagonal, or else the diagonal of an array."""
    if x.ndim != 1:
        return diagonal(x, offset=k, axis1=axis1, axis2=axis2)
    zero = jnp.zeros((), x.dtype)
    row = jax.lax.pad(x, zero, [(max(k, 0), max(-k, 0), 0)])
    return jnp.where(diagonal_numbers(row.shape * 2) == k, row, zero)


@op("_npi_tril")
@gradients_in_float32
def triangle(x: jax.Array, k: jax.Array, *, lower: bool = True) -> jax.Array:
    if x.ndim == 0:
        raise MXNetError("a 0-d array has no triangle.")
    numbers = diagonal_numbers(x.shape * 2 if x.ndim == 1 else x.shape[-2:])
    k = as_indices(k, *numbers.shape)
    kept = numbers <= k if lower else numbers >= k
    return jnp.where(kept, x, jnp.zeros((), x.dtype))


@op("slice_like")
def slice_like(x: jax.Array, like: jax.Array, *, axes: Sequence[int] = ()) -> jax.Array:
    limits = list(x.shape)
    for axis in [check_axis(i, x.ndim) for i in axes] or range(x.ndim):  # one may be repeated
        if axis >= like.ndim or (not axes and like.ndim != x.ndim):
            raise MXNetError(
                "the arrays' axes do not correspond.",
                got=f"shapes {x.shape} and {like.shape}",
                fix="pass axes= with those axes that both arrays have",
            )
        if like.shape[axis] > x.shape[axis]:
            raise MXNetError(
                f"the array is too short along axis {axis}.",
                got=f"shape {x.shape}, to be cut like {like.shape}",
            )
        limits[axis] = like.shape[axis]
    return jax.lax.slice(x, [0] * x.ndim, limits)


@op("_npi_resize", fixed_shapes=True)
def resize(x: jax.Array, *, shape: Shape) -> jax.Array:
    if x.size == 0:
        return jnp.zeros(shape, x.dtype)
    wanted = math.prod(shape)
    return tile(x.reshape(-1), reps=(-(-wanted // x.size),))[:wanted].reshape(shape)
