"""Normalization operators. Statistics of half-precision data are taken in float32."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetError, check_choice
from gluonish._core.ir.registry import Attrs, Op, op
from gluonish._core.ir.traits import Dtypes, PartialShape, Precision, ShapeRule
from gluonish._ops.common import cast, check_axis, widened
from gluonish._ops.nn.checks import (
    check_channels,
    check_float,
    check_groups,
    check_layout,
    check_shape,
)
from gluonish._ops.nn.windows import check_at_least
from gluonish._ops.partial_shapes import Shapes, from_data

Results = jax.Array | tuple[jax.Array, ...]


def _moments(x: jax.Array, axes: Sequence[int]) -> tuple[jax.Array, jax.Array]:
    """The mean and the biased variance, with ``axes`` kept."""
    mean = x.mean(axes, keepdims=True)
    return mean, jnp.square(x - mean).mean(axes, keepdims=True)


def _by_channel(x: jax.Array, axis: int, **vectors: jax.Array) -> list[jax.Array]:
    """Vectors with one number for each channel of ``x``, shaped to broadcast along ``axis``."""
    check_channels(x, axis, next(iter(vectors.values())).size)
    for name, vector in vectors.items():
        check_shape(name, vector, (x.shape[axis],))
    shape = [size if i == axis else 1 for i, size in enumerate(x.shape)]
    return [cast(vector, x.dtype).reshape(shape) for vector in vectors.values()]


def _check_spatial(x: jax.Array) -> None:
    if x.ndim < 3:
        raise MXNetError(
            "too few axes.",
            expected="batch, channels and at least one more",
            got=f"an input of shape {x.shape}",
        )


def _per_channel(default_axis: int) -> ShapeRule:
    """The ``input_shapes`` of scales, shifts and statistics that lie along the data's ``axis``."""
    names = ("gamma", "beta", "moving_mean", "moving_var")
    return from_data(
        lambda data, attrs: dict.fromkeys(names, (data[attrs.get("axis", default_axis)],))
    )


def _with_statistics(spread: str) -> Callable[[Attrs], list[str]]:
    return lambda attrs: ["output", "mean", spread][: 3 if attrs.get("output_mean_var") else 1]


def _statistics_written(attrs: Attrs) -> tuple[int, ...]:
    return (3, 4) if attrs["training"] and not attrs["use_global_stats"] else ()


def moved(running: jax.Array, batch: jax.Array, momentum: float) -> jax.Array:
    """A running statistic after one more batch."""
    return cast(running * momentum + batch.ravel() * (1 - momentum), running.dtype)


_BATCH_NORM: dict[str, Any] = {
    "precision": Precision.UNCHANGED,
    "modal": True,
    "writes": _statistics_written,
    "states": (3, 4),
    "outputs": _with_statistics("var"),
    "input_shapes": _per_channel(1),
    "dtypes": Dtypes(wide_statistics=True),
}


@op("BatchNorm", same_shape=(0,), **_BATCH_NORM)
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
    output_mean_var: bool = False,
) -> Results:
    """With ``output_mean_var``, also the mean and the reciprocal of the deviation that were used."""
    axis, wide = check_axis(axis, x.ndim), widened(check_float(x))
    scale, shift, mean, var = _by_channel(
        wide, axis, gamma=gamma, beta=beta, running_mean=moving_mean, running_var=moving_var
    )
    updated: list[jax.Array] = []
    if training and not use_global_stats:
        mean, var = _moments(wide, [i for i in range(x.ndim) if i != axis])
        for running, batch in ((moving_mean, mean), (moving_var, var)):
            updated.append(running if x.size == 0 else moved(running, batch, momentum))
    else:
        mean, var = jax.lax.stop_gradient((mean, var))
    inverse = jax.lax.rsqrt(var + eps)
    y = cast((wide - mean) * (inverse if fix_gamma else inverse * scale) + shift, x.dtype)
    used = jax.lax.stop_gradient((mean.ravel(), inverse.ravel())) if output_mean_var else ()
    return (y, *used, *updated) if used or updated else y


