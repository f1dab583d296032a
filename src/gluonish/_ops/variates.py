"""Standard random variates, from which the samplers are built.

JAX's own gamma, Poisson and binomial samplers are not used: they take seconds to compile, cannot
run in NumPy, and lose their accuracy in float32 as the parameters grow.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from gluonish._core.base.errors import UnsupportedError
from gluonish._core.ir import random_bits
from gluonish._core.ir.array_type import DTypeLike, Shape
from gluonish._ops.common import available, cast, computed_once, positions

_MOST_WITHOUT_A_LOOP = 2**15  # samples for which all proposals are made at once
_SMALL_MEAN, _SMALL_COUNTS = 10, 36  # below such a mean, larger counts have a chance under 1e-10


def _varied(key: jax.Array, variant: Any) -> jax.Array:
    """One of 256 keys that lie further apart than a stream ever counts, so no hashing is needed."""
    step = np.array([2**24, 0], np.uint32) * jnp.asarray(variant, np.uint32)
    return random_bits.as_key(jax.random.key_data(key) + step)


class Noise:
    """Independent standard variates of one shape and dtype. Each call gives new ones."""

    def __init__(self, key: jax.Array, shape: Shape, dtype: DTypeLike) -> None:
        self._key, self._uses = key, 0
        self.shape, self.dtype = shape, available(dtype)

    def key(self, variants: int = 1) -> jax.Array:
        """An unused key, whose first so many variants are unused too."""
        uses, self._uses = self._uses, self._uses + variants
        return _varied(self._key, uses) if uses else self._key

    def uniform(self, *leading: int) -> jax.Array:
        """Within [0, 1)."""
        return random_bits.uniform(self.key(), (*leading, *self.shape), self.dtype)

    def inside(self, *leading: int) -> jax.Array:
        """Within (0, 1): the middles of the steps that ``uniform`` takes, so safe in logarithms."""
        return self.uniform(*leading) + float(np.finfo(self.dtype).eps) / 2

    def normal(self) -> jax.Array:
        return math.sqrt(2) * jax.lax.erf_inv(2 * self.inside() - 1)

    def exponential(self) -> jax.Array:
        return -jnp.log(self.inside())


def nan_unless(is_valid: jax.Array, x: jax.Array) -> jax.Array:
    """``x``, with NaN wherever it is not valid."""
    return jnp.where(is_valid, x, np.nan)


def _by_rejection(
    noise: Noise,
    rounds: int,
    propose: Callable[[jax.Array, jax.Array], Any],
    usual: jax.Array,
    is_needed: Any = True,
) -> jax.Array:
    """The first accepted of ``rounds`` proposals, which callers make enough to fail under 1e-8.

    ``propose`` turns two uniform variates into a candidate and whether it is accepted. ``usual``
    stands in where all fail, and may do so wherever a sample is not needed.
    """
    usual, size = jnp.broadcast_to(usual, noise.shape), math.prod(noise.shape)
    if isinstance(size, int) and size <= _MOST_WITHOUT_A_LOOP:
        candidates, accepted = propose(*noise.inside(2, rounds))
        order = positions(accepted.shape, 0)
        is_first = order == jnp.where(accepted, order, rounds).min(0)
        return jnp.where(accepted.any(0), jnp.where(is_first, candidates, 0).sum(0), usual)
    key = noise.key(rounds)

    def try_again(state: Any) -> Any:
        tries, is_open, chosen = state
        candidates, accepted = propose(
            *Noise(_varied(key, tries), noise.shape, noise.dtype).inside(2)
        )
        # XLA would otherwise make the test once for each of the two results.
        candidates, accepted = computed_once(candidates), computed_once(accepted)
        return tries + 1, is_open & ~accepted, jnp.where(is_open & accepted, candidates, chosen)

    start = np.int32(0), jnp.broadcast_to(is_needed, noise.shape), usual
    return jax.lax.while_loop(lambda s: (s[0] < rounds) & s[1].any(), try_again, start)[2]


_slope_by_shape = jax.custom_jvp(jax.lax.random_gamma_grad)


@_slope_by_shape.defjvp
def _no_second_derivative(primals: Any, tangents: Any) -> Any:
    raise UnsupportedError(
        "gamma, beta, chi-squared and F samples have no second derivative by their shapes.",
        fix="detach the shape parameter, or differentiate once",
    )


@jax.custom_jvp
def _reparameterized(log_x: jax.Array, alpha: jax.Array) -> jax.Array:
    """The logarithm of a gamma variate, which moves with ``alpha`` so as to keep its quantile."""
    return log_x


@_reparameterized.defjvp
def _reparameterized_jvp(primals: Any, tangents: Any) -> Any:
    log_x, alpha = primals
    # Far down the tail x underflows, but there the quantile is x**alpha / gamma(alpha + 1).
    is_tiny = log_x < -40
    x = jnp.exp(jnp.where(is_tiny, 0, log_x))
    slope = jnp.where(
        is_tiny,
        (jax.lax.digamma(alpha + 1) - log_x) / alpha,
        _slope_by_shape(alpha, x) / x,
    )
    return log_x, slope * tangents[1]


def log_gamma(noise: Noise, shape: jax.Array) -> jax.Array:
    """Marsaglia and Tsang's method (2000), in logarithms since small shapes underflow."""
    shape = jnp.broadcast_to(nan_unless(shape > 0, shape), noise.shape)
    alpha = stop_gradient(shape)
    d = jnp.where(alpha < 1, alpha + 1, alpha) - 1 / 3

    def propose(u: jax.Array, v: jax.Array) -> Any:
        step = jax.lax.erf_inv(2 * u - 1) * jax.lax.rsqrt(4.5 * d)
        # The terms of the acceptance test cancel for a small step, which takes their series.
        excess = jnp.where(
            jnp.abs(step) < 0.03,
            step**4 * (0.6 * step - 0.75),
            3 * (jnp.log1p(step) - step) + step**2 * (1.5 - step),
        )
        return step, jnp.log(v) < d * excess

    step = _by_rejection(noise, 7, propose, jnp.zeros_like(d))
    boost = jnp.where(alpha < 1, -noise.exponential() / alpha, 0)
    return _reparameterized(jnp.log(d) + 3 * jnp.log1p(step) + boost, shape)


