"""Samplers of distributions that numbers describe.

Their parameters are inputs, so they may be arrays or changing numbers. The frontends check
numbers, and the operators check arrays where MXNet does.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Container
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import DTypeLike, Shape
from gluonish._core.ir.registry import Op, one_key, op
from gluonish._core.ir.traits import Precision
from gluonish._ops import variates
from gluonish._ops.common import Rules, as_float, available, broadcast_shape, cast
from gluonish._ops.decompositions import cholesky
from gluonish._ops.domains import NON_NEGATIVE, POSITIVE, PROBABILITY, Domain
from gluonish._ops.variates import Noise, nan_unless


def working_dtype(dtype: DTypeLike) -> np.dtype:
    """The floats in which samples of ``dtype`` are computed."""
    return available(np.float64 if np.dtype(dtype) == np.float64 else np.float32)


def _laid_out(
    parameters: tuple[jax.Array, ...], size: Shape | None, rules: Rules
) -> tuple[Shape, list[jax.Array]]:
    """The shape of the samples, and the parameters ready to broadcast to it."""
    own = broadcast_shape(*(x.shape for x in parameters))
    if rules == "nd":  # `size` samples for each element of the parameters
        size = size or ()
        return own + size, [x.reshape(x.shape + (1,) * len(size)) for x in parameters]
    if size == ():  # to MXNet, no size
        size = None
    if size and size[0] == -2:  # MXNet's code for "these axes, then those of the parameters"
        size = size[1:] + own
    if size is not None and broadcast_shape(own, size) != size:
        raise MXNetError(
            "the parameters do not fit the size.",
            expected=f"shapes that broadcast to {size}",
            got=" and ".join(str(x.shape) for x in parameters),
            fix="end size with the shape of the parameters",
        )
    return own if size is None else size, list(parameters)


def sampler(
    name: str,
    *,
    reparameterized: Container[Rules] = ("np", "np1"),
    precision: Precision = Precision.WIDEST,
    **domains: Domain,
) -> Callable[[Callable[..., Any]], Op]:
    """Register ``draw(noise, *parameters)`` as an operator with ``size`` and ``dtype``.

    Gradients flow only under the ``reparameterized`` rules. Where MXNet has none, programs such as
    policy gradients rely on the sample being a constant.

    Arrays must lie in their parameters' ``domains``, unless the rules are ``nd``'s, which check none.
    Where nothing can raise, the samples of an element outside are NaN.
    """

    def register(draw: Callable[..., Any]) -> Op:
        names = list(inspect.signature(draw).parameters)[1:]

        def sample(
            *parameters: jax.Array,
            size: Shape | None,
            dtype: DTypeLike,
            key: jax.Array,
            rules: Rules = "np",
        ) -> jax.Array:
            shape, inputs = _laid_out(parameters, size, rules)
            noise = Noise(key, shape, working_dtype(dtype))
            inputs = [cast(x, noise.dtype) for x in inputs]
            for parameter, domain in domains.items() if rules != "nd" else ():
                i = names.index(parameter)
                domain.require(parameter, parameters[i])
                inputs[i] = nan_unless(domain.holds(inputs[i]), inputs[i])
            if rules not in reparameterized:
                inputs = stop_gradient(inputs)
            return cast(draw(noise, *inputs), dtype)

        return op(name, precision=precision, draws=one_key)(sample)

    return register


@op("_npi_uniform", draws=one_key)
def uniform(
    low: jax.Array,
    high: jax.Array,
    *,
    size: Shape | None,
    dtype: DTypeLike,
    key: jax.Array,
    rules: Rules = "np",
) -> jax.Array:
    shape, bounds = _laid_out((low, high), size, rules)
    noise = Noise(key, shape, working_dtype(dtype))
    low, high = (cast(stop_gradient(x), noise.dtype) for x in bounds)
    x = low + (high - low) * noise.uniform()
    if np.dtype(dtype).kind not in "biu":
        x, low, high = (cast(y, dtype) for y in (x, low, high))
    # Rounding can reach the open end. It leaves the closed end short by about as much.
    return cast(jnp.where(x == high, low, x), dtype)


@sampler("_npi_normal", scale=NON_NEGATIVE)
def normal(noise: Noise, loc: jax.Array, scale: jax.Array) -> jax.Array:
    return loc + scale * noise.normal()


@sampler("_npi_lognormal", sigma=NON_NEGATIVE)
def lognormal(noise: Noise, mean: jax.Array, sigma: jax.Array) -> jax.Array:
    return jnp.exp(mean + sigma * noise.normal())


@sampler("_npi_logistic", scale=NON_NEGATIVE)
def logistic(noise: Noise, loc: jax.Array, scale: jax.Array) -> jax.Array:
    u = noise.inside()
    return loc + scale * (jnp.log(u) - jnp.log1p(-u))


@sampler("_npi_gumbel", scale=NON_NEGATIVE)
def gumbel(noise: Noise, loc: jax.Array, scale: jax.Array) -> jax.Array:
    return loc - scale * jnp.log(noise.exponential())


@sampler("_npi_laplace", reparameterized=())
def laplace(noise: Noise, loc: jax.Array, scale: jax.Array) -> jax.Array:
    u = 2 * noise.inside() - 1
    return loc - scale * jnp.sign(u) * jnp.log1p(-jnp.abs(u))


@sampler("_npi_exponential", scale=NON_NEGATIVE)
def exponential(noise: Noise, scale: jax.Array) -> jax.Array:
    return scale * noise.exponential()


@sampler("_sample_exponential", reparameterized=())
def exponential_by_rate(noise: Noise, lam: jax.Array) -> jax.Array:
    return noise.exponential() / lam


@sampler("_npi_rayleigh", scale=NON_NEGATIVE)
def rayleigh(noise: Noise, scale: jax.Array) -> jax.Array:
    return scale * jnp.sqrt(2 * noise.exponential())


@sampler("_npi_weibull", a=POSITIVE)
def weibull(noise: Noise, a: jax.Array) -> jax.Array:
    return noise.exponential() ** (1 / a)


@sampler("_npi_pareto", a=POSITIVE)
def pareto(noise: Noise, a: jax.Array) -> jax.Array:
    return jnp.expm1(noise.exponential() / a)


@sampler("_npi_powerd", reparameterized=(), a=POSITIVE)
def power(noise: Noise, a: jax.Array) -> jax.Array:
    return noise.inside() ** (1 / a)


@sampler(
    "_npi_gamma", reparameterized=["np"], shape=POSITIVE, scale=POSITIVE, precision=Precision.FULL
)
def gamma(noise: Noise, shape: jax.Array, scale: jax.Array) -> jax.Array:
    return scale * variates.gamma(noise, shape)


@sampler("_npi_chisquare", reparameterized=["np"], df=POSITIVE)
def chisquare(noise: Noise, df: jax.Array) -> jax.Array:
    return 2 * variates.gamma(noise, df / 2)


@sampler("_npi_beta", reparameterized=["np"], a=POSITIVE, b=POSITIVE)
def beta(noise: Noise, a: jax.Array, b: jax.Array) -> jax.Array:
    return jax.nn.sigmoid(variates.log_gamma(noise, a) - variates.log_gamma(noise, b))


@sampler("_npi_f", dfnum=POSITIVE, dfden=POSITIVE)
def fisher(noise: Noise, dfnum: jax.Array, dfden: jax.Array) -> jax.Array:
    log_ratio = variates.log_gamma(noise, dfnum / 2) - variates.log_gamma(noise, dfden / 2)
    return jnp.exp(log_ratio) * dfden / dfnum


@sampler("_npi_bernoulli", reparameterized=(), prob=PROBABILITY)
def bernoulli(noise: Noise, prob: jax.Array) -> jax.Array:
    return nan_unless(prob == prob, cast(noise.uniform() < prob, noise.dtype))


@sampler("_npi_bernoulli_logit", reparameterized=())
def bernoulli_by_logit(noise: Noise, logit: jax.Array) -> jax.Array:
    return noise.inside() < jax.nn.sigmoid(logit)


@sampler("_sample_poisson", reparameterized=())
def poisson(noise: Noise, lam: jax.Array) -> jax.Array:
    return variates.poisson(noise, lam)


@sampler("_sample_negative_binomial", reparameterized=())
def negative_binomial(noise: Noise, k: jax.Array, p: jax.Array) -> jax.Array:
    rate = jnp.where(k == 0, 0, variates.gamma(noise, k)) * (1 - p) / p
    return variates.poisson(noise, nan_unless((p > 0) & (p <= 1), rate))


@sampler("_sample_generalized_negative_binomial", reparameterized=())
def generalized_negative_binomial(noise: Noise, mu: jax.Array, alpha: jax.Array) -> jax.Array:
    spread = jnp.where(alpha == 0, 1, alpha * variates.gamma(noise, 1 / alpha))
    return variates.poisson(noise, mu * spread)


@sampler("_sample_binomial", reparameterized=())
def binomial(noise: Noise, n: jax.Array, p: jax.Array) -> jax.Array:
    return variates.binomial(noise, n, p)


@op("_npi_multivariate_normal", draws=one_key)
def multivariate_normal(
    mean: jax.Array, cov: jax.Array, *, size: Shape, key: jax.Array, refuses_nan: bool = False
) -> jax.Array:
    if not mean.ndim or cov.shape[-2:] != mean.shape[-1:] * 2:
        raise MXNetError(
            "the mean and the covariance do not fit.",
            expected="shapes (..., n) and (..., n, n)",
            got=f"{mean.shape} and {cov.shape}",
        )
    dtype = jnp.result_type(as_float(mean), as_float(cov))
    shape = (*size, *broadcast_shape(mean.shape[:-1], cov.shape[:-2]), mean.shape[-1])
    noise = Noise(key, shape, working_dtype(dtype))
    factor = cholesky(cast(cov, noise.dtype), refuses_nan=refuses_nan)
    return cast(mean + jnp.einsum("...ij,...j->...i", factor, noise.normal()), dtype)