@op("BatchNorm_v1", **_BATCH_NORM)
def batch_norm_v1(*inputs: jax.Array, **attrs: Any) -> Results:
    """BatchNorm over axis 1, with the mean and the variance itself as further outputs."""
    y, mean, inverse, *updated = batch_norm(*inputs, axis=1, output_mean_var=True, **attrs)
    return y, mean, jnp.maximum(inverse**-2 - attrs["eps"], 0), *updated


def _share_of_statistics(x: jax.Array, *, rank: int, devices: int) -> jax.Array:
    """A table of zeros, but for row ``rank``: each channel's count, mean and squared deviations."""
    wide = widened(check_float(x))
    axes = [i for i in range(x.ndim) if i != check_axis(1, x.ndim)]
    count = math.prod(x.shape[i] for i in axes)
    mean = wide.sum(axes, keepdims=True) / max(count, 1)
    squares = jnp.square(wide - mean).sum(axes)
    row = jnp.stack([jnp.full_like(squares, count), mean.ravel(), squares])
    return jnp.pad(row[None], [(rank, devices - 1 - rank), (0, 0), (0, 0)])


def _pooled(table: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The mean and the biased variance of all the shares in ``table``."""
    counts, means, squares = jax.lax.stop_gradient(table[:, 0]), table[:, 1], table[:, 2]
    total = jnp.maximum(counts.sum(0), 1)
    mean = (counts * means).sum(0) / total
    # Deviations from each share's own mean keep their digits, as sums of plain squares would not.
    return mean, (squares + counts * jnp.square(means - mean)).sum(0) / total


def _normalize_by_table(
    x: jax.Array,
    gamma: jax.Array,
    beta: jax.Array,
    table: jax.Array,
    *,
    eps: float,
    fix_gamma: bool,
) -> Results:
    wide, (mean, var) = widened(x), _pooled(table)
    scale, shift, centre, spread = _by_channel(wide, 1, gamma=gamma, beta=beta, mean=mean, var=var)
    inverse = jax.lax.rsqrt(spread + eps)
    y = cast((wide - centre) * (inverse if fix_gamma else inverse * scale) + shift, x.dtype)
    return y, *jax.lax.stop_gradient((mean, var))


def _move_by_table(table: jax.Array, *running: jax.Array, momentum: float) -> Results:
    pairs = zip(running, _pooled(table), strict=True)
    for vector in running:
        check_shape("a running statistic", vector, table.shape[2:])
    is_empty = table[:, 0].sum(0) == 0
    return tuple(jnp.where(is_empty, old, moved(old, new, momentum)) for old, new in pairs)


# SyncBatchNorm's parts: one before the devices have summed their tables, and two after.
share_of_statistics = Op("SyncBatchNorm", _share_of_statistics)
normalize_by_table = Op("SyncBatchNorm", _normalize_by_table)
move_by_table = Op("SyncBatchNorm", _move_by_table, writes=lambda attrs: (1, 2))


@op(
    "LayerNorm",
    precision=Precision.FULL,
    same_shape=(0,),
    outputs=_with_statistics("std"),
    input_shapes=_per_channel(-1),
)
def layer_norm(
    x: jax.Array,
    gamma: jax.Array,
    beta: jax.Array,
    *,
    axis: int = -1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Results:
    """With ``output_mean_var``, also the mean and the deviation."""
    axis, wide = check_axis(axis, x.ndim), widened(check_float(x))
    scale, shift = _by_channel(wide, axis, gamma=gamma, beta=beta)
    mean, var = _moments(wide, [axis])
    y = cast((wide - mean) * jax.lax.rsqrt(var + eps) * scale + shift, x.dtype)
    return (y, *_reported(mean, var + eps, x)) if output_mean_var else y


def _reported(mean: jax.Array, var: jax.Array, like: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jax.lax.stop_gradient((cast(mean, like.dtype), cast(jnp.sqrt(var), like.dtype)))


@from_data
def _group_shapes(data: PartialShape, attrs: Attrs) -> Shapes:
    size = attrs.get("num_groups", 1) if is_legacy() else data[1]
    return {"gamma": (size,), "beta": (size,)}


@op(
    "GroupNorm",
    precision=Precision.FULL,
    outputs=_with_statistics("std"),
    input_shapes=_group_shapes,
)
def group_norm(
    x: jax.Array,
    gamma: jax.Array,
    beta: jax.Array,
    *,
    num_groups: int,
    eps: float,
    output_mean_var: bool = False,
) -> Results:
    """``gamma`` and ``beta`` have one number for each channel, or for each group as in 1.9."""
    _check_spatial(check_float(x))
    check_groups("num_groups", num_groups, x.shape[1], "input channels")
    grouped = widened(x).reshape(x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups)
    mean, var = _moments(grouped, [2])
    y = (grouped - mean) * jax.lax.rsqrt(var + eps)
    y = y if gamma.size == num_groups else y.reshape(x.shape)
    scale, shift = _by_channel(y, 1, gamma=gamma, beta=beta)
    y = cast(y * scale + shift, x.dtype).reshape(x.shape)
    return (y, *_reported(mean[..., 0], var[..., 0] + eps, x)) if output_mean_var else y


@op("InstanceNorm", precision=Precision.FULL, same_shape=(0,), input_shapes=_per_channel(1))
def instance_norm(x: jax.Array, gamma: jax.Array, beta: jax.Array, *, eps: float) -> jax.Array:
    _check_spatial(check_float(x))
    wide = widened(x)
    scale, shift = _by_channel(wide, 1, gamma=gamma, beta=beta)
    mean, var = _moments(wide, range(2, x.ndim))
    return cast((wide - mean) * (jax.lax.rsqrt(var + eps) * scale) + shift, x.dtype)


@op("RMSNorm", precision=Precision.FULL)
def rms_norm(x: jax.Array, gamma: jax.Array, *, axis: int, eps: float) -> jax.Array:
    axis, wide = check_axis(axis, x.ndim), widened(check_float(x))
    (scale,) = _by_channel(wide, axis, gamma=gamma)
    mean_square = jnp.square(wide).mean(axis, keepdims=True)
    return cast(wide * jax.lax.rsqrt(mean_square + eps) * scale, x.dtype)


@op("L2Normalization", precision=Precision.FULL, same_shape=(0,))
def l2_normalization(x: jax.Array, *, eps: float, mode: str) -> jax.Array:
    axes = {"instance": range(1, x.ndim), "channel": [1], "spatial": range(2, x.ndim)}
    if check_choice("mode", mode, axes) == "spatial":
        _check_spatial(x)
    check_axis(int(mode != "instance"), x.ndim)
    wide = widened(check_float(x))
    squares = jnp.square(wide).sum(tuple(axes[mode]), keepdims=True)
    return cast(wide * jax.lax.rsqrt(squares + eps), x.dtype)


@op("LRN", precision=Precision.FULL)
def local_response_norm(
    x: jax.Array, *, alpha: float, beta: float, knorm: float, nsize: int
) -> jax.Array:
    check_layout(check_float(x), "NCHW")
    check_at_least(1, nsize=nsize)
    wide, half = widened(x), (nsize - 1) // 2
    padded = jnp.pad(wide, [(0, 0), (half, half), (0, 0), (0, 0)])
    shifted = (jax.lax.slice_in_dim(padded, i, i + x.shape[1], axis=1) for i in range(2 * half + 1))
    squares = functools.reduce(jnp.add, map(jnp.square, shifted))
    factor = response_factor(squares, alpha=alpha, beta=beta, knorm=knorm, nsize=nsize)
    return cast(wide * factor, x.dtype)


def response_factor(
    squares: jax.Array, *, alpha: float, beta: float, knorm: float, nsize: int
) -> jax.Array:
    """What LRN multiplies by. The usual exponent takes two roots, which are quicker than a power."""
    base = knorm + alpha / nsize * squares
    if beta == 0.75:
        root = jax.lax.rsqrt(base)
        return root * jnp.sqrt(root)
    return base**-beta
