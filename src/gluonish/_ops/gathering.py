"""Operators that pick elements by position."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.errors import MXNetError, check_choice
from gluonish._core.registry import op
from gluonish._ops.common import as_indices, check_axis

# Along a short axis, comparing every position beats XLA's gather, and its scatter all the more.
_SHORT_AXIS = 128


@op("pick")
def pick(
    x: jax.Array, index: jax.Array, *, axis: int = -1, mode: str = "clip", keepdims: bool = False
) -> jax.Array:
    axis = check_axis(axis, x.ndim)
    length, kept = x.shape[axis], (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    if index.size * length != x.size:
        raise MXNetError(
            "there must be one index for each element of the result.",
            expected=f"shape {x.shape[:axis] + x.shape[axis + 1 :]}, for data of shape {x.shape}",
            got=f"shape {index.shape}",
            fix="give one label for each sample; for one-hot labels, use sparse_label=False",
        )
    index = as_indices(index).reshape(kept)
    wraps = check_choice("mode", mode, ("clip", "wrap")) == "wrap"
    index = index % length if wraps else jnp.clip(index, 0, length - 1)
    if isinstance(length, int) and length <= _SHORT_AXIS:
        chosen = jax.lax.broadcasted_iota(np.int32, x.shape, axis) == index
        return jnp.where(chosen, x, jnp.zeros((), x.dtype)).sum(axis, x.dtype, keepdims=keepdims)
    picked = jnp.take_along_axis(x, index, axis, mode="promise_in_bounds")
    return picked if keepdims else picked.squeeze(axis)
