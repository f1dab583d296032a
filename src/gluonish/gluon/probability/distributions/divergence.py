"""Kullback-Leibler divergences: in closed form by the classes of the two sides, or from samples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeVar

from gluonish import numpy as np
from gluonish._core.base.errors import MXNetTypeError, UnsupportedError
from gluonish.gluon.probability._math import (
    EULER,
    digamma,
    finite,
    gammaln,
    log_beta,
    matrix_vector,
    xlogy,
)
from gluonish.gluon.probability.distributions._base import Distribution
from gluonish.gluon.probability.distributions._categorical import Categorical, OneHotCategorical
from gluonish.gluon.probability.distributions._counts import (
    Bernoulli,
    Binomial,
    Geometric,
    Poisson,
    log_choose,
)
from gluonish.gluon.probability.distributions._derived import HalfNormal, Pareto
from gluonish.gluon.probability.distributions._gamma import Beta, Exponential, Gamma
from gluonish.gluon.probability.distributions._location_scale import (
    Cauchy,
    Gumbel,
    Laplace,
    Normal,
    Uniform,
)
from gluonish.gluon.probability.distributions._multivariate import Dirichlet, MultivariateNormal
from gluonish.gluon.probability.utils import constraint_check
from gluonish.numpy._ufunc import are_numbers

__all__ = ["empirical_kl", "kl_divergence", "register_kl"]

F = TypeVar("F", bound=Callable[[Any, Any], Any])

_FORMULAS: dict[tuple[type, type], Callable[[Any, Any], Any]] = {}


def register_kl(typeP: type, typeQ: type) -> Callable[[F], F]:
    """A decorator for the function ``f(p, q)`` that ``kl_divergence`` is to use for these classes."""
    if not (isinstance(typeP, type) and isinstance(typeQ, type)):
        raise MXNetTypeError("register_kl takes two classes.", got=f"{typeP!r} and {typeQ!r}")

    def register(formula: F) -> F:
        _FORMULAS[typeP, typeQ] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Any:
    """``KL(p || q)`` for each member of the batch, by the formula of the nearest registered classes."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _FORMULAS:
            return _FORMULAS[pair](p, q)
    raise UnsupportedError(
        f"there is no formula for KL({type(p).__name__} || {type(q).__name__}).",
        fix="estimate it with empirical_kl, or add one with register_kl",
    )


def empirical_kl(p: Distribution, q: Distribution, n_samples: int = 1) -> Any:
    """An estimate of ``KL(p || q)`` for each member of ``p``'s batch, from ``n_samples`` of it."""
    samples = p.sample_n(n_samples)
    return (p.log_prob(samples) - q.log_prob(samples)).mean(0)


@register_kl(Normal, Normal)
@register_kl(HalfNormal, HalfNormal)
def _normals(p: Any, q: Any) -> Any:
    ratio = p.scale / q.scale
    return (np.square(ratio) + np.square((p.loc - q.loc) / q.scale) - 1) / 2 - np.log(ratio)


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normals(p: Any, q: Any) -> Any:
    whitener = q._whitener
    spread = (np.square(whitener @ p.scale_tril).sum(-1) - 1).sum(-1)
    distance = np.square(matrix_vector(whitener, p.loc - q.loc)).sum(-1)
    return (spread + distance) / 2 + (q._log_volume() - p._log_volume())


