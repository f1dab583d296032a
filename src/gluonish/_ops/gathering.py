"""Operators that read and write elements at positions that an array holds.

``in_range`` says that the positions were checked at the call, so that the operator need not.
"""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetIndexError, MXNetValueError, check_choice
from gluonish._core.ir.array_type import DTypeLike, Shape, is_float
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import Dtypes, PartialShape
from gluonish._ops.common import (
    along,
    as_indices,
    broadcast_shape,
    cast,
    check_axis,
    check_whole_number,
    index_dtype,
    positions,
)
from gluonish._ops.creation import full
from gluonish._ops.domains import require_positions
from gluonish._ops.half import broadcast_half, gradients_in_float32, in_float32
from gluonish._ops.partial_shapes import Shapes, from_data
from gluonish._ops.reshaping import resized
from gluonish._ops.sorting import count_before

# Along a short axis, comparing every position beats XLA's gather, and its scatter all the more.
_SHORT_AXIS = 128


def _confined(index: jax.Array, length: Any, mode: str) -> jax.Array:
    """Positions on an axis, clipped or wrapped. Those for ``"raise"`` are left as they are."""
    if length == 0 and index.size != 0:
        raise MXNetIndexError("there is nothing to take from an axis of length 0.")
    if check_choice("mode", mode, ("clip", "wrap", "raise")) == "raise":
        return as_indices(index, length)
    dtype = index_dtype(length)
    # A position may not fit until it is confined.
    fits = np.can_cast(index.dtype, dtype) or (mode == "clip" and is_float(index.dtype))
    index = cast(index, dtype if fits else np.int64)
    last = cast(jnp.asarray(length - 1), index.dtype)
    return cast(index % (last + 1) if mode == "wrap" else jnp.clip(index, 0, last), dtype)


def _outside(mode: str) -> str:
    """Where nothing can raise, a position out of range reads as NaN, not as data."""
    return "fill" if mode == "raise" else "clip"


@op("take", indices=(1,))
def take(
    x: jax.Array,
    index: jax.Array,
    *,
    axis: int | None = 0,
    mode: str = "clip",
    in_range: bool = False,
    refuses_negative: bool = False,
) -> jax.Array:
    x, axis = along(x, axis)
    if mode == "raise" and not in_range:
        require_positions(index, x.shape[axis], axis, wraps=not refuses_negative)
    if x.shape[axis] == 0 and index.size == 0:  # where JAX loses the axes of the positions
        return x.reshape((*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]))
    index = _confined(index, x.shape[axis], mode)
    return gradients_in_float32(jnp.take)(x, index, axis=axis, mode=_outside(mode))


@op("_take_along_axis", indices=(1,))
def take_along_axis(
    x: jax.Array, index: jax.Array, *, axis: int | None, in_range: bool = False
) -> jax.Array:
    x, axis = along(x, axis)
    if index.ndim != x.ndim:
        raise MXNetValueError(
            "the indices need as many axes as the array.", got=f"{index.shape} for {x.shape}"
        )
    broadcast_shape(resized(x.shape, axis, 1), resized(index.shape, axis, 1))
    if not in_range:
        require_positions(index, x.shape[axis], axis)
    index = _confined(index, x.shape[axis], "raise")
    return gradients_in_float32(jnp.take_along_axis)(x, index, axis=axis, mode="fill")


@from_data
def _picked_shape(data: PartialShape, attrs: Attrs) -> Shapes:
    axis = attrs.get("axis", -1) % len(data)
    return {"index": (*data[:axis], *data[axis + 1 :]) or (1,)}


@op("pick", indices=(1,), aliases=("choose_element_0index",), input_shapes=_picked_shape)
def pick(
    x: jax.Array, index: jax.Array, *, axis: int = -1, mode: str = "clip", keepdims: bool = False
) -> jax.Array:
    axis = check_axis(axis, x.ndim)
    length, kept, shape = x.shape[axis], resized(x.shape, axis, 1), resized(x.shape, axis)
    if index.size != math.prod(shape):
        raise MXNetError(
            "there must be one index for each element of the result.",
            expected=f"shape {shape}, for data of shape {x.shape}",
            got=f"shape {index.shape}",
            fix="give one label for each sample; for one-hot labels, use sparse_label=False",
        )
    shape = kept if keepdims else shape or index.shape[:1]
    index = _confined(index, length, check_choice("mode", mode, ("clip", "wrap"))).reshape(kept)
    if isinstance(length, int) and length <= _SHORT_AXIS and x.dtype != bool:
        chosen = positions(x.shape, axis) == index
        return jnp.where(chosen, x, jnp.zeros((), x.dtype)).sum(axis, x.dtype).reshape(shape)
    return jnp.take_along_axis(x, index, axis, mode="promise_in_bounds").reshape(shape)


