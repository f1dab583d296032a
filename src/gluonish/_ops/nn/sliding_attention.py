"""Attention within a sliding window, whose cost grows with the window and not with the sequence.

Arrays are ``(batch, steps, heads, ...)``. Slot ``j`` of step ``t`` looks at the step
``t + (j - w) * dilation[head]``; a window that is not symmetric ends at ``t`` itself. The loops take
one slot at a time, so that no copy of the keys or values is kept for each.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import as_indices, cast, positions, widened
from gluonish._ops.half import in_float32
from gluonish._ops.nn.checks import check_float, check_same_dtype, check_shape
from gluonish._ops.nn.windows import check_at_least


def _targets(x: jax.Array, dilation: jax.Array, w: int, symmetric: bool) -> jax.Array:
    """The step that each slot looks at: ``(slots, steps, heads)``."""
    if x.ndim != 4:
        raise MXNetError("bad shape.", expected="(batch, steps, heads, features)", got=x.shape)
    check_at_least(0, w=w)
    check_shape("dilation", dilation, x.shape[2:3])
    shape = (2 * w + 1 if symmetric else w + 1, *x.shape[1:3])
    slot, step = (positions(shape, axis) for axis in (0, 1))
    return step + (slot - w) * as_indices(dilation)


def _read(x: jax.Array, steps: jax.Array) -> jax.Array:
    """For each step and head, ``x`` at another step, or zeros if that lies outside the sequence."""
    steps = steps[None, :, :, None]
    found = jnp.take_along_axis(x, jnp.maximum(steps, 0), 1, mode="clip")
    return jnp.where((steps >= 0) & (steps < x.shape[1]), widened(found), 0)


@op("_contrib_sldwin_atten_score", keeps_residuals=True, precision=Precision.FULL)
@in_float32
def scores(
    query: jax.Array, key: jax.Array, dilation: jax.Array, *, w: int, symmetric: bool
) -> jax.Array:
    targets = _targets(check_float(query), dilation, w, symmetric)
    check_shape("key", key, query.shape)
    check_same_dtype(query, key)
    score = jax.checkpoint(lambda steps: (query * _read(key, steps)).sum(-1))
    return cast(jnp.moveaxis(jax.lax.map(score, targets), 0, -1), query.dtype)


@op("_contrib_sldwin_atten_context", keeps_residuals=True, precision=Precision.FULL)
@in_float32
def context(
    score: jax.Array, value: jax.Array, dilation: jax.Array, *, w: int, symmetric: bool
) -> jax.Array:
    targets = _targets(check_float(value), dilation, w, symmetric)
    check_shape("score", score, (*value.shape[:3], len(targets)))
    check_same_dtype(value, score)

    @jax.checkpoint
    def add(total: jax.Array, slot: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        weights, steps = slot
        return total + weights[..., None] * _read(value, steps), None

    start = jnp.zeros_like(widened(value))
    return cast(jax.lax.scan(add, start, (jnp.moveaxis(score, -1, 0), targets))[0], value.dtype)


@op("_contrib_sldwin_atten_mask_like", precision=Precision.FULL, indices=(2,))
def mask_like(
    score: jax.Array, dilation: jax.Array, valid_length: jax.Array, *, w: int, symmetric: bool
) -> jax.Array:
    targets = jnp.moveaxis(_targets(score, dilation, w, symmetric), 0, -1)
    check_shape("score", score, (score.shape[0], *targets.shape))
    check_shape("valid_length", valid_length, score.shape[:1])
    length = as_indices(valid_length)[:, None, None, None]
    own = targets[..., w : w + 1]
    return cast((targets >= 0) & (targets < length) & (own < length), np.float32)
