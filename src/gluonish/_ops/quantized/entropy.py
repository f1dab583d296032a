"""Choosing a range by the information that it loses."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision

_SMOOTHING = 1e-4  # the count that stands for an empty bin


@op("_contrib_calibrate_entropy", precision=Precision.FULL, fixed_shapes=True)
def best_threshold(counts: jax.Array, edges: jax.Array, *, levels: int) -> tuple[Any, Any]:
    """Of the ranges around the middle bin, the end and the divergence of the one that loses least.

    That is the Kullback-Leibler divergence between the bins within a range, with those outside added to
    its two ends, and the same bins merged into ``levels`` and spread evenly over those not empty.
    """
    bins = counts.size
    if (
        counts.shape != (bins,)
        or edges.shape != (bins + 1,)
        or not bins % 2
        or not 1 < levels <= bins
    ):
        raise MXNetError(
            "bad histogram.",
            expected=f"an odd number of bins from {levels} up, and one more edge",
            got=f"shapes {counts.shape} and {edges.shape}",
        )
    counts, edges = jax.lax.stop_gradient((counts.astype(float), edges))
    # Running totals give each level's share at once, for every range.
    total, filled, entropy = (
        jnp.concatenate([jnp.zeros(1), jnp.cumsum(x)])
        for x in (counts, (counts > 0).astype(float), _times_log(counts))
    )
    reach = jnp.arange(levels // 2, bins // 2 + 1)
    first, stop = bins // 2 - reach, bins // 2 + reach + 1
    cuts = first[:, None] + (stop - first)[:, None] // levels * jnp.arange(levels)
    cuts = jnp.concatenate([cuts, stop[:, None]], 1)
    mass, occupied = (jnp.diff(x[cuts], axis=1) for x in (total, filled))
    even = jnp.log(jnp.maximum(mass / jnp.maximum(occupied, 1), _SMOOTHING))
    loss = entropy[stop] - entropy[first] - (mass * even).sum(1)
    for end, outside, level in (first, total[first], 0), (stop - 1, total[-1] - total[stop], -1):
        loss += _times_log(counts[end] + outside) - _times_log(counts[end])
        loss -= outside * even[:, level]
    inside = total[stop] - total[first]
    divergence = jnp.where(inside > 0, loss / total[-1] + jnp.log(inside / total[-1]), jnp.inf)
    best = jnp.argmin(divergence, keepdims=True)
    return edges[stop[best]].astype("float32"), divergence[best].astype("float32")


def _times_log(x: jax.Array) -> jax.Array:
    return x * jnp.log(jnp.maximum(x, _SMOOTHING))