def _places(index: jax.Array, length: Any) -> jax.Array:
    """Positions to compare with those on an axis. NaN is none of them."""
    if is_float(index.dtype):
        index = jnp.where(index == index, index, -1)
    return as_indices(index, length)


@op("fill_element_0index", indices=(2,), dtypes=Dtypes(follows_indices=True))
def fill_rows(x: jax.Array, values: jax.Array, index: jax.Array) -> jax.Array:
    if x.ndim != 2 or not values.shape == index.shape == x.shape[:1]:
        raise MXNetError(
            "bad shapes.",
            expected="a matrix, and a value and an index for each of its rows",
            got=f"{x.shape}, {values.shape} and {index.shape}",
        )
    chosen = positions(x.shape, 1) == _places(index, x.shape[1])[:, None]
    return jnp.where(chosen, cast(values, x.dtype)[:, None], x)


@op("one_hot", indices=(0,), dtypes=Dtypes("float32"))
def one_hot(
    index: jax.Array, on_value: jax.Array, off_value: jax.Array, *, depth: int, dtype: DTypeLike
) -> jax.Array:
    shape = (*index.shape, check_whole_number("depth", depth))
    chosen = positions(shape, index.ndim) == _places(index, depth)[..., None]
    return jnp.where(chosen, cast(on_value, dtype), cast(off_value, dtype))


def _coordinates(
    index: jax.Array, shape: Shape, in_range: bool = False, refuses_negative: bool = False
) -> tuple[jax.Array, ...]:
    """The rows of ``index``, each of which holds the positions on one axis of ``shape``."""
    if index.ndim == 0 or not 1 <= index.shape[0] <= len(shape):
        raise MXNetError(
            "bad indices.",
            expected=f"one row for each of the first 1 to {len(shape)} axes of shape {shape}",
            got=f"shape {index.shape}",
        )
    if not in_range:
        for axis, row in enumerate(index):
            require_positions(row, shape[axis], axis, wraps=not refuses_negative)
    return tuple(as_indices(index, *shape))


@op("gather_nd", indices=(1,))
def gather_nd(x: jax.Array, index: jax.Array, **checks: bool) -> jax.Array:
    read = gradients_in_float32(lambda x, *key: x.at[key].get(mode="fill"))
    return read(x, *_coordinates(index, x.shape, **checks))


def _scatter(
    x: jax.Array, index: jax.Array, values: jax.Array, how: str, **checks: bool
) -> jax.Array:
    key = _coordinates(index, x.shape, **checks)
    values = full(values, shape=index.shape[1:] + x.shape[len(key) :], dtype=x.dtype)
    return getattr(x.at[key], how)(values, mode="drop")


@op("scatter_nd", indices=(1,))
def scatter_nd(values: jax.Array, index: jax.Array, *, shape: Shape, **checks: bool) -> jax.Array:
    return _scatter(jnp.zeros(shape, values.dtype), index, values, "set", **checks)


@op("_npx_index_add", indices=(1,))
@in_float32
def index_add(x: jax.Array, index: jax.Array, values: jax.Array, **checks: bool) -> jax.Array:
    return _scatter(x, jnp.atleast_2d(index), values, "add", **checks)


@op("_npx_index_update", indices=(1,))
def index_update(x: jax.Array, index: jax.Array, values: jax.Array, **checks: bool) -> jax.Array:
    return _scatter(x, jnp.atleast_2d(index), values, "set", **checks)


@op(
    "_ravel_multi_index",
    indices=(0,),
    aliases=("ravel_multi_index",),
    dtypes=Dtypes(follows_indices=True),
)
def ravel_multi_index(index: jax.Array, *, shape: Shape) -> jax.Array:
    if index.shape[:1] != (len(shape),):
        raise MXNetError(
            "bad indices.", expected=f"one row for each axis of {shape}", got=f"shape {index.shape}"
        )
    rows = cast(index, np.int64)
    flat = sum(row * math.prod(shape[axis + 1 :]) for axis, row in enumerate(rows))
    return cast(jnp.asarray(flat), index.dtype)


