"""Scaled dot-product attention with several heads."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir import random_bits
from gluonish._core.ir.array_type import DTypeLike, Shape
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.rounding import rounded
from gluonish._ops.common import as_indices, cast, positions, widened
from gluonish._ops.nn.checks import (
    broadcast_like,
    check_float,
    check_groups,
    check_same_dtype,
    check_shape,
)
from gluonish._ops.nn.dropping import apply_mask, check_rate, drop
from gluonish._ops.nn.softmaxes import normalize_scores

# An additive mask hides a key outright with -inf, or with the lowest float that stands in for it.
HIDDEN_BELOW = -1e30
_BAND = 256  # queries, whose scores are all that a long sequence holds at once


def _drops_weights(attrs: Attrs) -> int:
    return int(check_rate(attrs["dropout"]) > 0 and attrs["training"])


@op("DotProductAttention", modal=True, draws=_drops_weights, indices=(4, 6))
def attention(
    queries: jax.Array,
    keys: jax.Array,
    values: jax.Array,
    mask: jax.Array | None,
    valid_length: jax.Array | None,
    bias: jax.Array | None,
    past: jax.Array | None,
    *,
    num_heads: int,
    causal: bool,
    window: int | None,
    dropout: float,
    training: bool,
    key: jax.Array | None = None,
) -> jax.Array:
    """All are ``(batch, steps, units)``. A query that may see no key gives zeros.

    Keys and values may have fewer heads, each of which serves a group of the queries' heads. ``past``
    is each sample's count of keys before the first query's own; by default the last query has the last.
    """
    if queries.ndim != 3 or keys.ndim != 3:
        got = f"queries of shape {queries.shape} and keys of shape {keys.shape}"
        raise MXNetError("wrong number of axes.", expected="(batch, steps, features)", got=got)
    (batch, steps, units), (_, sources, shared) = queries.shape, keys.shape
    check_groups("num_heads", num_heads, units, "units")
    depth, group = units // num_heads, group_of(queries.shape, keys.shape)
    fits = group * shared == units and num_heads % group == 0
    check_shape("key", keys, (batch, sources, shared if fits else units))
    check_shape("value", values, keys.shape)
    check_same_dtype(check_float(queries), keys, values)
    q = queries.reshape(batch, steps, num_heads, depth)
    k, v = (x.reshape(batch, sources, num_heads // group, depth) for x in (keys, values))
    k, v = (jnp.repeat(x, group, 2) if group > 1 else x for x in (k, v))
    shape = batch, num_heads, steps, sources
    limits = Limits.of(mask, valid_length, bias, past, causal=causal, window=window, shape=shape)
    is_long = all(isinstance(n, int) and n > 2 * _BAND for n in (steps, sources))
    if is_long:
        return _by_bands(q, k, v, limits, dropout, key).reshape(queries.shape)
    thinned = None if key is None else functools.partial(drop, rate=dropout, key=key)
    return _mixed(q, k, v, limits, thinned).reshape(queries.shape)


def group_of(queries: Shape, keys: Shape) -> int:
    """How many heads of the queries share one of the keys."""
    return 1 if keys[2] in (queries[2], 0) else max(int(queries[2] // keys[2]), 1)


def _mixed(q: jax.Array, k: jax.Array, v: jax.Array, limits: Limits, thinned: Any) -> jax.Array:
    wide = jnp.promote_types(q.dtype, np.float32)
    scores = jnp.einsum("nqhd,nkhd->nhqk", q, k, preferred_element_type=wide)
    scores = rounded(scores * q.shape[-1] ** -0.5)  # or a score less their maximum is not 0
    if limits.bias is not None:
        scores += cast(limits.bias, wide)
    weights = normalize_scores(scores, limits.visible(k.shape[1]), None, -1)
    weights = weights if thinned is None else thinned(weights)
    return jnp.einsum("nhqk,nkhd->nqhd", cast(weights, v.dtype), v)


def _by_bands(
    q: jax.Array, k: jax.Array, v: jax.Array, limits: Limits, rate: float, key: jax.Array | None
) -> jax.Array:
    """``_mixed`` for a band of queries at a time, whose weights the gradients compute again."""
    (batch, steps, heads, _), sources = q.shape, k.shape[1]

    def thinned(rows: jax.Array, weights: jax.Array) -> jax.Array:
        planes = jnp.arange(batch * heads, dtype=np.uint32).reshape(batch, heads, 1, 1)
        lines = planes * steps + rows.astype(np.uint32)[:, None]
        counters = lines * sources + jnp.arange(sources, dtype=np.uint32)
        return apply_mask(weights, random_bits.uniform_at(key, counters) >= rate, rate=rate)

    def band(rows: jax.Array) -> jax.Array:
        def part(x: Any) -> Any:
            return x if x is None or x.shape[2] == 1 else jnp.take(x, rows, 2, mode="clip")

        own = jnp.take(q, rows, 1, mode="clip"), k, v, Limits(*map(part, limits))
        return _mixed(*own, None if key is None else functools.partial(thinned, rows))

    count = -(-steps // _BAND)
    bands = jax.lax.map(jax.checkpoint(band), positions((count * _BAND,)).reshape(count, _BAND))
    return bands.swapaxes(0, 1).reshape(batch, count * _BAND, *q.shape[2:])[:, :steps]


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


class Limits(NamedTuple):
    """What each query sees. Each is None, or has the axes ``(batch, heads, queries, keys)``, of any 1.

    Attributes:
        bias: what is added to the scores.
        mask: which scores count.
        starts, stops: the run of keys outside which none does. Their last axis is 1.
    """

    bias: Any
    mask: Any
    starts: Any
    stops: Any

    @classmethod
    def of(
        cls,
        mask: Any,
        valid_length: Any,
        bias: Any,
        past: Any,
        *,
        causal: bool,
        window: int | None,
        shape: Shape,
    ) -> Limits:
        """From the operands of ``attention``, whose scores have this shape."""
        batch, _, steps, sources = shape

        def fitted(name: str, x: jax.Array) -> jax.Array:
            broadcast_like(name, x, shape)
            return x.reshape(*[1] * (4 - x.ndim), *x.shape)

        bias = None if bias is None else fitted("bias", widened(check_float(bias)))
        shown = None if mask is None else fitted("mask", shown_by(mask))
        if mask is not None and is_numeric(mask):
            own = fitted("mask", score_bias(mask, jnp.promote_types(mask.dtype, np.float32)))
            bias = own if bias is None else bias + own
        if past is not None:
            check_shape("past", past, (batch,))
        earlier = sources - steps if past is None else as_indices(past).reshape(batch, 1, 1, 1)
        step = positions((1, 1, steps, 1), 2) + earlier
        reach = 1 if causal else window
        stops = None if reach is None else step + reach
        if valid_length is not None:
            check_shape("valid_length", valid_length, (batch, steps)[: max(valid_length.ndim, 1)])
            each = steps if valid_length.ndim == 2 else 1
            given = as_indices(valid_length).reshape(batch, 1, each, 1)
            stops = given if stops is None else jnp.minimum(stops, given)
        return cls(bias, shown, None if window is None else step + (1 - window), stops)

    def visible(self, sources: int) -> jax.Array | None:
        """Whether each query may see each of so many keys."""
        key = positions((1, 1, 1, sources), 3)
        conditions = [] if self.mask is None else [self.mask]
        conditions += [] if self.starts is None else [key >= self.starts]
        conditions += [] if self.stops is None else [key < self.stops]
        return functools.reduce(jnp.logical_and, conditions) if conditions else None
