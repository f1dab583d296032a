"""Scaled dot-product attention with several heads."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import DTypeLike
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.rounding import rounded
from gluonish._ops.common import as_indices, cast, positions
from gluonish._ops.nn.checks import check_float, check_groups, check_same_dtype, check_shape
from gluonish._ops.nn.dropping import check_rate, drop
from gluonish._ops.nn.softmaxes import as_mask, normalize_scores

# An additive mask hides a key outright with -inf, or with the lowest float that stands in for it.
HIDDEN_BELOW = -1e30


def _drops_weights(attrs: Attrs) -> int:
    return int(check_rate(attrs["dropout"]) > 0 and attrs["training"])


@op("DotProductAttention", modal=True, draws=_drops_weights, indices=(4,))
def attention(
    queries: jax.Array,
    keys: jax.Array,
    values: jax.Array,
    mask: jax.Array | None,
    valid_length: jax.Array | None,
    *,
    num_heads: int,
    causal: bool,
    dropout: float,
    training: bool,
    key: jax.Array | None = None,
) -> jax.Array:
    """All are ``(batch, steps, units)``. A query that may see no key gives zeros."""
    if queries.ndim != 3 or keys.ndim != 3:
        got = f"queries of shape {queries.shape} and keys of shape {keys.shape}"
        raise MXNetError("wrong number of axes.", expected="(batch, steps, features)", got=got)
    (batch, steps, units), sources = queries.shape, keys.shape[1]
    check_shape("key", keys, (batch, sources, units))
    check_shape("value", values, keys.shape)
    check_same_dtype(check_float(queries), keys, values)
    check_groups("num_heads", num_heads, units, "units")
    q, k, v = (
        x.reshape(*x.shape[:2], num_heads, units // num_heads) for x in (queries, keys, values)
    )
    visible = visible_pairs(mask, valid_length, causal, (batch, num_heads, steps, sources))
    wide = jnp.promote_types(q.dtype, np.float32)
    scores = jnp.einsum("nqhd,nkhd->nhqk", q, k, preferred_element_type=wide)
    scores = rounded(scores * q.shape[-1] ** -0.5)  # or a score less their maximum is not 0
    if mask is not None and is_numeric(mask):
        scores += score_bias(mask, wide)
    weights = normalize_scores(scores, visible, None, -1)
    weights = weights if key is None else drop(weights, dropout, key)
    y = jnp.einsum("nhqk,nkhd->nqhd", cast(weights, v.dtype), v)
    return y.reshape(queries.shape)


def is_numeric(mask: Any) -> bool:
    """Whether a mask's values must tell if it is additive."""
    return bool(mask.dtype != bool)


def _is_additive(mask: jax.Array) -> jax.Array:
    # Zeros alone are an additive mask with nothing to hide, as for a batch without padding.
    return jnp.any(mask < 0) | ~jnp.any(mask > 0)


def _with_heads(mask: jax.Array) -> jax.Array:
    return mask[:, None] if mask.ndim == 3 else mask


def score_bias(mask: jax.Array, dtype: DTypeLike) -> jax.Array:
    """What a numeric mask adds to the scores of the visible keys."""
    bias = cast(mask, dtype)
    return _with_heads(jnp.where(_is_additive(mask) & ~(bias <= HIDDEN_BELOW), bias, 0))


def shown_by(mask: jax.Array) -> jax.Array:
    """Where a mask of any kind lets a query see a key."""
    if is_numeric(mask):
        hidden = cast(mask, np.float32) <= HIDDEN_BELOW
        mask = jnp.where(_is_additive(mask), ~hidden, mask != 0)
    return _with_heads(mask)


def visible_pairs(
    mask: jax.Array | None, valid_length: jax.Array | None, causal: bool, shape: tuple[int, ...]
) -> jax.Array | None:
    """Whether each query may see each key, broadcastable to ``(batch, heads, queries, keys)``."""
    batch, _, steps, sources = shape
    query, key = (positions((1, 1, steps, sources), i) for i in (2, 3))
    conditions = [key <= query + (sources - steps)] if causal else []
    if mask is not None:
        conditions.append(as_mask(shown_by(mask), shape))
    if valid_length is not None:
        check_shape("valid_length", valid_length, (batch, steps)[: max(valid_length.ndim, 1)])
        limit = as_indices(valid_length).reshape(
            batch, 1, steps if valid_length.ndim == 2 else 1, 1
        )
        conditions.append(key < limit)
    return functools.reduce(jnp.logical_and, conditions) if conditions else None
