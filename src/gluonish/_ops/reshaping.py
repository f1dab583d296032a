"""Operators that give the same elements another shape, and MXNet's two sets of reshape codes."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import PartialShape
from gluonish._ops.common import Axes, check_axes
from gluonish._ops.partial_shapes import Shapes, Unknown, is_known


class _Code(enum.Enum):
    COPY = "copy one size"
    REST = "copy the remaining sizes"
    MERGE = "merge two axes"
    SPLIT = "split an axis"
    DROP = "drop an axis of length 1"


_CLASSIC_CODES = {0: _Code.COPY, -2: _Code.REST, -3: _Code.MERGE, -4: _Code.SPLIT}
_NUMPY_CODES = {-2: _Code.COPY, -3: _Code.DROP, -4: _Code.REST, -5: _Code.MERGE, -6: _Code.SPLIT}


def _inferred(sizes: list[Any], total: Any) -> list[Any]:
    """``sizes`` with its -1 worked out, so that they multiply to ``total``."""
    if sizes.count(-1) > 1:
        raise ValueError("at most one -1")
    known = math.prod(size for size in sizes if size != -1)
    if -1 in sizes and known == 0:
        raise ValueError("no -1 beside a size of 0, since any size would fit")
    sizes = [total // known if size == -1 else size for size in sizes]
    if math.prod(sizes) != total:
        raise ValueError(f"sizes that multiply to {total}")
    return sizes


def _decoded(shape: Shape, codes: Shape, meanings: Mapping[int, _Code]) -> list[Any]:
    """The sizes that ``codes`` spell out while a cursor walks ``shape``."""
    sizes: list[Any] = []
    ahead, pending = list(shape), list(codes)
    while pending:
        code = pending.pop(0)
        meaning = meanings.get(code)
        if meaning is None:
            if isinstance(code, int) and code < -1:
                listed = ", ".join(f"{n} ({what.value})" for n, what in meanings.items())
                raise ValueError(f"sizes, -1 (infer one size), {listed}")
            sizes.append(code)
            del ahead[:1]
        elif meaning is _Code.REST:
            sizes += ahead
            ahead = []
        elif len(ahead) < (2 if meaning is _Code.MERGE else 1):
            raise ValueError(f"more axes in the input, for {code} to {meaning.value}")
        elif meaning is _Code.COPY:
            sizes.append(ahead.pop(0))
        elif meaning is _Code.MERGE:
            sizes.append(ahead.pop(0) * ahead.pop(0))
        elif meaning is _Code.DROP:
            if ahead.pop(0) != 1:
                raise ValueError(f"an axis of length 1, for {code} to drop")
        else:
            parts, pending = pending[:2], pending[2:]
            if len(parts) < 2 or any(isinstance(part, int) and part < -1 for part in parts):
                raise ValueError(f"two sizes after {code}, to split an axis into")
            sizes += _inferred(parts, ahead.pop(0))
    return _inferred(sizes, math.prod(shape))


def _resolved(shape: Shape, codes: Shape, reverse: bool, meanings: Mapping[int, _Code]) -> Shape:
    step = -1 if reverse else 1
    try:
        return tuple(_decoded(shape[::step], codes[::step], meanings)[::step])
    except ValueError as error:
        raise MXNetValueError(f"cannot reshape {shape} to {codes}.", expected=error) from None


@op("_npx_reshape")
def reshape(x: jax.Array, *, newshape: Shape, reverse: bool = False, order: str = "C") -> jax.Array:
    shape = _resolved(x.shape, newshape, reverse, _NUMPY_CODES)
    if check_choice("order", order, "CFA") == "F":
        return x.T.reshape(shape[::-1]).T
    return x.reshape(shape)


def _data_shape(
    inputs: Sequence[PartialShape | None], output: PartialShape | None, attrs: Attrs
) -> Shapes:
    """A lone unknown size of the data is what the output's size leaves for it."""
    data, codes = inputs[0] or (), attrs.get("shape")
    if output is None and type(codes) is tuple and codes and min(codes) > 0:
        return {"output": codes}
    open_axes = [axis for axis, size in enumerate(data) if type(size) is Unknown]
    if len(open_axes) != 1 or not output or not is_known(output):
        return {}
    before, after = data[: open_axes[0]], data[open_axes[0] + 1 :]
    return {0: (*before, math.prod(output) // math.prod((*before, *after)), *after)}


@op("Reshape", aliases=("reshape",), input_shapes=_data_shape)
def classic_reshape(x: jax.Array, *, shape: Shape, reverse: bool = False) -> jax.Array:
    return x.reshape(_resolved(x.shape, shape, reverse, _CLASSIC_CODES))


@op("reshape_like")
def reshape_like(
    lhs: jax.Array,
    rhs: jax.Array,
    *,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> jax.Array:
    begin, end, _ = slice(lhs_begin, lhs_end).indices(lhs.ndim)
    shape = (*lhs.shape[:begin], *rhs.shape[rhs_begin:rhs_end], *lhs.shape[end:])
    return reshape(lhs, newshape=shape)


def _unexpanded_shape(
    inputs: Sequence[PartialShape | None], output: PartialShape | None, attrs: Attrs
) -> Shapes:
    return {0: resized(tuple(output), attrs["axis"] % len(output))} if output else {}


@op("expand_dims", input_shapes=_unexpanded_shape)
def expand_dims(x: jax.Array, *, axis: int | tuple[int, ...]) -> jax.Array:
    axes = axis if isinstance(axis, tuple) else (axis,)
    return jnp.expand_dims(x, check_axes(axes, x.ndim + len(axes)))


@op("squeeze")
def squeeze(x: jax.Array, *, axis: Axes = None, least_ndim: int = 0) -> jax.Array:
    if axis is None:
        axis = [i for i, size in enumerate(x.shape) if size == 1]
    elif x.ndim == 0 and axis in (0, -1):
        axis = ()
    axes = check_axes(axis, x.ndim)
    if any(x.shape[i] != 1 for i in axes):
        raise MXNetValueError(
            "only axes of length 1 can be removed.", got=f"axis {axis} of shape {x.shape}"
        )
    x = jnp.squeeze(x, axes)
    return x if x.ndim >= least_ndim else x.reshape(1)


def resized(shape: Shape, axis: int, *sizes: Any) -> Shape:
    """``shape`` with any number of sizes in place of the one at ``axis``."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])
