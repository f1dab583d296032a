"""The likelihood of independent Hawkes processes whose excitement decays exponentially."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision, numbered_outputs
from gluonish._ops.common import as_indices, positions
from gluonish._ops.half import in_float32
from gluonish._ops.nn.checks import check_float, check_layout, check_same_dtype, check_shape


@op("_contrib_hawkesll", precision=Precision.FULL, indices=(6,), outputs=numbered_outputs(2))
@in_float32
def log_likelihood(
    background: jax.Array,
    alpha: jax.Array,
    beta: jax.Array,
    state: jax.Array,
    lags: jax.Array,
    marks: jax.Array,
    valid_length: jax.Array,
    max_time: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    check_layout(check_float(background), "NK")
    check_layout(lags, "NT")
    check_same_dtype(background, alpha, beta, state, lags, max_time)
    batch, kinds = background.shape
    check_shape("alpha", alpha, (kinds,))
    check_shape("beta", beta, (kinds,))
    check_shape("state", state, (batch, kinds))
    check_shape("lags", lags, (batch, lags.shape[1]))
    check_shape("marks", marks, lags.shape)
    check_shape("valid_length", valid_length, (batch,))
    check_shape("max_time", max_time, (batch,))
    state, lags, max_time = map(jax.lax.stop_gradient, (state, lags, max_time))
    is_valid = positions(lags.shape, 1) < valid_length[:, None]
    lags = jnp.where(is_valid, lags, 0)

    def wait(memory: jax.Array, time: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The memory after a time without events, and the number of events that were expected."""
        faded = memory * jnp.exp(-beta * time[:, None])
        return faded, (background * time[:, None] + alpha * (memory - faded)).sum(1)

    def observe(memory: jax.Array, event: Any) -> tuple[jax.Array, jax.Array]:
        lag, mark, counts = event
        memory, expected = wait(memory, lag)
        is_marked = (positions((kinds,)) == mark[:, None]) & counts[:, None]
        intensity = jnp.where(is_marked, background + alpha * beta * memory, 1)
        return memory + is_marked, jnp.log(intensity).sum(1) - expected

    memory, terms = jax.lax.scan(observe, state, (lags.T, as_indices(marks).T, is_valid.T))
    memory, expected = wait(memory, max_time - lags.sum(1))
    return terms.sum(0) - expected, jax.lax.stop_gradient(memory)