def gamma(noise: Noise, shape: jax.Array) -> jax.Array:
    """Never 0, which would make the usual next step, a logarithm or a ratio, infinite."""
    return jnp.maximum(jnp.exp(log_gamma(noise, shape)), np.finfo(noise.dtype).tiny)


def _small_count(
    noise: Noise, is_needed: jax.Array, growth: Callable[[jax.Array], jax.Array]
) -> jax.Array:
    """A count by inversion, where ``growth(k)`` is the chance of ``k`` over that of ``k - 1``."""
    u, counts = noise.uniform(), np.arange(1, _SMALL_COUNTS + 1, dtype=noise.dtype)
    if isinstance(u.size, int) and u.size <= _MOST_WITHOUT_A_LOOP:
        ends = 1 + growth(jnp.expand_dims(counts, range(1, u.ndim + 1))).cumprod(0).cumsum(0)
        target = u * ends[-1]
        return (ends[:-1] <= target).sum(0, noise.dtype) + (target >= 1)

    def sweep(target: jax.Array) -> Any:
        def advance(state: Any, k: Any) -> Any:
            term, end, passed = state
            term *= growth(k)
            return (term, end + term, passed + (end <= target)), None

        one = jnp.ones_like(u)
        return jax.lax.scan(advance, (one, one, jnp.zeros_like(u)), counts, unroll=6)[0]

    return jax.lax.cond(is_needed.any(), lambda: sweep(u * sweep(u)[1])[2], lambda: u)


def _log_poisson_mass(mean: jax.Array, excess: jax.Array) -> jax.Array:
    """At the count ``mean + excess``, by Stirling's series, so that no large terms cancel."""
    k = mean + excess + 1
    series = (1 / 12 - (1 / 360 - 1 / (1260 * k * k)) / (k * k)) / k
    deviance = (k - 1) * jnp.log1p((excess + 1) / mean) - (excess + 1)
    return -deviance - series - jnp.log(2 * math.pi * k) / 2


def _large_count(
    noise: Noise,
    is_needed: jax.Array,
    centre: jax.Array,
    a: jax.Array,
    b: jax.Array,
    log_height: Callable[[jax.Array], jax.Array],
    most: Any = np.inf,
) -> jax.Array:
    """Hörmann's transformed rejection (1993), with the hat that ``a`` and ``b`` describe."""

    def propose(u: jax.Array, v: jax.Array) -> Any:
        edge = jnp.minimum(u, 1 - u)
        k = jnp.floor((2 * a / edge + b) * (u - 0.5) + centre)
        return k, (k >= 0) & (k <= most) & (jnp.log(v / (a / edge**2 + b)) <= log_height(k))

    return _by_rejection(noise, 16, propose, jnp.floor(centre), is_needed)


def poisson(noise: Noise, lam: jax.Array) -> jax.Array:
    """Counts with mean ``lam``."""
    is_large = lam >= _SMALL_MEAN
    small = _small_count(noise, ~is_large, lambda k: lam / k)
    b = 0.931 + 2.53 * jnp.sqrt(lam)
    a, log_hat = 0.02483 * b - 0.059, jnp.log(1.1239 + 1.1328 / (b - 3.4))
    large = _large_count(
        noise, is_large, lam + 0.43, a, b, lambda k: _log_poisson_mass(lam, k - lam) - log_hat
    )
    return nan_unless(lam >= 0, jnp.where(is_large, large, small))


def binomial(noise: Noise, n: jax.Array, p: jax.Array) -> jax.Array:
    """The successes in ``n`` trials."""
    n, p = jnp.floor(cast(n, noise.dtype)), cast(p, noise.dtype)
    rarer = jnp.minimum(p, 1 - p)
    mean, odds = n * rarer, rarer / (1 - rarer)
    is_large = mean >= _SMALL_MEAN
    small = _small_count(noise, ~is_large, lambda k: jnp.maximum(n - k + 1, 0) / k * odds)

    def log_mass(k: jax.Array) -> jax.Array:  # but for a constant
        return _log_poisson_mass(mean, k - mean) + _log_poisson_mass(n - mean, mean - k)

    deviation = jnp.sqrt(mean * (1 - rarer))
    b = 1.15 + 2.53 * deviation
    a = 0.0248 * b + 0.01 * rarer - 0.0873
    log_hat = jnp.log((2.83 + 5.1 / b) * deviation) + log_mass(jnp.floor(mean + rarer))
    large = _large_count(noise, is_large, mean + 0.5, a, b, lambda k: log_mass(k) - log_hat, n)
    count = jnp.where(is_large, large, small)
    return nan_unless((n >= 0) & (rarer >= 0), jnp.where(p > 0.5, n - count, count))
