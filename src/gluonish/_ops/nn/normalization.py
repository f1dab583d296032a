"""Normalization operators."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from gluonish._core.errors import MXNetError
from gluonish._core.registry import Attrs, op
from gluonish._ops.common import cast, check_axis, widened


def _statistics_written(attrs: Attrs) -> tuple[int, ...]:
    return (3, 4) if attrs["training"] and not attrs["use_global_stats"] else ()


@op("BatchNorm", modal=True, writes=_statistics_written)
def batch_norm(
    x: jax.Array,
    gamma: jax.Array,
    beta: jax.Array,
    moving_mean: jax.Array,
    moving_var: jax.Array,
    *,
    eps: float,
    momentum: float,
    fix_gamma: bool,
    use_global_stats: bool,
    axis: int,
    training: bool,
) -> jax.Array | tuple[jax.Array, ...]:
    axis = check_axis(axis, x.ndim)
    if any(p.shape != (x.shape[axis],) for p in (gamma, beta, moving_mean, moving_var)):
        raise MXNetError(
            "wrong number of input channels.",
            expected=f"{gamma.size}, on axis {axis}",
            got=f"{x.shape[axis]}, from an input of shape {x.shape}",
            fix=f"give the input {gamma.size} channels, or build a new layer for this size",
        )
    others = tuple(i for i in range(x.ndim) if i != axis)
    wide = widened(x)

    def normalized(mean: jax.Array, var: jax.Array) -> jax.Array:
        scale = jax.lax.rsqrt(var + eps) * (1 if fix_gamma else gamma)
        mean, scale, shift = (jnp.expand_dims(p, others) for p in (mean, scale, beta))
        return cast((wide - mean) * scale + shift, x.dtype)

    if not training or use_global_stats:
        return normalized(*jax.lax.stop_gradient((moving_mean, moving_var)))
    mean = wide.mean(others)
    var = jnp.square(wide - jnp.expand_dims(mean, others)).mean(others)

    def moved(running: jax.Array, batch: jax.Array) -> jax.Array:
        return cast(running * momentum + batch * (1 - momentum), running.dtype)

    return normalized(mean, var), moved(moving_mean, mean), moved(moving_var, var)
