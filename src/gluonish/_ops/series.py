"""Operators on sampled functions: differences, integrals, interpolation and correlation."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.ir.array_type import is_float
from gluonish._core.ir.registry import op
from gluonish._ops.common import (
    as_numpy_float,
    broadcast_shape,
    cast,
    check_axis,
    check_vector,
    nonzero_or_one,
    promote,
    widened,
)
from gluonish._ops.half import in_float32
from gluonish._ops.reshaping import resized
from gluonish._ops.sorting import count_before


@op("_npi_diff")
def diff(
    x: jax.Array,
    prepend: jax.Array | None = None,
    append: jax.Array | None = None,
    *,
    n: int = 1,
    axis: int = -1,
) -> jax.Array:
    axis = check_axis(axis, x.ndim)
    if not isinstance(n, int) or n < 0:
        raise MXNetValueError("bad n.", expected="an integer that is not negative", got=repr(n))
    if n == 0:
        return x
    edge = resized(x.shape, axis, 1)
    parts = promote(*(part for part in (prepend, x, append) if part is not None))
    parts = [part if part.ndim else jnp.broadcast_to(part, edge) for part in parts]
    if any(resized(part.shape, axis, 1) != edge for part in parts):
        raise MXNetValueError(
            "prepend and append must match the array on the other axes.",
            got=" and ".join(str(part.shape) for part in parts),
        )
    return jnp.diff(jnp.concatenate(parts, axis), n, axis)


@op("_npi_ediff1d")
def ediff1d(x: jax.Array, to_end: jax.Array | None, to_begin: jax.Array | None) -> jax.Array:
    parts = (to_begin, jnp.diff(x.reshape(-1)), to_end)
    return jnp.concatenate([cast(part, x.dtype).reshape(-1) for part in parts if part is not None])


@op("_npi_unwrap")
@in_float32
def unwrap(
    x: jax.Array, discont: jax.Array | None, period: jax.Array, *, axis: int = -1
) -> jax.Array:
    axis = check_axis(axis, x.ndim)
    x, period = promote(x, period)
    half = period / 2 if is_float(x.dtype) else period // 2
    level = jax.lax.stop_gradient(x)
    steps = jnp.diff(level, axis=axis, prepend=level[(slice(None),) * axis + (slice(1),)])
    wrapped = jnp.mod(steps + half, period) - half
    wrapped = jnp.where((2 * wrapped == -period) & (steps > 0), half, wrapped)
    is_small = 2 * jnp.abs(steps) < period if discont is None else jnp.abs(steps) < discont
    return x + jax.lax.cumsum(jnp.where(is_small, 0, wrapped - steps), axis)


@op("_npi_trapz")
def trapz(y: jax.Array, x: jax.Array | None, dx: jax.Array, *, axis: int = -1) -> jax.Array:
    axis = check_axis(axis, y.ndim) - y.ndim
    y = jnp.moveaxis(y, axis, -1)
    if x is not None:
        dx = diff(x if x.ndim == 1 else jnp.moveaxis(x, check_axis(axis, x.ndim), -1))
    y, dx = map(as_numpy_float, promote(y, dx))
    heights = (widened(y)[..., 1:] + widened(y)[..., :-1]) / 2
    broadcast_shape(heights.shape, dx.shape)
    return cast((heights * widened(dx)).sum(-1), y.dtype)


@op("_npi_gradient")
def gradient(f: jax.Array, spacing: jax.Array, *, axis: int, edge_order: int = 1) -> jax.Array:
    """Slopes along one axis, whose ``spacing`` is one step or the coordinates of the samples."""
    check_choice("edge_order", edge_order, (1, 2))
    axis = check_axis(axis, f.ndim)
    f = as_numpy_float(f)
    y = jnp.moveaxis(widened(f), axis, -1)
    length = y.shape[-1]
    if length <= edge_order:
        raise MXNetValueError("too few samples.", expected=f"at least {edge_order + 1}", got=length)
    if spacing.shape not in ((), (length,)):
        raise MXNetValueError(
            "bad spacing.",
            expected=f"a number or {length} coordinates",
            got=f"shape {spacing.shape}",
        )
    steps = cast(jnp.diff(spacing) if spacing.ndim else jnp.full(length - 1, spacing), y.dtype)
    slopes = jnp.diff(y) / steps
    # Each three neighbours lie on a parabola, and this is half its second derivative.
    bends = jnp.diff(slopes) / (steps[:-1] + steps[1:])
    first, last = slopes[..., :1], slopes[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * steps[0], last + bends[..., -1:] * steps[-1]
    result = jnp.concatenate([first, slopes[..., :-1] + bends * steps[:-1], last], -1)
    return cast(jnp.moveaxis(result, -1, axis), f.dtype)


@op("_npi_interp")
def interp(
    x: jax.Array,
    xp: jax.Array,
    fp: jax.Array,
    left: jax.Array | None,
    right: jax.Array | None,
    period: jax.Array | None,
) -> jax.Array:
    check_vector("xp", xp)
    if fp.shape != xp.shape or xp.shape[0] == 0:
        raise MXNetValueError(
            "bad sample points.",
            expected="xp and fp of one length, which is not 0",
            got=f"shapes {xp.shape} and {fp.shape}",
        )
    x, xp, fp = (cast(given, np.float64) for given in (x, xp, fp))
    if period is not None:
        period, left, right = jnp.abs(period), None, None
        x, (xp, fp) = x % period, jax.lax.sort_key_val(xp % period, fp)
        xp = jnp.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = jnp.concatenate([fp[-1:], fp, fp[:1]])
    above = count_before(xp, x, inclusive=True)
    # Beyond either end both neighbours are the end point, so the line is flat there.
    x0, x1, y0, y1 = (
        v.take(i, mode="clip") for v in (xp, fp) for i in (jnp.maximum(above - 1, 0), above)
    )
    is_level = (x == x0) & ~jnp.isfinite(y1 - y0) | (x0 == x1)
    rise, run = jnp.where(is_level, 0, y1 - y0), jnp.where(is_level, 0, x - x0)
    result = jnp.where(x != x, jnp.nan, y0 + rise / nonzero_or_one(x1 - x0) * run)
    if left is not None:
        result = jnp.where(x < xp[0], left, result)
    return result if right is None else jnp.where(x > xp[-1], right, result)


@op("_npi_correlate", fixed_shapes=True)
def correlate(a: jax.Array, v: jax.Array, *, mode: str = "valid", flips: bool = False) -> jax.Array:
    """Sliding dot products of two vectors; a convolution if it ``flips`` the second."""
    check_choice("mode", mode, ("valid", "same", "full"))
    a, v = promote(jnp.atleast_1d(a), jnp.atleast_1d(v))
    for name, given in {"a": a, "v": v}.items():
        check_vector(name, given)
        if given.size == 0:
            raise MXNetValueError(f"{name} is empty.")
    function = jnp.convolve if flips else jnp.correlate
    if is_float(a.dtype):
        return cast(function(widened(a), widened(v), mode, precision="highest"), a.dtype)
    exact = jnp.rint(function(as_numpy_float(a), as_numpy_float(v), mode, precision="highest"))
    return cast(cast(exact, np.int64), a.dtype)
