"""Telling XLA which values to keep in memory, and summing those by channel."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array

# XLA computes a cheap value again in each loop that reads it, and merges a reshape into the loop
# before it, which then divides to find every index. A barrier prevents both.
stored = jax.lax.optimization_barrier

_WORTH_THREADS = 1 << 16  # elements


@jax.custom_vjp
def stored_value(x: Array) -> Array:
    """``x``, kept in memory, while its gradient need not be."""
    return stored(x)


@jax.custom_vjp
def stored_gradient(x: Array) -> Array:
    """``x``, whose gradient is kept in memory."""
    return x


stored_value.defvjp(lambda x: (stored(x), None), lambda _, dy: (dy,))
stored_gradient.defvjp(lambda x: (x, None), lambda _, dy: (stored(dy),))


def as_rows(x: Array) -> Array:
    """A matrix with a column for each channel."""
    return x.reshape(-1, x.shape[-1])


def channel_sums(rows: Array) -> Array:
    """The sum of a matrix's rows, by XLA's libraries, so that there is no loop to compile."""
    if rows.size >= _WORTH_THREADS:
        return rows.sum(0)
    return (jnp.ones((2, len(rows)), rows.dtype) @ rows)[0]  # with one row, XLA would emit a loop


@jax.custom_vjp
def with_bias(x: Array, bias: Array) -> Array:
    """One number added to each channel."""
    return x + bias


def _bias_backward(_: None, dy: Array) -> tuple[Array, Array]:
    dy = stored(dy)
    return dy, channel_sums(as_rows(dy))


with_bias.defvjp(lambda x, bias: (x + bias, None), _bias_backward)
