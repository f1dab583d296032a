"""The two products of attention, on projections in which each head's parts lie side by side.

Projections are (steps, batch, heads * parts * features), and scores (batch * heads, queries, keys).
"""

from __future__ import annotations

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.registry import op
from gluonish._ops.nn.checks import check_float, check_layout, check_same_dtype, check_shape
from gluonish._ops.nn.windows import check_at_least


def _parts(x: jax.Array, heads: int, count: int) -> tuple[jax.Array, ...]:
    """The ``count`` parts, each (batch * heads, steps, features)."""
    check_layout(check_float(x), "TNC")
    check_at_least(1, heads=heads)
    steps, batch, channels = x.shape
    if channels % (heads * count):
        raise MXNetError(
            f"the last axis must hold {count} equal part(s) for each of {heads} heads.",
            expected=f"a multiple of {heads * count}",
            got=f"shape {x.shape}",
        )
    split = x.reshape(steps, batch * heads, count, channels // (heads * count))
    return jnp.unstack(split.transpose(2, 1, 0, 3))


def _scores(queries: jax.Array, keys: jax.Array) -> jax.Array:
    check_same_dtype(queries, keys)
    if queries.shape[::2] != keys.shape[::2]:
        raise MXNetError(
            "the queries and the keys differ in (batch * heads, features).",
            got=f"{queries.shape[::2]} and {keys.shape[::2]}",
        )
    return jnp.einsum("nqd,nkd->nqk", queries * queries.shape[2] ** -0.5, keys)


def _context(attention: jax.Array, values: jax.Array, heads: int) -> jax.Array:
    rows, steps, features = values.shape
    check_same_dtype(attention, values)
    check_layout(attention, "NQK")
    check_shape("attention", attention, (rows, attention.shape[1], steps))
    mixed = jnp.matmul(attention, values).swapaxes(0, 1)
    return mixed.reshape(attention.shape[1], rows // heads, heads * features)


@op("_contrib_interleaved_matmul_selfatt_qk")
def self_scores(projections: jax.Array, *, heads: int) -> jax.Array:
    return _scores(*_parts(projections, heads, 3)[:2])


@op("_contrib_interleaved_matmul_selfatt_valatt")
def self_context(projections: jax.Array, attention: jax.Array, *, heads: int) -> jax.Array:
    return _context(attention, _parts(projections, heads, 3)[2], heads)


@op("_contrib_interleaved_matmul_encdec_qk")
def cross_scores(queries: jax.Array, keys_values: jax.Array, *, heads: int) -> jax.Array:
    return _scores(_parts(queries, heads, 1)[0], _parts(keys_values, heads, 2)[0])


@op("_contrib_interleaved_matmul_encdec_valatt")
def cross_context(keys_values: jax.Array, attention: jax.Array, *, heads: int) -> jax.Array:
    return _context(attention, _parts(keys_values, heads, 2)[1], heads)