@op("_unravel_index", indices=(0,), aliases=("unravel_index",), dtypes=Dtypes(follows_indices=True))
def unravel_index(index: jax.Array, *, shape: Shape) -> jax.Array:
    """One row of coordinates for each axis. As in MXNet, the first axis has no limit."""
    flat, rows = cast(index, np.int64), []
    for size in shape[:0:-1]:
        flat, row = jnp.divmod(flat, check_whole_number("size", size, 1))
        is_past = (flat < 0) & (row != 0)  # MXNet divides toward zero
        flat = flat + is_past
        rows.append(row - is_past * size)
    return cast(jnp.stack([flat, *rows[::-1]]), index.dtype)


@op("_choose", indices=(0,))
def choose(
    index: jax.Array, *choices: jax.Array, mode: str, dtype: DTypeLike, in_range: bool = False
) -> jax.Array:
    if mode == "raise" and not in_range:
        require_positions(index, len(choices), 0, wraps=False)
    shape = broadcast_shape(index.shape, *(x.shape for x in choices))
    index = jnp.broadcast_to(_confined(index, len(choices), mode), (1, *shape))
    table = jnp.stack([full(x, shape=shape, dtype=dtype) for x in choices])
    return jnp.take_along_axis(table, index, 0, mode=_outside(mode))[0]


@op("_select")
def select(default: jax.Array, *pairs: jax.Array, dtype: DTypeLike) -> jax.Array:
    """``pairs`` holds conditions and choices in turn; the first condition that holds decides."""
    shape = broadcast_shape(default.shape, *(x.shape for x in pairs))
    result = full(default, shape=shape, dtype=dtype)
    for condition, choice in zip(pairs[-2::-2], pairs[::-2], strict=True):
        result = jnp.where(condition, broadcast_half(cast(choice, dtype), shape), result)
    return result


@op("_isin")
def isin(x: jax.Array, members: jax.Array, *, invert: bool, dtype: DTypeLike) -> jax.Array:
    x, members = cast(x, dtype), cast(members, dtype).reshape(members.size)
    if not isinstance(members.size, int) or members.size <= _SHORT_AXIS:
        return (x[..., None] == members).any(-1) != invert
    members = jnp.sort(members)
    return (take(members, count_before(members, x, inclusive=False)) == x) != invert


def _bit_places(axis: int, ndim: int, bitorder: str) -> jax.Array:
    """The shift of each of a byte's bits, along a new axis after ``axis``."""
    places = cast(positions((8,) + (1,) * (ndim - axis - 1)), np.uint8)
    return (
        places if check_choice("bitorder", bitorder, ("big", "little")) == "little" else 7 - places
    )


def _fitted(x: jax.Array, axis: int, length: Any) -> jax.Array:
    """``x`` cut or padded with zeros to ``length`` along ``axis``."""
    widths = resized(((0, 0, 0),) * x.ndim, axis, (0, length - x.shape[axis], 0))
    return jax.lax.pad(x, jnp.zeros((), x.dtype), widths)


@op("_packbits")
def packbits(x: jax.Array, *, axis: int | None, bitorder: str) -> jax.Array:
    x, axis = along(x, axis)
    count = (x.shape[axis] + 7) // 8
    bits = _fitted(cast(x != 0, np.uint8), axis, 8 * count)
    bits = bits.reshape(resized(x.shape, axis, count, 8))
    return (bits << _bit_places(axis, x.ndim, bitorder)).sum(axis + 1, np.uint8)


@op("_unpackbits")
def unpackbits(x: jax.Array, *, axis: int | None, count: int | None, bitorder: str) -> jax.Array:
    x, axis = along(x, axis)
    length = 8 * x.shape[axis]
    bits = jnp.expand_dims(x, axis + 1) >> _bit_places(axis, x.ndim, bitorder) & 1
    bits = bits.reshape(resized(x.shape, axis, length))
    if count is None:
        return bits
    return _fitted(bits, axis, check_whole_number("count", count + length if count < 0 else count))
