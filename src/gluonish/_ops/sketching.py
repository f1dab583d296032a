"""The linear maps of compact bilinear pooling, which work along the last axis."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import as_indices, cast, widened
from gluonish._ops.half import in_float32
from gluonish._ops.nn.checks import check_float, check_shape
from gluonish._ops.nn.windows import check_at_least


@op("_contrib_fft", precision=Precision.FULL)
def fft(x: jax.Array) -> jax.Array:
    spectrum = jnp.fft.fft(widened(check_float(x)))
    pairs = jnp.stack([spectrum.real, spectrum.imag], -1)
    return cast(pairs, x.dtype).reshape(*x.shape[:-1], 2 * x.shape[-1])


@op("_contrib_ifft", precision=Precision.FULL)
def ifft(x: jax.Array) -> jax.Array:
    if not x.ndim or x.shape[-1] % 2:
        raise MXNetError("the last axis must hold pairs of numbers.", got=f"shape {x.shape}")
    pairs = widened(check_float(x))
    spectrum = jax.lax.complex(pairs[..., ::2], pairs[..., 1::2])
    return cast(jnp.fft.ifft(spectrum, norm="forward").real, x.dtype)


@op("_contrib_count_sketch", precision=Precision.FULL)
@in_float32
def count_sketch(x: jax.Array, h: jax.Array, s: jax.Array, *, out_dim: int) -> jax.Array:
    check_at_least(1, out_dim=out_dim)
    check_shape("h", h, (1, *x.shape[-1:]))
    check_shape("s", s, h.shape)
    signed = check_float(x) * cast(jax.lax.stop_gradient(s[0]), x.dtype)
    places = as_indices(h[0], out_dim)
    return jnp.zeros((*x.shape[:-1], out_dim), x.dtype).at[..., places].add(signed)
