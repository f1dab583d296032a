"""Probability densities and masses. The samples have the parameters' axes, then any others."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import lgamma, stop_gradient
from jax.scipy.special import xlog1py, xlogy

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.registry import Op, op
from gluonish._ops.common import cast, check_same_shape, widened
from gluonish._ops.matrices import as_floats


def _density(name: str, event_axes: int = 0) -> Callable[[Callable[..., Any]], Op]:
    """Register a log-density; each of its samples takes up the last ``event_axes`` axes."""

    def register(log_density: Callable[..., Any]) -> Op:
        def apply(*inputs: jax.Array, is_log: bool = False) -> jax.Array:
            sample, *parameters = map(widened, as_floats(*inputs, rules="nd"))
            check_same_shape(*parameters)
            own = parameters[0].shape
            batch, spare = len(own) - event_axes, sample.ndim - len(own)
            if min(batch, spare) < 0 or sample.shape[:batch] + sample.shape[batch + spare :] != own:
                raise MXNetError(
                    "the samples do not fit the parameters.",
                    expected=f"shape {own}, with any further axes "
                    + ("before the last" if event_axes else "after those"),
                    got=f"shape {sample.shape}",
                )
            spread = (jnp.expand_dims(x, range(batch, batch + spare)) for x in parameters)
            result = jnp.atleast_1d(log_density(sample, *spread))
            return cast(result if is_log else jnp.exp(result), inputs[0].dtype)

        return op(f"_random_pdf_{name}")(apply)

    return register


def _from_zero(x: jax.Array, log_density: Callable[[jax.Array], jax.Array]) -> jax.Array:
    """No density below 0, where the formula must not be tried lest it spoil the gradient."""
    return jnp.where(x < 0, -np.inf, log_density(jnp.where(x < 0, 1, x)))


@_density("uniform")
def uniform(x: jax.Array, low: jax.Array, high: jax.Array) -> jax.Array:
    return jnp.where((x < low) | (x > high), -np.inf, -jnp.log(high - low))


@_density("normal")
def normal(x: jax.Array, mu: jax.Array, sigma: jax.Array) -> jax.Array:
    return -jnp.square((x - mu) / sigma) / 2 - jnp.log(sigma) - math.log(2 * math.pi) / 2


@_density("gamma")
def gamma(x: jax.Array, alpha: jax.Array, beta: jax.Array) -> jax.Array:
    constant = alpha * jnp.log(beta) - lgamma(alpha)
    return _from_zero(x, lambda x: constant + xlogy(alpha - 1, x) - beta * x)


@_density("exponential")
def exponential(x: jax.Array, lam: jax.Array) -> jax.Array:
    return _from_zero(x, lambda x: jnp.log(lam) - lam * x)


def _poisson(count: jax.Array, lam: jax.Array) -> jax.Array:
    return _from_zero(stop_gradient(count), lambda x: xlogy(x, lam) - lam - lgamma(x + 1))


poisson = _density("poisson")(_poisson)


def _negative_binomial(count: jax.Array, k: jax.Array, p: jax.Array) -> jax.Array:
    constant = k * jnp.log(p) - lgamma(k)
    return _from_zero(
        stop_gradient(count), lambda x: constant + lgamma(x + k) - lgamma(x + 1) + xlog1py(x, -p)
    )


negative_binomial = _density("negative_binomial")(_negative_binomial)


@_density("generalized_negative_binomial")
def generalized_negative_binomial(count: jax.Array, mu: jax.Array, alpha: jax.Array) -> jax.Array:
    spread = jnp.where(alpha == 0, 1, alpha)
    dispersed = _negative_binomial(count, 1 / spread, 1 / (1 + mu * spread))
    return jnp.where(alpha == 0, _poisson(count, mu), dispersed)


@_density("dirichlet", event_axes=1)
def dirichlet(x: jax.Array, alpha: jax.Array) -> jax.Array:
    terms = _from_zero(x, lambda x: xlogy(alpha - 1, x) - lgamma(alpha))
    return lgamma(alpha.sum(-1)) + terms.sum(-1)
