"""Matrix and tensor products."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from gluonish._core.errors import MXNetValueError
from gluonish._core.registry import op
from gluonish._ops.common import promote


def _check_inner_sizes(a: jax.Array, b: jax.Array) -> None:
    if a.ndim and b.ndim and a.shape[-1] != b.shape[-min(2, b.ndim)]:
        raise MXNetValueError(
            "the inner sizes differ.",
            expected=f"{a.shape[-1]} rows in the second operand",
            got=f"shapes {a.shape} and {b.shape}",
            fix="transpose or reshape an operand",
        )


@op("_npi_dot")
def dot(a: jax.Array, b: jax.Array) -> jax.Array:
    _check_inner_sizes(a, b)
    return jnp.dot(*promote(a, b))


@op("_npi_matmul")
def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    _check_inner_sizes(a, b)
    return jnp.matmul(*promote(a, b))
