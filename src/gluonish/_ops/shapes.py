"""Operators that rearrange, join and split arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from gluonish._core.array_type import Shape
from gluonish._core.errors import MXNetError, MXNetValueError
from gluonish._core.registry import op
from gluonish._ops.common import Axes, check_axes, check_axis, promote


@op("_np_reshape")
def reshape(x: jax.Array, *, newshape: Shape) -> jax.Array:
    known = math.prod(size for size in newshape if size != -1)
    shape = tuple(x.size // known if size == -1 and known != 0 else size for size in newshape)
    if newshape.count(-1) > 1 or -1 in shape or math.prod(shape) != x.size:
        raise MXNetValueError(
            f"cannot reshape {x.shape} to {newshape}.",
            expected=f"a shape of {x.size} elements, with at most one -1",
        )
    return x.reshape(shape)


@op("Flatten")
def batch_flatten(x: jax.Array) -> jax.Array:
    if x.ndim == 0:
        raise MXNetError("a 0-d array has no batch axis.")
    return x.reshape(x.shape[0], math.prod(x.shape[1:]))


@op("transpose")
def transpose(x: jax.Array, *, axes: Sequence[int] | None = None) -> jax.Array:
    if axes is not None and len(axes) != x.ndim:
        raise MXNetValueError("wrong number of axes.", expected=x.ndim, got=axes)
    return x.transpose(None if axes is None else check_axes(axes, x.ndim))


@op("expand_dims")
def expand_dims(x: jax.Array, *, axis: int) -> jax.Array:
    return jnp.expand_dims(x, check_axis(axis, x.ndim + 1))


@op("squeeze")
def squeeze(x: jax.Array, *, axis: Axes = None) -> jax.Array:
    return jnp.squeeze(x, None if axis is None else check_axes(axis, x.ndim))


@op("Concat")
def concatenate(*arrays: jax.Array, dim: int) -> jax.Array:
    return jnp.concatenate(promote(*arrays), check_axis(dim, arrays[0].ndim))


@op("stack")
def stack(*arrays: jax.Array, axis: int = 0) -> jax.Array:
    return jnp.stack(promote(*arrays), check_axis(axis, arrays[0].ndim + 1))