@register_kl(Laplace, Laplace)
def _laplaces(p: Any, q: Any) -> Any:
    ratio, gap = p.scale / q.scale, np.abs(p.loc - q.loc)
    return gap / q.scale + ratio * np.exp(-gap / p.scale) - 1 - np.log(ratio)


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Any, q: Any) -> Any:
    return np.log1p(((p.scale - q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale))


@register_kl(Gumbel, Gumbel)
def _gumbels(p: Any, q: Any) -> Any:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return shift + EULER * (ratio - 1) + np.expm1(gammaln(1 + ratio) - shift) - np.log(ratio)


@register_kl(Uniform, Uniform)
def _uniforms(p: Any, q: Any) -> Any:
    is_inside = np.logical_and(q.low <= p.low, p.high <= q.high)
    return np.where(is_inside, q.entropy() - p.entropy(), math.inf)


@register_kl(Exponential, Exponential)
def _exponentials(p: Any, q: Any) -> Any:
    ratio = p.scale / q.scale
    return ratio - 1 - np.log(ratio)


@register_kl(Pareto, Pareto)
def _paretos(p: Any, q: Any) -> Any:
    ratio = q.alpha / p.alpha
    if_inside = q.alpha * np.log(p.scale / q.scale) + ratio - 1 - np.log(ratio)
    return np.where(p.scale >= q.scale, if_inside, math.inf)


@register_kl(Gamma, Gamma)
def _gammas(p: Any, q: Any) -> Any:
    a, b, ratio = p.shape, q.shape, p.scale / q.scale
    of_shapes = (a - b) * digamma(a) + (gammaln(b) - gammaln(a))
    return of_shapes + a * (ratio - 1) - b * np.log(ratio)


@register_kl(Exponential, Gamma)
def _exponential_gamma(p: Any, q: Any) -> Any:
    return _gammas(Gamma(1, p.scale, validate_args=False), q)


@register_kl(Beta, Beta)
def _betas(p: Any, q: Any) -> Any:
    both = digamma(p.alpha + p.beta)
    return (
        (log_beta(q.alpha, q.beta) - log_beta(p.alpha, p.beta))
        + (p.alpha - q.alpha) * (digamma(p.alpha) - both)
        + (p.beta - q.beta) * (digamma(p.beta) - both)
    )


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Any, q: Any) -> Any:
    return q._log_volume() - p._log_volume() + ((p.alpha - q.alpha) * p._mean_log()).sum(-1)


@register_kl(Poisson, Poisson)
def _poissons(p: Any, q: Any) -> Any:
    return xlogy(p.rate, p.rate / q.rate) + q.rate - p.rate


@register_kl(Bernoulli, Bernoulli)
def _single_trials(p: Any, q: Any) -> Any:
    chances = p._chances()
    return p._log_chance(*chances) - q._log_chance(*chances)


@register_kl(Geometric, Geometric)
def _geometrics(p: Any, q: Any) -> Any:
    return -p.entropy() - q._log_chance(1, p.mean)


@register_kl(Binomial, Binomial)
def _binomials(p: Any, q: Any) -> Any:
    of_shared = p.n * _single_trials(p, q)
    if not are_numbers(p.n, q.n):
        return of_shared * constraint_check()(p.n == q.n, "arrays of n must be equal in a KL.")
    if p.n >= q.n:
        return of_shared if p.n == q.n else of_shared + math.inf
    # The two sides count their sequences differently, and that term has no closed form.
    k = np.arange(p.n + 1, device=p._device()).reshape(-1, *[1] * len(p._batch()))
    of_counting = (p.pdf(k) * (log_choose(p.n, k) - log_choose(q.n, k))).sum(0)
    return of_shared - q._log_chance(0, q.n - p.n) + of_counting


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categoricals(p: Any, q: Any) -> Any:
    chances = p._chances()
    return (chances * (finite(p._log_chances()) - finite(q._log_chances()))).sum(-1)


@register_kl(Uniform, Normal)
@register_kl(Exponential, Normal)
def _any_normal(p: Any, q: Any) -> Any:
    return p.variance / (2 * q.variance) - q._log_prob(p.mean) - p.entropy()


def _any_gumbel(p: Any, q: Any, mean_decay: Any) -> Any:
    """``mean_decay`` is the mean of ``exp((q.loc - x) / q.scale)`` under ``p``."""
    return np.log(q.scale) + (p.mean - q.loc) / q.scale + mean_decay - p.entropy()


@register_kl(Uniform, Gumbel)
def _uniform_gumbel(p: Any, q: Any) -> Any:
    width = (p.high - p.low) / q.scale
    return _any_gumbel(p, q, -np.exp((q.loc - p.low) / q.scale) * np.expm1(-width) / width)


@register_kl(Exponential, Gumbel)
def _exponential_gumbel(p: Any, q: Any) -> Any:
    return _any_gumbel(p, q, np.exp(q.loc / q.scale) * q.scale / (q.scale + p.scale))
